//! Walks a value, works out its type, length, encoding and memory, and sends its pieces to a sink that wants them.
//!
//! Each file below adds the methods for some forms to [`Values`].

mod array;
mod elements;
mod opaque;
mod packed;
mod stream;
mod template;

use std::io::Read;

use keyward_core::{Encoding, ValueType};

use crate::MemoryModel;
use crate::error::{ErrorKind, Result};
use crate::format::{self, Form, Format};
use crate::input::Input;
use crate::memory::KeyShape;
use crate::packed::Layout;
use crate::piece::Role;
use crate::sink::Sink;
use crate::string::{self, Measured};
use crate::template::Templates;
pub(crate) use opaque::{module_type, skip_key_metadata, skip_module_items};
use packed::Shape;

/// What walking a value showed.
#[derive(Clone, Copy)]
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

/// All that the walk of one value needs.
///
/// Sizes enter a sum only after the bytes they describe were read, so no claim can make one overflow.
pub(crate) struct Values<'a, R, S> {
    pub input: &'a mut Input<R>,
    pub scratch: &'a mut Vec<u8>,
    pub templates: &'a mut Templates,
    pub model: MemoryModel,
    pub sink: &'a mut S,
}

impl<R: Read, S: Sink> Values<'_, R, S> {
    /// Reads a value. Its memory includes that of the key.
    #[inline(always)]
    pub fn read(&mut self, type_byte: u8, format: Format, key: KeyShape) -> Result<Value> {
        if type_byte == format::STRING {
            let text = self.text(Role::String)?;
            return Ok(Value::new(ValueType::String, text.len, self.model.string(key, text)));
        }
        let value = match type_byte {
            format::HASH_LISTPACK => self.packed(ValueType::Hash, Layout::Listpack, Shape::Fields)?,
            format::SET_LISTPACK => self.packed(ValueType::Set, Layout::Listpack, Shape::Members)?,
            format::QUICKLIST => self.quicklist(Layout::Listpack)?,
            _ => self.reborrow().read_rarer(type_byte, format)?,
        };
        Ok(Value { memory: self.model.key_overhead(key) + value.memory, ..value })
    }

    /// A copy for a function that is not inlined, so that the common forms need not keep `self` in memory.
    #[inline(always)]
    fn reborrow(&mut self) -> Values<'_, R, S> {
        Values {
            input: self.input,
            scratch: self.scratch,
            templates: self.templates,
            model: self.model,
            sink: self.sink,
        }
    }

    #[inline(never)]
    fn read_rarer(&mut self, type_byte: u8, format: Format) -> Result<Value> {
        match format.form(type_byte) {
            Some(Form::List) => self.list(),
            Some(Form::Set) => self.set(),
            Some(Form::SortedSet(scores)) => self.sorted_set(scores),
            Some(Form::Hash(ttls)) => self.hash(ttls),
            Some(Form::PackedList) => self.packed_list(),
            Some(Form::PackedSet(layout)) => self.packed(ValueType::Set, layout, Shape::Members),
            Some(Form::PackedSortedSet(layout)) => self.packed(ValueType::ZSet, layout, Shape::ScoredMembers),
            Some(Form::PackedHash(layout)) => self.packed(ValueType::Hash, layout, Shape::Fields),
            Some(Form::PackedHashWithTtls { has_earliest }) => self.packed_hash_with_ttls(has_earliest),
            Some(Form::Quicklist(layout)) => self.quicklist(layout),
            Some(Form::TemplateHash { is_packed, has_names }) => self.template_hash(is_packed, has_names),
            Some(Form::Stream(revision)) => self.stream(revision),
            Some(Form::Array) => self.array(),
            Some(Form::PathHash) => self.path_hash(),
            Some(Form::Module) => self.module(),
            Some(Form::DragonflySet) => self.dragonfly_set(),
            Some(Form::DragonflyJson) => self.dragonfly_json(),
            Some(Form::Sketch(sketch)) => self.sketch(sketch),
            Some(Form::KeyDbCron) => self.keydb_cron(),
            // A string never gets here.
            Some(Form::String) | None => Err(self.input.error(ErrorKind::UnknownType(type_byte))),
        }
    }

    /// Reads a string, and notes whether it is a number.
    #[inline(always)]
    fn text(&mut self, role: Role) -> Result<Measured> {
        string::read(self.input, self.scratch, role, self.sink)
    }

    /// Reads a string, and returns its length.
    #[inline(always)]
    fn text_len(&mut self, role: Role) -> Result<u64> {
        if self.sink.wants_pieces() { Ok(self.text(role)?.len) } else { string::skip(self.input) }
    }
}
