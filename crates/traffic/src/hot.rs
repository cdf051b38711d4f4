//! Reads and writes by key, in bounded memory.
//!
//! It is Space-Saving in batches: when the table is full its colder half leaves, and newcomers start from the weight
//! of the hottest that left. Every access is in exactly one slot, so the slots that leave and those that stay add up.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::key_class::KeyClass;
use crate::report::Counts;

const MAX_KEYS: usize = 14_000;
const MAX_NAME_BYTES: usize = 4 << 20;
/// Half of `MAX_KEYS` names of this length leave room for more.
const LASTING_NAME_BYTES: usize = 400;

pub struct Slot {
    pub db: u32,
    pub name: Box<[u8]>,
    pub class: KeyClass,
    pub counts: Counts,
    /// At most this many accesses came before it took the slot.
    pub missed: u64,
    pub hash: u64,
}

impl Slot {
    fn weight(&self) -> u64 {
        self.missed + self.counts.total()
    }
}

#[derive(Default)]
pub struct HotKeys {
    slots: HashTable<Slot>,
    hasher: RandomState,
    floor: u64,
    name_bytes: usize,
}

impl HotKeys {
    #[inline]
    pub fn slot(&mut self, db: u32, name: &[u8], classify: impl FnOnce() -> KeyClass) -> &mut Slot {
        let hash = self.hasher.hash_one((db, name));
        let place = self.slots.entry(hash, |slot| slot.db == db && *slot.name == *name, |slot| slot.hash);
        let new = || {
            self.name_bytes += name.len();
            Slot { db, name: name.into(), class: classify(), counts: Counts::default(), missed: self.floor, hash }
        };
        place.or_insert_with(new).into_mut()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.slots.len() >= MAX_KEYS || self.name_bytes >= MAX_NAME_BYTES
    }

    pub fn make_room(&mut self, mut leave: impl FnMut(&Slot)) {
        let mut weights: Vec<u64> = self.slots.iter().map(Slot::weight).collect();
        let middle = weights.len() / 2;
        let median = *weights.select_nth_unstable(middle).1;
        let is_short_of_bytes = self.name_bytes >= MAX_NAME_BYTES;
        // Draining leaves no tombstones, which would make the table grow.
        let mut staying = Vec::new();
        for slot in self.slots.drain() {
            if slot.weight() > median && !(is_short_of_bytes && slot.name.len() > LASTING_NAME_BYTES) {
                staying.push(slot);
            } else {
                self.floor = self.floor.max(slot.weight());
                self.name_bytes -= slot.name.len();
                leave(&slot);
            }
        }
        staying.into_iter().for_each(|slot| _ = self.slots.insert_unique(slot.hash, slot, |slot| slot.hash));
    }

    pub fn into_slots(self) -> impl Iterator<Item = Slot> {
        self.slots.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_hot_key_is_found_among_cold_ones_and_no_access_is_lost() {
        let (mut keys, mut left, mut random) = (HotKeys::default(), 0, fastrand::Rng::with_seed(1));
        for turn in 0..200_000 {
            let name = if turn >= 100_000 && turn % 100 == 0 { 0 } else { random.u32(1..100_000) };
            keys.slot(0, &name.to_le_bytes(), KeyClass::default).counts.reads += 1;
            if keys.is_full() {
                keys.make_room(|slot| left += slot.counts.reads);
            }
        }
        let slots: Vec<Slot> = keys.into_slots().collect();
        assert!(slots.len() < MAX_KEYS);
        assert_eq!(left + slots.iter().map(|slot| slot.counts.reads).sum::<u64>(), 200_000);
        let hottest = slots.iter().max_by_key(|slot| slot.counts.reads).unwrap();
        assert!(*hottest.name == [0; 4] && (hottest.counts.reads..=hottest.weight()).contains(&1000));
    }
}
