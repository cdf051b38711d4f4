//! Decides what becomes of a key: once for the plan, and again just before the change.

use std::convert::Infallible;
use std::ops::Range;

use keyward_audit::{Audit, Batch, Criteria, Match, Selected, Selector};
use keyward_client::{Probes, Wanted};
use keyward_core::{Facts, Glob, Key};
use keyward_infer::LibraryClues;
use keyward_schema::{Classifier, Form, Route, STAGING_PREFIX, Schema, Scope, Verdict, route_name, without_prefix};

use super::decision::Decision;
use super::guards::Guards;
use super::naming::{self, Rewrite};
use super::ttl::TtlFixer;
use crate::report::Reason;
use crate::{Action, DbKey, Job, Result};

/// Decides, from the selection and the guards, what becomes of each key.
pub struct Planner<'s> {
    selector: Selector<'s>,
    pub(crate) policy: Policy<'s>,
    /// Whether more than the name goes into a decision.
    pub(crate) needs_facts: bool,
    /// What goes into it.
    pub(crate) needs: Facts,
    /// Present if undeclared keys may be selected, and no audit has told which of them are precious.
    clues: Option<LibraryClues>,
}

pub(crate) struct Policy<'s> {
    pub job: Job,
    pub scope: Scope<'s>,
    pub audit: Option<&'s Audit>,
    pub rewrite: Option<Rewrite>,
    pub ttl_fixer: TtlFixer,
    pub prefix: &'s [u8],
    pub guards: Guards<'s>,
    in_env: Classifier,
    ranges: Vec<Range<usize>>,
}

impl<'s> Planner<'s> {
    /// `audit` is needed when [`Job::needs_audit`] says so.
    pub fn new(job: Job, scope: Scope<'s>, criteria: &Criteria, audit: Option<&'s Audit>) -> Result<Self> {
        let schema = scope.schema;
        let guards = Guards::new(scope, criteria, audit)?;
        let rewrite = job.patterns().map(|(from, to)| Rewrite::new(from, to, schema)).transpose()?;
        let selector =
            Selector::new(scope, narrowed(&job, schema, criteria), audit.filter(|_| criteria.needs_audit(scope)))?;
        let mut needs = selector.needs();
        if guards.need_types() {
            needs = needs | Facts::TYPE;
        }
        if job == Job::FixTtl {
            needs = needs | Facts::TYPE | Facts::DEADLINE;
        }
        Ok(Self {
            needs_facts: needs.needs_server(),
            needs,
            clues: (audit.is_none() && job.may_take_undeclared(criteria)).then(|| LibraryClues::new(schema)),
            selector,
            policy: Policy {
                ttl_fixer: TtlFixer::new(schema, criteria, audit),
                prefix: scope.env.map_or(&[], |env| env.prefix.as_bytes()),
                ranges: Vec::new(),
                in_env: scope.classifier(),
                job,
                scope,
                audit,
                rewrite,
                guards,
            },
        })
    }

    /// From now on locks, queues and data are taken like any other keys.
    pub(crate) fn lift_role_guards(&mut self) {
        (self.clues, self.policy.guards.guards_roles) = (None, false);
    }

    /// What to scan for.
    pub fn wanted(&self) -> Wanted {
        self.selector.prefilter().map_or(Wanted::All, Wanted::Matching)
    }

    /// A quick test that every name which matters to the plan passes, so that a backup's other values are never copied.
    pub(crate) fn name_filter(&self) -> impl Fn(&[u8]) -> bool + use<> {
        let glob = self.selector.prefilter().map(|glob| Glob::new(&glob));
        let (has_value, takes_all) = (self.selector.value_filter(), self.looks_for_clues());
        move |name| {
            takes_all
                || (glob.as_ref().is_none_or(|it| it.matches(name)) && has_value.as_ref().is_none_or(|it| it(name)))
        }
    }

    /// A plan that is only shown needs sizes. One that is applied learns them as it saves the keys.
    pub fn probes(&self, is_applied: bool) -> Probes {
        Probes::for_facts(if is_applied { self.needs } else { self.needs | Facts::TYPE | Facts::MEMORY })
    }

    /// Whether every name of the keyspace must pass [`has_clue`](Self::has_clue) before this planner can be trusted.
    pub fn looks_for_clues(&self) -> bool {
        self.clues.is_some()
    }

    /// Whether these names hint at locks, queues or data that the schema lacks. If so, plan again after an audit.
    pub fn has_clue(&mut self, batch: &mut Batch) -> bool {
        let Some(clues) = &self.clues else { return false };
        let guards = &self.policy.guards;
        let (mut shows_library, mut is_suspect) = (false, false);
        for key in batch.keys() {
            shows_library |= clues.shows_library(key.name);
            is_suspect |= guards.may_be_precious(key.name, clues);
        }
        let stop_at_suspect = |found: Match<'_>| match found {
            Match::Selected(Selected { key, verdict: Verdict::Unknown | Verdict::OtherEnv { .. }, .. })
                if guards.may_be_precious(key.name, clues) =>
            {
                Err(())
            }
            _ => Ok(()),
        };
        shows_library || (is_suspect && self.selector.select(batch, stop_at_suspect).is_err())
    }

    /// Visits the keys that the job concerns, in the order of the batch.
    pub(crate) fn decide(&mut self, batch: &mut Batch, mut visit: impl FnMut(&Key<'_>, Decision)) {
        let now_ms = batch.now_ms;
        let Ok(()) = self.selector.select(batch, |found| {
            match found {
                Match::Selected(selected) => {
                    self.policy
                        .decide(&selected, now_ms)
                        .into_iter()
                        .for_each(|decision| visit(&selected.key, decision));
                }
                // No TTL can be mended, and no old name changed, outside the schema.
                Match::NearMiss(_) if self.policy.job.takes_only_declared() => {}
                Match::NearMiss(key) => visit(&key, (Action::Delete, Some(Reason::NearMiss))),
            }
            Ok::<_, Infallible>(())
        });
    }
}

/// For a rename, a family stands for its `was` names, and what can't be renamed need not be scanned for.
fn narrowed(job: &Job, schema: &Schema, criteria: &Criteria) -> Criteria {
    let mut narrowed = criteria.clone();
    narrowed.patterns.extend(job.patterns().filter(|_| criteria.patterns.is_empty()).map(|(from, _)| from.clone()));
    let Job::Rename { patterns, to_db, .. } = job else { return narrowed };
    let takes_only_was = patterns.is_none() && to_db.is_none();
    let is_wanted = |route: &&Route| {
        let is_named = criteria.families.contains(&schema.families[route.family].name);
        matches!(route.form, Form::Was(_)) && (is_named || takes_only_was && criteria.families.is_empty())
    };
    if takes_only_was {
        narrowed.families.retain(|name| schema.family(name).is_none_or(|family| family.was.is_empty()));
    }
    narrowed.families.extend(schema.routes.iter().filter(is_wanted).map(|route| route_name(schema, route)));
    narrowed
}

impl Policy<'_> {
    fn decide(&mut self, selected: &Selected<'_>, now_ms: i64) -> Option<Decision> {
        let (key, schema) = (&selected.key, self.scope.schema);
        if key.name.starts_with(STAGING_PREFIX.as_bytes()) {
            // A backup that was saved during a move holds them, and they would stop every later change.
            return self.job.is_restore().then_some((Action::Delete, Some(Reason::BadTarget)));
        }
        let route = match selected.verdict {
            Verdict::Claimed { route, .. } => Some(&schema.routes[route as usize]),
            _ => None,
        };
        let (action, obstacle) = match self.job {
            Job::Purge { .. } => (Action::Delete, None),
            Job::Rename { to_db, .. } => self.rename(key, route, to_db)?,
            Job::Restore { to_db, .. } => self.restore(key, to_db)?,
            Job::FixTtl => {
                let route = route.filter(|route| route.form == Form::Current)?;
                self.ttl_fixer.decide(selected, &schema.families[route.family], now_ms)?
            }
        };
        Some((action, self.guards.hold_back(selected).or(obstacle)))
    }

    /// A key of a backup is decided as a rename to the name that it gets, which may be its own.
    fn restore(&mut self, key: &Key<'_>, to_db: Option<u32>) -> Option<Decision> {
        let own = || (Action::Rename(DbKey { db: to_db.unwrap_or(key.db), name: key.name.into() }), None);
        let Some(rewrite) = &self.rewrite else { return Some(own()) };
        without_prefix(key.name, self.prefix).filter(|rest| rewrite.from.matches(rest))?;
        let (action, obstacle) = self.rename(key, None, to_db).unwrap_or_else(own);
        let is_guarded = matches!(&action, Action::Rename(target) if self.guards.guards_name(&target.name));
        Some((action, obstacle.or(is_guarded.then_some(Reason::GuardedRole))))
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
        let target = DbKey { db: to_db.unwrap_or(key.db), name };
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
