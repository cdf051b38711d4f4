//! The pieces in which a decoded value is handed over.

use std::fmt;

use keyward_core::ValueType;

/// One part of a decoded value. A value comes as a sequence of these, so that it is never whole in memory.
///
/// The sequence depends only on the value's type, not on its encoding or its server. Below, a name in *italics* is one
/// string with that [`Role`], which is one [`Piece::Text`] or, if it is long, several. Square brackets mark what may be
/// missing.
///
/// | Type | Pieces |
/// |---|---|
/// | String | *String* |
/// | List | For each item from the head: *Item* |
/// | Set | For each member: *Member* \[`Expiry`\] |
/// | Sorted set | For each member: *Member* `Score` |
/// | Hash | For each field: *Field* *Value* \[`Expiry`\] |
/// | Array | \[`ArrayCursor`\], then for each element by index: `ArrayIndex` *Item* |
/// | Path hash | For each path: *Path*, then for each of its fields: *Field* *Value* |
/// | Dragonfly's JSON | *Json* |
/// | A module's value, and the like | `Opaque` |
///
/// A stream has these parts, in this order:
///
/// 1. For each entry by id: `StreamEntry`, then for each of its fields: *Field* *Value*.
/// 2. `StreamState`.
/// 3. For each group: *Group* `GroupState`; a `Pending` for each unacknowledged entry; for each consumer, *Consumer*
///    `ConsumerState` and an `Owned` for each pending entry that it holds; a `Released` for each that nobody holds.
/// 4. From Redis 8.6: `IdempotencySettings`; for each producer, *Producer* and then any number of *MessageId* `AddedAs`;
///    `IdempotencyCounts`.
///
/// KeyDB stores the TTLs of `EXPIREMEMBER` apart, so there a collection may end with pairs of *ExpiringMember* `Expiry`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    /// A string, or a part of a long one.
    Text(Text<'a>),
    /// The exact score of the member before it. It may be infinite or a negative zero, but is never NaN.
    Score(f64),
    /// When the field or member before it expires, in Unix milliseconds. That may have passed.
    Expiry(i64),
    /// The index that `ARINSERT` last wrote to. `ARNEXT` answers with one more.
    ArrayCursor(u64),
    /// The index of the array element that follows.
    ArrayIndex(u64),
    /// The start of a stream entry. Deleted entries are left out.
    StreamEntry {
        /// The id that `XADD` gave it.
        id: StreamId,
        /// How many fields follow, so that a command's length is known before its arguments.
        fields: u64,
    },
    /// The counters that `XSETID` sets. They can't be worked out from the entries, since some may have been deleted.
    StreamState {
        /// The highest id ever added.
        last_id: StreamId,
        /// How many entries were ever added. Servers before Redis 7.0 don't store it.
        entries_added: Option<u64>,
        /// The highest id that `XDEL` removed, or `0-0`. Servers before Redis 7.0 don't store it.
        max_deleted_id: Option<StreamId>,
    },
    /// How far the consumer group that was just named has read.
    GroupState {
        /// The id after which `XREADGROUP` goes on.
        last_delivered_id: StreamId,
        /// The `ENTRIESREAD` of `XGROUP CREATE`, if the server knew it.
        entries_read: Option<u64>,
    },
    /// An entry that was delivered to the group and not acknowledged. An `Owned` names its consumer later, so a
    /// caller that needs both at once has to keep these for one group.
    Pending {
        /// The entry's id. The entry itself may have been deleted.
        id: StreamId,
        /// When it was last delivered, in Unix milliseconds.
        delivered_at_ms: i64,
        /// How often it was delivered.
        deliveries: u64,
    },
    /// The times of the consumer that was just named, which tell a dead consumer from a live one.
    ConsumerState {
        /// When it last tried to read or claim, in Unix milliseconds.
        seen_at_ms: i64,
        /// When it last got an entry. It is missing if it never did, and before Redis 7.2.
        active_at_ms: Option<i64>,
    },
    /// A pending entry that the current consumer holds.
    Owned(StreamId),
    /// A pending entry that `XNACK` gave back to the group.
    Released(StreamId),
    /// How long a stream remembers its producers' message ids, as set by `XCFGSET`.
    IdempotencySettings {
        /// How long an id is kept.
        seconds: u64,
        /// The most ids that are kept for one producer.
        max_ids: u64,
    },
    /// The stream entry that the message just named was added as.
    AddedAs(StreamId),
    /// The statistics of idempotent adds that `XINFO STREAM` shows.
    IdempotencyCounts {
        /// How many entries were added with a message id.
        added: u64,
        /// How many adds were refused as repeats.
        duplicates: u64,
    },
    /// A value that only its own server or module can interpret, so it can be copied only as a payload.
    Opaque(ValueType),
}

/// A string, or one part of a string that is longer than [`MAX_TEXT_LEN`](crate::MAX_TEXT_LEN).
///
/// Compressed strings come inflated, and numbers as their decimal text. An empty string is one empty part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    /// What the string is to its value.
    pub role: Role,
    /// This part's bytes, borrowed from the reader.
    pub bytes: &'a [u8],
    /// How many bytes of the string came in earlier parts.
    pub offset: u64,
    /// The length of the whole string, so that it can be announced before it is sent. Damage can make it absurd, so
    /// don't allocate by it.
    pub len: u64,
}

impl Text<'_> {
    /// Whether this part opens its string.
    pub fn is_first(&self) -> bool {
        self.offset == 0
    }

    /// Whether this part ends its string.
    pub fn is_last(&self) -> bool {
        self.offset + self.bytes.len() as u64 == self.len
    }
}

/// What a string is to the value that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The whole value of a string key.
    String,
    /// An element of a list or an array.
    ///
    /// An array stores some elements as floats, which are printed again here. One of 16 digits or more is the same
    /// number, but may rarely end in another digit than the server prints. A payload is always exact.
    Item,
    /// A member of a set or a sorted set.
    Member,
    /// The name of a field in a hash, a stream entry or a path.
    Field,
    /// The value of the field before it.
    Value,
    /// The name of a stream's consumer group.
    Group,
    /// The name of a consumer in the current group.
    Consumer,
    /// The name of a producer that adds to a stream idempotently.
    Producer,
    /// The id that the current producer gave to one of its messages.
    MessageId,
    /// A path in a Valkey path hash.
    Path,
    /// A whole JSON document, as Dragonfly stores it.
    Json,
    /// A field or member that came earlier, named again by KeyDB to give it a TTL.
    ExpiringMember,
}

/// The id of a stream entry. It is ordered and displayed as servers do it: `1700000000000-0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    /// The part before the dash, usually a Unix time in milliseconds.
    pub ms: u64,
    /// The part after the dash, which tells apart the entries of one millisecond.
    pub sequence: u64,
}

impl StreamId {
    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        let both = u128::from_be_bytes(bytes);
        Self { ms: (both >> 64) as u64, sequence: both as u64 }
    }
}

impl fmt::Display for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.sequence)
    }
}
