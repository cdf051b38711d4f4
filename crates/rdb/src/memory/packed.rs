//! Packed collections, and lists, which are chains of them.

use keyward_core::Encoding;

use super::MemoryModel::{self, *};
use super::alloc::class;
use crate::packed::back_length_size;
use crate::string::Measured;

/// The default `list-max-listpack-size`.
const LIST_NODE_BYTES: u64 = 8 << 10;
/// The default limit on one element of a packed hash, set or sorted set.
const MAX_PACKED_ELEMENT: u64 = 64;

impl MemoryModel {
    /// Some servers count a packed collection's length, others its allocation.
    #[inline(always)]
    pub(crate) fn blob(self, bytes: u64) -> u64 {
        match self {
            Redis6 | Redis84 | Redis86 => bytes,
            _ => class(bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn packed(self, bytes: u64) -> (Encoding, u64) {
        (if self == Redis6 { Encoding::Ziplist } else { Encoding::Listpack }, self.blob(bytes))
    }

    pub(crate) fn intset(self, bytes: u64) -> (Encoding, u64) {
        (Encoding::Intset, self.blob(bytes))
    }

    /// A packed hash whose listpack takes `memory` and also holds TTLs.
    pub(crate) fn with_field_ttls(self, memory: u64) -> (Encoding, u64) {
        (Encoding::ListpackEx, memory + if matches!(self, Redis72 | Redis82) { 32 } else { 24 })
    }

    pub(crate) fn packs_sets(self) -> bool {
        !matches!(self, Redis6 | Redis70)
    }

    /// Whether a list of one such node does without the chain.
    #[inline(always)]
    pub(crate) fn packs_list(self, node_bytes: u64) -> bool {
        self.packs_sets() && node_bytes <= LIST_NODE_BYTES
    }

    #[inline(always)]
    pub(crate) fn list_node(self, bytes: u64) -> u64 {
        self.blob(bytes) + if self == Redis6 { 32 } else { 40 }
    }

    /// A list whose nodes take `nodes` bytes.
    #[inline(always)]
    pub(crate) fn quicklist(self, nodes: u64) -> (Encoding, u64) {
        (Encoding::Quicklist, nodes + if matches!(self, Redis84 | Redis86) { 48 } else { 40 })
    }

    /// A list built from single elements whose packed entries take `bytes`.
    pub(crate) fn list_of_entries(self, bytes: u64) -> (Encoding, u64) {
        self.quicklist(bytes + bytes.div_ceil(LIST_NODE_BYTES) * self.list_node(self.empty_packed()))
    }

    fn empty_packed(self) -> u64 {
        if self == Redis6 { 11 } else { 7 }
    }

    /// The size of an element in a ziplist or listpack.
    pub(crate) fn packed_entry(self, element: Measured) -> u64 {
        let len = element.len;
        match (element.integer, self == Redis6) {
            (Some(0..=12), true) | (Some(0..=127), false) => 2,
            (Some(-128..=127), true) | (Some(-4096..=4095), false) => 3,
            (Some(-32_768..=32_767), _) => 4,
            (Some(-8_388_608..=8_388_607), _) => 5,
            (Some(-2_147_483_648..=2_147_483_647), _) => 6,
            (Some(_), _) => 10,
            (None, _) if len < 64 => len + 2,
            (None, true) => len + 3,
            (None, false) => len + 2 + back_length_size(len + 2),
        }
    }
}

/// The packed form that a loading server gives a small collection that was not stored packed.
pub(crate) struct Repacked {
    model: MemoryModel,
    fits: bool,
    bytes: u64,
    /// The width that an intset needs, while all elements are numbers.
    intset_width: Option<u64>,
}

impl Repacked {
    pub fn new(model: MemoryModel, few_enough: bool) -> Self {
        Self { model, fits: few_enough, bytes: model.empty_packed(), intset_width: Some(2) }
    }

    #[inline(always)]
    pub fn fits(&self) -> bool {
        self.fits
    }

    #[inline]
    pub fn add(&mut self, element: Measured) {
        self.fits &= element.len <= MAX_PACKED_ELEMENT;
        self.bytes += self.model.packed_entry(element);
        self.intset_width = self.intset_width.zip(element.integer).map(|(width, number)| match number {
            -32_768..=32_767 => width,
            -2_147_483_648..=2_147_483_647 => width.max(4),
            _ => 8,
        });
    }

    /// A field's TTL is packed as a Unix time in milliseconds, or as zero.
    pub fn add_field_ttl(&mut self, expires: bool) {
        self.add(Measured { len: 0, integer: Some(if expires { i64::MAX } else { 0 }) });
    }

    /// Scores are packed as text, or as integers where they are whole.
    pub fn add_score(&mut self, score: f64) {
        self.add(Self::score(self.model, score));
    }

    /// What a score takes in a packed sorted set.
    pub fn score_bytes(model: MemoryModel, score: f64) -> u64 {
        model.packed_entry(Self::score(model, score))
    }

    fn score(model: MemoryModel, score: f64) -> Measured {
        let integer = Some(score as i64).filter(|&whole| whole as f64 == score);
        let len = match integer {
            Some(_) => 0,
            // These print 17 digits, unless a short binary fraction ends the number sooner.
            None if matches!(model, Redis6 | Redis70) && (score * 1024.0).fract() != 0.0 => 18 + u64::from(score < 1.0),
            None => format!("{score:?}").len() as u64,
        };
        Measured { len, integer }
    }

    pub fn as_packed(&self) -> Option<(Encoding, u64)> {
        self.fits.then(|| self.model.packed(self.bytes))
    }

    pub fn as_intset(&self, len: u64) -> Option<(Encoding, u64)> {
        self.intset_width.filter(|_| self.fits).map(|width| self.model.intset(8 + width * len))
    }
}
