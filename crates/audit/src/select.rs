//! Picks keys by family, rule, parameter value, pattern or glob. Listing and changing keys share it.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use keyward_schema::{
    Classifier, Family, Form, Pattern, PatternError, Route, Schema, Verdict, escape_glob, nearest, without_prefix,
};

use crate::batch::has_expired;
use crate::glob::Glob;
use crate::group::env_entry;
use crate::judge::{Faults, Judge};
use crate::rules::{self, RuleId, Test};
use crate::{Batch, Key, Outcome, Scope, route_entry};

/// A key must meet every sort of criterion that is given, and any one of each sort.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    pub families: Vec<String>,
    pub rules: Vec<String>,
    /// Parameter names with a value. Different names must all hold.
    pub values: Vec<(String, Vec<u8>)>,
    /// The env's prefix stands before each.
    pub patterns: Vec<String>,
    /// As for SCAN MATCH, on the whole name.
    pub globs: Vec<Vec<u8>>,
}

impl Criteria {
    pub fn is_empty(&self) -> bool {
        self.families.len() + self.rules.len() + self.values.len() + self.patterns.len() + self.globs.len() == 0
    }

    /// Whether the keys have to be audited first: some families and findings are known only then.
    pub fn needs_audit(&self, scope: Scope<'_>) -> bool {
        let is_per_key = |name: &String| match rules::find(name).map(|rule| &rules::ALL[rule]) {
            Some(rule) if rule.name == "idle-family" || (rule.name == "missing-ttl" && !scope.is_declared) => false,
            rule => rule.is_none_or(|rule| matches!(rule.test, Test::Key { .. })),
        };
        let entries = entry_names(scope.schema);
        !self.rules.iter().all(is_per_key)
            || !self.families.iter().all(|name| entries.contains(name))
            || (!scope.is_declared && self.patterns.is_empty() && !self.values.is_empty())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("unknown {what} `{name}`: {help}")]
    Unknown { what: &'static str, name: String, help: String },
    #[error("invalid pattern: {0}")]
    Pattern(#[from] PatternError),
}

fn require<'n>(
    what: &'static str,
    name: &str,
    known: impl IntoIterator<Item = &'n str> + Clone,
) -> Result<(), SelectError> {
    match known.clone().into_iter().any(|known| known == name) {
        true => Ok(()),
        false => Err(SelectError::Unknown { what, name: name.into(), help: nearest(name, known) }),
    }
}

/// The names of the judge's entries.
fn entry_names(schema: &Schema) -> Vec<String> {
    let routes = schema.routes.iter().map(|route| route_entry(schema, route));
    routes.chain((0..schema.envs.len()).map(|env| env_entry(schema, env))).collect()
}

pub struct Selected<'a> {
    pub key: Key<'a>,
    /// Its entry in a report. `None` if the schema lacks it, unless an audit came first.
    pub entry: Option<&'a str>,
    /// What the schema says of it.
    pub verdict: Verdict,
    faults: Faults,
}

impl Selected<'_> {
    /// For the rules that one key decides.
    pub fn breaks(&self, rule: RuleId) -> bool {
        self.faults.rules.contains(rule)
    }
}

/// What the criteria come to for the keys of one entry.
#[derive(Default)]
struct Entry<'s> {
    name: Option<String>,
    is_named: bool,
    pattern: Option<&'s Pattern>,
    /// The values that an old name gives to the parameters that it lacks.
    fixed: Option<&'s BTreeMap<String, String>>,
    /// The selected rules that can fire here.
    rules: Vec<RuleId>,
    storms: Vec<Range<i64>>,
}

pub struct Selector<'s> {
    scope: Scope<'s>,
    criteria: Criteria,
    classifier: Classifier,
    judge: Judge<'s>,
    /// The judge's entries, then the inferred routes, then one for the rest.
    entries: Vec<Entry<'s>>,
    inferred: Option<Classifier>,
    prefix: &'s [u8],
    patterns: Vec<Pattern>,
    globs: Vec<Glob>,
    ranges: Vec<Range<usize>>,
}

impl<'s> Selector<'s> {
    /// `audit` is of the same keys, and is needed when [`Criteria::needs_audit`] says so.
    pub fn new(scope: Scope<'s>, criteria: Criteria, audit: Option<&'s Outcome>) -> Result<Self, SelectError> {
        let schema = scope.schema;
        let patterns: Vec<_> =
            criteria.patterns.iter().map(|text| Pattern::parse(text, &schema.kinds)).collect::<Result<_, _>>()?;
        criteria.rules.iter().try_for_each(|name| require("rule", name, rules::names()))?;
        let rules: Vec<RuleId> = criteria.rules.iter().filter_map(|name| rules::find(name)).collect();
        let wants_old_names = criteria.rules.iter().any(|name| name == "legacy-name" || name == "retired-key");
        let findings = audit.iter().flat_map(|audit| &audit.report.findings);
        let fired: HashSet<_> = findings.map(|finding| (&*finding.rule, finding.family.as_deref())).collect();

        let reported = audit.iter().flat_map(|audit| &audit.report.families);
        let reported: HashMap<&str, _> = reported.map(|family| (&*family.name, family)).collect();

        let entry = |name: Option<String>, route: Option<(&'s Schema, &Route)>| {
            let family: Option<(&Family, Form)> =
                route.map(|(schema, route)| (&schema.families[route.family], route.form));
            let is_named = |wanted: &String| {
                Some(wanted) == name.as_ref()
                    || (wants_old_names && family.is_some_and(|(family, _)| family.name == *wanted))
            };
            let can_fire =
                |rule: &RuleId| audit.is_none() || fired.contains(&(rules::ALL[*rule].name, name.as_deref()));
            let reported = name.as_deref().and_then(|name| reported.get(name));
            Entry {
                is_named: criteria.families.is_empty() || criteria.families.iter().any(is_named),
                pattern: route.map(|(schema, route)| schema.pattern_of(route)),
                fixed: family.and_then(|(family, form)| Some(&family.old_name(form)?.fixed)),
                rules: rules.iter().copied().filter(can_fire).collect(),
                storms: reported
                    .iter()
                    .flat_map(|family| &family.storms)
                    .map(|storm| storm.start_ms..storm.end_ms)
                    .collect(),
                name,
            }
        };
        let declared = entry_names(schema).into_iter().enumerate();
        let mut entries: Vec<_> = declared
            .map(|(index, name)| entry(Some(name), schema.routes.get(index).map(|route| (schema, route))))
            .collect();
        if let Some(Outcome { inferred, .. }) = audit {
            entries.extend(
                inferred.routes.iter().map(|route| entry(Some(route_entry(inferred, route)), Some((inferred, route)))),
            );
        }
        entries.push(entry(None, None));

        let names = entries.iter().filter_map(|entry| entry.name.as_deref());
        criteria.families.iter().try_for_each(|name| require("family", name, names.clone()))?;
        let all_patterns = entries.iter().filter_map(|entry| entry.pattern).chain(&patterns);
        let params: Vec<&str> = all_patterns.flat_map(Pattern::params).map(|param| &*param.name).collect();
        criteria.values.iter().try_for_each(|(name, _)| require("parameter", name, params.iter().copied()))?;
        Ok(Self {
            scope,
            classifier: scope.classifier(),
            judge: Judge::new(scope),
            entries,
            inferred: audit.map(|audit| Classifier::new(&audit.inferred, None)),
            prefix: scope.env.map_or(&[], |env| env.prefix.as_bytes()),
            patterns,
            globs: criteria.globs.iter().map(|glob| Glob::new(glob)).collect(),
            criteria,
            ranges: Vec::new(),
        })
    }

    /// Whether a key's name is enough to decide on it.
    pub fn needs_only_names(&self) -> bool {
        let goes_by_family = !(self.criteria.families.is_empty() && self.criteria.values.is_empty());
        let goes_by_type = goes_by_family && self.scope.schema.families.iter().any(|family| family.needs_type);
        self.criteria.rules.is_empty() && !goes_by_type
    }

    /// A glob for SCAN MATCH that every selected key matches, and others may. `None` if there is no useful one.
    pub fn prefilter(&self) -> Option<Vec<u8>> {
        let prefix = escape_glob(self.prefix);
        // With no env chosen, a key may carry the prefix of any.
        // So may an undeclared key, in any env.
        let any_prefix: &[u8] =
            if self.scope.schema.envs.iter().any(|env| !env.prefix.is_empty()) { b"*" } else { b"" };
        let lead = if self.scope.env.is_none() { any_prefix } else { &prefix };
        let declared_routes = self.scope.schema.routes.len();
        let named = self.entries.iter().enumerate().filter(|(_, entry)| entry.is_named);
        let of_families: Option<Vec<_>> = named
            .map(|(index, entry)| Some((if index < declared_routes { lead } else { any_prefix }, entry.pattern?)))
            .collect();
        let of_patterns: Vec<_> = self.patterns.iter().map(|pattern| (&prefix[..], pattern)).collect();
        match &self.criteria.globs[..] {
            [glob] => Some(glob.clone()),
            _ => common_glob(&of_patterns).or_else(|| common_glob(&of_families?)),
        }
    }

    /// Calls `visit` for each selected key of the batch. Keys that have expired are never selected.
    pub fn select<E>(
        &mut self,
        batch: &mut Batch,
        mut visit: impl FnMut(Selected<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let now_ms = batch.now_ms;
        self.judge.set_now(now_ms);
        let wants_secrets = self.criteria.rules.iter().any(|rule| rule == "secret-in-name");
        batch.classify(&mut self.classifier);
        for (key, verdict) in batch.classified().filter(|(key, _)| !has_expired(key, now_ms)) {
            let (entry, verdict, matched, faults) = match self.judge.declared(&key, verdict, wants_secrets) {
                Some((entry, faults)) => (entry, verdict, verdict, faults),
                None => {
                    let matched =
                        self.inferred.as_mut().map_or(Verdict::Unknown, |inferred| inferred.classify(key.name));
                    let entry = match matched {
                        Verdict::Claimed { route, .. } => self.judge.entries() + route as usize,
                        _ => self.entries.len() - 1,
                    };
                    (entry, Verdict::Unknown, matched, self.judge.undeclared(&key, now_ms, wants_secrets))
                }
            };
            if self.admits(&key, entry, matched, faults) {
                visit(Selected { key, entry: self.entries[entry].name.as_deref(), verdict, faults })?;
            }
        }
        Ok(())
    }

    #[inline]
    fn admits(&mut self, key: &Key<'_>, entry: usize, verdict: Verdict, faults: Faults) -> bool {
        let Self { criteria, ranges, .. } = self;
        let entry = &self.entries[entry];
        let breaks = |&rule: &RuleId| match &rules::ALL[rule] {
            rules::Rule { test: Test::Key { .. }, .. } => faults.rules.contains(rule),
            rules::Rule { name: "expiry-storm", .. } => {
                key.expire_at_ms.is_some_and(|deadline| entry.storms.iter().any(|storm| storm.contains(&deadline)))
            }
            _ => true,
        };
        if !entry.is_named
            || !(criteria.rules.is_empty() || entry.rules.iter().any(breaks))
            || !(self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(key.name)))
        {
            return false;
        }
        if self.patterns.is_empty() && criteria.values.is_empty() {
            return true;
        }
        let given = without_prefix(key.name, self.prefix)
            .and_then(|name| Some((self.patterns.iter().find(|pattern| pattern.capture(name, ranges))?, name)));
        let own = entry.pattern.map(|pattern| match verdict {
            Verdict::Claimed { prefix_len, .. } => (pattern, &key.name[usize::from(prefix_len)..]),
            _ => (pattern, key.name),
        });
        (self.patterns.is_empty() || given.is_some())
            && criteria.values.iter().all(|(param, _)| {
                let mut holders = given.into_iter().chain(own);
                let in_name = holders.find_map(|(pattern, name)| {
                    let index = pattern.param_index(param)?;
                    pattern.capture(name, ranges).then(|| &name[ranges[index].clone()])
                });
                let actual = in_name.or_else(|| Some(entry.fixed?.get(param)?.as_bytes()));
                criteria.values.iter().any(|(other, value)| other == param && Some(&value[..]) == actual)
            })
    }
}

/// For patterns that each stand behind a glob: the whole of one, or the start that several share.
fn common_glob(patterns: &[(&[u8], &Pattern)]) -> Option<Vec<u8>> {
    let [(lead, first), rest @ ..] = patterns else { return None };
    if rest.is_empty() {
        return Some([lead, &first.glob()[..]].concat());
    }
    let start = first.literal_prefix();
    let shared = |pattern: &Pattern| start.iter().zip(pattern.literal_prefix()).take_while(|(a, b)| a == b).count();
    let length = rest.iter().map(|(_, pattern)| shared(pattern)).min()?;
    let is_useful = length + lead.len() > 0 && rest.iter().all(|(other, _)| other == lead);
    is_useful.then(|| [lead, &escape_glob(&start[..length])[..], b"*"].concat())
}
