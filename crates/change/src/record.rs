//! One change to one key, and its bytes in a plan or a journal.

use std::fs::File;
use std::ops::Range;

use keyward_core::ValueType;

use crate::value::{Body, ELEMENTS_MARK, Value};

/// A key's name together with its database.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DbKey {
    /// The number of the key's database.
    pub db: u32,
    /// The name, which may be any bytes.
    pub name: Vec<u8>,
}

/// What is done to one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// The key is deleted.
    Delete,
    /// The key gets this name and database.
    Rename(DbKey),
    /// The new deadline in Unix milliseconds, or none.
    Expire(Option<i64>),
    /// Write a key from a backup. If the record has seen the key, this replaces it.
    Create(Box<NewKey>),
}

/// A key that a restore writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewKey {
    /// Its name in the backup, if that is another.
    pub source: Option<DbKey>,
    /// What `TYPE` answers.
    pub value_type: ValueType,
    /// In Unix milliseconds.
    pub deadline: Option<i64>,
    /// An estimate, or 0 if unknown.
    pub memory: u64,
    /// Of its value. Undo takes back only a key that still has it.
    pub digest: u64,
    /// Whether one RESTORE of it would hold the server for too long. Only a plan has this and what follows.
    pub(crate) is_large: bool,
    /// Whether an earlier run with this journal may have written it.
    pub(crate) was_tried: bool,
    pub(crate) content: Content,
}

/// Where a plan keeps the value of a [`NewKey`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Absent,
    Payload(Vec<u8>),
    /// A stretch of the plan's file of elements.
    Spooled(Range<u64>),
}

impl NewKey {
    /// `file` is the plan's file of elements.
    pub(crate) fn value<'v>(&'v self, file: &'v File) -> Option<Value<'v>> {
        let body = match &self.content {
            Content::Absent => return None,
            Content::Payload(payload) => Body::Payload(payload),
            Content::Spooled(range) => Body::Spooled(file, range.clone()),
        };
        Some(Value { value_type: self.value_type, deadline: self.deadline, body })
    }

    /// The length of its payload, if it has one.
    pub(crate) fn payload_bytes(&self) -> u64 {
        if let Content::Payload(payload) = &self.content { payload.len() as u64 } else { 0 }
    }

    /// The memory that it takes on a server. Where that is unknown, twice the bytes of its value stand in.
    pub(crate) fn weight(&self) -> u64 {
        match &self.content {
            _ if self.memory > 0 => self.memory.max(self.payload_bytes()),
            Content::Spooled(range) => 2 * (range.end - range.start),
            _ => 2 * self.payload_bytes(),
        }
    }

    fn write(&self, out: &mut Vec<u8>, is_planned: bool) {
        put(out, self.source.iter().len() as u64);
        self.source.iter().for_each(|source| put_place(out, source));
        put_bytes(out, self.value_type.as_str().as_bytes());
        put(out, self.deadline.unwrap_or(0) as u64);
        put(out, self.memory);
        out.extend_from_slice(&self.digest.to_le_bytes());
        if is_planned {
            put(out, u64::from(self.is_large) | u64::from(self.was_tried) << 1);
            match &self.content {
                Content::Absent => put(out, 0),
                Content::Payload(payload) => {
                    put(out, 1);
                    put_bytes(out, payload);
                }
                Content::Spooled(range) => [2, range.start, range.end].into_iter().for_each(|number| put(out, number)),
            }
        }
    }

    fn read(input: &mut &[u8], is_planned: bool) -> Option<Self> {
        let source = if take(input)? == 0 { None } else { Some(take_place(input)?) };
        let (value_type, deadline) = (ValueType::from_name(take_bytes(input)?), take_deadline(input)?);
        let (memory, digest) = (take(input)?.min(1 << 40), u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?));
        let (flags, form) = if is_planned { (take(input)?, take(input)?) } else { (0, 0) };
        let content = match form {
            0 => Content::Absent,
            1 => Content::Payload(take_bytes(input)?.into()),
            _ => Content::Spooled(take(input)?..take(input)?),
        };
        let (is_large, was_tried) = (flags & 1 != 0, flags & 2 != 0);
        Some(Self { source, value_type, deadline, memory, digest, is_large, was_tried, content })
    }
}

/// The key before the change. The change is made only if the key is still so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    /// What TYPE answers.
    pub value_type: ValueType,
    /// When it was to expire, in Unix milliseconds.
    pub deadline: Option<i64>,
    /// 0 if unknown.
    pub memory: u64,
    /// A string's own bytes, which cost the server far less than a DUMP. For other types, the DUMP or, if that
    /// would take too long, a list of elements.
    pub value: Option<Vec<u8>>,
}

/// One change to one key, with what is needed to take it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The key as it was named before the change.
    pub key: DbKey,
    /// What is done to it.
    pub action: Action,
    /// `None` where the name alone decides and nothing is saved.
    pub seen: Option<Seen>,
}

impl Record {
    pub(crate) fn target(&self) -> Option<&DbKey> {
        if let Action::Rename(target) = &self.action { Some(target) } else { None }
    }

    pub(crate) fn new_key(&self) -> Option<&NewKey> {
        if let Action::Create(new) = &self.action { Some(new) } else { None }
    }

    /// The name that it takes, which no other record may want.
    pub(crate) fn claimed(&self) -> Option<&DbKey> {
        self.target().or(self.new_key().map(|_| &self.key))
    }

    /// The key's name before the change and, if it gets another, after it.
    pub(crate) fn names(&self) -> (&DbKey, Option<&DbKey>) {
        match self.new_key().and_then(|new| new.source.as_ref()) {
            Some(source) => (source, Some(&self.key)),
            None => (&self.key, self.target()),
        }
    }

    /// The saved value with its deadline.
    pub(crate) fn saved(&self) -> Option<Value<'_>> {
        let (seen, bytes) = (self.seen.as_ref()?, self.value()?);
        let body = match bytes {
            _ if self.is_string() => Body::String(bytes),
            [ELEMENTS_MARK, list @ ..] => Body::Elements(list),
            _ => Body::Payload(bytes),
        };
        Some(Value { value_type: seen.value_type, deadline: seen.deadline, body })
    }

    /// Whether its value was saved as a list of elements, which no RESTORE takes.
    pub(crate) fn is_in_pieces(&self) -> bool {
        self.saved().is_some_and(|value| matches!(value.body, Body::Elements(_)))
    }

    /// Whether it has a saved value that would not have expired by this time.
    pub(crate) fn has_live_value(&self, now_ms: i64) -> bool {
        self.value().is_some() && self.deadline().is_none_or(|deadline| deadline > now_ms)
    }

    /// Whether the key was seen with this type and deadline.
    pub(crate) fn is_like(&self, value_type: ValueType, deadline: Option<i64>) -> bool {
        self.seen.as_ref().is_some_and(|seen| (seen.value_type, seen.deadline) == (value_type, deadline))
    }

    /// Whether the change, or its undo, may use staging keys.
    pub(crate) fn may_stage(&self) -> bool {
        self.was_staged() || self.is_in_pieces() || self.new_key().is_some()
    }

    /// Its key and, for a rename, the target.
    pub(crate) fn places(&self) -> impl Iterator<Item = &DbKey> {
        [Some(&self.key), self.target()].into_iter().flatten()
    }

    /// The same change, with nothing of what was seen of the key.
    pub(crate) fn without_facts(&self) -> Self {
        Self { key: self.key.clone(), action: self.action.clone(), seen: None }
    }

    /// The bytes that a server goes through to compare or restore the saved value. A compressed DUMP can be far shorter.
    pub(crate) fn weight(&self) -> u64 {
        self.value().map_or(0, |value| self.memory().max(value.len() as u64)) + self.new_key().map_or(0, NewKey::weight)
    }

    pub(crate) fn value(&self) -> Option<&[u8]> {
        self.seen.as_ref()?.value.as_deref()
    }

    pub(crate) fn deadline(&self) -> Option<i64> {
        self.seen.as_ref()?.deadline
    }

    pub(crate) fn memory(&self) -> u64 {
        self.seen.as_ref().map_or(0, |seen| seen.memory)
    }

    pub(crate) fn is_string(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.value_type == ValueType::String)
    }

    /// Whether a record from a journal is of a move through staging keys. No other rename saves its value.
    pub(crate) fn was_staged(&self) -> bool {
        self.target().is_some() && self.value().is_some()
    }

    /// Whether it makes the key expire sooner than it would have.
    pub(crate) fn hastens_expiry(&self) -> bool {
        matches!(self.action, Action::Expire(Some(new)) if self.deadline().is_none_or(|old| new < old))
    }

    /// Its bytes in a journal.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        self.write_as(out, false);
    }

    /// A record that `is_planned` also has the value of a new key.
    pub(crate) fn write_as(&self, out: &mut Vec<u8>, is_planned: bool) {
        put_place(out, &self.key);
        match &self.action {
            Action::Delete => put(out, 0),
            Action::Rename(target) => {
                put(out, 1);
                put_place(out, target);
            }
            Action::Expire(deadline) => {
                put(out, 2);
                put(out, deadline.unwrap_or(0) as u64);
            }
            Action::Create(new) => {
                put(out, 3 + u64::from(is_planned));
                new.write(out, is_planned);
            }
        }
        let Some(seen) = &self.seen else { return put(out, 0) };
        put(out, 1 + u64::from(seen.value.is_some()));
        put_bytes(out, seen.value_type.as_str().as_bytes());
        put(out, seen.deadline.unwrap_or(0) as u64);
        put(out, seen.memory);
        if let Some(value) = &seen.value {
            put_bytes(out, value);
        }
    }

    /// `None` unless the bytes are whole records.
    pub fn read_all(mut bytes: &[u8]) -> Option<Vec<Self>> {
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Self::read(&mut bytes))).collect()
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let key = take_place(input)?;
        let action = match take(input)? {
            0 => Action::Delete,
            1 => Action::Rename(take_place(input)?),
            2 => Action::Expire(take_deadline(input)?),
            code @ (3 | 4) => Action::Create(Box::new(NewKey::read(input, code == 4)?)),
            _ => return None,
        };
        let seen = match take(input)? {
            0 => None,
            parts @ (1 | 2) => Some(Seen {
                value_type: ValueType::from_name(take_bytes(input)?),
                deadline: take_deadline(input)?,
                memory: take(input)?.min(1 << 40),
                value: if parts == 2 { Some(take_bytes(input)?.into()) } else { None },
            }),
            _ => return None,
        };
        Some(Self { key, action, seen })
    }
}

/// LEB128.
fn put(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

fn put_place(out: &mut Vec<u8>, place: &DbKey) {
    put(out, place.db.into());
    put_bytes(out, &place.name);
}

fn take(input: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn take_bytes<'b>(input: &mut &'b [u8]) -> Option<&'b [u8]> {
    let length = usize::try_from(take(input)?).ok()?;
    input.split_off(..length)
}

fn take_place(input: &mut &[u8]) -> Option<DbKey> {
    Some(DbKey { db: take(input)?.try_into().ok()?, name: take_bytes(input)?.into() })
}

fn take_deadline(input: &mut &[u8]) -> Option<Option<i64>> {
    i64::try_from(take(input)?).ok().map(|deadline| (deadline > 0).then_some(deadline))
}
