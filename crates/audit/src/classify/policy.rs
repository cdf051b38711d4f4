//! What the schema demands of the keys of one group, and what a close look at a name shows.

use std::ops::Range;

use keyward_core::{Key, ValueType};
use keyward_names::java;
use keyward_names::secrets::{self, Exposure, Search};
use keyward_schema::{BuiltIn, Family, KindDef, Limits, Param, Pattern, Route, Schema, Standing, Verdict};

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
    pub(super) declared: Option<(&'s Schema, &'s Route)>,
    /// The parameters of the family that the env restricts, with their allowed values.
    pub(super) only: Vec<(&'s String, &'s Vec<String>)>,
    pub may_hold_secret: bool,
    pub(super) needs_type: bool,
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
pub struct NameChecks {
    pub secret: Option<Search>,
    pub bad_byte: bool,
}

impl NameChecks {
    pub const ALL: Self = Self { secret: Some(Search::All), bad_byte: true };
}

/// One key, as a rule sees it.
pub struct KeyInContext<'a> {
    pub key: &'a Key<'a>,
    pub policy: &'a Policy<'a>,
    pub now_ms: i64,
    pub in_name: InName,
}

impl Policy<'_> {
    pub fn restricts_values(&self) -> bool {
        !self.only.is_empty()
    }

    #[inline(never)]
    pub fn read_name(
        &self,
        name: &[u8],
        verdict: Verdict,
        wanted: NameChecks,
        ranges: &mut Vec<Range<usize>>,
    ) -> InName {
        let wanted = NameChecks { secret: wanted.secret.filter(|_| self.may_hold_secret), ..wanted };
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
        let secrets = wanted.secret.map_or(Vec::new(), |search| search.find(name));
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
pub(super) fn read_undeclared(name: &[u8], wanted: NameChecks) -> InName {
    InName {
        exposure: wanted.secret.and_then(|search| search.worst(name)),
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
pub(super) fn has_bad_byte(name: &[u8]) -> bool {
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
pub(super) fn may_hold_secret(family: &Family, pattern: &Pattern) -> bool {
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
