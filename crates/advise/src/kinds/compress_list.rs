//! `compress-list`: have the server compress the inner nodes of lists.

use super::{Context, Proposal};
use crate::price::Change;
use crate::report::Kind;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    let change = Change { compresses_lists: true, ..Change::default() };
    let with_lists =
        (0..context.families.len()).filter(|&index| context.families[index].counted.types.contains_key("list"));
    let gaining = with_lists.filter(|&index| context.is_worthwhile(index, &change));
    let Some(family) = gaining.max_by_key(|&index| context.forecast.family_saving(index, &change)) else {
        return Vec::new();
    };
    let how = "Run CONFIG SET list-compress-depth 1 on every node, and put it in the configuration. New lists follow at \
               once, and the others at the next restart or full sync.";
    let cost = "Pushes and pops stay about as fast. LRANGE, LINDEX and LREM have to inflate each 8 KiB that they pass. \
                The setting holds for every list, and the saving includes them all.";
    vec![Proposal::new(Kind::CompressList, Some(family), change, how, cost).number("list-compress-depth", 1)]
}
