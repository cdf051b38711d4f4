//! A string of which some parts are known: the stuff that keys are made of.

use std::borrow::Cow;

use crate::file::{File, FunctionRef, VariableRef};

/// The name of a [`Piece::Argument`] that fills one field of a named format.
pub const FIELD: &str = "<field>";

/// One part of a string.
#[derive(Clone, PartialEq)]
pub enum Piece<'p> {
    /// Known text, and the named constant that it was read from.
    Literal(Cow<'p, str>, Option<VariableRef<'p>>),
    Hole(Hole<'p>),
    /// Text that was passed to a function as the parameter of this name. In the middle of a key it is usually one
    /// value of a parameter, and not a family of its own.
    Argument(&'p str, Vec<Self>),
}

/// A part that is not known.
#[derive(Clone, Copy, Default)]
pub struct Hole<'p> {
    /// The variable, field or method that it came from.
    pub name: &'p str,
    pub origin: Origin<'p>,
    pub kind: Option<Kind>,
    /// Its declared type, and the file that says so.
    pub declared: Option<(&'p File<'p>, &'p str)>,
    /// The method whose result it is, which may be a generated key builder.
    pub call: &'p str,
    /// Whether it only stands in for the items of a collection in which none were seen.
    pub is_filler: bool,
}

impl PartialEq for Hole<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.origin, self.is_filler) == (other.origin, other.is_filler)
    }
}

/// Who knows what a hole holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin<'p> {
    /// Nobody: it comes from a request, a database or a library.
    #[default]
    Elsewhere,
    /// The callers of this function.
    Parameter { function: FunctionRef<'p>, may_name_key: bool },
    /// Whoever constructs or extends the class whose method is being run.
    Instance,
    /// The server, which gave it in answer to SCAN or KEYS.
    Scan,
}

/// What the code shows about the values of a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A whole number.
    Int,
    /// A UUID with its dashes.
    Uuid,
    /// A whole date, as `20270102` or `2027-01-02`.
    Date,
    /// A month, an hour, or some other part of a date or time.
    Time,
}

impl<'p> Piece<'p> {
    pub fn literal(text: impl Into<Cow<'p, str>>) -> Self {
        Self::Literal(text.into(), None)
    }

    /// The literals and holes, with those of arguments in their places.
    pub fn leaves(pieces: &[Self]) -> Vec<&Self> {
        let mut leaves = Vec::with_capacity(pieces.len());
        for piece in pieces {
            match piece {
                Self::Argument(_, inner) => leaves.extend(Self::leaves(inner)),
                Self::Literal(text, _) if text.is_empty() => {}
                leaf => leaves.push(leaf),
            }
        }
        leaves
    }

    /// The same text, with no part marked as an argument.
    pub fn flat(pieces: &[Self]) -> Vec<Self> {
        Self::leaves(pieces).into_iter().cloned().collect()
    }

    /// The text, if there is no hole in it.
    pub fn constant(pieces: &[Self]) -> Option<String> {
        let text = |piece: &&Self| if let Self::Literal(text, _) = piece { Some(text.to_string()) } else { None };
        Self::leaves(pieces).iter().map(text).collect()
    }

    /// The known text alone.
    pub fn known_text(pieces: &[Self]) -> String {
        Self::leaves(pieces)
            .into_iter()
            .map(|piece| if let Self::Literal(text, _) = piece { &**text } else { "" })
            .collect()
    }

    pub fn holes(pieces: &[Self]) -> Vec<Hole<'p>> {
        Self::leaves(pieces)
            .into_iter()
            .filter_map(|piece| if let Self::Hole(hole) = piece { Some(*hole) } else { None })
            .collect()
    }

    /// The bytes of text, with some for each piece, as a measure of the memory that it takes.
    pub fn weight(pieces: &[Self]) -> usize {
        let weight = |piece: &Self| match piece {
            Self::Literal(text, _) => text.len(),
            Self::Hole(_) => 0,
            Self::Argument(_, inner) => Self::weight(inner),
        };
        pieces.iter().map(|piece| 32 + weight(piece)).sum()
    }

    /// The same, with each literal replaced by what `change` makes of it.
    pub fn map_literals(
        pieces: &[Self],
        change: &mut impl FnMut(&str, Option<VariableRef<'p>>) -> Vec<Self>,
    ) -> Vec<Self> {
        let changed = |piece: &Self| match piece {
            Self::Literal(text, constant) => change(text, *constant),
            Self::Hole(_) => vec![piece.clone()],
            Self::Argument(name, inner) => vec![Self::Argument(name, Self::map_literals(inner, change))],
        };
        pieces.iter().flat_map(changed).collect()
    }
}

/// Whether a name has one of these lower-case words in it, in any case.
fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.as_bytes();
    let starts_at = |at: usize, word: &[u8]| {
        name[at] | 0x20 == word[0] && name.get(at..at + word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word))
    };
    (0..name.len()).any(|at| words.iter().any(|word| starts_at(at, word.as_bytes())))
}

/// Whether a variable of this name may hold a key or some of its fixed text, and not just an id.
pub fn may_name_key(name: &str) -> bool {
    const WORDS: [&str; 9] = ["key", "prefix", "suffix", "namespace", "format", "pattern", "stream", "queue", "script"];
    let is_id = ["Id", "ID", "_id", "Ids", "_ids"].iter().any(|ending| name.ends_with(ending));
    (has_word(name, &WORDS) && !is_id && !has_word(name, &["keyword"]))
        || ["k", "ns", "name", "cacheName", "lockName", "cache_name", "lock_name"].contains(&name)
}

/// Whether a variable of this name may hold a TTL or its unit.
pub fn may_name_time(name: &str) -> bool {
    has_word(name, &["ttl", "expir", "timeout", "duration", "lease", "window", "second", "minute", "unit", "period"])
}

/// Whether a variable or function of this name gives a date or a part of one.
pub fn may_name_date(name: &str) -> bool {
    has_word(name, &["date", "day", "week", "month", "hour"]) && !may_name_key(name)
}

/// Whether a variable of this name may hold a client or a wrapper around one.
pub fn may_name_store(name: &str) -> bool {
    has_word(name, &["cache", "client", "store", "conn", "template", "lock", "ops", "pipe", "bucket", "queue"])
}
