//! Picks keys by family, rule, parameter value, pattern or glob. Listing and changing keys share it.

mod criteria;

mod near_miss;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use keyward_core::{Facts, Glob, Key};
use keyward_infer::FamilyFinder;
use keyward_names::secrets::Prefilter;
use keyward_schema::{
    Classifier, Family, Form, Pattern, Route, Schema, Scope, Verdict, escape_glob, route_name, without_prefix,
};

use crate::classify::{NameChecks, PolicyChecker};
use crate::rules::{self, Faults, RuleId, Subset};
use crate::{Audit, Batch};

pub use criteria::{Criteria, SelectError};

/// A key that a [`Selector`] has something to say of.
pub enum Match<'a> {
    /// It meets the criteria.
    Selected(Selected<'a>),
    /// Not selected, though its name holds the values of `--where`.
    NearMiss(Key<'a>),
}

/// A key that meets the criteria.
pub struct Selected<'a> {
    /// The key, with what the source knew of it.
    pub key: Key<'a>,
    /// Its group in a report. `None` if the schema lacks it, unless an audit came first.
    pub group: Option<&'a str>,
    /// A small number that stands for its group throughout one selection.
    pub group_number: usize,
    /// The dump or address that it is from.
    pub source: &'a str,
    /// What the schema says of it.
    pub verdict: Verdict,
    faults: Faults,
}

impl Selected<'_> {
    /// For the rules that one key decides. One that takes a reading of the name must be among the criteria.
    pub fn breaks(&self, rule: RuleId) -> bool {
        self.faults.rules.contains(rule)
    }
}

/// What the criteria come to for the keys of one group.
#[derive(Default)]
struct GroupFilter<'s> {
    name: Option<String>,
    is_named: bool,
    pattern: Option<&'s Pattern>,
    /// The values that an old name gives to the parameters that it lacks.
    fixed: Option<&'s BTreeMap<String, String>>,
    /// Its keys that are behind a finding of one of the selected rules.
    subsets: Vec<(RuleId, Subset)>,
}

/// Picks the keys that meet some [`Criteria`]. Listing and changing share it, so that both take the same keys.
pub struct Selector<'s> {
    scope: Scope<'s>,
    criteria: Criteria,
    needs: Facts,
    classifier: Classifier,
    checker: PolicyChecker<'s>,
    /// The schema's groups, then the inferred routes, then one for the rest.
    groups: Vec<GroupFilter<'s>>,
    inferred: Option<FamilyFinder>,
    prefix: &'s [u8],
    patterns: Vec<Pattern>,
    globs: Vec<Glob>,
    secrets: Prefilter,
    ranges: Vec<Range<usize>>,
}

impl<'s> Selector<'s> {
    /// `audit` is of the same keys, and is needed when [`Criteria::needs_audit`] says so.
    pub fn new(scope: Scope<'s>, criteria: Criteria, audit: Option<&'s Audit>) -> Result<Self, SelectError> {
        let schema = scope.schema;
        let patterns: Vec<_> =
            criteria.patterns.iter().map(|text| Pattern::parse(text, &schema.kinds)).collect::<Result<_, _>>()?;
        criteria.rules.iter().try_for_each(|name| SelectError::require("rule", name, rules::names()))?;
        let (mut anywhere, mut by_family) = (Vec::new(), HashMap::<&str, Vec<_>>::default());
        for id in criteria.rules.iter().filter_map(|name| rules::find(name)) {
            let rule = &rules::ALL[id];
            let audit = audit.filter(|_| rule.needs_audit(scope));
            let lacks = audit.and_then(|audit| Some(audit.lacking.iter().find(|(other, _)| *other == id)?.1));
            if let Some(reason) = (rule.forbids_selection)(scope).or(lacks) {
                return Err(SelectError::Unchecked { rule: rule.name, reason });
            }
            anywhere.extend(audit.is_none().then_some((id, Subset::Breaking)));
            for keys in audit.iter().flat_map(|audit| &audit.finding_keys).filter(|keys| keys.rule == id) {
                by_family.entry(&keys.family).or_default().push((id, keys.subset.clone()));
            }
        }
        let wants_old_names = criteria.known_rules().any(|rule| rule.selects_old_names);

        let filter = |name: Option<String>, route: Option<(&'s Schema, &Route)>| {
            let family: Option<(&Family, Form)> =
                route.map(|(schema, route)| (&schema.families[route.family], route.form));
            let is_named = |wanted: &String| {
                Some(wanted) == name.as_ref()
                    || (wants_old_names && family.is_some_and(|(family, _)| family.name == *wanted))
            };
            let found = name.as_deref().and_then(|name| by_family.get(name));
            GroupFilter {
                is_named: criteria.families.is_empty() || criteria.families.iter().any(is_named),
                pattern: route.map(|(schema, route)| schema.pattern_of(route)),
                fixed: family.and_then(|(family, form)| Some(&family.old_name(form)?.fixed)),
                subsets: anywhere.iter().chain(found.into_iter().flatten()).cloned().collect(),
                name,
            }
        };
        let mut groups: Vec<_> = schema
            .groups()
            .map(|group| filter(Some(group.name()), group.route().map(|route| (schema, route))))
            .collect();
        if let Some(Audit { inferred, .. }) = audit {
            groups.extend(
                inferred.routes.iter().map(|route| filter(Some(route_name(inferred, route)), Some((inferred, route)))),
            );
        }
        groups.push(filter(None, None));

        let names = groups.iter().filter_map(|group| group.name.as_deref());
        criteria.families.iter().try_for_each(|name| SelectError::require("family", name, names.clone()))?;
        check_params(&criteria, &groups, &patterns)?;
        // A preset's plain names, such as `retry`, are its own only if the type is right.
        let goes_by_family = !(criteria.families.is_empty() && criteria.values.is_empty() && criteria.rules.is_empty());
        let schemas = [schema].into_iter().chain(audit.map(|audit| &audit.inferred));
        // So are the keys that an audit counted before it knew all the inferred families.
        let needs_type = schemas.flat_map(|schema| &schema.families).any(|family| family.needs_type);
        let goes_by_type =
            goes_by_family && (needs_type || audit.is_some_and(|audit| audit.family_finder.has_tallies()));
        let for_families = if goes_by_type { Facts::TYPE } else { Facts::NONE };
        Ok(Self {
            scope,
            needs: criteria.known_rules().fold(for_families, |needs, rule| needs | rule.needs),
            classifier: scope.classifier(),
            checker: PolicyChecker::new(scope),
            groups,
            inferred: audit.map(|audit| audit.family_finder.clone()),
            prefix: scope.env.map_or(&[], |env| env.prefix.as_bytes()),
            patterns,
            globs: criteria.globs.iter().map(|glob| Glob::new(glob)).collect(),
            criteria,
            secrets: Prefilter::default(),
            ranges: Vec::new(),
        })
    }

    /// What must be known of a key to decide on it.
    pub fn needs(&self) -> Facts {
        self.needs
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
        let named = self.groups.iter().enumerate().filter(|(_, group)| group.is_named);
        let of_families: Option<Vec<_>> = named
            .map(|(index, group)| Some((if index < declared_routes { lead } else { any_prefix }, group.pattern?)))
            .collect();
        let of_patterns: Vec<_> = self.patterns.iter().map(|pattern| (&prefix[..], pattern)).collect();
        match &self.criteria.globs[..] {
            [glob] => Some(glob.clone()),
            _ => common_glob(&of_patterns).or_else(|| common_glob(&of_families?)),
        }
    }

    /// A quick test that the name of every selected key and near miss passes: it has a value of the first parameter of
    /// `--where`. `None` if that tells nothing, as when an old name stands for the value without holding it.
    pub fn value_filter(&self) -> Option<impl Fn(&[u8]) -> bool + use<>> {
        let (param, _) = self.criteria.values.first()?;
        let values = Vec::from_iter(self.criteria.values.iter().filter(|it| it.0 == *param).map(|it| it.1.clone()));
        let fixed = || self.groups.iter().filter_map(|group| group.fixed?.get(param));
        let is_implied =
            |value: &Vec<u8>| value.is_empty() || fixed().any(|it| it.as_bytes().eq_ignore_ascii_case(value));
        (!values.iter().any(is_implied))
            .then_some(move |name: &[u8]| values.iter().any(|value| near_miss::places_of(name, value).next().is_some()))
    }

    /// Calls `visit` for each selected key of the batch, and each near miss. Keys that have expired are never selected.
    pub fn select<E>(&mut self, batch: &mut Batch, mut visit: impl FnMut(Match<'_>) -> Result<(), E>) -> Result<(), E> {
        let now_ms = batch.now_ms;
        self.checker.set_now(now_ms);
        let bad_byte = self.criteria.rules.iter().any(|rule| rule == rules::bad_characters::RULE.name);
        let mut searches = Vec::new();
        if self.needs.has(Facts::NAME_SEARCH) {
            searches.resize(batch.len(), None);
            self.secrets.find_all(batch, |_, _| true).into_iter().for_each(|(at, search)| searches[at] = Some(search));
        }
        batch.match_names(&mut self.classifier);
        for (index, (key, verdict)) in batch.classified().enumerate().filter(|(_, (key, _))| !key.has_expired(now_ms)) {
            let wanted = NameChecks { secret: searches.get(index).copied().flatten(), bad_byte };
            let (group, verdict, matched, faults) = match self.checker.declared(&key, verdict, wanted) {
                Some((group, faults)) => (group, verdict, verdict, faults),
                None => {
                    let matched = self
                        .inferred
                        .as_mut()
                        .map_or(Verdict::Unknown, |inferred| inferred.classify(key.name, key.value_type));
                    let group = match matched {
                        Verdict::Claimed { route, .. } => self.checker.group_count() + route as usize,
                        _ => self.groups.len() - 1,
                    };
                    (group, Verdict::Unknown, matched, self.checker.undeclared(&key, now_ms, wanted))
                }
            };
            if self.admits(&key, group, matched, faults) {
                visit(Match::Selected(Selected {
                    key,
                    group: self.groups[group].name.as_deref(),
                    group_number: group,
                    source: &batch.source,
                    verdict,
                    faults,
                }))?;
            } else if !self.criteria.values.is_empty() && self.is_near_miss(&key, group, verdict, matched) {
                visit(Match::NearMiss(key))?;
            }
        }
        Ok(())
    }

    /// For a key that is not selected: whether it would be, but for a spelling or a kind that is too narrow.
    fn is_near_miss(&mut self, key: &Key<'_>, group: usize, verdict: Verdict, matched: Verdict) -> bool {
        let Self { criteria, .. } = &self;
        let is_there = |param: &String| {
            criteria.values.iter().any(|(other, value)| other == param && near_miss::holds_value(key.name, value))
        };
        if !criteria.rules.is_empty()
            || !criteria.values.iter().all(|(param, _)| is_there(param))
            || !self.fits_globs(key)
        {
            return false;
        }
        if verdict != Verdict::Unknown {
            return self.groups[group].is_named && self.has_values(key, group, matched, <[u8]>::eq_ignore_ascii_case);
        }
        let mut named = self.groups.iter().filter(|group| group.is_named).filter_map(|group| group.pattern);
        (criteria.families.is_empty() || named.any(|pattern| near_miss::resembles(key.name, pattern)))
            && (self.patterns.is_empty() || self.patterns.iter().any(|pattern| near_miss::resembles(key.name, pattern)))
    }

    fn fits_globs(&self, key: &Key<'_>) -> bool {
        self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(key.name))
    }

    #[inline]
    fn admits(&mut self, key: &Key<'_>, group: usize, verdict: Verdict, faults: Faults) -> bool {
        let GroupFilter { is_named, subsets, .. } = &self.groups[group];
        let is_behind = |(rule, subset): &(RuleId, Subset)| subset.contains(key, faults.rules.contains(*rule));
        *is_named
            && (self.criteria.rules.is_empty() || subsets.iter().any(is_behind))
            && self.fits_globs(key)
            && ((self.patterns.is_empty() && self.criteria.values.is_empty())
                || self.has_values(key, group, verdict, <[u8]>::eq))
    }

    /// Whether the key matches one of the given patterns, and its parameters have the given values.
    #[inline]
    fn has_values(
        &mut self,
        key: &Key<'_>,
        group: usize,
        verdict: Verdict,
        is_same: impl Fn(&[u8], &[u8]) -> bool,
    ) -> bool {
        let Self { criteria, ranges, .. } = self;
        let group = &self.groups[group];
        let given = without_prefix(key.name, self.prefix)
            .and_then(|name| Some((self.patterns.iter().find(|pattern| pattern.capture(name, ranges))?, name)));
        let own = group.pattern.map(|pattern| match verdict {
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
                let actual = in_name.or_else(|| Some(group.fixed?.get(param)?.as_bytes()));
                criteria
                    .values
                    .iter()
                    .any(|(other, value)| other == param && actual.is_some_and(|it| is_same(it, value)))
            })
    }
}

/// Each parameter of `--where` must exist, and some key must be able to have them all.
fn check_params(criteria: &Criteria, groups: &[GroupFilter<'_>], patterns: &[Pattern]) -> Result<(), SelectError> {
    let all_patterns = groups.iter().filter_map(|group| group.pattern).chain(patterns);
    let known: Vec<&str> = all_patterns.flat_map(Pattern::params).map(|param| &*param.name).collect();
    let mut wanted: Vec<&str> = criteria.values.iter().map(|(name, _)| &**name).collect();
    wanted.iter().try_for_each(|name| SelectError::require("parameter", name, known.iter().copied()))?;
    let has = |group: &GroupFilter<'_>, name: &str| {
        group.pattern.into_iter().chain(patterns).any(|pattern| pattern.param(name).is_some())
            || group.fixed.is_some_and(|fixed| fixed.contains_key(name))
    };
    if groups.iter().any(|group| wanted.iter().all(|name| has(group, name))) {
        return Ok(());
    }
    wanted.sort_unstable();
    wanted.dedup();
    Err(SelectError::Apart(wanted.join(" and ")))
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
