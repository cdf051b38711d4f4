//! Finds the keys that exist twice in a database: under a Java-serialised name, and under the plain text of it.
//!
//! Two clients then disagree about the name, and neither sees what the other writes. A pair is found when its second
//! key arrives, if the first is still remembered. Memory is bounded, so a large keyspace gives a lower bound.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use keyward_core::ValueType;
use keyward_names::java;

use crate::Batch;

/// How many names of each form are remembered, as hashes. It fills a table of 2^18 places.
const MAX_REMEMBERED: usize = 229_000;
/// How many plain names are remembered before any serialised one is met. Keys arrive in no order, so a keyspace that
/// has none among so many has few, and every other audit is spared the hashing.
const MAX_REMEMBERED_AHEAD: usize = 32_768;
/// For the names of the pairs that were found.
const MAX_FOUND_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct BothForms {
    /// The first plain names. They move into `plain` when the first serialised name is met.
    ahead: Vec<u64>,
    plain: HashSet<u64>,
    serialised: HashMap<u64, ValueType>,
    /// The serialised key of each pair.
    found: Vec<(Vec<u8>, ValueType)>,
    found_bytes: usize,
    has_met_serialised: bool,
    /// Whether a pair may have been missed.
    pub is_partial: bool,
}

impl BothForms {
    /// The batch must have been classified.
    pub fn add(&mut self, batch: &Batch) {
        let keys = || batch.keys().filter(|key| !key.has_expired(batch.now_ms));
        let hash = |db: u32, text: &[u8]| FixedState::default().hash_one((db, text));
        if !self.has_met_serialised && !batch.grouped.has_serialised {
            match self.ahead.len() < MAX_REMEMBERED_AHEAD {
                true => self.ahead.extend(keys().map(|key| hash(key.db, key.name))),
                false => self.is_partial = true,
            }
            return;
        }
        self.has_met_serialised = true;
        self.plain.extend(self.ahead.drain(..));
        for key in keys() {
            let inside = java::text(key.name);
            let text = inside.unwrap_or(key.name);
            let hash = hash(key.db, text);
            let pair = match inside {
                Some(_) => self.plain.remove(&hash).then_some(key.value_type),
                None => self.serialised.remove(&hash),
            };
            match (pair, inside) {
                (Some(value_type), _) if self.found_bytes < MAX_FOUND_BYTES => {
                    let name = [java::HEADER, &(text.len() as u16).to_be_bytes(), text].concat();
                    self.found_bytes += name.len();
                    self.found.push((name, value_type));
                }
                (None, Some(_)) if self.serialised.len() < MAX_REMEMBERED => {
                    self.serialised.insert(hash, key.value_type);
                }
                (None, None) if self.plain.len() < MAX_REMEMBERED => _ = self.plain.insert(hash),
                _ => self.is_partial = true,
            }
        }
    }

    /// The name and type of the serialised key of each pair.
    pub fn found(&self) -> &[(Vec<u8>, ValueType)] {
        &self.found
    }
}
