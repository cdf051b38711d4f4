//! What inference asks of the tallies that its caller keeps.

use keyward_core::ValueType;

/// Counters for the keys of one shape or family.
pub trait Tallied: Clone + Default {
    /// What comes with each key and is needed to count it. It is kept while the key waits for a shape.
    type Detail: Copy;

    /// Takes in the keys of another tally, when two shapes turn out to be one.
    fn merge(&mut self, other: Self);

    /// What it has counted so far.
    fn observed(&self) -> Observed;

    /// A few of its names, by which libraries are recognised. With none, no preset claims its keys.
    fn examples(&self) -> impl Iterator<Item = &[u8]>;
}

/// The figures of a tally that decide merges and go into the inferred schema.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// How many keys there are.
    pub keys: u64,
    /// How many of them have a TTL.
    pub expiring: u64,
    /// Their memory in bytes, if it is known for all.
    pub memory: Option<u64>,
    /// The least and the most time left in milliseconds, of those that have a TTL.
    pub time_left_ms: [u64; 2],
    /// The keys of each type, the commonest first.
    pub types: Vec<(ValueType, u64)>,
    /// Whether any name holds a credential.
    pub has_credential: bool,
}
