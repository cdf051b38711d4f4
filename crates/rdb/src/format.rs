//! What each type byte means in each server's format.

use keyward_core::ValueType;

use crate::packed::Layout;

/// The newest versions whose every record is known.
const NEWEST_REDIS: u16 = 15;
const NEWEST_VALKEY: u16 = 81;
/// Valkey numbers its own formats from here, to keep clear of Redis's.
const FIRST_VALKEY: u16 = 80;
/// KeyDB and Dragonfly write the header of Redis 6, whatever they add to it.
const FORKED_VERSION: u16 = 9;

// The commonest types, which the reader tests for before it looks up a form.
pub(crate) const STRING: u8 = 0;
pub(crate) const HASH_LISTPACK: u8 = 16;
pub(crate) const QUICKLIST: u8 = 18;
pub(crate) const SET_LISTPACK: u8 = 20;

/// Whose table of type bytes and opcodes applies. The servers agree on types up to 21.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// Also KeyDB, whose one type of its own has a number that Redis does not use.
    Redis,
    Valkey,
    Dragonfly,
}

#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub dialect: Dialect,
    pub version: u16,
}

/// How a value is laid out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    String,
    /// A count, then each element as a string.
    List,
    Set,
    SortedSet(Scores),
    Hash(FieldTtls),
    /// One string that holds all elements.
    PackedList,
    PackedSet(Layout),
    PackedSortedSet(Layout),
    PackedHash(Layout),
    /// A listpack of fields, values and TTLs. Released servers put the earliest expiry before it.
    PackedHashWithTtls {
        has_earliest: bool,
    },
    /// A chain of packed nodes.
    Quicklist(Layout),
    /// The values of a hash whose field names are shared. A dump refers to the names, and a DUMP payload includes them.
    TemplateHash {
        is_packed: bool,
        has_names: bool,
    },
    /// Each revision of the layout, from 1 to 5, adds to the one before.
    Stream(u8),
    Array,
    PathHash,
    Module,
    DragonflySet,
    DragonflyJson,
    Sketch(Sketch),
    KeyDbCron,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scores {
    Text,
    Binary,
}

/// Where and how a hash stores the expiry of each field.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FieldTtls {
    None,
    /// Before the field, as a Unix time. Only the previews of Redis 7.4 wrote this.
    Absolute,
    /// Before the field, counted from the earliest expiry, which opens the hash.
    Relative,
    /// After the value, as eight bytes.
    Valkey,
    /// After the value, as decimal text.
    Dragonfly,
}

/// Dragonfly's built-in probabilistic types.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sketch {
    Bloom,
    ChunkedBloom,
    CountMin,
    TopK,
    Cuckoo,
}

impl Format {
    /// The format of a DUMP payload, which has a version but no header to name its server.
    pub fn of_payload(version: u16, type_byte: u8) -> Self {
        let dialect = match (version, type_byte) {
            (FIRST_VALKEY.., _) => Dialect::Valkey,
            (FORKED_VERSION, 30..=37) => Dialect::Dragonfly,
            _ => Dialect::Redis,
        };
        Self { dialect, version }
    }

    /// Whether some server has written this version, or could in future.
    pub fn is_possible(self) -> bool {
        self.version >= if self.dialect == Dialect::Valkey { FIRST_VALKEY } else { 1 }
    }

    /// Whether the version is past those whose every record is known.
    pub fn is_newer(self) -> bool {
        self.version > if self.dialect == Dialect::Valkey { NEWEST_VALKEY } else { NEWEST_REDIS }
    }

    /// Whether hashes may share their field names, as from Redis 8.10.
    pub fn has_templates(self) -> bool {
        self.dialect == Dialect::Redis && self.version >= 15
    }

    /// Whether this is what Valkey writes from 9.2.
    pub fn has_path_hashes(self) -> bool {
        self.dialect == Dialect::Valkey && self.version >= 81
    }

    /// One bit for each type byte below 64 that has a form. Testing a bit is quicker than a branch on the type.
    pub fn type_mask(self) -> u64 {
        (0..64).filter(|&byte| self.form(byte).is_some()).fold(0, |mask, byte| mask | 1 << byte)
    }

    /// `None` for an opcode, and for a byte that this format does not use.
    #[inline]
    pub fn form(self, type_byte: u8) -> Option<Form> {
        Some(match (type_byte, self.dialect) {
            (STRING, _) => Form::String,
            (1, _) => Form::List,
            (2, _) => Form::Set,
            (3, _) => Form::SortedSet(Scores::Text),
            (4, _) => Form::Hash(FieldTtls::None),
            (5, _) => Form::SortedSet(Scores::Binary),
            (7, _) => Form::Module,
            (9, _) => Form::PackedHash(Layout::Zipmap),
            (10, _) => Form::PackedList,
            (11, _) => Form::PackedSet(Layout::Intset),
            (12, _) => Form::PackedSortedSet(Layout::Ziplist),
            (13, _) => Form::PackedHash(Layout::Ziplist),
            (14, _) => Form::Quicklist(Layout::Ziplist),
            (15, _) => Form::Stream(1),
            (HASH_LISTPACK, _) => Form::PackedHash(Layout::Listpack),
            (17, _) => Form::PackedSortedSet(Layout::Listpack),
            (QUICKLIST, _) => Form::Quicklist(Layout::Listpack),
            (19, _) => Form::Stream(2),
            (SET_LISTPACK, _) => Form::PackedSet(Layout::Listpack),
            (21, _) => Form::Stream(3),

            (22, Dialect::Redis) => Form::Hash(FieldTtls::Absolute),
            (23, Dialect::Redis) => Form::PackedHashWithTtls { has_earliest: false },
            (24, Dialect::Redis) => Form::Hash(FieldTtls::Relative),
            (25, Dialect::Redis) => Form::PackedHashWithTtls { has_earliest: true },
            (26, Dialect::Redis) => Form::Stream(4),
            (27, Dialect::Redis) => Form::Stream(5),
            (28, Dialect::Redis) => Form::Array,
            (29, _) if self.has_templates() => Form::TemplateHash { is_packed: true, has_names: true },
            (30, _) if self.has_templates() => Form::TemplateHash { is_packed: true, has_names: false },
            (31, _) if self.has_templates() => Form::TemplateHash { is_packed: false, has_names: true },
            (32, _) if self.has_templates() => Form::TemplateHash { is_packed: false, has_names: false },
            (64, Dialect::Redis) if self.version == FORKED_VERSION => Form::KeyDbCron,

            (22, Dialect::Valkey) => Form::Hash(FieldTtls::Valkey),
            (23, _) if self.has_path_hashes() => Form::PathHash,

            (30, Dialect::Dragonfly) => Form::DragonflyJson,
            (31, Dialect::Dragonfly) => Form::Hash(FieldTtls::Dragonfly),
            (32, Dialect::Dragonfly) => Form::DragonflySet,
            (33, Dialect::Dragonfly) => Form::Sketch(Sketch::Bloom),
            (34, Dialect::Dragonfly) => Form::Sketch(Sketch::ChunkedBloom),
            (35, Dialect::Dragonfly) => Form::Sketch(Sketch::CountMin),
            (36, Dialect::Dragonfly) => Form::Sketch(Sketch::TopK),
            (37, Dialect::Dragonfly) => Form::Sketch(Sketch::Cuckoo),
            _ => return None,
        })
    }
}

impl Form {
    /// What `TYPE` answers. It is unknown for a module's value, which opens with its own name, and for a KeyDB job.
    pub fn value_type(self) -> ValueType {
        match self {
            Self::String => ValueType::String,
            Self::List | Self::PackedList | Self::Quicklist(_) => ValueType::List,
            Self::Set | Self::PackedSet(_) | Self::DragonflySet => ValueType::Set,
            Self::SortedSet(_) | Self::PackedSortedSet(_) => ValueType::ZSet,
            Self::Hash(_) | Self::PackedHash(_) | Self::PackedHashWithTtls { .. } | Self::TemplateHash { .. } => {
                ValueType::Hash
            }
            Self::Stream(_) => ValueType::Stream,
            Self::Array => ValueType::Array,
            Self::PathHash => ValueType::PathHash,
            // Dragonfly answers with the names of the Redis modules that it imitates.
            Self::DragonflyJson => ValueType::from_name(b"ReJSON-RL"),
            Self::Sketch(Sketch::Bloom | Sketch::ChunkedBloom) => ValueType::from_name(b"MBbloom--"),
            Self::Sketch(Sketch::CountMin) => ValueType::from_name(b"CMSk-TYPE"),
            Self::Sketch(Sketch::TopK) => ValueType::from_name(b"TopK-TYPE"),
            Self::Sketch(Sketch::Cuckoo) => ValueType::from_name(b"MBbloomCF"),
            Self::Module | Self::KeyDbCron => ValueType::Unknown,
        }
    }

    /// Whether the stored bytes may be offered to `RESTORE`. A reference to a template means nothing outside its
    /// dump, and Redis would take Dragonfly's numbers for hashes and sets with TTLs to mean template hashes.
    pub fn can_be_payload(self) -> bool {
        !matches!(
            self,
            Self::TemplateHash { has_names: false, .. } | Self::Hash(FieldTtls::Dragonfly) | Self::DragonflySet
        )
    }
}
