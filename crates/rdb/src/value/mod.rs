//! Skips a value while working out its type, length, encoding and memory.

mod elements;
mod stream;

use std::io::Read;

use crate::container::Dialect;
use crate::error::{ErrorKind, Result};
use crate::input::Input;
use crate::memory::{ArraySize, Key};
use crate::packed::{self, Layout};
use crate::{Encoding, MemoryModel, ModuleName, ValueType, string};
use elements::{FieldTtls, Scores};

const STRING: u8 = 0;
const LIST: u8 = 1;
const SET: u8 = 2;
const ZSET_TEXT_SCORES: u8 = 3;
const HASH: u8 = 4;
const ZSET: u8 = 5;
pub(crate) const PREVIEW_MODULE: u8 = 6;
const MODULE: u8 = 7;
const UNUSED: u8 = 8;
const HASH_ZIPMAP: u8 = 9;
const LIST_ZIPLIST: u8 = 10;
const SET_INTSET: u8 = 11;
const ZSET_ZIPLIST: u8 = 12;
const HASH_ZIPLIST: u8 = 13;
const LIST_OF_ZIPLISTS: u8 = 14;
const STREAM_1: u8 = 15;
const HASH_LISTPACK: u8 = 16;
const ZSET_LISTPACK: u8 = 17;
const LIST_OF_LISTPACKS: u8 = 18;
const STREAM_2: u8 = 19;
const SET_LISTPACK: u8 = 20;
const STREAM_3: u8 = 21;
/// Valkey's only hash with field TTLs, and that of the Redis 7.4 previews.
const HASH_FIRST_TTLS: u8 = 22;
const HASH_LISTPACK_FIRST_TTLS: u8 = 23;
const HASH_TTLS: u8 = 24;
const HASH_LISTPACK_TTLS: u8 = 25;
const STREAM_4: u8 = 26;
const STREAM_5: u8 = 27;
const ARRAY: u8 = 28;

/// Whether `byte` is a type that [`Values::read`] knows.
#[inline(always)]
pub(crate) fn is_type(byte: u8, dialect: Dialect) -> bool {
    // A mask, since branches on the type are hard to predict.
    let last = if dialect == Dialect::Valkey { HASH_FIRST_TTLS } else { ARRAY };
    let known = ((2u32 << last) - 1) & !(1 << PREVIEW_MODULE | 1 << UNUSED);
    byte < 32 && known >> byte & 1 == 1
}

pub(crate) struct Value {
    pub value_type: ValueType,
    pub encoding: Encoding,
    pub len: Option<u64>,
    pub memory: u64,
    pub fields_with_ttl: bool,
}

impl Value {
    #[inline(always)]
    fn new(value_type: ValueType, len: u64, (encoding, memory): (Encoding, u64)) -> Self {
        Self { value_type, encoding, len: Some(len), memory, fields_with_ttl: false }
    }
}

/// Sizes enter a sum only after the bytes they describe were read, so no claim can make one overflow.
pub(crate) struct Values<'a, R> {
    pub input: &'a mut Input<R>,
    pub scratch: &'a mut Vec<u8>,
    pub model: MemoryModel,
}

impl<R: Read> Values<'_, R> {
    /// Reads a value. Its memory includes that of the key.
    #[inline(always)]
    pub fn read(&mut self, type_byte: u8, dialect: Dialect, key: Key) -> Result<Value> {
        if type_byte == STRING {
            let text = string::measure(self.input)?;
            return Ok(Value::new(ValueType::String, text.len, self.model.string(key, text)));
        }
        let value = match type_byte {
            HASH_LISTPACK => self.packed(ValueType::Hash, Layout::Listpack, 2)?,
            SET_LISTPACK => self.packed(ValueType::Set, Layout::Listpack, 1)?,
            LIST_OF_LISTPACKS => self.quicklist(Layout::Listpack)?,
            _ => self.read_rarer(type_byte, dialect)?,
        };
        Ok(Value { memory: self.model.key_overhead(key) + value.memory, ..value })
    }

    #[inline(never)]
    fn read_rarer(&mut self, type_byte: u8, dialect: Dialect) -> Result<Value> {
        match type_byte {
            LIST => self.list(),
            SET => self.set(),
            ZSET_TEXT_SCORES => self.zset(Scores::Text),
            ZSET => self.zset(Scores::Binary),
            HASH => self.hash(FieldTtls::None),
            HASH_FIRST_TTLS if dialect == Dialect::Valkey => self.hash(FieldTtls::AfterValue),
            HASH_FIRST_TTLS => self.hash(FieldTtls::BeforeField),
            // The earliest expiry that opens these two is no guide: it outlives HPERSIST.
            HASH_TTLS => self.input.time().and_then(|_earliest| self.hash(FieldTtls::BeforeField)),
            HASH_LISTPACK_TTLS => self.input.time().and_then(|_earliest| self.listpack_with_ttls()),
            HASH_LISTPACK_FIRST_TTLS => self.listpack_with_ttls(),
            HASH_ZIPMAP => self.packed(ValueType::Hash, Layout::Zipmap, 2),
            HASH_ZIPLIST => self.packed(ValueType::Hash, Layout::Ziplist, 2),
            SET_INTSET => self.packed(ValueType::Set, Layout::Intset, 1),
            ZSET_ZIPLIST => self.packed(ValueType::ZSet, Layout::Ziplist, 2),
            ZSET_LISTPACK => self.packed(ValueType::ZSet, Layout::Listpack, 2),
            LIST_ZIPLIST => {
                let node = packed::read(self.input, Layout::Ziplist, self.scratch)?;
                let list = self.model.quicklist(self.model.list_node(node.bytes));
                Ok(Value::new(ValueType::List, node.entries, list))
            }
            LIST_OF_ZIPLISTS => self.quicklist(Layout::Ziplist),
            STREAM_1 => self.stream(1),
            STREAM_2 => self.stream(2),
            STREAM_3 => self.stream(3),
            STREAM_4 => self.stream(4),
            STREAM_5 => self.stream(5),
            ARRAY => self.array(),
            MODULE => self.module(),
            _ => Err(self.input.error(ErrorKind::UnknownType(type_byte))),
        }
    }

    /// A packed collection stays packed whatever its size: it shows that the writer's limits allowed it.
    #[inline(always)]
    fn packed(&mut self, value_type: ValueType, layout: Layout, entries_per_element: u64) -> Result<Value> {
        let packed = packed::read(self.input, layout, self.scratch)?;
        let len = self.whole_elements(packed.entries, entries_per_element)?;
        let size = match layout {
            Layout::Intset => self.model.intset(packed.bytes),
            // It loads as a ziplist, which has a longer head and one byte more for each pair.
            Layout::Zipmap => self.model.packed(packed.bytes + 9 + len),
            Layout::Listpack | Layout::Ziplist => self.model.packed(packed.bytes),
        };
        Ok(Value::new(value_type, len, size))
    }

    fn listpack_with_ttls(&mut self) -> Result<Value> {
        let (packed, fields_with_ttl) = packed::read_with_ttls(self.input, self.scratch)?;
        let len = self.whole_elements(packed.entries, 3)?;
        let size = self.model.with_field_ttls(self.model.blob(packed.bytes));
        Ok(Value { fields_with_ttl, ..Value::new(ValueType::Hash, len, size) })
    }

    #[inline(always)]
    fn whole_elements(&self, entries: u64, entries_per_element: u64) -> Result<u64> {
        if !entries.is_multiple_of(entries_per_element) {
            return Err(self.input.damaged("a packed collection ends in the middle of an element"));
        }
        Ok(entries / entries_per_element)
    }

    #[inline(always)]
    fn quicklist(&mut self, layout: Layout) -> Result<Value> {
        const PLAIN_NODE: u64 = 1;
        const PACKED_NODE: u64 = 2;
        let nodes = self.input.length()?;
        let (mut len, mut memory) = (0, 0);
        for _ in 0..nodes {
            let kind = if layout == Layout::Listpack { self.input.length()? } else { PACKED_NODE };
            let node = match kind {
                PACKED_NODE => packed::read(self.input, layout, self.scratch)?,
                PLAIN_NODE => packed::Packed { bytes: string::skip(self.input)?, entries: 1 },
                _ => return Err(self.input.damaged("a list node has an unknown form")),
            };
            if nodes == 1 && kind == PACKED_NODE && self.model.packs_list(node.bytes) {
                return Ok(Value::new(ValueType::List, node.entries, self.model.packed(node.bytes)));
            }
            len += node.entries;
            memory += self.model.list_node(node.bytes);
        }
        Ok(Value::new(ValueType::List, len, self.model.quicklist(memory)))
    }

    fn array(&mut self) -> Result<Value> {
        let len = self.input.length()?;
        match self.input.length()? {
            0 => {}
            1 => drop(self.input.length()?),
            _ => return Err(self.input.damaged("an array has an unknown form")),
        }
        let mut size = ArraySize::default();
        for _ in 0..len {
            let index = self.input.length()?;
            let allocated = match self.input.length()? {
                0 => Some(string::skip(self.input)?),
                1 | 2 => self.input.skip(8).map(|()| None)?,
                3 => string::skip(self.input).map(|_| None)?,
                _ => return Err(self.input.damaged("an array element has an unknown form")),
            };
            size.add(index, allocated);
        }
        Ok(Value::new(ValueType::Array, len, (Encoding::SlicedArray, size.total())))
    }

    /// Only the module knows what its value takes in memory, so the stored size stands in.
    fn module(&mut self) -> Result<Value> {
        let name = ModuleName::from_id(self.input.length()?);
        let start = self.input.offset();
        let second_number = skip_module_items(self.input)?;
        let memory = self.input.offset() - start;
        // A vector set opens with its dimension and its count.
        let len = second_number.filter(|&count| name.as_str() == "vectorset" && count <= memory);
        Ok(Value { value_type: ValueType::Module(name), encoding: Encoding::Raw, len, memory, fields_with_ttl: false })
    }
}

/// Skips the tagged items that a module saved. Returns the second item if it is a number.
pub(crate) fn skip_module_items(input: &mut Input<impl Read>) -> Result<Option<u64>> {
    let mut second = None;
    for index in 0u64.. {
        match input.length()? {
            0 => break,
            1 | 2 if index == 1 => second = Some(input.length()?),
            1 | 2 => input.skip_lengths(1)?,
            3 => input.skip(4)?,
            4 => input.skip(8)?,
            5 => drop(string::skip(input)?),
            _ => return Err(input.damaged("a module's item has an unknown form")),
        }
    }
    Ok(second)
}
