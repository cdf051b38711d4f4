//! The result of an audit, as plain data. Its JSON form is a stored format: fields may be added, with defaults,
//! but none may change its meaning without a new `FORMAT` and a migration.

mod baseline;
mod server_memory;
pub(crate) mod summary;

use std::collections::BTreeMap;

use keyward_core::{Health, Level};
use keyward_rdb::MemoryModel;
use keyward_schema::Standing;
use serde::{Deserialize, Serialize};

pub use baseline::{Baseline, Growth, IncompleteBaseline, OpenError, Trend};
pub use server_memory::{MemoryParts, ServerMemory};

pub const FORMAT: u32 = 1;

/// Key names in a report are masked text, and may hold any character. `None` always means unknown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    /// Whether every key of every source was read or, for a sample, every key that was to be.
    pub complete: bool,
    /// Present if the counts and sizes are estimates from a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The moment that times left count from: the earliest of the sources'.
    pub now_ms: i64,
    pub sources: Vec<Source>,
    pub schema: Option<String>,
    pub env: Option<String>,
    /// What parts the segments of a name.
    pub separator: char,
    pub totals: Totals,
    /// What the servers' `used_memory` is made of, if every source tells it.
    #[serde(default)]
    pub server_memory: Option<ServerMemory>,
    /// The most memory first.
    pub families: Vec<Family>,
    /// The gravest first; but with a baseline, those that it knew come last.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    pub biggest: Vec<BigKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breakdown: Option<Breakdown>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A path, or an address without its credentials.
    pub name: String,
    /// False for a dump or snapshot, whose memory figures are estimates.
    pub live: bool,
    /// Such as `Redis 7.4.7`.
    pub server: Option<String>,
    pub cluster: bool,
    /// How many of a Cluster's 16,384 slots hold keys in this dump, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slots: Option<usize>,
    pub now_ms: i64,
    pub used_memory: Option<u64>,
    /// Why only some of its keys were read.
    pub failure: Option<String>,
    /// What a reader of the report should know about it.
    pub notes: Vec<String>,
    /// The running servers that it was read from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Health>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The rules that it lacked data for.
    #[serde(skip)]
    pub not_checked: Vec<NotChecked>,
    #[serde(skip)]
    pub model: MemoryModel,
}

/// So many `keys` were drawn at random, `of_keys` in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub keys: u64,
    pub of_keys: u64,
    /// Whether a key could be drawn twice.
    pub with_replacement: bool,
}

impl Sample {
    /// The sources of one report are all sampled at the same rate, or not at all.
    pub fn of(sources: &[Source]) -> Option<Self> {
        sources.iter().filter_map(|source| source.sample).reduce(Self::and)
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            keys: self.keys + other.keys,
            of_keys: self.of_keys + other.of_keys,
            with_replacement: self.with_replacement || other.with_replacement,
        }
    }

    /// How many keys each drawn one stands for.
    pub fn weight(self) -> f64 {
        self.of_keys as f64 / self.keys.max(1) as f64
    }

    pub fn estimate(self, in_sample: u64) -> u64 {
        (in_sample as f64 * self.weight()).round() as u64
    }
}

/// It holds the true figure 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub low: u64,
    pub high: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intervals {
    pub keys: Interval,
    pub memory: Option<Interval>,
    pub no_ttl: Interval,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub keys: u64,
    pub memory: Option<u64>,
    pub no_ttl: u64,
    /// Keys whose time had passed. They count nowhere else. SCAN hides them, so a scan does not know.
    pub expired: Option<u64>,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub name: String,
    pub pattern: String,
    pub declared: bool,
    pub standing: Standing,
    pub preset: Option<String>,
    pub owner: Option<String>,
    pub role: Option<String>,
    pub description: Option<String>,
    /// As in the schema, for declared families.
    pub ttl_policy: Option<String>,
    pub jitter_ms: u64,
    pub keys: u64,
    pub memory: Option<u64>,
    pub no_ttl: u64,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
    /// Keys of each type.
    pub types: BTreeMap<String, u64>,
    /// Of the keys that have a TTL.
    pub time_left: Option<TimeLeft>,
    pub storms: Vec<Storm>,
    pub examples: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeLeft {
    pub min_ms: u64,
    /// To within an eighth.
    pub median_ms: u64,
    pub max_ms: u64,
    /// The expiry forecast. Empty buckets are left out.
    pub buckets: Vec<TtlBucket>,
}

/// Keys that expire from `from_s` up to `to_s` seconds from now.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TtlBucket {
    pub from_s: u64,
    pub to_s: u64,
    pub keys: u64,
}

/// Keys that expire from `start_ms` up to `end_ms`, in Unix time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storm {
    pub start_ms: i64,
    pub end_ms: i64,
    pub keys: u64,
    /// The refills that it asks for, over its worst ten seconds or its whole length if that is shorter.
    pub peak_per_second: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub severity: Level,
    /// The name of an entry of `families`. `None` for a finding about a server.
    pub family: Option<String>,
    pub owner: Option<String>,
    pub count: u64,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count_interval: Option<Interval>,
    pub memory: Option<u64>,
    pub message: String,
    pub examples: Vec<String>,
    /// The edit that mends it, in words.
    pub remedy: String,
    /// What to run next, quoted for a POSIX shell.
    pub command: Option<String>,
    /// Against a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trend: Option<Trend>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotChecked {
    pub rule: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BigKey {
    pub key: String,
    pub db: u32,
    pub family: Option<String>,
    #[serde(rename = "type")]
    pub value_type: String,
    pub len: Option<u64>,
    pub memory: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    pub by: String,
    pub rows: Vec<BreakdownRow>,
    /// False if there were too many values to track, so that `(others)` may hide a large one.
    pub exact: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreakdownRow {
    pub value: String,
    pub keys: u64,
    pub memory: Option<u64>,
    pub no_ttl: u64,
}
