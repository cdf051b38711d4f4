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
    /// Adds keys that come to these `totals`. The examples are the shortest names, or the keys with the most memory.
    #[inline(always)]
    fn add_all<'k>(&mut self, keys: impl Iterator<Item = Key<'k>>, totals: &Totals, shows_biggest: bool) {
        self.keys += totals.keys;
        self.known_memory += totals.known_memory;
        self.with_memory += totals.with_memory;
        if self.examples.may_take(totals.min_name_len, if shows_biggest { totals.max_memory } else { 0 }) {
            let weight = |key: &Key<'_>| key.memory.filter(|_| shows_biggest).unwrap_or(0);
            keys.for_each(|key| self.examples.offer(key.name, weight(&key)));
        }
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

/// What some keys come to. Adding these up in one loop of their own lets the other loops be skipped for most keys.
struct Totals {
    keys: u64,
    known_memory: u64,
    with_memory: u64,
    max_memory: u64,
    min_name_len: usize,
}

impl Totals {
    #[inline(always)]
    fn of<'k>(keys: impl Iterator<Item = Key<'k>>) -> Self {
        let none = Self { keys: 0, known_memory: 0, with_memory: 0, max_memory: 0, min_name_len: usize::MAX };
        keys.fold(none, |totals, key| totals.and(&key))
    }

    #[inline(always)]
    fn and(self, key: &Key<'_>) -> Self {
        Self {
            keys: self.keys + 1,
            known_memory: self.known_memory + key.memory.unwrap_or(0),
            with_memory: self.with_memory + u64::from(key.memory.is_some()),
            max_memory: self.max_memory.max(key.memory.unwrap_or(0)),
            min_name_len: self.min_name_len.min(key.name.len()),
        }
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
        self.add_all([(*key, faults)].into_iter(), seen, true, showing_biggest);
    }

    /// A function of its own, so that the loops have the registers to themselves. Most batches have no hash tag to look
    /// for, and the keys of a family mostly share their type and their faults.
    #[inline(never)]
    pub fn add_all<'k>(
        &mut self,
        checked: impl Iterator<Item = (Key<'k>, Faults)> + Clone,
        Seen { now_ms, placement }: Seen,
        may_have_tags: bool,
        showing_biggest: RuleSet,
    ) {
        let keys = || checked.clone().map(|(key, _)| key);
        let Some(first_type) = keys().next().map(|key| key.value_type) else { return };
        let mut totals = Totals::of([].into_iter());
        let (mut name_bytes, mut len, mut max_len, mut with_idle_time, mut no_ttl, mut other_types) =
            (0, 0, 0, 0, 0, 0);
        for key in keys() {
            totals = totals.and(&key);
            name_bytes += key.name.len() as u64;
            len += key.len.unwrap_or(0);
            max_len = key.len.unwrap_or(0).max(max_len);
            with_idle_time += u64::from(key.idle_seconds.is_some());
            no_ttl += u64::from(key.expire_at_ms.is_none());
            other_types |= key.value_type.number() ^ first_type.number();
        }
        self.all.add_all(keys(), &totals, false);
        self.name_bytes += name_bytes;
        self.len += len;
        self.max_len = self.max_len.max(max_len);
        self.max_memory = self.max_memory.max(totals.max_memory);
        self.with_idle_time += with_idle_time;
        self.no_ttl += no_ttl;
        match other_types {
            0 => *entry(&mut self.types, first_type) += totals.keys,
            _ => keys().for_each(|key| *entry(&mut self.types, key.value_type) += 1),
        }
        if no_ttl < totals.keys {
            let mut expiries = Vec::with_capacity(totals.keys as usize);
            expiries.extend(keys().filter_map(|key| key.expire_at_ms));
            self.time_left.add_all(&expiries, now_ms);
            self.deadlines.add_all(&expiries);
        }
        self.add_faults(checked.clone(), &totals, showing_biggest);
        if may_have_tags {
            keys().for_each(|key| self.slots.add(&key, placement));
        }
        if let Placement::Read(shard) = placement {
            let memory = (totals.with_memory == totals.keys).then_some(totals.known_memory);
            self.by_shard.entry(shard).or_default().add(Sums { keys: totals.keys, memory, no_ttl });
        } else {
            keys().for_each(|key| self.by_shard.entry(placement.shard_of(key.name)).or_default().add(Sums::of(&key)));
        }
    }

    #[inline(always)]
    fn add_faults<'k>(
        &mut self,
        checked: impl Iterator<Item = (Key<'k>, Faults)> + Clone,
        totals: &Totals,
        showing_biggest: RuleSet,
    ) {
        let (mut by_any, mut by_all, mut with_credential) = (RuleSet::default(), RuleSet::ALL, 0);
        for (_, faults) in checked.clone() {
            (by_any, by_all) = (by_any.or(faults.rules), by_all.and(faults.rules));
            with_credential += u64::from(faults.has_credential);
        }
        self.with_credential += with_credential;
        for rule in by_any {
            let keys = checked.clone().filter(|(_, faults)| faults.rules.contains(rule)).map(|(key, _)| key);
            let totals = if by_all.contains(rule) { totals } else { &Totals::of(keys.clone()) };
            entry(&mut self.faults, rule).add_all(keys, totals, showing_biggest.contains(rule));
        }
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
