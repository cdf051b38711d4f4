//! The forms that a value is kept in, each of which can give its elements.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use keyward_core::ValueType;
use keyward_rdb::Payload;

use super::element::{Element, ElementBuffer, Kind, STRING_CHUNK, Visit, take_counted};
use super::split::{Splitter, has_elements};
use super::summary::Summary;
use crate::error::refuse;
use crate::{Error, Result};

/// How much of an [`ElementFile`] is written or read at a time.
const BLOCK: usize = 256 << 10;

/// Where a value's contents are.
#[derive(Clone)]
pub enum Body<'v> {
    /// A string's own bytes.
    String(&'v [u8]),
    /// What DUMP gives.
    Payload(&'v [u8]),
    /// A list of elements.
    Elements(&'v [u8]),
    /// The same, in a stretch of an [`ElementFile`].
    Spooled(&'v File, Range<u64>),
}

/// A key's value and deadline, to be written or compared.
#[derive(Clone)]
pub struct Value<'v> {
    /// What `TYPE` answers.
    pub value_type: ValueType,
    /// In Unix milliseconds.
    pub deadline: Option<i64>,
    /// Its contents.
    pub body: Body<'v>,
}

impl Value<'_> {
    /// Visits the elements of a type that [`has_elements`]. A payload's fields that expired by `now_ms` are left out.
    pub fn for_each(&self, now_ms: i64, visit: Visit<'_>) -> Result<()> {
        match &self.body {
            Body::String(bytes) => {
                let (mut buffer, empty) = (ElementBuffer::default(), bytes.is_empty().then_some(*bytes));
                bytes.chunks(STRING_CHUNK).chain(empty).try_for_each(|chunk| visit(buffer.set(Kind::Chunk, &[chunk])))
            }
            Body::Payload(bytes) => {
                let mut splitter = Splitter::new(self.value_type, now_ms, u64::MAX, visit);
                Payload::new(bytes)?.decode(|piece| splitter.add(piece))?;
                if splitter.finish()? { Ok(()) } else { refuse("an element of a value is over 512 MiB") }
            }
            Body::Elements(list) => require_empty(visit_whole(list, visit)?),
            Body::Spooled(file, range) => {
                let (mut file, mut unread): (&File, _) = (file, Vec::new());
                file.seek(SeekFrom::Start(range.start)).map_err(Error::Spool)?;
                for offset in range.clone().step_by(BLOCK) {
                    let kept = unread.len();
                    unread.resize(kept + (range.end - offset).min(BLOCK as u64) as usize, 0);
                    file.read_exact(&mut unread[kept..]).map_err(Error::Spool)?;
                    let used = unread.len() - visit_whole(&unread, visit)?.len();
                    unread.drain(..used);
                }
                require_empty(&unread)
            }
        }
    }

    /// Adds up its elements as they are at `now_ms`.
    pub fn summary(&self, now_ms: i64) -> Result<Summary> {
        if let (Body::Payload(bytes), false) = (&self.body, has_elements(self.value_type)) {
            return Ok(Summary::of_payload(bytes));
        }
        let mut summary = Summary::default();
        self.for_each(now_ms, &mut |element| {
            summary.add(element);
            Ok(())
        })?;
        Ok(summary)
    }
}

/// Visits the whole elements at the start of a list, and gives the bytes after them.
fn visit_whole<'l>(mut list: &'l [u8], visit: Visit<'_>) -> Result<&'l [u8]> {
    while let Some(bytes) = take_counted(&mut list) {
        visit(Element::parse(bytes).ok_or_else(damaged)?)?;
    }
    Ok(list)
}

fn require_empty(rest: &[u8]) -> Result<()> {
    if rest.is_empty() { Ok(()) } else { Err(damaged()) }
}

fn damaged() -> Error {
    Error::Journal(ErrorKind::InvalidData.into())
}

/// The elements of a plan's large values, in a file that goes when it is closed.
pub struct ElementFile {
    file: File,
    written: u64,
    tail: Vec<u8>,
}

impl ElementFile {
    /// An empty one on the disk of this folder.
    pub fn new(folder: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, written: 0, tail: Vec::new() })
    }

    /// Where the next element will start.
    pub fn end(&self) -> u64 {
        self.written + self.tail.len() as u64
    }

    /// Adds an element at the end.
    pub fn push(&mut self, element: Element<'_>) -> Result<()> {
        element.append_to(&mut self.tail);
        if self.tail.len() >= BLOCK { self.flush() } else { Ok(()) }
    }

    /// The file, for [`Body::Spooled`].
    pub fn finish(mut self) -> Result<File> {
        self.flush().map(|()| self.file)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.tail).map_err(Error::Spool)?;
        self.written = self.end();
        self.tail.clear();
        Ok(())
    }
}
