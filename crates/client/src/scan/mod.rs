//! Walks the keys of one node.

mod count;
mod cursor;
mod filter;
mod page;
mod page_limit;
mod probe;
mod seen;
mod strategy;
mod walk;

use std::ops::ControlFlow;

use keyward_core::{Key, units};

use crate::{Database, Error, Node, Pace, Pacer, Probes, Result};
use page_limit::PageLimit;
use walk::Walk;

/// Which keys a scan reads.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// Every key.
    All,
    /// The keys that match a glob.
    Matching(Vec<u8>),
    /// The key of this name, with no scan.
    Named(Vec<u8>),
    /// This share of the keys, at random. Keep it at a half or less.
    Sample(f64),
}

/// What a scan reads, and how fast.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Which keys to read.
    pub wanted: Wanted,
    /// What to ask about each.
    pub probes: Probes,
    /// The limit on its speed.
    pub pace: Pace,
    /// How many nodes are scanned at once. They share one allowance of bytes in flight.
    pub nodes: usize,
}

/// Receives the keys of a scan, and says which need their length asked for.
pub trait Visitor {
    /// Asked once a key's type and memory are known. A length is fetched only where that leaves the key untouched.
    fn wants_length(&mut self, _key: &Key<'_>) -> bool {
        false
    }

    /// Each key comes once, except in a sample. `now_ms` is the server's clock.
    fn visit<'k>(&mut self, keys: impl Iterator<Item = Key<'k>>, now_ms: i64) -> ControlFlow<()>;
}

/// How a scan went.
#[derive(Clone, Debug, Default)]
pub struct Scanned {
    /// The names that were met, with those that were gone when asked about.
    pub drawn: u64,
    /// Whether a sample could draw a key twice.
    pub with_replacement: bool,
    /// The databases in which every name was listed, and how many names that came to.
    whole_databases: Vec<u32>,
    listed: u64,
    /// Keys that the user's ACL hides.
    forbidden: u64,
    /// Whether a key was in a slot that the shard does not serve.
    met_moving_slot: bool,
    /// Why some keys may be missing.
    pub failure: Option<Error>,
}

/// Gets over dropped connections and passing states. A [`Resharding`](crate::Resharding) around it notices the keys
/// that leave for another shard unseen.
pub fn scan(node: &mut Node, databases: &[Database], plan: &Plan, visitor: &mut impl Visitor) -> Scanned {
    let mut scanned = Scanned::default();
    let failure = scan_all(node, databases, plan, visitor, &mut scanned).err();
    let forbidden = (scanned.forbidden > 0).then(|| hidden(&plan.wanted, scanned.forbidden));
    Scanned { failure: failure.or(forbidden), ..scanned }
}

fn scan_all(
    node: &mut Node,
    databases: &[Database],
    plan: &Plan,
    visitor: &mut impl Visitor,
    scanned: &mut Scanned,
) -> Result<()> {
    let mut counted =
        if matches!(plan.wanted, Wanted::Named(_)) { Vec::new() } else { count::before(node, databases)? };
    let (mut pacer, mut limit) = (Pacer::new(&plan.pace, node), PageLimit::new(node));
    let mut walk = |node: &mut Node, mut left: &[Database]| -> Result<()> {
        while let Some(group) =
            strategy::next_group(&mut left, node, plan, pacer.batch_size().min(limit.keys(plan.probes)))
        {
            Walk::start(node, group, plan, &mut pacer, &mut limit, scanned)?.run(visitor)?;
        }
        Ok(())
    };
    // A refused SELECT ends the scan, and would cut short the databases walked with it. Database 0 takes none.
    let (first, others) = databases.split_at(databases.partition_point(|database| database.number == 0));
    walk(node, first)?;
    let (allowed, rest) = others.split_at(node.count_selectable(others)?);
    walk(node, allowed)?;
    walk(node, rest)?;
    node.check_identity()?;
    if scanned.met_moving_slot {
        return Err(crate::resharding::moving());
    }
    counted.retain(|database| scanned.whole_databases.binary_search(&database.number).is_ok());
    count::check(node, &counted, scanned.listed)
}

fn hidden(wanted: &Wanted, keys: u64) -> Error {
    Error::Refused(match wanted {
        // Each database refuses the name, whether or not it holds such a key.
        Wanted::Named(_) => {
            "this user's key patterns hide 1 key (NOPERM): none of them allows reading this name".into()
        }
        _ => format!("this user's key patterns hide {} (NOPERM); an audit needs %R~*", units::counted(keys, "key")),
    })
}
