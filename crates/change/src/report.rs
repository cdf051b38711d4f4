//! A plan, or what came of one. Its names are masked, and it holds no values.

use std::collections::BTreeMap;

use serde::Serialize;

/// The plan of a change or an undo, or what came of it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The version of its JSON form.
    pub format: u32,
    /// The name of the command, such as `purge`.
    pub command: &'static str,
    /// False for a plan.
    pub applied: bool,
    /// Whether it ran to its end.
    pub complete: bool,
    /// What stopped it.
    pub failure: Option<String>,
    /// The server's address, without credentials.
    pub address: String,
    /// The env that it was for.
    pub env: Option<String>,
    /// The path of the journal, if there is one.
    pub journal: Option<String>,
    /// The sums over all families.
    pub totals: Totals,
    /// How many keys change in each database.
    pub databases: BTreeMap<u32, u64>,
    /// The most keys first.
    pub changes: Vec<Group<Verb>>,
    /// The keys that were not changed, by family and reason.
    pub left: Vec<Group<Reason>>,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

/// The sums of a plan or its result.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    /// In a plan, the keys that would be.
    pub changed: u64,
    /// The memory of the changed keys in bytes, if it is known.
    pub memory: Option<u64>,
    /// The keys that were left for a reason that [`is_skip`](Reason::is_skip).
    pub skipped: u64,
    /// In a plan, the keys whose values would be written to the journal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values_to_save: Option<u64>,
    /// The keys that get a shorter life with no value saved, since they are too large. Undo can't revive them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub too_large_to_save: Option<u64>,
}

/// The keys of one family that had one outcome.
#[derive(Clone, Debug, Serialize)]
pub struct Group<What> {
    /// What was done to them, or why nothing was.
    pub what: What,
    /// `None` for keys that the schema lacks.
    pub family: Option<String>,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// How many keys there are.
    pub keys: u64,
    /// Their memory in bytes, if it is known for all of them.
    pub memory: Option<u64>,
    /// For a change of TTLs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_left: Option<TtlChange>,
    /// A few of them.
    pub examples: Vec<Example>,
}

/// The time that some keys have left, before and after a change. `None` stands for no TTL.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TtlChange {
    /// The time left before the change.
    pub before: Option<Span>,
    /// The time left after it.
    pub after: Option<Span>,
    /// The family's `ttl` and `jitter`, as in the schema.
    pub policy: Option<String>,
}

/// The shortest and the longest of some durations.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Span {
    /// The shortest, in milliseconds.
    pub min_ms: u64,
    /// The longest, in milliseconds.
    pub max_ms: u64,
}

/// One key of a plan, with where it goes if it is renamed.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    /// The number of the key's database.
    pub db: u32,
    /// The key's name, masked.
    pub key: String,
    /// Its new database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_db: Option<u32>,
    /// Its new name, masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

/// What is done to a key, as a report puts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    /// The key is deleted.
    Delete,
    /// The key gets a new name or database.
    Rename,
    /// A key with no TTL gets one.
    AddTtl,
    /// A TTL that is too long is cut.
    ShortenTtl,
    /// A key that should never expire loses its TTL.
    RemoveTtl,
    /// A TTL is moved later at random, out of an expiry storm.
    SpreadTtl,
    /// The key is brought back, from a backup or by an undo from the journal.
    Restore,
    /// A restore puts the backup's value in the place of another.
    Overwrite,
    /// An undo puts the earlier TTL back.
    ResetTtl,
}

/// Why a key was left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Both names were written during a move, so the earlier value is only in the journal.
    OnlyInJournal,
    /// The server did not confirm the change.
    Unconfirmed,
    /// It is gone, and a client may have deleted it on purpose.
    MayBeDeleted,
    /// Its new name is taken.
    TargetExists,
    /// Another selected key has or wants its new name.
    SharedTarget,
    /// Its new name would not fit the pattern, or would be another env's.
    BadTarget,
    /// It is a lock, a queue or data, and its family was not named.
    GuardedRole,
    /// It was not selected, though its name holds the value of `--where`.
    NearMiss,
    /// It may belong to another env on the same server.
    SharedServer,
    /// It takes so much memory that reading it would stall the server.
    TooLarge,
    /// It has so many elements that reading it would stall the server.
    TooManyElements,
    /// Its size is unknown, since MEMORY USAGE is not allowed.
    SizeUnknown,
    /// The server would evict keys to make room for its value.
    NoRoom,
    /// Its value is longer than the server takes in a RESTORE.
    TooLargeToRestore,
    /// The server's RESTORE does not accept its value.
    ValueRefused,
    /// The server lacks the key's type, or a feature that its value uses.
    CannotHold,
    /// A restore was given its exact name, and the backup has no such key.
    NotInBackup,
    /// The server lacks the key's database.
    NoDatabase,
    /// The user may not run the commands that handle a value in pieces.
    PiecesRefused,
    /// It was written again each time before the change could be made.
    KeptChanging,
    /// It is not of its family's type.
    WrongType,
    /// Its family requires a TTL, but declares no duration.
    NoDuration,
    /// It is in an expiry storm, but its family declares no jitter.
    NoJitter,
    /// It has been written since the change, so an undo must not overwrite it.
    WrittenSince,
    /// It is another env's.
    OtherEnv,
    /// In the backup, it is not in the database that the address names.
    OtherDatabase,
    /// Its name is in the new form already.
    AlreadyRenamed,
    /// It is as in the backup, or an earlier run with this journal has restored it.
    AlreadyRestored,
    /// It no longer met the criteria when its turn came.
    NoLongerSelected,
    /// Another client deleted it, or it expired.
    Gone,
    /// Its old deadline has passed meanwhile.
    Expired,
    /// It is already as it was before the change.
    AsBefore,
}

impl Reason {
    /// Whether some of the job is left undone for it.
    pub fn is_skip(self) -> bool {
        !matches!(
            self,
            Self::OtherEnv
                | Self::OtherDatabase
                | Self::AlreadyRenamed
                | Self::AlreadyRestored
                | Self::NoLongerSelected
                | Self::Gone
                | Self::Expired
                | Self::AsBefore
        )
    }
}
