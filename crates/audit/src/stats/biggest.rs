//! The keys that take the most memory.

use std::cmp::Reverse;

use keyward_core::Key;

use crate::Batch;

const KEPT: usize = 20;

/// Largest first; ties go by the name's length and bytes, so the order of arrival doesn't matter.
#[derive(Default)]
pub struct Biggest {
    /// Each key with its name held apart.
    kept: Vec<(Key<'static>, Vec<u8>)>,
}

type Rank = (Reverse<Option<u64>>, usize);

#[inline(always)]
fn rank(key: &Key<'_>, name: &[u8]) -> Rank {
    (Reverse(key.memory), name.len())
}

impl Biggest {
    #[inline(never)]
    pub fn add(&mut self, batch: &Batch) {
        let mut last_rank = self.last_rank();
        for (index, key) in batch.keys().enumerate() {
            if rank(&key, key.name) <= last_rank {
                self.offer(batch, index);
                last_rank = self.last_rank();
            }
        }
    }

    /// No key of unknown size reaches it.
    fn last_rank(&self) -> Rank {
        self.kept.get(KEPT - 1).map_or((Reverse(Some(0)), usize::MAX), |(last, name)| rank(last, name))
    }

    /// It takes an index, so that the loop above need not unpack whole keys.
    #[cold]
    fn offer(&mut self, batch: &Batch, index: usize) {
        let key = batch.key(index);
        let comes_first = |(kept, name): &(Key<'_>, Vec<u8>)| {
            (rank(kept, name), &name[..], kept.db) < (rank(&key, key.name), key.name, key.db)
        };
        if key.has_expired(batch.now_ms) || self.kept.get(KEPT - 1).is_some_and(comes_first) {
            return;
        }
        self.kept.insert(self.kept.partition_point(comes_first), (Key { name: &[], ..key }, key.name.to_vec()));
        self.kept.truncate(KEPT);
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.kept.iter().map(|(key, name)| Key { name, ..*key })
    }
}
