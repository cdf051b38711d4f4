//! Families for the keys that the schema lacks, by the same inference as an audit's.
//!
//! Inference must see a key once, and not once for each access. So a key is handed over with its counts when it leaves
//! the table of hot keys.

use keyward_core::{Key, KeyBuffer, ValueType};
use keyward_infer::{Inference, Inferred, Observed, Tallied};
use keyward_schema::Scope;

use crate::report::Counts;

/// The type that every key is given. DEL and EXPIRE don't show the real one, and one key must not be in two families.
pub const TYPE: ValueType = ValueType::String;

/// Undeclared keys on their way to inference, each with its reads and writes.
#[derive(Default)]
pub struct UndeclaredKeys {
    keys: KeyBuffer,
    counts: Vec<Counts>,
}

impl UndeclaredKeys {
    pub fn push(&mut self, name: &[u8], counts: Counts) {
        self.keys.push(&Key::named(name, TYPE));
        self.counts.push(counts);
    }

    pub fn is_full(&self) -> bool {
        self.keys.is_full()
    }
}

/// The traffic of one inferred family.
#[derive(Clone, Default)]
pub struct FamilyTraffic {
    pub keys: u64,
    pub counts: Counts,
}

impl Tallied for FamilyTraffic {
    type Detail = Counts;

    fn merge(&mut self, other: Self) {
        self.keys += other.keys;
        self.counts += other.counts;
    }

    fn observed(&self) -> Observed {
        Observed { keys: self.keys, ..Observed::default() }
    }

    /// Libraries are told by their keys' types, which a watch does not know.
    fn examples(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::empty()
    }
}

pub fn infer(scope: Scope<'_>, batches: impl IntoIterator<Item = UndeclaredKeys>) -> Inferred<FamilyTraffic> {
    let count = |family: &mut FamilyTraffic, _: &Key<'_>, counts| family.merge(FamilyTraffic { keys: 1, counts });
    let mut inference = Inference::new(scope);
    for batch in batches {
        batch.keys.keys().zip(batch.counts).for_each(|(key, counts)| inference.add(&key, counts, count));
        inference.make_room(count);
    }
    inference.finish(scope, count, false)
}
