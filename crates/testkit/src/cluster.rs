use std::ops::Range;
use std::path::PathBuf;

use crc_fast::{CrcAlgorithm, checksum};
use redis::{FromRedisValue, Value, from_redis_value_ref};

use crate::{Server, ServerBuilder, wait_until};

pub(crate) const SLOTS: usize = 16_384;

/// The Cluster slot of a key, hash tag respected.
pub fn slot(key: impl AsRef<[u8]>) -> u16 {
    let key = key.as_ref();
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
    });
    (checksum(CrcAlgorithm::Crc16Xmodem, tag.unwrap_or(key)) % SLOTS as u64) as u16
}

/// A Cluster whose shards begin with equal runs of slots.
#[derive(Debug)]
pub struct Cluster {
    /// The nodes that started as primaries, in slot order.
    pub primaries: Vec<Server>,
    /// Replica `i` follows primary `i % primaries.len()`.
    pub replicas: Vec<Server>,
}

impl Cluster {
    /// `shards` primaries of the default server, without replicas.
    pub fn start(shards: usize) -> Self {
        Server::builder().start_cluster(shards, 0)
    }

    /// The address of the first node.
    pub fn url(&self) -> String {
        self.primaries[0].url()
    }

    /// Every node, primaries and replicas alike.
    pub fn nodes(&self) -> impl Iterator<Item = &Server> {
        self.primaries.iter().chain(&self.replicas)
    }

    /// The node that serves `key` now, in the view of the first node that answers.
    pub fn owner(&self, key: impl AsRef<[u8]>) -> &Server {
        let slot = usize::from(slot(key));
        self.slot_owners().into_iter().find(|(slots, _)| slots.contains(&slot)).expect("the slot has an owner").1
    }

    /// Runs one command, whose first argument is its key, on that key's node.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[impl AsRef<[u8]>]) -> T {
        self.owner(&command[1]).query(command)
    }

    /// [`Self::query`], for a reply that does not matter.
    #[track_caller]
    pub fn run(&self, command: &[impl AsRef<[u8]>]) {
        self.query::<Value>(command);
    }

    /// One dump for each shard.
    pub fn save(&self) -> Vec<PathBuf> {
        self.nodes().filter(|node| node.is_primary()).map(Server::save).collect()
    }

    /// Waits until every node calls the Cluster healthy and lists every other node as serving slots.
    fn wait_until_healthy(&self) {
        for node in self.nodes() {
            wait_until("every node sees a healthy Cluster", || {
                let listed: Vec<u16> = slot_table(node).into_iter().flatten().flat_map(|(_, ports)| ports).collect();
                node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                    && self.nodes().all(|other| listed.contains(&other.port()))
            });
        }
    }

    pub(crate) fn slot_owners(&self) -> Vec<(Range<usize>, &Server)> {
        let table = self.nodes().find_map(slot_table).expect("a node that answers");
        let node = |port| self.nodes().find(|node| node.port() == port).expect("the owner is one of the nodes");
        table.into_iter().map(|(slots, ports)| (slots, node(ports[0]))).collect()
    }

    /// Introduces each pair of nodes, which is seconds quicker than leaving it to gossip.
    fn introduce(&self) {
        for (index, node) in self.nodes().enumerate() {
            for other in self.nodes().take(index) {
                node.run(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]);
            }
        }
    }
}

/// Each run of slots with the ports of its primary and replicas, or nothing from a node that is down.
fn slot_table(node: &Server) -> Option<Vec<(Range<usize>, Vec<u16>)>> {
    let number = |value: &Value| from_redis_value_ref::<u16>(value).expect("a number in CLUSTER SLOTS");
    let port = |node: &Value| number(&node.as_sequence().expect("a node in CLUSTER SLOTS")[1]);
    let rows: Vec<Vec<Value>> = node.try_query(&["CLUSTER", "SLOTS"]).ok()?;
    let slots = |row: &[Value]| usize::from(number(&row[0]))..usize::from(number(&row[1])) + 1;
    Some(rows.iter().map(|row| (slots(row), row[2..].iter().map(port).collect())).collect())
}

impl ServerBuilder {
    /// Starts a healthy, empty Cluster of nodes with these settings. It takes a little over two seconds, for
    /// which a new primary refuses to serve.
    pub fn start_cluster(&self, shards: usize, replicas_each: usize) -> Cluster {
        // A replica is listed only once it has been sent something, and the others have heard of it.
        let mut settings = self.empty().config("cluster-enabled", "yes").config("repl-ping-replica-period", 1);
        if self.program().has_redis(7, 2) {
            settings = settings.config("cluster-ping-interval", 200);
        }
        let start = |count| (0..count).map(|_| settings.start()).collect();
        let cluster = Cluster { primaries: start(shards), replicas: start(shards * replicas_each) };

        for (index, node) in cluster.nodes().enumerate() {
            node.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
        }
        for (index, primary) in cluster.primaries.iter().enumerate() {
            let slots: Vec<_> = (index * SLOTS / shards..(index + 1) * SLOTS / shards).collect();
            redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots).exec(&mut primary.connection()).expect("ADDSLOTS");
        }
        cluster.introduce();
        let pairs = || cluster.replicas.iter().zip(cluster.primaries.iter().cycle());
        for (replica, primary) in pairs() {
            let id: String = primary.query(&["CLUSTER", "MYID"]);
            wait_until("the replica knows its primary", || {
                replica.try_query::<()>(&["CLUSTER", "REPLICATE", &id]).is_ok()
            });
        }
        for (replica, primary) in pairs() {
            replica.catch_up_with(primary);
        }
        cluster.wait_until_healthy();
        cluster
    }
}
