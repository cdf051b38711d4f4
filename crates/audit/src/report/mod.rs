//! The result of an audit, as plain data. Its JSON form is a stored format: fields may be added, with defaults,
//! but none may change its meaning without a new `FORMAT` and a migration.

mod baseline;
mod growth;
mod history;
mod instance;
mod server_memory;
pub(crate) mod summary;

use std::collections::BTreeMap;

use keyward_core::{Health, Level};
use keyward_rdb::MemoryModel;
use keyward_schema::Standing;
use serde::{Deserialize, Serialize};

pub use baseline::{Baseline, Growth, IncompleteBaseline, OpenError, Trend};
pub use growth::Order;
pub use history::{History, InstanceSeries, Series, Sighting};
pub use instance::{Instance, SameKeys, Share};
pub use server_memory::{MemoryParts, ServerMemory};

/// The version of the JSON form.
pub const FORMAT: u32 = 1;

/// Key names in a report are masked text, and may hold any character. `None` always means unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The version of its JSON form: [`FORMAT`].
    pub format: u32,
    /// Whether every key of every source was read or, for a sample, every key that was to be.
    pub complete: bool,
    /// Present if the counts and sizes are estimates from a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The moment that times left count from: the earliest of the sources'.
    pub now_ms: i64,
    /// The dumps and servers that were read.
    pub sources: Vec<Source>,
    /// For a report that joins several instances: the totals of each, in order of name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instances: Vec<Instance>,
    /// The path of the schema, if there was one.
    pub schema: Option<String>,
    /// The env that the keys were checked as.
    pub env: Option<String>,
    /// What parts the segments of a name.
    pub separator: char,
    /// The sums over all families.
    pub totals: Totals,
    /// What the servers' `used_memory` is made of, if every source tells it.
    #[serde(default)]
    pub server_memory: Option<ServerMemory>,
    /// The most memory first, unless the report has been sorted otherwise.
    pub families: Vec<Family>,
    /// The gravest first; but with a baseline, those that it knew come last.
    pub findings: Vec<Finding>,
    /// The rules that could not be checked in full, so that silence is not taken for a pass.
    pub not_checked: Vec<NotChecked>,
    /// The keys with the most memory, the largest first.
    pub biggest: Vec<BigKey>,
    /// Present if the application's code was read too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeRead>,
    /// The totals by owner or by a parameter, if `--by` asked for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breakdown: Option<Breakdown>,
    /// The comparison with an earlier report, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// The trends, with `--history`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
}

/// One dump or address that keys were read from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// A path, or an address without its credentials.
    pub name: String,
    /// The instance that it is part of, in a joined report or if that has another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// False for a dump or snapshot, whose memory figures are estimates.
    pub live: bool,
    /// Such as `Redis 7.4.7`.
    pub server: Option<String>,
    /// Whether its keys are a Cluster's.
    pub cluster: bool,
    /// How many of a Cluster's 16,384 slots hold keys in this dump, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slots: Option<usize>,
    /// When its keys were seen, in Unix milliseconds.
    pub now_ms: i64,
    /// The server's own `used_memory`, in bytes.
    pub used_memory: Option<u64>,
    /// Why only some of its keys were read.
    pub failure: Option<String>,
    /// What a reader of the report should know about it.
    pub notes: Vec<String>,
    /// The running servers that it was read from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Health>,
    /// Present if only a sample of its keys was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The rules that it lacked data for.
    #[serde(skip)]
    pub not_checked: Vec<NotChecked>,
    /// The node of each shard, if it has several. One that could not be opened has an empty name.
    #[serde(skip)]
    pub shards: Vec<String>,
    /// How its server lays keys out in memory, for estimating savings.
    #[serde(skip)]
    pub model: MemoryModel,
    /// What tells that two addresses lead to the same keys: each shard's primary, id and replication id, with the
    /// database if only one was read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holdings: Vec<(String, Option<u32>)>,
}

/// So many `keys` were drawn at random, `of_keys` in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// How many keys were drawn.
    pub keys: u64,
    /// How many keys there are in all.
    pub of_keys: u64,
    /// Whether a key could be drawn twice.
    pub with_replacement: bool,
}

impl Sample {
    /// The sources of one report are all sampled at the same rate, or not at all.
    pub fn of(sources: &[Source]) -> Option<Self> {
        sources.iter().filter_map(|source| source.sample).reduce(Self::and)
    }

    /// The two samples taken as one.
    pub fn and(self, other: Self) -> Self {
        Self {
            keys: self.keys.saturating_add(other.keys),
            of_keys: self.of_keys.saturating_add(other.of_keys),
            with_replacement: self.with_replacement || other.with_replacement,
        }
    }

    /// How many keys each drawn one stands for.
    pub fn weight(self) -> f64 {
        self.of_keys as f64 / self.keys.max(1) as f64
    }

    /// Scales a figure from the sample up to all keys.
    pub fn estimate(self, in_sample: u64) -> u64 {
        (in_sample as f64 * self.weight()).round() as u64
    }
}

/// It holds the true figure 95 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower bound.
    pub low: u64,
    /// The upper bound.
    pub high: u64,
}

/// The 95% intervals of figures that were estimated from a sample.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intervals {
    /// The interval of the number of keys.
    pub keys: Interval,
    /// The interval of their memory.
    pub memory: Option<Interval>,
    /// The interval of the number with no TTL.
    pub no_ttl: Interval,
}

/// The sums over all keys of a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// How many keys there are.
    pub keys: u64,
    /// Their memory in bytes, if it is known for all of them.
    pub memory: Option<u64>,
    /// How many of them have no TTL.
    pub no_ttl: u64,
    /// Keys whose time had passed. They count nowhere else. SCAN hides them, so a scan does not know.
    pub expired: Option<u64>,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
}

/// The figures of one family, of one of its old names, or of another env's keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Family {
    /// The family's name.
    pub name: String,
    /// The pattern of its names, as a schema writes it.
    pub pattern: String,
    /// Whether it is a family of the schema under its current name.
    pub declared: bool,
    /// How the schema regards its keys.
    pub standing: Standing,
    /// The preset that it comes from.
    pub preset: Option<String>,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// The family's role, such as `cache` or `lock`.
    pub role: Option<String>,
    /// What the family is for, in the schema's words.
    pub description: Option<String>,
    /// As in the schema, for declared families.
    pub ttl_policy: Option<String>,
    /// The most that may be added to the TTL at random, in milliseconds.
    pub jitter_ms: u64,
    /// How many keys there are.
    pub keys: u64,
    /// Their memory in bytes, if it is known for all of them.
    pub memory: Option<u64>,
    /// How many of them have no TTL.
    pub no_ttl: u64,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intervals: Option<Intervals>,
    /// In a joined report: its share on each instance that has any of its keys, the largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instances: Vec<Share>,
    /// Keys of each type.
    pub types: BTreeMap<String, u64>,
    /// Of the keys that have a TTL.
    pub time_left: Option<TimeLeft>,
    /// The bursts in which many of its keys expire at once, the highest first.
    pub storms: Vec<Storm>,
    /// The lines of the application that write its keys, as `path:line`. Empty unless the code was read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub written_at: Vec<String>,
    /// A few of its names, masked.
    pub examples: Vec<String>,
}

/// The distribution of the time that a family's keys have left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeLeft {
    /// The least time left, in milliseconds.
    pub min_ms: u64,
    /// To within an eighth.
    pub median_ms: u64,
    /// The most time left, in milliseconds.
    pub max_ms: u64,
    /// The expiry forecast. Empty buckets are left out.
    pub buckets: Vec<TtlBucket>,
}

/// Keys that expire from `from_s` up to `to_s` seconds from now.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TtlBucket {
    /// The start of the span, which is included.
    pub from_s: u64,
    /// The end of the span, which is not included.
    pub to_s: u64,
    /// How many keys there are.
    pub keys: u64,
}

impl TtlBucket {
    /// The time left that this share of the buckets' keys does not exceed, taking each bucket to be evenly filled.
    pub(crate) fn quantile_ms(buckets: &[Self], share: f64) -> Option<u64> {
        let mut rank = buckets.iter().map(|bucket| bucket.keys as f64).sum::<f64>() * share;
        buckets.iter().find_map(|bucket| {
            let within = rank / bucket.keys as f64;
            rank -= bucket.keys as f64;
            let seconds = bucket.from_s as f64 + within * bucket.to_s.saturating_sub(bucket.from_s) as f64;
            (within <= 1.0).then_some((seconds * 1000.0) as u64)
        })
    }
}

/// Keys that expire from `start_ms` up to `end_ms`, in Unix time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storm {
    /// The start of the burst.
    pub start_ms: i64,
    /// The end of the burst.
    pub end_ms: i64,
    /// How many keys there are.
    pub keys: u64,
    /// The refills that it asks for, over its worst ten seconds or its whole length if that is shorter.
    pub peak_per_second: u64,
}

/// One way in which a family or a server breaks a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The rule's name.
    pub rule: String,
    /// How serious it is.
    pub severity: Level,
    /// The name of an entry of `families`. `None` for a finding about a server.
    pub family: Option<String>,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// In a joined report: the instance that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// How many keys it is about or, for a server, how many events.
    pub count: u64,
    /// For a sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count_interval: Option<Interval>,
    /// The memory of those keys in bytes, if it is known.
    pub memory: Option<u64>,
    /// What is wrong, in a line.
    pub message: String,
    /// A few of the keys' names, masked.
    pub examples: Vec<String>,
    /// The edit that mends it, in words.
    pub remedy: String,
    /// What to run next, quoted for a POSIX shell, or for PowerShell if the audit ran on Windows.
    pub command: Option<String>,
    /// Against a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trend: Option<Trend>,
}

/// A rule that could not be checked in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotChecked {
    /// The rule's name.
    pub rule: String,
    /// What was missing.
    pub reason: String,
}

/// One of the keys with the most memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BigKey {
    /// The key's name, masked.
    pub key: String,
    /// In a joined report: the instance that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// The number of the key's database.
    pub db: u32,
    /// The family that it was counted in.
    pub family: Option<String>,
    /// What TYPE answers.
    #[serde(rename = "type")]
    pub value_type: String,
    /// The bytes of a string, or the elements of a collection.
    pub len: Option<u64>,
    /// Its memory in bytes.
    pub memory: u64,
}

/// The totals for each owner, or for each value of a parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    /// `owner`, or the parameter's name.
    pub by: String,
    /// The most memory first, and then any rows for the rest.
    pub rows: Vec<BreakdownRow>,
    /// False if there were too many values to track, so that `(others)` may hide a large one.
    pub exact: bool,
}

/// The totals for one owner or one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreakdownRow {
    /// The owner or the value, masked; or `(none)` or `(others)`.
    pub value: String,
    /// How many keys there are.
    pub keys: u64,
    /// Their memory in bytes, if it is known for all of them.
    pub memory: Option<u64>,
    /// How many of them have no TTL.
    pub no_ttl: u64,
    /// Against a baseline that has the same breakdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<RowGrowth>,
}

/// What a row of a breakdown has gained since the baseline. A loss is negative.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowGrowth {
    /// In keys.
    pub keys: i64,
    /// In bytes.
    pub memory: Option<i64>,
}

/// How much of an application's code was understood.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeRead {
    /// How many source files were read.
    pub files: u64,
    /// How many calls may write keys whose names could not be worked out.
    pub unresolved_writes: u64,
}
