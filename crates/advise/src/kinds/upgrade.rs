//! `upgrade`: move to a release that lays the same keys out in less memory.

use keyward_core::ValueType;

use super::{Context, Proposal};
use crate::price::Change;
use crate::report::Kind;
use crate::server::Release;

/// The release lines whose layouts have been measured.
const RELEASES: [Release; 6] = [
    Release::redis(7, 2),
    Release::redis(7, 4),
    Release::redis(8, 6),
    Release::redis(8, 8),
    Release::valkey(9, 0),
    Release::valkey(9, 1),
];
/// Valkey can't load the dumps of a later Redis, or replicate from one.
const LAST_SHARED_LINE: (u32, u32) = (7, 2);

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    let Some(now) = context.server.release else { return Vec::new() };
    let mut types = context.families.iter().flat_map(|family| family.counted.types.keys());
    let has_modules = types.any(|name| matches!(ValueType::from_name(name.as_bytes()), ValueType::Module(_)));
    let can_follow = |next: &Release| match next.is_valkey == now.is_valkey {
        true => next.line > now.line,
        false => next.is_valkey && now.line <= LAST_SHARED_LINE && !has_modules,
    };
    // Of two that free the same, the later should be the one in the total.
    let proposals = RELEASES.into_iter().rev().filter(can_follow).map(|next| {
        let (product, version) = (next.product(), next.version());
        let how = format!("Move to {product} {version}: add a replica that runs it, and fail over to that.");
        let cost = "A failover, and testing the clients. The old release can't load the new one's dumps.";
        let change = Change { model: Some(next.model()), ..Change::default() };
        let proposal = Proposal::new(Kind::Upgrade, None, change, how, cost);
        proposal.text("server", product.to_lowercase()).text("version", version)
    });
    proposals.collect()
}
