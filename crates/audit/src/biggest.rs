//! The keys that take the most memory.

use std::cmp::Reverse;

use crate::Key;

const KEPT: usize = 20;

/// Largest first; ties go by the name's length and bytes, so the order of arrival doesn't matter.
#[derive(Default)]
pub struct Biggest {
    /// Each key with its name held apart.
    kept: Vec<(Key<'static>, Vec<u8>)>,
    /// Of the last key, once there are enough.
    last_rank: Option<Rank>,
}

type Rank = (Reverse<Option<u64>>, usize);

#[inline(always)]
fn rank(key: &Key<'_>, name: &[u8]) -> Rank {
    (Reverse(key.memory), name.len())
}

impl Biggest {
    #[inline(always)]
    pub fn offer(&mut self, key: Key<'_>) {
        if key.memory.is_some() && self.last_rank.is_none_or(|last| rank(&key, key.name) <= last) {
            self.insert(key);
        }
    }

    #[cold]
    fn insert(&mut self, key: Key<'_>) {
        let comes_first = |(kept, name): &(Key<'_>, Vec<u8>)| {
            (rank(kept, name), &name[..], kept.db) < (rank(&key, key.name), key.name, key.db)
        };
        if self.kept.get(KEPT - 1).is_some_and(comes_first) {
            return;
        }
        self.kept.insert(self.kept.partition_point(comes_first), (Key { name: &[], ..key }, key.name.to_vec()));
        self.kept.truncate(KEPT);
        self.last_rank = self.kept.get(KEPT - 1).map(|(last, name)| rank(last, name));
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.kept.iter().map(|(key, name)| Key { name, ..*key })
    }
}
