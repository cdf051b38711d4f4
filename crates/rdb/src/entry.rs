//! What is known of one key, in the words that servers use.

use std::fmt;

/// One key. The name is borrowed from the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub db: u32,
    pub name: &'a [u8],
    pub value_type: ValueType,
    pub encoding: Encoding,
    /// Unix time. It may have passed, even when the dump was written.
    pub expire_at_ms: Option<i64>,
    /// Bytes of a string, or elements of a collection. Unknown for most module values.
    pub len: Option<u64>,
    /// An estimate of `MEMORY USAGE key SAMPLES 0`.
    pub memory: Option<u64>,
    /// Recorded only under an LRU eviction policy.
    pub idle_seconds: Option<u32>,
    /// The logarithmic counter, recorded only under an LFU eviction policy.
    pub frequency: Option<u8>,
    /// Whether this is a hash in which some field expires.
    pub fields_with_ttl: bool,
}

/// The answer to `TYPE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValueType {
    String,
    List,
    Set,
    ZSet,
    Hash,
    Stream,
    Array,
    Module(ModuleName),
    Unknown,
}

impl ValueType {
    pub fn as_str(&self) -> &str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Set => "set",
            Self::ZSet => "zset",
            Self::Hash => "hash",
            Self::Stream => "stream",
            Self::Array => "array",
            Self::Module(name) => name.as_str(),
            Self::Unknown => "unknown",
        }
    }

    /// Parses a reply to `TYPE`. `none`, the reply for a missing key, is [`Self::Unknown`].
    pub fn from_name(name: &[u8]) -> Self {
        [Self::String, Self::Hash, Self::List, Self::Set, Self::ZSet, Self::Stream, Self::Array]
            .into_iter()
            .find(|known| known.as_str().as_bytes() == name)
            .or_else(|| ModuleName::new(name).map(Self::Module))
            .unwrap_or(Self::Unknown)
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The name of a module's type, such as `ReJSON-RL`: always nine of `A-Z a-z 0-9 - _`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleName([u8; 9]);

impl ModuleName {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

    pub fn new(name: &[u8]) -> Option<Self> {
        let name: [u8; 9] = name.try_into().ok()?;
        name.iter().all(|byte| Self::ALPHABET.contains(byte)).then_some(Self(name))
    }

    /// An id holds six bits for each character, then ten bits of version.
    pub(crate) fn from_id(id: u64) -> Self {
        Self(std::array::from_fn(|index| Self::ALPHABET[(id >> (58 - 6 * index)) as usize % 64]))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("the alphabet is ASCII")
    }
}

impl fmt::Debug for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The answer to `OBJECT ENCODING`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Encoding {
    Int,
    Embstr,
    Raw,
    Listpack,
    ListpackEx,
    Ziplist,
    Intset,
    Quicklist,
    Hashtable,
    Skiplist,
    Stream,
    SlicedArray,
    /// For live scans that did not ask. A dump never gives it.
    Unknown,
}

impl Encoding {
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
            Self::Unknown => "unknown",
        }
    }

    /// Parses a reply to `OBJECT ENCODING`.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        use Encoding::*;
        [Int, Embstr, Raw, Listpack, ListpackEx, Ziplist, Intset, Quicklist, Hashtable, Skiplist, Stream, SlicedArray]
            .into_iter()
            .find(|known| known.as_str().as_bytes() == name)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
