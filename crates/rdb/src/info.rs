//! What a dump says about itself.

use crate::MemoryModel;
use crate::container::{Container, Dialect};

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
            b"slot-info" => self.cluster = true,
            _ => {}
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
