//! A shard: its nodes, their ids and its slots.

use std::ops::RangeInclusive;

use keyward_core::Endpoint;

/// Runs of Cluster slots, in order and never adjacent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slots(Vec<RangeInclusive<u16>>);

impl Slots {
    pub(crate) fn contains(&self, slot: u16) -> bool {
        self.0.get(self.0.partition_point(|run| *run.end() < slot)).is_some_and(|run| run.contains(&slot))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u16> {
        self.0.iter().cloned().flatten()
    }

    /// A key name that hashes to one of these slots, for asking a node whether it serves them.
    pub(crate) fn key_within(&self) -> String {
        // Every slot is reached long before the end, so only slots that are out of range get the empty name.
        let mut names = (0..1_000_000).map(|number| format!("keyward:{number}"));
        names.find(|name| self.contains(keyward_core::slot(name.as_bytes()))).unwrap_or_default()
    }

    pub(crate) fn push(&mut self, run: RangeInclusive<u16>) {
        match self.0.last_mut() {
            Some(last) if run.start().checked_sub(1) == Some(*last.end()) => *last = *last.start()..=*run.end(),
            _ => self.0.push(run),
        }
    }
}

/// A primary and its replicas, at the addresses by which they are reached from here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Outside a Cluster or Sentinel, the server that was named, whatever its role.
    pub primary: Endpoint,
    /// Where its replicas are.
    pub replicas: Vec<Endpoint>,
    /// `None` outside a Cluster.
    pub slots: Option<Slots>,
    /// The primary's Cluster node id, or else its run id.
    pub id: Option<String>,
    pub(crate) expected: Expected,
}

impl Shard {
    /// Whether a key of this name belongs here. Outside a Cluster, every key does.
    #[inline]
    pub fn holds(&self, key: &[u8]) -> bool {
        self.slots.as_ref().is_none_or(|slots| slots.contains(keyward_core::slot(key)))
    }
}

/// What a node is meant to be in its shard.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Primary,
    Replica,
}

/// The ids by which a shard's nodes are known: node ids in a Cluster, run ids under a Sentinel, and otherwise the
/// replication id that replicas have from their primary. A list is empty where there is nothing to check against.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Expected {
    pub primary: Vec<String>,
    pub replicas: Vec<String>,
}
