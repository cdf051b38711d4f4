//! One dump as a source of keys.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, bail};
use keyward_audit::report::Source;
use keyward_core::units;
use keyward_rdb::{DumpInfo, ErrorKind, Reader};

use crate::name_sample::NameSample;
use crate::pipeline::Sink;
use crate::progress::Progress;
use crate::shard::note_format;
use crate::unpack::unpacked;
use crate::{folder, slots};

/// A dump that is yet to be read.
#[derive(Default)]
pub struct Dump {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// The folder that was named, if the dump was found by searching one.
    pub folder: Option<PathBuf>,
    /// What the report should say about how it was chosen.
    pub notes: Vec<String>,
}

/// What reading a dump showed.
pub struct ReadDump {
    pub source: Source,
    pub info: DumpInfo,
    /// Empty unless the dump is to be compared with others.
    pub names: NameSample,
}

impl Dump {
    /// The file itself, or every dump in a folder.
    pub fn all_at(path: &Path) -> Result<Vec<Self>> {
        let folder = path.is_dir().then(|| path.to_owned());
        let dump = |file| Self { path: Some(file), folder: folder.clone(), notes: Vec::new() };
        Ok(folder::dumps_at(path)?.into_iter().map(dump).collect())
    }

    /// What reports and errors call it.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or("standard input".into(), |path| path.display().to_string())
    }

    /// `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    /// What a file says before its first key. `None` for a pipe, and for damage, which [`Self::read`] will name.
    pub fn header(&self) -> Option<DumpInfo> {
        self.size()?;
        thread::scope(|scope| Some(Reader::new(unpacked(self.open().ok()?, scope).ok()?).ok()?.info().clone()))
    }

    /// Pushes every key to `sink`. If the dump `has_peers` that it is added up with, its names are sampled, and the keys
    /// of slots being imported are left to their old shard.
    pub fn read(&self, has_peers: bool, sink: &mut Sink<ReadDump>, progress: &Progress) -> Result<ReadDump> {
        let read =
            thread::scope(|scope| self.read_from(unpacked(progress.counting(self.open()?), scope)?, has_peers, sink));
        read.with_context(|| self.name())
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match &self.path {
            Some(path) => Box::new(File::open(path)?),
            None if io::stdin().is_terminal() => bail!("it is a terminal; pipe a dump into it"),
            None => Box::new(io::stdin()),
        })
    }

    fn read_from(&self, input: impl Read, has_peers: bool, sink: &mut Sink<ReadDump>) -> Result<ReadDump> {
        let mut reader = Reader::new(input)?;
        let mut notes = self.notes.clone();
        if reader.info().aof_base {
            if let Some(path) = &self.path {
                folder::refuse_stale_base(path)?;
            }
            notes.push("this is the base of an AOF; any commands logged after it are not included".into());
        }
        let now_ms = reader.info().ctime.map(|seconds| seconds * 1000).unwrap_or_else(|| {
            notes.push("the dump does not say when it was saved, so times left count from now".into());
            jiff::Timestamp::now().as_millisecond()
        });
        sink.set_now(now_ms);
        let importing = reader.info().importing_slots.clone();
        let (mut names, mut imported) = (NameSample::default(), 0);
        let is_whole = reader.read_keys(|key| {
            if slots::is_within(key.name, &importing) {
                imported += 1;
                if has_peers {
                    return ControlFlow::Continue(());
                }
            }
            if has_peers {
                names.add(key.db, key.name);
            }
            sink.push(key)
        });
        let failure = match is_whole {
            Ok(is_whole) => (!is_whole).then(|| "interrupted".into()),
            // Every key was read, so the report is worth having, though it can't be called complete.
            Err(error) if matches!(error.kind(), ErrorKind::SkippedCommands(_)) => Some(error.kind().to_string()),
            Err(error) => return Err(error.into()),
        };
        if imported > 0 {
            let (verb, keys) = (if has_peers { "left out" } else { "counted" }, units::counted(imported, "key"));
            notes.push(format!("{verb} {keys} in slots that the node was still importing from another shard"));
        }
        let info = reader.info().clone();
        let mut source = Source {
            name: self.name(),
            server: info.server.clone(),
            cluster: info.cluster,
            slots: (info.cluster && failure.is_none()).then(|| slots::owned(&info).count()),
            now_ms,
            used_memory: info.used_memory,
            failure,
            notes,
            model: info.model,
            ..Source::default()
        };
        note_format(&info, &mut source);
        Ok(ReadDump { source, info, names })
    }
}
