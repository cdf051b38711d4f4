//! What a dump says about itself.

use std::collections::BTreeSet;

use crate::MemoryModel;
use crate::container::Container;
use crate::format::Dialect;

const LAST_SLOT: u16 = 16383;

/// A server other than Redis and Valkey that writes dumps under Redis's header. It lays keys out in its own way, so
/// their memory and encoding are unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fork {
    /// Dragonfly, which names itself in an aux field.
    Dragonfly,
    /// KeyDB. It gives itself away by a version that Redis never had, or by a record that only it writes.
    KeyDb,
}

impl Fork {
    /// The product's name, as a report shows it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dragonfly => "Dragonfly",
            Self::KeyDb => "KeyDB",
        }
    }
}

/// What a dump says about itself and the server that wrote it. Most of it comes before the first key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DumpInfo {
    /// The header, such as `REDIS0012`.
    pub format: String,
    /// Whether that version is newer than any known. Such a dump is read only if it holds nothing new.
    pub is_newer_format: bool,
    /// The writer, if it is neither Redis nor Valkey.
    pub fork: Option<Fork>,
    /// The writer, such as `Redis 7.4.7` or `Valkey 9.1.0`. Servers before 3.2 do not say.
    pub server: Option<String>,
    /// When the save started, in Unix seconds. Times left are counted from then.
    pub ctime: Option<i64>,
    /// The bytes that the whole server used, not only its keys.
    pub used_memory: Option<u64>,
    /// Whether slot information was seen. Cluster nodes before Redis 7.4 and Valkey 8 write none.
    pub cluster: bool,
    /// Whether this is the base of an AOF, whose later commands are kept elsewhere.
    pub aof_base: bool,
    /// The id of the replication history. A primary and its replicas share one, which shows that dumps are copies.
    pub repl_id: Option<String>,
    /// How far the history that `repl_id` names had got.
    pub repl_offset: Option<u64>,
    /// The Cluster slots that hold keys. It is whole only once all keys have been read.
    pub slots: BTreeSet<u16>,
    /// The slots that the node was still importing. Their keys are in the dump, but belong to another shard.
    pub importing_slots: BTreeSet<u16>,
    /// The generation of servers by whose layout the keys' memory is estimated.
    pub model: MemoryModel,
}

impl DumpInfo {
    pub(crate) fn new(container: &Container) -> Self {
        let format = container.format;
        let model = MemoryModel::for_format(format.dialect == Dialect::Valkey, format.version);
        Self { format: container.header.clone(), is_newer_format: format.is_newer(), model, ..Self::default() }
    }

    /// What a report on this dump should say about its format, as clauses.
    pub fn notes(&self) -> Vec<String> {
        let newer = self.is_newer_format.then(|| {
            let format = &self.format;
            format!(
                "{format} is a newer format than this release knows; it held no unknown record, but memory may be off"
            )
        });
        let fork = self.fork.map(|fork| format!("{} wrote it, so the memory of its keys is unknown", fork.name()));
        newer.into_iter().chain(fork).collect()
    }

    pub(crate) fn note_aux_field(&mut self, name: &[u8], value: &[u8]) {
        // These values end up in reports, so control characters must not get through.
        let Some(value) = str::from_utf8(value).ok().filter(|text| is_printable(text)) else { return };
        match name {
            b"valkey-ver" => self.note_server(true, value),
            b"redis-ver" if self.server.is_none() => self.note_server(false, value),
            b"df-ver" => {
                self.fork = Some(Fork::Dragonfly);
                self.server = Some(format!("Dragonfly {}", value.trim_start_matches("df-").trim_start_matches('v')));
            }
            b"mvcc-tstamp" | b"repl-masters" | b"keydb-subexpire-when" => self.note_keydb(),
            b"ctime" => self.ctime = value.parse::<u32>().ok().map(i64::from),
            b"used-mem" => self.used_memory = value.parse().ok(),
            b"aof-base" | b"aof-preamble" => self.aof_base = value == "1",
            b"repl-id" => self.repl_id = Some(value.to_owned()),
            b"repl-offset" => self.repl_offset = value.parse().ok(),
            b"slot-info" => self.note_slot(value.split(',').next().and_then(|slot| slot.parse().ok())),
            _ => {}
        }
    }

    pub(crate) fn note_slot(&mut self, slot: Option<u16>) {
        self.cluster = true;
        self.slots.extend(slot.filter(|&slot| slot <= LAST_SLOT));
    }

    /// Takes in Redis's atomic slot migration: `ID:SOURCE:TARGET:import:STATE:0-99 200-299`, or nothing.
    pub(crate) fn note_migration(&mut self, task: &[u8]) {
        self.cluster = true;
        let task = String::from_utf8_lossy(task);
        let [_, _, _, "import", state, ranges] = Vec::from_iter(task.splitn(7, ':'))[..] else { return };
        for range in ranges.split(' ').filter(|_| state != "completed") {
            if let Some((Ok(first), Ok(last))) = range.split_once('-').map(|ends| (ends.0.parse(), ends.1.parse())) {
                self.note_import(first, last);
            }
        }
    }

    pub(crate) fn note_import(&mut self, first: u64, last: u64) {
        self.cluster = true;
        // Real ranges never overlap. Stopping where one does keeps a damaged list of them quick to read.
        for slot in first..=last.min(LAST_SLOT.into()) {
            if !self.importing_slots.insert(slot as u16) {
                break;
            }
        }
    }

    pub(crate) fn note_keydb(&mut self) {
        if self.fork.is_none() {
            self.fork = Some(Fork::KeyDb);
            self.server = self.server.take().map(|server| server.replacen("Redis", Fork::KeyDb.name(), 1));
        }
    }

    fn note_server(&mut self, valkey: bool, version: &str) {
        self.server = Some(format!("{} {version}", if valkey { "Valkey" } else { "Redis" }));
        // KeyDB gives its own version as Redis's. Redis had no 6.3.
        if !valkey && version.starts_with("6.3.") {
            self.note_keydb();
        }
        // The format says more about a development build than its version does.
        if !matches!(version, "255.255.255" | "999.999.999") {
            self.model = MemoryModel::for_server(valkey, version);
        }
    }
}

fn is_printable(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
