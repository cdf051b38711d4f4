//! Keys in bulk, with what has been worked out about them so far.

use std::ops::Deref;
use std::sync::Arc;

use keyward_core::{Key, KeyBuffer, ValueType};
use keyward_schema::{Classifier, Verdict};

use super::grouped::GroupedKeys;

/// The unit in which keys travel from a source to an audit or a selection. Read its keys as those of a [`KeyBuffer`].
#[derive(Default)]
pub struct Batch {
    /// The dump or address that the keys are from.
    pub source: Arc<str>,
    /// The dump or shard that the keys were read from. They are numbered through all sources, in the order of the report.
    pub shard: u32,
    keys: KeyBuffer,
    verdicts: Vec<Verdict>,
    pub(crate) grouped: GroupedKeys,
}

impl Deref for Batch {
    type Target = KeyBuffer;

    #[inline(always)]
    fn deref(&self) -> &KeyBuffer {
        &self.keys
    }
}

impl Batch {
    /// An empty batch for keys that are seen at this time, in Unix milliseconds.
    pub fn at(now_ms: i64) -> Self {
        let mut batch = Self::default();
        batch.keys.now_ms = now_ms;
        batch
    }

    /// Adds a copy of the key.
    #[inline]
    pub fn push(&mut self, key: &Key<'_>) {
        self.keys.push(key);
    }

    /// Replaces its keys by those of `other`, which is left empty. Each keeps its own memory.
    pub fn take_keys_of(&mut self, other: &mut KeyBuffer) {
        self.clear();
        self.keys.take_keys_of(other);
    }

    /// Removes all keys, and keeps the memory.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.verdicts.clear();
        self.grouped.clear();
    }

    /// Matches the names, unless that has been done. Whichever thread has time to spare calls it first.
    pub fn match_names(&mut self, classifier: &mut Classifier) {
        if self.verdicts.len() != self.len() {
            classifier.classify_all(&self.keys, &mut self.verdicts);
            if classifier.goes_by_type() {
                // With no type to go by, the name's verdict stands.
                let typed = self.keys.keys().zip(&mut self.verdicts);
                for (key, verdict) in typed.filter(|(key, _)| key.value_type != ValueType::Unknown) {
                    *verdict = classifier.given_type(*verdict, key.name, || key.value_type.as_str());
                }
            }
        }
    }

    /// Call [`Self::match_names`] first.
    #[inline]
    pub(crate) fn classified(&self) -> impl Iterator<Item = (Key<'_>, Verdict)> {
        self.keys().zip(self.verdicts.iter().copied())
    }

    /// Call [`Self::match_names`] first.
    #[inline(always)]
    pub(crate) fn verdict(&self, index: usize) -> Verdict {
        self.verdicts[index]
    }
}
