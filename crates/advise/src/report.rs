//! The result of `keyward advise`, as plain data. It holds no value, and key names in it are masked.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The version of the JSON form. Fields may be added to it, with defaults.
pub const FORMAT: u32 = 1;

/// The changes that would free memory, and what the values are. `None` always means unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AdviceReport {
    /// Always [`FORMAT`].
    pub format: u32,
    /// Whether every source was read to its end. Kinds of advice may still be [left out](Self::left_out).
    pub complete: bool,
    /// The paths and addresses that were read.
    pub sources: Vec<String>,
    /// The server whose memory layout the savings are for, such as `Redis 7.4.7`.
    pub server: Option<String>,
    /// How many keys there are.
    pub keys: u64,
    /// The bytes of `used_memory` that the keys take, with the keyspace's own tables.
    pub memory: Option<u64>,
    /// The bytes freed by following all advice that is [`in_total`](Advice::in_total). Nothing counts twice.
    pub saves_together: u64,
    /// The largest saving first.
    pub advice: Vec<Advice>,
    /// The families whose values were sampled, the most memory first.
    pub values: Vec<FamilyValues>,
    /// Sentences on what could not be looked at, and why.
    pub left_out: Vec<String>,
}

/// One change, and what it would free.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// What sort of change it is.
    pub kind: Kind,
    /// The family's name, as in an audit. `None` for a change to the whole server.
    pub family: Option<String>,
    /// Who owns that family, if the schema says.
    pub owner: Option<String>,
    /// The fall in `used_memory`, in bytes, if this change alone is made.
    pub saves: u64,
    /// Whether it is part of [`AdviceReport::saves_together`]. It is not if a better change rules it out or already
    /// frees the same bytes, or if it deletes keys that are not known to be a cache.
    pub in_total: bool,
    /// The figures of the change, for a program. Their names depend on the kind.
    pub settings: BTreeMap<String, Setting>,
    /// The change, in words.
    pub how: String,
    /// What to run, quoted for a POSIX shell, if a command makes the change.
    pub command: Option<String>,
    /// What it costs in CPU or behaviour.
    pub cost: String,
}

/// The sorts of change that can be advised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Compress each value by itself.
    Compress,
    /// Raise a limit, so that a family's collections are packed.
    Listpack,
    /// Put small strings with neighbouring ids into one hash.
    Bucket,
    /// Take bytes out of the fixed text of the names.
    ShortenName,
    /// Drop the entries that every consumer group has acknowledged.
    TrimStream,
    /// Move to a newer release.
    Upgrade,
    /// Put the strings that share an id into one hash.
    MergeStrings,
    /// Destroy consumer groups that nobody reads any more, with their pending entries.
    DropGroup,
    /// Have a job queue drop its finished jobs.
    FinishedJobs,
    /// Delete keys that nobody uses.
    ColdKeys,
    /// Let a cache's keys expire sooner.
    ShortenTtl,
    /// Have the server compress the inner nodes of lists.
    CompressList,
    /// Delete keys under a retired or legacy name.
    PurgeOld,
}

impl Kind {
    /// Its name in JSON and in text.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compress => "compress",
            Self::Listpack => "listpack",
            Self::Bucket => "bucket",
            Self::ShortenName => "shorten-name",
            Self::TrimStream => "trim-stream",
            Self::Upgrade => "upgrade",
            Self::MergeStrings => "merge-strings",
            Self::DropGroup => "drop-group",
            Self::FinishedJobs => "finished-jobs",
            Self::ColdKeys => "cold-keys",
            Self::ShortenTtl => "shorten-ttl",
            Self::CompressList => "compress-list",
            Self::PurgeOld => "purge-old",
        }
    }
}

/// The value of one of [`Advice::settings`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Setting {
    /// A count, size or limit.
    Number(u64),
    /// A name or version.
    Text(String),
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// What the values of one family are, judged by a sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FamilyValues {
    /// The family's name, as in an audit.
    pub family: String,
    /// How many keys it has.
    pub keys: u64,
    /// How many of them were read.
    pub sampled: u64,
    /// The percentage of its bytes in each format, such as `JSON` or `gzip`.
    pub formats: BTreeMap<String, u8>,
    /// The bytes of a string, or of all the elements of a collection.
    pub size: Percentiles,
}

/// The spread of a size, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Percentiles {
    /// The median.
    pub p50: u64,
    /// Nine in ten are no larger.
    pub p90: u64,
    /// Ninety-nine in a hundred are no larger.
    pub p99: u64,
    /// The largest that was seen.
    pub max: u64,
}
