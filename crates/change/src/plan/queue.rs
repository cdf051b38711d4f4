//! The planned changes in order, less the renames that clash with each other.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::path::Path;

use foldhash::quality::RandomState;

use super::spool::Spool;
use crate::report::Reason;
use crate::server::DatabaseLimit;
use crate::task::{Task, TaskState};
use crate::{DbKey, Record, Result};

/// Of the names and payloads in one chunk.
const MAX_BYTES: usize = 4 << 20;
/// What a key of a restore counts for beside those. It keeps a chunk of tiny keys to some 8 MB of our memory.
const NEW_KEY_BYTES: usize = 200;

pub(crate) struct Queue {
    pub(super) spool: Spool,
    unspooled: VecDeque<Record>,
    hasher: RandomState,
    /// Hashes of the names that a rename wants, and of those sources that another might want. Once the plan is
    /// whole, only those that were there twice, in order. A collision can only make a key be skipped.
    claims: Vec<u64>,
}

impl Queue {
    pub fn new(folder: &Path, shards: usize) -> Result<Self> {
        let (unspooled, hasher, claims) = Default::default();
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

    /// The shard's next tasks; none when it has no more. Of two keys that want one name, neither gets it: which of
    /// them is the stale one is not for us to guess.
    pub fn next(&mut self, shard: usize, count: usize) -> Result<Vec<Task>> {
        let mut tasks = Vec::with_capacity(count);
        let (mut bytes, mut databases) = (0, DatabaseLimit::default());
        while tasks.len() < count && bytes < MAX_BYTES {
            if self.unspooled.is_empty() {
                self.unspooled = self.spool.pop(shard)?.into();
            }
            if !self.unspooled.front().is_some_and(|record| databases.admit(record.key.db)) {
                break;
            }
            let mut task = Task::new(self.unspooled.pop_front().expect("there is a first"));
            let target = task.record.claimed().filter(|_| !self.claims.is_empty());
            if target.is_some_and(|target| self.claims.binary_search(&self.hasher.hash_one(target)).is_ok()) {
                task.state = TaskState::Left(Reason::SharedTarget);
            }
            bytes += task.record.key.name.len()
                + task.record.new_key().map_or(0, |new| NEW_KEY_BYTES + new.payload_bytes() as usize);
            tasks.push(task);
        }
        Ok(tasks)
    }
}
