//! What a watch saw, as plain data. Key names in it are masked text, and it holds no values.

use std::ops::AddAssign;

use keyward_core::Level;
use keyward_schema::Standing;
use serde::Serialize;

/// The version of the JSON form.
pub const FORMAT: u32 = 1;

/// The report of a watch.
#[derive(Debug, Serialize)]
pub struct Traffic {
    /// The version of its JSON form: [`FORMAT`].
    pub format: u32,
    /// Whether every shard was followed to the end.
    pub complete: bool,
    /// The longest that a shard was watched.
    pub seconds: f64,
    /// The servers that were watched, one for each shard.
    pub nodes: Vec<Node>,
    /// The sums over all shards.
    pub totals: Totals,
    /// The most server time first.
    pub families: Vec<Family>,
    /// The keys with the most reads and writes.
    pub hot_keys: Vec<HotKey>,
    /// The clients that took the most server time.
    pub clients: Vec<Client>,
    /// What the slow log got during the watch. The most time first.
    pub slow_commands: Vec<SlowCommands>,
    /// After a test suite: the declared families that it neither read nor wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untouched: Option<Vec<String>>,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

/// How the watch of one server went.
#[derive(Debug, Serialize)]
pub struct Node {
    /// Its host and port, or its socket.
    pub node: String,
    /// Such as `Redis 7.4.7`.
    pub server: Option<String>,
    /// How long it was watched.
    pub seconds: f64,
    /// Why its watch ended early.
    pub failure: Option<String>,
    /// What else the reader should know.
    pub notes: Vec<String>,
}

/// One for each key of each command, so an MGET of three keys is three reads.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    /// How many times keys were read.
    pub reads: u64,
    /// How many times keys were written.
    pub writes: u64,
}

impl Counts {
    /// Reads and writes together.
    pub fn total(self) -> u64 {
        self.reads + self.writes
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.reads += other.reads;
        self.writes += other.writes;
    }
}

/// Reads and writes, as counts and as rates.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Load {
    /// The counts over the whole watch.
    #[serde(flatten)]
    pub counts: Counts,
    /// The mean rate of reads.
    pub reads_per_second: f64,
    /// The mean rate of writes.
    pub writes_per_second: f64,
}

/// What some commands cost the server. A command counts for the family of its first key.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Cost {
    /// Sent by clients. A script is one.
    pub commands: u64,
    /// The bytes of their words.
    pub request_bytes: u64,
    /// The microseconds that the server took to run them. `None` if it does not tell.
    pub server_time_us: Option<u64>,
}

/// The slow log's entries for one command, family and client.
#[derive(Debug, Serialize)]
pub struct SlowCommands {
    /// Its name in capitals, with no arguments.
    pub command: String,
    /// The family of its first key.
    pub family: Option<String>,
    /// A host, or a unix socket.
    pub client: String,
    /// As set with CLIENT SETNAME, and masked like a key.
    pub client_name: Option<String>,
    /// How many entries there were.
    pub count: u64,
    /// The microseconds of all of them.
    pub total_us: u64,
    /// The microseconds of the slowest.
    pub longest_us: u64,
}

/// The hot keys that servers name without MONITOR.
#[derive(Debug, Serialize)]
pub struct HotKeyList {
    /// The version of this format.
    pub format: u32,
    /// Whether every shard answered in full.
    pub complete: bool,
    /// How the servers know.
    pub method: Method,
    /// The primary of each shard.
    pub nodes: Vec<Node>,
    /// The hottest first.
    pub hot_keys: Vec<NamedHotKey>,
}

/// A way for a server to know its hot keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// The command HOTKEYS, which tracks time and bytes for a while.
    Hotkeys,
    /// The access counters that an LFU eviction policy keeps.
    Lfu,
}

/// A key that a server names as hot.
#[derive(Debug, Serialize)]
pub struct NamedHotKey {
    /// Its masked name.
    pub key: String,
    /// HOTKEYS does not tell it.
    pub db: Option<u32>,
    /// `None` if the schema lacks the key.
    pub family: Option<String>,
    /// What makes it hot.
    #[serde(flatten)]
    pub heat: Heat,
}

/// What a server knows of a key's use. Keys are ranked by these fields, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Heat {
    /// The microseconds that commands on it took.
    pub server_time_us: Option<u64>,
    /// The bytes of those commands and their replies.
    pub network_bytes: Option<u64>,
    /// Its logarithmic LFU counter, up to 255.
    pub frequency: Option<u8>,
}

/// The sums over all shards of a watch.
#[derive(Debug, Serialize)]
pub struct Totals {
    /// Of all the commands that were counted.
    #[serde(flatten)]
    pub cost: Cost,
    /// Run by scripts.
    pub script_commands: u64,
    /// The reads and writes.
    #[serde(flatten)]
    pub load: Load,
}

/// The traffic of one family.
#[derive(Debug, Serialize)]
pub struct Family {
    /// The family's name.
    pub name: String,
    /// The pattern of its names, as a schema writes it.
    pub pattern: String,
    /// Whether it is a family of the schema under its current name.
    pub declared: bool,
    /// How the schema regards its keys.
    pub standing: Standing,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// The reads and writes.
    #[serde(flatten)]
    pub load: Load,
    /// Of the commands whose first key is the family's.
    #[serde(flatten)]
    pub cost: Cost,
    /// The bytes of the replies in Valkey's log of large ones. Other servers have no such log.
    pub large_reply_bytes: Option<u64>,
}

/// One of the keys with the most reads and writes.
#[derive(Debug, Serialize)]
pub struct HotKey {
    /// The key's name, masked.
    pub key: String,
    /// The number of the key's database.
    pub db: u32,
    /// The family that it was counted in.
    pub family: Option<String>,
    /// The reads and writes.
    #[serde(flatten)]
    pub load: Load,
    /// It may have had this many more accesses, before it grew hot.
    pub uncounted_at_most: u64,
}

/// The connections from one host that share a name and a user.
#[derive(Debug, Serialize)]
pub struct Client {
    /// A host, or a unix socket.
    pub client: String,
    /// As set with CLIENT SETNAME, and masked like a key.
    pub client_name: Option<String>,
    /// Its ACL user, masked like a key. `None` if CLIENT LIST never showed it.
    pub user: Option<String>,
    /// Of the commands that it sent.
    #[serde(flatten)]
    pub cost: Cost,
    /// All the bytes that it was sent. Servers tell from version 8, if its connections last until the watch ends.
    pub reply_bytes: Option<u64>,
}

/// One way in which one client breaks a rule.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// How serious it is.
    pub severity: Level,
    /// The client's host, or its Unix socket.
    pub client: String,
    /// The client's name, as set with CLIENT SETNAME, masked.
    pub client_name: Option<String>,
    /// The ACL user of one of its connections, masked like a key.
    pub user: Option<String>,
    /// A few of its addresses, ports and all.
    pub connections: Vec<String>,
    /// The family that it wrote to, if the schema has one.
    pub family: Option<String>,
    /// The family's owner, if the schema names one.
    pub owner: Option<String>,
    /// Of writes, or of calls.
    pub count: u64,
    /// False if the count is only a lower bound.
    pub exact: bool,
    /// What is wrong, in a line.
    pub message: String,
    /// A few of the keys' names, masked.
    pub examples: Vec<String>,
}
