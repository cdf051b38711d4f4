//! Works out what the keys would take of `used_memory` after any series of changes.

mod change;
mod key;

use std::collections::BTreeMap;

use keyward_rdb::allocation;

pub use change::{Change, Edit, Hashes, Removal, idle_seconds, is_dead, time_left_ms};
pub use key::{as_field_value, likely_encoding, packed_size, string_len};

use crate::keyspace::Family;
use crate::server::{Server, Settings};
use key::Pricing;

/// A listpack's header and end.
const EMPTY_LISTPACK_BYTES: f64 = 7.0;

/// What some keys take: bytes of their own, and places in the tables of each database.
#[derive(Clone, Default)]
struct Usage {
    bytes: f64,
    /// For each database, its keys and those of them that expire.
    tables: BTreeMap<u32, (f64, f64)>,
}

impl Usage {
    fn add_keys(&mut self, db: u32, keys: f64, expire: bool) {
        let (all, expiring) = self.tables.entry(db).or_default();
        *all += keys;
        *expiring += if expire { keys } else { 0.0 };
    }

    fn add(&mut self, other: &Self, times: f64) {
        self.bytes += times * other.bytes;
        for (&db, &(keys, expiring)) in &other.tables {
            let ours = self.tables.entry(db).or_default();
            *ours = (ours.0 + times * keys, ours.1 + times * expiring);
        }
    }
}

/// The keyspace after the changes that have been applied so far.
pub struct Forecast<'a> {
    families: &'a [Family<'a>],
    server: &'a Server,
    settings: Settings,
    /// For each family.
    edits: Vec<Vec<Edit>>,
    usages: Vec<Usage>,
    total: Usage,
}

impl<'a> Forecast<'a> {
    /// The keyspace as it is.
    pub fn new(families: &'a [Family<'a>], server: &'a Server) -> Self {
        let (settings, edits) = (server.settings, vec![Vec::new(); families.len()]);
        let mut forecast = Self { families, server, settings, edits, usages: Vec::new(), total: Usage::default() };
        forecast.usages = (0..families.len()).map(|family| forecast.usage(family, settings, &[])).collect();
        forecast.usages.iter().for_each(|usage| forecast.total.add(usage, 1.0));
        forecast
    }

    /// What all keys take, with the tables.
    pub fn bytes(&self) -> u64 {
        self.with_tables(&self.total, self.settings)
    }

    /// What one family's keys take, without the tables.
    pub fn family_bytes(&self, family: usize) -> u64 {
        self.usages[family].bytes as u64
    }

    /// What the change would free now.
    pub fn saving(&self, change: &Change) -> u64 {
        let (total, _) = self.after(change);
        self.bytes().saturating_sub(self.with_tables(&total, change.applied_to(self.settings)))
    }

    /// What the change would free of one family's own bytes.
    pub fn family_saving(&self, family: usize, change: &Change) -> u64 {
        (self.usages[family].bytes - self.usage_after(family, change).bytes) as u64
    }

    /// Whether the change can be made on top of those before it.
    pub fn allows(&self, change: &Change) -> bool {
        let is_restructured = |family: usize| self.edits[family].iter().any(|edit| edit.is_restructuring());
        (change.model.is_none() || self.settings.model == self.server.settings.model)
            && !change.edits.iter().any(|&(family, edit)| edit.is_restructuring() && is_restructured(family))
    }

    /// Makes the change, so that later savings come on top of it.
    pub fn apply(&mut self, change: &Change) {
        let (total, usages) = self.after(change);
        usages.into_iter().for_each(|(family, usage)| self.usages[family] = usage);
        change.edits.iter().for_each(|&(family, edit)| self.edits[family].push(edit));
        (self.total, self.settings) = (total, change.applied_to(self.settings));
    }

    /// The new total, and the new usage of each family that the change can affect.
    fn after(&self, change: &Change) -> (Usage, Vec<(usize, Usage)>) {
        let mut affected: Vec<_> = match change.applied_to(self.settings) == self.settings {
            true => change.edits.iter().map(|&(family, _)| family).collect(),
            false => (0..self.families.len()).collect(),
        };
        affected.sort_unstable();
        affected.dedup();
        let usages: Vec<_> = affected.into_iter().map(|family| (family, self.usage_after(family, change))).collect();
        let mut total = self.total.clone();
        for (family, usage) in &usages {
            total.add(&self.usages[*family], -1.0);
            total.add(usage, 1.0);
        }
        (total, usages)
    }

    fn usage_after(&self, family: usize, change: &Change) -> Usage {
        let new = change.edits.iter().filter(|(edited, _)| *edited == family).map(|(_, edit)| edit);
        let edits: Vec<_> = self.edits[family].iter().chain(new).copied().collect();
        self.usage(family, change.applied_to(self.settings), &edits)
    }

    fn usage(&self, family: usize, settings: Settings, edits: &[Edit]) -> Usage {
        let Family { samples, counted, .. } = &self.families[family];
        let (pricing, mut usage) = (Pricing { before: self.server.settings, after: settings }, Usage::default());
        if samples.is_empty() {
            usage.bytes = counted.memory.unwrap_or(0) as f64;
            usage.add_keys(0, counted.keys as f64, counted.no_ttl == 0);
        }
        let (mut kept, mut hashes) = (1.0, None);
        for edit in edits {
            match *edit {
                Edit::RemoveShare(share) => kept -= share,
                Edit::IntoOthers => kept = 0.0,
                Edit::IntoHashes(layout) => hashes = Some(layout),
                _ => {}
            }
        }
        let is_removed =
            |sample| edits.iter().any(|edit| matches!(edit, Edit::Remove(removal) if removal.takes(sample)));
        let (mut hash_count, mut field_bytes) = (0.0, 0.0);
        for sample in samples.iter().filter(|sample| !is_removed(sample)) {
            let (weight, expires) = (sample.weight * f64::max(kept, 0.0), sample.key.expire_at_ms.is_some());
            let Some(Hashes { strings, bytes_per_string, bytes_per_hash, name_cut, expires }) = hashes else {
                usage.bytes += weight * pricing.key(sample, edits) as f64;
                usage.add_keys(sample.key.db, weight, expires);
                continue;
            };
            let name_len = key::name_len(sample, edits).saturating_sub(name_cut);
            usage.bytes += weight / strings * (settings.model.key_footprint(name_len, expires) + bytes_per_hash) as f64;
            usage.add_keys(sample.key.db, weight / strings, expires);
            hash_count += weight / strings;
            field_bytes += weight * (bytes_per_string + as_field_value(sample, pricing.before.model) as f64);
        }
        if hash_count > 0.0 {
            usage.bytes +=
                hash_count * allocation((EMPTY_LISTPACK_BYTES + field_bytes / hash_count).round() as u64) as f64;
        }
        usage
    }

    fn with_tables(&self, usage: &Usage, Settings { model, .. }: Settings) -> u64 {
        let table = |keys: f64, is_expiries| match self.server.is_spread {
            true => model.spread_keyspace_footprint(keys.round() as u64, is_expiries),
            false => model.keyspace_footprint(keys.round() as u64, is_expiries),
        };
        let tables = usage.tables.values().map(|&(keys, expiring)| table(keys, false) + table(expiring, true));
        usage.bytes.round() as u64 + tables.sum::<u64>()
    }
}
