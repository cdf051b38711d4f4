//! Finds the shards behind an address.

use std::ops::RangeInclusive;

use keyward_schema::{Address, Endpoint};

use crate::{Command, Connection, Dialer, Error, Result, Value};

const SLOTS: usize = 16384;

/// Runs of Cluster slots, in order and never adjacent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slots(Vec<RangeInclusive<u16>>);

impl Slots {
    fn contains(&self, slot: u16) -> bool {
        self.0.get(self.0.partition_point(|run| *run.end() < slot)).is_some_and(|run| run.contains(&slot))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u16> {
        self.0.iter().cloned().flatten()
    }

    fn push(&mut self, run: RangeInclusive<u16>) {
        match self.0.last_mut() {
            Some(last) if run.start().checked_sub(1) == Some(*last.end()) => *last = *last.start()..=*run.end(),
            _ => self.0.push(run),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Outside a Cluster or Sentinel, the server that was named, whatever its role.
    pub primary: Endpoint,
    pub replicas: Vec<Endpoint>,
    /// `None` outside a Cluster.
    pub slots: Option<Slots>,
    /// The primary's Cluster node id, or else its run id.
    pub id: Option<String>,
}

impl Shard {
    #[inline]
    pub fn holds(&self, key: &[u8]) -> bool {
        self.slots.as_ref().is_none_or(|slots| slots.contains(keyward_audit::slot(key)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    /// Never empty. In a Cluster, in the order of their first slots.
    pub shards: Vec<Shard>,
}

impl Topology {
    pub fn discover(dialer: &Dialer, address: &Address) -> Result<Self> {
        let Some(service) = &address.sentinel_service else {
            return dialer.when_ready(|| Self::around(dialer, &address.endpoints[0]));
        };
        let mut outcome = Err(Error::Protocol);
        for sentinel in &address.endpoints {
            outcome = outcome.or_else(|_| dialer.when_ready(|| ask_sentinel(dialer, sentinel, service)));
        }
        Ok(Self { shards: vec![outcome?] })
    }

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
        let slot = keyward_audit::slot(key);
        self.shards.iter().position(|shard| shard.slots.as_ref().is_some_and(|slots| slots.contains(slot)))
    }

    fn around(dialer: &Dialer, seed: &Endpoint) -> Result<Self> {
        let mut connection = dialer.connect(seed)?;
        let info = connection.info(&["default"])?;
        match info.mode() {
            Some("sentinel") => {
                return Err(Error::Refused(format!("this is a Sentinel; use redis+sentinel://{seed}/NAME")));
            }
            Some("cluster") => return Self::of_cluster(&mut connection, seed, dialer.tls.is_some()),
            Some(_) => {}
            None => match Self::of_cluster(&mut connection, seed, dialer.tls.is_some()) {
                Err(Error::Refused(_)) => {}
                other => return other,
            },
        }
        let identity = info.identity();
        let replicas = if identity.is_replica { vec![seed.clone()] } else { info.replicas() };
        Ok(Self { shards: vec![Shard { primary: seed.clone(), replicas, slots: None, id: identity.run_id }] })
    }

    /// As the node at `asked` sees it. Certificates seldom bear IP addresses, so TLS `prefers_names`.
    pub(crate) fn of_cluster(connection: &mut Connection, asked: &Endpoint, prefers_names: bool) -> Result<Self> {
        let endpoint = |node: &Value| {
            let [host, port, rest @ ..] = node.items() else { return None };
            let name = rest.get(1).and_then(|more| more.field("hostname")?.text()).filter(|_| prefers_names);
            let host = match (name.or(host.text()), asked) {
                (None | Some("" | "?"), Endpoint::Tcp { host, .. }) => host,
                (None | Some("" | "?"), Endpoint::Unix(_)) => return Some(asked.clone()),
                (Some(host), _) => host,
            };
            Some(Endpoint::Tcp { host: host.into(), port: port.number()? })
        };
        let table = connection.query(Command::ClusterSlots, &[])?;
        let rows = table.items().iter().map(|row| {
            let [first, last, primary, replicas @ ..] = row.items() else { return None };
            let id = primary.items().get(2).and_then(Value::text).map(str::to_owned);
            let replicas = replicas.iter().filter_map(endpoint).collect();
            Some((first.number()?..=last.number()?, Shard { primary: endpoint(primary)?, replicas, slots: None, id }))
        });
        let mut rows: Vec<(RangeInclusive<u16>, Shard)> = rows.collect::<Option<_>>().ok_or(Error::Protocol)?;
        rows.sort_by_key(|(run, _)| *run.start());
        let mut shards: Vec<Shard> = Vec::new();
        for (run, shard) in rows {
            let index = shards.iter().position(|known| known.primary == shard.primary).unwrap_or_else(|| {
                shards.push(shard);
                shards.len() - 1
            });
            shards[index].slots.get_or_insert_default().push(run);
        }
        if shards.is_empty() {
            return Err(Error::Refused("this Cluster node knows of no slots".into()));
        }
        Ok(Self { shards })
    }
}

fn ask_sentinel(dialer: &Dialer, sentinel: &Endpoint, service: &str) -> Result<Shard> {
    let endpoint = |host: &Value, port: &Value| Some(Endpoint::Tcp { host: host.text()?.into(), port: port.number()? });
    let mut connection = dialer.connect_to_sentinel(sentinel)?;
    connection.send(Command::SentinelPrimary, &[service.as_bytes()]);
    connection.send(Command::SentinelReplicas, &[service.as_bytes()]);
    let primary = match connection.value()? {
        Value::Error(reply) if reply.starts_with(b"ERR unknown") => {
            return Err(Error::Refused("this is no Sentinel; use redis://".into()));
        }
        Value::Error(reply) => return Err(Command::SentinelPrimary.refused(&reply)),
        reply => reply.items().first_chunk().and_then(|[host, port]| endpoint(host, port)),
    };
    let primary =
        primary.ok_or_else(|| Error::Refused(format!("the Sentinel watches no primary named `{service}`")))?;
    let replicas = connection.value()?;
    let healthy =
        replicas.items().iter().filter(|replica| replica.field("flags").and_then(Value::text) == Some("slave"));
    let replicas = healthy.filter_map(|replica| endpoint(replica.field("ip")?, replica.field("port")?)).collect();
    Ok(Shard { primary, replicas, slots: None, id: None })
}
