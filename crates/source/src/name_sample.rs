//! A small sample of a dump's key names, from which the overlap of two dumps can be told.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

/// A sample holds at most so many hashes, and at least about half as many.
const MAX_HASHES: usize = 4096;

/// The hashes of all names that hash to `ceiling` or less. Two samples pick the same names below the lower ceiling.
pub struct NameSample {
    hashes: Vec<u64>,
    ceiling: u64,
}

impl Default for NameSample {
    fn default() -> Self {
        Self { hashes: Vec::new(), ceiling: u64::MAX }
    }
}

impl NameSample {
    /// Takes in one key. The same name in another database is another key.
    #[inline]
    pub fn add(&mut self, db: u32, name: &[u8]) {
        let hash = FixedState::default().hash_one((db, name));
        if hash <= self.ceiling {
            self.keep(hash);
        }
    }

    #[cold]
    fn keep(&mut self, hash: u64) {
        self.hashes.push(hash);
        if self.hashes.len() > MAX_HASHES {
            self.ceiling /= 2;
            self.hashes.retain(|&hash| hash <= self.ceiling);
        }
    }

    /// In no order.
    pub fn hashes(&self) -> &[u64] {
        &self.hashes
    }

    /// What percentage of the smaller dump's keys the other has too, given how many hashes the samples share.
    pub fn overlap_percent(&self, other: &Self, shared: usize) -> usize {
        let ceiling = self.ceiling.min(other.ceiling);
        let comparable = |sample: &Self| sample.hashes.iter().filter(|&&hash| hash <= ceiling).count();
        shared * 100 / comparable(self).min(comparable(other)).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_overlap_is_estimated_to_within_a_few_percent() {
        let sample = |ids: std::ops::Range<usize>| {
            let mut sample = NameSample::default();
            ids.for_each(|id| sample.add(0, format!("user:{id}").as_bytes()));
            sample
        };
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10 {
            let (keys, percent) = (random.usize(10..200) * 100, random.usize(..=100));
            let start = keys - keys * percent / 100;
            let (small, large) = (sample(0..keys), sample(start..start + 2 * keys));
            let theirs = std::collections::HashSet::<_>::from_iter(large.hashes());
            let shared = small.hashes().iter().filter(|hash| theirs.contains(hash)).count();
            assert!(small.overlap_percent(&large, shared).abs_diff(percent) <= 6, "{percent}% of {keys}");
        }
    }
}
