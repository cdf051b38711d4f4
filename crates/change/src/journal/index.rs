//! What a journal says, without its records: one byte for each of them.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use keyward_schema::{Schema, Scope, load_text};
use serde::{Deserialize, Serialize};

use super::frame::{Frame, Frames};
use crate::error::refuse;
use crate::plan::Storm;
use crate::{Error, Job, Record, Result, ServerIdentity};

/// The first bytes of every journal.
pub const MAGIC: &[u8; 16] = b"keyward journal\n";
pub(super) const VERSION: u32 = 1;

pub(super) const HEADER: u8 = b'H';
pub(super) const STORMS: u8 = b'S';
pub(super) const CHANGES: u8 = b'C';
pub(super) const MOVES_BACK: u8 = b'B';
pub(super) const OUTCOMES: u8 = b'O';
pub(super) const FINISHED: u8 = b'F';
pub(super) const UNDO_FINISHED: u8 = b'U';

/// What makes two runs the same command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The command, with its own options.
    pub job: Job,
    /// The criteria that selected the keys, as text.
    pub selection: Vec<String>,
    /// The env that the change was for.
    pub env: Option<String>,
    /// The one database that it was limited to, if any.
    pub db: Option<u32>,
}

/// The start of a journal: what was asked for, and of which server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// Random. It keeps the staging keys of different runs apart.
    pub id: u32,
    /// What was asked for. A run goes on with the journal only if it asks for the same.
    pub request: Request,
    /// Whether the env was protected, so that an undo needs confirming even with no schema at hand.
    pub protected: bool,
    /// The server that was changed.
    pub server: ServerIdentity,
}

/// What became of one record. Each is stored as one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Outcome {
    /// The change may or may not have been made.
    Doubt = b'?',
    /// The change was made.
    Done = b'+',
    /// The change was not made.
    NotDone = b'-',
    /// Both its names were taken during a move, so the value is only here.
    OnlyInJournal = b'!',
    /// By an undo that has yet to finish, and whose writes a failover may have dropped.
    Reverted = b'r',
    /// The change was taken back.
    Undone = b'u',
}

impl Outcome {
    fn of(byte: u8) -> Option<Self> {
        let all = [Self::Doubt, Self::Done, Self::NotDone, Self::OnlyInJournal, Self::Reverted, Self::Undone];
        all.into_iter().find(|&outcome| outcome as u8 == byte)
    }
}

/// One frame of records.
#[derive(Clone, Debug)]
pub struct Chunk {
    /// Where the frame starts in the file.
    pub offset: u64,
    /// Written by an undo, for its own moves.
    pub is_undo: bool,
    /// One for each record.
    pub outcomes: Vec<Outcome>,
}

/// What a journal holds, without its records, which stay on disk.
#[derive(Debug)]
pub struct Index {
    /// What was asked for, and of which server.
    pub header: Header,
    /// The expiry storms that a `fix-ttl` set out to spread.
    pub storms: Vec<Storm>,
    /// The frames of records, in the order of the file.
    pub chunks: Vec<Chunk>,
    /// Those that the changed keys were in.
    pub databases: BTreeSet<u32>,
    /// Those that its moves and drafts may have had staging keys in.
    pub move_databases: BTreeSet<u32>,
    /// Whether the change ran to its end.
    pub is_finished: bool,
    /// The schema that an audit inferred for the change, by which its undo names the same families. Mostly empty.
    pub inferred: String,
    /// Whether an undo of it has run to its end.
    pub was_undone: bool,
    /// Whether an undo of it has taken anything back, and was then stopped.
    pub is_half_undone: bool,
    /// Where the last whole frame ends.
    pub end: u64,
    /// Unreadable bytes after that: a write that was cut short, whose changes were therefore never sent.
    pub torn_bytes: u64,
    /// Unreadable bytes before it.
    pub damaged_bytes: u64,
}

impl Header {
    /// Reads the start of a journal, and no further.
    pub fn read(input: impl Read) -> Result<Self> {
        Self::read_with_rest(input).map(|(header, _)| header)
    }

    fn read_with_rest<R: Read>(mut input: R) -> Result<(Self, Frames<R>)> {
        let mut start = Vec::new();
        input.by_ref().take(MAGIC.len() as u64 + 4).read_to_end(&mut start).map_err(Error::Journal)?;
        match start.strip_prefix(MAGIC).and_then(|rest| rest.try_into().ok()).map(u32::from_le_bytes) {
            Some(VERSION) => {}
            Some(other) => return refuse(format!("the journal has format {other}, which takes a newer keyward")),
            None => return refuse("the file is not a keyward journal"),
        }
        let mut frames = Frames { input, offset: start.len() as u64 };
        let first = frames.next().map_err(Error::Journal)?.filter(|frame| frame.kind == HEADER);
        let Some(header) = first.and_then(|frame| serde_json::from_slice(&frame.body).ok()) else {
            return refuse("the journal's header is damaged");
        };
        Ok((header, frames))
    }
}

impl Index {
    /// Goes through a whole journal, and checks each frame.
    pub fn read(input: impl Read) -> Result<Self> {
        let (header, mut frames) = Header::read_with_rest(input)?;
        let mut index = Self::new(header, frames.offset);
        while let Some(frame) = frames.next().map_err(Error::Journal)? {
            let sound_from = index.add(&frame).map_or(frames.offset, |()| frame.offset);
            index.damaged_bytes += sound_from - index.end;
            index.end = frames.offset;
        }
        index.torn_bytes = frames.offset - index.end;
        Ok(index)
    }

    /// The [`inferred`](Self::inferred) schema, for keys with the env prefixes of `scope`.
    pub(crate) fn inferred_schema(&self, scope: Scope<'_>) -> Option<Schema> {
        let loaded = (!self.inferred.is_empty()).then(|| load_text(Path::new(""), &self.inferred, &[]));
        let mut schema = loaded.filter(|loaded| loaded.errors().next().is_none())?.schema;
        schema.envs.clone_from(&scope.schema.envs);
        Some(schema)
    }

    pub(super) fn new(header: Header, end: u64) -> Self {
        let (storms, chunks, databases, move_databases, inferred) = Default::default();
        let (is_finished, was_undone, is_half_undone, torn_bytes, damaged_bytes) = Default::default();
        Self {
            header,
            storms,
            chunks,
            databases,
            move_databases,
            is_finished,
            inferred,
            was_undone,
            is_half_undone,
            end,
            torn_bytes,
            damaged_bytes,
        }
    }

    fn add(&mut self, frame: &Frame) -> Option<()> {
        match frame.kind {
            STORMS => self.storms.extend(serde_json::from_slice::<Vec<Storm>>(&frame.body).ok()?),
            CHANGES | MOVES_BACK => {
                let (records, is_undo) = (Record::read_all(&frame.body)?, frame.kind == MOVES_BACK);
                self.databases.extend(records.iter().filter(|_| !is_undo).map(|record| record.key.db));
                let moved = records.iter().filter(|record| record.may_stage()).flat_map(Record::places);
                self.move_databases.extend(moved.map(|place| place.db));
                self.chunks.push(Chunk {
                    offset: frame.offset,
                    is_undo,
                    outcomes: vec![Outcome::Doubt; records.len()],
                });
                self.is_half_undone |= is_undo;
            }
            OUTCOMES => {
                let (offset, bytes) = frame.body.split_first_chunk()?;
                let at = self.chunks.binary_search_by_key(&u64::from_le_bytes(*offset), |chunk| chunk.offset).ok()?;
                let outcomes: Vec<_> = bytes.iter().map(|&byte| Outcome::of(byte)).collect::<Option<_>>()?;
                self.is_half_undone |= outcomes.contains(&Outcome::Reverted);
                self.chunks[at].outcomes = Some(outcomes).filter(|new| new.len() == self.chunks[at].outcomes.len())?;
            }
            FINISHED => (self.is_finished, self.inferred) = (true, String::from_utf8_lossy(&frame.body).into()),
            UNDO_FINISHED => {
                let outcomes = self.chunks.iter_mut().flat_map(|chunk| &mut chunk.outcomes);
                outcomes
                    .filter(|outcome| **outcome == Outcome::Reverted)
                    .for_each(|outcome| *outcome = Outcome::Undone);
                (self.was_undone, self.is_half_undone) = (true, false);
            }
            _ => return None,
        }
        Some(())
    }
}
