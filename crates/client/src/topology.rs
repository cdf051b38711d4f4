//! Finds the shards behind an address.

use keyward_core::{Address, Endpoint};

use crate::shard::Expected;
use crate::{Dialer, Error, Result, Shard, cluster, sentinel};

const SLOTS: usize = 16384;

/// The shards behind an address: one for a plain server or Sentinel, and all of a Cluster's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// Never empty. In a Cluster, in the order of their first slots.
    pub shards: Vec<Shard>,
}

impl Topology {
    /// Connects to the address, and asks what stands behind it.
    pub fn discover(dialer: &Dialer, address: &Address) -> Result<Self> {
        let Some(service) = &address.sentinel_service else {
            return dialer.when_ready(|| Self::around(dialer, &address.endpoints[0]));
        };
        let mut outcome = Err(Error::Protocol);
        for sentinel in &address.endpoints {
            outcome = outcome.or_else(|_| dialer.when_ready(|| sentinel::discover(dialer, sentinel, service)));
        }
        Ok(Self { shards: vec![outcome?] })
    }

    /// Whether the address is a Cluster's.
    pub fn is_cluster(&self) -> bool {
        self.shards[0].slots.is_some()
    }

    /// Why keys may be out of reach, if a Cluster has lost a shard and forgotten it.
    pub fn gap(&self) -> Option<String> {
        let served: usize = self.shards.iter().flat_map(|shard| &shard.slots).map(|slots| slots.iter().count()).sum();
        (self.is_cluster() && served < SLOTS)
            .then(|| format!("{} of the Cluster's slots belong to no shard", SLOTS - served))
    }

    /// The index of the shard that serves this key.
    pub fn shard_of(&self, key: &[u8]) -> Option<usize> {
        if !self.is_cluster() {
            return Some(0);
        }
        let slot = keyward_core::slot(key);
        self.shards.iter().position(|shard| shard.slots.as_ref().is_some_and(|slots| slots.contains(slot)))
    }

    fn around(dialer: &Dialer, seed: &Endpoint) -> Result<Self> {
        let mut connection = dialer.connect(seed)?;
        let info = connection.info(&["default"])?;
        match info.mode() {
            Some("sentinel") => {
                return Err(Error::Refused(format!("this is a Sentinel; use redis+sentinel://{seed}/NAME")));
            }
            Some("cluster") => return cluster::discover(dialer, connection, seed).map(|shards| Self { shards }),
            Some(_) => {}
            None => match cluster::discover(dialer, connection, seed) {
                Err(Error::Refused(_)) => {}
                shards => return shards.map(|shards| Self { shards }),
            },
        }
        let identity = info.identity();
        let (replicas, replica_ids) = if identity.is_replica {
            (vec![seed.clone()], Vec::new())
        } else {
            let replicas = info.replicas().into_iter().map(|replica| dialer.address_map.apply(replica));
            (replicas.collect(), Vec::from_iter(identity.replication_id))
        };
        // The address that was named leads, by definition, to the server that was meant.
        let expected = Expected { primary: Vec::new(), replicas: replica_ids };
        Ok(Self { shards: vec![Shard { primary: seed.clone(), replicas, slots: None, id: identity.run_id, expected }] })
    }
}
