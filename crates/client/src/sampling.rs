//! How MEMORY USAGE is asked about a collection, and what that costs the server.

use keyward_core::ValueType;

/// The figure is exact up to this many elements, and costs no more beyond. The default of five can be wrong tenfold.
pub const MEMORY_SAMPLES: &[u8] = b"1024";
const MOST_SAMPLED: u64 = 1024;
const BYTES_PER_ELEMENT: u64 = 48;
/// About how many sampled elements cost the server as much as one small key does.
const ELEMENTS_PER_UNIT: u64 = 32;

/// For a key that took `memory`, in the units of [`Pacer::learn`](crate::Pacer::learn).
#[inline]
pub fn sampling_work(value_type: ValueType, memory: u64) -> usize {
    let elements = if value_type == ValueType::String { 0 } else { memory / BYTES_PER_ELEMENT };
    (elements.min(MOST_SAMPLED) / ELEMENTS_PER_UNIT) as usize
}
