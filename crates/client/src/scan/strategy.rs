//! How to get through a node's databases: which to walk together, in how many cursor ranges, and which names count.

use super::cursor::{CursorOrder, CursorRange, first_page};
use super::page_limit::PageLimit;
use super::{Plan, Probes, Wanted};
use crate::pacer::{MAX_BATCH, batches_to_fill};
use crate::{Command, Database, Node, Result};

const MAX_RANGES_OF_ALL_NODES: usize = 48;
/// Replies count against `maxmemory`, so with less room than this only one range runs.
const ROOM_FOR_RANGES: u64 = 16 << 20;
/// A smaller database gains nothing from being split into ranges.
const MIN_SPLIT_KEYS: u64 = 5000;
/// So many of the smallest databases count as one batch, since each may have grown since it was counted.
const DATABASES_PER_BATCH: u64 = 16;

/// Which of the names count.
pub enum Sampling {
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

/// How one large database, or several small ones, will be scanned.
pub struct Strategy {
    pub order: CursorOrder,
    pub sampling: Sampling,
    pub ranges: Vec<CursorRange>,
}

/// Takes the databases to walk next. Small ones go together, a range each, so that they share their round trips.
pub fn next_group<'d>(left: &mut &'d [Database], node: &Node, plan: &Plan, batch: usize) -> Option<&'d [Database]> {
    let batch = batch as u64;
    let least = batch.div_ceil(DATABASES_PER_BATCH);
    let page_of = |database: &Database| match (&plan.wanted, database.keys) {
        (Wanted::Named(_), _) => Some(least),
        (_, 0) => Some(batch),
        (_, keys @ ..MIN_SPLIT_KEYS) => Some(keys.clamp(least, batch)),
        _ => None,
    };
    let mut room = range_count(node, plan) as u64 * batch;
    let fitting = left.iter().map_while(|database| room.checked_sub(page_of(database)?).map(|less| room = less));
    left.split_off(..fitting.count().max(1))
}

impl Strategy {
    pub fn over(databases: &[Database], node: &mut Node, plan: &Plan, limit: &mut PageLimit) -> Result<Self> {
        let (order, db) = match (&plan.wanted, databases) {
            (Wanted::Named(_), _) => {
                return Ok(Self { order: CursorOrder::Opaque, sampling: Sampling::All, ranges: Vec::new() });
            }
            (_, &[large]) if large.keys >= MIN_SPLIT_KEYS => (CursorOrder::survey(node, large, limit)?, large),
            _ => (CursorOrder::Opaque, databases[0]),
        };
        let whole = || databases.iter().map(|database| CursorRange::whole(database.number)).collect();
        let quota = |share: f64| (share * db.keys as f64 + fastrand::f64()) as usize;
        // In one table, any stretch of keys is a fair sample. Slot by slot it is not, since a hash tag puts like keys
        // together; RANDOMKEY weighs slots by their size. Failing both, every name is read and a few are probed.
        let (sampling, ranges) = match (&plan.wanted, order) {
            (&Wanted::Sample(share), CursorOrder::Table) => {
                (Sampling::Next(quota(share)), vec![CursorRange::from_random_start(db.number)])
            }
            (&Wanted::Sample(share), CursorOrder::Slots) if can_draw(node, db, limit)? => {
                (Sampling::Random { db: db.number, left: quota(share) }, Vec::new())
            }
            (&Wanted::Sample(share), _) => (Sampling::Thinned(share), whole()),
            (_, CursorOrder::Opaque) => (Sampling::All, whole()),
            _ => (Sampling::All, order.ranges(range_count(node, plan), node, db.number)),
        };
        Ok(Self { order, sampling, ranges })
    }
}

/// Whether RANDOMKEY is allowed, and quick. It goes on until it meets a key that has not expired, so where nearly all
/// have, one call can hold the server for seconds.
fn can_draw(node: &mut Node, db: Database, limit: &PageLimit) -> Result<bool> {
    let asked = limit.keys(Probes::NAMES).min(100);
    if db.with_ttl > db.keys / 10 * 9 {
        let unexpired = first_page(node, asked)?.items().last().map_or(0, |names| names.items().len());
        if unexpired < asked.div_ceil(2) {
            return Ok(false);
        }
    }
    node.connection.send(Command::RandomKey, &[]);
    Ok(!node.connection.value()?.is_error())
}

fn range_count(node: &Node, plan: &Plan) -> usize {
    if node.info.room().is_some_and(|room| room < ROOM_FOR_RANGES) {
        return 1;
    }
    let to_reach_the_rate = (plan.pace.rate())
        .map_or(usize::MAX, |rate| (rate as f64 * node.round_trip.as_secs_f64() * 2.0) as usize / MAX_BATCH + 1);
    batches_to_fill(node.round_trip).min(to_reach_the_rate).min(MAX_RANGES_OF_ALL_NODES / plan.nodes.max(1)).max(1)
}
