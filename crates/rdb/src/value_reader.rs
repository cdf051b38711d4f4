//! Reads a dump key by key, and lets the caller choose what to do with each value.

use std::io::Read;
use std::ops::ControlFlow;

use keyward_core::{Key, ValueType};

use crate::error::Result;
use crate::format::Form;
use crate::payload::Payload;
use crate::piece::{Piece, Role};
use crate::reader::{KeyStart, Reader};
use crate::sink::{Sink, Skip, Visitor};
use crate::value::{self, Value};
use crate::{DumpInfo, string};

/// The aux fields in which KeyDB gives a member's TTL after the value: the opcode, the name's length and the name.
const KEYDB_MEMBER: &[u8] = b"\xfa\x13keydb-subexpire-key";
const KEYDB_EXPIRY: &[u8] = b"\xfa\x14keydb-subexpire-when";

/// Reads the keys of a dump one at a time, and stops before each value, so that the caller can skip it, copy it or
/// decode it. To measure every key and no more, [`Reader`] is quicker.
///
/// It never seeks, so the input may be a pipe, a socket or a decompressor. The checksum comes at the end of a dump,
/// so until [`Self::next_record`] has returned `None`, anything may be the product of damage. A caller that writes to
/// a server should read the dump through once before it starts.
///
/// ```
/// use std::ops::ControlFlow;
/// use keyward_rdb::{Copied, Piece, ValueReader};
///
/// let dump = b"REDIS0003\x00\x01a\x02hi\x00\x01b\x0chello, world\x00\x05other\x00\xff";
/// let mut reader = ValueReader::new(&dump[..])?;
/// let (mut payloads, mut big) = (Vec::new(), Vec::new());
/// while let Some(record) = reader.next_record()? {
///     if record.header().name == b"other" {
///         continue;
///     }
///     match record.copy(16)? {
///         Copied::Whole(_, payload) => payloads.push(payload.as_bytes().to_vec()),
///         Copied::NeedsDecoding(record) => {
///             record.decode(|piece| {
///                 if let Piece::Text(part) = piece {
///                     big.extend_from_slice(part.bytes);
///                 }
///                 ControlFlow::Continue(())
///             })?;
///         }
///     }
/// }
/// assert_eq!((payloads.len(), &big[..]), (1, &b"hello, world"[..]));
/// # Ok::<(), keyward_rdb::Error>(())
/// ```
pub struct ValueReader<R> {
    reader: Reader<R>,
    /// The key whose value comes next in the input.
    unread: Option<KeyStart>,
    payload: Vec<u8>,
}

/// What a dump says of a key before its value. That is enough to choose keys by name, type or expiry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHeader<'a> {
    /// The number of its database.
    pub db: u32,
    /// Its name, which may be any bytes.
    pub name: &'a [u8],
    /// What `TYPE` would answer.
    pub value_type: ValueType,
    /// When it expires, in Unix milliseconds. That may have passed, even when the dump was written.
    pub expire_at_ms: Option<i64>,
    /// How long it had gone unused at the save. A server records that only under an LRU eviction policy.
    pub idle_seconds: Option<u32>,
    /// Its logarithmic access counter. A server records that only under an LFU eviction policy.
    pub frequency: Option<u8>,
    /// Whether a module's metadata or Dragonfly's flags are attached to it. Neither a payload nor the pieces carry
    /// those, so a copy of this key would not be whole.
    pub has_metadata: bool,
}

/// A key whose value has not been read yet. Dropping it skips the value.
pub struct Record<'r, R> {
    source: &'r mut ValueReader<R>,
    start: KeyStart,
    form: Form,
    value_type: ValueType,
}

/// The outcome of [`Record::copy`].
pub enum Copied<'r, R> {
    /// The key's measurements, and its value as `RESTORE` takes it.
    Whole(Key<'r>, Payload<'r>),
    /// The value is over the limit, or is stored in a way that no payload can hold. It is still unread.
    NeedsDecoding(Record<'r, R>),
}

impl<R: Read> ValueReader<R> {
    /// Reads the dump's header and all else that comes before the first key.
    pub fn new(input: R) -> Result<Self> {
        Ok(Self { reader: Reader::open(input, true)?, unread: None, payload: Vec::new() })
    }

    /// What the dump has said of itself so far.
    pub fn info(&self) -> &DumpInfo {
        self.reader.info()
    }

    /// How many bytes of the input have been parsed, for showing progress.
    pub fn offset(&self) -> u64 {
        self.reader.offset()
    }

    /// Reads up to the value of the next key, expired or not. Returns `None` once the checksum has been verified.
    pub fn next_record(&mut self) -> Result<Option<Record<'_, R>>> {
        self.next_record_where(|_| true)
    }

    /// The same for the next key whose name `is_wanted`. Passing over the others here is quicker.
    pub fn next_record_where(&mut self, mut is_wanted: impl FnMut(&[u8]) -> bool) -> Result<Option<Record<'_, R>>> {
        let mut unread = self.unread.take();
        let next = self.reader.guarded(|reader| {
            let start = loop {
                if let Some(start) = unread {
                    reader.read_value(&start, &mut Skip)?;
                }
                unread = reader.next_start()?;
                match unread {
                    None => return Ok(None),
                    Some(start) if is_wanted(reader.input.name()) => break start,
                    Some(_) => {}
                }
            };
            let form = reader.form(&start);
            let value_type = match form {
                Form::Module => reader.input.look_ahead(value::module_type)?,
                _ => form.value_type(),
            };
            Ok(Some((start, form, value_type)))
        })?;
        Ok(next.map(|(start, form, value_type)| {
            self.unread = Some(start);
            Record { source: self, start, form, value_type }
        }))
    }
}

impl<'r, R: Read> Record<'r, R> {
    /// What is known of the key so far.
    pub fn header(&self) -> KeyHeader<'_> {
        let KeyStart { expire_at_ms, idle_seconds, frequency, .. } = self.start;
        KeyHeader {
            db: self.source.reader.db(),
            name: self.source.reader.input.name(),
            value_type: self.value_type,
            expire_at_ms,
            idle_seconds,
            frequency,
            has_metadata: self.start.metadata_classes > 0,
        }
    }

    /// Skips the value, and gives the key's length, encoding and memory, as [`Reader`] does.
    pub fn measure(self) -> Result<Key<'r>> {
        let value = self.source.reader.guarded(|reader| reader.read_value(&self.start, &mut Skip))?;
        Ok(self.finish(value))
    }

    /// Copies the value, without decoding it, into a payload of at most `limit` bytes.
    ///
    /// A dump does not say how long a value is, so this reads ahead, holding some twice `limit` in memory, and goes back
    /// if the value turns out longer. The limit is on the stored size. Compression can make that 88 times less than
    /// what a server has to unpack, which [`Key::memory`] shows.
    ///
    /// Template hashes, and the collections of Dragonfly and KeyDB whose members expire, always need decoding.
    pub fn copy(self, limit: usize) -> Result<Copied<'r, R>> {
        if !self.form.can_be_payload() {
            return Ok(Copied::NeedsDecoding(self));
        }
        let ValueReader { reader, payload, .. } = &mut *self.source;
        payload.clear();
        payload.push(self.start.type_byte);
        let value = reader.guarded(|reader| {
            reader.input.start_recording(limit.saturating_sub(Payload::OVERHEAD));
            let read = reader.read_value(&self.start, &mut Skip);
            match read.and_then(|value| Ok((value, has_member_expiry(reader)?))) {
                Ok((value, false)) if !reader.input.is_over_limit() => {
                    reader.input.finish_recording(payload);
                    Ok(Some(value))
                }
                Err(error) if !reader.input.is_over_limit() => Err(error),
                _ => {
                    reader.input.rewind();
                    Ok(None)
                }
            }
        })?;
        let Some(value) = value else { return Ok(Copied::NeedsDecoding(self)) };
        let ValueReader { reader, payload, unread } = self.source;
        *unread = None;
        Ok(Copied::Whole(reader.entry(&self.start, value), Payload::seal(payload, reader.version())))
    }

    /// Calls `visit` for each [`Piece`] of the value, and gives the key's measurements. However large the value or any
    /// string in it, little of it is in memory at once.
    ///
    /// Once `visit` breaks off, the rest of the value is only measured, so a sample can stop early.
    pub fn decode(self, mut visit: impl FnMut(Piece<'_>) -> ControlFlow<()>) -> Result<Key<'r>> {
        let value = self.source.reader.guarded(|reader| {
            let sink = &mut Visitor::new(&mut visit);
            let value = reader.read_value(&self.start, sink)?;
            while sink.wants_pieces() && has_member_expiry(reader)? {
                read_member_expiry(reader, sink)?;
            }
            Ok(value)
        })?;
        Ok(self.finish(value))
    }

    fn finish(self, value: Value) -> Key<'r> {
        self.source.unread = None;
        self.source.reader.entry(&self.start, value)
    }
}

/// Whether KeyDB's record of a member's TTL follows. It looks no further than needed, since a socket may have no more.
fn has_member_expiry(reader: &mut Reader<impl Read>) -> Result<bool> {
    Ok(reader.input.peek_up_to(1)? == &KEYDB_MEMBER[..1]
        && reader.input.peek_up_to(2)? == &KEYDB_MEMBER[..2]
        && reader.input.peek_up_to(KEYDB_MEMBER.len())? == KEYDB_MEMBER)
}

fn read_member_expiry(reader: &mut Reader<impl Read>, sink: &mut Visitor<'_>) -> Result<()> {
    let (input, scratch) = (&mut reader.input, &mut Vec::new());
    input.skip(KEYDB_MEMBER.len() as u64)?;
    string::read(input, scratch, Role::ExpiringMember, sink)?;
    let expiry = if input.take(KEYDB_EXPIRY.len())? == KEYDB_EXPIRY { string::measure(input)?.integer } else { None };
    sink.send(Piece::Expiry(expiry.ok_or_else(|| input.damaged("a member's expiry is missing"))?));
    reader.note_keydb();
    Ok(())
}
