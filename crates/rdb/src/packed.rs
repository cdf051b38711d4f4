//! Counts the entries of the packed forms in which servers keep small collections.

use std::io::Read;

use crate::error::Result;
use crate::input::Input;
use crate::string::{Contents, Header};

const END: u8 = 0xff;
/// In a ziplist or zipmap, announces a length of four bytes.
const LONG_LENGTH: u8 = 0xfe;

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
pub(crate) fn read(input: &mut Input<impl Read>, layout: Layout, scratch: &mut Vec<u8>) -> Result<Packed> {
    let header = Header::read(input)?;
    let bytes = header.len();
    if let Some(head) = head_in_buffer(header, input.buffered(), layout.head_len())
        && let Count::Given(entries) = layout.count(head, bytes)
    {
        input.skip(header.stored())?;
        return Ok(Packed { bytes, entries });
    }
    Ok(Packed { bytes, entries: decode_and_count(Contents::new(header, input, scratch), layout, bytes)? })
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
fn decode_and_count(mut contents: Contents<impl Read>, layout: Layout, bytes: u64) -> Result<u64> {
    let entries = match read_head(&mut contents, layout, bytes)? {
        Some(entries) => entries,
        None => walk(&mut contents, layout)?,
    };
    contents.finish()?;
    Ok(entries)
}

/// Skips a listpack of fields, values and TTLs, and says whether any field expires.
///
/// Fields without a TTL come last, so the first field tells.
pub(crate) fn read_with_ttls(input: &mut Input<impl Read>, scratch: &mut Vec<u8>) -> Result<(Packed, bool)> {
    const NO_TTL: u8 = 0;
    let header = Header::read(input)?;
    let mut contents = Contents::new(header, input, scratch);
    let count = read_head(&mut contents, Layout::Listpack, header.len())?;
    let mut first_field = [NO_TTL; 3];
    if count != Some(0) {
        for first_byte in &mut first_field {
            *first_byte = contents.byte()?;
            skip_listpack_entry(&mut contents, *first_byte)?;
        }
    }
    let entries = match count {
        Some(entries) => entries,
        None => 3 + walk(&mut contents, Layout::Listpack)?,
    };
    contents.finish()?;
    Ok((Packed { bytes: header.len(), entries }, first_field[2] != NO_TTL))
}

/// Returns the count, unless it has overflowed.
fn read_head(contents: &mut Contents<impl Read>, layout: Layout, bytes: u64) -> Result<Option<u64>> {
    match layout.count(contents.take(layout.head_len())?, bytes) {
        Count::Given(entries) => Ok(Some(entries)),
        Count::Overflowed => Ok(None),
        Count::Wrong => Err(contents.damaged("the head of a packed collection disagrees with its size")),
    }
}

fn walk(contents: &mut Contents<impl Read>, layout: Layout) -> Result<u64> {
    let mut entries = 0;
    loop {
        match (contents.byte()?, layout) {
            (END, _) => return Ok(entries),
            (first, Layout::Listpack) => skip_listpack_entry(contents, first)?,
            (first, Layout::Ziplist) => skip_ziplist_entry(contents, first)?,
            (first, _) => skip_zipmap_entry(contents, first, entries % 2 == 1)?,
        }
        entries += 1;
    }
}

fn skip_listpack_entry(contents: &mut Contents<impl Read>, first: u8) -> Result<()> {
    let (head, data) = match first {
        0x00..=0x7f => (1, 0),
        0x80..=0xbf => (1, u64::from(first & 0x3f)),
        0xc0..=0xdf => (1, 1),
        0xe0..=0xef => (2, u64::from(first & 0x0f) << 8 | u64::from(contents.byte()?)),
        0xf0 => (5, u32::from_le_bytes(contents.array()?).into()),
        0xf1..=0xf3 => (1, u64::from(first - 0xef)),
        0xf4 => (1, 8),
        _ => return Err(contents.damaged("a listpack entry has an unknown form")),
    };
    contents.skip(data)?;
    // Where the size just fills its groups of seven bits, some servers write a zero group first.
    let padding = u64::from(contents.byte()? == 0);
    contents.skip(back_length_size(head + data) + padding - 1)
}

/// A listpack entry ends with its own size, in groups of seven bits.
pub(crate) fn back_length_size(entry: u64) -> u64 {
    u64::from(entry.ilog2() / 7 + 1)
}

fn skip_ziplist_entry(contents: &mut Contents<impl Read>, previous_size: u8) -> Result<()> {
    if previous_size == LONG_LENGTH {
        contents.skip(4)?;
    }
    let data = match contents.byte()? {
        len @ 0x00..=0x3f => len.into(),
        high @ 0x40..=0x7f => u64::from(high & 0x3f) << 8 | u64::from(contents.byte()?),
        0x80 => u32::from_be_bytes(contents.array()?).into(),
        0xf1..=0xfd => 0,
        0xfe => 1,
        0xc0 => 2,
        0xf0 => 3,
        0xd0 => 4,
        0xe0 => 8,
        _ => return Err(contents.damaged("a ziplist entry has an unknown form")),
    };
    contents.skip(data)
}

fn skip_zipmap_entry(contents: &mut Contents<impl Read>, first: u8, is_value: bool) -> Result<()> {
    let len = if first == LONG_LENGTH { u32::from_le_bytes(contents.array()?) } else { first.into() };
    let padding = if is_value { contents.byte()? } else { 0 };
    contents.skip(u64::from(len) + u64::from(padding))
}
