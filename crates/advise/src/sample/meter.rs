//! Turns the pieces of a value into the sizes that pricing needs. Nothing of the value itself comes out.

use std::ops::ControlFlow;

use keyward_core::{Encoding, Key, ValueType};
use keyward_rdb::{CollectionSize, Piece, Role, Text};
use zstd::bulk::Compressor;

use super::format::ValueFormat;
use super::list::{ListMeter, ListSize};
use super::stream::{StreamMeter, StreamSize};

/// The level of the compression that is tried and advised. It is zstd's default.
pub const ZSTD_LEVEL: i32 = 3;
/// So much of a string is compressed. The rest is taken to shrink as much.
pub const MAX_STRING_BYTES: usize = 128 << 10;
/// So many elements of a collection are read. No advice packs a longer one.
pub const MAX_ELEMENTS: u64 = 1024;
/// A shorter string only grows, by the nine bytes of a zstd frame.
const MIN_COMPRESSED_LEN: u64 = 48;
const FRAME_BYTES: u64 = 9;

/// What reading a value showed.
#[derive(Clone, Debug)]
pub struct Measured {
    /// What wrote the string, or the longest element that was read.
    pub format: Option<ValueFormat>,
    /// The bytes of the string, or of all elements.
    pub bytes: u64,
    /// `None` for a layout that can't be priced, such as a hash with field TTLs.
    pub shape: Option<Shape>,
}

/// The sizes of a value in the layouts that it could have.
#[derive(Clone, Debug)]
pub enum Shape {
    /// A string.
    Text {
        /// Its length with zstd.
        compressed: u64,
        /// What it would take in a listpack.
        packed: u64,
        /// Whether it is a number below 10,000, whose object a server may share among keys.
        is_small_number: bool,
    },
    /// A hash, set or sorted set.
    Collection(CollectionSize),
    /// A list.
    List(ListSize),
    /// A stream.
    Stream(StreamSize),
}

/// Measures one value after another.
#[derive(Default)]
pub struct Meter {
    compressor: Option<Compressor<'static>>,
    /// The start of the current string, and room for it compressed.
    text: Vec<u8>,
    compressed: Vec<u8>,
    value: Reading,
}

/// What is known of the current value so far.
#[derive(Default)]
struct Reading {
    has_started: bool,
    has_stopped: bool,
    /// The format and length of the longest string.
    longest: Option<(ValueFormat, u64)>,
    bytes: u64,
    elements: u64,
    has_field_ttls: bool,
    /// Of a string: its bytes in a listpack, and whether it is a small number.
    string: Option<(u64, bool)>,
    collection: CollectionSize,
    list: ListMeter,
    stream: Option<StreamMeter>,
}

impl Meter {
    /// Takes the next piece, and breaks once it has seen enough.
    pub fn add(&mut self, piece: Piece<'_>) -> ControlFlow<()> {
        let flow = self.measure(piece);
        (self.value.has_started, self.value.has_stopped) = (true, flow.is_break());
        flow
    }

    fn measure(&mut self, piece: Piece<'_>) -> ControlFlow<()> {
        let value = &mut self.value;
        match piece {
            Piece::StreamEntry { .. } | Piece::StreamState { .. } => {
                value.elements += u64::from(matches!(piece, Piece::StreamEntry { .. }));
                value.stream.get_or_insert_default();
            }
            Piece::Expiry(_) => value.has_field_ttls = true,
            Piece::Text(text) if text.is_first() => {
                let opens_element = matches!(text.role, Role::Field | Role::Member) && value.stream.is_none();
                if (opens_element && value.elements >= MAX_ELEMENTS) || value.list.has_enough() {
                    return ControlFlow::Break(());
                }
                value.elements += u64::from(opens_element || text.role == Role::Item);
                value.note(&text);
            }
            _ => {}
        }
        match (piece, &mut value.stream) {
            (_, Some(stream)) => stream.add(&piece),
            (Piece::Text(text @ Text { role: Role::String, .. }), _) => {
                let is_small_number = text.integer().is_some_and(|number| (0..10_000).contains(&number));
                value.string.get_or_insert((text.listpack_bytes(), is_small_number));
                self.text.extend_from_slice(text.bytes);
                if self.text.len() >= MAX_STRING_BYTES {
                    return ControlFlow::Break(());
                }
            }
            (Piece::Text(text @ Text { role: Role::Item, offset: 0, .. }), _) => value.list.add(&text),
            _ => value.collection.add(&piece),
        }
        ControlFlow::Continue(())
    }

    /// The length of the current string, or the number of its elements if all of them were added.
    pub fn whole_len(&self) -> Option<u64> {
        let Reading { string, bytes, elements, has_stopped, .. } = self.value;
        if string.is_some() { Some(bytes) } else { (!has_stopped).then_some(elements) }
    }

    /// The meter of the current stream, for a caller that reads only parts of it.
    pub fn stream(&mut self) -> &mut StreamMeter {
        self.value.stream.get_or_insert_default()
    }

    /// Ends the value of this key. `None` if no piece of it came.
    pub fn finish(&mut self, key: &Key<'_>) -> Option<Measured> {
        if !self.value.has_started {
            self.value.stream = None;
            return None;
        }
        let value = std::mem::take(&mut self.value);
        let len = key.len.unwrap_or(value.elements);
        let is_plain = !value.has_field_ttls
            && !key.fields_with_ttl
            && !matches!(key.encoding, Encoding::ListpackEx | Encoding::TemplateListpack | Encoding::TemplateArray);
        let shape = match key.value_type {
            ValueType::String => value.string.map(|(packed, is_small_number)| Shape::Text {
                compressed: self.compressed_len(value.bytes),
                packed,
                is_small_number,
            }),
            ValueType::Hash | ValueType::Set | ValueType::ZSet if is_plain => Some(Shape::Collection(value.collection)),
            ValueType::List => Some(Shape::List(value.list.finish(len))),
            ValueType::Stream => value.stream.map(|stream| Shape::Stream(stream.finish(len))),
            _ => None,
        };
        self.text.clear();
        let scale = if value.elements == 0 { 1.0 } else { len as f64 / value.elements as f64 };
        let bytes = (value.bytes as f64 * scale) as u64;
        Some(Measured { format: value.longest.map(|(format, _)| format), bytes, shape })
    }

    fn compressed_len(&mut self, len: u64) -> u64 {
        if len < MIN_COMPRESSED_LEN || self.text.is_empty() {
            return len + FRAME_BYTES;
        }
        let compressor =
            self.compressor.get_or_insert_with(|| Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(self.text.len()));
        let size =
            compressor.compress_to_buffer(&self.text, &mut self.compressed).expect("there is room for any result");
        (size as f64 * len as f64 / self.text.len() as f64).round() as u64
    }
}

impl Reading {
    /// Counts a string, by its first part.
    fn note(&mut self, text: &Text<'_>) {
        let is_content = matches!(text.role, Role::String | Role::Item | Role::Member | Role::Value);
        if is_content || text.role == Role::Field {
            self.bytes += text.len;
        }
        if is_content && self.longest.is_none_or(|(_, len)| text.len > len) {
            self.longest = Some((ValueFormat::of(text.bytes), text.len));
        }
    }
}
