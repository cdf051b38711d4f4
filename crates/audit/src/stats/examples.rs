//! A few names to show for many keys.

const KEPT: usize = 8;

/// Keeps the heaviest names, then the shortest, then the first in byte order. So the choice does not depend on the
/// order of arrival, and two families with the same ids keep the same ones.
#[derive(Clone, Default)]
pub struct Examples {
    kept: Vec<(u64, Vec<u8>)>,
}

impl Examples {
    /// False if no name that is at least this long and at most this heavy would be kept.
    #[inline]
    pub fn may_take(&self, name_len: usize, weight: u64) -> bool {
        self.kept.get(KEPT - 1).is_none_or(|(last_weight, last)| (!weight, name_len) <= (!last_weight, last.len()))
    }

    #[inline]
    pub fn offer(&mut self, name: &[u8], weight: u64) {
        if self.kept.get(KEPT - 1).is_none_or(|(last_weight, last)| order(weight, name) < order(*last_weight, last)) {
            self.insert(name, weight);
        }
    }

    #[cold]
    fn insert(&mut self, name: &[u8], weight: u64) {
        if let Err(place) =
            self.kept.binary_search_by(|(other_weight, other)| order(*other_weight, other).cmp(&order(weight, name)))
        {
            self.kept.insert(place, (weight, name.to_vec()));
            self.kept.truncate(KEPT);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.kept.iter().for_each(|(weight, name)| self.offer(name, *weight));
    }

    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.kept.iter().map(|(_, name)| &name[..])
    }
}

#[inline]
fn order(weight: u64, name: &[u8]) -> (u64, usize, &[u8]) {
    (!weight, name.len(), name)
}
