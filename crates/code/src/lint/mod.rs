//! Holds an application's uses of Redis against each other, and against its schema.

mod baseline;
mod commands;
mod consistency;
mod rule;
mod schema;

pub use baseline::{Baseline, FORMAT};
use keyward_core::Level;
use keyward_schema::TtlPolicy;
pub use rule::{Finding, Rule};

use crate::families::{Families, Match};
use crate::uses::Analysis;

/// Every rule of the lint.
pub static RULES: [&Rule; 13] = [
    &schema::HAND_WRITTEN_KEY,
    &schema::UNKNOWN_KEY,
    &schema::LEGACY_NAME,
    &schema::RETIRED_KEY,
    &schema::MISSING_TTL,
    &schema::WRONG_TTL,
    &schema::WRONG_TYPE,
    &consistency::NEVER_WRITTEN,
    &consistency::MIXED_TYPES,
    &consistency::PARTIAL_TTL,
    &consistency::NEVER_EXPIRES,
    &commands::DANGEROUS_COMMAND,
    &commands::NONZERO_DB,
];

/// What the lint found.
#[derive(Debug)]
pub struct Lint {
    /// What was read.
    pub analysis: Analysis,
    /// In order of path and place. Those of the baseline are not among them.
    pub findings: Vec<Finding>,
    /// The findings that the baseline has too.
    pub known: Vec<Finding>,
}

/// Applies every rule. With no schema, those that need one are left out.
pub fn lint(analysis: Analysis, families: &Families<'_>, mut baseline: Baseline) -> Lint {
    let (schema, mut matcher) = (families.schema, families.matcher());
    let mut findings: Vec<_> = analysis.keyless.iter().map(commands::check).collect();
    let matches: Vec<_> = analysis.uses.iter().map(|usage| matcher.find(&usage.pattern, usage.prefix_length)).collect();

    // Where the schema has settled a question, its own rule answers it.
    let declared: foldhash::HashMap<_, _> = analysis
        .uses
        .iter()
        .zip(&matches)
        .filter_map(|(usage, found)| match found {
            Match::Route(route) => Some((usage.pattern.written(|_, _| String::new()), &schema.families[route.family])),
            _ => None,
        })
        .collect();
    findings.extend(consistency::check(&analysis, &schema.kinds).into_iter().filter(|finding| {
        declared.get(&finding.subject).is_none_or(|family| match finding.rule {
            rule if *rule == consistency::MIXED_TYPES => family.types.len() != 1,
            rule if *rule == consistency::NEVER_WRITTEN => family.preset.is_none(),
            _ => family.ttl == TtlPolicy::Any,
        })
    }));
    if !schema.families.is_empty() {
        findings.extend(schema::check(&analysis.uses, &matches, families));
    }

    for finding in &mut findings {
        let chosen = [&schema.code.rule_levels, &schema.rule_levels]
            .into_iter()
            .find_map(|levels| levels.get(finding.rule.name));
        finding.level = chosen.copied().unwrap_or(finding.level);
    }
    findings.retain(|it| {
        it.level != Level::Off
            && analysis.is_asked_for(&it.place.path)
            && !it.directives.iter().any(|line| allows(line, it.rule.name))
    });
    findings.sort_by_cached_key(|it| {
        (
            it.place.path.clone(),
            it.place.region.line,
            it.place.region.column,
            RULES.iter().position(|rule| *rule == it.rule),
            it.subject.clone(),
        )
    });
    findings.dedup_by(|a, b| (&a.place, a.rule, &a.subject) == (&b.place, b.rule, &b.subject));
    let (known, findings) = findings.into_iter().partition(|finding| baseline.excuses(finding));
    Lint { analysis: analysis.narrowed(), findings, known }
}

/// `keyward: allow` allows everything, and `keyward: allow(rule, rule)` those rules.
fn allows(line: &str, rule: &str) -> bool {
    let rest = line
        .match_indices("keyward:")
        .find_map(|(at, mark)| line[at + mark.len()..].trim_start().strip_prefix("allow"));
    rest.is_some_and(|rest| {
        let listed = rest.split(')').next().unwrap_or(rest);
        let words: Vec<_> = listed.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let is_narrowed = rest.starts_with('(') || RULES.iter().any(|rule| words.contains(&rule.name));
        !is_narrowed || words.contains(&rule)
    })
}
