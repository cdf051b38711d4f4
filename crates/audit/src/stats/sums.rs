//! The three figures that every row of a breakdown has.

use keyward_core::Key;

use crate::report::BreakdownRow;

/// Some keys, their memory, and how many of them have no TTL.
#[derive(Clone, Copy)]
pub struct Sums {
    pub keys: u64,
    /// `None` if it is unknown for any of the keys.
    pub memory: Option<u64>,
    pub no_ttl: u64,
}

impl Default for Sums {
    fn default() -> Self {
        Self { keys: 0, memory: Some(0), no_ttl: 0 }
    }
}

impl Sums {
    /// The figures of one key.
    #[inline]
    pub fn of(key: &Key<'_>) -> Self {
        Self { keys: 1, memory: key.memory, no_ttl: u64::from(key.expire_at_ms.is_none()) }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.keys += other.keys;
        self.memory = self.memory.zip(other.memory).map(|(ours, theirs)| ours + theirs);
        self.no_ttl += other.no_ttl;
    }

    /// The same figures as a row of a report.
    pub fn row(self, value: String) -> BreakdownRow {
        BreakdownRow { value, keys: self.keys, memory: self.memory, no_ttl: self.no_ttl, growth: None }
    }
}
