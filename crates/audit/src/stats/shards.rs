//! Which shard a key is on, or would be on in a Cluster that does not exist yet.

use keyward_core::{SLOTS, slot};

use crate::report::Source;

/// How the keys of a batch are given to shards.
#[derive(Clone, Copy)]
pub enum Placement {
    /// They were all read from the shard with this number.
    Read(u32),
    /// They would be spread over so many shards, each with an equal run of slots.
    Forecast(u16),
}

impl Placement {
    /// The number of the shard that holds a key of this name.
    #[inline]
    pub fn shard_of(self, name: &[u8]) -> u32 {
        match self {
            Self::Read(shard) => shard,
            Self::Forecast(shards) => shard_of_slot(slot(name), shards),
        }
    }
}

/// The inverse of [`first_slot`].
fn shard_of_slot(slot: u16, shards: u16) -> u32 {
    ((2 * u32::from(slot) + 1) * u32::from(shards) - 1) / (2 * u32::from(SLOTS))
}

/// Where a shard's slots start in a new Cluster: at its share of them, rounded as `redis-cli --cluster create` does.
fn first_slot(shard: u32, shards: u16) -> u32 {
    (2 * shard * u32::from(SLOTS) + u32::from(shards)) / (2 * u32::from(shards))
}

/// A shard whose keys were counted.
pub struct Shard {
    /// The number under which tallies count it.
    pub number: u32,
    /// Its node, its dump, or its slots in a forecast.
    pub name: String,
    /// Shards of one Cluster have the same number here. `None` for one that is not known to be part of any.
    pub cluster: Option<usize>,
}

/// The shards of these sources in the order in which batches are numbered, or else those of a forecast.
pub fn shards(sources: &[Source], forecast: Option<u16>) -> Vec<Shard> {
    if let Some(count) = forecast {
        let name = |shard| format!("slots {}-{}", first_slot(shard, count), first_slot(shard + 1, count) - 1);
        return (0..count.into()).map(|number| Shard { number, name: name(number), cluster: Some(0) }).collect();
    }
    // Dumps that claim more slots than there are come from several Clusters.
    let are_one_cluster = sources.iter().filter_map(|source| source.slots).sum::<usize>() <= SLOTS.into();
    let named = sources.iter().enumerate().flat_map(|(index, source)| match &source.shards[..] {
        [] => vec![(&source.name, (source.slots.is_some() && are_one_cluster).then_some(sources.len()))],
        nodes => nodes.iter().map(|node| (node, Some(index))).collect(),
    });
    let numbered = named.zip(0..).filter(|((name, _), _)| !name.is_empty());
    numbered.map(|((name, cluster), number)| Shard { number, name: name.clone(), cluster }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_is_within_the_run_of_its_shard() {
        for shards in [2, 3, 5, 7, 64, 1000] {
            for slot in 0..SLOTS {
                let shard = shard_of_slot(slot, shards);
                assert!((first_slot(shard, shards)..first_slot(shard + 1, shards)).contains(&slot.into()));
            }
        }
        let names: Vec<_> = shards(&[], Some(3)).into_iter().map(|shard| shard.name).collect();
        assert_eq!(names, ["slots 0-5460", "slots 5461-10922", "slots 10923-16383"]);
    }
}
