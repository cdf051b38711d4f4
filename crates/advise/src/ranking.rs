//! Prices each proposal by itself, and then all together.

use std::cmp::Reverse;

use crate::kinds::{Context, Proposal};
use crate::price::Forecast;
use crate::report::Advice;

/// A change must free one part in so many of the keys' memory, and this many bytes, to be worth a line.
const MIN_PARTS: u64 = 1000;
const MIN_BYTES: u64 = 4 << 10;

/// The advice, largest first, and what it frees together.
///
/// For the total, each change is priced on top of the larger ones, so bytes that two changes free count once.
pub fn rank(context: &Context<'_>, proposals: Vec<Proposal>) -> (Vec<Advice>, u64) {
    let before = context.forecast.bytes();
    let priced = proposals.into_iter().map(|proposal| (context.forecast.saving(&proposal.change), proposal));
    let mut priced: Vec<_> = priced.filter(|(saves, _)| *saves >= MIN_BYTES.max(before / MIN_PARTS)).collect();
    priced.sort_by_key(|(saves, _)| Reverse(*saves));

    let mut together = Forecast::new(context.families, context.server);
    let advice = priced.into_iter().map(|(saves, proposal)| {
        let Proposal { kind, family, change, settings, how, command, cost, needs_consent } = proposal;
        let in_total = !needs_consent && together.allows(&change) && together.saving(&change) > 0;
        if in_total {
            together.apply(&change);
        }
        let counted = family.map(|family| context.families[family].counted);
        let (family, owner) =
            (counted.map(|family| family.name.clone()), counted.and_then(|family| family.owner.clone()));
        Advice { kind, family, owner, saves, in_total, settings, how, command, cost }
    });
    (advice.collect(), before - together.bytes())
}
