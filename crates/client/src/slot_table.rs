//! Reads the reply to CLUSTER SLOTS.

use std::ops::RangeInclusive;

use crate::{Command, Connection, Error, Result, Slots, Value};

/// A node as CLUSTER SLOTS lists it.
#[derive(PartialEq)]
pub(crate) struct ListedNode {
    pub id: Option<String>,
    /// `None` if the node leaves it to the client, which is meant to keep to the host that it asked.
    pub host: Option<String>,
    pub port: u16,
    pub hostname: Option<String>,
    pub ip: Option<String>,
}

/// A shard as CLUSTER SLOTS lists it.
pub(crate) struct ListedShard {
    pub primary: ListedNode,
    pub replicas: Vec<ListedNode>,
    pub slots: Slots,
}

/// The shards as this node sees them, in the order of their first slots.
pub(crate) fn listed_shards(connection: &mut Connection) -> Result<Vec<ListedShard>> {
    connection.send(Command::ClusterSlots, &[]);
    shards_in(&connection.value()?)
}

/// The same from the reply, which may be a refusal.
pub(crate) fn shards_in(table: &Value) -> Result<Vec<ListedShard>> {
    if let Value::Error(reply) = table {
        return Err(Command::ClusterSlots.refused(reply));
    }
    let rows = table.items().iter().map(|row| {
        let [first, last, primary, replicas @ ..] = row.items() else { return None };
        Some((first.number()?..=last.number()?, ListedNode::read(primary)?, replicas))
    });
    let mut rows: Vec<(RangeInclusive<u16>, _, _)> = rows.collect::<Option<_>>().ok_or(Error::Protocol)?;
    rows.sort_by_key(|(run, ..)| *run.start());
    let mut shards: Vec<ListedShard> = Vec::new();
    for (run, primary, replicas) in rows {
        // Nodes may announce the same address, but never the same id.
        let index = shards.iter().position(|known| known.primary == primary).unwrap_or_else(|| {
            let replicas = replicas.iter().filter_map(ListedNode::read).collect();
            shards.push(ListedShard { primary, replicas, slots: Slots::default() });
            shards.len() - 1
        });
        shards[index].slots.push(run);
    }
    if shards.is_empty() {
        return Err(Error::Refused("this Cluster node knows of no slots".into()));
    }
    Ok(shards)
}

impl ListedNode {
    fn read(node: &Value) -> Option<Self> {
        let [host, port, rest @ ..] = node.items() else { return None };
        let text = |value: Option<&Value>| value?.text().filter(|text| !matches!(*text, "" | "?")).map(str::to_owned);
        let extra = |name| text(rest.get(1).and_then(|more| more.field(name)));
        Some(Self {
            id: text(rest.first()),
            host: text(Some(host)),
            port: port.number()?,
            hostname: extra("hostname"),
            ip: extra("ip"),
        })
    }
}
