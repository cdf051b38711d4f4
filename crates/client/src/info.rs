//! What INFO says. Hosted services leave out any part of it, so everything is optional.

use std::collections::BTreeMap;
use std::str::FromStr;

use keyward_core::commands::DANGEROUS;
use keyward_core::{Endpoint, Health, IDLE_SECONDS};

/// The fields of a reply to INFO, by name.
#[derive(Clone, Debug, Default)]
pub struct Info(BTreeMap<String, String>);

/// One line of INFO's `keyspace` section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Database {
    /// The number that SELECT takes.
    pub number: u32,
    /// Expired keys that are still in memory count too.
    pub keys: u64,
    /// How many of its keys have a TTL.
    pub with_ttl: u64,
}

/// What tells one server and its data from another, across restarts and failovers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Names one process. A SCAN cursor means nothing to another.
    pub run_id: Option<String>,
    /// Names one history of the data, which replicas share.
    pub replication_id: Option<String>,
    /// The history that a promoted replica continues.
    pub previous_replication_id: Option<String>,
    /// Whether it is a replica.
    pub is_replica: bool,
}

impl Info {
    /// Takes in the fields of a reply.
    pub fn add(&mut self, text: &str) {
        let fields = text.lines().filter_map(|line| line.split_once(':'));
        self.0.extend(fields.map(|(name, value)| (name.into(), value.into())));
    }

    /// Takes in the fields of other sections.
    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The value of a field.
    pub fn get(&self, field: &str) -> Option<&str> {
        self.0.get(field).map(String::as_str)
    }

    /// The value of a field, if it is there and is a number.
    pub fn number<N: FromStr>(&self, field: &str) -> Option<N> {
        self.get(field)?.parse().ok()
    }

    /// Whether it is Valkey, and the version. Valkey also claims to be Redis 7.2.4.
    pub fn product(&self) -> Option<(bool, &str)> {
        let valkey = self.get("valkey_version").map(|version| (true, version));
        valkey.or_else(|| Some((false, self.get("redis_version")?)))
    }

    /// Whether it is Kvrocks, which keeps its keys on disk and also claims to be Redis 4.0.
    pub fn is_kvrocks(&self) -> bool {
        self.get("kvrocks_version").is_some()
    }

    /// Kvrocks gives no run id. These name its process instead. Containers that start together share all but the last.
    fn kvrocks_run_id(&self) -> Option<String> {
        let started =
            (self.number::<u64>("server_time_usec")? / 1_000_000).checked_sub(self.number("uptime_in_seconds")?)?;
        let [process, port, memory] = ["process_id", "tcp_port", "used_memory_startup"].map(|field| self.get(field));
        Some(format!("kvrocks-{started}-{}-{}-{}", process?, port?, memory?))
    }

    /// Such as `Redis 7.4.7`.
    pub fn server(&self) -> Option<String> {
        if let Some(version) = self.get("kvrocks_version") {
            return Some(format!("Kvrocks {version}"));
        }
        self.product().map(|(is_valkey, version)| format!("{} {version}", if is_valkey { "Valkey" } else { "Redis" }))
    }

    /// `standalone`, `cluster` or `sentinel`.
    pub fn mode(&self) -> Option<&str> {
        let cluster = (self.get("cluster_enabled") == Some("1")).then_some("cluster");
        cluster.or(self.get("server_mode")).or(self.get("redis_mode"))
    }

    /// Whether a Cluster node of this release keeps a table for each slot. `None` if the release is unknown.
    pub(crate) fn has_slot_tables(&self) -> Option<bool> {
        Some(self.release()? >= (7, 4))
    }

    /// The first two numbers of the version.
    pub fn release(&self) -> Option<(u32, u32)> {
        let mut numbers = self.product()?.1.split('.').map(str::parse::<u32>);
        numbers.next()?.ok().zip(numbers.next()?.ok())
    }

    /// The ids of the process and of its data.
    pub fn identity(&self) -> Identity {
        let id = |field| self.get(field).filter(|id| id.bytes().any(|digit| digit != b'0')).map(str::to_owned);
        Identity {
            run_id: if self.is_kvrocks() { self.kvrocks_run_id() } else { id("run_id") },
            replication_id: id("master_replid"),
            previous_replication_id: id("master_replid2"),
            is_replica: matches!(self.get("role"), Some("slave" | "replica")),
        }
    }

    /// The bytes left under `maxmemory`, if there is one.
    pub fn room(&self) -> Option<u64> {
        let limit = self.number::<u64>("maxmemory").filter(|&limit| limit > 0)?;
        Some(limit.saturating_sub(self.number("used_memory")?))
    }

    /// The databases that hold keys, in order. Kvrocks's counts are as old as its last `DBSIZE SCAN`, so they are 0.
    pub fn databases(&self) -> Vec<Database> {
        let databases = self.0.iter().filter_map(|(name, value)| {
            let number = name.strip_prefix("db")?.parse().ok()?;
            if self.is_kvrocks() {
                return Some(Database { number, keys: 0, with_ttl: 0 });
            }
            Some(Database { number, keys: part(value, "keys")?, with_ttl: part(value, "expires").unwrap_or(0) })
        });
        let mut databases: Vec<_> = databases.collect();
        databases.sort_by_key(|database| database.number);
        databases
    }

    /// The replicas that are in step, where a primary says that they listen.
    pub fn replicas(&self) -> Vec<Endpoint> {
        let lines = (0..).map_while(|index| self.get(&format!("slave{index}")));
        let online = lines.filter(|line| line.contains("state=online"));
        let endpoint =
            |line| Some(Endpoint::Tcp { host: part(line, "ip")?, port: part(line, "port").filter(|&port| port != 0)? });
        online.filter_map(endpoint).collect()
    }

    /// How often a command has run since the statistics were last reset. It takes the `commandstats` section.
    pub fn calls(&self, command: &str) -> Option<u64> {
        let has_statistics = self.0.keys().any(|name| name.starts_with("cmdstat_"));
        let calls = self.get(&format!("cmdstat_{command}")).and_then(|line| part(line, "calls"));
        has_statistics.then(|| calls.unwrap_or(0))
    }

    /// The microseconds that those calls took.
    pub fn micros(&self, command: &str) -> Option<u64> {
        part(self.get(&format!("cmdstat_{command}"))?, "usec")
    }

    /// The commands that have statistics.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.strip_prefix("cmdstat_"))
    }

    /// Whether no key can have lain idle for long. Idle times start afresh with the process, unless they come from
    /// RESTORE or from a dump that was saved under an LRU policy.
    pub(crate) fn is_young(&self) -> bool {
        let may_have_loaded_idle_times = self.get("maxmemory_policy").is_none_or(|policy| policy.ends_with("lru"))
            && self.number::<u64>("rdb_last_load_keys_loaded") != Some(0);
        self.number::<u32>("uptime_in_seconds").is_some_and(|uptime| uptime < IDLE_SECONDS)
            && !may_have_loaded_idle_times
            && ["restore", "restore-asking"].iter().all(|command| self.calls(command) == Some(0))
    }

    /// The CPU time of the thread that runs commands, or else of the process.
    pub fn cpu_seconds(&self) -> Option<f64> {
        let sum = |suffix| {
            ["sys", "user"]
                .iter()
                .map(|kind| self.number::<f64>(&format!("used_cpu_{kind}{suffix}")))
                .sum::<Option<f64>>()
        };
        sum("_main_thread").or_else(|| sum(""))
    }

    /// The figures that the rules about servers read. `node` is where they came from.
    pub fn health(&self, node: &Endpoint) -> Health {
        let databases = if self.is_kvrocks() { Vec::new() } else { self.databases() };
        Health {
            node: node.to_string(),
            is_replica: self.identity().is_replica,
            uptime_s: self.number("uptime_in_seconds"),
            used_memory: self.number("used_memory"),
            max_memory: self.number("maxmemory"),
            eviction_policy: self.get("maxmemory_policy").map(str::to_owned),
            keys_with_ttl: (!databases.is_empty())
                .then(|| databases.iter().map(|database| database.with_ttl).fold(0, u64::saturating_add)),
            evicted_keys: self.number("evicted_keys"),
            expired_keys: self.number("expired_keys"),
            expired_stale_percent: self.number("expired_stale_perc"),
            expiry_time_caps: self.number("expired_time_cap_reached_count"),
            dangerous_calls: (DANGEROUS.into_iter())
                .map(|command| Some((command.into(), self.calls(&command.to_lowercase())?)))
                .collect(),
            keys: (!databases.is_empty())
                .then(|| databases.iter().map(|database| database.keys).fold(0, u64::saturating_add)),
            fragmentation: self.number::<i64>("mem_fragmentation_bytes").map(|bytes| bytes.max(0).unsigned_abs()),
            overhead: self.overhead(),
            heavy_clients: Vec::new(),
        }
    }
}

/// From a value such as `keys=3,expires=1`.
fn part<T: FromStr>(value: &str, name: &str) -> Option<T> {
    value.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_valkey_from_redis_and_databases_from_histograms() {
        let mut info = Info::default();
        info.add("# Server\r\nredis_version:7.2.4\r\nvalkey_version:9.1.0\r\ndb10:keys=1,expires=0\r\n");
        info.add("db2:keys=5,expires=3,avg_ttl=1\r\ndb2_distrib_strings_sizes:keys=4\r\n");
        assert_eq!(info.server().as_deref(), Some("Valkey 9.1.0"));
        assert_eq!(info.databases().iter().map(|db| (db.number, db.keys)).collect::<Vec<_>>(), [(2, 5), (10, 1)]);
        assert_eq!((info.calls("keys"), info.cpu_seconds()), (None, None));
    }
}
