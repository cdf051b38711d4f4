//! `compress`: store each string with zstd.

use keyward_core::{ValueType, units};
use keyward_schema::Role;

use super::{Context, Proposal};
use crate::price::{Change, Edit};
use crate::report::Kind;
use crate::sample::{Sample, Shape, ZSTD_LEVEL};

/// The values must shrink to this share of their bytes, or less.
const MAX_RATIO: f64 = 0.8;
/// If more than this share of the bytes may be bitmaps or HyperLogLogs, the family is left alone.
const MAX_EDITED_SHARE: f64 = 0.2;
/// About what one core does in a microsecond, on values of a few kilobytes.
const COMPRESSED_PER_MICROSECOND: f64 = 200.0;
const INFLATED_PER_MICROSECOND: f64 = 700.0;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    context.each_family(|index, family| {
        // A cache library lets the application choose its serialiser. Locks and counters are compared on the server.
        let is_free = family.is_own() || (family.is_current() && family.is_cache());
        if !is_free || !family.has_only(ValueType::String) || matches!(family.role, Some(Role::Lock | Role::Counter)) {
            return None;
        }
        let bytes = |sample: &Sample| sample.value.as_ref().map_or(0.0, |value| value.bytes as f64);
        let all = family.sum(bytes);
        let compressed = family.sum(|sample| match sample.shape() {
            Some(&Shape::Text { compressed, .. }) => compressed as f64,
            _ => 0.0,
        });
        let edited = family.sum(|sample| if sample.may_be_edited_in_place() { bytes(sample) } else { 0.0 });
        let change = Change::of(index, Edit::Compress);
        if compressed > MAX_RATIO * all || edited > MAX_EDITED_SHARE * all || !context.is_worthwhile(index, &change) {
            return None;
        }
        let how = format!(
            "Compress each value with zstd at level {ZSTD_LEVEL} where it is written; they shrink to {:.0}%. \
             Readers can tell the new values by their first bytes, 28 b5 2f fd.",
            100.0 * compressed / all
        );
        let mean = all / family.counted.keys as f64;
        let time = |per_microsecond: f64| units::count((mean / per_microsecond) as u64 + 2);
        let cost = format!(
            "Roughly {} µs of the client's CPU for a write and {} µs for a read. APPEND, GETRANGE and scripts can't \
             work on the values.",
            time(COMPRESSED_PER_MICROSECOND),
            time(INFLATED_PER_MICROSECOND)
        );
        let proposal = Proposal::new(Kind::Compress, Some(index), change, how, cost);
        Some(proposal.text("codec", "zstd").number("level", ZSTD_LEVEL as u64))
    })
}
