//! Drops the names that SCAN repeats, in bounded memory.
//!
//! A table that shrinks merges buckets, so the cursor steps back by one bucket at most: its repeats are recent. A range
//! runs up to one page into the next, whose first names are therefore kept for good.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::RandomState;

use crate::pacer::MAX_BATCH;

/// How many of a range's first names are kept.
pub const SEAM: usize = 3 * MAX_BATCH;

pub struct Seen {
    hasher: RandomState,
    newer: HashSet<u64>,
    older: HashSet<u64>,
    seams: HashSet<u64>,
    generation: usize,
}

impl Seen {
    pub fn new(ranges: usize) -> Self {
        let (newer, older, seams) = Default::default();
        Self { hasher: RandomState::default(), newer, older, seams, generation: (ranges + 2) * 2 * MAX_BATCH }
    }

    #[inline]
    pub fn is_new(&mut self, db: u32, name: &[u8], is_at_seam: bool) -> bool {
        let hash = self.hasher.hash_one((db, name));
        if self.newer.len() >= self.generation {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        let is_new_at_seams = if is_at_seam { self.seams.insert(hash) } else { !self.seams.contains(&hash) };
        self.newer.insert(hash) && is_new_at_seams && !self.older.contains(&hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remembers_recent_names_and_seams_in_bounded_memory() {
        let mut seen = Seen::new(1);
        assert!(seen.is_new(0, b"seam", true) && seen.is_new(1, b"seam", true));
        for id in 0..100_000_u32 {
            assert!(seen.is_new(0, &id.to_le_bytes(), false));
            assert!(!seen.is_new(0, &id.saturating_sub(2000).to_le_bytes(), false));
        }
        assert!(!seen.is_new(0, b"seam", false));
        assert!(seen.newer.len() + seen.older.len() <= 2 * seen.generation);
    }
}
