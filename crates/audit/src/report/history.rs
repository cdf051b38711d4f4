//! The trends in a report, as plain data.

use serde::{Deserialize, Serialize};

/// How the instances of a report have changed, by the reports in a `--history` folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// When each point of a series was measured, in order. The last is this report's.
    pub times_ms: Vec<i64>,
    /// The point that growth counts from: the last that is at least a week old, or else the first.
    pub since_ms: i64,
    /// All instances together.
    pub total: Series,
    /// The soonest to be full first, and then the most growth.
    pub instances: Vec<InstanceSeries>,
    /// The most growth first.
    pub owners: Vec<Series>,
    /// The most growth first. Of a great many, only those that changed most.
    pub families: Vec<Series>,
    /// The families that had no keys until `since_ms`, and have some now. The largest first.
    pub new: Vec<Sighting>,
    /// The families that have had keys since `since_ms`, and have none now. The largest first.
    pub vanished: Vec<Sighting>,
    /// Sentences on what was left out, such as a torn file.
    pub notes: Vec<String>,
}

/// The keys and memory of something at each of [`History::times_ms`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The instance, owner or family.
    pub name: String,
    /// `None` where it was not measured.
    pub keys: Vec<Option<u64>>,
    /// `None` where it was not measured.
    pub memory: Vec<Option<u64>>,
    /// The change in keys since [`History::since_ms`].
    pub keys_growth: Option<i64>,
    /// The change in memory since [`History::since_ms`].
    pub memory_growth: Option<i64>,
}

/// The series of an instance, and where it is heading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceSeries {
    /// Its keys and their memory.
    #[serde(flatten)]
    pub series: Series,
    /// How fast the `used_memory` of its fullest shard grows, in bytes a day.
    pub used_per_day: Option<i64>,
    /// When that meets `maxmemory` at this rate. `None` if it has no known limit, or will not within ten years.
    pub full_at_ms: Option<i64>,
}

/// A family as it was first or last seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// Its name.
    pub family: String,
    /// Its pattern.
    pub pattern: String,
    /// Its owner.
    pub owner: Option<String>,
    /// When a new family was first seen, or a vanished one last.
    pub at_ms: i64,
    /// The keys that a new family has now, or that a vanished one last had.
    pub keys: u64,
    /// Their memory.
    pub memory: Option<u64>,
}
