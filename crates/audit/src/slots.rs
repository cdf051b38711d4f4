//! Cluster slots, and how hash tags crowd them.

use foldhash::HashMap;

use crate::Key;
use crate::tally::Hits;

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

/// Keys with no tag spread evenly, so only tagged keys are counted.
#[derive(Default)]
pub struct TaggedSlots {
    counts: Vec<u64>,
    /// Kept only for slots that could turn out hot.
    crowded: HashMap<u16, Hits>,
    tagged: u64,
}

pub struct Crowd<'a> {
    pub slot: u16,
    pub keys: u64,
    /// Some of its keys.
    pub sample: &'a Hits,
}

impl TaggedSlots {
    #[inline]
    pub fn add(&mut self, key: &Key<'_>) {
        let Some(slot) = hash_tag(key.name).map(slot_of_tag) else { return };
        self.counts.resize(usize::from(SLOTS), 0);
        self.tagged += 1;
        let count = &mut self.counts[usize::from(slot)];
        *count += 1;
        if *count * 100 >= self.tagged {
            self.crowded.entry(slot).or_default().add(key, 0);
        }
    }

    pub fn with_at_least(&self, keys: u64) -> Vec<Crowd<'_>> {
        let crowds =
            self.crowded.iter().map(|(&slot, sample)| Crowd { slot, keys: self.counts[usize::from(slot)], sample });
        let mut crowds: Vec<_> = crowds.filter(|crowd| crowd.keys >= keys).collect();
        crowds.sort_by_key(|crowd| crowd.slot);
        crowds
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
