//! The three ways a dump stores a string: as it is, as an integer, or compressed with LZF.

use std::io::Read;

use crate::error::Result;
use crate::input::Input;

/// The longest text of an `i64`. Servers compress only strings that are longer.
const MAX_INTEGER_LEN: u64 = 20;
/// How far back LZF can refer.
const LZF_WINDOW: usize = 8 << 10;
/// At best, three bytes of LZF stand for 264.
const LZF_MAX_RATIO: u64 = 88;

/// The start of a string, up to its contents.
#[derive(Clone, Copy)]
pub(crate) enum Header {
    Plain { len: u64 },
    Integer(i32),
    Lzf { stored: u64, len: u64 },
}

/// What the memory model needs to know of a string.
#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub len: u64,
    /// Set if a server would hold the string as this number.
    pub integer: Option<i64>,
}

impl Header {
    #[inline(always)]
    pub fn read(input: &mut Input<impl Read>) -> Result<Self> {
        let first = input.byte()?;
        if first < 0xc0 {
            return Ok(Self::Plain { len: input.length_from(first)? });
        }
        Ok(match first {
            0xc3 => {
                let (stored, len) = (input.length()?, input.length()?);
                if len / LZF_MAX_RATIO > stored {
                    return Err(input.damaged("a compressed string claims an impossible size"));
                }
                Self::Lzf { stored, len }
            }
            0xc0 => Self::Integer(i8::from_le_bytes(input.array()?).into()),
            0xc1 => Self::Integer(i16::from_le_bytes(input.array()?).into()),
            0xc2 => Self::Integer(i32::from_le_bytes(input.array()?)),
            _ => return Err(input.damaged("a string has an unknown form")),
        })
    }

    /// The length of the text. Until the contents have been read, this is only a claim.
    #[inline(always)]
    pub fn len(self) -> u64 {
        match self {
            Self::Plain { len } | Self::Lzf { len, .. } => len,
            Self::Integer(number) => decimal_len(number.into()),
        }
    }

    /// How many bytes follow the header.
    #[inline(always)]
    pub fn stored(self) -> u64 {
        match self {
            Self::Plain { len: stored } | Self::Lzf { stored, .. } => stored,
            Self::Integer(_) => 0,
        }
    }

    /// Writes the whole text to `out`, which grows only as bytes really arrive. The caller limits `len`.
    pub fn decode(self, input: &mut Input<impl Read>, out: &mut Vec<u8>) -> Result<()> {
        let mut contents = Contents::new(self, input, out);
        while contents.stored > 0 && contents.decoded.len() as u64 <= self.len() {
            contents.decode_more()?;
        }
        if out.len() as u64 != self.len() {
            return Err(input.damaged("a compressed string does not have the size it claims"));
        }
        Ok(())
    }
}

/// Skips a string and returns its length.
#[inline(always)]
pub(crate) fn skip(input: &mut Input<impl Read>) -> Result<u64> {
    let header = Header::read(input)?;
    input.skip(header.stored())?;
    Ok(header.len())
}

/// Skips a string, noting whether it is a number.
#[inline(always)]
pub(crate) fn measure(input: &mut Input<impl Read>) -> Result<Measured> {
    let header = Header::read(input)?;
    let integer = match header {
        Header::Integer(number) => Some(number.into()),
        Header::Plain { len: len @ ..=MAX_INTEGER_LEN } => canonical_integer(input.take(len as usize)?),
        _ => input.skip(header.stored()).map(|()| None)?,
    };
    Ok(Measured { len: header.len(), integer })
}

/// Reads a string of at most `limit` bytes. A longer one is skipped and comes back empty.
pub(crate) fn read_short<'a>(input: &mut Input<impl Read>, limit: u64, out: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    let header = Header::read(input)?;
    if header.len() > limit {
        input.skip(header.stored())?;
        return Ok(&[]);
    }
    header.decode(input, out)?;
    Ok(out)
}

#[inline(always)]
pub(crate) fn decimal_len(number: i64) -> u64 {
    u64::from(number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1) + u64::from(number < 0)
}

/// Servers treat text as a number only if printing the number gives the text back: not `007`, `+5` or `-0`.
#[inline(always)]
fn canonical_integer(text: &[u8]) -> Option<i64> {
    if !matches!(text, [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] | [b'0']) {
        return None;
    }
    str::from_utf8(text).ok()?.parse().ok()
}

/// A string's text, decoded piece by piece in constant memory.
pub(crate) struct Contents<'a, R> {
    input: &'a mut Input<R>,
    compressed: bool,
    /// Bytes of the string still in the input.
    stored: u64,
    decoded: &'a mut Vec<u8>,
    /// How much of `decoded` was consumed.
    position: usize,
}

impl<'a, R: Read> Contents<'a, R> {
    pub fn new(header: Header, input: &'a mut Input<R>, scratch: &'a mut Vec<u8>) -> Self {
        scratch.clear();
        if let Header::Integer(number) = header {
            scratch.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        let compressed = matches!(header, Header::Lzf { .. });
        Self { input, compressed, stored: header.stored(), decoded: scratch, position: 0 }
    }

    pub fn damaged(&self, what: &'static str) -> crate::Error {
        self.input.damaged(what)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        loop {
            if let Some(&bytes) = self.decoded[self.position..].first_chunk() {
                self.position += N;
                return Ok(bytes);
            }
            self.slide()?;
        }
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub fn skip(&mut self, mut len: u64) -> Result<()> {
        loop {
            let step = len.min((self.decoded.len() - self.position) as u64);
            self.position += step as usize;
            len -= step;
            if len == 0 {
                return Ok(());
            }
            self.slide()?;
        }
    }

    /// Skips the rest without decoding it.
    pub fn finish(self) -> Result<()> {
        self.input.skip(self.stored)
    }

    /// Decodes more, after dropping what LZF can no longer refer to.
    fn slide(&mut self) -> Result<()> {
        if self.position > 8 * LZF_WINDOW {
            self.decoded.drain(..self.position - LZF_WINDOW);
            self.position = LZF_WINDOW;
        }
        self.decode_more()
    }

    /// Appends at least one byte to `decoded`.
    #[inline(always)]
    fn decode_more(&mut self) -> Result<()> {
        if !self.compressed {
            return self.copy(self.stored.clamp(1, 4096) as usize);
        }
        let control = self.stored_byte()?;
        if control < 32 {
            return self.copy(control + 1);
        }
        let mut len = (control >> 5) + 2;
        if len == 9 {
            len += self.stored_byte()?;
        }
        let distance = ((control & 31) << 8) + self.stored_byte()? + 1;
        let Some(start) = self.decoded.len().checked_sub(distance) else {
            return Err(self.damaged("a compressed string refers to bytes before its start"));
        };
        // A copy may overlap what it writes; the repeated stretch then doubles in each round.
        while len > 0 {
            let step = len.min(self.decoded.len() - start);
            self.decoded.extend_from_within(start..start + step);
            len -= step;
        }
        Ok(())
    }

    #[inline(always)]
    fn copy(&mut self, len: usize) -> Result<()> {
        self.count_off(len)?;
        self.decoded.extend_from_slice(self.input.take(len)?);
        Ok(())
    }

    #[inline(always)]
    fn stored_byte(&mut self) -> Result<usize> {
        self.count_off(1)?;
        self.input.byte().map(usize::from)
    }

    #[inline(always)]
    fn count_off(&mut self, len: usize) -> Result<()> {
        let left = self.stored.checked_sub(len as u64);
        self.stored = left.ok_or_else(|| self.damaged("the contents of a string run past its end"))?;
        Ok(())
    }
}
