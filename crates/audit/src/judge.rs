//! Holds one key against the policy that applies to it.

use std::ops::Range;

use keyward_schema::{
    BuiltIn, Classifier, Env, Family, Form, KindDef, Limits, Param, Pattern, Route, Schema, TtlPolicy, Verdict,
};

use crate::rules::{self, RuleSet};
use crate::secrets::{self, Exposure};
use crate::{Key, Standing, ValueType, java};

/// A dump's `ctime` is whole seconds, and clocks differ a little.
const TTL_SLACK_MS: i64 = 5000;

/// What keys are judged by.
#[derive(Clone, Copy)]
pub struct Scope<'s> {
    /// Empty when `is_declared` is false.
    pub schema: &'s Schema,
    /// Whether the user gave a schema at all.
    pub is_declared: bool,
    pub env: Option<&'s Env>,
}

impl Scope<'_> {
    pub fn classifier(&self) -> Classifier {
        Classifier::new(self.schema, self.env)
    }
}

/// What the rules need to know of a family, worked out once.
#[derive(Clone)]
pub struct Policy<'s> {
    pub standing: Standing,
    /// Empty if any type will do.
    pub types: Vec<ValueType>,
    pub wants_ttl: bool,
    pub forbids_ttl: bool,
    pub max_time_left_ms: i64,
    pub limits: Limits,
    pub max_name_length: u64,
    declared: Option<(&'s Schema, &'s Route)>,
    /// The parameters of the family that the env restricts, with their allowed values.
    only: Vec<(&'s String, &'s Vec<String>)>,
    pub may_hold_secret: bool,
    needs_type: bool,
}

/// What it takes a close look at a name to see.
#[derive(Clone, Copy, Default)]
pub struct InName {
    pub exposure: Option<Exposure>,
    /// Whether a parameter has a value that may not live in this env.
    pub is_outside_only: bool,
    /// Whether a `segment`, or any part of an undeclared name, has a space, a quote or a control byte.
    pub has_bad_byte: bool,
}

/// What a name is read for. Reading is slow, so the caller first rules out what it can.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub secret: bool,
    pub bad_byte: bool,
}

/// One key, as a rule sees it.
pub struct Probe<'a> {
    pub key: &'a Key<'a>,
    pub policy: &'a Policy<'a>,
    pub now_ms: i64,
    pub in_name: InName,
}

#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub rules: RuleSet,
    pub has_credential: bool,
}

#[derive(Clone)]
pub struct Judge<'s> {
    /// One for each entry: the schema's routes, then its envs.
    policies: Vec<Policy<'s>>,
    routes: usize,
    undeclared: Policy<'s>,
    now_ms: i64,
    ranges: Vec<Range<usize>>,
}

impl<'s> Judge<'s> {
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
        let routes = schema.routes.iter().map(|route| {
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
        });
        // With no schema, which families want a TTL is known only at the end; until then, all may.
        let undeclared = match scope.is_declared {
            true => lenient(Standing::Unknown),
            false => Policy { wants_ttl: true, ..lenient(Standing::Inferred) },
        };
        Self {
            policies: routes.chain(schema.envs.iter().map(|_| lenient(Standing::Foreign))).collect(),
            routes: schema.routes.len(),
            undeclared,
            now_ms: i64::MIN,
            ranges: Vec::new(),
        }
    }

    pub fn entries(&self) -> usize {
        self.policies.len()
    }

    /// `None` stands for the keys that the schema lacks.
    #[inline]
    pub fn policy(&self, entry: Option<usize>) -> &Policy<'s> {
        entry.map_or(&self.undeclared, |entry| &self.policies[entry])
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
    pub fn entry(&self, key: &Key<'_>, verdict: Verdict) -> Option<usize> {
        match verdict {
            Verdict::Claimed { route, .. } => {
                let policy = &self.policies[route as usize];
                (!policy.needs_type || policy.types.contains(&key.value_type)).then_some(route as usize)
            }
            Verdict::OtherEnv { env } => Some(self.routes + usize::from(env)),
            Verdict::Unknown => None,
        }
    }

    /// The key's entry and faults, or `None` if the schema lacks it. A secret is looked for only if it `may_hold_secret`.
    #[inline(always)]
    pub fn declared(&mut self, key: &Key<'_>, verdict: Verdict, may_hold_secret: bool) -> Option<(usize, Faults)> {
        let entry = self.entry(key, verdict)?;
        let policy = &self.policies[entry];
        let wanted = Wanted { secret: may_hold_secret && policy.may_hold_secret, bad_byte: has_bad_byte(key.name) };
        let needs_reading = wanted.secret || wanted.bad_byte || policy.restricts_values();
        let in_name = if needs_reading {
            policy.read_name(key.name, verdict, wanted, &mut self.ranges)
        } else {
            InName::default()
        };
        Some((entry, policy.faults(key, self.now_ms, in_name)))
    }

    #[inline(always)]
    pub fn undeclared(&self, key: &Key<'_>, now_ms: i64, may_hold_secret: bool) -> Faults {
        let wanted = Wanted { secret: may_hold_secret, bad_byte: has_bad_byte(key.name) };
        self.undeclared.faults(key, now_ms, read_undeclared(key.name, wanted))
    }
}

impl Policy<'_> {
    pub fn restricts_values(&self) -> bool {
        !self.only.is_empty()
    }

    #[inline(always)]
    pub fn faults(&self, key: &Key<'_>, now_ms: i64, in_name: InName) -> Faults {
        Faults {
            rules: rules::broken_by(&Probe { key, policy: self, now_ms, in_name }),
            has_credential: in_name.exposure == Some(Exposure::Credential),
        }
    }

    #[inline(never)]
    pub fn read_name(&self, name: &[u8], verdict: Verdict, wanted: Wanted, ranges: &mut Vec<Range<usize>>) -> InName {
        let wanted = Wanted { secret: wanted.secret && self.may_hold_secret, ..wanted };
        let (Some((schema, route)), Verdict::Claimed { prefix_len, .. }) = (self.declared, verdict) else {
            return read_undeclared(name, wanted);
        };
        let name = &name[usize::from(prefix_len)..];
        let is_outside_only = self.only.iter().any(|(param, allowed)| {
            schema
                .value_of(route, param, name, ranges)
                .is_some_and(|value| !allowed.iter().any(|allowed| allowed.as_bytes() == value))
        });
        let (family, pattern) = (&schema.families[route.family], schema.pattern_of(route));
        let is_segment = |param: &Param| param.kind.is(BuiltIn::Segment);
        let may_have_bad_byte = wanted.bad_byte && pattern.params().any(is_segment);
        let secrets = if wanted.secret { secrets::find(name) } else { Vec::new() };
        if secrets.is_empty() && !may_have_bad_byte {
            return InName { is_outside_only, ..InName::default() };
        }
        pattern.capture(name, ranges);
        let values = || pattern.params().zip(ranges.iter());
        let undeclared = secrets.into_iter().filter(|(span, exposure)| {
            let holders = || values().filter(|(_, range)| secrets::overlap(span, range)).map(|(param, _)| param);
            match exposure {
                Exposure::Credential => holders().any(|param| !accepts_credentials(family, param)),
                Exposure::Personal => holders().all(|param| !family.masks(param)) && holders().any(is_open),
            }
        });
        InName {
            exposure: undeclared.map(|(_, exposure)| exposure).max(),
            is_outside_only,
            has_bad_byte: may_have_bad_byte
                && values().any(|(param, range)| is_segment(param) && has_own_bad_byte(name, range.clone())),
        }
    }
}

#[inline(always)]
fn read_undeclared(name: &[u8], wanted: Wanted) -> InName {
    InName {
        exposure: if wanted.secret { secrets::worst(name) } else { None },
        is_outside_only: false,
        has_bad_byte: wanted.bad_byte && has_own_bad_byte(name, 0..name.len()),
    }
}

/// A space, a quote or a control byte.
#[inline(always)]
pub fn is_bad_byte(byte: u8) -> bool {
    (byte <= b' ') | (byte == 0x7f) | (byte == b'"') | (byte == b'\'')
}

#[inline(always)]
fn has_bad_byte(name: &[u8]) -> bool {
    name.iter().fold(false, |found, &byte| found | is_bad_byte(byte))
}

/// Whether this part of the name has a bad byte, other than the spaces that Spring writes in a `SimpleKey`.
#[inline(never)]
fn has_own_bad_byte(name: &[u8], mut part: Range<usize>) -> bool {
    let simple_key = java::simple_key(name).unwrap_or_default();
    part.any(|at| is_bad_byte(name[at]) && !(name[at] == b' ' && simple_key.contains(&at)))
}

/// Whether the kind says nothing of what the value is.
fn is_open(param: &Param) -> bool {
    param.kind.is(BuiltIn::Segment) || param.kind.is(BuiltIn::Any)
}

/// Whether the user has said that credentials are meant to be in this parameter. A preset can't say so for them.
fn accepts_credentials(family: &Family, param: &Param) -> bool {
    family.preset.is_none() && family.sensitive.contains(&param.name)
}

/// False where no name of the pattern can fire `secret-in-name`, so that none has to be searched.
fn may_hold_secret(family: &Family, pattern: &Pattern) -> bool {
    let may_spell_one = |param: &Param| match param.kind.def() {
        KindDef::Values(values) => values.iter().any(|value| secrets::mentions_credential(value.as_bytes())),
        // Every form of credential has a letter that is not a hex digit, or is in a URL.
        KindDef::Regex(_) => (b'g'..=b'z').chain(b'G'..=b'Z').any(|byte| param.kind.automaton().may_hold(byte)),
        KindDef::BuiltIn(_) => is_open(param) || param.kind.is(BuiltIn::Email),
    };
    let announces_one = pattern.literals().any(|text| secrets::mentions_credential(text) || text.contains(&b'@'));
    pattern.params().any(|param| !accepts_credentials(family, param))
        && (announces_one || pattern.params().any(may_spell_one))
}
