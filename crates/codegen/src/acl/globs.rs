//! The tightest globs that an ACL can have for a pattern.

use bstr::ByteSlice;
use foldhash::HashSet;
use keyward_core::text::is_printable;
use keyward_schema::{BuiltIn, Kind, KindDef, Param, Part, Pattern, escape_glob};
use regex_syntax::hir::{Hir, HirKind};

/// A server tries a user's globs one by one on every command.
const MAX_GLOBS_PER_PATTERN: usize = 256;
/// A regex is spelled out byte by byte only if all its forms together are this short, so that a line stays readable.
const MAX_SPELLED_TOKENS: usize = 64;

const DIGIT: &str = "[0-9]";
/// Any byte but a visible ASCII character. It stands for the bytes that an ACL file can't hold.
const INVISIBLE: &str = "[^!-~]";

/// A piece of a glob.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Token {
    /// One character that stands for itself.
    Literal(Vec<u8>),
    /// One byte of a class such as `[0-9a-f]`, which reads the same as a glob and as a regex.
    Class(String),
    /// `?`.
    AnyByte,
    /// `*`.
    Star,
}

/// A pattern of keys or channels in the syntax of an ACL.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Glob(Vec<Token>);

impl Glob {
    /// Matches exactly this text.
    pub fn literal(text: &str) -> Self {
        Self(literal(text.as_bytes()))
    }

    /// Matches everything that starts with `prefix`.
    pub fn under(prefix: &str) -> Self {
        Self::literal(prefix).with(&[Token::Star])
    }

    /// Globs that together match every key of `pattern` under `prefix`. `allowed` gives the values that a parameter is
    /// limited to, if it is.
    pub fn all_of(prefix: &str, pattern: &Pattern, allowed: impl Fn(&str) -> Option<Vec<String>>) -> Vec<Self> {
        let mut globs = vec![Self::literal(prefix)];
        for part in pattern.parts() {
            let options = match part {
                Part::Literal(bytes) => vec![Self(literal(bytes))],
                Part::Param(Param { name, kind }) => match allowed(name) {
                    Some(values) => {
                        let values = values.iter().filter(|value| kind.accepts(value.as_bytes()));
                        values.map(|value| Self::literal(value)).collect()
                    }
                    None => forms_of(kind)
                        .filter(|forms| forms.len() * globs.len() <= MAX_GLOBS_PER_PATTERN)
                        .unwrap_or_else(|| vec![wildcard(kind)]),
                },
            };
            globs = product(&globs, &options);
        }
        globs
    }

    /// Fills in a preset's glob, which is text with `*` and placeholders such as `<prefix>`. There is one result for
    /// each choice among the globs that `fill` gives for a placeholder's name.
    pub fn from_template(template: &str, fill: impl Fn(&str) -> Vec<Self>) -> Vec<Self> {
        let text = |text: &str| {
            let pieces: Vec<_> = text.split('*').map(|piece| literal(piece.as_bytes())).collect();
            vec![Self(pieces.join(&Token::Star))]
        };
        // Placeholders stand at the odd places.
        template.split(['<', '>']).enumerate().fold(vec![Self::default()], |globs, (place, piece)| {
            product(&globs, &if place % 2 == 0 { text(piece) } else { fill(piece) })
        })
    }

    /// The same in braces, unless it holds one: how a library keeps a further key in the Cluster slot of this one.
    pub fn tagged(&self) -> Self {
        match self.0.contains(&Token::Literal(b"{".into())) {
            true => self.clone(),
            false => Self::literal("{").with(&self.0).with(&literal(b"}")),
        }
    }

    /// Whether a wildcard follows `prefix`, and a letter comes after that, as in `*.celery.pidbox`.
    pub fn is_known_by_a_later_word(&self, prefix: &str) -> bool {
        let rest = self.0.strip_prefix(&literal(prefix.as_bytes())[..]).unwrap_or(&self.0);
        let is_letter = |token: &Token| matches!(token, Token::Literal(bytes) if bytes[0].is_ascii_alphabetic());
        !matches!(rest.first(), Some(Token::Literal(_))) && rest.iter().any(is_letter)
    }

    /// Its pieces, in order.
    pub fn tokens(&self) -> &[Token] {
        &self.0
    }

    /// As an ACL has it after the `~` or the `&`.
    pub fn text(&self) -> String {
        let token = |token: &Token| match token {
            Token::Literal(bytes) => escape_glob(bytes).to_str_lossy().into_owned(),
            Token::Class(class) => class.clone(),
            Token::AnyByte => "?".into(),
            Token::Star => "*".into(),
        };
        self.0.iter().map(token).collect()
    }

    fn with(mut self, tokens: &[Token]) -> Self {
        for token in tokens {
            if *token != Token::Star || self.0.last() != Some(token) {
                self.0.push(token.clone());
            }
        }
        self
    }
}

/// Leaves out repeats, and each glob that merely continues one which ends in `*`.
pub fn without_covered(globs: &[Glob]) -> Vec<&Glob> {
    let stems: HashSet<_> = globs.iter().filter_map(|glob| glob.0.strip_suffix(&[Token::Star])).collect();
    let is_covered = |Glob(tokens): &Glob| {
        (0..=tokens.len()).any(|end| tokens[end..] != [Token::Star] && stems.contains(&tokens[..end]))
    };
    let mut seen = HashSet::default();
    globs.iter().filter(|glob| !is_covered(glob) && seen.insert(*glob)).collect()
}

fn product(starts: &[Glob], ends: &[Glob]) -> Vec<Glob> {
    starts.iter().flat_map(|start| ends.iter().map(|end| start.clone().with(&end.0))).collect()
}

/// An ACL file can't quote, so a quote, a space and anything unprintable become wildcards of one byte each.
fn literal(bytes: &[u8]) -> Vec<Token> {
    let tokens = bytes.char_indices().flat_map(|(start, end, character)| match character {
        '"' | '\'' => vec![Token::AnyByte],
        _ if is_printable(character) && !character.is_whitespace() && character != '\u{fffd}' => {
            vec![Token::Literal(bytes[start..end].to_vec())]
        }
        _ => vec![Token::Class(INVISIBLE.into()); end - start],
    });
    tokens.collect()
}

/// The globs that spell out a kind's values. `None` if a single wildcard has to do.
fn forms_of(kind: &Kind) -> Option<Vec<Glob>> {
    match kind.def() {
        KindDef::Values(values) => Some(values.iter().map(|value| Glob::literal(value)).collect()),
        KindDef::Regex(_) => spelled(kind.hir()),
        KindDef::BuiltIn(BuiltIn::Uuid) => {
            let groups = [8, 4, 4, 4, 12].map(|length| vec![Token::AnyByte; length]);
            Some(vec![Glob(groups.join(&Token::Literal(b"-".into())))])
        }
        KindDef::BuiltIn(_) => None,
    }
}

/// Globs that match all that `hir` does. `None` if they would be too long.
fn spelled(hir: &Hir) -> Option<Vec<Glob>> {
    let short = |globs: Vec<Glob>| {
        (globs.iter().map(|glob| glob.0.len().max(1)).sum::<usize>() <= MAX_SPELLED_TOKENS).then_some(globs)
    };
    let star = || vec![Glob(vec![Token::Star])];
    short(match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![Glob::default()],
        HirKind::Literal(bytes) => vec![Glob(literal(&bytes.0))],
        HirKind::Class(class) => vec![Glob(vec![class_token(class)])],
        HirKind::Capture(group) => spelled(&group.sub)?,
        HirKind::Alternation(options) => options.iter().map(spelled).collect::<Option<Vec<_>>>()?.concat(),
        HirKind::Concat(items) => {
            items.iter().try_fold(vec![Glob::default()], |globs, item| short(product(&globs, &spelled(item)?)))?
        }
        HirKind::Repetition(repeat) if repeat.min == 0 && repeat.max.is_none() => star(),
        HirKind::Repetition(repeat) => {
            let (once, last) = (spelled(&repeat.sub)?, repeat.max.unwrap_or(repeat.min));
            if last as usize > MAX_SPELLED_TOKENS {
                return None;
            }
            let (mut repeated, mut forms) = (vec![Glob::default()], Vec::new());
            for count in 0..last {
                if count >= repeat.min {
                    forms.extend(repeated.clone());
                }
                repeated = short(product(&repeated, &once))?;
            }
            [forms, if repeat.max.is_none() { product(&repeated, &star()) } else { repeated }].concat()
        }
    })
}

/// Only letters and digits go into a class, since servers treat the other characters there in ways of their own.
fn class_token(class: &regex_syntax::hir::Class) -> Token {
    let bytes = match class {
        regex_syntax::hir::Class::Bytes(bytes) => Some(bytes.clone()),
        regex_syntax::hir::Class::Unicode(characters) => characters.to_byte_class(),
    };
    // A character beyond ASCII takes several bytes.
    let Some(bytes) = bytes else { return Token::Star };
    let ranges = bytes.ranges().iter().map(|range| {
        let (start, end) = (char::from(range.start()), char::from(range.end()));
        let text = if start == end { start.into() } else { format!("{start}-{end}") };
        (start..=end).all(|character| character.is_ascii_alphanumeric()).then_some(text)
    });
    ranges.collect::<Option<String>>().map_or(Token::AnyByte, |ranges| Token::Class(format!("[{ranges}]")))
}

/// One glob for all of a kind's values, which keeps their length if it is fixed, and their first digit.
fn wildcard(kind: &Kind) -> Glob {
    let starts_with_digit = (0..=255).all(|byte: u8| byte.is_ascii_digit() || kind.automaton().step(0, byte).is_none());
    let digit = Token::Class(DIGIT.into());
    let properties = kind.hir().properties();
    Glob(match properties.minimum_len().filter(|&length| length <= 64 && Some(length) == properties.maximum_len()) {
        Some(length) if starts_with_digit => [vec![digit], vec![Token::AnyByte; length - 1]].concat(),
        Some(length) => vec![Token::AnyByte; length],
        None if starts_with_digit => vec![digit, Token::Star],
        None => vec![Token::Star],
    })
}
