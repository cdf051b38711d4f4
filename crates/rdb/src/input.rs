//! Buffered, checksummed input.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use crc_fast::{CrcAlgorithm, Digest};

use crate::error::{Error, ErrorKind, Result};

/// Small enough that reading, parsing and checksumming all work in the processor's cache.
pub(crate) const CAPACITY: usize = 128 << 10;

/// The memory that an input reads into.
pub(crate) type Buffer = Box<[u8; CAPACITY]>;

/// Asks its source for more only when a byte that is needed is missing, so it never waits on a socket
/// for what comes after the dump.
pub(crate) struct Input<R> {
    source: R,
    /// Unread bytes always reach the end of the buffer, so one comparison with a constant guards a read.
    buffer: Buffer,
    position: usize,
    received: u64,
    checksum: Digest,
    /// Bytes from here to `position` are read but not yet in the checksum.
    unsummed: usize,
    /// Where the current key's name lies in the buffer. When empty, the name is in `name_copy`.
    name: Range<usize>,
    name_copy: Vec<u8>,
    recording: Option<Recording>,
    /// The recorded bytes that have left the buffer. They are not in the checksum yet, since they may be read again.
    recorded: Vec<u8>,
    /// Bytes that were rewound. They come before the source's next.
    replay: VecDeque<u8>,
}

/// Keeps what is read, so that it can be copied or read again although the source can't seek.
#[derive(Clone, Copy)]
struct Recording {
    /// Where the recorded bytes that are still in the buffer start.
    start: usize,
    limit: usize,
}

impl<R: Read> Input<R> {
    pub fn new(source: R) -> Self {
        Self::with_buffer(source, None)
    }

    /// Uses the buffer of an earlier input, if there is one. Making a buffer takes far longer than reading a small value.
    pub fn with_buffer(source: R, spare: Option<Buffer>) -> Self {
        Self {
            source,
            buffer: spare.unwrap_or_else(|| vec![0; CAPACITY].try_into().expect("the lengths are equal")),
            position: CAPACITY,
            received: 0,
            checksum: Digest::new(CrcAlgorithm::Crc64Redis),
            unsummed: CAPACITY,
            name: 0..0,
            name_copy: Vec::new(),
            recording: None,
            recorded: Vec::new(),
            replay: VecDeque::new(),
        }
    }

    pub fn into_buffer(self) -> Buffer {
        self.buffer
    }

    pub fn offset(&self) -> u64 {
        self.received - self.buffered().len() as u64
    }

    #[cold]
    pub fn error(&self, kind: ErrorKind) -> Error {
        Error::new(kind, self.offset())
    }

    /// An error about the byte just read.
    #[cold]
    pub fn error_in_last_byte(&self, kind: ErrorKind) -> Error {
        Error::new(kind, self.offset() - 1)
    }

    #[cold]
    pub fn damaged(&self, what: &'static str) -> Error {
        self.error(ErrorKind::Damaged(what))
    }

    /// The checksum of what was read since the last call.
    pub fn take_checksum(&mut self) -> u64 {
        self.checksum.update(&self.buffer[self.unsummed..self.position]);
        self.unsummed = self.position;
        self.checksum.finalize_reset()
    }

    /// The unread bytes that have already arrived.
    #[inline(always)]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    /// The next `len` bytes, left unread; fewer only at the end of the input.
    pub fn peek_up_to(&mut self, len: usize) -> Result<&[u8]> {
        while self.buffered().len() < len && self.refill()? {}
        Ok(&self.buffered()[..len.min(self.buffered().len())])
    }

    /// Returns false at the end of the input.
    fn refill(&mut self) -> Result<bool> {
        if let Some(Recording { start, .. }) = self.recording {
            if self.is_over_limit() {
                return Err(self.truncated());
            }
            self.checksum.update(&self.buffer[self.unsummed..start]);
            self.unsummed = self.position;
            self.recorded.extend_from_slice(&self.buffer[start..self.position]);
        }
        if !self.name.is_empty() {
            self.name_copy.clear();
            self.name_copy.extend_from_slice(&self.buffer[std::mem::take(&mut self.name)]);
        }
        self.checksum.update(&self.buffer[self.unsummed..self.position]);
        let kept = self.buffered().len();
        self.buffer.copy_within(self.position.., 0);
        let outcome = loop {
            let room = &mut self.buffer[kept..];
            match if self.replay.is_empty() { self.source.read(room) } else { self.replay.read(room) } {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome,
            }
        };
        let added = *outcome.as_ref().unwrap_or(&0);
        self.received += added as u64;
        self.position = CAPACITY - kept - added;
        self.unsummed = self.position;
        if let Some(recording) = &mut self.recording {
            recording.start = self.position;
        }
        if self.position > 0 {
            self.buffer.copy_within(..kept + added, self.position);
        }
        match outcome {
            Ok(added) => Ok(added > 0),
            // This is how decompressors report a file that is cut off.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(self.truncated()),
            Err(error) => Err(Error::new(ErrorKind::Io(error), self.received)),
        }
    }

    /// Starts to keep what is read. Soon after that passes `limit` bytes, reading fails as if the input had ended.
    pub fn start_recording(&mut self, limit: usize) {
        self.recorded.clear();
        self.recording = Some(Recording { start: self.position, limit });
    }

    /// Whether more has been recorded than the limit allows.
    pub fn is_over_limit(&self) -> bool {
        self.recording.is_some_and(|Recording { start, limit }| self.recorded.len() + (self.position - start) > limit)
    }

    /// Ends the recording, and appends it to `out`.
    pub fn finish_recording(&mut self, out: &mut Vec<u8>) {
        let Some(Recording { start, .. }) = self.recording.take() else { return };
        if !self.recorded.is_empty() {
            self.checksum.update(&self.recorded);
            out.extend_from_slice(&self.recorded);
        }
        out.extend_from_slice(&self.buffer[start..self.position]);
    }

    /// Ends the recording, and forgets it.
    #[inline]
    pub fn drop_recording(&mut self) {
        if self.recording.take().is_some() && !self.recorded.is_empty() {
            self.checksum.update(&self.recorded);
        }
    }

    /// Ends the recording, and goes back to its start.
    pub fn rewind(&mut self) {
        let Some(Recording { start, .. }) = self.recording.take() else { return };
        if self.recorded.is_empty() {
            self.position = start;
            return;
        }
        let mut again = std::mem::take(&mut self.recorded);
        again.extend_from_slice(&self.buffer[start..]);
        self.received -= again.len() as u64;
        again.extend(&self.replay);
        self.replay = again.into();
        (self.position, self.unsummed) = (CAPACITY, CAPACITY);
    }

    /// What `read` makes of the next few bytes, which are left unread.
    pub fn look_ahead<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.start_recording(usize::MAX);
        let outcome = read(self);
        self.rewind();
        outcome
    }

    pub fn truncated(&self) -> Error {
        Error::new(ErrorKind::Truncated, self.received)
    }

    /// Makes sure that `len` bytes are buffered.
    #[inline(always)]
    pub fn require(&mut self, len: usize) -> Result<()> {
        if self.buffered().len() < len { self.wait_for(len) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn wait_for(&mut self, len: usize) -> Result<()> {
        if self.peek_up_to(len)?.len() < len { Err(self.truncated()) } else { Ok(()) }
    }

    /// The next `len` bytes, at most [`CAPACITY`].
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        loop {
            let start = self.position;
            if start <= CAPACITY - len {
                self.position = start + len;
                return Ok(&self.buffer[start..start + len]);
            }
            self.wait_for(len)?;
        }
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline(always)]
    pub fn skip(&mut self, len: u64) -> Result<()> {
        if len > (CAPACITY - self.position) as u64 {
            return self.skip_past_buffer(len);
        }
        self.position += len as usize;
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn skip_past_buffer(&mut self, mut len: u64) -> Result<()> {
        while len > 0 {
            self.require(1)?;
            let step = len.min(self.buffered().len() as u64);
            self.position += step as usize;
            len -= step;
        }
        Ok(())
    }

    /// Unix time in milliseconds.
    #[inline(always)]
    pub fn time(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    /// A length, or any other unsigned number.
    #[inline(always)]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline(always)]
    pub fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            0..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u64::from(first & 0x3f) << 8 | u64::from(self.byte()?)),
            _ => self.long_length(first),
        }
    }

    #[inline(never)]
    fn long_length(&mut self, first: u8) -> Result<u64> {
        match first {
            0x80 => Ok(u32::from_be_bytes(self.array()?).into()),
            0x81 => Ok(u64::from_be_bytes(self.array()?)),
            _ => Err(self.error_in_last_byte(ErrorKind::Damaged("a length has an unknown form"))),
        }
    }

    pub fn skip_lengths(&mut self, count: u64) -> Result<()> {
        (0..count).try_for_each(|_| self.length().map(drop))
    }

    /// Reads the next `len` bytes as the key's name, without copying them unless the buffer moves on.
    #[inline(always)]
    pub fn hold_name(&mut self, len: usize) -> Result<()> {
        self.take(len)?;
        self.name = self.position - len..self.position;
        Ok(())
    }

    /// Has `decode` write the key's name into an empty vector.
    #[inline(always)]
    pub fn decode_name(&mut self, decode: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.name = 0..0;
        let mut name = std::mem::take(&mut self.name_copy);
        name.clear();
        decode(self, &mut name)?;
        self.name_copy = name;
        Ok(())
    }

    #[inline(always)]
    pub fn name(&self) -> &[u8] {
        if self.name.is_empty() { &self.name_copy } else { &self.buffer[self.name.clone()] }
    }
}
