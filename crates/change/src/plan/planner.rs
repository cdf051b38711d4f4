//! Decides what becomes of a key: once for the plan, and again just before the change.

use std::convert::Infallible;
use std::ops::Range;

use keyward_audit::{Batch, Criteria, Key, Outcome, Scope, Selected, Selector, ValueType, route_entry};
use keyward_live::{Idle, Probes, Wanted};
use keyward_schema::preset::{PRESETS, Preset};
use keyward_schema::{Classifier, Form, Role, Route, STAGING_PREFIX, Schema, Verdict, without_prefix};

use super::naming::{self, Rewrite};
use super::ttl::Mender;
use crate::report::Reason;
use crate::{Action, Job, Place, Result};

/// What is wanted for a key, and why it is not done, if it is not.
pub type Decision = (Action, Option<Reason>);

pub struct Planner<'s> {
    selector: Selector<'s>,
    pub(crate) policy: Policy<'s>,
    /// Whether more than the name goes into a decision.
    pub(crate) needs_facts: bool,
    pub(crate) needs_lengths: bool,
}

pub(crate) struct Policy<'s> {
    pub job: Job,
    pub scope: Scope<'s>,
    pub inferred: Option<&'s Schema>,
    pub rewrite: Option<Rewrite>,
    pub mender: Mender,
    pub prefix: &'s [u8],
    /// For the schema, then for the inferred one.
    guards: Vec<Guard<'s>>,
    in_env: Classifier,
    /// Whether a preset is used whose queues have bare names, so that an undeclared list may be one more.
    may_miss_queues: bool,
    /// Whether a key with no prefix may be another env's.
    shares_bare_names: bool,
    ranges: Vec<Range<usize>>,
}

/// Knows the keys of one schema that have a precious role, and whose family was not named.
struct Guard<'s> {
    schema: &'s Schema,
    /// With no env, so that a queue is known for one whatever prefix it has or lacks.
    classifier: Classifier,
    is_route_guarded: Vec<bool>,
}

impl<'s> Guard<'s> {
    fn new(schema: &'s Schema, criteria: &Criteria) -> Self {
        let is_guarded = |route: &Route| {
            let family = &schema.families[route.family];
            family.role.is_some_and(Role::is_precious)
                && !criteria.families.iter().any(|name| *name == family.name || *name == route_entry(schema, route))
        };
        let is_route_guarded = schema.routes.iter().map(is_guarded).collect();
        Self { schema, classifier: Classifier::new(schema, None), is_route_guarded }
    }

    fn covers(&mut self, key: &Key<'_>) -> bool {
        let Verdict::Claimed { route, .. } = self.classifier.classify(key.name) else { return false };
        let family = &self.schema.families[self.schema.routes[route as usize].family];
        self.is_route_guarded[route as usize]
            && (key.value_type == ValueType::Unknown || family.claims_type(key.value_type.as_str()))
    }
}

impl<'s> Planner<'s> {
    /// `audit` is needed when [`Job::needs_audit`] says so.
    pub fn new(job: Job, scope: Scope<'s>, criteria: &Criteria, audit: Option<&'s Outcome>) -> Result<Self> {
        let schema = scope.schema;
        let inferred = audit.map(|audit| &audit.inferred);
        let guards: Vec<_> = [schema].into_iter().chain(inferred).map(|schema| Guard::new(schema, criteria)).collect();
        let goes_by_type = guards.iter().flat_map(|guard| &guard.schema.families).any(|family| family.needs_type);

        let rewrite = match &job {
            Job::Rename { patterns: Some((from, to)), .. } => Some(Rewrite::new(from, to, schema)?),
            _ => None,
        };
        let selector =
            Selector::new(scope, narrowed(&job, schema, criteria), audit.filter(|_| criteria.needs_audit(scope)))?;
        let shares_bare_names = scope.env.is_some_and(|env| {
            let mut bare = schema.envs.iter().filter(|other| other.prefix.is_empty());
            bare.any(|other| other.url.as_ref().zip(env.url.as_ref()).is_none_or(|(a, b)| a.is_same_place(b)))
        });
        Ok(Self {
            needs_facts: job == Job::FixTtl || goes_by_type || !selector.needs_only_names(),
            needs_lengths: criteria.rules.iter().any(|rule| rule == "big-key"),
            selector,
            policy: Policy {
                mender: Mender::new(schema, criteria, audit),
                prefix: scope.env.map_or(&[], |env| env.prefix.as_bytes()),
                ranges: Vec::new(),
                in_env: scope.classifier(),
                may_miss_queues: criteria.families.is_empty() && lists_its_queues(schema),
                job,
                scope,
                inferred,
                rewrite,
                guards,
                shares_bare_names,
            },
        })
    }

    /// What to scan for.
    pub fn wanted(&self) -> Wanted {
        self.selector.prefilter().map_or(Wanted::All, Wanted::Matching)
    }

    /// A plan that is only shown needs sizes. One that is applied learns them as it saves the keys.
    pub fn probes(&self, is_applied: bool) -> Probes {
        let memory = !is_applied || self.needs_lengths;
        match is_applied && !self.needs_facts {
            true => Probes::NAMES,
            false => Probes { memory, idle: Idle::Never, ..Probes::AUDIT },
        }
    }

    /// Visits the keys that the job concerns, in the order of the batch.
    pub(crate) fn decide(&mut self, batch: &mut Batch, mut visit: impl FnMut(&Key<'_>, Decision)) {
        let now_ms = batch.now_ms;
        let Ok(()) = self.selector.select(batch, |selected| {
            if let Some(decision) = self.policy.decide(&selected, now_ms) {
                visit(&selected.key, decision);
            }
            Ok::<_, Infallible>(())
        });
    }
}

fn lists_its_queues(schema: &Schema) -> bool {
    let is_used = |preset: &&Preset| schema.families.iter().any(|family| family.preset.as_deref() == Some(preset.name));
    PRESETS.iter().filter(is_used).any(|preset| preset.list.is_some())
}

/// For a rename, a family stands for its `was` names, and what can't be renamed need not be scanned for.
fn narrowed(job: &Job, schema: &Schema, criteria: &Criteria) -> Criteria {
    let mut narrowed = criteria.clone();
    let Job::Rename { patterns, to_db } = job else { return narrowed };
    let takes_only_was = patterns.is_none() && to_db.is_none();
    let is_wanted = |route: &&Route| {
        let is_named = criteria.families.contains(&schema.families[route.family].name);
        matches!(route.form, Form::Was(_)) && (is_named || takes_only_was && criteria.families.is_empty())
    };
    if takes_only_was {
        narrowed.families.retain(|name| schema.family(name).is_none_or(|family| family.was.is_empty()));
    }
    narrowed.families.extend(schema.routes.iter().filter(is_wanted).map(|route| route_entry(schema, route)));
    narrowed.patterns.extend(patterns.iter().filter(|_| criteria.patterns.is_empty()).map(|(from, _)| from.clone()));
    narrowed
}

impl Policy<'_> {
    fn decide(&mut self, selected: &Selected<'_>, now_ms: i64) -> Option<Decision> {
        let (key, schema) = (&selected.key, self.scope.schema);
        if key.name.starts_with(STAGING_PREFIX.as_bytes()) {
            return None;
        }
        let route = match selected.verdict {
            Verdict::Claimed { route, .. } => Some(&schema.routes[route as usize]),
            _ => None,
        };
        let (action, obstacle) = match self.job {
            Job::Purge { .. } => (Action::Delete, None),
            Job::Rename { to_db, .. } => self.rename(key, route, to_db)?,
            Job::FixTtl => {
                let route = route.filter(|route| route.form == Form::Current)?;
                self.mender.decide(selected, &schema.families[route.family], now_ms)?
            }
        };
        let is_foreign = matches!(selected.verdict, Verdict::OtherEnv { .. })
            || self.shares_bare_names && !key.name.starts_with(self.prefix);
        let guard = match is_foreign {
            true => Some(Reason::OtherEnv),
            false => self.is_guarded(selected).then_some(Reason::GuardedRole),
        };
        Some((action, guard.or(obstacle)))
    }

    fn is_guarded(&mut self, selected: &Selected<'_>) -> bool {
        if let Verdict::Claimed { route, .. } = selected.verdict {
            return self.guards[0].is_route_guarded[route as usize];
        }
        let (key, separator) = (&selected.key, self.scope.schema.naming.separator);
        // A priority may follow the queue's name.
        let is_bare = || key.name.split_last_chunk::<2>().is_none_or(|(name, _)| !name.contains(&separator));
        (self.may_miss_queues && key.value_type == ValueType::List && is_bare())
            || self.guards.iter_mut().any(|guard| guard.covers(key))
    }

    fn rename(&mut self, key: &Key<'_>, route: Option<&Route>, to_db: Option<u32>) -> Option<Decision> {
        let (schema, ranges) = (self.scope.schema, &mut self.ranges);
        let rest = without_prefix(key.name, self.prefix);
        let (mut is_done, mut pattern) = (false, None);
        let renamed = match &self.rewrite {
            Some(rewrite) => {
                is_done = rewrite.is_done(rest?, ranges);
                pattern = Some(&rewrite.to);
                Some(rewrite.apply(rest?, ranges)?).filter(|_| !is_done)
            }
            None => route.zip(rest).and_then(|(route, rest)| {
                pattern = Some(&schema.families[route.family].pattern);
                naming::current_name(schema, route, rest, ranges)
            }),
        };
        let fits = renamed.as_ref().zip(pattern).is_none_or(|(name, pattern)| pattern.capture(name, ranges));
        let name = match renamed {
            Some(name) if self.prefix.is_empty() => name,
            Some(name) => [self.prefix, &name].concat(),
            None => key.name.into(),
        };
        let target = Place { db: to_db.unwrap_or(key.db), name };
        if target.db == key.db && target.name == key.name {
            return is_done.then_some((Action::Rename(target), Some(Reason::AlreadyRenamed)));
        }
        let is_misplaced = match self.in_env.classify(&target.name) {
            Verdict::OtherEnv { .. } => true,
            // A more specific family would take the new name, as `user:lock` does from `user:{name}`.
            Verdict::Claimed { route: new, .. } if self.rewrite.is_none() => {
                route.is_some_and(|old| old.family != schema.routes[new as usize].family)
            }
            _ => false,
        };
        let is_bad = !fits || is_misplaced || target.name.starts_with(STAGING_PREFIX.as_bytes());
        Some((Action::Rename(target), is_bad.then_some(Reason::BadTarget)))
    }
}
