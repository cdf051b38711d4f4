//! `trim-stream` and `drop-group`: drop the entries that every group is done with, and the groups that nobody reads.

use keyward_core::units;
use keyward_names::Masker;

use super::{Context, Proposal};
use crate::keyspace::Family;
use crate::price::{Change, Edit, is_dead};
use crate::report::Kind;
use crate::sample::{GroupSize, Sample, Shape};

/// So many groups are named.
const NAMED_GROUPS: usize = 3;

/// The groups of each sampled stream.
fn streams<'f>(family: &'f Family<'_>) -> impl Iterator<Item = (&'f Sample, &'f [GroupSize])> {
    family.samples.iter().filter_map(|sample| match sample.shape()? {
        Shape::Stream(stream) => Some((sample, &stream.groups[..])),
        _ => None,
    })
}

/// A name as an argument to `redis-cli`, with its secrets masked.
fn quoted(masker: &mut Masker<'_>, name: &[u8]) -> String {
    let shown = masker.show(name);
    let is_plain = !shown.is_empty() && shown.chars().all(|each| each.is_alphanumeric() || ":-_./*{}".contains(each));
    if is_plain { shown } else { format!("\"{}\"", shown.replace('"', "\\\"")) }
}

pub fn propose_trim(context: &Context<'_>) -> Vec<Proposal> {
    let mut masker = Masker::new(context.scope.schema, context.reveal);
    // MINID came with Redis 6.2.
    let has_min_id = context.server.release.is_some_and(|release| release.line >= (6, 2));
    context.each_family(|index, family| {
        let slowest =
            streams(family).filter_map(|(key, groups)| Some((key, groups.iter().min_by_key(|each| each.needs_from)?)));
        let (sample, group) = slowest.max_by_key(|(_, group)| group.done_bytes).filter(|_| has_min_id)?;
        let command = format!("XTRIM {} MINID {}", quoted(&mut masker, &sample.name), group.needs_from);
        let how = format!(
            "Drop what every consumer group has acknowledged{}: {command}. Repeat it regularly, with the lowest of the \
             groups' oldest pending and last delivered ids.",
            if family.counted.keys > 1 { " in each stream, as in the largest" } else { "" }
        );
        let cost = "A new group, or a reader that uses no group, can't read those entries any more.";
        Some(Proposal::new(Kind::TrimStream, Some(index), Change::of(index, Edit::Trim), how, cost))
    })
}

pub fn propose_drop(context: &Context<'_>) -> Vec<Proposal> {
    let mut masker = Masker::new(context.scope.schema, context.reveal);
    let seconds = context.idle_seconds;
    context.each_family(|index, family| {
        let groups = streams(family).flat_map(|(sample, groups)| groups.iter().map(move |group| (sample, group)));
        let mut dead: Vec<_> = groups.filter(|(sample, group)| is_dead(group, sample, seconds)).collect();
        if dead.is_empty() {
            return None;
        }
        dead.sort_by_key(|(_, group)| std::cmp::Reverse(group.bytes));
        let count = dead.iter().map(|(sample, _)| sample.weight).sum::<f64>().round() as u64;
        let pending =
            dead.iter().map(|(sample, group)| sample.weight * group.pending as f64).sum::<f64>().round() as u64;
        let commands = dead.iter().take(NAMED_GROUPS).map(|(sample, group)| {
            format!("XGROUP DESTROY {} {}", quoted(&mut masker, &sample.name), quoted(&mut masker, &group.name))
        });
        let how = format!(
            "Destroy {} that nobody has read for {}: {}{}. The entries held back for that work can then be trimmed.",
            units::counted(count, "consumer group"),
            units::rough_duration(seconds.saturating_mul(1000)),
            Vec::from_iter(commands).join(", "),
            if count > NAMED_GROUPS as u64 { " and so on" } else { "" }
        );
        let cost = format!(
            "The record of {} is lost, and they are never retried.",
            units::counted(pending, "pending message")
        );
        let change = Change::of(index, Edit::DropGroups(seconds));
        Some(Proposal::new(Kind::DropGroup, Some(index), change, how, cost).number("idle_seconds", seconds))
    })
}
