//! Counts keys by family and outcome, keeping a few names of each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use keyward_audit::Audit;
use keyward_core::{ValueType, units};
use keyward_infer::FamilyFinder;
use keyward_names::Masker;
use keyward_schema::{Classifier, Route, Schema, Scope, Verdict, route_name};

use crate::report::{Example, Group, Reason, Span, Totals, TtlChange, Verb};
use crate::task::{Task, TaskState};
use crate::{Action, DbKey, Record, Report};

const EXAMPLES: usize = 3;
/// Someone has to deal with each of these keys.
const SKIPPED_EXAMPLES: usize = 20;

#[derive(Default)]
struct Count {
    keys: u64,
    memory: u64,
    is_memory_unknown: bool,
    time_left: Option<TtlChange>,
    /// The first in order of name, so that a plan reads the same each time.
    examples: Vec<(DbKey, Option<DbKey>)>,
}

impl Count {
    fn add(&mut self, record: &Record, examples: usize) {
        self.keys += 1;
        let (memory, (name, new_name)) = (record.new_key().map_or(record.memory(), |new| new.memory), record.names());
        self.memory += memory;
        self.is_memory_unknown |= memory == 0;
        if self.examples.get(examples - 1).is_none_or(|(last, _)| name.name < last.name) {
            let at = self.examples.partition_point(|(key, _)| key.name < name.name);
            self.examples.insert(at, (name.clone(), new_name.cloned()));
            self.examples.truncate(examples);
        }
    }
}

/// Stretches `span` to cover the time from now to a deadline, if there is one.
fn cover(span: &mut Option<Span>, deadline_ms: Option<i64>, now_ms: i64) {
    let Some(left) = deadline_ms.map(|deadline| deadline.saturating_sub(now_ms).max(0) as u64) else { return };
    let Span { min_ms, max_ms } = span.unwrap_or(Span { min_ms: left, max_ms: left });
    *span = Some(Span { min_ms: min_ms.min(left), max_ms: max_ms.max(left) });
}

fn our_clock_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64)
}

/// An index into `ChangeCounts::schemas`, and one into that schema's routes.
type RouteId = Option<(usize, u32)>;

/// What finds the inferred family of a key.
enum Inferred {
    /// The audit's own account.
    Counted(Box<FamilyFinder>),
    /// The patterns that a journal has kept of it.
    Patterns(Box<Classifier>),
}

pub struct ChangeCounts<'s> {
    /// The declared schema, and after an audit the inferred one.
    schemas: Vec<&'s Schema>,
    declared: Classifier,
    inferred: Option<Inferred>,
    changes: BTreeMap<(Verb, RouteId), Count>,
    left: BTreeMap<(Reason, RouteId), Count>,
    /// How many keys change in each database.
    databases: BTreeMap<u32, u64>,
    /// How far the server's clock is ahead of ours.
    clock_offset_ms: i64,
    /// Counted for a plan only.
    pub(crate) values_to_save: u64,
    too_large_to_save: u64,
    pub(crate) notes: Vec<String>,
}

impl<'s> ChangeCounts<'s> {
    pub fn new(scope: Scope<'s>, audit: Option<&'s Audit>) -> Self {
        Self {
            schemas: [scope.schema].into_iter().chain(audit.map(|audit| &audit.inferred)).collect(),
            declared: Classifier::new(scope.schema, None),
            inferred: audit.map(|audit| Inferred::Counted(audit.family_finder.clone().into())),
            changes: BTreeMap::new(),
            left: BTreeMap::new(),
            databases: BTreeMap::new(),
            clock_offset_ms: 0,
            values_to_save: 0,
            too_large_to_save: 0,
            notes: Vec::new(),
        }
    }

    /// The same for an undo, with the schema that was inferred for its change.
    pub fn for_undo(scope: Scope<'s>, inferred: Option<&'s Schema>) -> Self {
        let schemas = [scope.schema].into_iter().chain(inferred).collect();
        Self {
            schemas,
            inferred: inferred.map(|schema| Inferred::Patterns(Classifier::new(schema, None).into())),
            ..Self::new(scope, None)
        }
    }

    /// Tells the server's time, from which TTLs count.
    pub(crate) fn set_clock(&mut self, now_ms: i64) {
        self.clock_offset_ms = now_ms - our_clock_ms();
    }

    /// The family that an audit counts the key in.
    fn entry(&mut self, record: &Record) -> RouteId {
        let seen_type = record.seen.as_ref().map_or(ValueType::Unknown, |seen| seen.value_type);
        let (name, value_type) = (&record.names().0.name, record.new_key().map_or(seen_type, |new| new.value_type));
        let classify = |classifier: &mut Classifier| match value_type {
            ValueType::Unknown => classifier.classify(name),
            _ => classifier.classify_typed(name, value_type.as_str()),
        };
        let (index, verdict) = match classify(&mut self.declared) {
            Verdict::Unknown => match self.inferred.as_mut()? {
                Inferred::Counted(finder) => (1, finder.classify(name, value_type)),
                Inferred::Patterns(classifier) => (1, classify(classifier)),
            },
            verdict => (0, verdict),
        };
        if let Verdict::Claimed { route, .. } = verdict { Some((index, route)) } else { None }
    }

    pub(crate) fn change(&mut self, record: &Record, verb: Verb) {
        let entry = self.entry(record);
        *self.databases.entry(record.key.db).or_default() += 1;
        let count = self.changes.entry((verb, entry)).or_default();
        count.add(record, EXAMPLES);
        if let (Action::Expire(new), Verb::AddTtl | Verb::ShortenTtl | Verb::RemoveTtl | Verb::SpreadTtl) =
            (&record.action, verb)
        {
            let (time_left, now_ms) = (count.time_left.get_or_insert_default(), our_clock_ms() + self.clock_offset_ms);
            cover(&mut time_left.before, record.deadline(), now_ms);
            cover(&mut time_left.after, *new, now_ms);
        }
    }

    pub(crate) fn leave(&mut self, record: &Record, reason: Reason) {
        let entry = self.entry(record);
        let examples = if reason.is_skip() { SKIPPED_EXAMPLES } else { EXAMPLES };
        self.left.entry((reason, entry)).or_default().add(record, examples);
    }

    /// Whether any key has been left for another reason than its database.
    pub(crate) fn has_more_than_other_databases(&self) -> bool {
        self.left.keys().any(|&(reason, _)| reason != Reason::OtherDatabase)
    }

    /// A task that was never reached is not counted.
    pub(crate) fn count(&mut self, task: &Task, verb: Verb) {
        match task.state {
            TaskState::Pending => {}
            TaskState::Done => {
                self.too_large_to_save += u64::from(task.unsaved.is_some() && task.record.hastens_expiry());
                self.change(&task.record, verb);
            }
            TaskState::Sent => self.leave(&task.record, Reason::Unconfirmed),
            TaskState::Changed => self.leave(&task.record, Reason::KeptChanging),
            TaskState::Left(reason) => self.leave(&task.record, reason),
        }
    }

    /// The report's figures. What it is about is left for the caller to fill in.
    pub fn report(self, reveal: bool) -> Report {
        let mut masker = Masker::new(self.schemas[0], reveal);
        let changes = groups(self.changes, &self.schemas, &mut masker);
        let mut left = groups(self.left, &self.schemas, &mut masker);
        left.sort_by_key(|group| group.what);
        let totals = Totals {
            changed: changes.iter().map(|group| group.keys).sum(),
            memory: changes.iter().map(|group| group.memory).sum(),
            skipped: left.iter().filter(|group| group.what.is_skip()).map(|group| group.keys).sum(),
            values_to_save: Some(self.values_to_save).filter(|&keys| keys > 0),
            too_large_to_save: Some(self.too_large_to_save).filter(|&keys| keys > 0),
        };
        Report { format: 1, totals, databases: self.databases, changes, left, notes: self.notes, ..Report::default() }
    }
}

fn groups<What>(
    counts: BTreeMap<(What, RouteId), Count>,
    schemas: &[&Schema],
    masker: &mut Masker<'_>,
) -> Vec<Group<What>> {
    let groups = counts.into_iter().map(|((what, entry), count)| {
        let route: Option<(&Schema, &Route)> =
            entry.map(|(index, route)| (schemas[index], &schemas[index].routes[route as usize]));
        let examples = count.examples.iter().map(|(key, target)| {
            let from = masker.show_beside(&key.name, target.as_ref().map_or(&[][..], |target| &target.name));
            let to = target.as_ref().map(|target| masker.show_beside(&target.name, &key.name));
            Example { db: key.db, key: from, to_db: target.as_ref().map(|target| target.db), to }
        });
        let policy =
            route.map(|(schema, route)| &schema.families[route.family]).map(|family| match family.jitter.is_zero() {
                true => family.ttl.to_string(),
                false => format!("{} + {}", family.ttl, units::exact_duration(family.jitter)),
            });
        Group {
            time_left: count.time_left.map(|change| TtlChange { policy, ..change }),
            what,
            family: route.map(|(schema, route)| route_name(schema, route)),
            owner: route.and_then(|(schema, route)| schema.families[route.family].owner.clone()),
            keys: count.keys,
            memory: (!count.is_memory_unknown).then_some(count.memory),
            examples: examples.collect(),
        }
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.keys));
    groups
}

impl Verb {
    pub(crate) fn of(record: &Record) -> Self {
        match record.action {
            Action::Delete => Self::Delete,
            Action::Rename(_) => Self::Rename,
            Action::Create(_) if record.seen.is_some() => Self::Overwrite,
            Action::Create(_) => Self::Restore,
            Action::Expire(None) => Self::RemoveTtl,
            Action::Expire(_) if record.deadline().is_none() => Self::AddTtl,
            Action::Expire(_) if record.hastens_expiry() => Self::ShortenTtl,
            Action::Expire(_) => Self::SpreadTtl,
        }
    }
}
