//! The file that makes a change undoable, and a run resumable. It only grows. `docs/changes.md` has its format.

mod frame;
mod index;
mod private_file;
#[cfg(test)]
mod tests;

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use keyward_audit::Criteria;

use crate::error::refuse;
use crate::plan::Storm;
use crate::{Error, Job, Record, Result, ServerIdentity};
pub(crate) use frame::crc;
use frame::{Frames, HEAD};
pub use index::{Chunk, Header, Index, MAGIC, Outcome, Request};

const IN_USE: &str = "another keyward is using the journal";

impl Request {
    pub(crate) fn new(job: &Job, criteria: &Criteria, env: Option<&str>, db: Option<u32>) -> Self {
        // Lifting a guard changes no selection, so a run may be finished with more families allowed.
        let Criteria { families, rules, values, patterns, globs, names: _, allowed: _ } = criteria;
        let texts = [("family", families), ("rule", rules), ("pattern", patterns)];
        let mut selection: Vec<_> =
            texts.iter().flat_map(|(option, texts)| texts.iter().map(move |text| format!("{option} {text}"))).collect();
        selection.extend(values.iter().map(|(name, value)| format!("where {name}={}", value.escape_ascii())));
        selection.extend(globs.iter().map(|glob| format!("match {}", glob.escape_ascii())));
        selection.sort();
        Self { job: job.clone(), selection, env: env.map(str::to_owned), db }.redacted()
    }

    /// A purge with no undo may be an erasure, so what it selects by stays off the disk.
    fn redacted(mut self) -> Self {
        if !self.job.can_be_undone() {
            for term in self.selection.iter_mut().filter(|it| !it.starts_with("family ") && !it.starts_with("rule ")) {
                term.truncate(term.find(' ').unwrap_or(term.len()));
            }
        }
        self
    }
}

/// Records that are on their way to the disk.
#[must_use]
pub(crate) struct Announcement {
    offset: u64,
    sync: Option<JoinHandle<io::Result<()>>>,
}

impl Announcement {
    /// Returns once the records are on disk, with the offset that names their chunk. If none are kept, it is a
    /// random offset that no file reaches.
    pub fn wait(self) -> Result<u64> {
        self.sync.map_or(Ok(()), |sync| sync.join().expect("a sync does not panic")).map_err(Error::Journal)?;
        Ok(self.offset)
    }
}

/// It holds a lock on its file.
pub struct Journal {
    /// As it was when the file was opened, but for `end` and the outcomes that have been amended.
    pub(crate) index: Index,
    file: File,
    path: PathBuf,
    /// Whether this run made the file and has put nothing in it, so that it can be removed.
    is_blank: bool,
    /// Whether a part of a frame may lie after `index.end`.
    is_torn: bool,
    is_read_only: bool,
    buffer: Vec<u8>,
}

impl Journal {
    /// Makes the file, or goes on with it if it is an unfinished journal of the same request to the same server.
    /// `same_server` is the user's word for that, where it can't be shown.
    pub(crate) fn begin(
        path: &Path,
        request: Request,
        protected: bool,
        server: ServerIdentity,
        same_server: bool,
    ) -> Result<Self> {
        if path.symlink_metadata().is_err() {
            let header = Header { id: fastrand::u32(..), request, protected, server };
            return Self::create(path, header).map_err(Error::Journal);
        }
        let journal = Self::open(path)?;
        let why_not = match &journal.index {
            Index { is_half_undone: true, .. } => {
                return refuse("an undo of this journal was stopped half way; run `keyward undo` again to finish it");
            }
            Index { was_undone: true, .. } => "its run has been undone",
            Index { is_finished: true, .. } => "its run has finished",
            Index { damaged_bytes: 1.., .. } => "it is damaged",
            Index { header, .. } if header.request.clone().redacted() != request => "it belongs to another command",
            Index { header, .. } if !same_server && !header.server.is_shown_in(&server) => {
                return refuse(format!(
                    "the journal is from another server ({}), or this one has restarted. If it is the same, add \
                     --same-server; if not, name a new file",
                    header.server.address
                ));
            }
            _ => return Ok(journal),
        };
        refuse(format!("the journal exists, and {why_not}; it is never overwritten, so name a new file"))
    }

    /// The file appears with its header or not at all, and only its owner can read it.
    fn create(path: &Path, header: Header) -> io::Result<Self> {
        let folder = folder_of(path);
        // The full error would name the draft, which the user has never heard of.
        let draft = tempfile::Builder::new()
            .prefix(".keyward")
            .make_in(folder, private_file::create)
            .map_err(|error| error.kind())?;
        let mut frame = vec![0; HEAD];
        serde_json::to_writer(&mut frame, &header)?;
        let start = [&index::MAGIC[..], &index::VERSION.to_le_bytes()].concat();
        frame::seal(start.len() as u64, index::HEADER, &mut frame)?;
        let bytes = [start, frame].concat();
        draft.as_file().lock()?;
        draft.as_file().write_all(&bytes)?;
        draft.as_file().sync_all()?;
        let file = draft.persist_noclobber(path)?;
        private_file::sync_name(&file, folder)?;
        let index = Index::new(header, bytes.len() as u64);
        Ok(Self {
            index,
            file,
            path: path.into(),
            is_blank: true,
            is_torn: false,
            is_read_only: false,
            buffer: Vec::new(),
        })
    }

    /// A file that can't be written still serves for all but the undoing of moves.
    pub fn open(path: &Path) -> Result<Self> {
        if !fs::metadata(path).map_err(Error::Journal)?.is_file() {
            return refuse("the journal must be a plain file");
        }
        let writable = File::options().read(true).write(true).open(path);
        let file = match writable.or_else(|_| File::open(path)) {
            Err(error) if private_file::is_in_use(&error) => return refuse(IN_USE),
            opened => opened.map_err(Error::Journal)?,
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return refuse(IN_USE),
            locked => locked.map_err(|error| Error::Journal(error.into()))?,
        }
        let index = Index::read(BufReader::new(&file))?;
        Ok(Self {
            is_torn: index.torn_bytes > 0,
            index,
            file,
            path: path.into(),
            is_blank: false,
            is_read_only: false,
            buffer: Vec::new(),
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        folder_of(&self.path)
    }

    /// Whether the file goes when this is dropped, having nothing in it.
    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank
    }

    pub(crate) fn records(&self, chunk: &Chunk) -> Result<Vec<Record>> {
        let read = || {
            (&self.file).seek(SeekFrom::Start(chunk.offset))?;
            let frame = Frames { input: &self.file, offset: chunk.offset }.next()?;
            let records = frame.filter(|frame| frame.offset == chunk.offset).and_then(|it| Record::read_all(&it.body));
            records.filter(|records| records.len() == chunk.outcomes.len()).ok_or(ErrorKind::InvalidData.into())
        };
        read().map_err(Error::Journal)
    }

    /// From now on the file stays as it is, so that an undo elsewhere changes nothing that it says of the original.
    pub(crate) fn make_read_only(&mut self) {
        self.is_read_only = true;
    }

    /// Whether changes are written down. A purge with no undo leaves no name on disk.
    pub(crate) fn keeps_records(&self) -> bool {
        !self.is_read_only && self.index.header.request.job.can_be_undone()
    }

    /// Writes the records, and syncs them on another thread, so that the server need not stand idle meanwhile.
    pub(crate) fn announce<'r>(
        &mut self,
        records: impl Iterator<Item = &'r Record>,
        is_undo: bool,
    ) -> Result<Announcement> {
        if !self.keeps_records() {
            self.is_blank = false;
            return Ok(Announcement { offset: fastrand::u64(1 << 62..), sync: None });
        }
        let (kind, file) =
            (if is_undo { index::MOVES_BACK } else { index::CHANGES }, self.file.try_clone().map_err(Error::Journal)?);
        let offset = self.append(kind, |body| records.for_each(|record| record.write(body)))?;
        self.is_blank = false;
        Ok(Announcement { offset, sync: Some(thread::spawn(move || file.sync_data())) })
    }

    /// It is not synced: should it be lost, the records are merely in doubt.
    pub(crate) fn conclude(&mut self, offset: u64, outcomes: impl Iterator<Item = Outcome>) -> Result<()> {
        if !self.keeps_records() {
            return Ok(());
        }
        let bytes = offset.to_le_bytes().into_iter().chain(outcomes.map(|outcome| outcome as u8));
        self.append(index::OUTCOMES, |body| body.extend(bytes)).map(drop)
    }

    /// New outcomes for one of the index's chunks. They only spare a later run work, so a full disk is no obstacle.
    pub(crate) fn amend(&mut self, chunk: usize, outcomes: Vec<Outcome>) {
        if outcomes != self.index.chunks[chunk].outcomes {
            _ = self.conclude(self.index.chunks[chunk].offset, outcomes.iter().copied());
            self.index.chunks[chunk].outcomes = outcomes;
        }
    }

    pub(crate) fn note_storms(&mut self, storms: &[Storm]) -> Result<()> {
        let json = serde_json::to_vec(storms).expect("storms are plain data");
        self.append(index::STORMS, |body| body.extend(json)).map(drop)
    }

    /// Notes that the change has run to its end. `inferred` is the text of the schema that an audit inferred for it.
    pub(crate) fn finish(&mut self, inferred: Option<&str>) -> Result<()> {
        self.end_with(index::FINISHED, inferred.filter(|_| self.keeps_records()).unwrap_or_default())
    }

    /// Notes that an undo has run to its end.
    pub(crate) fn finish_undo(&mut self) -> Result<()> {
        self.end_with(index::UNDO_FINISHED, "")
    }

    fn end_with(&mut self, kind: u8, text: &str) -> Result<()> {
        if self.is_read_only {
            return Ok(());
        }
        self.append(kind, |body| body.extend(text.bytes()))?;
        self.file.sync_data().map_err(Error::Journal)
    }

    /// Keeps the file even if it is blank.
    pub(crate) fn keep(&mut self) {
        self.is_blank = false;
    }

    fn append(&mut self, kind: u8, fill: impl FnOnce(&mut Vec<u8>)) -> Result<u64> {
        let offset = self.index.end;
        self.buffer.clear();
        self.buffer.resize(HEAD, 0);
        fill(&mut self.buffer);
        frame::seal(offset, kind, &mut self.buffer).map_err(Error::Journal)?;
        if std::mem::replace(&mut self.is_torn, true) {
            self.file.set_len(offset).map_err(Error::Journal)?;
        }
        self.file.seek(SeekFrom::Start(offset)).map_err(Error::Journal)?;
        self.file.write_all(&self.buffer).map_err(Error::Journal)?;
        self.is_torn = false;
        self.index.end += self.buffer.len() as u64;
        Ok(offset)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if self.is_blank {
            _ = fs::remove_file(&self.path);
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
