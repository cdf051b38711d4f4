//! A running server's own figures, from INFO.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{HeavyClient, Overhead};

/// What a running server said of itself, before its keys were read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Its host and port, or its socket.
    pub node: String,
    /// Whether it is a replica.
    pub is_replica: bool,
    /// How long the process has run, in seconds.
    pub uptime_s: Option<u64>,
    /// Its `used_memory`, in bytes.
    pub used_memory: Option<u64>,
    /// 0 for no limit.
    pub max_memory: Option<u64>,
    /// Its `maxmemory-policy`.
    pub eviction_policy: Option<String>,
    /// How many keys have a TTL, over all databases.
    pub keys_with_ttl: Option<u64>,
    /// How many keys it has evicted.
    pub evicted_keys: Option<u64>,
    /// How many keys it has removed because they expired.
    pub expired_keys: Option<u64>,
    /// Its estimate of how many keys with a TTL have expired and are still in memory.
    pub expired_stale_percent: Option<f64>,
    /// How often its expiry cycle ran out of time.
    pub expiry_time_caps: Option<u64>,
    /// Calls of KEYS, FLUSHALL and FLUSHDB.
    pub dangerous_calls: Option<BTreeMap<String, u64>>,
    /// The keys in all its databases, even expired ones that are still in memory.
    #[serde(default)]
    pub keys: Option<u64>,
    /// The bytes that the process holds beyond `used_memory`.
    #[serde(default)]
    pub fragmentation: Option<u64>,
    /// What `used_memory` holds besides keys.
    #[serde(default)]
    pub overhead: Option<Overhead>,
    /// The connections that hold the most memory. Their names are not masked yet, so they are never saved from here.
    #[serde(skip)]
    pub heavy_clients: Vec<HeavyClient>,
}
