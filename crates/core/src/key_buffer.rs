//! Keys in bulk, as they pass from a source's thread to the one that counts them.

use std::ops::Range;

use crate::{Encoding, Key, ValueType};

/// Small enough to stay in the processor's cache between the two threads.
const FULL_KEYS: usize = 2048;
const FULL_NAME_BYTES: usize = 256 << 10;

/// A [`Key`] in few bytes, since moving them between cores costs more than counting them.
/// The extreme of each number stands for `None`.
#[derive(Clone, Copy)]
struct PackedKey {
    expire_at_ms: i64,
    len: u64,
    memory: u64,
    name_start: u32,
    name_end: u32,
    db: u32,
    idle_seconds: u32,
    frequency: Option<u8>,
    value_type: ValueType,
    encoding: Encoding,
    fields_with_ttl: bool,
}

/// Some 2,000 keys in two flat buffers, so that nothing is allocated for a key.
#[derive(Default)]
pub struct KeyBuffer {
    /// When the keys were seen: a dump's `ctime`, or the server's clock.
    pub now_ms: i64,
    names: Vec<u8>,
    records: Vec<PackedKey>,
}

impl KeyBuffer {
    /// Adds a copy of the key.
    #[inline(always)]
    pub fn push(&mut self, key: &Key<'_>) {
        let name_start = self.names.len() as u32;
        self.names.extend_from_slice(key.name);
        self.records.push(PackedKey {
            expire_at_ms: key.expire_at_ms.map_or(i64::MIN, |at| at.max(i64::MIN + 1)),
            len: key.len.unwrap_or(u64::MAX),
            memory: key.memory.unwrap_or(u64::MAX),
            name_start,
            name_end: self.names.len().try_into().expect("a batch holds far less than 4 GiB of names"),
            db: key.db,
            idle_seconds: key.idle_seconds.unwrap_or(u32::MAX),
            frequency: key.frequency,
            value_type: key.value_type,
            encoding: key.encoding,
            fields_with_ttl: key.fields_with_ttl,
        });
    }

    /// Whether it is time to hand the keys on. It takes more all the same.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.records.len() >= FULL_KEYS || self.names.len() >= FULL_NAME_BYTES
    }

    /// How many keys it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The length of all names together.
    pub fn name_bytes(&self) -> usize {
        self.names.len()
    }

    /// All names, one after another.
    pub fn names(&self) -> &[u8] {
        &self.names
    }

    /// Where each key's name is in [`Self::names`].
    #[inline]
    pub fn name_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.records.iter().map(|record| record.name_start as usize..record.name_end as usize)
    }

    /// The same for the key at this index.
    #[inline(always)]
    pub fn name_span(&self, index: usize) -> Range<usize> {
        self.records[index].name_start as usize..self.records[index].name_end as usize
    }

    /// Whether any name has this byte.
    pub fn has_byte(&self, byte: u8) -> bool {
        memchr::memchr(byte, &self.names).is_some()
    }

    /// The indexes of the keys whose names have a byte that `is_wanted`. It is fastest when none has.
    #[inline(always)]
    pub fn keys_with(&self, is_wanted: impl Fn(u8) -> bool) -> Vec<usize> {
        // With no early exit, the compiler tests many bytes at once.
        let has_any = |bytes: &[u8]| bytes.iter().fold(0, |found, &byte| found | u8::from(is_wanted(byte))) != 0;
        const STRETCH: usize = 512;
        let mut found = Vec::new();
        for (number, _) in self.names.chunks(STRETCH).enumerate().filter(|(_, stretch)| has_any(stretch)) {
            let first = self.records.partition_point(|record| record.name_end as usize <= number * STRETCH);
            let is_inside = |index: &usize| (self.records[*index].name_start as usize) < (number + 1) * STRETCH;
            let unseen = found.last().map_or(first, |&last| first.max(last + 1))..self.records.len();
            found.extend(unseen.take_while(is_inside).filter(|&index| has_any(self.key(index).name)));
        }
        found
    }

    /// Takes the keys of `other`, and leaves it empty. Unlike a swap, this leaves each batch with its own memory.
    pub fn take_keys_of(&mut self, other: &mut Self) {
        self.clear();
        self.now_ms = other.now_ms;
        self.names.append(&mut other.names);
        self.records.append(&mut other.records);
        other.clear();
    }

    /// Removes all keys, and keeps the memory.
    pub fn clear(&mut self) {
        self.names.clear();
        self.records.clear();
    }

    /// The keys, in the order in which they were added.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.records.iter().map(|record| self.unpack(record))
    }

    /// The key at this index. It panics if there is none.
    #[inline(always)]
    pub fn key(&self, index: usize) -> Key<'_> {
        self.unpack(&self.records[index])
    }

    #[inline(always)]
    fn unpack(&self, record: &PackedKey) -> Key<'_> {
        Key {
            db: record.db,
            // With no way to fail, this costs nothing where the name is not used.
            name: self.names.get(record.name_start as usize..record.name_end as usize).unwrap_or_default(),
            value_type: record.value_type,
            encoding: record.encoding,
            expire_at_ms: (record.expire_at_ms != i64::MIN).then_some(record.expire_at_ms),
            len: (record.len != u64::MAX).then_some(record.len),
            memory: (record.memory != u64::MAX).then_some(record.memory),
            idle_seconds: (record.idle_seconds != u32::MAX).then_some(record.idle_seconds),
            frequency: record.frequency,
            fields_with_ttl: record.fields_with_ttl,
        }
    }
}
