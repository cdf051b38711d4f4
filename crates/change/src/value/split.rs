//! Turns the pieces of a decoded dump or payload into elements.

use std::ops::ControlFlow;

use foldhash::HashMap;
use keyward_core::ValueType;
use keyward_rdb::{Piece, Role, StreamId, Text};

use super::element::{ElementBuffer, Kind, STRING_CHUNK, Visit};
use crate::{Error, Result};

/// What a stream remembers of its producers unless it is told otherwise: seconds, and message ids.
const DEFAULT_IDEMPOTENCY: (u64, u64) = (100, 100);
/// An element's length must fit in four bytes, and no server takes a longer argument by default.
const MAX_ELEMENT_BYTES: u64 = 512 << 20;

/// Whether plain commands can read and write a value of this type. Any other goes only as a payload.
pub fn has_elements(value_type: ValueType) -> bool {
    use ValueType::{Array, Hash, List, Set, Stream, String, ZSet};
    matches!(value_type, String | List | Set | ZSet | Hash | Stream | Array)
}

/// Takes the pieces of one value. An element is held back until the next begins, since a TTL may follow it.
pub struct Splitter<'v> {
    value_type: ValueType,
    now_ms: i64,
    longest: u64,
    visit: Visit<'v>,
    held: ElementBuffer,
    /// The current consumer group or producer, and the current consumer.
    parent: Vec<u8>,
    consumer: Vec<u8>,
    /// The last delivery and the deliveries of the current group's pending entries, whose consumers are named later.
    pending: HashMap<StreamId, (i64, u64)>,
    failure: Option<Error>,
    is_too_long: bool,
}

impl<'v> Splitter<'v> {
    /// Fields that have expired by `now_ms` are left out. It stops at an element of over `longest` bytes.
    pub fn new(value_type: ValueType, now_ms: i64, longest: u64, visit: Visit<'v>) -> Self {
        let (held, parent, consumer, pending, failure, is_too_long) = Default::default();
        let longest = longest.clamp(2 * STRING_CHUNK as u64, MAX_ELEMENT_BYTES);
        Self { value_type, now_ms, longest, visit, held, parent, consumer, pending, failure, is_too_long }
    }

    /// Breaks once there is no use in going on.
    pub fn add(&mut self, piece: Piece<'_>) -> ControlFlow<()> {
        self.failure = self.try_add(piece).err();
        if self.failure.is_some() || self.is_too_long { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Hands over the last element, and says whether all were short enough.
    pub fn finish(mut self) -> Result<bool> {
        match self.failure.take() {
            Some(error) => Err(error),
            None if self.is_too_long => Ok(false),
            None => self.release().map(|()| true),
        }
    }

    fn release(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), &mut self.visit)
    }

    fn start(&mut self, kind: Kind, words: &[&[u8]]) -> Result<()> {
        self.release()?;
        self.held.set(kind, words);
        Ok(())
    }

    fn try_add(&mut self, piece: Piece<'_>) -> Result<()> {
        fn text(number: Option<impl ToString>) -> Vec<u8> {
            number.map(|number| number.to_string().into_bytes()).unwrap_or_default()
        }
        match piece {
            Piece::Text(part) => self.add_text(part)?,
            Piece::Score(score) => self.held.push(&score.to_le_bytes()),
            Piece::Expiry(time) => self.add_expiry(time)?,
            Piece::ArrayCursor(last) => self.start(Kind::Cursor, &[&text(Some(u128::from(last) + 1))])?,
            Piece::ArrayIndex(index) => self.start(Kind::Slot, &[&text(Some(index))])?,
            Piece::StreamEntry { id, .. } => self.start(Kind::Entry, &[&text(Some(id))])?,
            Piece::StreamState { last_id, entries_added, max_deleted_id } => {
                self.start(Kind::StreamState, &[&text(Some(last_id)), &text(entries_added), &text(max_deleted_id)])?;
            }
            Piece::GroupState { last_delivered_id, entries_read } => {
                self.release()?;
                self.pending.clear();
                self.held.set(Kind::Group, &[&self.parent, &text(Some(last_delivered_id)), &text(entries_read)]);
            }
            Piece::Pending { id, delivered_at_ms, deliveries } => {
                self.pending.insert(id, (delivered_at_ms, deliveries));
            }
            Piece::ConsumerState { .. } => {
                self.release()?;
                self.held.set(Kind::Consumer, &[&self.parent, &self.consumer]);
            }
            Piece::Owned(id) | Piece::Released(id) => {
                self.release()?;
                let (time, deliveries) = self.pending.get(&id).copied().unwrap_or_default();
                let is_owned = matches!(piece, Piece::Owned(_));
                let consumer = if is_owned { &self.consumer[..] } else { &[] };
                let (id, deliveries, time) = (text(Some(id)), text(Some(deliveries)), text(is_owned.then_some(time)));
                self.held.set(Kind::Pending, &[&self.parent, consumer, &id, &deliveries, &time]);
            }
            Piece::IdempotencySettings { seconds, max_ids } if (seconds, max_ids) != DEFAULT_IDEMPOTENCY => {
                self.start(Kind::Idempotency, &[&text(Some(seconds)), &text(Some(max_ids))])?;
            }
            Piece::AddedAs(id) => self.held.push(&text(Some(id))),
            Piece::IdempotencySettings { .. } | Piece::IdempotencyCounts { .. } | Piece::Opaque(_) => {}
        }
        Ok(())
    }

    fn add_text(&mut self, part: Text<'_>) -> Result<()> {
        match part.role {
            Role::String => return self.add_to_string(part),
            _ if part.len > self.longest => self.is_too_long = true,
            Role::Group | Role::Producer | Role::Consumer => {
                let name = if part.role == Role::Consumer { &mut self.consumer } else { &mut self.parent };
                name.truncate(part.offset as usize);
                name.extend_from_slice(part.bytes);
            }
            _ if !part.is_first() => self.held.extend(part.bytes),
            role => {
                match (role, self.value_type) {
                    (Role::Item, ValueType::List) => self.start(Kind::Item, &[])?,
                    (Role::Member, ValueType::ZSet) => self.start(Kind::Scored, &[])?,
                    (Role::Member, _) => self.start(Kind::Member, &[])?,
                    (Role::Field, ValueType::Hash) => self.start(Kind::Field, &[])?,
                    (Role::ExpiringMember, _) => self.start(Kind::Expiry, &[])?,
                    (Role::MessageId, _) => {
                        self.release()?;
                        self.held.set(Kind::Message, &[&self.parent]);
                    }
                    _ => {}
                }
                self.held.push(part.bytes);
            }
        }
        self.is_too_long |= self.held.get().is_some_and(|held| held.bytes().len() as u64 > self.longest);
        Ok(())
    }

    /// A reader cuts a string wherever its buffer ends, and chunks must not depend on that.
    fn add_to_string(&mut self, part: Text<'_>) -> Result<()> {
        if part.is_first() {
            self.start(Kind::Chunk, &[b""])?;
        }
        let (mut rest, mut offset) = (part.bytes, part.offset);
        while !rest.is_empty() {
            let used = (offset % STRING_CHUNK as u64) as usize;
            if used == 0 && offset > 0 {
                self.start(Kind::Chunk, &[b""])?;
            }
            let (fitting, later) = rest.split_at(rest.len().min(STRING_CHUNK - used));
            self.held.extend(fitting);
            (rest, offset) = (later, offset + fitting.len() as u64);
        }
        Ok(())
    }

    fn add_expiry(&mut self, time: i64) -> Result<()> {
        let (mut digits, Some(held)) = (itoa::Buffer::new(), self.held.get()) else { return Ok(()) };
        let text = digits.format(time).as_bytes();
        if held.kind == Kind::Expiry {
            self.held.push(text);
        } else if time <= self.now_ms {
            self.held.take();
        } else {
            let name = held.word(0).to_vec();
            self.start(Kind::Expiry, &[&name, text])?;
        }
        Ok(())
    }
}
