//! One column of a row group: a page of values, after a page with their dictionary if they have one.

use foldhash::HashMap;

use super::thrift::{Struct, push_varint};

// The numbers that Parquet gives to encodings, kinds of page and codecs.
const PLAIN: usize = 0;
const RLE: usize = 3;
const RLE_DICTIONARY: usize = 8;
const DATA_PAGE: usize = 0;
const DICTIONARY_PAGE: usize = 2;
const ZSTD: usize = 6;
/// Compressing is most of the work, and higher levels gain little on key names.
const ZSTD_LEVEL: i32 = -3;
const SMALL_NUMBERS: usize = 8192;

/// The type of a column, with Parquet's number for it.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Int = 1,
    Long = 2,
    Text = 6,
}

/// The values of one column, any of which may be null. Each column is filled through only one of the `push` methods.
#[derive(Default)]
pub struct Column {
    is_present: Vec<bool>,
    /// The values that are not null or, if there are `indexes`, the dictionary.
    plain: Vec<u8>,
    indexes: Vec<u16>,
    /// How many values the dictionary has.
    distinct: usize,
    /// By a value's number, its index in the dictionary. Most numbers are small, and a table is quicker than a map.
    small_numbers: Vec<Option<u16>>,
    other_numbers: HashMap<u64, Option<u16>>,
}

impl Column {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.is_present.len()
    }

    /// Takes its values, and leaves it empty with room for as many again.
    pub fn take(&mut self) -> Self {
        let empty = Self {
            is_present: Vec::with_capacity(self.rows()),
            plain: Vec::with_capacity(self.plain.len() + self.plain.len() / 8),
            indexes: Vec::with_capacity(self.indexes.len()),
            small_numbers: vec![None; SMALL_NUMBERS],
            ..Self::default()
        };
        std::mem::replace(self, empty)
    }

    /// Adds a number, as its little-endian bytes.
    #[inline]
    pub fn push_number<const BYTES: usize>(&mut self, number: Option<[u8; BYTES]>) {
        self.is_present.push(number.is_some());
        number.iter().for_each(|bytes| self.plain.extend_from_slice(bytes));
    }

    /// Adds UTF-8 text.
    #[inline]
    pub fn push_text(&mut self, text: Option<&[u8]>) {
        self.is_present.push(text.is_some());
        text.into_iter().for_each(|text| write_text(&mut self.plain, text));
    }

    /// Adds a number that many rows are likely to share, so it is stored once.
    #[inline(always)]
    pub fn push_common_long(&mut self, number: Option<i64>) {
        self.push_common(number.map(|number| number as u64), |plain| plain.extend(number.unwrap_or(0).to_le_bytes()));
    }

    /// Adds text that many rows are likely to share, so it is stored once. Its `number` stands for it and no other.
    #[inline(always)]
    pub fn push_common_text<'t>(&mut self, number: Option<usize>, text: impl FnOnce() -> &'t str) {
        self.push_common(number.map(|number| number as u64), |plain| write_text(plain, text().as_bytes()));
    }

    #[inline(always)]
    fn push_common(&mut self, number: Option<u64>, write: impl FnOnce(&mut Vec<u8>)) {
        self.is_present.push(number.is_some());
        let Some(number) = number else { return };
        let index = match self.small_numbers.get_mut(number as usize) {
            Some(index) => index,
            None => self.other_numbers.entry(number).or_default(),
        };
        self.indexes.push(*index.get_or_insert_with(|| {
            write(&mut self.plain);
            self.distinct += 1;
            (self.distinct - 1) as u16
        }));
    }

    /// Encodes and compresses its pages.
    pub fn into_chunk(self) -> Chunk {
        let mut chunk = Chunk { rows: self.rows(), ..Chunk::default() };
        let mut levels = packed_run(self.rows());
        let to_byte = |eight: &[bool]| eight.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
        levels.extend(self.is_present.chunks(8).map(to_byte));
        let mut page = [&(levels.len() as u32).to_le_bytes()[..], &levels].concat();
        let distinct = self.distinct;
        if distinct == 0 {
            page.extend(&self.plain);
        } else {
            chunk.add_page(DICTIONARY_PAGE, Struct::default().int(1, distinct).int(2, PLAIN), &self.plain);
            chunk.dictionary_bytes = chunk.pages.len();
            // Indexes of 8 or 16 bits need no packing.
            let is_narrow = distinct <= 256;
            page.push(if is_narrow { 8 } else { 16 });
            page.extend(packed_run(self.indexes.len()));
            let mut indexes = self.indexes;
            indexes.resize(indexes.len().next_multiple_of(8), 0);
            match is_narrow {
                true => page.extend(indexes.iter().map(|&index| index as u8)),
                false => page.extend(indexes.iter().flat_map(|index| index.to_le_bytes())),
            }
        }
        let encoding = if distinct == 0 { PLAIN } else { RLE_DICTIONARY };
        chunk.add_page(DATA_PAGE, Struct::default().int(1, chunk.rows).int(2, encoding).int(3, RLE).int(4, RLE), &page);
        chunk
    }
}

#[inline]
fn write_text(plain: &mut Vec<u8>, text: &[u8]) {
    plain.extend_from_slice(&(text.len() as u32).to_le_bytes());
    plain.extend_from_slice(text);
}

/// What starts a run of so many bit-packed values. They come in groups of eight.
fn packed_run(values: usize) -> Vec<u8> {
    let mut header = Vec::new();
    push_varint(&mut header, values.div_ceil(8) << 1 | 1);
    header
}

/// A column as it stands in the file.
#[derive(Default)]
pub struct Chunk {
    pub rows: usize,
    /// Each page, after its header.
    pub pages: Vec<u8>,
    /// What `pages` would take uncompressed.
    pub plain_bytes: usize,
    /// Where the page of values starts.
    dictionary_bytes: usize,
}

impl Chunk {
    fn add_page(&mut self, kind: usize, details: Struct, page: &[u8]) {
        let packed = zstd::bulk::compress(page, ZSTD_LEVEL).expect("compressing in memory can't fail");
        let header = Struct::default().int(1, kind).int(2, page.len()).int(3, packed.len());
        let header = header.nested(if kind == DATA_PAGE { 5 } else { 7 }, details).end();
        self.plain_bytes += header.len() + page.len();
        self.pages.extend(header);
        self.pages.extend(packed);
    }

    /// Its entry in the footer, if it starts at this offset in the file.
    pub fn entry(&self, name: &str, kind: Kind, offset: usize) -> Struct {
        let has_dictionary = self.dictionary_bytes > 0;
        let metadata = Struct::default()
            .int(1, kind as usize)
            .ints(2, if has_dictionary { &[PLAIN, RLE, RLE_DICTIONARY] } else { &[PLAIN, RLE] })
            .texts(3, &[name])
            .int(4, ZSTD)
            .long(5, self.rows)
            .long(6, self.plain_bytes)
            .long(7, self.pages.len())
            .long(9, offset + self.dictionary_bytes);
        Struct::default().long(2, offset).nested(3, if has_dictionary { metadata.long(11, offset) } else { metadata })
    }
}
