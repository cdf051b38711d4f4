//! How hash tags crowd the keys of a family into few Cluster slots.

use std::ops::AddAssign;

use foldhash::HashMap;
use keyward_core::{Key, tagged_slot};

use crate::stats::examples::Examples;
use crate::stats::shards::Placement;

/// Some keys, and the memory that they take.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub keys: u64,
    pub memory: u64,
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.keys += other.keys;
        self.memory += other.memory;
    }
}

impl Load {
    /// Whether it is a hundredth of `whole` by keys or by memory, which is far more than chance puts in one slot.
    fn crowds(self, whole: Self) -> bool {
        self.keys * 100 >= whole.keys || self.memory * 100 > whole.memory
    }
}

/// How the keys of one family load the slots. Keys with no tag spread evenly, so only tagged keys are counted.
#[derive(Clone, Default)]
pub struct TaggedSlots {
    loads: HashMap<u16, Load>,
    /// Kept only while a slot is crowded.
    examples: HashMap<u16, Examples>,
    /// The shard of each slot that has examples.
    shards: HashMap<u16, u32>,
    total: Load,
}

impl TaggedSlots {
    #[inline]
    pub fn add(&mut self, key: &Key<'_>, placement: Placement) {
        let Some(slot) = tagged_slot(key.name) else { return };
        let own = Load { keys: 1, memory: key.memory.unwrap_or(0) };
        let load = self.loads.entry(slot).or_default();
        *load += own;
        self.total += own;
        if load.crowds(self.total) {
            let new = || {
                self.shards.insert(slot, placement.shard_of(key.name));
                Examples::default()
            };
            self.examples.entry(slot).or_insert_with(new).offer(key.name, 0);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.total += other.total;
        self.shards.extend(&other.shards);
        other.loads().for_each(|(slot, load)| *self.loads.entry(slot).or_default() += load);
        other.examples.iter().for_each(|(&slot, examples)| self.examples.entry(slot).or_default().merge(examples));
    }

    /// Each slot that has keys, in no particular order.
    pub fn loads(&self) -> impl Iterator<Item = (u16, Load)> {
        self.loads.iter().map(|(&slot, &load)| (slot, load))
    }

    /// The load of each crowded slot of a shard, with one of its names. The most memory comes first.
    pub fn crowds_on(&self, shard: u32) -> Vec<(Load, &[u8])> {
        let crowds = self.shards.iter().filter(|&(_, &on)| on == shard).filter_map(|(&slot, _)| self.crowd_in(slot));
        let mut crowds: Vec<_> = crowds.filter_map(|(load, names)| Some((load, *names.first()?))).collect();
        crowds.sort_by_key(|&(load, name)| (!load.memory, name));
        crowds
    }

    /// The family's keys in a slot and some of their names, unless they are there only by chance.
    pub fn crowd_in(&self, slot: u16) -> Option<(Load, Vec<&[u8]>)> {
        let load = *self.loads.get(&slot).filter(|load| load.crowds(self.total))?;
        Some((load, self.examples.get(&slot).iter().flat_map(|examples| examples.names()).collect()))
    }
}
