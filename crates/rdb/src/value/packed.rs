//! Collections stored in packed form, and lists, which are chains of such.

use std::io::Read;

use keyward_core::ValueType;

use super::{Value, Values};
use crate::error::Result;
use crate::packed::{self, Element, Elements, Layout, Packed};
use crate::piece::{Piece, Role};
use crate::sink::Sink;

/// Which entries make up one element of a packed collection.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Items,
    Members,
    ScoredMembers,
    Fields,
}

impl Shape {
    #[inline(always)]
    fn entries(self) -> u64 {
        match self {
            Self::Items | Self::Members => 1,
            Self::ScoredMembers | Self::Fields => 2,
        }
    }
}

impl<R: Read, S: Sink> Values<'_, R, S> {
    /// A packed collection stays packed whatever its size: it shows that the writer's limits allowed it.
    #[inline(always)]
    pub(super) fn packed(&mut self, value_type: ValueType, layout: Layout, shape: Shape) -> Result<Value> {
        let packed = self.blob(layout, shape)?;
        let len = self.whole_elements(packed.entries, shape.entries())?;
        let size = match layout {
            Layout::Intset => self.model.intset(packed.bytes),
            // It loads as a ziplist, which has a longer head and one byte more for each pair.
            Layout::Zipmap => self.model.packed(packed.bytes + 9 + len),
            Layout::Listpack | Layout::Ziplist => self.model.packed(packed.bytes),
        };
        Ok(Value::new(value_type, len, size))
    }

    #[inline(always)]
    fn blob(&mut self, layout: Layout, shape: Shape) -> Result<Packed> {
        if !self.sink.wants_pieces() {
            return packed::skip(self.input, layout, self.scratch);
        }
        let mut entries = Elements::open(self.input, layout, self.scratch)?;
        while let Some(first) = entries.next()? {
            match shape {
                Shape::Items => _ = entries.send(first, Role::Item, self.sink)?,
                Shape::Members => _ = entries.send(first, Role::Member, self.sink)?,
                Shape::ScoredMembers => {
                    entries.send(first, Role::Member, self.sink)?;
                    self.sink.send(Piece::Score(entries.score()?));
                }
                Shape::Fields => {
                    entries.send(first, Role::Field, self.sink)?;
                    entries.send_next(Role::Value, self.sink)?;
                }
            }
        }
        entries.finish()
    }

    pub(super) fn packed_hash_with_ttls(&mut self, has_earliest: bool) -> Result<Value> {
        const NO_TTL: i64 = 0;
        if has_earliest {
            // It is no guide to whether any field expires, since it outlives HPERSIST.
            self.input.time()?;
        }
        let mut entries = Elements::open(self.input, Layout::Listpack, self.scratch)?;
        let mut fields_with_ttl = false;
        while let Some(field) = entries.next()? {
            entries.send(field, Role::Field, self.sink)?;
            entries.send_next(Role::Value, self.sink)?;
            match entries.expect()? {
                Element::Integer(NO_TTL) => {}
                Element::Integer(expiry) => {
                    fields_with_ttl = true;
                    self.sink.send(Piece::Expiry(expiry));
                }
                Element::Text(_) => return Err(entries.damaged("a field's expiry is not a number")),
            }
            // Fields without a TTL come last, so the first field tells.
            if !self.sink.wants_pieces() {
                break;
            }
        }
        let packed = entries.finish()?;
        let len = self.whole_elements(packed.entries, 3)?;
        let size = self.model.with_field_ttls(self.model.blob(packed.bytes));
        Ok(Value { fields_with_ttl, ..Value::new(ValueType::Hash, len, size) })
    }

    #[inline(always)]
    fn whole_elements(&self, entries: u64, entries_per_element: u64) -> Result<u64> {
        if !entries.is_multiple_of(entries_per_element) {
            return Err(self.input.damaged(packed::ENDS_EARLY));
        }
        Ok(entries / entries_per_element)
    }

    pub(super) fn packed_list(&mut self) -> Result<Value> {
        let node = self.blob(Layout::Ziplist, Shape::Items)?;
        Ok(Value::new(ValueType::List, node.entries, self.model.quicklist(self.model.list_node(node.bytes))))
    }

    #[inline(always)]
    pub(super) fn quicklist(&mut self, layout: Layout) -> Result<Value> {
        const PLAIN_NODE: u64 = 1;
        const PACKED_NODE: u64 = 2;
        let nodes = self.input.length()?;
        let (mut len, mut memory) = (0, 0);
        for _ in 0..nodes {
            let kind = if layout == Layout::Listpack { self.input.length()? } else { PACKED_NODE };
            let node = match kind {
                PACKED_NODE => self.blob(layout, Shape::Items)?,
                PLAIN_NODE => Packed { bytes: self.text_len(Role::Item)?, entries: 1 },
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
}
