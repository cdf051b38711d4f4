//! The planned changes in order, less the renames that clash with each other.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::quality::RandomState;

use super::spool::Spool;
use crate::report::Reason;
use crate::server::DatabaseLimit;
use crate::task::{Task, TaskState};
use crate::{DbKey, Instance, Record, Result};

/// Of the names and payloads in a chunk of one shard.
const MAX_BYTES: usize = 4 << 20;
/// What a key of a restore counts for beside those. It keeps a chunk of tiny keys to some 8 MB of our memory.
const NEW_KEY_BYTES: usize = 200;
/// So many shards are changed at a time. More would gain little, since one thread serves them all.
const SHARDS_AT_ONCE: usize = 8;
/// The keys that a shard adds to a chunk in its turn. Few enough that any batch has some of each shard, and enough that
/// those of one slot mostly stay together.
const KEYS_PER_TURN: usize = 50;

pub(crate) struct Queue {
    pub(super) spool: Spool,
    /// For each shard.
    unspooled: Vec<VecDeque<Record>>,
    hasher: RandomState,
    /// Hashes of the names that a rename wants, and of those sources that another might want. Once the plan is
    /// whole, only those that were there twice, in order. A collision can only make a key be skipped.
    claims: Vec<u64>,
}

impl Queue {
    pub fn new(folder: &Path, shards: usize) -> Result<Self> {
        let (unspooled, hasher, claims) = (vec![VecDeque::new(); shards], RandomState::default(), Vec::new());
        Ok(Self { spool: Spool::new(folder, shards)?, unspooled, hasher, claims })
    }

    pub fn claim(&mut self, name: &DbKey) {
        self.claims.push(self.hasher.hash_one(name));
    }

    /// Call it once, after the last claim.
    pub fn seal(&mut self) {
        self.claims.sort_unstable();
        self.claims = self.claims.chunk_by(u64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect();
    }

    /// The next chunk, from the first shards that have tasks left, whose load `instance` then paces itself by. It is
    /// empty at the end.
    pub fn next(&mut self, instance: &mut Instance, looks_at_keys: bool) -> Result<Vec<Task>> {
        let has_more = |&shard: &usize| !self.unspooled[shard].is_empty() || self.spool.has_more(shard);
        let shards = Vec::from_iter((0..self.unspooled.len()).filter(has_more).take(SHARDS_AT_ONCE));
        instance.pace_by(&shards);
        let (count, most_bytes) = (instance.chunk_size(looks_at_keys), MAX_BYTES * instance.chunk_scale());
        let per_turn = (count / shards.len().max(1)).clamp(1, KEYS_PER_TURN);
        let (mut tasks, mut turns) = (Vec::with_capacity(count), VecDeque::from(shards));
        let (mut bytes, mut databases) = (0, DatabaseLimit::default());
        'turns: while let Some(shard) = turns.pop_front() {
            for _ in 0..per_turn {
                let has_room = tasks.len() < count && bytes < most_bytes;
                let Some(task) = self.pop_if(shard, |record| has_room && databases.admit(record.key.db))? else {
                    continue 'turns;
                };
                bytes += task.record.key.name.len()
                    + task.record.new_key().map_or(0, |new| NEW_KEY_BYTES + new.payload_bytes() as usize);
                tasks.push(task);
            }
            turns.push_back(shard);
        }
        Ok(tasks)
    }

    /// Of two keys that want one name, neither gets it: which of them is the stale one is not for us to guess.
    fn pop_if(&mut self, shard: usize, is_wanted: impl FnOnce(&Record) -> bool) -> Result<Option<Task>> {
        let unspooled = &mut self.unspooled[shard];
        if unspooled.is_empty() {
            *unspooled = self.spool.pop(shard)?.into();
        }
        if !unspooled.front().is_some_and(is_wanted) {
            return Ok(None);
        }
        let mut task = Task::new(unspooled.pop_front().expect("there is a first"));
        let target = task.record.claimed().filter(|_| !self.claims.is_empty());
        if target.is_some_and(|target| self.claims.binary_search(&self.hasher.hash_one(target)).is_ok()) {
            task.state = TaskState::Left(Reason::SharedTarget);
        }
        Ok(Some(task))
    }
}
