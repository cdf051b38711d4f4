//! `shorten-name`: take bytes out of the fixed text of a family's names.

use super::{Context, Proposal};
use crate::price::{Change, Edit};
use crate::report::Kind;

/// So much fixed text stays, which is enough for a namespace and a word or two.
const KEPT_BYTES: u64 = 16;
/// A name with less to lose than this is short enough.
const MIN_CUT: u64 = 12;
const MAX_TRIED_CUTS: u64 = 64;
/// The smallest cut is taken that frees this share of what the largest would.
const ENOUGH: f64 = 0.95;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    context.each_family(|index, family| {
        let fixed: u64 = family.pattern.literals().map(|text| text.len() as u64).sum();
        let most = fixed.checked_sub(KEPT_BYTES).filter(|&most| most >= MIN_CUT && family.is_own())?;
        let change = |bytes| Change::of(index, Edit::Shorten(bytes));
        if !context.is_worthwhile(index, &change(most)) {
            return None;
        }
        // Memory falls in steps, at the allocator's size classes, so the last few bytes often free nothing.
        let saving = |bytes| context.forecast.family_saving(index, &change(bytes)) as f64;
        let enough = ENOUGH * saving(most);
        let cuts = (most.saturating_sub(MAX_TRIED_CUTS).max(1)..=most).rev();
        let bytes = cuts.take_while(|&bytes| saving(bytes) >= enough).last()?;
        let how = format!(
            "Take {bytes} of the {fixed} fixed bytes out of {}. Put the new pattern in the schema and this one under \
             `was`; `keyward rename` then moves the keys.",
            family.counted.pattern
        );
        let cost = "Every reader and writer must learn the new name, and the name says less.";
        Some(Proposal::new(Kind::ShortenName, Some(index), change(bytes), how, cost).number("bytes", bytes))
    })
}
