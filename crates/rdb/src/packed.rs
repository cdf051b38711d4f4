//! The packed forms in which servers keep small collections: counting their entries, and reading them one by one.

use std::io::Read;

use crate::error::Result;
use crate::input::Input;
use crate::piece::Role;
use crate::sink::Sink;
use crate::string::{Contents, Header};

const END: u8 = 0xff;
/// In a ziplist or zipmap, announces a length of four bytes.
const LONG_LENGTH: u8 = 0xfe;
/// Longer than any score that a server prints.
const MAX_SCORE_LEN: u64 = 255;

pub(crate) const ENDS_EARLY: &str = "a packed collection ends in the middle of an element";
pub(crate) const NO_SCORE: &str = "a score is not a number";
const WRONG_HEAD: &str = "the head of a packed collection disagrees with its size";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    Listpack,
    Ziplist,
    Intset,
    Zipmap,
}

#[derive(Clone, Copy)]
pub(crate) struct Packed {
    /// The size when uncompressed.
    pub bytes: u64,
    /// A field and its value are two.
    pub entries: u64,
}

impl Layout {
    #[inline(always)]
    fn head_len(self) -> usize {
        match self {
            Self::Listpack => 6,
            Self::Ziplist => 10,
            Self::Intset => 8,
            Self::Zipmap => 1,
        }
    }

    /// The count in `head`, if it is given and agrees with the size of the whole.
    #[inline(always)]
    fn count(self, head: &[u8], bytes: u64) -> Count {
        let number = |at: usize| u64::from(u32::from_le_bytes([head[at], head[at + 1], head[at + 2], head[at + 3]]));
        match self {
            Self::Listpack | Self::Ziplist => {
                let count = u16::from_le_bytes([head[self.head_len() - 2], head[self.head_len() - 1]]);
                match count {
                    _ if number(0) != bytes => Count::Wrong,
                    u16::MAX => Count::Overflowed,
                    _ if 2 * u64::from(count) + self.head_len() as u64 >= bytes => Count::Wrong,
                    _ => Count::Given(count.into()),
                }
            }
            Self::Intset if matches!(number(0), 2 | 4 | 8) && 8 + number(0) * number(4) == bytes => {
                Count::Given(number(4))
            }
            Self::Intset => Count::Wrong,
            Self::Zipmap if head[0] >= LONG_LENGTH => Count::Overflowed,
            Self::Zipmap => Count::Given(2 * u64::from(head[0])),
        }
    }
}

enum Count {
    Given(u64),
    Overflowed,
    Wrong,
}

/// Skips a packed collection, looking only at its head unless the count there has overflowed.
#[inline(always)]
pub(crate) fn skip(input: &mut Input<impl Read>, layout: Layout, scratch: &mut Vec<u8>) -> Result<Packed> {
    let header = Header::read(input)?;
    let bytes = header.len();
    if let Some(head) = head_in_buffer(header, input.buffered(), layout.head_len())
        && let Count::Given(entries) = layout.count(head, bytes)
    {
        input.skip(header.stored())?;
        return Ok(Packed { bytes, entries });
    }
    decode_and_count(header, input, layout, scratch)
}

/// LZF opens with a run of literal bytes, which nearly always covers the head.
#[inline(always)]
fn head_in_buffer(header: Header, buffered: &[u8], len: usize) -> Option<&[u8]> {
    let start = match header {
        Header::Plain { .. } => 0,
        Header::Lzf { .. } if (len - 1..32).contains(&usize::from(*buffered.first()?)) => 1,
        _ => return None,
    };
    buffered.get(start..start + len).filter(|_| header.stored() >= (start + len) as u64)
}

#[inline(never)]
fn decode_and_count(
    header: Header,
    input: &mut Input<impl Read>,
    layout: Layout,
    scratch: &mut Vec<u8>,
) -> Result<Packed> {
    Elements::after(header, input, layout, scratch)?.finish()
}

/// The start of one entry.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    Integer(i64),
    /// A string of this length, which has yet to be read.
    Text(u64),
}

/// Reads a packed collection entry by entry, in constant memory.
pub(crate) struct Elements<'a, R> {
    contents: Contents<'a, R>,
    layout: Layout,
    bytes: u64,
    /// The count in the head, unless it has overflowed.
    count: Option<u64>,
    seen: u64,
    has_ended: bool,
    /// What is left of the current entry's string, and of any padding after it.
    unread: u64,
    /// The size of the current listpack entry, which is repeated at its end.
    entry_size: Option<u64>,
}

impl<'a, R: Read> Elements<'a, R> {
    pub fn open(input: &'a mut Input<R>, layout: Layout, scratch: &'a mut Vec<u8>) -> Result<Self> {
        Self::after(Header::read(input)?, input, layout, scratch)
    }

    fn after(header: Header, input: &'a mut Input<R>, layout: Layout, scratch: &'a mut Vec<u8>) -> Result<Self> {
        let (bytes, mut contents) = (header.len(), Contents::new(header, input, scratch));
        let count = match layout.count(contents.take(layout.head_len())?, bytes) {
            Count::Given(entries) => Some(entries),
            Count::Overflowed => None,
            Count::Wrong => return Err(contents.damaged(WRONG_HEAD)),
        };
        Ok(Self { contents, layout, bytes, count, seen: 0, has_ended: false, unread: 0, entry_size: None })
    }

    pub fn input(&self) -> &Input<R> {
        self.contents.input()
    }

    pub fn damaged(&self, what: &'static str) -> crate::Error {
        self.contents.damaged(what)
    }

    /// Skips what is left of the current entry, and starts the next. `None` at the end.
    pub fn next(&mut self) -> Result<Option<Element>> {
        self.contents.skip(std::mem::take(&mut self.unread))?;
        if let Some(size) = self.entry_size.take() {
            // Where the size just fills its groups of seven bits, some servers write a zero group first.
            let padding = u64::from(self.contents.byte()? == 0);
            self.contents.skip(back_length_size(size) + padding - 1)?;
        }
        let entry = match (self.layout, self.count) {
            (Layout::Intset, Some(count)) if self.seen < count => {
                Some(Element::Integer(self.signed(((self.bytes - 8) / count) as usize)?))
            }
            (Layout::Intset, _) => None,
            (layout, _) => match (self.contents.byte()?, layout) {
                (END, _) => None,
                (first, Layout::Listpack) => Some(self.listpack_entry(first)?),
                (first, Layout::Ziplist) => Some(self.ziplist_entry(first)?),
                (first, _) => Some(self.zipmap_entry(first)?),
            },
        };
        match entry {
            Some(Element::Text(len)) => self.unread += len,
            Some(Element::Integer(_)) => {}
            None => self.has_ended = true,
        }
        self.seen += u64::from(entry.is_some());
        Ok(entry)
    }

    /// The next entry, which must be there.
    pub fn expect(&mut self) -> Result<Element> {
        self.next()?.ok_or_else(|| self.damaged(ENDS_EARLY))
    }

    /// Sends the entry that was just started as a string, and returns its length.
    pub fn send(&mut self, entry: Element, role: Role, sink: &mut impl Sink) -> Result<u64> {
        match entry {
            Element::Integer(number) => {
                let mut digits = itoa::Buffer::new();
                let text = digits.format(number);
                sink.send_text(role, text.as_bytes());
                Ok(text.len() as u64)
            }
            Element::Text(len) => {
                self.unread -= self.contents.send(len, role, sink)?;
                Ok(len)
            }
        }
    }

    pub fn send_next(&mut self, role: Role, sink: &mut impl Sink) -> Result<()> {
        let entry = self.expect()?;
        self.send(entry, role, sink).map(drop)
    }

    /// The next entry, which must be a whole number.
    pub fn integer(&mut self) -> Result<i64> {
        match self.expect()? {
            Element::Integer(number) => Ok(number),
            Element::Text(_) => Err(self.damaged("a packed collection has text where a number belongs")),
        }
    }

    /// The next entry, which must be the number of some things in the same collection.
    pub fn count(&mut self) -> Result<u64> {
        self.integer()?.try_into().map_err(|_| self.damaged("a packed collection has a negative count"))
    }

    /// The next entry, which must be a sorted set's score.
    pub fn score(&mut self) -> Result<f64> {
        let score = match self.expect()? {
            Element::Integer(number) => Some(number as f64),
            Element::Text(len @ ..=MAX_SCORE_LEN) => {
                self.unread -= len;
                parse_score(self.contents.take(len as usize)?)
            }
            Element::Text(_) => None,
        };
        score.ok_or_else(|| self.damaged(NO_SCORE))
    }

    /// Goes past the end. What has not been read is skipped without decoding, if the head gives the count.
    pub fn finish(mut self) -> Result<Packed> {
        while self.count.is_none() && !self.has_ended {
            self.next()?;
        }
        let entries = self.count.unwrap_or(self.seen);
        if self.has_ended && !(entries == self.seen && self.contents.ends_at(self.bytes)) {
            return Err(self.damaged(WRONG_HEAD));
        }
        self.contents.finish()?;
        Ok(Packed { bytes: self.bytes, entries })
    }

    /// A little-endian integer of `width` bytes.
    fn signed(&mut self, width: usize) -> Result<i64> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.contents.take(width)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * width))
    }

    fn listpack_entry(&mut self, first: u8) -> Result<Element> {
        let (head_size, entry) = match first {
            0x00..=0x7f => (1, Element::Integer(first.into())),
            0x80..=0xbf => (1, Element::Text((first & 0x3f).into())),
            // Thirteen bits, with their sign.
            0xc0..=0xdf => (2, Element::Integer((i16::from_be_bytes([first, self.contents.byte()?]) << 3 >> 3).into())),
            0xe0..=0xef => (2, Element::Text(u16::from_be_bytes([first & 0x0f, self.contents.byte()?]).into())),
            0xf0 => (5, Element::Text(u32::from_le_bytes(self.contents.array()?).into())),
            0xf1 => (3, Element::Integer(self.signed(2)?)),
            0xf2 => (4, Element::Integer(self.signed(3)?)),
            0xf3 => (5, Element::Integer(self.signed(4)?)),
            0xf4 => (9, Element::Integer(self.signed(8)?)),
            _ => return Err(self.damaged("a listpack entry has an unknown form")),
        };
        self.entry_size = Some(head_size + if let Element::Text(len) = entry { len } else { 0 });
        Ok(entry)
    }

    fn ziplist_entry(&mut self, previous_size: u8) -> Result<Element> {
        if previous_size == LONG_LENGTH {
            self.contents.skip(4)?;
        }
        Ok(match self.contents.byte()? {
            len @ 0x00..=0x3f => Element::Text(len.into()),
            high @ 0x40..=0x7f => Element::Text(u16::from_be_bytes([high & 0x3f, self.contents.byte()?]).into()),
            0x80 => Element::Text(u32::from_be_bytes(self.contents.array()?).into()),
            small @ 0xf1..=0xfd => Element::Integer((small - 0xf1).into()),
            0xfe => Element::Integer(self.signed(1)?),
            0xc0 => Element::Integer(self.signed(2)?),
            0xf0 => Element::Integer(self.signed(3)?),
            0xd0 => Element::Integer(self.signed(4)?),
            0xe0 => Element::Integer(self.signed(8)?),
            _ => return Err(self.damaged("a ziplist entry has an unknown form")),
        })
    }

    fn zipmap_entry(&mut self, first: u8) -> Result<Element> {
        let len = if first == LONG_LENGTH { u32::from_le_bytes(self.contents.array()?) } else { first.into() };
        // A value may be followed by padding.
        if self.seen % 2 == 1 {
            self.unread = self.contents.byte()?.into();
        }
        Ok(Element::Text(len.into()))
    }
}

/// A score stored as text. Servers refuse NaN.
pub(crate) fn parse_score(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.parse().ok().filter(|score: &f64| !score.is_nan())
}

/// A listpack entry ends with its own size, in groups of seven bits.
pub(crate) fn back_length_size(entry: u64) -> u64 {
    u64::from(entry.ilog2() / 7 + 1)
}
