//! Patterns: the one parsed form behind matching, building, renaming and ACLs.

use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;
use keyward_core::nearest;
use regex_syntax::hir::Hir;

use crate::{BuiltIn, DateSpelling, Kind, Kinds};

const MAX_LENGTH: usize = 4096;
const MAX_PARAMS: usize = 32;

/// A variable place in a pattern, such as `{id:int}`.
#[derive(Clone, Debug)]
pub struct Param {
    /// What builders, `--where` and `--by` call it.
    pub name: String,
    /// The values that it may take.
    pub kind: Arc<Kind>,
}

/// One piece of a pattern.
#[derive(Clone, Debug)]
pub enum Part {
    /// Fixed bytes.
    Literal(Vec<u8>),
    /// A variable place.
    Param(Param),
}

impl Kinds {
    /// A parameter of a built-in kind that has no name yet.
    pub fn unnamed(&self, kind: BuiltIn) -> Part {
        Part::unnamed(self.built_in(kind))
    }
}

impl Part {
    /// For a pattern that is only matched or compared with others.
    pub fn unnamed(kind: Arc<Kind>) -> Self {
        Self::Param(Param { name: String::new(), kind })
    }
}

/// A whole key name with parameters. A parsed pattern splits any key that it matches in exactly one way.
#[derive(Clone, Debug)]
pub struct Pattern {
    parts: Vec<Part>,
}

/// Why the text of a pattern does not parse.
#[derive(Debug, thiserror::Error)]
#[error("{message}{}", help.as_ref().map(|help| format!(": {help}")).unwrap_or_default())]
pub struct PatternError {
    /// What is wrong, in a line.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// Where in the pattern's text.
    pub range: Range<usize>,
}

fn error(range: Range<usize>, message: impl Into<String>, help: impl Into<String>) -> PatternError {
    PatternError { message: message.into(), help: Some(help.into()), range }
}

impl Pattern {
    /// Reads a pattern such as `cart:{user:int}`. It may name any of `kinds`.
    pub fn parse(text: &str, kinds: &Kinds) -> Result<Self, PatternError> {
        Self::parse_like(text, kinds, None)
    }

    /// Parameters that name no kind take it from their namesake in `model`.
    pub fn parse_like(text: &str, kinds: &Kinds, model: Option<&Pattern>) -> Result<Self, PatternError> {
        let whole = 0..text.len();
        if text.is_empty() {
            return Err(error(whole, "the pattern is empty", "write one such as `shop:cart:{id:int}`"));
        }
        if text.len() > MAX_LENGTH {
            return Err(error(0..0, "the pattern is too long", format!("the limit is {MAX_LENGTH} bytes")));
        }
        if text.trim() != text {
            let help = "remove it, or write `{0x20}` for a space that is really in the key";
            return Err(error(whole, "the pattern starts or ends with white space", help));
        }
        let mut pattern = Self { parts: Vec::new() };
        let mut at = 0;
        while at < text.len() {
            let rest = &text[at..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                pattern.push(Part::Literal(rest.as_bytes()[..1].to_vec()));
                at += 2;
            } else if rest.starts_with('}') {
                return Err(error(at..at + 1, "this `}` closes nothing", "write `}}` for a literal brace"));
            } else if let Some(inside) = rest.strip_prefix('{') {
                let close = inside.find(['{', '}']).map(|i| i + 1).filter(|&i| rest[i..].starts_with('}'));
                let close = close
                    .ok_or_else(|| error(at..at + 1, "this `{` is never closed", "write `{{` for a literal brace"))?;
                let range = at..at + close + 1;
                let part = parse_braces(&rest[1..close], kinds, model, range.clone())?;
                if let Part::Param(param) = &part {
                    if pattern.param(&param.name).is_some() {
                        let message = format!("parameter `{}` appears twice", param.name);
                        return Err(error(range, message, "give each parameter its own name"));
                    }
                    if pattern.params().count() == MAX_PARAMS {
                        return Err(error(range, "too many parameters", format!("the limit is {MAX_PARAMS}")));
                    }
                }
                pattern.push(part);
                at = range.end;
            } else {
                let length = rest.find(['{', '}']).unwrap_or(rest.len());
                pattern.push(Part::Literal(rest.as_bytes()[..length].to_vec()));
                at += length;
            }
        }
        if pattern.is_too_repetitive() {
            let help = "the limit is some 500 repeats of text that a parameter before it could hold; shorten that text";
            return Err(error(whole, "the pattern is too repetitive", help));
        }
        match pattern.ambiguous_key() {
            None => Ok(pattern),
            Some(key) => Err(error(
                whole,
                format!("the parameters can't be told apart: `{}` splits in two ways", key.escape_bytes()),
                "give one a narrower kind, such as `int` or one under [kinds], or put the separator between them",
            )),
        }
    }

    /// Unlike `parse`, this leaves it to the caller to ask for an [`ambiguous_key`](Self::ambiguous_key).
    pub fn from_parts(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut pattern = Self { parts: Vec::new() };
        parts.into_iter().for_each(|part| pattern.push(part));
        pattern
    }

    fn push(&mut self, part: Part) {
        match (self.parts.last_mut(), part) {
            (_, Part::Literal(more)) if more.is_empty() => {}
            (Some(Part::Literal(last)), Part::Literal(more)) => last.extend(more),
            (_, part) => self.parts.push(part),
        }
    }

    /// Literals are never empty and never adjacent.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Its parameters, from left to right.
    pub fn params(&self) -> impl Iterator<Item = &Param> {
        self.parts.iter().filter_map(|part| match part {
            Part::Param(param) => Some(param),
            Part::Literal(_) => None,
        })
    }

    /// Its runs of fixed bytes, from left to right.
    pub fn literals(&self) -> impl Iterator<Item = &[u8]> {
        self.parts.iter().filter_map(|part| match part {
            Part::Literal(bytes) => Some(&bytes[..]),
            Part::Param(_) => None,
        })
    }

    /// The parameter with this name.
    pub fn param(&self, name: &str) -> Option<&Param> {
        self.params().find(|param| param.name == name)
    }

    /// Where the parameter with this name is among [`Self::params`].
    pub fn param_index(&self, name: &str) -> Option<usize> {
        self.params().position(|param| param.name == name)
    }

    /// The bytes that every matching key starts with.
    pub fn literal_prefix(&self) -> &[u8] {
        match self.parts.first() {
            Some(Part::Literal(bytes)) => bytes,
            _ => &[],
        }
    }

    pub(crate) fn hir(&self) -> Hir {
        let items = self.parts.iter().map(|part| match part {
            Part::Literal(bytes) => Hir::literal(&bytes[..]),
            Part::Param(param) => param.kind.hir().clone(),
        });
        Hir::concat(items.collect())
    }

    /// Whether the whole of this name fits the pattern.
    pub fn matches(&self, key: &[u8]) -> bool {
        self.capture(key, &mut Vec::new())
    }

    /// If `key` matches, fills `ranges` with where each parameter lies in it, in order.
    pub fn capture(&self, key: &[u8], ranges: &mut Vec<Range<usize>>) -> bool {
        ranges.clear();
        capture_from(&self.parts, key, 0, ranges)
    }

    /// The value of each parameter, in order, if `key` matches.
    pub fn values<'k>(&self, key: &'k [u8]) -> Option<Vec<&'k [u8]>> {
        let mut ranges = Vec::new();
        self.capture(key, &mut ranges).then(|| ranges.into_iter().map(|range| &key[range]).collect())
    }

    /// The key with `value_of` each parameter put in, unchecked.
    pub fn build<'v>(&self, mut value_of: impl FnMut(&Param) -> &'v [u8]) -> Vec<u8> {
        let mut key = Vec::new();
        for part in &self.parts {
            key.extend_from_slice(match part {
                Part::Literal(bytes) => bytes,
                Part::Param(param) => value_of(param),
            });
        }
        key
    }

    /// A glob for SCAN MATCH or an ACL. It matches every key of the pattern, and others too.
    pub fn glob(&self) -> Vec<u8> {
        let parts = self.parts.iter().map(|part| match part {
            Part::Literal(bytes) => escape_glob(bytes),
            Part::Param(_) => b"*".to_vec(),
        });
        parts.flatten().collect()
    }
}

/// The glob for SCAN MATCH or an ACL that matches only these bytes.
pub fn escape_glob(literal: &[u8]) -> Vec<u8> {
    let escaped = literal.iter().flat_map(|&byte| br"*?[]\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    escaped.collect()
}

/// The pattern is unambiguous, so no part is tried twice at one position and this search stays cheap.
fn capture_from(parts: &[Part], key: &[u8], start: usize, ranges: &mut Vec<Range<usize>>) -> bool {
    match parts {
        [] => start == key.len(),
        [Part::Literal(bytes), rest @ ..] => {
            key[start..].starts_with(bytes) && capture_from(rest, key, start + bytes.len(), ranges)
        }
        [Part::Param(param)] if start < key.len() && param.kind.is(BuiltIn::Any) => {
            ranges.push(start..key.len());
            true
        }
        [Part::Param(param), rest @ ..] => {
            let automaton = param.kind.automaton();
            let mut state = 0;
            for (end, &byte) in (start + 1..).zip(&key[start..]) {
                let Some(next) = automaton.step(state, byte) else { break };
                state = next;
                let rest_may_start = match rest.first() {
                    None => end == key.len(),
                    Some(Part::Literal(bytes)) => key.get(end) == bytes.first(),
                    Some(Part::Param(_)) => true,
                };
                if rest_may_start && automaton.is_accepting(state) {
                    ranges.push(start..end);
                    if capture_from(rest, key, end, ranges) {
                        return true;
                    }
                    ranges.pop();
                }
            }
            false
        }
    }
}

/// What stands between a pair of braces: `name`, `name:kind`, or bytes such as `0xaced`.
fn parse_braces(inner: &str, kinds: &Kinds, model: Option<&Pattern>, at: Range<usize>) -> Result<Part, PatternError> {
    if let Some(digits) = inner.strip_prefix("0x") {
        let nibbles: Option<Vec<u32>> = digits.chars().map(|digit| digit.to_digit(16)).collect();
        let nibbles = nibbles.filter(|nibbles| nibbles.len() % 2 == 0);
        let nibbles = nibbles.ok_or_else(|| error(at, "these are not hex bytes", "write pairs, as in `{0xff}`"))?;
        return Ok(Part::Literal(nibbles.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()));
    }
    let (name, kind) = inner.split_once(':').map_or((inner, None), |(name, kind)| (name, Some(kind.trim())));
    let name = name.trim();
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    if !is_name {
        let help = "write `{name}` or `{name:kind}`, or `{{` and `}}` for literal braces";
        return Err(error(at, format!("`{}` is not a parameter name", name.escape_debug()), help));
    }
    let kind = match kind {
        None => model.and_then(|model| model.param(name)).map_or(kinds.built_in(BuiltIn::Segment), |p| p.kind.clone()),
        Some(kind) => {
            let spellings = || DateSpelling::ALL.into_iter().map(DateSpelling::kind);
            let found = kinds.get(kind).or_else(|| spellings().find(|date| date.name().eq_ignore_ascii_case(kind)));
            found.cloned().ok_or_else(|| {
                let help =
                    nearest(kind, kinds.iter().map(|kind| kind.name()).chain(spellings().map(|date| date.name())));
                error(at, format!("unknown kind `{}`", kind.escape_debug()), help)
            })?
        }
    };
    Ok(Part::Param(Param { name: name.into(), kind }))
}

/// The text that parses back to this pattern. It holds no control characters, so it is safe on a terminal.
impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.parts.is_empty() {
            return out.write_str("{0x}");
        }
        for (index, part) in self.parts.iter().enumerate() {
            match part {
                Part::Param(param) if param.kind.is(BuiltIn::Segment) => write!(out, "{{{}}}", param.name)?,
                Part::Param(param) => write!(out, "{{{}:{}}}", param.name, param.kind.name())?,
                Part::Literal(bytes) => write_literal(out, bytes, index == 0, index + 1 == self.parts.len())?,
            }
        }
        Ok(())
    }
}

fn write_literal(out: &mut fmt::Formatter<'_>, bytes: &[u8], is_first: bool, is_last: bool) -> fmt::Result {
    let mut in_hex = false;
    for (start, end, character) in bytes.char_indices() {
        let at_edge = (is_first && start == 0) || (is_last && end == bytes.len());
        let unprintable = character == char::REPLACEMENT_CHARACTER
            || character.is_control()
            || (!character.is_ascii() && character.escape_debug().len() > 1)
            || (character.is_whitespace() && at_edge);
        if unprintable != in_hex {
            out.write_str(if unprintable { "{0x" } else { "}" })?;
            in_hex = unprintable;
        }
        match character {
            _ if unprintable => bytes[start..end].iter().try_for_each(|byte| write!(out, "{byte:02x}"))?,
            '{' | '}' => write!(out, "{character}{character}")?,
            _ => out.write_char(character)?,
        }
    }
    if in_hex { out.write_char('}') } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Pattern, PatternError> {
        Pattern::parse(text, &Kinds::new(b':'))
    }

    fn values<'k>(pattern: &str, key: &'k str) -> Option<Vec<&'k str>> {
        let mut ranges = Vec::new();
        parse(pattern)
            .unwrap()
            .capture(key.as_bytes(), &mut ranges)
            .then(|| ranges.into_iter().map(|r| &key[r]).collect())
    }

    #[test]
    fn captures_parameters() {
        assert_eq!(values("lock:{{{id:int}}}", "lock:{12}"), Some(vec!["12"]));
        assert_eq!(values("{name}_{id:int}", "a_1_2"), Some(vec!["a_1", "2"]));
        assert_eq!(values("{path:any}:{ id : INT }", "a:b:7"), Some(vec!["a:b", "7"]));
        assert_eq!(values("a:{id}", "a:1:2"), None);
        assert_eq!(values("a:{id}", "a:"), None);
    }

    #[test]
    fn mistakes_name_their_cause() {
        for (text, cause) in [
            ("a:{id", "never closed"),
            ("a:id}", "closes nothing"),
            ("a:{}", "not a parameter name"),
            ("a:{id:itn}", "did you mean `int`"),
            ("{id}:{id}", "twice"),
            ("{a:int}{b:int}", "told apart"),
            ("{a}_{b}", "told apart"),
            ("{a:any}:{b:any}", "told apart"),
            ("a ", "white space"),
            ("{0xf}", "hex bytes"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn long_text_is_fine_unless_a_parameter_could_hold_its_repeats() {
        let numbers: String = (0..1000).map(|number| number.to_string()).collect();
        for text in
            [format!("{{x}}:{}", "a".repeat(4000)), format!("{{x}}{numbers}"), format!("{{x}}{}", "a".repeat(500))]
        {
            assert!(parse(&text).is_ok());
        }
    }

    #[test]
    fn globs_escape_their_literals() {
        assert_eq!(parse(r"a[*]\:{id}").unwrap().glob(), br"a\[\*\]\\:*");
    }
}
