//! Counts batches of keys into tallies.

use foldhash::HashMap;
use keyward_core::{Key, ValueType};
use keyward_infer::{FamilyFinder, Inference, Inferred};
use keyward_names::Masker;
use keyward_schema::{DeclaredGroup, Family, Pattern, Schema, Scope, Standing, Verdict};

use crate::classify::{Batch, BatchClassifier, NameChecks, PolicyChecker, TallyId};
use crate::report::{NotChecked, Report, ServerMemory, Source, summary};
use crate::rules::split_entity::{self, HashField};
use crate::rules::{self, Applied, Commands, Context, FindingKeys, RuleId, expiry_storm};
use crate::stats::biggest::Biggest;
use crate::stats::both_forms::BothForms;
use crate::stats::breakdown::{self, By, ByParam};
use crate::stats::group::Group;
use crate::stats::shards::{Placement, shards};
use crate::stats::sums::Sums;
use crate::stats::tally::{Seen, Tally};

/// For the expiry times of all families together. Past it, the quiet stretches are forgotten.
const DEADLINE_BYTES: usize = 14 << 20;
const KEYS_BETWEEN_MEMORY_CHECKS: usize = 200_000;

/// What an audit is asked for, beyond its schema.
#[derive(Clone, Default)]
pub struct Options {
    /// Also break the totals down, by owner or by a parameter.
    pub by: Option<By>,
    /// Show names unmasked.
    pub reveal: bool,
    /// Don't recognise libraries among the undeclared keys.
    pub no_presets: bool,
    /// How the commands that findings suggest reach the same keys.
    pub commands: Commands,
}

/// A finished audit: the report, and what a later selection needs to find the same keys.
pub struct Audit {
    /// The result, as it is shown and saved.
    pub report: Report,
    /// The families of the undeclared keys.
    pub inferred: Schema,
    /// The same, as a schema file with what was observed in its comments.
    pub inferred_text: String,
    /// Says which of those families a key was counted in.
    pub family_finder: FamilyFinder,
    /// The sets of families that could be the fields of one hash, each with its largest family first.
    pub split_entities: Vec<Vec<HashField>>,
    /// The keys behind each finding, for a selection by rule.
    pub(crate) finding_keys: Vec<FindingKeys>,
    /// The rules that could not be checked at all, with the reason.
    pub(crate) lacking: Vec<(RuleId, &'static str)>,
}

impl Audit {
    /// Gives the name of the report's family that a key was counted in.
    pub fn family_of<'a>(&'a self, scope: Scope<'a>) -> impl FnMut(&[u8], ValueType) -> Option<String> + use<'a> {
        rules::group_finder(scope, &self.inferred, self.family_finder.clone())
    }
}

/// The same batches in the same order give the same report.
pub struct Auditor<'s> {
    scope: Scope<'s>,
    options: Options,
    classifier: BatchClassifier<'s>,
    /// One for each of the schema's groups.
    tallies: Vec<Tally>,
    undeclared: Inference<'s, Tally>,
    by_param: Option<ByParam<'s>>,
    /// Empty unless it was asked for.
    by_db: HashMap<u32, Sums>,
    biggest: Biggest,
    both_forms: BothForms,
    expired: u64,
    keys_since_memory_check: usize,
    has_forgotten_deadlines: bool,
}

impl<'s> Auditor<'s> {
    /// An auditor that has counted nothing yet.
    pub fn new(scope: Scope<'s>, options: Options) -> Self {
        let undeclared = Inference::new(scope);
        let classifier = BatchClassifier::new(scope, undeclared.finder());
        Self {
            scope,
            tallies: vec![Tally::default(); classifier.checker.group_count()],
            classifier,
            undeclared,
            by_param: match &options.by {
                Some(By::Param(param)) => Some(ByParam::new(scope.schema, param)),
                _ => None,
            },
            by_db: HashMap::default(),
            options,
            biggest: Biggest::default(),
            both_forms: BothForms::default(),
            expired: 0,
            keys_since_memory_check: 0,
            has_forgotten_deadlines: false,
        }
    }

    /// For a thread that has time to spare: a batch that it has classified takes less to add.
    pub fn classifier(&self) -> BatchClassifier<'s> {
        self.classifier.clone()
    }

    /// Counts the keys of a batch, classifying them first unless that has been done.
    pub fn add(&mut self, batch: &mut Batch) {
        self.classifier.classify(batch);
        self.add_across_families(batch);
        let placement = self.forecast().map_or(Placement::Read(batch.shard), Placement::Forecast);
        let (seen, may_have_tags) = (Seen { now_ms: batch.now_ms, placement }, batch.grouped.may_have_tags);
        for (tally, checked) in batch.grouped.tallies() {
            let keys = checked.iter().map(|checked| (batch.key(checked.index as usize), checked.faults));
            match tally {
                TallyId::Declared(group) => {
                    self.tallies[group].add_all(keys, seen, may_have_tags, rules::SHOWING_BIGGEST)
                }
                TallyId::Shape(shape) => {
                    self.undeclared.tally(shape).add_all(keys, seen, may_have_tags, rules::SHOWING_BIGGEST)
                }
                TallyId::Waiting => keys.for_each(|(key, _)| self.undeclared.keep(&key, seen)),
                TallyId::Expired => self.expired += checked.len() as u64,
            }
        }
        self.undeclared.make_room(count_undeclared(&self.classifier.checker));
        self.keys_since_memory_check += batch.len();
        if self.keys_since_memory_check >= KEYS_BETWEEN_MEMORY_CHECKS {
            self.keys_since_memory_check = 0;
            self.limit_memory();
        }
    }

    /// How many shards the keys are to be spread over, if that is asked.
    fn forecast(&self) -> Option<u16> {
        if let Some(By::Forecast(shards)) = self.options.by { Some(shards.clamp(1, By::MAX_SHARDS)) } else { None }
    }

    fn add_across_families(&mut self, batch: &Batch) {
        let keys = || batch.classified().filter(|(key, _)| !key.has_expired(batch.now_ms));
        self.biggest.add(batch);
        self.both_forms.add(batch);
        if let Some(By::Db) = self.options.by {
            keys().for_each(|(key, _)| self.by_db.entry(key.db).or_default().add(Sums::of(&key)));
        }
        if let Some(by_param) = &mut self.by_param {
            keys().for_each(|(key, verdict)| by_param.add(&key, verdict));
        }
    }

    fn limit_memory(&mut self) {
        let tallies = self.tallies.iter_mut().chain(self.undeclared.tallies());
        let mut all: Vec<_> = tallies.map(|tally| &mut tally.deadlines).collect();
        let mut floor = 4;
        while all.iter().map(|deadlines| deadlines.bytes()).sum::<usize>() > DEADLINE_BYTES {
            // Only the families that take more than their share pay.
            let share = DEADLINE_BYTES / all.len() / 2;
            all.iter_mut()
                .filter(|deadlines| deadlines.bytes() > share)
                .for_each(|deadlines| deadlines.forget_quiet(floor));
            self.has_forgotten_deadlines = true;
            floor = floor.saturating_mul(2);
        }
    }

    /// Infers the last families, runs the rules and makes the report. `sources` describe where the keys came from.
    pub fn finish(mut self, mut sources: Vec<Source>) -> Audit {
        if let Some(source) = sources.first_mut().filter(|_| self.has_forgotten_deadlines) {
            let reason = "for the smallest bursts; there were too many different expiry times to keep";
            source.not_checked.push(NotChecked { rule: expiry_storm::RULE.name.into(), reason: reason.into() });
        }
        let (shards, is_forecast) = (shards(&sources, self.forecast()), self.forecast().is_some());
        let Self { scope, options, .. } = self;
        let mut inferred =
            self.undeclared.finish(scope, count_undeclared(&self.classifier.checker), !options.no_presets);
        count_both_forms(&self.both_forms, scope, &mut self.tallies, &mut inferred);
        let mut groups = declared_groups(scope.schema, self.tallies);
        let standing = scope.undeclared_standing();
        groups.extend(
            inferred.schema.families.iter().zip(inferred.tallies).filter(|(_, tally)| tally.keys() > 0).map(
                |(family, tally)| group(family.name.clone(), standing, family.pattern.clone(), Some(family), tally),
            ),
        );
        let context = Context {
            scope,
            inferred: &inferred.schema,
            groups: &groups,
            sources: &sources,
            commands: &options.commands,
            shards: &shards,
            is_forecast,
            reveal: options.reveal,
        };
        let mut masker = Masker::new(scope.schema, options.reveal);
        let Applied { findings, not_checked, keys: finding_keys, lacking } = rules::apply(&context);
        let mut report =
            summary::report(&context, findings, not_checked, &self.biggest, inferred.finder.clone(), &mut masker);
        report.totals.expired = sources.iter().all(|source| !source.live).then_some(self.expired);
        report.server_memory = ServerMemory::of(&report, &mut masker);
        report.breakdown = match options.by {
            Some(By::Owner) => Some(report.by_owner()),
            Some(By::Db) => Some(breakdown::by_db(self.by_db)),
            Some(By::Shard | By::Forecast(_)) => Some(breakdown::by_shard(&shards, &groups)),
            _ => self.by_param.map(|by_param| by_param.finish(options.reveal)),
        };
        Audit {
            report,
            split_entities: split_entity::entities(&context),
            inferred: inferred.schema,
            inferred_text: inferred.text,
            family_finder: inferred.finder,
            finding_keys,
            lacking,
        }
    }
}

/// Adds the keys that exist under two forms to the tallies of their serialised names.
fn count_both_forms(both_forms: &BothForms, scope: Scope<'_>, declared: &mut [Tally], inferred: &mut Inferred<Tally>) {
    let mut classifier = scope.classifier();
    for (name, value_type) in both_forms.found() {
        if let Verdict::Claimed { route, .. } = classifier.classify_typed(name, value_type.as_str()) {
            declared[route as usize].in_both_forms += 1;
        } else if let Verdict::Claimed { route, .. } = inferred.finder.classify(name, *value_type) {
            inferred.tallies[inferred.schema.routes[route as usize].family].in_both_forms += 1;
        }
    }
    declared
        .iter_mut()
        .chain(&mut inferred.tallies)
        .for_each(|tally| tally.may_miss_both_forms = both_forms.is_partial);
}

/// Every family, even one with no keys, and the old names and other envs that have some.
fn declared_groups(schema: &Schema, tallies: Vec<Tally>) -> Vec<Group<'_>> {
    let is_listed = |declared: DeclaredGroup<'_>| {
        declared.standing() == Standing::Declared && declared.family().is_some_and(|family| family.preset.is_none())
    };
    let groups = schema.groups().zip(tallies).filter(|(declared, tally)| tally.keys() > 0 || is_listed(*declared));
    groups
        .map(|(declared, tally)| {
            group(declared.name(), declared.standing(), declared.pattern(), declared.family(), tally)
        })
        .collect()
}

fn group(name: String, standing: Standing, pattern: Pattern, family: Option<&Family>, tally: Tally) -> Group<'_> {
    Group { storms: expiry_storm::storms(family, &tally), name, standing, pattern, family, tally }
}

/// Checks and counts a key that waited for inference to give it a shape.
fn count_undeclared(checker: &PolicyChecker<'_>) -> impl Fn(&mut Tally, &Key<'_>, Seen) {
    |tally, key, seen| {
        tally.add(key, seen, checker.undeclared(key, seen.now_ms, NameChecks::ALL), rules::SHOWING_BIGGEST)
    }
}
