//! Scans the keys of a shard, for the parts of a watch that need more than the feed.

use std::ops::ControlFlow;

use keyward_client::{Node, Pace, Plan, Probes, Result, Visitor, Wanted, scan};
use keyward_core::Key;

struct EachKey<F>(F);

impl<F: FnMut(&Key<'_>) -> ControlFlow<()>> Visitor for EachKey<F> {
    fn visit<'k>(&mut self, mut keys: impl Iterator<Item = Key<'k>>, _: i64) -> ControlFlow<()> {
        keys.try_for_each(|key| self.0(&key))
    }
}

/// Visits every key of one database or of all, paced like an audit. It changes no idle time or frequency.
pub fn each_key(
    node: &mut Node,
    db: Option<u32>,
    probes: Probes,
    visit: impl FnMut(&Key<'_>) -> ControlFlow<()>,
) -> Result<()> {
    let (databases, plan) =
        (node.databases(db)?, Plan { wanted: Wanted::All, probes, pace: Pace::at_most(None), nodes: 1 });
    scan(node, &databases, &plan, &mut EachKey(visit)).failure.map_or(Ok(()), Err)
}
