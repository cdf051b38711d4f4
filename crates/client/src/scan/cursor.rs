//! What a SCAN cursor means, where that can be shown.
//!
//! One cursor moves one page for each round trip, which is slow on a long link. The cursors of Redis and Valkey can be
//! split into ranges that move together. That is not documented, so it is done only after a first page bears it out.

use keyward_core::slot;

use super::Probes;
use super::page_limit::PageLimit;
use crate::{Command, Database, Node, Result, Value};

/// The size of the page that shows the order. One under the least would mislead too often.
const SURVEY_KEYS: usize = 200;
const MIN_SURVEY_KEYS: usize = 50;
const SLOT_MASK: u64 = 0x3fff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorOrder {
    /// One table, whose buckets are counted with their bits reversed. The order of keys is that of a seeded hash.
    Table,
    /// A table for each slot, which the low bits name.
    Slots,
    /// Only good for being sent back.
    Opaque,
}

impl CursorOrder {
    pub fn survey(node: &mut Node, database: Database, limit: &mut PageLimit) -> Result<Self> {
        node.select(database.number)?;
        if limit.keys(Probes::NAMES) < SURVEY_KEYS {
            let page = first_page(node, limit.keys(Probes::NAMES))?;
            let names = page.items().last().map_or(&[][..], Value::items);
            let bytes = names.iter().map(|name| if let Value::Text(name) = name { name.len() } else { 0 });
            limit.start_from(names.len(), bytes.sum());
        }
        let keys @ MIN_SURVEY_KEYS.. = limit.keys(Probes::NAMES).min(SURVEY_KEYS) else { return Ok(Self::Opaque) };
        let page = first_page(node, keys)?;
        let [cursor, names] = page.items() else { return Ok(Self::Opaque) };
        let Some(cursor) = cursor.number::<u64>().filter(|&cursor| cursor < 1 << 48) else { return Ok(Self::Opaque) };
        let slots = names.items().iter().map(|name| if let Value::Text(name) = name { slot(name) } else { 0 });
        let expected_names = cursor.reverse_bits() as f64 / u64::MAX as f64 * database.keys as f64;
        Ok(match node.shard.slots.as_ref().map_or(Some(false), |_| node.info.has_slot_tables()) {
            Some(true) if slots.map(u64::from).chain([cursor & SLOT_MASK]).is_sorted() => Self::Slots,
            Some(false) if (0.7..1.4).contains(&(names.items().len() as f64 / expected_names)) => Self::Table,
            _ => Self::Opaque,
        })
    }

    /// It never falls as a scan goes on, but for one bucket when a table shrinks.
    fn position(self, cursor: u64) -> u64 {
        if self == Self::Slots { cursor & SLOT_MASK } else { cursor.reverse_bits() }
    }

    /// Up to `count` ranges that cover the keys between them.
    pub fn ranges(self, count: usize, node: &Node, db: u32) -> Vec<CursorRange> {
        let mut starts = vec![0];
        match (self, &node.shard.slots) {
            (Self::Table, _) => {
                let count = count.next_power_of_two() as u64;
                starts.extend((1..count).map(|range| (range * (u64::MAX / count + 1)).reverse_bits()));
            }
            (Self::Slots, Some(slots)) => {
                let slots: Vec<_> = slots.iter().map(u64::from).collect();
                starts.extend(slots.iter().step_by(slots.len().div_ceil(count).max(1)).skip(1));
            }
            _ => {}
        }
        let ends = starts.iter().skip(1).map(|&next| Some(self.position(next))).chain([None]);
        starts.iter().zip(ends).map(|(&start, end)| CursorRange::new(db, self, start, end)).collect()
    }
}

/// The reply to a SCAN of so many keys from the start.
pub fn first_page(node: &mut Node, keys: usize) -> Result<Value> {
    node.connection.query(Command::Scan, &[b"0", b"COUNT", keys.to_string().as_bytes()])
}

/// A stretch of the cursors of one database.
pub struct CursorRange {
    pub db: u32,
    /// Kept as text, since some services have cursors that fit no integer.
    pub cursor: Vec<u8>,
    order: CursorOrder,
    end: Option<u64>,
    /// Whether it goes on from the start of the table when it reaches the end.
    wraps: bool,
    /// How many it has listed.
    pub names: usize,
}

impl CursorRange {
    fn new(db: u32, order: CursorOrder, start: u64, end: Option<u64>) -> Self {
        Self { db, cursor: start.to_string().into(), order, end, wraps: false, names: 0 }
    }

    pub fn whole(db: u32) -> Self {
        Self::new(db, CursorOrder::Opaque, 0, None)
    }

    /// Once around a [`CursorOrder::Table`], from anywhere.
    pub fn from_random_start(db: u32) -> Self {
        let start = fastrand::u32(..).into();
        Self { wraps: true, ..Self::new(db, CursorOrder::Table, start, Some(CursorOrder::Table.position(start))) }
    }

    /// Takes the cursor of a reply, and says whether there is more.
    pub fn advance(&mut self, cursor: Vec<u8>) -> bool {
        self.cursor = cursor;
        if self.cursor == b"0" {
            return std::mem::take(&mut self.wraps);
        }
        let number = str::from_utf8(&self.cursor).ok().and_then(|text| text.parse().ok());
        self.wraps || self.end.zip(number).is_none_or(|(end, cursor)| self.order.position(cursor) < end)
    }
}
