//! The rules that need no schema, because they hold the uses of one key against each other.

use keyward_core::{Level, units};
use keyward_schema::{Kinds, PatternIndex};

use super::rule::{Finding, Rule};
use crate::group::Group;
use crate::template::{HOLE, Kind};
use crate::uses::{Analysis, Effect, Ttl, Use, duration};

pub static NEVER_WRITTEN: Rule =
    Rule::new("never-written", Level::Warning, "A key is read or deleted, and nothing writes it");
pub static MIXED_TYPES: Rule = Rule::new("mixed-types", Level::Warning, "One key is used as two types");
pub static PARTIAL_TTL: Rule = Rule::new("partial-ttl", Level::Warning, "Only some writes of a key give it a TTL");
pub static NEVER_EXPIRES: Rule =
    Rule::new("never-expires", Level::Warning, "Keys with an id or a date never expire and are never deleted");

/// How many written keys on each side of a name, in sorted order, are compared with it to find the nearest.
const NEIGHBOURS: usize = 24;
/// How alike a written key must be, from 0 to 1, to be worth naming.
const MIN_LIKENESS: f64 = 0.5;
/// How alike it must be to suggest a slip of the pen.
const TYPO_LIKENESS: f64 = 0.85;

pub fn check(analysis: &Analysis, kinds: &Kinds) -> Vec<Finding> {
    let groups = Group::by_shape(&analysis.uses);
    let patterns: Vec<_> = groups.iter().map(|group| group.pattern().loose_pattern(kinds)).collect();
    let index = PatternIndex::new(&patterns, kinds.separator());
    let written: Vec<_> = groups.iter().filter(|group| group.writers().next().is_some()).collect();
    let unseen_writes = analysis.unresolved_writes();
    let has_unseen_pops = analysis.unresolved.iter().any(|call| call.effect == Effect::Change && !call.is_test);
    let mut findings = Vec::new();
    for (group, pattern) in groups.iter().zip(&patterns) {
        findings.extend(mixed_types(group));
        findings.extend(partial_ttl(group));
        // What is missing from single files may be in others. Another spelling may also reach the same keys.
        let overlapping = || index.overlapping(pattern).map(|other| &groups[other]);
        let is_ever = |test: fn(&Group<'_>) -> bool| analysis.is_excerpt || test(group) || overlapping().any(test);
        if !is_ever(|group| group.writers().next().is_some() || group.uses.iter().any(|usage| usage.is_built)) {
            findings.extend(never_written(group, &written, unseen_writes));
        } else if !is_ever(|group| {
            group.expirers().next().is_some() || group.has(Effect::Unknown) || group.has(Effect::Delete)
        }) {
            // A list that nothing here reads is a queue, and its consumer is among the unresolved calls.
            let is_queue = has_unseen_pops && group.types() == ["list"] && !group.has(Effect::Read);
            findings.extend(never_expires(group).filter(|_| !is_queue));
        }
    }
    findings
}

fn never_written(group: &Group<'_>, written: &[&Group<'_>], unseen_writes: u64) -> Option<Finding> {
    let (usage, shape) = (group.uses[0], &group.pattern().shape);
    let at = written.partition_point(|other| other.pattern().shape < *shape);
    let all = written.len() <= 16 * NEIGHBOURS;
    let near = if all { written } else { &written[at.saturating_sub(NEIGHBOURS)..written.len().min(at + NEIGHBOURS)] };
    let likeness = near.iter().map(|other| (strsim::normalized_levenshtein(shape, &other.pattern().shape), other));
    let nearest = likeness.filter(|(likeness, _)| *likeness >= MIN_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
    // A fixed key that is only read is most often a setting that is written under a name from a table or a form, or
    // the queue of a library whose length is watched.
    let is_watched = group.pattern().parameters.is_empty() && group.uses.iter().all(|it| it.effect == Effect::Read);
    let may_have_writer = unseen_writes > 0 || group.uses.iter().all(|it| it.command.eq_ignore_ascii_case("llen"));
    if is_watched && may_have_writer && nearest.is_none_or(|(likeness, _)| likeness < TYPO_LIKENESS) {
        return None;
    }
    let mut help = match nearest.and_then(|(_, other)| other.writers().next()) {
        Some(writer) => format!("the nearest key that is written is `{}`, at {}", writer.pattern, writer.place),
        None => "if no other service writes it either, remove this call".into(),
    };
    if unseen_writes > 0 {
        help += &format!(" (the keys of {} could not be worked out)", units::counted(unseen_writes, "write"));
    }
    let verb = match usage.effect {
        Effect::Delete => "deleted",
        Effect::Expire => "given a TTL",
        Effect::Change => "changed",
        _ => "read",
    };
    Some(NEVER_WRITTEN.at_key(usage, format!("`{}` is {verb}, but no code here writes it", usage.pattern), help))
}

fn mixed_types(group: &Group<'_>) -> Vec<Finding> {
    let first_as = |name: &str| group.uses.iter().copied().find(|usage| usage.value_type.as_deref() == Some(name));
    let types = group.types();
    let finding = |name: &&str| {
        let (usage, usual) = (first_as(name)?, first_as(types[0])?);
        // One call that may give either type takes one branch of a wrapper, or builds two keys that look alike.
        let is_usual_too = |other: &&Use| other.place == usage.place && other.value_type == usual.value_type;
        (!group.uses.iter().any(is_usual_too)).then_some(())?;
        let message = format!("`{}` is used as a {name} here, and as a {} at {}", usage.pattern, types[0], usual.place);
        Some(MIXED_TYPES.at_call(usage, message, "one of the two gets a WRONGTYPE error; give each its own key"))
    };
    types.iter().skip(1).filter_map(finding).collect()
}

fn partial_ttl(group: &Group<'_>) -> Vec<Finding> {
    let Some(expirer) = group.expirers().next() else { return Vec::new() };
    let finding = |usage: &Use| {
        let ttl = if let Ttl::Seconds { seconds, .. } = expirer.ttl {
            format!("one of {}", duration(seconds))
        } else {
            "one".into()
        };
        let message = format!("this leaves `{}` with no TTL, though {} gives it {ttl}", usage.pattern, expirer.place);
        PARTIAL_TTL.at_call(usage, message, "SET drops the TTL that the key had; give it one here too")
    };
    // A function that sets a TTL only if it has one means the key to stay otherwise.
    let choosing = group.expirers().filter(|it| it.effect == Effect::Set && it.ttl == Ttl::Computed);
    let choosing: foldhash::HashSet<_> = choosing.map(|it| it.function).collect();
    group.writes_without_ttl().into_iter().filter(|it| !choosing.contains(&it.function)).map(finding).collect()
}

fn never_expires(group: &Group<'_>) -> Option<Finding> {
    let usage = group.writers().next()?;
    // A prefix that is not known is the same for all keys.
    let has_prefix = usage.pattern.shape.starts_with(HOLE) && usage.pattern.parameters[0].is_wide;
    let parameters = &usage.pattern.parameters[usize::from(has_prefix)..];
    let dated = parameters.iter().rfind(|it| matches!(it.kind, Some(Kind::Date | Kind::Time)));
    // A collection whose members are removed goes away with the last of them.
    let each = dated.or(parameters.last().filter(|_| !group.has(Effect::Change)))?;
    let message = format!("there is a `{}` for each {}, and none ever expires or is deleted", usage.pattern, each.name);
    Some(NEVER_EXPIRES.at_call(
        usage,
        message,
        "give it a TTL, or if it is meant to stay, say `ttl = \"none\"` in the schema",
    ))
}
