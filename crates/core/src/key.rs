//! What is known of one key, in the words that servers use.

use std::cmp::Ordering;
use std::fmt;
use std::sync::OnceLock;

/// One key with its measurements, but not its value. The name is borrowed, so that nothing is allocated for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    /// The number of its database.
    pub db: u32,
    /// Its name, which may be any bytes.
    pub name: &'a [u8],
    /// What `TYPE` answers.
    pub value_type: ValueType,
    /// What `OBJECT ENCODING` answers.
    pub encoding: Encoding,
    /// When it expires, in Unix milliseconds. That may have passed, even when the dump was written.
    pub expire_at_ms: Option<i64>,
    /// The bytes of a string, or the elements of a collection. It is unknown for most module values.
    pub len: Option<u64>,
    /// What `MEMORY USAGE key SAMPLES 0` answers. From a dump it is an estimate, and unknown for Dragonfly and KeyDB.
    pub memory: Option<u64>,
    /// How long it has gone unused. A dump records that only under an LRU eviction policy.
    pub idle_seconds: Option<u32>,
    /// Its logarithmic access counter. A dump records that only under an LFU eviction policy.
    pub frequency: Option<u8>,
    /// Whether some field of this hash, or member of this set, has a TTL of its own.
    pub fields_with_ttl: bool,
}

impl<'a> Key<'a> {
    /// A key in database 0 with no TTL, of which only the name and the type are known.
    pub fn named(name: &'a [u8], value_type: ValueType) -> Self {
        Self {
            db: 0,
            name,
            value_type,
            encoding: Encoding::Unknown,
            expire_at_ms: None,
            len: None,
            memory: None,
            idle_seconds: None,
            frequency: None,
            fields_with_ttl: false,
        }
    }

    /// Whether its TTL had run out at this time, in Unix milliseconds.
    #[inline]
    pub fn has_expired(&self, now_ms: i64) -> bool {
        self.expire_at_ms.unwrap_or(i64::MAX) <= now_ms
    }
}

/// The kind of value that a key holds: the answer to `TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValueType {
    /// A string. Bitmaps and HyperLogLogs are strings too.
    String,
    /// A list.
    List,
    /// A set.
    Set,
    /// A sorted set. Geospatial indexes are sorted sets too.
    ZSet,
    /// A hash.
    Hash,
    /// A stream.
    Stream,
    /// A sparse array, from Redis 8.8.
    Array,
    /// A tree of paths that each hold fields, from Valkey 9.2.
    PathHash,
    /// A type that Redis itself lacks: a module's, or one that another server has built in, such as Kvrocks's `bitmap`.
    Module(ModuleName),
    /// The server was not asked, or the type has no name, as for a job of `KEYDB.CRON`.
    Unknown,
}

impl ValueType {
    /// The name that `TYPE` answers with.
    #[inline]
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Set => "set",
            Self::ZSet => "zset",
            Self::Hash => "hash",
            Self::Stream => "stream",
            Self::Array => "array",
            Self::PathHash => "pathhash",
            Self::Module(name) => name.as_str(),
            Self::Unknown => "unknown",
        }
    }

    /// A small number that no other type has in this process, for indexing a table.
    #[inline]
    pub fn number(self) -> usize {
        // Two steps, each of which compiles without a branch.
        let variant = match self {
            Self::String => 0,
            Self::List => 1,
            Self::Set => 2,
            Self::ZSet => 3,
            Self::Hash => 4,
            Self::Stream => 5,
            Self::Array => 6,
            Self::PathHash => 7,
            Self::Module(_) => 8,
            Self::Unknown => 9,
        };
        variant + if let Self::Module(name) = self { 2 + usize::from(name.0) } else { 0 }
    }

    /// Parses a reply to `TYPE`. `none`, the reply for a missing key, is [`Self::Unknown`].
    pub fn from_name(name: &[u8]) -> Self {
        [Self::String, Self::Hash, Self::List, Self::Set, Self::ZSet, Self::Stream, Self::Array, Self::PathHash]
            .into_iter()
            .find(|known| known.as_str().as_bytes() == name)
            .or_else(|| ModuleName::new(name).map(Self::Module))
            .unwrap_or(Self::Unknown)
    }

    /// What Redis calls the type of this name. Kvrocks has names of its own for some, and a schema uses Redis's.
    pub fn name_in_redis(name: &str) -> &str {
        match name {
            "bitmap" | "hyperloglog" => "string",
            "timeseries" => "TSDB-TYPE",
            _ => name,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The name of a type that Redis itself lacks, such as `ReJSON-RL` or `bitmap`.
///
/// It is an index into the names met so far, since every key carries a type and is copied and compared many times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleName(u16);

/// The names of such types, in the order in which they were met.
static MODULE_NAMES: [OnceLock<Box<str>>; 4096] = [const { OnceLock::new() }; 4096];

impl ModuleName {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    const MAX_BYTES: usize = 64;

    fn new(name: &[u8]) -> Option<Self> {
        let is_word = name.len() <= Self::MAX_BYTES && name.iter().all(|byte| Self::ALPHABET.contains(byte));
        Self::listed(str::from_utf8(name).ok().filter(|text| is_word && !matches!(*text, "" | "none" | "unknown"))?)
    }

    /// The name in the id that a dump gives a module type. An id holds six bits for each of nine characters, then ten
    /// bits of version. `None` if too many names have been met.
    pub fn from_id(id: u64) -> Option<Self> {
        let name: [u8; 9] = std::array::from_fn(|index| Self::ALPHABET[(id >> (58 - 6 * index)) as usize % 64]);
        Self::listed(str::from_utf8(&name).expect("the alphabet is ASCII"))
    }

    fn listed(name: &str) -> Option<Self> {
        let index = MODULE_NAMES.iter().position(|listed| **listed.get_or_init(|| name.into()) == *name)?;
        Some(Self(index as u16))
    }

    /// The name as text.
    pub fn as_str(&self) -> &'static str {
        MODULE_NAMES[usize::from(self.0)].get().expect("the name was listed")
    }
}

/// By the text, so that the order doesn't depend on which thread met a name first.
impl Ord for ModuleName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for ModuleName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// How a server lays a value out: the answer to `OBJECT ENCODING`. Packed layouts take far less memory than the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Encoding {
    /// A string that is held as a 64-bit number.
    Int,
    /// A short string, in one allocation with its object.
    Embstr,
    /// A string in an allocation of its own, or a module's value.
    Raw,
    /// A small collection packed into one allocation, from Redis 7.0.
    Listpack,
    /// A packed hash that also holds its fields' TTLs.
    ListpackEx,
    /// A small collection packed into one allocation, before Redis 7.0.
    Ziplist,
    /// A small set of whole numbers, packed in order.
    Intset,
    /// A list as a chain of packed nodes.
    Quicklist,
    /// A hash or set with an allocation for each element.
    Hashtable,
    /// A sorted set with an allocation for each member.
    Skiplist,
    /// The only layout of a stream.
    Stream,
    /// The only layout of an array.
    SlicedArray,
    /// A hash whose field names are shared with others, and whose values are packed. From Redis 8.10.
    TemplateListpack,
    /// A hash whose field names are shared with others, with an allocation for each value. From Redis 8.10.
    TemplateArray,
    /// The only layout of a path hash.
    PathHash,
    /// The server was not asked, or the dump is Dragonfly's or KeyDB's.
    Unknown,
}

impl Encoding {
    /// The name that `OBJECT ENCODING` answers with.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Embstr => "embstr",
            Self::Raw => "raw",
            Self::Listpack => "listpack",
            Self::ListpackEx => "listpackex",
            Self::Ziplist => "ziplist",
            Self::Intset => "intset",
            Self::Quicklist => "quicklist",
            Self::Hashtable => "hashtable",
            Self::Skiplist => "skiplist",
            Self::Stream => "stream",
            Self::SlicedArray => "sliced-array",
            Self::TemplateListpack => "template-listpack",
            Self::TemplateArray => "template-array",
            Self::PathHash => "pathhash",
            Self::Unknown => "unknown",
        }
    }

    /// Parses a reply to `OBJECT ENCODING`.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        use Encoding::*;
        [Int, Embstr, Raw, Listpack, ListpackEx, Ziplist, Intset, Quicklist, Hashtable, Skiplist, Stream, SlicedArray]
            .into_iter()
            .chain([TemplateListpack, TemplateArray, PathHash])
            .find(|known| known.as_str().as_bytes() == name)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
