//! What is remembered of a family's keys: counters and bounded samples, never the keys.

use std::collections::BTreeMap;

use keyward_core::{Key, ValueType};
use keyward_infer::{Observed, Tallied};

use super::deadlines::Deadlines;
use super::examples::Examples;
use super::shards::Placement;
use super::slots::TaggedSlots;
use super::sums::Sums;
use super::time_left::TimeLeft;
use crate::rules::{Faults, RuleId, RuleSet};

/// When and where a key was seen.
#[derive(Clone, Copy)]
pub struct Seen {
    /// In Unix milliseconds.
    pub now_ms: i64,
    pub placement: Placement,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub all: Hits,
    pub no_ttl: u64,
    pub name_bytes: u64,
    /// The sum of the lengths that are known.
    pub len: u64,
    pub max_len: u64,
    pub max_memory: u64,
    pub with_idle_time: u64,
    pub with_credential: u64,
    /// The Java-serialised keys that also exist under the plain name. It is filled in once all keys are counted.
    pub in_both_forms: u64,
    /// Whether there may be more of those than were found.
    pub may_miss_both_forms: bool,
    pub types: Vec<(ValueType, u64)>,
    pub time_left: TimeLeft,
    pub deadlines: Deadlines,
    pub slots: TaggedSlots,
    /// Its keys on each shard that has any.
    pub by_shard: BTreeMap<u32, Sums>,
    /// The keys that break each rule.
    faults: Vec<(RuleId, Hits)>,
}

/// Some keys.
#[derive(Clone, Default)]
pub struct Hits {
    pub keys: u64,
    known_memory: u64,
    with_memory: u64,
    pub examples: Examples,
}

impl Hits {
    #[inline(always)]
    pub fn add(&mut self, key: &Key<'_>, weight: u64) {
        self.keys += 1;
        self.known_memory += key.memory.unwrap_or(0);
        self.with_memory += u64::from(key.memory.is_some());
        self.examples.offer(key.name, weight);
    }

    pub fn merge(&mut self, other: &Self) {
        self.keys += other.keys;
        self.known_memory += other.known_memory;
        self.with_memory += other.with_memory;
        self.examples.merge(&other.examples);
    }

    /// `None` if it is unknown for any of the keys.
    pub fn memory(&self) -> Option<u64> {
        (self.with_memory == self.keys).then_some(self.known_memory)
    }

    /// The memory of so many keys of average size.
    pub fn memory_of(&self, keys: u64) -> Option<u64> {
        Some((u128::from(self.memory()?) * u128::from(keys) / u128::from(self.keys.max(1))) as u64)
    }
}

/// The value for `wanted` in a list so short that a search beats a map.
#[inline(always)]
fn entry<K: PartialEq, V: Default>(list: &mut Vec<(K, V)>, wanted: K) -> &mut V {
    let index = list.iter().position(|(key, _)| *key == wanted).unwrap_or_else(|| {
        list.push((wanted, V::default()));
        list.len() - 1
    });
    &mut list[index].1
}

impl Tally {
    /// `showing_biggest` has the rules whose examples are the keys with the most memory.
    pub fn add(&mut self, key: &Key<'_>, seen: Seen, faults: Faults, showing_biggest: RuleSet) {
        self.count(key, seen.now_ms, faults, showing_biggest);
        self.slots.add(key, seen.placement);
        self.place(key, seen.placement);
    }

    fn place(&mut self, key: &Key<'_>, placement: Placement) {
        self.by_shard.entry(placement.shard_of(key.name)).or_default().add(Sums::of(key));
    }

    #[inline(always)]
    fn count(&mut self, key: &Key<'_>, now_ms: i64, faults: Faults, showing_biggest: RuleSet) {
        self.all.add(key, 0);
        self.name_bytes += key.name.len() as u64;
        self.len += key.len.unwrap_or(0);
        self.max_len = self.max_len.max(key.len.unwrap_or(0));
        self.max_memory = self.max_memory.max(key.memory.unwrap_or(0));
        self.with_idle_time += u64::from(key.idle_seconds.is_some());
        *entry(&mut self.types, key.value_type) += 1;
        match key.expire_at_ms {
            Some(expire_at_ms) => {
                self.time_left.add(expire_at_ms.abs_diff(now_ms));
                self.deadlines.add(expire_at_ms);
            }
            None => self.no_ttl += 1,
        }
        for rule in faults.rules {
            let weight = if showing_biggest.contains(rule) { key.memory.unwrap_or(0) } else { 0 };
            entry(&mut self.faults, rule).add(key, weight);
        }
        self.with_credential += u64::from(faults.has_credential);
    }

    /// A function of its own, so that the loop has the registers to itself. Most batches have no hash tag to look for.
    #[inline(never)]
    pub fn add_all<'k>(
        &mut self,
        keys: impl Iterator<Item = (Key<'k>, Faults)> + Clone,
        Seen { now_ms, placement }: Seen,
        may_have_tags: bool,
        showing_biggest: RuleSet,
    ) {
        if may_have_tags {
            keys.clone().for_each(|(key, _)| self.slots.add(&key, placement));
        }
        let totals = |tally: &Self| [tally.all.keys, tally.all.with_memory, tally.all.known_memory, tally.no_ttl];
        let before = totals(self);
        keys.clone().for_each(|(key, faults)| self.count(&key, now_ms, faults, showing_biggest));
        let Placement::Read(shard) = placement else { return keys.for_each(|(key, _)| self.place(&key, placement)) };
        // The keys are all of one shard, so what the totals gained is its gain, at no cost for each key.
        let after = totals(self);
        let [keys, with_memory, memory, no_ttl] = std::array::from_fn(|index| after[index] - before[index]);
        let gain = Sums { keys, memory: (with_memory == keys).then_some(memory), no_ttl };
        self.by_shard.entry(shard).or_default().add(gain);
    }

    pub fn keys(&self) -> u64 {
        self.all.keys
    }

    pub fn breaking(&self, rule: RuleId) -> Option<&Hits> {
        self.faults.iter().find(|(other, _)| *other == rule).map(|(_, hits)| hits)
    }

    /// The commonest first.
    pub fn types_by_count(&self) -> Vec<(ValueType, u64)> {
        let mut types = self.types.clone();
        types.sort_by_key(|&(value_type, keys)| (!keys, value_type));
        types
    }
}

impl Tallied for Tally {
    type Detail = Seen;

    fn merge(&mut self, other: Self) {
        self.all.merge(&other.all);
        self.no_ttl += other.no_ttl;
        self.name_bytes += other.name_bytes;
        self.len += other.len;
        self.max_len = self.max_len.max(other.max_len);
        self.max_memory = self.max_memory.max(other.max_memory);
        self.with_idle_time += other.with_idle_time;
        self.with_credential += other.with_credential;
        other.types.into_iter().for_each(|(value_type, keys)| *entry(&mut self.types, value_type) += keys);
        self.time_left.merge(&other.time_left);
        self.deadlines.merge(other.deadlines);
        self.slots.merge(other.slots);
        other.by_shard.into_iter().for_each(|(shard, sums)| self.by_shard.entry(shard).or_default().add(sums));
        other.faults.iter().for_each(|(rule, hits)| entry(&mut self.faults, *rule).merge(hits));
    }

    fn observed(&self) -> Observed {
        Observed {
            keys: self.keys(),
            expiring: self.keys() - self.no_ttl,
            memory: self.all.memory(),
            time_left_ms: [self.time_left.min_ms, self.time_left.max_ms],
            types: self.types_by_count(),
            has_credential: self.with_credential > 0,
        }
    }

    fn examples(&self) -> impl Iterator<Item = &[u8]> {
        self.all.examples.names()
    }
}
