//! Cluster slots and hash tags.

use crc::{CRC_16_XMODEM, Crc, Table};

/// By tables, which for text as short as a name are quicker than vector instructions.
static CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// How many slots a Cluster has.
pub const SLOTS: u16 = 16384;

/// What stands between the first `{` and the next `}`, unless that is nothing.
#[inline]
pub fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

/// The Cluster slot of a key, as CLUSTER KEYSLOT answers.
pub fn slot(name: &[u8]) -> u16 {
    slot_of_tag(hash_tag(name).unwrap_or(name))
}

fn slot_of_tag(tag: &[u8]) -> u16 {
    CRC.checksum(tag) % SLOTS
}

/// The slot of a name that has a hash tag.
#[inline]
pub fn tagged_slot(name: &[u8]) -> Option<u16> {
    hash_tag(name).map(slot_of_tag)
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
