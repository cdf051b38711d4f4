//! `listpack`: raise a limit, so that collections are packed.

use keyward_core::{Encoding, ValueType, units};

use super::{Context, Proposal};
use crate::keyspace::Family;
use crate::price::{Change, packed_size};
use crate::report::Kind;
use crate::sample::{Sample, Shape};
use crate::server::{Limit, Limits, Settings};

/// The limits that may be advised. Every command on a listpack walks it, so these keep that to microseconds.
const HASH_ENTRIES: [u64; 4] = [128, 256, 512, 1024];
const MEMBERS: [u64; 3] = [128, 256, 512];
const VALUE_BYTES: [u64; 4] = [64, 128, 256, 512];
/// Raising a limit to 0 leaves it as it is.
const INTSET_ENTRIES: [u64; 4] = [0, 512, 1024, 2048];
/// A write may move the whole listpack, so no limit may make one of any family larger than this.
const MAX_PACKED_BYTES: u64 = 64 << 10;
/// The lowest limits are taken that free this share of what the highest would.
const ENOUGH: f64 = 0.9;

/// A limit holds for the whole server, so there is one proposal for each type, under the family that gains most.
pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    [ValueType::Hash, ValueType::ZSet, ValueType::Set].into_iter().filter_map(|each| for_type(context, each)).collect()
}

fn for_type(context: &Context<'_>, value_type: ValueType) -> Option<Proposal> {
    let has_table =
        |family: &Family<'_>| family.samples.iter().any(|each| is_table(each) && each.key.value_type == value_type);
    let families = Vec::from_iter((0..context.families.len()).filter(|&index| has_table(&context.families[index])));
    if families.is_empty() {
        return None;
    }
    let change = |limits| Change { limits: Some(limits), ..Change::default() };
    let saving = |family: usize, limits| context.forecast.family_saving(family, &change(limits));
    let savings: Vec<_> = (candidates(context.server.settings.limits, value_type).into_iter())
        .filter(|&limits| largest_packed(context, limits) <= MAX_PACKED_BYTES)
        .map(|limits| (limits, families.iter().map(|&family| saving(family, limits)).sum::<u64>() as f64))
        .collect();
    let best = savings.iter().map(|(_, saving)| *saving).reduce(f64::max)?;
    let (limits, _) = savings.into_iter().find(|(_, saving)| *saving >= ENOUGH * best)?;
    let gains_most = *families.iter().max_by_key(|&&family| saving(family, limits))?;
    let is_worthwhile =
        |&family: &usize| context.families[family].is_current() && context.is_worthwhile(family, &change(limits));
    families.iter().any(is_worthwhile).then(|| describe(context, gains_most, limits))
}

fn is_table(sample: &Sample) -> bool {
    matches!(sample.key.encoding, Encoding::Hashtable | Encoding::Skiplist) && sample.shape().is_some()
}

/// Every set of limits that raises one for this type, the mildest first.
fn candidates(now: Limits, value_type: ValueType) -> Vec<Limits> {
    let Some((entries, value)) = Limit::of_listpack(value_type) else { return Vec::new() };
    let counts = if value_type == ValueType::Hash { &HASH_ENTRIES[..] } else { &MEMBERS };
    let pairs = counts.iter().flat_map(|&count| VALUE_BYTES.map(|len| now.raised(entries, count).raised(value, len)));
    let intsets = if value_type == ValueType::Set { &INTSET_ENTRIES[..] } else { &[0] };
    let all = pairs
        .chain([now])
        .flat_map(|limits| intsets.iter().map(move |&count| limits.raised(Limit::IntsetEntries, count)));
    let mut all: Vec<_> = all.filter(|&limits| limits != now).collect();
    all.sort_by_key(|limits| (limits.get(entries).saturating_mul(limits.get(value)), limits.get(Limit::IntsetEntries)));
    all.dedup();
    all
}

/// The largest table of any family that these limits would pack, in packed bytes.
fn largest_packed(context: &Context<'_>, limits: Limits) -> u64 {
    let settings = Settings { limits, ..context.server.settings };
    let samples = context.families.iter().flat_map(|family: &Family<'_>| &family.samples);
    let sizes = samples.filter(|sample| is_table(sample)).filter_map(|sample| match sample.shape()? {
        Shape::Collection(size) => packed_size(settings, sample, size),
        _ => None,
    });
    sizes.max().unwrap_or(0)
}

fn describe(context: &Context<'_>, family: usize, limits: Limits) -> Proposal {
    let now = context.server.settings;
    let raised = Limit::ALL.into_iter().filter(|&limit| limits.get(limit) != now.limits.get(limit));
    let lines: Vec<_> = raised.map(|limit| (limit.name(now.model), limits.get(limit))).collect();
    let commands: Vec<_> = lines.iter().map(|(name, value)| format!("CONFIG SET {name} {value}")).collect();
    let how = format!(
        "Run {} on every node, and put it in the configuration. New keys are packed at once, and the others at the \
         next restart or full sync.",
        commands.join(" and ")
    );
    let cost = format!(
        "A command on a packed key goes through all of it, here up to {}. The limit holds for every family, and the \
         saving includes theirs.",
        units::size(largest_packed(context, limits))
    );
    let change = Change { limits: Some(limits), ..Change::default() };
    let proposal = Proposal::new(Kind::Listpack, Some(family), change, how, cost);
    lines.iter().fold(proposal, |proposal, (name, value)| proposal.number(name, *value))
}
