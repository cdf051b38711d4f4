//! Every command that this crate can send once it has logged in. None of them changes a key or a setting.

use keyward_core::ValueType;

macro_rules! commands {
    ($($command:ident = $($word:literal)+,)*) => {
        /// A command that only reads. A scan's connection can send no other.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $(#[doc = concat!("Sends", $(" `", $word, "`",)+ ".")] $command),* }

        impl Command {
            /// Its words on the wire, before any arguments.
            #[inline]
            pub fn words(self) -> &'static [&'static str] {
                match self { $(Self::$command => &[$($word),+]),* }
            }
        }
    };
}

commands! {
    Info = "INFO",
    Time = "TIME",
    Select = "SELECT",
    DbSize = "DBSIZE",
    NoTouch = "CLIENT" "NO-TOUCH" "ON",
    ClientList = "CLIENT" "LIST",
    ClusterSlots = "CLUSTER" "SLOTS",
    ClusterMyId = "CLUSTER" "MYID",
    ReadOnly = "READONLY",
    SentinelPrimary = "SENTINEL" "GET-MASTER-ADDR-BY-NAME",
    SentinelPrimaryState = "SENTINEL" "MASTER",
    SentinelReplicas = "SENTINEL" "REPLICAS",
    Scan = "SCAN",
    RandomKey = "RANDOMKEY",
    Type = "TYPE",
    TimeLeft = "PTTL",
    Deadline = "PEXPIRETIME",
    Memory = "MEMORY" "USAGE",
    Encoding = "OBJECT" "ENCODING",
    Idle = "OBJECT" "IDLETIME",
    Sharers = "OBJECT" "REFCOUNT",
    Frequency = "OBJECT" "FREQ",
    StringLength = "STRLEN",
    ListLength = "LLEN",
    SetLength = "SCARD",
    ZSetLength = "ZCARD",
    HashLength = "HLEN",
    StreamLength = "XLEN",
    ConfigGet = "CONFIG" "GET",
    Dump = "DUMP",
    StringPart = "GETRANGE",
    ListPart = "LRANGE",
    SetPart = "SSCAN",
    ZSetPart = "ZSCAN",
    HashPart = "HSCAN",
    StreamPart = "XRANGE",
    StreamEnd = "XREVRANGE",
    Groups = "XINFO" "GROUPS",
    Consumers = "XINFO" "CONSUMERS",
    Pending = "XPENDING",
    WantDiskless = "REPLCONF" "capa" "eof",
    WantDumpOnly = "REPLCONF" "rdb-only" "1",
    AnnounceVersion = "REPLCONF" "version",
    AnnouncePort = "REPLCONF" "listening-port",
    Sync = "SYNC",
}

const LENGTHS: [(ValueType, Command); 6] = [
    (ValueType::String, Command::StringLength),
    (ValueType::List, Command::ListLength),
    (ValueType::Set, Command::SetLength),
    (ValueType::ZSet, Command::ZSetLength),
    (ValueType::Hash, Command::HashLength),
    (ValueType::Stream, Command::StreamLength),
];

impl Command {
    /// The command that gives the length of a key of this type, if there is one.
    pub fn for_length_of(value_type: ValueType) -> Option<Self> {
        LENGTHS.into_iter().find(|(of, _)| *of == value_type).map(|(_, command)| command)
    }

    /// Whether it resets the key's idle time, unless CLIENT NO-TOUCH is on.
    pub(crate) fn touches(self) -> bool {
        LENGTHS.iter().any(|(_, command)| *command == self)
    }

    pub(crate) fn refused(self, reply: &[u8]) -> crate::Error {
        crate::Error::refusal(&self.words().join(" "), reply)
    }
}
