//! Turns a shape into a pattern, by choosing a kind for each slot.

use std::fmt::Write;
use std::sync::Arc;

use foldhash::HashMap;
use keyward_names::java;
use keyward_schema::{BuiltIn, DateSpelling, Kind, KindDef, Kinds, Param, Part, Pattern, Schema};

use super::shape::{Atom, Shape};
use super::strays::NameClasses;
use super::values::{Class, Values};
use super::vocabulary::Vocabulary;

/// With this many keys for each value seen, tomorrow's keys are unlikely to bring another.
const KEYS_PER_LISTED_VALUE: u64 = 20;
/// With this many keys, a length or a start that they all share is no accident.
const CONVINCING_KEYS: u64 = 8;
const MAX_FIXED_LENGTH: usize = 128;
/// No narrow kind asks for more bytes than this, which is more than most names have.
pub const MAX_SHORTEST: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// For people: built-in kinds wherever they will do.
    Readable,
    /// Only the characters that were seen, so that neighbouring parameters can be told apart.
    Tight,
    /// As tight, and no shorter than what was seen, for a pattern that would otherwise match nearly any name.
    Narrow,
    /// As tight, and with no plain word unless one was seen, so that the tally of `job:a7` doesn't swallow `job:meta`.
    Counting,
}

pub struct KindMaker<'s> {
    kinds: Kinds,
    declared: Option<&'s Schema>,
    /// The kinds made so far, by the text of their definition.
    made: HashMap<String, Arc<Kind>>,
}

/// A piece of a pattern before it has a kind.
pub enum Piece {
    Literal(Vec<u8>),
    Slot(Values),
}

/// The literals and slots of a shape, with what never varies moved into the literals.
pub fn pieces(shape: &Shape) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for field in &shape.fields {
        for atom in &field.atoms {
            let is_glued =
                matches!(pieces.last(), Some(Piece::Literal(text)) if text.last().is_some_and(u8::is_ascii_alphabetic));
            match atom {
                Atom::Text(text) => pieces.push(Piece::Literal(text.clone())),
                // The 2 of `oauth2`.
                Atom::Slot(values)
                    if is_glued
                        && values.max_len <= 2
                        && values.only().is_some()
                        && values.exposure.is_none()
                        && !values.is_hidden =>
                {
                    pieces.push(Piece::Literal(values.prefix.clone()));
                }
                Atom::Slot(values) => {
                    let lead = lead_length(values, shape.keys);
                    pieces.extend([
                        Piece::Literal(values.prefix[..lead].to_vec()),
                        Piece::Slot(values.without_lead(lead)),
                    ]);
                }
            }
        }
        pieces.extend(field.end.map(|mark| Piece::Literal(vec![mark])));
    }
    pieces
}

/// The length of a word that is glued to the front of every random value, as in `cache` + a session id.
fn lead_length(values: &Values, keys: u64) -> usize {
    let word = values.prefix.iter().take_while(|byte| byte.is_ascii_lowercase() || **byte == b'_').count();
    let is_convincing =
        keys >= CONVINCING_KEYS && values.few.is_none() && values.exposure.is_none() && values.built_in().is_none();
    if is_convincing && word >= 3 && values.min_len >= word + 8 { word } else { 0 }
}

fn listed(values: &Values, keys: u64) -> Option<Vec<String>> {
    let few = values.few.as_ref().filter(|few| keys >= few.len() as u64 * KEYS_PER_LISTED_VALUE)?;
    let is_plain = |value: &String| value.trim() == value && !value.contains(char::is_control);
    few.iter().map(|value| String::from_utf8(value.clone()).ok().filter(is_plain)).collect()
}

impl<'s> KindMaker<'s> {
    /// Names that `declared` uses are avoided.
    pub fn new(separator: u8, declared: Option<&'s Schema>) -> Self {
        Self { kinds: Kinds::new(separator), declared, made: HashMap::default() }
    }

    /// What a pattern of this shape starts with: the header and the length of a serialised name, or nothing.
    pub fn header(&mut self, shape: &Shape) -> Vec<Part> {
        if !shape.is_serialised {
            return Vec::new();
        }
        let kind = self.custom("java_length", KindDef::Regex(".{2}".into()));
        vec![Part::Literal(java::HEADER.to_vec()), Part::Param(Param { name: "java_length".into(), kind })]
    }

    /// Whether the shape is one slot that only `any` would fit, or one of binary names with no separator.
    pub fn is_stray(&self, shape: &Shape) -> bool {
        shape.as_slot().is_some_and(|values| {
            let is_free = values.classes.has(Class::Rest) || values.classes.has(Class::Mixed);
            is_free && (values.holds(self.kinds.separator()) || values.classes.is_only(&[Class::Rest]))
        })
    }

    /// The pattern of a [stray](Self::is_stray) shape whose names are of these sorts.
    pub fn for_strays(&mut self, sorts: NameClasses) -> Option<Pattern> {
        let stem = if sorts.is_only_binary() { "binary" } else { "other" };
        let kind = self.custom(stem, KindDef::Regex(sorts.regex()?));
        Some(Pattern::from_parts([Part::Param(Param { name: stem.into(), kind })]))
    }

    /// The pattern that later keys are counted by. They are never lexed, so the slots grow to all that it admits.
    pub fn for_counting(&mut self, shape: &mut Shape) -> Pattern {
        let mut parts = self.header(shape);
        for field in &mut shape.fields {
            for atom in &mut field.atoms {
                let values = match atom {
                    Atom::Text(text) => {
                        parts.push(Part::Literal(text.clone()));
                        continue;
                    }
                    Atom::Slot(values) => values,
                };
                if let Some(few) = listed(values, shape.keys).filter(|few| few.len() <= 4) {
                    parts.push(Part::unnamed(self.custom("listed", KindDef::Values(few))));
                    continue;
                }
                let lead = lead_length(values, shape.keys);
                values.prefix.truncate(lead);
                let kind = self.tight(&values.without_lead(lead), shape.keys, Style::Counting);
                let lengths = kind.hir().properties();
                values.min_len = lead + lengths.minimum_len().unwrap_or(1);
                values.max_len = lengths
                    .maximum_len()
                    .map_or(usize::MAX / 2, |length| lead + length - usize::from(kind.is(BuiltIn::Phone)));
                values.few = None;
                if kind.is(BuiltIn::Date) {
                    values.merge(&Values::one(Class::DashedDate, b"2000-01-01"));
                } else if kind.is(BuiltIn::Phone) {
                    values.merge(&Values::one(Class::Phone, b"+1234567"));
                }
                (0..=255).filter(|&byte| kind.automaton().may_hold(byte)).for_each(|byte| values.allow(byte));
                parts.extend([Part::Literal(values.prefix.clone()), Part::unnamed(kind)]);
            }
            parts.extend(field.end.map(|mark| Part::Literal(vec![mark])));
        }
        Pattern::from_parts(parts)
    }

    /// `list_name` is given at a place where a short list of words would be a tenant or the like.
    pub fn choose(&mut self, values: &Values, keys: u64, style: Style, list_name: Option<&str>) -> Arc<Kind> {
        let is_words = values.classes.is_only(&[Class::Word]) && values.exposure.is_none() && !values.is_hidden;
        if let Some(few) = listed(values, keys).filter(|few| is_words && few.len() >= 2) {
            let vocabulary = Vocabulary::of(few[0].as_bytes())
                .filter(|&first| few.iter().all(|word| Vocabulary::of(word.as_bytes()) == Some(first)));
            if let Some(name) = list_name
                && vocabulary.is_none_or(|known| matches!(known, Vocabulary::Country | Vocabulary::Locale))
            {
                return self.custom(vocabulary.map_or(name, |known| known.name()), KindDef::Values(few));
            }
        }
        let is_token =
            values.classes.has(Class::Token) && values.exposure.is_none() && fixed_length(values, keys).is_some();
        match values.built_in() {
            None if style == Style::Readable
                && !is_token
                && !values.is_number()
                && !values.classes.is_only(&[Class::Time]) =>
            {
                self.kinds.built_in(if values.holds(self.kinds.separator()) { BuiltIn::Any } else { BuiltIn::Segment })
            }
            None if style == Style::Narrow && !values.is_number() && fixed_length(values, keys).is_none() => {
                let shortest = values.min_len.clamp(1, MAX_SHORTEST);
                self.custom("word", KindDef::Regex(format!("[{}]{{{shortest},}}", byte_class(values))))
            }
            _ => self.tight(values, keys, style),
        }
    }

    fn tight(&mut self, values: &Values, keys: u64, style: Style) -> Arc<Kind> {
        // For the kind `date`, builders would write no dashes.
        if values.built_in() == Some(BuiltIn::Date) && !values.classes.has(Class::PlainDate) {
            return DateSpelling::Dashed.kind().clone();
        }
        if let Some(kind) = values.built_in() {
            return self.kinds.built_in(kind);
        }
        if values.is_number() {
            return self.custom("number", KindDef::Regex(r"-?[0-9]+(\.[0-9]+)?".into()));
        }
        if values.classes.has(Class::Rest) && values.holds(self.kinds.separator()) {
            return self.kinds.built_in(BuiltIn::Any);
        }
        let class = byte_class(values);
        match fixed_length(values, keys) {
            _ if values.classes.is_only(&[Class::Time]) => self.custom("time", KindDef::Regex(format!("[{class}]+"))),
            Some(length) => self.custom(&format!("token{length}"), KindDef::Regex(format!("[{class}]{{{length}}}"))),
            None if style == Style::Counting && !values.has_plain_word => {
                self.custom("id", KindDef::Regex(format!("[{class}]*[[{class}]--[a-z_\\-]][{class}]*")))
            }
            None => self.custom("word", KindDef::Regex(format!("[{class}]+"))),
        }
    }

    fn custom(&mut self, stem: &str, def: KindDef) -> Arc<Kind> {
        let definition = format!("{def:?}");
        if let Some(kind) = self.made.get(&definition) {
            return kind.clone();
        }
        let is_taken = |name: &str| self.kinds.get(name).or_else(|| self.declared?.kinds.get(name)).is_some();
        let name = super::naming::unique(stem, is_taken);
        let kind = match def {
            KindDef::Values(values) => Kind::values(&name, values),
            KindDef::Regex(source) => Kind::regex(&name, &source),
            KindDef::BuiltIn(kind) => return self.kinds.built_in(kind),
        };
        let kind = self.kinds.add(kind.expect("a short list or one class of bytes is a valid kind"));
        self.made.insert(definition, kind.clone());
        kind
    }
}

/// The inside of a regex class with every byte of the values, and all letters or digits of the sorts that they have.
fn byte_class(values: &Values) -> String {
    let mut class = String::new();
    for (low, high) in [(b'A', b'Z'), (b'a', b'z'), (b'0', b'9'), (0x80, 0xff)] {
        if (low..=high).any(|byte| values.holds(byte)) {
            class += &format!("{}-{}", low.escape_ascii(), high.escape_ascii());
        }
    }
    for byte in (0..0x80u8).filter(|&byte| !byte.is_ascii_alphanumeric() && values.holds(byte)) {
        _ = match byte {
            b'\\' | b'[' | b']' | b'^' | b'-' | b'&' | b'~' => write!(class, "\\{}", char::from(byte)),
            _ if byte.is_ascii_graphic() => write!(class, "{}", char::from(byte)),
            _ => write!(class, "\\x{byte:02x}"),
        };
    }
    class
}

fn fixed_length(values: &Values, keys: u64) -> Option<usize> {
    let is_fixed = values.min_len == values.max_len && keys >= CONVINCING_KEYS && values.few.is_none();
    (is_fixed && values.min_len <= MAX_FIXED_LENGTH).then_some(values.min_len)
}
