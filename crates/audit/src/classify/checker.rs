//! Checks one key against the policy of its group.

use std::ops::Range;

use keyward_core::{Key, ValueType};
use keyward_names::secrets::Exposure;
use keyward_schema::{DeclaredGroup, Form, Schema, Scope, Standing, TtlPolicy, Verdict};

use super::policy::{InName, KeyInContext, NameChecks, Policy, has_bad_byte, may_hold_secret, read_undeclared};
use crate::rules::{self, Faults};

/// A dump's `ctime` is whole seconds, and clocks differ a little.
const TTL_SLACK_MS: i64 = 5000;

/// Holds the policy of every group, and says which rules a key breaks.
#[derive(Clone)]
pub struct PolicyChecker<'s> {
    /// One for each of the schema's groups.
    policies: Vec<Policy<'s>>,
    schema: &'s Schema,
    undeclared: Policy<'s>,
    now_ms: i64,
    ranges: Vec<Range<usize>>,
}

impl<'s> PolicyChecker<'s> {
    pub fn new(scope: Scope<'s>) -> Self {
        let schema = scope.schema;
        let lenient = |standing| Policy {
            standing,
            types: Vec::new(),
            wants_ttl: false,
            forbids_ttl: false,
            max_time_left_ms: i64::MAX,
            limits: schema.limits,
            max_name_length: schema.naming.max_length,
            declared: None,
            only: Vec::new(),
            may_hold_secret: true,
            needs_type: false,
        };
        let policy_of = |group: DeclaredGroup<'s>| {
            let Some(route) = group.route() else { return lenient(group.standing()) };
            let (family, pattern) = (&schema.families[route.family], schema.pattern_of(route));
            let only = scope.env.iter().flat_map(|env| &env.only);
            let mut policy = Policy {
                limits: family.limits,
                declared: Some((schema, route)),
                only: only.filter(|(name, _)| pattern.param(name).or(family.pattern.param(name)).is_some()).collect(),
                may_hold_secret: may_hold_secret(family, pattern),
                needs_type: family.needs_type,
                ..lenient(Standing::of(route.form))
            };
            if route.form == Form::Current {
                policy.types = family.types.iter().map(|name| ValueType::from_name(name.as_bytes())).collect();
                policy.wants_ttl = family.ttl.wants_ttl();
                policy.forbids_ttl = family.ttl == TtlPolicy::Never;
            }
            if family.preset.is_some() {
                policy.max_name_length = u64::MAX;
            }
            policy
        };
        // With no schema, which families want a TTL is known only at the end; until then, all may.
        let undeclared = match scope.is_declared {
            true => lenient(Standing::Unknown),
            false => Policy { wants_ttl: true, ..lenient(Standing::Inferred) },
        };
        Self {
            policies: schema.groups().map(policy_of).collect(),
            schema,
            undeclared,
            now_ms: i64::MIN,
            ranges: Vec::new(),
        }
    }

    /// How many groups the schema has.
    pub fn group_count(&self) -> usize {
        self.policies.len()
    }

    /// `None` stands for the keys that the schema lacks.
    #[inline]
    pub fn policy(&self, group: Option<usize>) -> &Policy<'s> {
        group.map_or(&self.undeclared, |group| &self.policies[group])
    }

    pub fn set_now(&mut self, now_ms: i64) {
        let is_same_second = self.now_ms / 1000 == now_ms / 1000;
        self.now_ms = now_ms;
        for policy in self.policies.iter_mut().take_while(|_| !is_same_second) {
            if let (Standing::Declared, Some((schema, route))) = (policy.standing, policy.declared)
                && let family = &schema.families[route.family]
                && let Some(deadline_ms) = family.ttl.deadline_ms(now_ms + TTL_SLACK_MS)
            {
                let slack_ms = if matches!(family.ttl, TtlPolicy::Midnight(_)) { TTL_SLACK_MS } else { 0 };
                policy.max_time_left_ms = deadline_ms - now_ms + family.jitter.as_millis() as i64 + slack_ms;
            }
        }
    }

    /// `None` if the schema lacks the key.
    #[inline(always)]
    pub fn group_of(&self, key: &Key<'_>, verdict: Verdict) -> Option<usize> {
        self.schema.group_of(verdict).filter(|&group| {
            let policy = &self.policies[group];
            !policy.needs_type || policy.types.contains(&key.value_type)
        })
    }

    /// The key's group and faults, or `None` if the schema lacks it. Its name is read only for what is `wanted`.
    #[inline(always)]
    pub fn declared(&mut self, key: &Key<'_>, verdict: Verdict, wanted: NameChecks) -> Option<(usize, Faults)> {
        let group = self.group_of(key, verdict)?;
        let policy = &self.policies[group];
        let wanted = NameChecks {
            secret: wanted.secret.filter(|_| policy.may_hold_secret),
            bad_byte: wanted.bad_byte && has_bad_byte(key.name),
        };
        let needs_reading = wanted.secret.is_some() || wanted.bad_byte || policy.restricts_values();
        let in_name = if needs_reading {
            policy.read_name(key.name, verdict, wanted, &mut self.ranges)
        } else {
            InName::default()
        };
        Some((group, policy.faults(key, self.now_ms, in_name)))
    }

    #[inline(always)]
    pub fn undeclared(&self, key: &Key<'_>, now_ms: i64, wanted: NameChecks) -> Faults {
        let wanted = NameChecks { bad_byte: wanted.bad_byte && has_bad_byte(key.name), ..wanted };
        self.undeclared.faults(key, now_ms, read_undeclared(key.name, wanted))
    }
}

impl Policy<'_> {
    #[inline(always)]
    pub fn faults(&self, key: &Key<'_>, now_ms: i64, in_name: InName) -> Faults {
        Faults {
            rules: rules::broken_by(&KeyInContext { key, policy: self, now_ms, in_name }),
            has_credential: in_name.exposure == Some(Exposure::Credential),
        }
    }
}
