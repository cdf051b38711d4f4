//! Writes the pieces of a value as one line, and checks on the way that the parts of each string fit together.

use std::fmt::Write;
use std::io::Read;
use std::ops::ControlFlow;

use keyward_rdb::{Error, MAX_TEXT_LEN, Payload, Piece, Record, ValueReader};

use crate::{OwnedKey, owned};

#[derive(Default)]
struct Transcript {
    line: String,
    /// How much of the current string has come.
    offset: u64,
}

impl Transcript {
    fn add(&mut self, piece: Piece<'_>) -> ControlFlow<()> {
        let space = if self.line.is_empty() { "" } else { " " };
        let Piece::Text(text) = piece else {
            assert_eq!(self.offset, 0);
            write!(self.line, "{space}{piece:?}").unwrap();
            return ControlFlow::Continue(());
        };
        assert_eq!(text.offset, self.offset);
        assert_eq!(text.bytes.len() as u64, (text.len - text.offset).min(MAX_TEXT_LEN as u64));
        if text.is_first() {
            write!(self.line, "{space}{:?}=", text.role).unwrap();
        }
        write!(self.line, "{}", text.bytes.escape_ascii()).unwrap();
        self.offset = if text.is_last() { 0 } else { self.offset + text.bytes.len() as u64 };
        ControlFlow::Continue(())
    }
}

pub fn of_record(record: Record<'_, impl Read>) -> Result<(OwnedKey, String), Error> {
    let mut transcript = Transcript::default();
    let value_type = record.header().value_type;
    let entry = record.decode(|piece| transcript.add(piece))?;
    assert_eq!((entry.value_type, transcript.offset), (value_type, 0));
    Ok((owned(&entry), transcript.line))
}

pub fn of_payload(payload: &[u8]) -> Result<String, Error> {
    let mut transcript = Transcript::default();
    Payload::new(payload)?.decode(|piece| transcript.add(piece))?;
    Ok(transcript.line)
}

pub fn decode_all(input: impl Read) -> Result<Vec<(OwnedKey, String)>, Error> {
    let (mut reader, mut keys) = (ValueReader::new(input)?, Vec::new());
    while let Some(record) = reader.next_record()? {
        keys.push(of_record(record)?);
    }
    Ok(keys)
}
