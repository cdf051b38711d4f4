//! What a server says of the memory that is not in its keys: INFO's figures, and the clients behind large buffers.

use std::cmp::Reverse;

use keyward_core::{Health, HeavyClient, Overhead};

use crate::{Command, Info, Node};

/// Clients are listed once their buffers take this much, and a hundredth of `used_memory`.
const NOTABLE_BUFFERS: u64 = 2 << 20;
/// A connection that holds less is not named.
const HEAVY_CLIENT: u64 = 1 << 20;
const NAMED_CLIENTS: usize = 5;
/// About what one line of CLIENT LIST takes.
const LINE_BYTES: u64 = 512;
/// What a server allocates for the latency histogram of a command that is new to it.
const HISTOGRAM_BYTES: u64 = 24 << 10;
/// The size of a value's header, and of an entry in a table that holds no values.
const OBJECT_BYTES: u64 = 16;
/// The size of an entry in a table that holds a key and a value.
const ENTRY_BYTES: u64 = 24;

const REPLICATION: [&str; 9] = [
    "mem_replication_backlog",
    "mem_clients_slaves",
    "mem_replica_full_sync_buffer",
    "mem_replicas_repl_buffer",
    "mem_cluster_links",
    "mem_cluster_slot_import",
    "mem_cluster_slot_export",
    "mem_cluster_slot_migration_output_buffer",
    "mem_cluster_slot_migration_input_buffer",
];

impl Info {
    /// `None` if the server withholds the figures.
    pub(crate) fn overhead(&self) -> Option<Overhead> {
        let bytes = |field| self.number::<u64>(field).unwrap_or(0);
        let overhead = Overhead {
            tables: 0,
            clients: self.number("mem_clients_normal")?,
            replication: REPLICATION.into_iter().map(bytes).fold(0, u64::saturating_add),
            aof: bytes("mem_aof_buffer"),
            scripts: bytes("used_memory_scripts"),
            startup: self.number("used_memory_startup")?,
        };
        // INFO has no field for the tables: they are what is left of the whole overhead.
        let Overhead { clients, replication, aof, scripts, startup, .. } = overhead;
        let not_tables = [clients, replication, aof, scripts, startup, self.overstated_table_bytes()?];
        let tables = not_tables.into_iter().fold(self.number("used_memory_overhead")?, u64::saturating_sub);
        Some(Overhead { tables, ..overhead })
    }

    /// What the server counts for its tables, though `MEMORY USAGE` counts it too, or it was never allocated.
    fn overstated_table_bytes(&self) -> Option<u64> {
        let (is_valkey, release) = (self.product()?.0, self.release()?);
        let bytes = self.databases().into_iter().map(|db| match is_valkey {
            true if release >= (8, 1) => db.keys.saturating_mul(OBJECT_BYTES),
            // The first key of each bucket needs no entry.
            false if release >= (8, 2) => [db.keys, filled_buckets(db.keys), filled_buckets(db.with_ttl)]
                .into_iter()
                .fold(0, u64::saturating_add)
                .saturating_mul(OBJECT_BYTES),
            _ => db.keys.saturating_mul(OBJECT_BYTES + ENTRY_BYTES),
        });
        Some(bytes.fold(0, u64::saturating_add))
    }
}

/// How many buckets of a hash table hold at least one of so many keys.
fn filled_buckets(keys: u64) -> u64 {
    let buckets = keys.checked_next_power_of_two().unwrap_or(keys) as f64;
    (buckets * (1.0 - (-(keys as f64) / buckets).exp())) as u64
}

impl Node {
    /// Adds the connections that hold the most memory, if buffers take enough to matter. The error says why it can't.
    pub fn add_heavy_clients(&mut self, health: &mut Health) -> Result<(), &'static str> {
        let figure = |field| self.info.number::<u64>(field).unwrap_or(0);
        let buffers = figure("mem_clients_normal").saturating_add(figure("mem_clients_slaves"));
        if buffers < NOTABLE_BUFFERS.max(figure("used_memory") / 100) {
            return Ok(());
        }
        // On a full server the reply evicts keys, which is worth it only if the buffers evict far more.
        let cost = figure("connected_clients").saturating_mul(LINE_BYTES).saturating_add(HISTOGRAM_BYTES);
        if self.info.room().is_some_and(|room| cost > room.max(buffers / 100)) {
            return Err("the server has no room for the reply to CLIENT LIST");
        }
        let list = self.persist(|node| node.connection.query(Command::ClientList, &[]));
        let list = list.map_err(|_| "CLIENT LIST is not allowed")?;
        add_client_list(health, list.text().unwrap_or_default());
        Ok(())
    }
}

/// Takes the heaviest connections, and the memory of them all, from a reply to CLIENT LIST.
pub fn add_client_list(health: &mut Health, list: &str) {
    let mut clients: Vec<_> = list.lines().filter_map(|line| heavy_client(&health.node, line)).collect();
    clients.sort_by_key(|client| Reverse(client.memory));
    clients.truncate(NAMED_CLIENTS);
    health.heavy_clients = clients;
    // INFO's figure for clients may be a second old.
    if let Some(overhead) = &mut health.overhead {
        let normal = list.lines().filter(|line| client_field(line, "flags").is_some_and(|flags| !flags.contains('S')));
        let memory = normal.map(|line| client_field(line, "tot-mem")?.parse::<u64>().ok());
        overhead.clients = memory.reduce(|sum, more| sum?.checked_add(more?)).flatten().unwrap_or(overhead.clients);
    }
}

fn heavy_client(node: &str, line: &str) -> Option<HeavyClient> {
    let number = |name| client_field(line, name)?.parse::<u64>().ok();
    let text = |name| client_field(line, name).filter(|text| !text.is_empty()).map(str::to_owned);
    let memory = number("tot-mem").or(number("omem")).filter(|&memory| memory >= HEAVY_CLIENT)?;
    Some(HeavyClient {
        node: node.into(),
        id: number("id")?,
        address: text("addr")?,
        name: text("name"),
        user: text("user"),
        command: text("cmd").filter(|command| command != "NULL"),
        memory,
        unread: number("omem").unwrap_or(0).min(memory),
    })
}

/// A field of one line of CLIENT LIST.
pub fn client_field<'l>(line: &'l str, name: &str) -> Option<&'l str> {
    line.split_ascii_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
