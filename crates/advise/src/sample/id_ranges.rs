//! Counts how many small strings lie in each range of a hundred ids. Only dense ids fill the hashes of a bucketing.
//!
//! A sample of keys can't tell that, so this samples whole ranges, by the hash of the name without the id's last two digits.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use keyward_core::{Key, ValueType};

/// How many ids a range has.
pub const IDS_PER_RANGE: u64 = 100;
const MAX_RANGES: usize = 32_768;
/// A string that takes more than this, or has a longer name, is not small.
const MAX_MEMORY: u64 = 400;
const MAX_NAME_LEN: usize = 128;

/// The ranges whose hashes are at most `ceiling`.
pub struct IdRanges {
    /// For each, the name of one of its keys, and how many it has.
    ranges: HashMap<u64, (Box<[u8]>, u64)>,
    ceiling: u64,
}

impl Default for IdRanges {
    fn default() -> Self {
        Self { ranges: HashMap::default(), ceiling: u64::MAX }
    }
}

impl IdRanges {
    /// Counts the key, if it is a small string. The last digits in its name are taken for its id.
    #[inline]
    pub fn add(&mut self, key: &Key<'_>) {
        let name = key.name;
        if key.value_type != ValueType::String || key.memory > Some(MAX_MEMORY) || name.len() > MAX_NAME_LEN {
            return;
        }
        let Some(last) = name.iter().rposition(u8::is_ascii_digit) else { return };
        let cut = last - usize::from(last > 0 && name[last - 1].is_ascii_digit());
        let hash = FixedState::with_seed(key.db.into()).hash_one((&name[..cut], &name[last + 1..]));
        if hash <= self.ceiling {
            self.count(hash, name, 1);
        }
    }

    fn count(&mut self, hash: u64, name: &[u8], keys: u64) {
        self.ranges.entry(hash).or_insert_with(|| (name.into(), 0)).1 += keys;
        if self.ranges.len() > MAX_RANGES {
            self.lower_ceiling(self.ceiling / 2);
        }
    }

    fn lower_ceiling(&mut self, ceiling: u64) {
        self.ceiling = ceiling;
        self.ranges.retain(|&hash, _| hash <= ceiling);
    }

    /// Takes in the counts of another shard, which holds other keys of the same ranges.
    pub fn merge(&mut self, other: Self) {
        self.lower_ceiling(self.ceiling.min(other.ceiling));
        for (hash, (name, keys)) in other.ranges {
            if hash <= self.ceiling {
                self.count(hash, &name, keys);
            }
        }
    }

    /// For each sampled range, the name of one of its keys and how many it has.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.ranges.values().map(|(name, keys)| (&**name, *keys))
    }
}
