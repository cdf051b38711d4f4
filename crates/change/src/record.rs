//! One change to one key, and its bytes in a plan or a journal.

use keyward_core::ValueType;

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
    /// A string's own bytes, which cost the server far less than a DUMP. For other types, the DUMP.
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
        self.value().map_or(0, |value| self.memory().max(value.len() as u64))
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

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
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
