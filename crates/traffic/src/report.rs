//! What a watch saw, as plain data. Key names in it are masked text, and it holds no values.

use std::ops::AddAssign;

use keyward_core::Level;
use keyward_schema::Standing;
use serde::Serialize;

pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Traffic {
    pub format: u32,
    /// Whether every shard was followed to the end.
    pub complete: bool,
    /// The longest that a shard was watched.
    pub seconds: f64,
    pub nodes: Vec<Node>,
    pub totals: Totals,
    /// The busiest first, as are the keys and clients.
    pub families: Vec<Family>,
    pub hot_keys: Vec<HotKey>,
    pub clients: Vec<Client>,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Node {
    pub node: String,
    pub server: Option<String>,
    pub seconds: f64,
    pub failure: Option<String>,
    pub notes: Vec<String>,
}

/// One for each key of each command, so an MGET of three keys is three reads.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub reads: u64,
    pub writes: u64,
}

impl Counts {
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

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Load {
    #[serde(flatten)]
    pub counts: Counts,
    pub reads_per_second: f64,
    pub writes_per_second: f64,
}

#[derive(Debug, Serialize)]
pub struct Totals {
    /// Sent by clients. A script is one.
    pub commands: u64,
    /// Run by scripts.
    pub script_commands: u64,
    #[serde(flatten)]
    pub load: Load,
}

#[derive(Debug, Serialize)]
pub struct Family {
    pub name: String,
    pub pattern: String,
    pub declared: bool,
    pub standing: Standing,
    pub owner: Option<String>,
    #[serde(flatten)]
    pub load: Load,
}

#[derive(Debug, Serialize)]
pub struct HotKey {
    pub key: String,
    pub db: u32,
    pub family: Option<String>,
    #[serde(flatten)]
    pub load: Load,
    /// It may have had this many more accesses, before it grew hot.
    pub uncounted_at_most: u64,
}

#[derive(Debug, Serialize)]
pub struct Client {
    /// A host, or a unix socket.
    pub client: String,
    /// As set with CLIENT SETNAME, and masked like a key.
    pub client_name: Option<String>,
    pub commands: u64,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Level,
    pub client: String,
    pub client_name: Option<String>,
    /// A few of its addresses, ports and all.
    pub connections: Vec<String>,
    pub family: Option<String>,
    pub owner: Option<String>,
    /// Of writes, or of calls.
    pub count: u64,
    /// False if the count is only a lower bound.
    pub exact: bool,
    pub message: String,
    pub examples: Vec<String>,
}
