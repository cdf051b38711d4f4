//! What a dump says about itself.

use std::collections::BTreeSet;

use crate::MemoryModel;
use crate::container::{Container, Dialect};

const LAST_SLOT: u16 = 16383;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DumpInfo {
    /// The header, such as `REDIS0012`.
    pub format: String,
    /// The writer, such as `Redis 7.4.7` or `Valkey 9.1.0`. Servers before 3.2 do not say.
    pub server: Option<String>,
    /// Unix seconds at the start of the save.
    pub ctime: Option<i64>,
    /// Bytes used by the whole server, not only by keys.
    pub used_memory: Option<u64>,
    /// Whether slot information was seen. Cluster nodes before Redis 7.4 and Valkey 8 write none.
    pub cluster: bool,
    /// Whether this is the base of an AOF, whose later commands are kept elsewhere.
    pub aof_base: bool,
    pub repl_id: Option<String>,
    /// How far the history that `repl_id` names had got.
    pub repl_offset: Option<u64>,
    /// The Cluster slots that hold keys. It is whole only once all keys have been read.
    pub slots: BTreeSet<u16>,
    /// The slots that the node was still importing. Their keys are in the dump, but belong to another shard.
    pub importing_slots: BTreeSet<u16>,
    pub model: MemoryModel,
}

impl DumpInfo {
    pub(crate) fn new(container: &Container) -> Self {
        let model = MemoryModel::for_format(container.dialect == Dialect::Valkey, container.version);
        Self { format: container.format.clone(), model, ..Self::default() }
    }

    pub(crate) fn note_aux_field(&mut self, name: &[u8], value: &[u8]) {
        // These values end up in reports, so control characters must not get through.
        let Some(value) = str::from_utf8(value).ok().filter(|text| is_printable(text)) else { return };
        match name {
            b"valkey-ver" => self.note_server(true, value),
            b"redis-ver" if self.server.is_none() => self.note_server(false, value),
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

    fn note_server(&mut self, valkey: bool, version: &str) {
        self.server = Some(format!("{} {version}", if valkey { "Valkey" } else { "Redis" }));
        // The format says more about a development build than its version does.
        if !matches!(version, "255.255.255" | "999.999.999") {
            self.model = MemoryModel::for_server(valkey, version);
        }
    }
}

fn is_printable(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
