//! What one sampled key would take of `used_memory`, apart from its place in the keyspace's tables.

use keyward_core::{Encoding, ValueType};
use keyward_rdb::{CollectionSize, MemoryModel, listpack_entry};

use super::change::{Edit, is_dead};
use crate::sample::{Sample, Shape, StreamSize};
use crate::server::{Limit, Settings};

const QUICKLIST_BYTES: u64 = 48;
/// A stream or a consumer group, with its empty trees.
const STREAM_BYTES: u64 = 120;
/// The length that a number is taken to have if it was not read.
const USUAL_DIGITS: u64 = 6;
const MAX_EMBEDDED_LEN: u64 = 128;

/// The settings that the keys were sampled under, and those to price them under.
#[derive(Clone, Copy)]
pub struct Pricing {
    pub before: Settings,
    pub after: Settings,
}

impl Pricing {
    /// The key's bytes after these edits to its family.
    pub fn key(self, sample: &Sample, edits: &[Edit]) -> u64 {
        let (model, expires) = (self.after.model, sample.key.expire_at_ms.is_some());
        let name_len = name_len(sample, edits);
        let value = match sample.shape() {
            _ if sample.key.value_type == ValueType::String => return self.string(sample, name_len, edits),
            Some(Shape::Collection(size)) => self.collection(sample, size),
            Some(Shape::List(list)) => match list.packed.filter(|_| model.packs_sets_and_lists()) {
                Some(packed) => packed,
                None if self.after.compresses_lists => QUICKLIST_BYTES + list.nodes.saturating_sub(list.compressible),
                None => QUICKLIST_BYTES + list.nodes,
            },
            Some(Shape::Stream(stream)) => self.stream(sample, stream, edits),
            _ => sample.memory().saturating_sub(self.before.model.string_key(sample.name.len() as u64, 0, expires) - 8),
        };
        model.key_footprint(name_len, expires) + value
    }

    fn string(self, sample: &Sample, name_len: u64, edits: &[Edit]) -> u64 {
        let (model, key) = (self.after.model, &sample.key);
        let expires = key.expire_at_ms.is_some();
        match sample.shape() {
            Some(&Shape::Text { compressed, .. }) if edits.iter().any(|edit| matches!(edit, Edit::Compress)) => {
                model.string_footprint(name_len, expires, compressed)
            }
            // A server that records idle times or counters needs an object for each key.
            Some(Shape::Text { is_small_number: true, .. })
                if key.encoding == Encoding::Int && key.idle_seconds.is_none() && key.frequency.is_none() =>
            {
                model.key_footprint(name_len, expires) - model.shared_integer_saving()
            }
            _ if key.encoding == Encoding::Int => model.key_footprint(name_len, expires),
            _ => model.string_footprint(name_len, expires, string_len(sample, self.before.model)),
        }
    }

    fn collection(self, sample: &Sample, size: &CollectionSize) -> u64 {
        let (model, len) = (self.after.model, sample.key.len.unwrap_or(size.seen()));
        let packed = match sample.key.encoding {
            Encoding::Intset => size.intset(len),
            Encoding::Listpack | Encoding::Ziplist => Some(size.packed(model, len)),
            // A table stays one until new settings have it loaded again.
            _ if self.after.model == self.before.model && self.after.limits == self.before.limits => None,
            _ => packed_size(self.after, sample, size),
        };
        packed.unwrap_or_else(|| size.table(model, sample.key.value_type, len) + unfinished_rehash(model, sample, len))
    }

    fn stream(self, sample: &Sample, stream: &StreamSize, edits: &[Edit]) -> u64 {
        let is_dropped = |group| {
            edits.iter().any(|edit| matches!(*edit, Edit::DropGroups(seconds) if is_dead(group, sample, seconds)))
        };
        let groups = || stream.groups.iter().filter(|group| !is_dropped(group));
        let trims = edits.iter().any(|edit| matches!(edit, Edit::Trim));
        // With no group left, nothing says which entries are needed, so the trim stays what it was.
        let done = groups().map(|group| group.done_bytes).min();
        let done = done.or_else(|| stream.groups.iter().map(|group| group.done_bytes).min()).filter(|_| trims);
        let extra = self.after.model.pending_entry_extra();
        let own: u64 = groups().map(|group| STREAM_BYTES + group.bytes + extra * group.pending).sum();
        STREAM_BYTES + stream.entries.saturating_sub(done.unwrap_or(0)) + own
    }
}

/// The length of its name after these edits.
pub fn name_len(sample: &Sample, edits: &[Edit]) -> u64 {
    let cut = edits.iter().map(|edit| if let Edit::Shorten(bytes) = edit { *bytes } else { 0 }).sum();
    (sample.name.len() as u64).saturating_sub(cut)
}

/// What a collection takes packed, if a server with these settings packs it on loading.
pub fn packed_size(settings: Settings, sample: &Sample, size: &CollectionSize) -> Option<u64> {
    let (Settings { model, limits, .. }, value_type) = (settings, sample.key.value_type);
    let len = sample.key.len.unwrap_or(size.seen());
    let is_set = value_type == ValueType::Set;
    let intset = size.intset(len).filter(|_| is_set && len <= limits.get(Limit::IntsetEntries));
    let (entries, value) = Limit::of_listpack(value_type)?;
    let fits = len <= limits.get(entries) && size.longest() <= limits.get(value);
    intset.or_else(|| (fits && (!is_set || model.packs_sets_and_lists())).then(|| size.packed(model, len)))
}

/// A string's length. If it was not read, the longest that its memory allows on this `model`, less half a size class.
pub fn string_len(sample: &Sample, model: MemoryModel) -> u64 {
    let key = &sample.key;
    sample.value.as_ref().map(|value| value.bytes).or(key.len).unwrap_or_else(|| {
        let memory_with = |len| model.string_key(sample.name.len() as u64, len, key.expire_at_ms.is_some());
        let fitting = || (0..=MAX_EMBEDDED_LEN).filter(|&len| memory_with(len) == sample.memory());
        match fitting().next().zip(fitting().next_back()) {
            _ if key.encoding == Encoding::Int => USUAL_DIGITS,
            Some((shortest, longest)) => shortest.midpoint(longest),
            None => sample.memory().saturating_sub(memory_with(0) + 16),
        }
    })
}

/// What a string would take as the value of a packed hash's field.
pub fn as_field_value(sample: &Sample, model: MemoryModel) -> u64 {
    match sample.shape() {
        Some(&Shape::Text { packed, .. }) => packed,
        _ => listpack_entry(string_len(sample, model), (sample.key.encoding == Encoding::Int).then_some(1 << 20)),
    }
}

/// The encoding that best explains a key's memory, for a server that was not asked. It may forbid OBJECT, or be too full.
pub fn likely_encoding(sample: &Sample, model: MemoryModel) -> Encoding {
    let key = &sample.key;
    let empty = model.string_key(sample.name.len() as u64, 0, key.expire_at_ms.is_some());
    match (sample.shape(), key.value_type) {
        (_, ValueType::String) if sample.memory() < empty => Encoding::Int,
        (Some(Shape::Collection(size)), value_type) => {
            let len = key.len.unwrap_or(size.seen());
            let (packed, encoding) = match size.intset(len).filter(|_| value_type == ValueType::Set) {
                Some(intset) => (intset, Encoding::Intset),
                None => (size.packed(model, len), Encoding::Listpack),
            };
            match sample.memory().saturating_sub(empty) < packed.midpoint(size.table(model, value_type, len)) {
                true => encoding,
                false if value_type == ValueType::ZSet => Encoding::Skiplist,
                false => Encoding::Hashtable,
            }
        }
        _ => Encoding::Unknown,
    }
}

/// What a hash keeps, on average, of the table that it outgrew while it was loaded. That is half as large as the new one,
/// and stays until the hash is next used. Whether there is one depends on the order of the fields, which is random.
fn unfinished_rehash(model: MemoryModel, sample: &Sample, len: u64) -> u64 {
    let is_prone = matches!(model, MemoryModel::Redis6 | MemoryModel::Redis70 | MemoryModel::Redis72);
    if is_prone && sample.key.value_type == ValueType::Hash && (9..=16).contains(&len) { 24 } else { 0 }
}
