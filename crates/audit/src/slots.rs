//! Cluster slots, and how hash tags crowd them.

use std::ops::AddAssign;

use foldhash::HashMap;

use crate::Key;
use crate::examples::Examples;

const SLOTS: u16 = 16384;

/// What stands between the first `{` and the next `}`, unless that is nothing.
#[inline]
pub fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

pub fn slot(name: &[u8]) -> u16 {
    slot_of_tag(hash_tag(name).unwrap_or(name))
}

fn slot_of_tag(tag: &[u8]) -> u16 {
    crc_fast::checksum(crc_fast::CrcAlgorithm::Crc16Xmodem, tag) as u16 % SLOTS
}

/// The slot of a name that has a hash tag.
#[inline]
pub fn tagged_slot(name: &[u8]) -> Option<u16> {
    hash_tag(name).map(slot_of_tag)
}

/// Some keys, and the memory that they take.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub keys: u64,
    pub memory: u64,
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.memory += other.memory;
    }
}

impl Load {
    /// Whether it is a hundredth of `whole` by keys or by memory, which is far more than chance puts in one slot.
    fn crowds(self, whole: Self) -> bool {
        self.keys * 100 >= whole.keys || self.memory * 100 > whole.memory
    }
}

/// How the keys of one family load the slots. Keys with no tag spread evenly, so only tagged keys are counted.
#[derive(Clone, Default)]
pub struct TaggedSlots {
    loads: HashMap<u16, Load>,
    /// Kept only while a slot is crowded.
    examples: HashMap<u16, Examples>,
    total: Load,
}

impl TaggedSlots {
    #[inline]
    pub fn add(&mut self, key: &Key<'_>) {
        let Some(slot) = tagged_slot(key.name) else { return };
        let own = Load { keys: 1, memory: key.memory.unwrap_or(0) };
        let load = self.loads.entry(slot).or_default();
        *load += own;
        self.total += own;
        if load.crowds(self.total) {
            self.examples.entry(slot).or_default().offer(key.name, 0);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        other.loads().for_each(|(slot, load)| *self.loads.entry(slot).or_default() += load);
        other.examples.iter().for_each(|(&slot, examples)| self.examples.entry(slot).or_default().merge(examples));
    }

    /// Each slot that has keys, in no particular order.
    pub fn loads(&self) -> impl Iterator<Item = (u16, Load)> {
        self.loads.iter().map(|(&slot, &load)| (slot, load))
    }

    /// The family's keys in a slot and some of their names, unless they are there only by chance.
    pub fn crowd_in(&self, slot: u16) -> Option<(Load, Vec<&[u8]>)> {
        let load = *self.loads.get(&slot).filter(|load| load.crowds(self.total))?;
        Some((load, self.examples.get(&slot).iter().flat_map(|examples| examples.names()).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_those_of_the_cluster_specification() {
        assert_eq!(slot(b"123456789"), 0x31c3);
        assert_eq!(slot(b"a{123456789}{b}"), 0x31c3);
        assert_eq!(hash_tag(b"a{}{b}"), None);
    }
}
