//! Walks the keys of one node.

mod course;
mod cursor;
mod page;
mod probe;
mod seen;
mod walk;

use std::ops::ControlFlow;

use keyward_audit::{Facts, Key};
use keyward_schema::units;

use crate::{Database, Error, Node, Pace, Pacer, Result};
use walk::Walk;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Idle {
    Never,
    /// What `idle-family` needs. A replica is not asked, since it does not see the reads on its primary.
    WithoutTtl,
    /// The idle time or, under LFU, the frequency.
    Always,
}

/// What to ask about each key. What is not asked, or not allowed, is unknown in the [`Key`]; but a deadline that is
/// not asked for reads as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probes {
    pub value_type: bool,
    pub deadline: bool,
    pub memory: bool,
    pub encoding: bool,
    pub idle: Idle,
}

impl Probes {
    pub const NAMES: Self =
        Self { value_type: false, deadline: false, memory: false, encoding: false, idle: Idle::Never };
    pub const AUDIT: Self =
        Self { value_type: true, deadline: true, memory: true, encoding: false, idle: Idle::WithoutTtl };
    pub const ALL: Self = Self { encoding: true, idle: Idle::Always, ..Self::AUDIT };

    /// The questions that give these facts. If there are any, the deadline is one: it shows keys that are gone or hidden.
    pub fn for_facts(facts: Facts) -> Self {
        let memory = facts.has(Facts::MEMORY);
        let idle = if facts.has(Facts::IDLE_TIME) { Idle::WithoutTtl } else { Idle::Never };
        Self {
            value_type: memory || facts.has(Facts::TYPE),
            deadline: facts.needs_server(),
            memory,
            encoding: false,
            idle,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    All,
    /// The keys that match a glob.
    Matching(Vec<u8>),
    /// The key of this name, with no scan.
    Named(Vec<u8>),
    /// This share of the keys, at random. Keep it at a half or less.
    Sample(f64),
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub wanted: Wanted,
    pub probes: Probes,
    pub pace: Pace,
    /// How many nodes are scanned at once. They share one allowance of bytes in flight.
    pub nodes: usize,
}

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
    let mut pacer = Pacer::new(&plan.pace, node);
    let mut walk = |node: &mut Node, mut left: &[Database]| -> Result<()> {
        while let Some(group) = course::next_group(&mut left, node, plan, pacer.batch_size()) {
            Walk::start(node, group, plan, &mut pacer, &mut scanned)?.run(visitor)?;
        }
        Ok(())
    };
    // A refused SELECT ends the scan, and would cut short the databases walked with it. Database 0 takes none.
    let mut run = || -> Result<()> {
        let (first, others) = databases.split_at(databases.partition_point(|database| database.number == 0));
        walk(node, first)?;
        let (allowed, rest) = others.split_at(node.count_selectable(others)?);
        walk(node, allowed)?;
        walk(node, rest)?;
        node.check_identity()
    };
    let failure = run().err();
    let forbidden = (scanned.forbidden > 0).then(|| hidden(&plan.wanted, scanned.forbidden));
    Scanned { failure: failure.or(scanned.met_moving_slot.then(crate::resharding::moving)).or(forbidden), ..scanned }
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
