//! The tightest globs that an ACL can have for a pattern.

use std::sync::Arc;

use bstr::ByteSlice;
use keyward_schema::{Kind, KindDef, Param, Part, Pattern, escape_glob};
use keyward_view::text::is_printable;

/// A server tries a user's globs one by one on every command.
const MAX_GLOBS_PER_PATTERN: usize = 256;

#[derive(Clone, PartialEq)]
enum Token {
    Literal(Vec<u8>),
    AnyByte,
    Digit,
    /// One byte or more, as a parameter is.
    Star,
    /// A digit and whatever follows it.
    DigitStar,
}

#[derive(Clone, Default, PartialEq)]
pub struct Glob(Vec<Token>);

impl Glob {
    pub fn under(prefix: &str) -> Self {
        Self::default().with(&literal(prefix.as_bytes())).with(&[Token::Star])
    }

    /// `allowed` gives the values that a parameter is limited to, if it is.
    pub fn all_of(prefix: &str, pattern: &Pattern, allowed: impl Fn(&str) -> Option<Vec<String>>) -> Vec<Self> {
        let mut globs = vec![Self(literal(prefix.as_bytes()))];
        for part in pattern.parts() {
            let options: Vec<Vec<Token>> = match part {
                Part::Literal(bytes) => vec![literal(bytes)],
                Part::Param(Param { name, kind }) => match (allowed(name), kind.def()) {
                    (Some(values), _) => {
                        let values = values.iter().map(String::as_bytes);
                        values.filter(|value| kind.accepts(value)).map(literal).collect()
                    }
                    (None, KindDef::Values(values)) if values.len() * globs.len() <= MAX_GLOBS_PER_PATTERN => {
                        values.iter().map(|value| literal(value.as_bytes())).collect()
                    }
                    _ => vec![wildcard(kind)],
                },
            };
            globs = globs.iter().flat_map(|glob| options.iter().map(|option| glob.clone().with(option))).collect();
        }
        globs
    }

    fn with(mut self, tokens: &[Token]) -> Self {
        self.0.extend_from_slice(tokens);
        self
    }

    pub fn text(&self) -> String {
        let token = |token: &Token| match token {
            Token::Literal(bytes) => escape_glob(bytes).to_str_lossy().into_owned(),
            Token::AnyByte => "?".into(),
            Token::Digit => "[0-9]".into(),
            Token::Star => "*".into(),
            Token::DigitStar => "[0-9]*".into(),
        };
        self.0.iter().map(token).collect()
    }
}

/// Turns globs into patterns that match the same keys, to compare them with the families.
pub struct Reach {
    any_byte: Part,
    digit: Part,
    star: Part,
    digit_star: Part,
}

impl Reach {
    pub fn new() -> Self {
        let part = |regex| Part::unnamed(Arc::new(Kind::regex("glob", regex).expect("the expression is valid")));
        Self { any_byte: part("."), digit: part("[0-9]"), star: part(".+"), digit_star: part("[0-9].*") }
    }

    /// A `*` also matches nothing, which a parameter can't: so one pattern as it stands, and one without each star.
    pub fn patterns(&self, glob: &Glob) -> Vec<Pattern> {
        let part = |token: &Token| match token {
            Token::Literal(bytes) => Part::Literal(bytes.clone()),
            Token::AnyByte => self.any_byte.clone(),
            Token::Digit => self.digit.clone(),
            Token::Star => self.star.clone(),
            Token::DigitStar => self.digit_star.clone(),
        };
        let stars = (0..glob.0.len()).filter(|&at| glob.0[at] == Token::Star);
        let without =
            |skipped| glob.0.iter().enumerate().filter(move |&(at, _)| at != skipped).map(|(_, token)| part(token));
        [usize::MAX].into_iter().chain(stars).map(|skipped| Pattern::from_parts(without(skipped))).collect()
    }
}

/// An ACL file can't quote, so each byte of a space, a quote or anything unprintable becomes `?`.
fn literal(bytes: &[u8]) -> Vec<Token> {
    let tokens = bytes.char_indices().flat_map(|(start, end, character)| {
        let is_plain = is_printable(character) && !character.is_whitespace() && !"\"'\u{fffd}".contains(character);
        if is_plain { vec![Token::Literal(bytes[start..end].to_vec())] } else { vec![Token::AnyByte; end - start] }
    });
    tokens.collect()
}

fn wildcard(kind: &Kind) -> Vec<Token> {
    let starts_with_digit = (0..=255).all(|byte: u8| byte.is_ascii_digit() || kind.automaton().step(0, byte).is_none());
    let properties = kind.hir().properties();
    match properties.minimum_len().filter(|&length| length <= 64 && Some(length) == properties.maximum_len()) {
        Some(length) if starts_with_digit => [vec![Token::Digit], vec![Token::AnyByte; length - 1]].concat(),
        Some(length) => vec![Token::AnyByte; length],
        None if starts_with_digit => vec![Token::DigitStar],
        None => vec![Token::Star],
    }
}
