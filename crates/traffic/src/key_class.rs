//! What a key's name says of it: its group, what its server time is counted under, and whether it is selected.

use foldhash::HashMap;
use keyward_audit::{Batch, Criteria, Match, SelectError, Selector};
use keyward_core::{Key, ValueType};
use keyward_schema::{Classifier, Scope};

use crate::groups::Groups;

/// Past this many shapes, only a name's first word tells new ones apart. Past twice as many, none is added.
const FINE_SHAPES: usize = 2500;
/// A longer name is not kept as the example of a shape.
const MAX_EXAMPLE_BYTES: usize = 1024;

/// What the commands on a key are counted under. Time is known only at the end, when the keys are long forgotten.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    /// A command with no key, or an undeclared key that there was no room for.
    #[default]
    None,
    /// One of the schema's groups.
    Group(u32),
    /// Undeclared names that differ only in words with a digit. They are taken to be of their example's family.
    Shape(u32),
}

/// What is worked out once for each key.
#[derive(Clone, Copy, Default)]
pub struct KeyClass {
    pub group: u32,
    pub subject: Subject,
    pub is_selected: bool,
}

/// Gives names their [`KeyClass`].
pub struct KeyClassifier<'w> {
    groups: &'w Groups<'w>,
    classifier: Classifier,
    selector: Option<(Selector<'w>, Batch)>,
    shapes: HashMap<Box<[u8]>, u32>,
    /// One name of each shape.
    pub examples: Vec<Box<[u8]>>,
    scratch: Vec<u8>,
}

/// The selector for these criteria, or `None` if they select every key. Only what a name decides can be selected.
pub fn selector<'s>(scope: Scope<'s>, criteria: &Criteria) -> Result<Option<Selector<'s>>, SelectError> {
    if let Some(rule) = criteria.known_rules().find(|rule| rule.needs.needs_server() || rule.needs_audit(scope)) {
        return Err(SelectError::Unchecked { rule: rule.name, reason: "a watch selects keys by their names alone" });
    }
    (!criteria.is_empty()).then(|| Selector::new(scope, criteria.clone(), None)).transpose()
}

impl<'w> KeyClassifier<'w> {
    pub fn new(scope: Scope<'w>, groups: &'w Groups<'w>, selector: Option<Selector<'w>>) -> Self {
        Self {
            groups,
            classifier: scope.classifier(),
            selector: selector.map(|selector| (selector, Batch::default())),
            shapes: HashMap::default(),
            examples: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Whether there is no selector, so that even a command with no key counts.
    pub fn selects_all(&self) -> bool {
        self.selector.is_none()
    }

    #[inline]
    pub fn class(&mut self, db: u32, name: &[u8]) -> KeyClass {
        let group = self.groups.of(self.classifier.classify(name));
        let is_selected = self.selects_all() || self.is_selected(db, name, group);
        let subject = if group == self.groups.undeclared() { self.shape(name) } else { Subject::Group(group) };
        KeyClass { group, subject, is_selected }
    }

    fn is_selected(&mut self, db: u32, name: &[u8], group: u32) -> bool {
        let Some((selector, batch)) = &mut self.selector else { return true };
        // A preset's plain names are its own only with the right type, which a watch must take on trust.
        let declared = self.groups.all[group as usize].family.and_then(|family| family.types.first());
        let value_type = declared.map_or(ValueType::Unknown, |name| ValueType::from_name(name.as_bytes()));
        batch.clear();
        batch.push(&Key { db, ..Key::named(name, value_type) });
        selector.select(batch, |found| if matches!(found, Match::Selected(_)) { Err(()) } else { Ok(()) }).is_err()
    }

    fn shape(&mut self, name: &[u8]) -> Subject {
        self.scratch.clear();
        let mut first_word_end = None;
        for word in name.split_inclusive(|byte| byte.is_ascii_punctuation()) {
            self.scratch.extend_from_slice(if word.iter().any(u8::is_ascii_digit) { b"0" } else { word });
            first_word_end.get_or_insert(self.scratch.len());
        }
        if self.shapes.len() >= FINE_SHAPES && !self.shapes.contains_key(&self.scratch[..]) {
            self.scratch.truncate(first_word_end.unwrap_or(0));
        }
        if let Some(&shape) = self.shapes.get(&self.scratch[..]) {
            return Subject::Shape(shape);
        }
        if self.shapes.len() >= 2 * FINE_SHAPES || name.len() > MAX_EXAMPLE_BYTES {
            return Subject::None;
        }
        let shape = self.examples.len() as u32;
        self.shapes.insert(self.scratch[..].into(), shape);
        self.examples.push(name.into());
        Subject::Shape(shape)
    }
}
