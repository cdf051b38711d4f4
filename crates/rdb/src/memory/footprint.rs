//! What keys really add to `used_memory`, for pricing a change.
//!
//! `MEMORY USAGE` is not that. It leaves out expiries and the keyspace's tables, and some servers count lengths where
//! they allocate size classes, or count table entries that they do without.

use keyward_core::ValueType;

use super::MemoryModel::{self, *};
use super::alloc::{class, sds};
use super::table::{bucket_bytes, chained_bucket_bytes, slots};
use super::{IdTree, Repacked};
use crate::piece::{Piece, Role, StreamId, Text};
use crate::string::{Measured, canonical_integer};

/// The default `hash-max-listpack-entries`.
const MAX_PACKED_FIELDS: u64 = 512;
/// One model for each way of laying out the elements of a table.
const ELEMENT_LAYOUTS: [MemoryModel; 4] = [Redis72, Redis86, Valkey90, Valkey91];
/// What a table takes for each key, averaged over the fill between two doublings.
const AVERAGE_FILL_KEYS: [u64; 4] = [71_500, 85_000, 101_000, 120_000];

/// What the allocator sets aside for a request of so many bytes.
pub fn allocation(bytes: u64) -> u64 {
    class(bytes)
}

impl Text<'_> {
    /// The number that a server would hold this string as, if any.
    pub fn integer(&self) -> Option<i64> {
        canonical_integer(self.bytes).filter(|_| self.is_first() && self.is_last())
    }

    /// What the whole string takes as an element of a listpack.
    pub fn listpack_bytes(&self) -> u64 {
        listpack_entry(self.len, self.integer())
    }
}

/// What a string of `len` bytes, which may be an `integer`, takes as an element of a listpack.
pub fn listpack_entry(len: u64, integer: Option<i64>) -> u64 {
    Redis72.packed_entry(Measured { len, integer })
}

impl MemoryModel {
    /// The name and the object of a key, without its value or its place in the keyspace's tables.
    pub fn key_footprint(self, name_len: u64, has_expiry: bool) -> u64 {
        self.key_overhead(self.key(name_len, has_expiry, 0)) - self.counted_entry()
    }

    /// The same with a value of `len` bytes that is not a number.
    pub fn string_footprint(self, name_len: u64, has_expiry: bool, len: u64) -> u64 {
        let alike = match self {
            Redis6 => Redis72,
            Redis84 | Redis86 => Redis82,
            other => other,
        };
        alike.string_key(name_len, len, has_expiry) - self.counted_entry()
    }

    /// What a key saves when its value is one of the numbers below 10,000, whose objects older servers share.
    pub fn shared_integer_saving(self) -> u64 {
        if matches!(self, Redis6 | Redis70 | Redis72 | Valkey80) { 16 } else { 0 }
    }

    /// The part of [`Self::key_overhead`] that is an entry in the keyspace's table.
    fn counted_entry(self) -> u64 {
        if matches!(self, Redis6 | Redis70 | Redis72) { 24 } else { 0 }
    }

    /// A database's table of so many keys, or of so many expiries, once a dump has been loaded.
    pub fn keyspace_footprint(self, len: u64, is_expiries: bool) -> u64 {
        match self {
            _ if len == 0 => 0,
            Valkey80 if !is_expiries => 8 * slots(len),
            Redis6 | Redis70 | Redis72 | Valkey80 => 8 * slots(len) + 24 * len,
            Redis82 | Redis84 | Redis86 => table_without_values(len),
            Valkey81 | Valkey90 | Valkey91 => bucket_bytes(len),
        }
    }

    /// The same for keys that are spread over many tables, as in a Cluster.
    pub fn spread_keyspace_footprint(self, len: u64, is_expiries: bool) -> u64 {
        let per_key = |keys: &u64| self.keyspace_footprint(*keys, is_expiries) as f64 / *keys as f64;
        (AVERAGE_FILL_KEYS.iter().map(per_key).sum::<f64>() / AVERAGE_FILL_KEYS.len() as f64 * len as f64) as u64
    }

    /// What a pending stream entry takes beyond [`PendingSize::footprint`].
    pub fn pending_entry_extra(self) -> u64 {
        // A list of the groups that await it, a tree that leads to that list, and links in order of delivery.
        if self == Redis86 { 160 } else { 0 }
    }

    /// Whether small sets and lists are packed, as from Redis 7.2.
    pub fn packs_sets_and_lists(self) -> bool {
        self.packs_sets()
    }

    fn element_layout(self) -> usize {
        match self {
            Redis86 => 1,
            Valkey81 | Valkey90 => 2,
            Valkey91 => 3,
            _ => 0,
        }
    }

    /// The table of one hash, set or sorted set, without what it points to.
    fn collection_table(self, value_type: ValueType, len: u64) -> u64 {
        match (self, value_type) {
            // A short hash is unpacked at its first long value, and mostly grows from there only once it is full.
            (Valkey81 | Valkey90 | Valkey91, ValueType::Hash) if len <= MAX_PACKED_FIELDS => {
                80 + chained_bucket_bytes(len, len.div_ceil(7).next_power_of_two())
            }
            (Valkey81 | Valkey90 | Valkey91, _) => 80 + bucket_bytes(len),
            (Redis86, _) | (Redis72 | Redis82 | Redis84 | Valkey80, ValueType::Set) => 56 + table_without_values(len),
            _ => (if self == Redis6 { 96 } else { 56 }) + 8 * slots(len) + 24 * len,
        }
    }
}

/// A table whose slots point straight at their first element. Only the others in a slot need an entry.
fn table_without_values(len: u64) -> u64 {
    let slots = slots(len) as f64;
    let taken = slots * (1.0 - (1.0 - 1.0 / slots).powf(len as f64));
    (8.0 * slots + 16.0 * (len as f64 - taken)).round() as u64
}

/// The size of a hash, set or sorted set in each layout that it could have. It keeps no element.
///
/// It may be shown only the first elements. The rest are taken to be like them.
#[derive(Clone, Debug, Default)]
pub struct CollectionSize {
    seen: u64,
    longest: u64,
    listpack: u64,
    ziplist: u64,
    /// The bytes for each member of an intset. It is 0 once a member is not a number.
    intset_width: u64,
    field_len: u64,
    /// The elements of a hash or sorted set, for each of [`ELEMENT_LAYOUTS`].
    elements: [u64; 4],
    set_members: u64,
}

impl CollectionSize {
    /// Counts the next piece of the value.
    pub fn add(&mut self, piece: &Piece<'_>) {
        match piece {
            Piece::Text(text) if text.is_first() => self.add_text(text),
            Piece::Score(score) => {
                self.listpack += Repacked::score_bytes(Redis72, *score);
                self.ziplist += Repacked::score_bytes(Redis6, *score);
            }
            _ => {}
        }
    }

    fn add_text(&mut self, text: &Text<'_>) {
        let (len, integer) = (text.len, text.integer());
        self.longest = self.longest.max(len);
        self.listpack += listpack_entry(len, integer);
        self.ziplist += Redis6.packed_entry(Measured { len, integer });
        let sums = self.elements.iter_mut().zip(ELEMENT_LAYOUTS);
        match text.role {
            Role::Field => return self.field_len = len,
            Role::Value => sums.for_each(|(sum, model)| {
                // Redis 8.6 allocates as Valkey does, but reports the lengths.
                *sum += if model == Redis86 { Valkey91 } else { model }.hash_field(self.field_len, len, false);
            }),
            _ => {
                sums.for_each(|(sum, model)| *sum += model.skiplist_member(len) / super::table::FRACTION);
                self.set_members += class(sds(len));
                self.intset_width = match integer.filter(|_| self.seen == 0 || self.intset_width > 0) {
                    Some(-32_768..=32_767) => self.intset_width.max(2),
                    Some(-2_147_483_648..=2_147_483_647) => self.intset_width.max(4),
                    Some(_) => 8,
                    None => 0,
                };
            }
        }
        self.seen += 1;
    }

    /// How many fields or members it was shown.
    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// The length of the longest field, value or member among those.
    pub fn longest(&self) -> u64 {
        self.longest
    }

    fn scaled(&self, bytes: u64, len: u64) -> u64 {
        if len == self.seen { bytes } else { (bytes as f64 * len as f64 / self.seen.max(1) as f64) as u64 }
    }

    /// As a listpack, or before Redis 7.0 a ziplist, of `len` elements.
    pub fn packed(&self, model: MemoryModel, len: u64) -> u64 {
        class(if model == Redis6 { 11 + self.scaled(self.ziplist, len) } else { 7 + self.scaled(self.listpack, len) })
    }

    /// As an intset of `len` members, if all are numbers.
    pub fn intset(&self, len: u64) -> Option<u64> {
        (self.intset_width > 0).then(|| class(8 + self.intset_width * len))
    }

    /// As a hash table, or for a sorted set a skiplist, of `len` elements.
    pub fn table(&self, model: MemoryModel, value_type: ValueType, len: u64) -> u64 {
        let elements = self.elements[model.element_layout()];
        let (head, elements) = match value_type {
            ValueType::Set => (0, self.set_members),
            ValueType::ZSet => (model.skiplist_head(), elements),
            _ => (0, elements),
        };
        head + model.collection_table(value_type, len) + self.scaled(elements, len)
    }
}

/// The size of a consumer group's pending entries, from their ids in ascending order or the first few of them.
#[derive(Default)]
pub struct PendingSize(IdTree);

impl PendingSize {
    /// Counts the next id.
    pub fn add(&mut self, id: StreamId) {
        self.0.add((u128::from(id.ms) << 64 | u128::from(id.sequence)).to_be_bytes());
    }

    /// What `len` such entries take. The group has a tree of them, and its consumers have another between them.
    pub fn footprint(self, len: u64) -> u64 {
        let seen = self.0.len().max(1);
        24 * len + (2.0 * Valkey91.id_tree(self.0) as f64 * len as f64 / seen as f64) as u64
    }
}
