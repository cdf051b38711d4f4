//! The account of `used_memory`: how much is keys, and what the rest is.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keyward_core::{Health, HeavyClient, Overhead, units};
use keyward_names::Masker;
use keyward_rdb::MemoryModel;
use serde::{Deserialize, Serialize};

use crate::report::{Report, Source};

/// Figures that overshoot `used_memory` by less than one part in so many are put down to keys that came and went.
const TOLERATED_PARTS: u64 = 10;

/// The memory of the servers behind a report, added up. Every figure is in bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServerMemory {
    /// `used_memory`, when the reading began or the dump was saved.
    pub used: u64,
    /// `maxmemory`. `None` if there is no limit, or it is unknown.
    pub max: Option<u64>,
    /// What the processes hold beyond `used`.
    pub fragmentation: Option<u64>,
    /// The known ones add up to `used`.
    pub parts: MemoryParts,
    /// `maxmemory-policy`. If the nodes differ, it lists each one's.
    #[serde(default)]
    pub eviction_policy: Option<String>,
    /// How many keys have been evicted since the servers started.
    #[serde(default)]
    pub evicted_keys: Option<u64>,
    /// The average over that time.
    #[serde(default)]
    pub evicted_per_second: Option<f64>,
    /// The connections that hold the most, the heaviest first.
    #[serde(default)]
    pub clients: Vec<HeavyClient>,
    /// Where the account is in doubt, as sentences.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// What `used_memory` is made of. [`Overhead`] says what each part holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryParts {
    /// The keys that were read, as far as `used` has room for them.
    pub keys: Option<u64>,
    /// The keyspace's hash tables.
    pub tables: Option<u64>,
    /// The buffers of clients.
    pub clients: Option<u64>,
    /// The backlog, and the buffers of replicas and Cluster links.
    pub replication: Option<u64>,
    /// The AOF's buffer.
    pub aof: Option<u64>,
    /// Cached scripts and functions.
    pub scripts: Option<u64>,
    /// An empty server.
    pub startup: Option<u64>,
    /// What is left unexplained. It includes the parts that are unknown.
    pub other: u64,
}

impl MemoryParts {
    /// Each known part with its name in JSON.
    pub fn known(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let parts = [
            ("keys", self.keys),
            ("tables", self.tables),
            ("clients", self.clients),
            ("replication", self.replication),
            ("aof", self.aof),
            ("scripts", self.scripts),
            ("startup", self.startup),
            ("other", Some(self.other)),
        ];
        parts.into_iter().filter_map(|(name, bytes)| Some((name, bytes?)))
    }
}

impl ServerMemory {
    /// The account for a finished report. `None` unless every source tells its `used_memory`.
    pub(crate) fn of(report: &Report, masker: &mut Masker<'_>) -> Option<Self> {
        Self::with_clients(report, heavy_clients(&distinct_nodes(report), masker))
    }

    /// The same, for clients whose names have been masked.
    pub(crate) fn with_clients(report: &Report, clients: Vec<HeavyClient>) -> Option<Self> {
        let nodes = distinct_nodes(report);
        let dumps = || report.sources.iter().filter(|source| source.nodes.is_empty());
        let used = total(nodes.iter().map(|node| node.used_memory).chain(dumps().map(|dump| dump.used_memory)))?;
        let has_dumps = dumps().next().is_some();
        let sum = |of: &dyn Fn(&Health) -> Option<u64>| total(nodes.iter().map(|node| of(node))).filter(|_| !has_dumps);
        let part = |of: fn(Overhead) -> u64| sum(&|node| node.overhead.map(of));
        let mut policies: Vec<_> = nodes.iter().filter_map(|node| node.eviction_policy.as_deref()).collect();
        policies.sort_unstable();
        policies.dedup();
        let rates = nodes.iter().map(|node| Some(node.evicted_keys? as f64 / node.uptime_s?.max(1) as f64));
        let mut account = Self {
            used,
            max: sum(&|node| node.max_memory.filter(|&limit| limit > 0)),
            fragmentation: sum(&|node| node.fragmentation),
            parts: MemoryParts {
                keys: report.totals.memory,
                tables: part(|overhead| overhead.tables),
                clients: part(|overhead| overhead.clients),
                replication: part(|overhead| overhead.replication),
                aof: part(|overhead| overhead.aof),
                scripts: part(|overhead| overhead.scripts),
                startup: part(|overhead| overhead.startup),
                other: 0,
            },
            eviction_policy: (!has_dumps && !policies.is_empty()).then(|| policies.join(", ")),
            evicted_keys: sum(&|node| node.evicted_keys),
            evicted_per_second: rates.sum::<Option<f64>>().filter(|_| !has_dumps),
            clients,
            notes: Vec::new(),
        };
        account.balance(report);
        // Keys come and go during a scan, so only a large gap is worth a word.
        let unread = sum(&|node| node.keys).map_or(0, |held| held.saturating_sub(report.totals.keys));
        if unread > report.totals.keys / TOLERATED_PARTS {
            let keys = units::counted(unread, "key");
            account.notes.push(format!("the unexplained memory includes {keys} that the audit did not read"));
        }
        Some(account)
    }

    /// Makes the parts add up to `used`. What they overshoot comes off those that servers are known to overstate.
    fn balance(&mut self, report: &Report) {
        let claimed = self.parts.known().map(|(_, bytes)| bytes).fold(0, u64::saturating_add);
        self.parts.other = self.used.saturating_sub(claimed);
        let mut excess = claimed.saturating_sub(self.used);
        let mut take_from = |part: &mut Option<u64>| {
            let taken = excess.min(part.unwrap_or(0));
            *part = part.map(|bytes| bytes - taken);
            excess -= taken;
            taken
        };
        let MemoryParts { keys, tables, clients, replication, aof, scripts, startup, .. } = &mut self.parts;
        // From 9.0, Valkey counts a waiting reply in full even where it only points to the key's value.
        let shares_replies = |source: &Source| matches!(source.model, MemoryModel::Valkey90 | MemoryModel::Valkey91);
        let may_share = !self.clients.is_empty() && report.sources.iter().any(shares_replies);
        let of_clients = if may_share { take_from(clients) } else { 0 };
        let of_keys = take_from(keys);
        for part in [tables, clients, replication, aof, scripts, startup] {
            take_from(part);
        }
        let is_notable = |bytes| bytes > self.used / TOLERATED_PARTS;
        if is_notable(of_clients) {
            let size = units::size(of_clients);
            self.notes.push(format!("{size} of the clients' replies point to the values of keys, and take no memory"));
        }
        if is_notable(of_keys) {
            self.notes.push(overstated_keys(report, of_keys));
        }
    }
}

/// Says that the keys' figures can't be true, and which are the likely cause.
fn overstated_keys(report: &Report, excess: u64) -> String {
    let (keys, excess_text) = (units::size(report.totals.memory.unwrap_or(0)), units::size(excess));
    let fact = format!("the keys add up to {keys}, which is {excess_text} more than used_memory has room for");
    let streams = report.families.iter().filter(|family| family.types.contains_key("stream"));
    let heaviest = streams.clone().max_by_key(|family| family.memory);
    let in_streams = streams.filter_map(|family| family.memory).fold(0, u64::saturating_add);
    match heaviest {
        Some(family) if in_streams > excess && report.sources.iter().any(|source| !source.model.measures_trees()) => {
            format!(
                "{fact}. On this release, MEMORY USAGE overstates a stream with many pending entries: the streams, of \
                 which {} is the largest, read {} and take about {}",
                family.name,
                units::size(in_streams),
                units::size(in_streams - excess)
            )
        }
        _ if report.sample.is_some() => format!("{fact}, so the sample drew more large keys than their share"),
        _ => format!("{fact}. Either they grew while they were read, or their sizes are overstated"),
    }
}

/// Two sources may be two databases of one server.
fn distinct_nodes(report: &Report) -> Vec<&Health> {
    let nodes = report.sources.iter().flat_map(|source| &source.nodes).map(|node| (&node.node, node));
    nodes.collect::<BTreeMap<_, _>>().into_values().collect()
}

fn heavy_clients(nodes: &[&Health], masker: &mut Masker<'_>) -> Vec<HeavyClient> {
    let mut clients: Vec<_> = nodes.iter().flat_map(|node| node.heavy_clients.clone()).collect();
    clients.sort_by_key(|client| Reverse(client.memory));
    for text in clients.iter_mut().flat_map(|client| client.name.iter_mut().chain(&mut client.user)) {
        *text = masker.show(text.as_bytes());
    }
    clients
}

/// `None` if there is no figure, or one is unknown.
fn total(figures: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    figures.reduce(|sum, figure| Some(sum?.saturating_add(figure?)))?
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn the_parts_add_up_whatever_the_server_claims() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut bytes = || random.u64(..1 << 20);
            let overhead = Overhead { tables: bytes(), clients: bytes(), startup: bytes(), ..Overhead::default() };
            let node = Health { used_memory: Some(3 * bytes()), overhead: Some(overhead), ..Health::default() };
            let report = audit_on("", [key("a:1").with(|key| key.memory = Some(bytes()))], vec![node]).report;
            let account = report.server_memory.unwrap();
            assert_eq!(account.parts.known().map(|(_, bytes)| bytes).sum::<u64>(), account.used);
        }
    }
}
