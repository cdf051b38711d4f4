//! Arrays, which Redis keeps in slices of neighbouring indexes.

use super::alloc::class;

#[derive(Default)]
pub(crate) struct ArraySize {
    bytes: u64,
}

impl ArraySize {
    /// `allocated` is the length of an element too long to live in its slot.
    pub fn add(&mut self, _index: u64, allocated: Option<u64>) {
        self.bytes += 11 + allocated.map_or(0, |len| class(len + 2));
    }

    pub fn total(&self) -> u64 {
        130 + self.bytes
    }
}
