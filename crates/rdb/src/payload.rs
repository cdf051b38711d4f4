//! One value in the form that `DUMP` gives and `RESTORE` takes.

use std::cell::Cell;
use std::fmt;
use std::ops::ControlFlow;

use crc_fast::CrcAlgorithm;
use keyward_core::ValueType;

use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::input::{Buffer, Input};
use crate::piece::Piece;
use crate::sink::Visitor;
use crate::template::Templates;
use crate::value::{self, Values};
use crate::{MemoryModel, opcode, string};

const VERSION_LEN: usize = 2;
const CHECKSUM_LEN: usize = 8;

thread_local! {
    /// The buffer of the last payload that this thread decoded.
    static SPARE_BUFFER: Cell<Option<Buffer>> = const { Cell::new(None) };
}

/// A serialised value, as `DUMP` gives it and `RESTORE` takes it: a type byte, the value as a dump stores it, the
/// format's version and a checksum. It has neither the key's name nor its TTL.
///
/// ```
/// use std::ops::ControlFlow;
/// use keyward_core::ValueType;
/// use keyward_rdb::{Payload, Piece};
///
/// let reply = b"\x00\x05hello\x09\x00\0\0\0\0\0\0\0\0";
/// let mut text = Vec::new();
/// let value_type = Payload::new(reply)?.decode(|piece| {
///     if let Piece::Text(part) = piece {
///         text.extend_from_slice(part.bytes);
///     }
///     ControlFlow::Continue(())
/// })?;
/// assert_eq!((value_type, &text[..]), (ValueType::String, &b"hello"[..]));
/// # Ok::<(), keyward_rdb::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Payload<'a>(&'a [u8]);

impl<'a> Payload<'a> {
    /// What a payload takes besides the value.
    pub(crate) const OVERHEAD: usize = 1 + VERSION_LEN + CHECKSUM_LEN;

    /// Takes a server's reply to `DUMP`, and verifies its checksum. A checksum of zero means that there is none.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let Some((body, &stored)) = bytes.split_last_chunk().filter(|_| bytes.len() > Self::OVERHEAD) else {
            return Err(Error::new(ErrorKind::Truncated, bytes.len() as u64));
        };
        let (stored, computed) = (u64::from_le_bytes(stored), checksum(body));
        if stored != 0 && stored != computed {
            return Err(Error::new(ErrorKind::Checksum { stored, computed }, body.len() as u64));
        }
        Ok(Self(bytes))
    }

    /// Makes a payload of `bytes`, which hold a type byte and a value.
    pub(crate) fn seal(bytes: &'a mut Vec<u8>, version: u16) -> Self {
        bytes.extend_from_slice(&version.to_le_bytes());
        bytes.extend_from_slice(&checksum(bytes).to_le_bytes());
        Self(bytes)
    }

    /// The argument to give to `RESTORE`.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    /// The version of the format, such as 12 for Redis 7.4 or 80 for Valkey 9.0. A server refuses a payload whose
    /// version is newer than its own, and Redis and Valkey refuse each other's from 12.
    pub fn version(&self) -> u16 {
        let at = self.body().len();
        u16::from_le_bytes([self.0[at], self.0[at + 1]])
    }

    /// A copy that bears the oldest version in which its type exists, so that as many servers as possible accept it. A
    /// type's layout never changes: a new layout gets a new type.
    pub fn to_portable(&self) -> Vec<u8> {
        let oldest = match self.0[0] {
            0..=15 => 9,
            16..=19 => 10,
            20 | 21 => 11,
            22..=25 if self.version() < 80 => 12,
            _ => self.version(),
        };
        let mut bytes = Vec::with_capacity(self.0.len());
        if oldest < self.version() {
            bytes.extend_from_slice(self.body());
            Payload::seal(&mut bytes, oldest);
        } else {
            bytes.extend_from_slice(self.0);
        }
        bytes
    }

    /// Calls `visit` for each piece of the value, until it breaks off, and returns the value's type.
    ///
    /// The pieces are those that [`Record::decode`](crate::Record::decode) gives for the same value in a dump.
    pub fn decode(&self, mut visit: impl FnMut(Piece<'_>) -> ControlFlow<()>) -> Result<ValueType> {
        let mut input = Input::with_buffer(self.body(), SPARE_BUFFER.take());
        let outcome = self.decode_from(&mut input, &mut visit);
        SPARE_BUFFER.set(Some(input.into_buffer()));
        outcome
    }

    fn decode_from(
        &self,
        input: &mut Input<&[u8]>,
        visit: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<ValueType> {
        let mut type_byte = input.byte()?;
        if type_byte == opcode::METADATA_OR_IMPORT {
            value::skip_key_metadata(input)?;
            type_byte = input.byte()?;
        }
        let model = MemoryModel::default();
        let mut values = Values {
            input,
            scratch: &mut Vec::new(),
            templates: &mut Templates::new(false),
            model,
            sink: &mut Visitor::new(visit),
        };
        let value = values.read(type_byte, Format::of_payload(self.version(), type_byte), model.key(0, false, 0))?;
        loop {
            match input.peek_up_to(1)? {
                [] => return Ok(value.value_type),
                // KeyDB adds the time of the last write.
                [opcode::AUX] => _ = (input.byte()?, string::skip(input)?, string::skip(input)?),
                _ => return Err(input.damaged("a payload goes on after its value")),
            }
        }
    }

    fn body(&self) -> &'a [u8] {
        &self.0[..self.0.len() - VERSION_LEN - CHECKSUM_LEN]
    }
}

/// Leaves the value out, since it may be private.
impl fmt::Debug for Payload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payload").field("len", &self.0.len()).field("version", &self.version()).finish()
    }
}

fn checksum(bytes: &[u8]) -> u64 {
    crc_fast::checksum(CrcAlgorithm::Crc64Redis, bytes)
}
