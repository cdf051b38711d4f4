//! How to get through a node's databases: which to walk together, in how many lanes, and which names count.

use super::cursor::{Lane, Order};
use super::{Plan, Wanted};
use crate::pacer::{MAX_BATCH, batches_to_fill};
use crate::{Command, Database, Node, Result};

const MAX_LANES_OF_ALL_NODES: usize = 48;
/// Replies count against `maxmemory`, so with less room than this only one lane runs.
const ROOM_FOR_LANES: u64 = 16 << 20;
/// A smaller database gains nothing from being split into lanes.
const MIN_SPLIT_KEYS: u64 = 5000;
/// So many of the smallest databases count as one batch, since each may have grown since it was counted.
const DATABASES_PER_BATCH: u64 = 16;

/// Which of the names count.
pub enum Choice {
    All,
    /// So many more, in the order of SCAN.
    Next(usize),
    /// So many more, from RANDOMKEY in this database.
    Random {
        db: u32,
        left: usize,
    },
    /// Each with this chance.
    Thinned(f64),
}

/// For one large database, or several small ones.
pub struct Course {
    pub order: Order,
    pub choice: Choice,
    pub lanes: Vec<Lane>,
}

/// Takes the databases to walk next. Small ones go together, a lane each, so that they share their round trips.
pub fn next_group<'d>(left: &mut &'d [Database], node: &Node, plan: &Plan, batch: usize) -> Option<&'d [Database]> {
    let batch = batch as u64;
    let least = batch.div_ceil(DATABASES_PER_BATCH);
    let first_page = |database: &Database| match (&plan.wanted, database.keys) {
        (Wanted::Named(_), _) => Some(least),
        (_, 0) => Some(batch),
        (_, keys @ ..MIN_SPLIT_KEYS) => Some(keys.clamp(least, batch)),
        _ => None,
    };
    let mut room = lane_count(node, plan) as u64 * batch;
    let fitting = left.iter().map_while(|database| room.checked_sub(first_page(database)?).map(|less| room = less));
    left.split_off(..fitting.count().max(1))
}

impl Course {
    pub fn over(databases: &[Database], node: &mut Node, plan: &Plan) -> Result<Self> {
        let (order, db) = match (&plan.wanted, databases) {
            (Wanted::Named(_), _) => return Ok(Self { order: Order::Opaque, choice: Choice::All, lanes: Vec::new() }),
            (_, &[large]) if large.keys >= MIN_SPLIT_KEYS => (Order::survey(node, large)?, large),
            _ => (Order::Opaque, databases[0]),
        };
        let whole = || databases.iter().map(|database| Lane::whole(database.number)).collect();
        let quota = |share: f64| (share * db.keys as f64 + fastrand::f64()) as usize;
        // In one table, any stretch of keys is a fair sample. Slot by slot it is not, since a hash tag puts like keys
        // together; RANDOMKEY weighs slots by their size. Failing both, every name is read and a few are probed.
        let (choice, lanes) = match (&plan.wanted, order) {
            (&Wanted::Sample(share), Order::Table) => {
                (Choice::Next(quota(share)), vec![Lane::from_random_start(db.number)])
            }
            (&Wanted::Sample(share), Order::Slots) if allows_random_key(node)? => {
                (Choice::Random { db: db.number, left: quota(share) }, Vec::new())
            }
            (&Wanted::Sample(share), _) => (Choice::Thinned(share), whole()),
            (_, Order::Opaque) => (Choice::All, whole()),
            _ => (Choice::All, order.lanes(lane_count(node, plan), node, db.number)),
        };
        Ok(Self { order, choice, lanes })
    }
}

fn allows_random_key(node: &mut Node) -> Result<bool> {
    node.connection.send(Command::RandomKey, &[]);
    Ok(!node.connection.value()?.is_error())
}

fn lane_count(node: &Node, plan: &Plan) -> usize {
    if node.info.room().is_some_and(|room| room < ROOM_FOR_LANES) {
        return 1;
    }
    let to_reach_the_rate = (plan.pace.rate())
        .map_or(usize::MAX, |rate| (rate as f64 * node.round_trip.as_secs_f64() * 2.0) as usize / MAX_BATCH + 1);
    batches_to_fill(node.round_trip).min(to_reach_the_rate).min(MAX_LANES_OF_ALL_NODES / plan.nodes.max(1)).max(1)
}
