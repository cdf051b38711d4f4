//! Writes that leave a key without the TTL that its family wants.
//!
//! `SET` and then `EXPIRE` is no fault, so a write waits a second or two for its client's EXPIRE. And the feed does
//! not show whether the key of an `HSET` had a TTL already, so the server is asked about such keys at the end.

use std::mem;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::clients::Caller;
use crate::faults::{Fault, Faults};
use crate::hot::Slot;

const GRACE_MICROS: u64 = 1_000_000;
const MAX_WAITING: usize = 14_000;
const MAX_NAME_BYTES: usize = 2 << 20;
const MAX_DOUBTS: usize = 10_000;
/// So that one busy client can't use up the questions.
const MAX_DOUBTS_EACH: usize = 1000;

/// One client's writes to one key.
#[derive(Clone)]
pub struct Writes {
    pub db: u32,
    name: Range<usize>,
    group: u32,
    caller: Caller,
    /// Those that surely left no TTL.
    clearing: u64,
    keeping: u64,
}

#[derive(Default)]
struct Waiting {
    /// By the key's hash and the client.
    writes: HashMap<(u64, u32), Writes>,
    names: Vec<u8>,
}

impl Waiting {
    #[inline]
    fn of(&mut self, id: (u64, u32), name: &[u8], like: &Writes) -> &mut Writes {
        self.writes.entry(id).or_insert_with(|| {
            self.names.extend_from_slice(name);
            Writes { name: self.names.len() - name.len()..self.names.len(), clearing: 0, keeping: 0, ..*like }
        })
    }
}

#[derive(Default)]
pub struct TtlWatch {
    young: Waiting,
    old: Waiting,
    young_since: u64,
    doubts: Waiting,
    doubts_of: HashMap<(u32, u32), usize>,
    /// The groups and clients with more doubtful keys than can be asked about.
    pub undercounted: HashSet<(u32, u32)>,
}

impl TtlWatch {
    #[inline]
    pub fn write(&mut self, key: &Slot, caller: Caller, clears: bool) {
        let like = Writes { db: key.db, name: 0..0, group: key.class.group, caller, clearing: 0, keeping: 0 };
        let writes = self.young.of((key.hash, caller.client), &key.name, &like);
        writes.clearing += u64::from(clears);
        writes.keeping += u64::from(!clears);
    }

    #[inline]
    pub fn expire(&mut self, key: &Slot, caller: Caller) {
        for waiting in [&mut self.young, &mut self.old] {
            waiting.writes.remove(&(key.hash, caller.client));
        }
    }

    /// Judges the writes that have waited long enough, or that there is no more room for.
    #[inline]
    pub fn advance(&mut self, micros: u64, faults: &mut Faults) {
        let is_full = self.young.writes.len() >= MAX_WAITING || self.young.names.len() >= MAX_NAME_BYTES;
        if is_full || micros.abs_diff(self.young_since) >= GRACE_MICROS {
            self.young_since = micros;
            self.judge_old(faults);
            mem::swap(&mut self.young, &mut self.old);
        }
    }

    #[cold]
    fn judge_old(&mut self, faults: &mut Faults) {
        for (id, writes) in self.old.writes.drain() {
            let name = &self.old.names[writes.name.clone()];
            if writes.clearing > 0 {
                faults.add(Fault::OmitsTtl(writes.group), writes.caller, writes.clearing, Some(name));
            }
            if writes.keeping == 0 {
                continue;
            }
            if !self.doubts.writes.contains_key(&id) {
                let pair = (writes.group, writes.caller.client);
                let is_full = self.doubts.writes.len() >= MAX_DOUBTS || self.doubts.names.len() >= MAX_NAME_BYTES;
                if is_full || self.doubts_of.get(&pair) == Some(&MAX_DOUBTS_EACH) {
                    self.undercounted.insert(pair);
                    continue;
                }
                *self.doubts_of.entry(pair).or_default() += 1;
            }
            self.doubts.of(id, name, &writes).keeping += writes.keeping;
        }
        self.old.names.clear();
    }

    /// The keys to ask the server about, in order of database.
    pub fn questions(&self) -> Vec<(&Writes, &[u8])> {
        let all = [&self.doubts, &self.old, &self.young].into_iter();
        let all =
            all.flat_map(|waiting| waiting.writes.values().map(|writes| (writes, &waiting.names[writes.name.clone()])));
        let mut questions: Vec<_> = all.collect();
        questions.sort_unstable_by_key(|(writes, _)| (writes.db, writes.name.start));
        questions
    }
}

impl Writes {
    /// By the key's PTTL: -1 for no TTL, -2 for no key.
    pub fn judge(&self, name: &[u8], time_left: i64, faults: &mut Faults) {
        let count = match time_left {
            -1 => self.clearing + self.keeping,
            -2 => self.clearing,
            _ => 0,
        };
        if count > 0 {
            faults.add(Fault::OmitsTtl(self.group), self.caller, count, Some(name));
        }
    }
}
