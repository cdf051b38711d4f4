//! The sparse arrays of Redis 8.8.

use std::io::Read;

use keyward_core::{Encoding, ValueType};

use super::{Value, Values};
use crate::error::Result;
use crate::memory::ArraySize;
use crate::piece::{Piece, Role};
use crate::sink::Sink;

// How an element is stored. All but the first fit in the array's own slot.
const LONG_TEXT: u64 = 0;
const INTEGER: u64 = 1;
const FLOAT: u64 = 2;
const SHORT_TEXT: u64 = 3;

/// The server prints every digit of a whole float up to this. Past it, it prints the fewest digits, and then zeros.
const MAX_PRINTED_IN_FULL: f64 = (1u64 << 62) as f64;

impl<R: Read, S: Sink> Values<'_, R, S> {
    pub(super) fn array(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        match self.input.length()? {
            0 => {}
            1 => self.sink.send(Piece::ArrayCursor(self.input.length()?)),
            _ => return Err(self.input.damaged("an array has an unknown form")),
        }
        let mut size = ArraySize::default();
        for _ in 0..len {
            let index = self.input.length()?;
            self.sink.send(Piece::ArrayIndex(index));
            let allocated = match self.input.length()? {
                LONG_TEXT => Some(self.text_len(Role::Item)?),
                SHORT_TEXT => self.text_len(Role::Item).map(|_| None)?,
                tag @ (INTEGER | FLOAT) => self.array_number(tag).map(|()| None)?,
                _ => return Err(self.input.damaged("an array element has an unknown form")),
            };
            size.add(index, allocated);
        }
        Ok(Value::new(ValueType::Array, len, (Encoding::SlicedArray, size.total())))
    }

    /// The server keeps an element as a number only if printing the number gives its text back.
    fn array_number(&mut self, tag: u64) -> Result<()> {
        let bytes = self.input.array()?;
        if self.sink.wants_pieces() {
            let text = match f64::from_le_bytes(bytes) {
                _ if tag == INTEGER => i64::from_le_bytes(bytes).to_string(),
                whole if whole.fract() == 0.0 && whole.abs() <= MAX_PRINTED_IN_FULL => format!("{whole:.1}"),
                whole if whole.fract() == 0.0 => format!("{whole}.0"),
                fraction => fraction.to_string(),
            };
            self.sink.send_text(Role::Item, text.as_bytes());
        }
        Ok(())
    }
}
