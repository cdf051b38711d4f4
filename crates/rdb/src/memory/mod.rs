//! What `MEMORY USAGE key SAMPLES 0` answers on a 64-bit jemalloc server that has just loaded the key.
//!
//! The constants are the sizes of the servers' structures, checked against real servers.

mod alloc;
mod array;
pub(crate) mod footprint;
mod packed;
mod stream;
mod table;
mod template;

pub(crate) use array::ArraySize;
pub(crate) use packed::Repacked;
pub(crate) use stream::IdTree;
pub(crate) use table::FieldExpiries;

use keyward_core::Encoding;

use crate::string::Measured;
use alloc::{class, sds};

/// A generation of servers that lay keys out alike in memory. A dump does not record memory, so it is worked out
/// from the writer's generation. Each also stands for the releases up to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryModel {
    /// Redis 6.2 and all earlier releases, which pack small collections as ziplists.
    Redis6,
    /// Redis 7.0, which packs hashes and sorted sets as listpacks.
    Redis70,
    /// Redis 7.2, 7.4 and 8.0, and Valkey 7.2, which also pack small sets and lists.
    #[default]
    Redis72,
    /// Redis 8.2, which keeps a key's name and expiry inside its object. Not checked against a server.
    Redis82,
    /// Redis 8.4, which counts packed collections by their length. Not checked against a server.
    Redis84,
    /// Redis 8.6 and later, which keep a hash field together with its value.
    Redis86,
    /// Valkey 8.0, which keeps a key's name inside its table entry.
    Valkey80,
    /// Valkey 8.1, whose tables have buckets in place of entries.
    Valkey81,
    /// Valkey 9.0, which adds field TTLs.
    Valkey90,
    /// Valkey 9.1 and later, which keep longer strings inside their object.
    Valkey91,
}
use MemoryModel::*;

/// What a key costs apart from its value depends on these.
#[derive(Clone, Copy)]
pub(crate) struct KeyShape {
    name_len: u64,
    /// Bytes for the expiry and other metadata, where they are kept in the object.
    metadata: u64,
}

impl MemoryModel {
    /// The model for a version such as `7.4.7`. A release newer than any known gets the newest model.
    pub fn for_server(valkey: bool, version: &str) -> Self {
        let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
        let Some(major) = numbers.next().flatten() else { return Self::default() };
        match (valkey, major, numbers.next().flatten().unwrap_or(0)) {
            (_, ..7, _) => Redis6,
            (_, 7, 0) => Redis70,
            (_, 7, _) | (false, 8, 0) => Redis72,
            (false, 8, ..4) => Redis82,
            (false, 8, ..6) => Redis84,
            (false, ..) => Redis86,
            (true, 8, 0) => Valkey80,
            (true, 8, _) => Valkey81,
            (true, 9, 0) => Valkey90,
            (true, ..) => Valkey91,
        }
    }

    /// The best guess for a dump that does not name its writer.
    pub(crate) fn for_format(valkey: bool, version: u16) -> Self {
        match version {
            _ if valkey => Valkey91,
            ..10 => Redis6,
            10 => Redis70,
            11 | 12 => Redis72,
            _ => Redis86,
        }
    }

    /// The memory of a key that holds a string which is not a number, for pricing a key that does not exist.
    pub fn string_key(self, name_len: u64, value_len: u64, has_expiry: bool) -> u64 {
        self.string(self.key(name_len, has_expiry, 0), Measured { len: value_len, integer: None }).1
    }

    /// The memory of a key that holds a hash packed into `listpack_bytes`, for pricing a key that does not exist.
    pub fn small_hash_key(self, name_len: u64, listpack_bytes: u64, has_expiry: bool) -> u64 {
        self.key_overhead(self.key(name_len, has_expiry, 0)) + self.packed(listpack_bytes).1
    }

    #[inline(always)]
    pub(crate) fn key(self, name_len: u64, has_expiry: bool, metadata_classes: u64) -> KeyShape {
        // Long names get room for an expiry in advance.
        KeyShape { name_len, metadata: 8 * (u64::from(has_expiry | (name_len >= 128)) + metadata_classes) }
    }

    /// The name, the object and the entry in the keyspace's table.
    #[inline(always)]
    pub(crate) fn key_overhead(self, key: KeyShape) -> u64 {
        match self {
            Redis6 | Redis70 | Redis72 => 40 + class(sds(key.name_len)),
            Valkey80 => 16 + class(17 + sds(key.name_len)),
            _ => class(17 + sds(key.name_len) + key.metadata),
        }
    }

    /// The whole key, since a short string shares an allocation with it.
    #[inline(always)]
    pub(crate) fn string(self, key: KeyShape, text: Measured) -> (Encoding, u64) {
        let overhead = self.key_overhead(key);
        if text.integer.is_some() {
            return (Encoding::Int, overhead);
        }
        let len = text.len;
        let inline_key = sds(key.name_len) + key.metadata;
        let (embeds, embedded) = match self {
            Redis6 => (len <= 44, overhead + len + 2),
            Redis70 | Redis72 | Valkey80 => (len <= 44, overhead - 16 + class(20 + len)),
            Redis82 | Redis84 | Redis86 => (key.name_len + len <= 41, class(21 + inline_key + len)),
            Valkey81 | Valkey90 => (21 + inline_key + len <= 64, class(21 + inline_key + len)),
            Valkey91 => (13 + inline_key + len <= 128, class(9 + inline_key + (len + 4).max(8))),
        };
        let separate = overhead + self.text(len);
        std::hint::select_unpredictable(embeds, (Encoding::Embstr, embedded), (Encoding::Raw, separate))
    }

    /// A string in an allocation of its own.
    #[inline(always)]
    fn text(self, len: u64) -> u64 {
        match self {
            Redis84 | Redis86 if (1..32).contains(&len) => len + 2,
            _ => class(sds(len)),
        }
    }
}
