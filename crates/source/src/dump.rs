//! One dump as a source of keys.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::thread;

use anyhow::{Context, Result, bail};
use keyward_audit::report::Source;
use keyward_core::{Interrupt, Key, units};
use keyward_rdb::{DumpInfo, ErrorKind, Reader, ValueReader};
use keyward_s3::{Download, Object, Store};

use crate::aof::Aof;
use crate::name_sample::NameSample;
use crate::pipeline::Sink;
use crate::progress::Progress;
use crate::replay::Replayed;
use crate::shard::note_format;
use crate::slots;
use crate::unpack::unpacked;

/// A dump that is yet to be read.
#[derive(Default)]
pub struct Dump {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    /// The folder that was named, if the dump was found by searching one.
    pub folder: Option<PathBuf>,
    /// What the report should say about how it was chosen.
    pub notes: Vec<String>,
    pub origin: Origin,
    /// The files of its server that it was chosen over.
    pub passed_over: Vec<PathBuf>,
    /// The databases whose keys count. `None` stands for all of them.
    pub only_dbs: Option<Vec<u32>>,
}

/// Where the bytes of a dump come from.
#[derive(Default)]
pub enum Origin {
    /// The dump's own path, or standard input.
    #[default]
    File,
    /// A replay of this AOF, which is made when the keys are first read.
    Aof(Aof, OnceLock<Replayed>),
    /// This object. The dump's path is then its `s3://` location.
    S3(Box<(Store, Object)>),
}

/// A dump that is open for reading its values.
pub type DumpValues<'d> = ValueReader<Box<dyn Read + 'd>>;

/// What reading a dump showed.
pub struct ReadDump {
    pub source: Source,
    pub info: DumpInfo,
    /// Empty unless the dump is to be compared with others.
    pub names: NameSample,
}

/// The replication id, which a primary shares only with its replicas.
pub fn server_id(dump: &DumpInfo) -> Option<&str> {
    dump.repl_id.as_deref().filter(|id| id.bytes().any(|digit| digit != b'0'))
}

impl Dump {
    /// The dump that goes by this path.
    pub fn at(path: &Path, origin: Origin) -> Self {
        Self { path: Some(path.into()), origin, ..Self::default() }
    }

    /// Every file that it was found as, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        let parts = if let Origin::Aof(aof, _) = &self.origin { aof.parts() } else { &[] };
        self.path.iter().chain(parts).chain(&self.passed_over).cloned().collect()
    }

    /// Has an AOF replayed, unless that has been done. Call it before reading.
    pub fn prepare(&self, interrupt: &Interrupt) -> Result<()> {
        if let Origin::Aof(aof, replayed) = &self.origin
            && replayed.get().is_none()
        {
            // Each replay holds a whole keyspace in memory, so the instances of a fleet take turns.
            static REPLAYING: Mutex<()> = Mutex::new(());
            let _turn = REPLAYING.lock();
            _ = replayed.set(Replayed::of(aof, interrupt).with_context(|| self.name())?);
        }
        Ok(())
    }

    fn replayed(&self) -> Option<&Replayed> {
        if let Origin::Aof(_, replayed) = &self.origin { replayed.get() } else { None }
    }

    /// The file that holds the dump's bytes, if one does.
    fn file(&self) -> Option<PathBuf> {
        self.replayed().map(Replayed::dump).or_else(|| self.path.clone())
    }

    /// What reports and errors call it.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or("standard input".into(), |path| path.display().to_string())
    }

    /// `None` for a pipe.
    pub fn size(&self) -> Option<u64> {
        if let Origin::S3(found) = &self.origin {
            return Some(found.1.size);
        }
        self.file()?.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    /// What a file says before its first key. `None` for a pipe, an AOF, and damage, which [`Self::read`] will name.
    pub fn header(&self) -> Option<DumpInfo> {
        self.size().filter(|_| !matches!(self.origin, Origin::Aof(..)))?;
        thread::scope(|scope| Some(Reader::new(unpacked(self.open().ok()?, scope).ok()?).ok()?.info().clone()))
    }

    /// Whether it is a shard's. A dump says so just before its first key, and only since Redis 7.4 and Valkey 8.
    pub fn is_of_cluster(&self) -> bool {
        let is_of_cluster = thread::scope(|scope| {
            let mut reader = Reader::new(unpacked(self.open().ok()?, scope).ok()?).ok()?;
            reader.read_keys(|_| ControlFlow::Break(())).ok()?;
            Some(reader.info().cluster)
        });
        is_of_cluster == Some(true)
    }

    /// Pushes every key to `sink`. If the dump `has_peers` that it is added up with, its names are sampled, and the keys
    /// of slots being imported are left to their old shard.
    pub fn read(&self, has_peers: bool, sink: &mut Sink<ReadDump>, progress: &Progress) -> Result<ReadDump> {
        let read =
            thread::scope(|scope| self.read_from(unpacked(progress.counting(self.open()?), scope)?, has_peers, sink));
        read.with_context(|| self.name())
    }

    /// Opens it for reading values, and hands it to `visit`. An AOF that could not be replayed whole is refused.
    pub fn read_values(
        &self,
        progress: &Progress,
        visit: impl FnOnce(&mut DumpValues<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(failure) = self.replayed().and_then(|replayed| replayed.failure) {
            bail!("{}: {failure}", self.name());
        }
        let read =
            thread::scope(|scope| visit(&mut ValueReader::new(unpacked(progress.counting(self.open()?), scope)?)?));
        read.with_context(|| self.name())
    }

    fn open(&self) -> Result<Box<dyn Read + Send>> {
        if let Origin::S3(found) = &self.origin {
            return Ok(Box::new(Download::new(&found.0, &found.1)));
        }
        Ok(match self.file() {
            Some(path) => Box::new(File::open(path)?),
            None if io::stdin().is_terminal() => bail!("it is a terminal; pipe a dump into it"),
            None => Box::new(io::stdin()),
        })
    }

    fn read_from(&self, input: impl Read, has_peers: bool, sink: &mut Sink<ReadDump>) -> Result<ReadDump> {
        let mut reader = Reader::with_sampler(input, sink.sampler.take())?;
        let mut notes = self.notes.clone();
        let replayed = self.replayed();
        if replayed.is_some() {
            let server = reader.info().server.as_deref().unwrap_or("a server");
            notes.push(format!(
                "this AOF was replayed just now by {server}; keys that have expired by now are left out"
            ));
        } else if reader.info().aof_base {
            notes.push("this is the base of an AOF; any commands logged after it are not included".into());
        }
        let now_ms = reader.info().ctime.map(|seconds| seconds * 1000).unwrap_or_else(|| {
            notes.push("the dump does not say when it was saved, so times left count from now".into());
            jiff::Timestamp::now().as_millisecond()
        });
        sink.set_now(now_ms);
        sink.source = self.name().into();
        let importing = reader.info().importing_slots.clone();
        let (mut names, mut imported) = (NameSample::default(), 0);
        let push_wanted = |key: &Key<'_>| {
            // The replaying server had removed only some of these.
            if replayed.is_some() && key.has_expired(now_ms) {
                return ControlFlow::Continue(());
            }
            if self.only_dbs.as_ref().is_some_and(|dbs| !dbs.contains(&key.db)) {
                return ControlFlow::Continue(());
            }
            if slots::is_within(key.name, &importing) {
                imported += 1;
                if has_peers {
                    return ControlFlow::Continue(());
                }
            }
            if has_peers {
                names.add(key.db, key.name);
            }
            sink.push_sampled(key)
        };
        // With nothing to look out for, the loop is a good deal shorter.
        let is_whole = match has_peers || replayed.is_some() || !importing.is_empty() || self.only_dbs.is_some() {
            true => reader.read_keys(push_wanted),
            false => reader.read_keys(
                #[inline(always)]
                |key| sink.push_sampled(key),
            ),
        };
        let failure = match is_whole {
            Ok(true) => replayed.and_then(|replayed| replayed.failure).map(Into::into),
            Ok(false) => Some("interrupted".into()),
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
            used_memory: info.used_memory.filter(|_| replayed.is_none()),
            failure,
            notes,
            model: info.model,
            holdings: server_id(&info).map(|id| (id.into(), None)).into_iter().collect(),
            ..Source::default()
        };
        note_format(&info, &mut source);
        Ok(ReadDump { source, info, names })
    }
}
