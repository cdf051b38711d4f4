//! Arrays, which Redis keeps in slices of neighbouring indexes, found through a directory.

use super::alloc::class;

const SLICE_INDEXES: u64 = 4096;
/// A directory of more slices than this is split into blocks of as many.
const BLOCK_SLICES: u64 = 2048;
const MAX_SPARSE_ELEMENTS: u64 = 10;

/// Adds up an array from its elements, in the order of their indexes.
#[derive(Default)]
pub(crate) struct ArraySize {
    bytes: u64,
    /// Blocks before the current one.
    blocks: u64,
    /// The first and last index in the current slice, and how many are set.
    first: u64,
    last: u64,
    elements: u64,
}

impl ArraySize {
    /// `allocated` is the length of an element too long to live in its slot.
    pub fn add(&mut self, index: u64, allocated: Option<u64>) {
        let (slice, current) = (index / SLICE_INDEXES, self.last / SLICE_INDEXES);
        if self.elements == 0 || slice != current {
            self.blocks += u64::from(self.elements > 0 && slice / BLOCK_SLICES != current / BLOCK_SLICES);
            self.bytes += self.current_slice();
            (self.first, self.elements) = (index, 0);
        }
        self.last = index;
        self.elements += 1;
        self.bytes += allocated.map_or(0, |len| class(len + 2));
    }

    fn current_slice(&self) -> u64 {
        match self.elements {
            0 => 0,
            // An offset and a slot for each element.
            few @ ..=MAX_SPARSE_ELEMENTS => class(32 + 10 * few.next_power_of_two().clamp(4, MAX_SPARSE_ELEMENTS)),
            // A slot for each index, set or not.
            _ => class(32 + 8 * (self.last.abs_diff(self.first) + 1).next_power_of_two()),
        }
    }

    pub fn total(&self) -> u64 {
        let directory = match self.last / SLICE_INDEXES {
            highest @ ..BLOCK_SLICES => 8 * (highest + 1).next_power_of_two(),
            _ => (self.blocks + 1) * (8 * BLOCK_SLICES + 24),
        };
        80 + directory + self.bytes + self.current_slice()
    }
}
