//! Every command that this crate can send once it has logged in. None of them changes a key or a setting.

macro_rules! commands {
    ($($command:ident = $($word:literal)+,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($command),* }

        impl Command {
            #[inline]
            pub fn words(self) -> &'static [&'static str] {
                match self { $(Self::$command => &[$($word),+]),* }
            }
        }
    };
}

commands! {
    Ping = "PING",
    Info = "INFO",
    Time = "TIME",
    Select = "SELECT",
    DbSize = "DBSIZE",
    NoTouch = "CLIENT" "NO-TOUCH" "ON",
    ClusterSlots = "CLUSTER" "SLOTS",
    ReadOnly = "READONLY",
    SentinelPrimary = "SENTINEL" "GET-MASTER-ADDR-BY-NAME",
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
    WantDiskless = "REPLCONF" "capa" "eof",
    WantDumpOnly = "REPLCONF" "rdb-only" "1",
    Sync = "SYNC",
}

impl Command {
    pub(crate) fn refused(self, reply: &[u8]) -> crate::Error {
        crate::Error::refusal(&self.words().join(" "), reply)
    }
}
