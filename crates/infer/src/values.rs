//! What is known of the values at one variable place in a name.

use keyward_names::secrets::Exposure;
use keyward_schema::BuiltIn;

const FEW: usize = 24;
const MAX_REMEMBERED_LENGTH: usize = 64;

/// What a value was taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    /// With a sign or a fraction.
    Number,
    /// Eight digits that are a date.
    PlainDate,
    DashedDate,
    /// A date with a time of day.
    Time,
    Phone,
    Hex,
    Uuid,
    Email,
    Ip,
    /// A random string.
    Token,
    /// Text that turned out to vary.
    Word,
    /// Text and an id together, such as `order-12`.
    Mixed,
    /// A path, a URL, or anything else with parts of its own.
    Rest,
    /// The arguments of a cached method, as Spring writes them.
    Arguments,
}

/// A set of [`Class`]es.
#[derive(Clone, Copy, Debug)]
pub struct Classes(u16);

impl Classes {
    pub const fn of(classes: &[Class]) -> Self {
        match classes {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u16 | Self::of(rest).0),
        }
    }

    pub fn has(self, class: Class) -> bool {
        self.0 >> class as u16 & 1 == 1
    }

    pub fn is_only(self, classes: &[Class]) -> bool {
        self.0 & !Self::of(classes).0 == 0
    }
}

#[derive(Clone, Debug)]
pub struct Values {
    pub classes: Classes,
    bytes: [u64; 4],
    pub min_len: usize,
    pub max_len: usize,
    /// What all of them start with.
    pub prefix: Vec<u8>,
    /// All of them, sorted, while there are few.
    pub few: Option<Vec<Vec<u8>>>,
    pub exposure: Option<Exposure>,
    /// Whether the masker hides any of them, so that they must not be written into the schema.
    pub is_hidden: bool,
    /// Whether any of them has only lower-case letters, `-` and `_`, as the names that programmers choose have.
    pub has_plain_word: bool,
}

impl Values {
    pub fn one(class: Class, value: &[u8]) -> Self {
        let mut values = Self {
            classes: Classes::of(&[class]),
            bytes: [0; 4],
            min_len: value.len(),
            max_len: value.len(),
            prefix: value[..value.len().min(MAX_REMEMBERED_LENGTH)].to_vec(),
            few: (value.len() <= MAX_REMEMBERED_LENGTH).then(|| vec![value.to_vec()]),
            exposure: None,
            is_hidden: false,
            has_plain_word: value.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_')),
        };
        value.iter().for_each(|&byte| values.allow(byte));
        values
    }

    pub fn holds(&self, byte: u8) -> bool {
        self.bytes[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn allow(&mut self, byte: u8) {
        self.bytes[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    fn take_traits_of(&mut self, other: &Self) {
        self.classes.0 |= other.classes.0;
        self.bytes.iter_mut().zip(other.bytes).for_each(|(ours, theirs)| *ours |= theirs);
        self.exposure = self.exposure.max(other.exposure);
        self.is_hidden |= other.is_hidden;
    }

    pub fn merge(&mut self, other: &Self) {
        self.take_traits_of(other);
        self.has_plain_word |= other.has_plain_word;
        self.min_len = self.min_len.min(other.min_len);
        self.max_len = self.max_len.max(other.max_len);
        self.prefix.truncate(self.prefix.iter().zip(&other.prefix).take_while(|(a, b)| a == b).count());
        self.few = self.few.take().zip(other.few.as_ref()).and_then(|(mut ours, theirs)| {
            for value in theirs {
                if let Err(place) = ours.binary_search(value) {
                    ours.insert(place, value.clone());
                }
            }
            (ours.len() <= FEW).then_some(ours)
        });
    }

    /// The values made of one of ours followed by one of `other`'s.
    pub fn append(&mut self, other: &Self) {
        self.take_traits_of(other);
        if !self.classes.is_only(&[Class::Word, Class::Rest]) {
            self.classes.0 = self.classes.0 & !Classes::of(&[Class::Word]).0 | Classes::of(&[Class::Mixed]).0;
        }
        self.has_plain_word &= other.has_plain_word;
        self.min_len += other.min_len;
        self.max_len = self.max_len.saturating_add(other.max_len);
        let whole =
            self.only().map(|ours| [ours, &other.prefix].concat()).filter(|whole| whole.len() <= MAX_REMEMBERED_LENGTH);
        self.few = whole.clone().filter(|_| other.only().is_some()).map(|whole| vec![whole]);
        self.prefix = whole.unwrap_or(std::mem::take(&mut self.prefix));
    }

    pub fn without_lead(&self, length: usize) -> Self {
        Self { min_len: self.min_len - length, max_len: self.max_len - length, ..self.clone() }
    }

    pub fn only(&self) -> Option<&[u8]> {
        self.few.as_deref().filter(|few| few.len() == 1).map(|few| &few[0][..])
    }

    /// The narrowest built-in kind that says what all of them are.
    pub fn built_in(&self) -> Option<BuiltIn> {
        use Class::*;
        let is_only = |classes| self.classes.is_only(classes);
        let are_phones = self.classes.has(Phone) && self.min_len >= 7 && self.max_len <= 15;
        let choices = [
            (BuiltIn::Uuid, is_only(&[Uuid])),
            (BuiltIn::Email, is_only(&[Email])),
            (BuiltIn::Ip, is_only(&[Ip])),
            (BuiltIn::Date, is_only(&[PlainDate, DashedDate])),
            (BuiltIn::Phone, is_only(&[Phone]) || (are_phones && is_only(&[Phone, Int]))),
            (BuiltIn::Int, is_only(&[Int, PlainDate, Phone]) && !self.holds(b'+')),
            (
                BuiltIn::Hex,
                (0..=255).all(|byte: u8| !self.holds(byte) || byte.is_ascii_hexdigit()) && self.classes.has(Hex),
            ),
        ];
        choices.into_iter().find_map(|(kind, fits)| fits.then_some(kind))
    }

    pub fn is_number(&self) -> bool {
        self.classes.is_only(&[Class::Number, Class::Int, Class::PlainDate])
    }

    /// Whether `other` could pass for more of these.
    pub fn could_include(&self, other: &Self) -> bool {
        let sort_is_held = |byte: u8| match byte {
            b'0'..=b'9' => (b'0'..=b'9').any(|byte| self.holds(byte)),
            b'a'..=b'z' if self.built_in().is_none() => (b'a'..=b'z').any(|byte| self.holds(byte)),
            b'A'..=b'Z' if self.built_in().is_none() => (b'A'..=b'Z').any(|byte| self.holds(byte)),
            _ => self.holds(byte),
        };
        let fits_length =
            self.classes.has(Class::Word) || (self.min_len <= other.min_len && other.max_len <= self.max_len);
        // Beside numbers and the like, a plain word is a name of its own: `job:7` and `job:meta`.
        let may_be_word = self.classes.has(Class::Word)
            || self.classes.has(Class::Token)
            || self.classes.is_only(&[Class::Hex, Class::Int]);
        (may_be_word || !other.classes.has(Class::Word))
            && fits_length
            && (0..=255).all(|byte| !other.holds(byte) || sort_is_held(byte))
    }
}
