//! The three ways a dump stores a string: as it is, as an integer, or compressed with LZF.

use std::io::Read;

use crate::error::Result;
use crate::input::Input;
use crate::limits::MAX_TEXT_LEN;
use crate::lzf;
use crate::piece::{Piece, Role, Text};
use crate::sink::Sink;

/// The longest text of an `i64`. Servers compress only strings that are longer.
const MAX_INTEGER_LEN: u64 = 20;
const WRONG_SIZE: &str = "a compressed string does not have the size it claims";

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
                if len / lzf::MAX_RATIO > stored {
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
    #[inline(always)]
    pub fn decode(self, input: &mut Input<impl Read>, out: &mut Vec<u8>) -> Result<()> {
        let mut contents = Contents::new(self, input, out);
        while contents.stored > 0 && contents.decoded.len() as u64 <= self.len() {
            contents.decode_towards(self.len() as usize + 1)?;
        }
        if out.len() as u64 != self.len() {
            return Err(input.damaged(WRONG_SIZE));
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

/// Reads a string and measures it. It is decoded only if `sink` wants it.
#[inline(always)]
pub(crate) fn read(
    input: &mut Input<impl Read>,
    scratch: &mut Vec<u8>,
    role: Role,
    sink: &mut impl Sink,
) -> Result<Measured> {
    if !sink.wants_pieces() {
        return measure(input);
    }
    let header = Header::read(input)?;
    let (len, mut contents) = (header.len(), Contents::new(header, input, scratch));
    let mut integer = None;
    if len <= MAX_INTEGER_LEN && !matches!(header, Header::Lzf { .. }) {
        let text = contents.take(len as usize)?;
        integer = canonical_integer(text);
        sink.send_text(role, text);
    } else if contents.send(len, role, sink)? < len {
        contents.finish()?;
    } else if !contents.ends_at(len) {
        return Err(contents.damaged(WRONG_SIZE));
    }
    Ok(Measured { len, integer })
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
pub(crate) fn canonical_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'1'..=b'9', ..] | [b'0'] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    if digits.len() >= MAX_INTEGER_LEN as usize {
        return None;
    }
    let magnitude =
        digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0')))?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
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
    /// How much has been dropped from the front of `decoded`.
    dropped: u64,
}

impl<'a, R: Read> Contents<'a, R> {
    pub fn new(header: Header, input: &'a mut Input<R>, scratch: &'a mut Vec<u8>) -> Self {
        scratch.clear();
        if let Header::Integer(number) = header {
            scratch.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        }
        let compressed = matches!(header, Header::Lzf { .. });
        Self { input, compressed, stored: header.stored(), decoded: scratch, position: 0, dropped: 0 }
    }

    pub fn damaged(&self, what: &'static str) -> crate::Error {
        self.input.damaged(what)
    }

    pub fn input(&self) -> &Input<R> {
        self.input
    }

    /// Whether all has been consumed, and that was `len` bytes.
    pub fn ends_at(&self, len: u64) -> bool {
        self.stored == 0 && self.position == self.decoded.len() && self.dropped + self.position as u64 == len
    }

    /// Sends the next `len` bytes as one string. Returns how many were consumed before `sink` wanted no more.
    pub fn send(&mut self, len: u64, role: Role, sink: &mut impl Sink) -> Result<u64> {
        let mut offset = 0;
        while sink.wants_pieces() {
            let bytes = self.take((len - offset).min(MAX_TEXT_LEN as u64) as usize)?;
            sink.send(Piece::Text(Text { role, bytes, offset, len }));
            offset += bytes.len() as u64;
            if offset == len {
                break;
            }
        }
        Ok(offset)
    }

    /// The next bytes, at most [`MAX_TEXT_LEN`].
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        while self.decoded.len() - self.position < len {
            self.slide(len as u64)?;
        }
        self.position += len;
        Ok(&self.decoded[self.position - len..self.position])
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes were taken"))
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
            self.slide(len)?;
        }
    }

    /// Skips the rest without decoding it.
    pub fn finish(self) -> Result<()> {
        self.input.skip(self.stored)
    }

    /// Decodes towards the next `len` bytes, after dropping what LZF can no longer refer to.
    fn slide(&mut self, len: u64) -> Result<()> {
        if self.position > 8 * lzf::WINDOW {
            self.decoded.drain(..self.position - lzf::WINDOW);
            self.dropped += (self.position - lzf::WINDOW) as u64;
            self.position = lzf::WINDOW;
        }
        // Heads need little; a walk that has come far will go on.
        self.decode_towards(self.decoded.len() + len.max(self.position as u64).min(lzf::WINDOW as u64) as usize)
    }

    /// Appends at least one byte to `decoded`, and stops once it holds `wanted`, or soon after.
    #[inline(always)]
    fn decode_towards(&mut self, wanted: usize) -> Result<()> {
        self.input.require(self.stored.min(lzf::MAX_STEP as u64) as usize)?;
        let buffered = self.input.buffered();
        let limit = self.stored.min(buffered.len() as u64) as usize;
        let used = if self.compressed {
            lzf::inflate(buffered, limit, self.decoded, wanted)
                .ok_or_else(|| self.input.damaged("a compressed string refers to bytes before its start"))?
        } else {
            let used = limit.min(wanted - self.decoded.len());
            self.decoded.extend_from_slice(&buffered[..used]);
            used
        };
        if used == 0 {
            return Err(self.damaged("the contents of a string run past its end"));
        }
        self.stored -= used as u64;
        self.input.skip(used as u64)
    }
}
