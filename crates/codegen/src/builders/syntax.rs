//! What keyward must know of a language to write builders in it. Each file in `languages/` fills in one [`Syntax`].

use std::path::Path;

use serde::Serialize;

use super::comments::CommentStyle;
use super::meaning::Grammar;
use super::names::Case;
use super::regex::RegexDialect;
use super::sections::{self, OPAQUE};

/// One language. No field has a default, so that a new language inherits nothing by accident.
pub(super) struct Syntax {
    /// What `keyward generate` calls it, and then any aliases.
    pub names: &'static [&'static str],
    /// The file's template. A name between `‹` and `›` is qualified, so it can't collide with one from the schema.
    pub template: &'static str,
    /// The name of the class, given the file's path.
    pub class: fn(Option<&Path>) -> Result<String, String>,
    /// `None` if files name no package.
    pub package: Option<Package>,
    /// Whether caches get constants for Spring's `@Cacheable`.
    pub has_spring_caches: bool,

    /// The keywords, with spaces between them.
    pub keywords: &'static str,
    /// Other names that no method or parameter may have: inherited methods, and the builders' own variables.
    pub taken_names: &'static str,
    /// How each sort of name is written.
    pub cases: Cases,
    /// The words that end the name of a TTL's method.
    pub ttl_words: &'static str,
    /// Whether an enum's values are constants of the file, which then start with the enum's name.
    pub has_global_variants: bool,

    /// How doc comments are written.
    pub comments: CommentStyle,
    /// How regular expressions are written.
    pub regex: RegexDialect,
    /// How `generate --check` reads a file that has been formatted.
    pub grammar: Grammar,

    /// A string literal.
    pub quote: fn(&str) -> String,
    /// The expression that joins these pieces into one string.
    pub concatenate: fn(&[Piece<'_>]) -> String,
    /// The expression by which a method reaches the env's prefix.
    pub prefix_field: &'static str,
    /// The same for that prefix as it is escaped for SCAN.
    pub scan_prefix_field: &'static str,
    /// The types of parameters that are not enums.
    pub types: Types,
    /// A parameter as it stands in a method's signature.
    pub declare: fn(&Parameter) -> String,
    /// A parameter's value, as a piece of a key.
    pub as_text: fn(&Parameter) -> String,
    /// A parameter's value, from the text at this index of the parser's `values`.
    pub from_text: fn(&Parameter, usize) -> String,
    /// The argument of the template's `split` helper that stands for this string literal.
    pub literal_part: fn(&str) -> String,
    /// The same for a parameter that this function checks.
    pub param_part: fn(&str) -> String,
}

/// Gives the name of the package from the file's path and the `--package` option, or says what is wrong with it.
pub(super) type Package = fn(Option<&Path>, Option<&str>) -> Result<String, String>;

/// How a language writes each sort of name.
pub(super) struct Cases {
    pub method: Case,
    pub param: Case,
    pub field: Case,
    /// A private function.
    pub helper: Case,
    /// A private constant.
    pub constant: Case,
    pub type_name: Case,
    /// A value of an enum.
    pub variant: Case,
}

/// The type of each [`Sort`] of parameter that has no type of its own.
pub(super) struct Types {
    pub int: &'static str,
    pub date: &'static str,
    pub text: &'static str,
}

/// One operand of a concatenation.
pub(super) enum Piece<'p> {
    /// Fixed text, not yet quoted.
    Text(&'p str),
    /// An expression.
    Code(String),
}

/// One parameter of a builder.
#[derive(Serialize)]
pub(super) struct Parameter {
    /// Its name in the schema.
    pub label: String,
    /// Its name in a signature.
    pub name: String,
    /// Its name in what a parser returns.
    pub field: String,
    /// Its kind, as errors name it.
    pub kind: String,
    pub sort: Sort,
    pub r#type: String,
    /// The function that says whether text is of its kind.
    pub check: String,
    /// Where that check is in the model's `checks`.
    pub check_index: usize,
    /// For a date, whether it is written as `2027-01-02` and not as `20270102`.
    pub is_dashed: bool,
}

/// What a builder takes for a parameter.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sort {
    /// A number from 0 to 2^63 - 1, which every language can hold.
    Int,
    /// A day of the calendar, in a year of four digits.
    Date,
    /// One of a kind's listed values.
    Enum,
    /// A string, which is checked against its kind.
    Text,
}

impl Syntax {
    /// The template, ready to be rendered.
    pub fn marked_template(&self) -> String {
        self.template.replace(['‹', '›'], OPAQUE)
    }

    /// Every unqualified word in the template's code. No name of the file's own scope may be one of them.
    pub fn template_words(&self) -> impl Iterator<Item = &'static str> {
        let words_of = |line: &'static str| {
            let is_code = sections::words(line, self.comments.starts).any(|word| !word.is_empty());
            let unqualified = if is_code { line } else { "" }.split(['‹', '›']).step_by(2);
            unqualified.flat_map(|code| sections::words(code, &[]))
        };
        self.template.lines().flat_map(words_of)
    }

    /// The names that a method or parameter may not have.
    pub fn reserved(&self) -> impl Iterator<Item = &'static str> {
        self.keywords.split(' ').chain(self.taken_names.split(' ')).chain(sections::names(self.template))
    }

    /// Whether a name that the user gave for a class or package can be one.
    pub fn is_identifier(&self, name: &str) -> bool {
        name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && name.chars().all(|character| character.is_alphanumeric() || character == '_')
            && !self.keywords.split(' ').any(|keyword| keyword == name)
    }
}

/// The inside of a string literal that `quote` closes. `other` writes each character that is not printable ASCII.
pub(super) fn escape(text: &str, quote: char, other: fn(char) -> String) -> String {
    let escaped = text.chars().map(|character| match character {
        '\n' => r"\n".into(),
        '\r' => r"\r".into(),
        '\t' => r"\t".into(),
        _ if character == '\\' || character == quote => format!(r"\{character}"),
        ' '..='~' => character.into(),
        _ => other(character),
    });
    sections::opaque(&escaped.collect::<String>())
}

/// A letter as it is, and any other character as `\u{1f600}`.
pub(super) fn letter_or_braced_code(character: char) -> String {
    if character.is_alphanumeric() { character.into() } else { character.escape_unicode().to_string() }
}

/// A letter as it is, and any other character as `\u20ac` or `\U0001f600`.
pub(super) fn letter_or_padded_code(character: char) -> String {
    if character.is_alphanumeric() { character.into() } else { padded_code(character.into()) }
}

/// A code point as `\u20ac` or `\U0001f600`.
pub(super) fn padded_code(code: u32) -> String {
    if code > 0xffff { format!(r"\U{code:08x}") } else { format!(r"\u{code:04x}") }
}

/// The pieces as operands, with `operator` between them.
pub(super) fn join(pieces: &[Piece<'_>], quote: fn(&str) -> String, operator: &str) -> String {
    let operand = |piece: &Piece<'_>| match piece {
        Piece::Text(text) => quote(text),
        Piece::Code(code) => code.clone(),
    };
    pieces.iter().map(operand).collect::<Vec<_>>().join(operator)
}

/// The inside of an interpolated string, in which `open` and a closing brace stand around each expression.
pub(super) fn interpolate(pieces: &[Piece<'_>], escape: fn(&str) -> String, open: &str) -> String {
    let piece = |piece: &Piece<'_>| match piece {
        Piece::Text(text) => escape(text),
        Piece::Code(code) => format!("{open}{code}}}"),
    };
    pieces.iter().map(piece).collect()
}
