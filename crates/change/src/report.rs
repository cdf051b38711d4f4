//! A plan, or what came of one. Its names are masked, and it holds no values.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub format: u32,
    pub command: &'static str,
    /// False for a plan.
    pub applied: bool,
    pub complete: bool,
    /// What stopped it.
    pub failure: Option<String>,
    pub address: String,
    pub env: Option<String>,
    pub journal: Option<String>,
    pub totals: Totals,
    /// How many keys change in each database.
    pub databases: BTreeMap<u32, u64>,
    /// The most keys first.
    pub changes: Vec<Group<Verb>>,
    pub left: Vec<Group<Reason>>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// In a plan, the keys that would be.
    pub changed: u64,
    pub memory: Option<u64>,
    /// The keys that were left for a reason that [`is_skip`](Reason::is_skip).
    pub skipped: u64,
    /// In a plan, the keys whose values would be written to the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_to_save: Option<u64>,
}

/// The keys of one family that had one outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Group<What> {
    pub what: What,
    /// `None` for keys that the schema lacks.
    pub family: Option<String>,
    pub owner: Option<String>,
    pub keys: u64,
    pub memory: Option<u64>,
    /// For a change of TTLs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_left: Option<TtlChange>,
    pub examples: Vec<Example>,
}

/// The time that some keys have left, before and after a change. `None` stands for no TTL.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TtlChange {
    pub before: Option<Span>,
    pub after: Option<Span>,
    /// The family's `ttl` and `jitter`, as in the schema.
    pub policy: Option<String>,
}

/// The shortest and the longest of some durations.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Span {
    pub min_ms: u64,
    pub max_ms: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Example {
    pub db: u32,
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_db: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Delete,
    Rename,
    AddTtl,
    ShortenTtl,
    RemoveTtl,
    SpreadTtl,
    Restore,
    ResetTtl,
}

/// Why a key was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    OnlyInJournal,
    Unconfirmed,
    MayBeDeleted,
    TargetExists,
    SharedTarget,
    BadTarget,
    GuardedRole,
    NearMiss,
    SharedServer,
    TooLarge,
    TooManyElements,
    SizeUnknown,
    NoRoom,
    TooLargeToRestore,
    ValueRefused,
    KeptChanging,
    WrongType,
    NoDuration,
    NoJitter,
    WrittenSince,
    OtherEnv,
    AlreadyRenamed,
    NoLongerSelected,
    Gone,
    Expired,
    AsBefore,
}

impl Reason {
    /// Whether some of the job is left undone for it.
    pub fn is_skip(self) -> bool {
        !matches!(
            self,
            Self::OtherEnv
                | Self::AlreadyRenamed
                | Self::NoLongerSelected
                | Self::Gone
                | Self::Expired
                | Self::AsBefore
        )
    }
}
