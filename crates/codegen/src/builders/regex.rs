//! Writes a kind's language as a regular expression that means the same in every dialect.

use regex_syntax::hir::{Class, Hir, HirKind};
use regex_syntax::utf8::Utf8Sequences;

/// What differs between the regular expressions of the languages.
pub(super) struct RegexDialect {
    /// The escape for a code point above 0xff.
    pub code_point: fn(u32) -> String,
    /// Whether a string can hold half of a surrogate pair, which classes must then leave out.
    pub has_lone_surrogates: bool,
    /// The largest count of a repetition, and the largest product of nested counts.
    pub max_count: Option<u32>,
}

/// The regular expression for `hir`. It is about characters if `hir` matches only whole ones. Otherwise it is
/// about bytes, and must be given text with one character for each byte.
pub(super) fn write(hir: &Hir, dialect: &RegexDialect) -> String {
    Writer { dialect, by_byte: !hir.properties().is_utf8() }.expression(hir)
}

const HYPHEN: u32 = b'-' as u32;

struct Writer<'w> {
    dialect: &'w RegexDialect,
    by_byte: bool,
}

impl Writer<'_> {
    fn expression(&self, hir: &Hir) -> String {
        match hir.kind() {
            HirKind::Literal(literal) => {
                self.units(&literal.0).into_iter().map(|unit| self.unit(unit, false)).collect()
            }
            HirKind::Class(Class::Bytes(class)) => {
                self.class(class.iter().map(|range| (range.start().into(), range.end().into())).collect())
            }
            HirKind::Class(Class::Unicode(class)) if self.by_byte => {
                let sequences = class.iter().flat_map(|range| Utf8Sequences::new(range.start(), range.end()));
                let options = sequences.map(|sequence| {
                    sequence
                        .as_slice()
                        .iter()
                        .map(|range| self.class(vec![(range.start.into(), range.end.into())]))
                        .collect()
                });
                format!("(?:{})", options.collect::<Vec<String>>().join("|"))
            }
            // A lone surrogate is no character, and has no UTF-8.
            HirKind::Class(Class::Unicode(class)) => {
                let ranges = class.ranges().iter().map(|range| (u32::from(range.start()), u32::from(range.end())));
                let halves =
                    ranges.clone().flat_map(|(start, end)| [(start, end.min(0xd7ff)), (start.max(0xe000), end)]);
                match self.dialect.has_lone_surrogates {
                    false => self.class(ranges.collect()),
                    true => self.class(halves.filter(|(start, end)| start <= end).collect()),
                }
            }
            HirKind::Repetition(repeat) => {
                let is_atom = match repeat.sub.kind() {
                    HirKind::Literal(literal) => self.units(&literal.0).len() == 1,
                    kind => matches!(kind, HirKind::Class(_) | HirKind::Alternation(_)),
                };
                let sub = self.expression(&repeat.sub);
                let limit = self.dialect.max_count.map_or(u32::MAX, |most| most / nested_count(&repeat.sub, most));
                repetition(&if is_atom { sub } else { format!("(?:{sub})") }, repeat.min, repeat.max, limit)
            }
            HirKind::Concat(items) => items.iter().map(|item| self.expression(item)).collect(),
            HirKind::Alternation(options) => {
                format!("(?:{})", options.iter().map(|option| self.expression(option)).collect::<Vec<_>>().join("|"))
            }
            HirKind::Empty | HirKind::Look(_) | HirKind::Capture(_) => String::new(),
        }
    }

    fn units(&self, bytes: &[u8]) -> Vec<u32> {
        match str::from_utf8(bytes) {
            Ok(text) if !self.by_byte => text.chars().map(u32::from).collect(),
            _ => bytes.iter().copied().map(u32::from).collect(),
        }
    }

    fn class(&self, mut ranges: Vec<(u32, u32)>) -> String {
        let last = if self.by_byte { 0xff } else { u32::from(char::MAX) };
        let is_negated =
            ranges.first().is_some_and(|first| first.0 == 0) && ranges.last().is_some_and(|end| end.1 == last);
        if is_negated {
            ranges = ranges.windows(2).map(|pair| (pair[0].1 + 1, pair[1].0 - 1)).collect();
        }
        // A hyphen needs no escape at the end.
        ranges.sort_by_key(|&range| range == (HYPHEN, HYPHEN));
        let range = |&(start, end): &(u32, u32)| match (start, end - start) {
            (HYPHEN, 0) => "-".into(),
            (_, 0) => self.unit(start, true),
            _ => format!("{}-{}", self.unit(start, true), self.unit(end, true)),
        };
        match (ranges.iter().map(range).collect::<String>(), is_negated) {
            (inside, true) if inside.is_empty() => r"[\s\S]".into(),
            (inside, false) if inside.is_empty() => r"[^\s\S]".into(),
            (inside, true) => format!("[^{inside}]"),
            (inside, false) => format!("[{inside}]"),
        }
    }

    /// Printable ASCII with no quotes in it, so that it can stand in a raw string.
    fn unit(&self, code: u32, in_class: bool) -> String {
        let character = char::from_u32(code).unwrap_or_default();
        let special = if in_class { r"\]" } else { r"\[]^$.|?*+(){}/" };
        match character {
            '"' | '`' => format!(r"\x{code:02x}"),
            '[' | '^' | '-' if in_class => format!(r"\x{code:02x}"),
            _ if special.contains(character) => format!(r"\{character}"),
            ' '..='~' => character.into(),
            _ if code <= 0xff => format!(r"\x{code:02x}"),
            _ => (self.dialect.code_point)(code),
        }
    }
}

/// A count above `limit` is written as several.
fn repetition(atom: &str, min: u32, max: Option<u32>, limit: u32) -> String {
    match (min, max) {
        (0, None) => format!("{atom}*"),
        (1, None) => format!("{atom}+"),
        (0, Some(1)) => format!("{atom}?"),
        _ if max.unwrap_or(min) > limit => {
            let first = repetition(atom, min.min(limit), Some(limit), limit);
            first + &repetition(atom, min.saturating_sub(limit), max.map(|max| max - limit), limit)
        }
        (_, None) => format!("{atom}{{{min},}}"),
        (_, Some(max)) if max == min => format!("{atom}{{{min}}}"),
        (_, Some(max)) => format!("{atom}{{{min},{max}}}"),
    }
}

/// The largest product of nested counts in what is written for a dialect that allows `most`.
fn nested_count(hir: &Hir, most: u32) -> u32 {
    let inner = hir.kind().subs().iter().map(|sub| nested_count(sub, most)).max().unwrap_or(1);
    match hir.kind() {
        HirKind::Repetition(repeat) => inner * repeat.max.unwrap_or(repeat.min).clamp(1, most / inner),
        _ => inner,
    }
}
