//! What a running server's memory holds besides its keys.

use serde::{Deserialize, Serialize};

/// The bytes of `used_memory` that `MEMORY USAGE` counts for no key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overhead {
    /// The hash tables that lead to keys and to their expiry times.
    pub tables: u64,
    /// The input and output buffers of clients.
    pub clients: u64,
    /// The backlog, the buffers of replicas, and the links between Cluster nodes.
    pub replication: u64,
    /// Commands that wait to be written to the AOF.
    pub aof: u64,
    /// The text of cached scripts and functions.
    pub scripts: u64,
    /// What the server took before it had any key.
    pub startup: u64,
}

/// A connection for which the server holds much memory, as `CLIENT LIST` shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeavyClient {
    /// The node that it is connected to.
    pub node: String,
    /// What `CLIENT KILL ID` takes.
    pub id: u64,
    /// Its host and port.
    pub address: String,
    /// As set with `CLIENT SETNAME`. In a report it is masked like a key.
    pub name: Option<String>,
    /// Its ACL user. In a report it is masked like a key.
    pub user: Option<String>,
    /// The last command that it ran, without arguments.
    pub command: Option<String>,
    /// All the bytes that the server holds for it.
    pub memory: u64,
    /// How many of those are replies that it has not read.
    pub unread: u64,
}
