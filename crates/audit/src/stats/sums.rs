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

    /// A damaged saved report may hold any number, so the sums stop at the largest.
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.keys = self.keys.saturating_add(other.keys);
        self.memory = self.memory.zip(other.memory).map(|(ours, theirs)| ours.saturating_add(theirs));
        self.no_ttl = self.no_ttl.saturating_add(other.no_ttl);
    }

    /// The same figures as a row of a report.
    pub fn row(self, value: String) -> BreakdownRow {
        BreakdownRow { value, keys: self.keys, memory: self.memory, no_ttl: self.no_ttl, growth: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_do_not_wrap_around() {
        let mut sums = Sums { keys: u64::MAX, memory: Some(u64::MAX), no_ttl: u64::MAX };
        sums.add(sums);
        assert_eq!((sums.keys, sums.memory, sums.no_ttl), (u64::MAX, Some(u64::MAX), u64::MAX));
    }
}
