//! Shapes: names with their variable places left open, each standing for the keys of one type that look like it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use keyward_core::{Key, ValueType};

use super::values::{Class, Values};

#[derive(Clone, Debug)]
pub enum Atom {
    Text(Vec<u8>),
    Slot(Box<Values>),
}

/// What stands between two punctuation marks. `-`, `_` and spaces don't end one.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub atoms: Vec<Atom>,
    /// The mark after it. `None` for the last field.
    pub end: Option<u8>,
}

pub fn hash_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Field {
    pub fn push_text(&mut self, text: &[u8]) {
        match self.atoms.last_mut() {
            Some(Atom::Text(last)) => last.extend(text),
            _ if text.is_empty() => {}
            _ => self.atoms.push(Atom::Text(text.to_vec())),
        }
    }

    /// Equal for fields that have the same text around their slots.
    pub fn label(&self) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        // The hasher doesn't tell one zero from two.
        self.atoms.len().hash(&mut hasher);
        for atom in &self.atoms {
            match atom {
                Atom::Text(text) => Some(text).hash(&mut hasher),
                Atom::Slot(_) => None::<u8>.hash(&mut hasher),
            }
        }
        hasher.finish()
    }

    /// Its values, if it is one slot and nothing else.
    pub fn as_slot(&self) -> Option<&Values> {
        match &self.atoms[..] {
            [Atom::Slot(values)] => Some(values),
            _ => None,
        }
    }

    /// Its text, if it has no slot.
    pub fn as_word(&self) -> Option<&[u8]> {
        match &self.atoms[..] {
            [Atom::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub fn has_slot(&self) -> bool {
        self.atoms.iter().any(|atom| matches!(atom, Atom::Slot(_)))
    }

    pub fn has_text(&self) -> bool {
        self.atoms.iter().any(|atom| matches!(atom, Atom::Text(_)))
    }
}

/// The fields and the marks between them as one value. `None` if that is nothing at all.
pub fn joined(fields: &[Field]) -> Option<Values> {
    let mut whole: Option<Values> = None;
    let mut append = |values: &Values| match &mut whole {
        Some(whole) => whole.append(values),
        None => whole = Some(values.clone()),
    };
    for (index, field) in fields.iter().enumerate() {
        for atom in &field.atoms {
            match atom {
                Atom::Text(text) => append(&Values::one(Class::Word, text)),
                Atom::Slot(values) => append(values),
            }
        }
        if let Some(mark) = field.end.filter(|_| index + 1 < fields.len()) {
            append(&Values::one(Class::Rest, &[mark]));
        }
    }
    whole
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub fields: Vec<Field>,
    pub value_type: ValueType,
    /// Whether the names are Java-serialised. The fields are then those of the text inside.
    pub is_serialised: bool,
    pub keys: u64,
    pub expiring: u64,
    /// Of the keys that were lexed. Examples favour short names, so this rounds them out.
    pub longest_name: Vec<u8>,
    /// Its keys, as indexes of the inference's waiting keys and of its tallies.
    pub waiting: Vec<usize>,
    pub counted: Vec<usize>,
}

impl Shape {
    pub fn of_key(key: &Key<'_>, index: usize, fields: Vec<Field>, is_serialised: bool) -> Self {
        Self {
            fields,
            value_type: key.value_type,
            is_serialised,
            keys: 1,
            expiring: u64::from(key.expire_at_ms.is_some()),
            longest_name: key.name.to_vec(),
            waiting: vec![index],
            counted: Vec::new(),
        }
    }

    /// What two shapes must have in common, besides their fields, to become one.
    pub fn storage(&self) -> (ValueType, bool) {
        (self.value_type, self.is_serialised)
    }

    /// Its values, if the whole name is one slot.
    pub fn as_slot(&self) -> Option<&Values> {
        match &self.fields[..] {
            [field] if !self.is_serialised => field.as_slot(),
            _ => None,
        }
    }

    /// Gives up all structure, so that the whole name is one slot. The empty name stays as it is.
    pub fn open_whole(&mut self) {
        if joined(&self.fields).is_none() && !self.is_serialised {
            return;
        }
        let mut values = Values::one(Class::Rest, &Vec::from_iter(0..=u8::MAX));
        values.merge(&Values::one(Class::Rest, b"-"));
        self.fields = vec![Field { atoms: vec![Atom::Slot(Box::new(values))], end: None }];
        self.is_serialised = false;
    }

    pub fn mostly_expires(&self) -> bool {
        self.expiring * 2 > self.keys
    }

    /// Equal for shapes whose fields in this range look the same, with the marks after them.
    pub fn outline(&self, fields: Range<usize>) -> u64 {
        self.fields[fields].iter().fold(0, |hash, field| hash_of((hash, field.label(), field.end)))
    }

    /// Equal for shapes of one type that go on in the same way after field `at`.
    pub fn tail(&self, at: usize) -> u64 {
        hash_of((self.fields[at].end, self.outline(at + 1..self.fields.len()), self.storage()))
    }

    /// Replaces these fields by one slot. Returns whether that changed anything.
    pub fn open_up(&mut self, range: Range<usize>) -> bool {
        let fields = &self.fields[range.clone()];
        if matches!(fields, [field] if field.as_slot().is_some()) {
            return false;
        }
        let Some(values) = joined(fields) else { return false };
        let end = fields[fields.len() - 1].end;
        self.fields.splice(range, [Field { atoms: vec![Atom::Slot(Box::new(values))], end }]);
        true
    }

    /// Takes in the keys of a shape with the same outline.
    pub fn absorb(&mut self, other: Self) {
        let theirs = other.fields.iter().flat_map(|field| &field.atoms);
        for pair in self.fields.iter_mut().flat_map(|field| &mut field.atoms).zip(theirs) {
            if let (Atom::Slot(ours), Atom::Slot(theirs)) = pair {
                ours.merge(theirs);
            }
        }
        self.keys += other.keys;
        self.expiring += other.expiring;
        self.waiting.extend(other.waiting);
        self.counted.extend(other.counted);
        if other.longest_name.len() > self.longest_name.len() {
            self.longest_name = other.longest_name;
        }
    }
}

/// Makes one of the shapes that look the same and have the same type.
pub fn combine_equal(shapes: impl IntoIterator<Item = Shape>) -> Vec<Shape> {
    let mut combined: Vec<Shape> = Vec::new();
    let mut places = HashMap::default();
    for shape in shapes {
        let place = *places.entry((shape.outline(0..shape.fields.len()), shape.storage())).or_insert(combined.len());
        match combined.get_mut(place) {
            Some(equal) => equal.absorb(shape),
            None => combined.push(shape),
        }
    }
    combined
}
