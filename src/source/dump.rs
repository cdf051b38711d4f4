//! One dump as a source of keys.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, bail};
use keyward_audit::report::Source;
use keyward_rdb::Reader;

use super::folder;
use super::pipeline::Sink;
use super::progress::Progress;
use super::unpack::unpacked;

pub enum Dump {
    File(PathBuf),
    StandardInput,
}

/// A source, and its replication id if it has one.
pub type Origin = (Source, Option<String>);

impl Dump {
    /// `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    pub fn read(&self, sink: &mut Sink<Origin>, progress: &Progress) -> Result<Origin> {
        let name = match self {
            Self::File(path) => path.display().to_string(),
            Self::StandardInput => "standard input".into(),
        };
        let read =
            thread::scope(|scope| self.read_from(unpacked(progress.counting(self.open()?), scope)?, &name, sink));
        read.context(name)
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::StandardInput if io::stdin().is_terminal() => bail!("it is a terminal; pipe a dump into it"),
            Self::StandardInput => Box::new(io::stdin()),
        })
    }

    fn read_from(&self, input: impl Read, name: &str, sink: &mut Sink<Origin>) -> Result<Origin> {
        let mut reader = Reader::new(input)?;
        let mut notes = Vec::new();
        if reader.info().aof_base {
            if let Self::File(path) = self {
                folder::refuse_stale_base(path)?;
            }
            notes.push("this is the base of an AOF; any commands logged after it are not included".into());
        }
        let now_ms = reader.info().ctime.map(|seconds| seconds * 1000).unwrap_or_else(|| {
            notes.push("the dump does not say when it was saved, so times left count from now".into());
            jiff::Timestamp::now().as_millisecond()
        });
        sink.set_now(now_ms);
        let is_whole = reader.read_keys(|key| sink.push(key))?;
        let info = reader.info().clone();
        let source = Source {
            name: name.into(),
            server: info.server,
            cluster: info.cluster,
            now_ms,
            used_memory: info.used_memory,
            failure: (!is_whole).then(|| "interrupted".into()),
            notes,
            model: info.model,
            ..Source::default()
        };
        Ok((source, info.repl_id))
    }
}

/// A folder of backups easily holds a primary's dump and its replica's.
pub fn with_notes_on_copies(origins: Vec<Origin>) -> Vec<Source> {
    let mut first_by_id = std::collections::HashMap::new();
    let sources = origins.into_iter().map(|(mut source, id)| {
        if let Some(earlier) = id.and_then(|id| first_by_id.insert(id, source.name.clone())) {
            source.notes.push(format!("it has the replication id of {earlier}, so the same keys may be counted twice"));
        }
        source
    });
    sources.collect()
}
