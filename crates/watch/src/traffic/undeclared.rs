//! Families for the keys that the schema lacks, by the same inference as an audit's.
//!
//! Inference must see a key once, and not once for each access. So a key goes to the auditor when it leaves the table
//! of hot keys, with its counts in the place of its memory, which the auditor sums by family.

use keyward_audit::{Auditor, Batch, Encoding, Key, Options, Outcome, Scope, ValueType};

use super::hot::Slot;
use super::report::Counts;

/// No watch is long enough for more reads or writes than fit in half of a sum.
const HALF: u32 = 32;

/// The type that every key is given. DEL and EXPIRE don't show the real one, and one key must not be in two families.
pub const TYPE: ValueType = ValueType::String;

pub fn push(batch: &mut Batch, slot: &Slot) {
    batch.push(&Key {
        db: 0,
        name: &slot.name,
        value_type: TYPE,
        encoding: Encoding::Raw,
        expire_at_ms: None,
        len: None,
        memory: Some(slot.counts.reads << HALF | slot.counts.writes),
        idle_seconds: None,
        frequency: None,
        fields_with_ttl: false,
    });
}

pub fn infer(scope: Scope<'_>, batches: impl IntoIterator<Item = Batch>) -> Outcome {
    let mut auditor = Auditor::new(scope, Options { no_presets: true, ..Options::default() });
    batches.into_iter().for_each(|mut batch| auditor.add(&mut batch));
    auditor.finish(Vec::new())
}

pub fn counts(memory: u64) -> Counts {
    Counts { reads: memory >> HALF, writes: memory & ((1 << HALF) - 1) }
}
