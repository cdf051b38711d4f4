//! The keys that take the most memory.

use crate::Key;

const KEPT: usize = 20;

/// Largest first; ties go by name, so the order of arrival doesn't matter.
#[derive(Default)]
pub struct Biggest {
    /// Each key with its name held apart.
    kept: Vec<(Key<'static>, Vec<u8>)>,
    floor: u64,
}

impl Biggest {
    #[inline]
    pub fn offer(&mut self, key: &Key<'_>) {
        if key.memory.is_some_and(|memory| memory >= self.floor) {
            self.insert(key);
        }
    }

    fn insert(&mut self, key: &Key<'_>) {
        let comes_first =
            |(kept, name): &(Key<'_>, Vec<u8>)| (key.memory, &name[..], kept.db) < (kept.memory, key.name, key.db);
        if self.kept.get(KEPT - 1).is_some_and(comes_first) {
            return;
        }
        self.kept.insert(self.kept.partition_point(comes_first), (Key { name: &[], ..*key }, key.name.to_vec()));
        self.kept.truncate(KEPT);
        self.floor = self.kept.get(KEPT - 1).and_then(|(last, _)| last.memory).unwrap_or(0);
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.kept.iter().map(|(key, name)| Key { name, ..*key })
    }
}
