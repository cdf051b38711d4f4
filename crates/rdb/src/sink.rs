//! Where the pieces of a value go. One walk of each layout serves both measuring and decoding, and the sink decides which.

use std::ops::ControlFlow;

use crate::limits::{MAX_SHARED_NAMES_LEN, MAX_TEXT_LEN};
use crate::piece::{Piece, Role, Text};

pub(crate) trait Sink {
    /// While this is false, contents are skipped instead of decoded. Once false, it stays so.
    fn wants_pieces(&self) -> bool;

    /// Does nothing unless pieces are wanted.
    fn send(&mut self, piece: Piece<'_>);

    /// Sends a string that is already in memory.
    fn send_text(&mut self, role: Role, text: &[u8]) {
        for offset in (0..text.len().max(1)).step_by(MAX_TEXT_LEN) {
            let bytes = &text[offset..text.len().min(offset + MAX_TEXT_LEN)];
            self.send(Piece::Text(Text { role, bytes, offset: offset as u64, len: text.len() as u64 }));
        }
    }
}

/// Wants nothing. The compiler removes all decoding from a walk with this sink, so an audit pays nothing for it.
pub(crate) struct Skip;

impl Sink for Skip {
    #[inline(always)]
    fn wants_pieces(&self) -> bool {
        false
    }

    #[inline(always)]
    fn send(&mut self, _: Piece<'_>) {}
}

/// Calls the user's function until that breaks off.
pub(crate) struct Visitor<'a> {
    visit: &'a mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    has_stopped: bool,
}

impl<'a> Visitor<'a> {
    pub fn new(visit: &'a mut dyn FnMut(Piece<'_>) -> ControlFlow<()>) -> Self {
        Self { visit, has_stopped: false }
    }
}

impl Sink for Visitor<'_> {
    #[inline]
    fn wants_pieces(&self) -> bool {
        !self.has_stopped
    }

    #[inline]
    fn send(&mut self, piece: Piece<'_>) {
        self.has_stopped = self.has_stopped || (self.visit)(piece).is_break();
    }
}

/// Keeps field names that are stored once and apply to many values, up to [`MAX_SHARED_NAMES_LEN`].
pub(crate) struct Names {
    bytes: Vec<u8>,
    /// Where each name ends in `bytes`.
    ends: Vec<u32>,
    is_open: bool,
}

impl Names {
    /// Keeps nothing unless the names `are_needed`.
    pub fn new(are_needed: bool) -> Self {
        Self { bytes: Vec::new(), ends: Vec::new(), is_open: are_needed }
    }

    /// The name that was sent after `index` others. `None` if it was not kept.
    pub fn get(&self, index: u64) -> Option<&[u8]> {
        let index = usize::try_from(index).ok()?;
        let end = *self.ends.get(index)? as usize;
        Some(&self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..end])
    }
}

impl Sink for Names {
    fn wants_pieces(&self) -> bool {
        self.is_open
    }

    fn send(&mut self, piece: Piece<'_>) {
        let Piece::Text(text) = piece else { return };
        let held = self.bytes.len() + size_of_val(&self.ends[..]);
        self.is_open &= text.len - text.offset <= MAX_SHARED_NAMES_LEN.saturating_sub(held) as u64;
        self.is_open &= held < MAX_SHARED_NAMES_LEN;
        if self.is_open {
            self.bytes.extend_from_slice(text.bytes);
            self.ends.extend(text.is_last().then_some(self.bytes.len() as u32));
        }
    }
}
