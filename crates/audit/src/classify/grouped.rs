//! The keys of a batch, grouped by the tally that counts them.

use std::ops::Range;

use crate::rules::Faults;

/// The tally that a key is counted in.
#[derive(Clone, Copy)]
pub(crate) enum TallyId {
    /// One of the schema's groups.
    Declared(usize),
    /// Undeclared, and of a shape that has a tally.
    Shape(usize),
    /// Undeclared, and of no shape yet.
    Waiting,
    Expired,
}

#[derive(Clone, Copy)]
pub(crate) struct CheckedKey {
    /// In the batch.
    pub index: u32,
    pub faults: Faults,
}

/// The keys of a batch, tally by tally.
#[derive(Default)]
pub(crate) struct GroupedKeys {
    /// The generation of the inferred shapes that it was grouped by. `None` until it is.
    pub(super) generation: Option<u64>,
    /// False if no name has a hash tag.
    pub may_have_tags: bool,
    /// Whether any name is Java-serialised.
    pub has_serialised: bool,
    pub(super) tallies: Vec<(TallyId, Range<usize>)>,
    pub(super) keys: Vec<CheckedKey>,
}

impl GroupedKeys {
    pub fn tallies(&self) -> impl Iterator<Item = (TallyId, &[CheckedKey])> {
        self.tallies.iter().map(|(tally, range)| (*tally, &self.keys[range.clone()]))
    }

    pub fn clear(&mut self) {
        self.generation = None;
        self.tallies.clear();
        self.keys.clear();
    }
}
