//! What is known of a string from the source: its text, with holes where values go.

use std::sync::LazyLock;

use regex::Regex;

use super::bindings::{File, Place};
use super::syntax::{Call, Expr, children, field};
use crate::builders::Language;

/// Stands for a value that is not known.
pub const HOLE: char = '\u{fffc}';
/// Expressions looked at for one key. It ends circles, and the doubling of `b = a + a; c = b + b`.
const BUDGET: u32 = 100;
const MAX_LENGTH: usize = 1024;

const CONVERSIONS: [&str; 17] = [
    "as_bytes",
    "as_ref",
    "as_str",
    "clone",
    "encode",
    "expect",
    "from",
    "getBytes",
    "into",
    "str",
    "string",
    "String",
    "toString",
    "to_owned",
    "to_string",
    "unwrap",
    "valueOf",
];

pub struct Evaluator<'f, 't> {
    file: &'f File<'t>,
    budget: u32,
}

impl<'f, 't> Evaluator<'f, 't> {
    pub fn new(file: &'f File<'t>) -> Self {
        Self { file, budget: BUDGET }
    }

    /// The expression that `place` comes down to, through names and conversions.
    pub fn origin(&mut self, mut place: Place<'t>) -> Place<'t> {
        while let Some(budget) = self.budget.checked_sub(1) {
            self.budget = budget;
            let converted = match self.file.syntax.expr(place.node) {
                // A StringBuilder is known only while no variable holds it.
                Expr::Call(Call { name: "toString", receiver: Some(builder), .. })
                    if matches!(self.file.syntax.expr(builder), Expr::Call(Call { name: "append", .. })) =>
                {
                    break;
                }
                // A member of a Python enum.
                Expr::Member { object, name: "value" }
                    if self.file.syntax.language == Language::Python
                        && self.file.syntax.text(object).starts_with(char::is_uppercase) =>
                {
                    Some(object)
                }
                Expr::Call(call) if CONVERSIONS.contains(&call.name) => {
                    let is_function = call.receiver.is_none() || matches!(call.name, "from" | "valueOf");
                    if is_function { call.arguments().first().copied() } else { call.receiver }
                }
                _ => None,
            };
            match converted.map(|node| place.at(node)).or_else(|| self.file.value_of(place)) {
                Some(next) => place = next,
                None => break,
            }
        }
        place
    }

    pub fn text(&mut self, place: Place<'t>) -> String {
        let place = self.origin(place);
        let text = match self.file.syntax.expr(place.node) {
            _ if self.budget == 0 => None,
            Expr::String(node) => Some(self.string(place.at(node))),
            Expr::List { items, is_joined: true } => {
                Some(items.iter().map(|&item| self.text(place.at(item))).collect())
            }
            Expr::Binary { left, operator: "+", right } => {
                Some(self.text(place.at(left)) + &self.text(place.at(right)))
            }
            Expr::Binary { left, operator: "%", right } => {
                let values = match self.file.syntax.expr(right) {
                    Expr::List { items, .. } => items,
                    _ => vec![right],
                };
                Some(self.format(place.at(left), &values, true))
            }
            Expr::Call(call) => self.call(place, &call),
            _ => None,
        };
        let text = text.filter(|text| text.len() <= MAX_LENGTH).unwrap_or(HOLE.into());
        // Values side by side are one hole.
        let mut characters: Vec<char> = text.chars().collect();
        characters.dedup_by(|a, b| *a == HOLE && *b == HOLE);
        characters.into_iter().collect()
    }

    fn call(&mut self, place: Place<'t>, call: &Call<'t>) -> Option<String> {
        let (arguments, language) = (call.arguments(), self.file.syntax.language);
        Some(match (language, call.name) {
            (Language::Python, "format") | (Language::Java, "formatted") => {
                self.format(place.at(call.receiver?), &arguments, language == Language::Java)
            }
            (_, "format" | "Sprintf") => {
                let is_message = call.receiver.is_some_and(|class| self.file.syntax.text(class) == "MessageFormat");
                self.format(place.at(*arguments.first()?), &arguments[1..], language != Language::Rust && !is_message)
            }
            (Language::Java, "toString") => self.appended(place.at(call.receiver?))?,
            (_, "concat") => call.receiver.iter().chain(&arguments).map(|&node| self.text(place.at(node))).collect(),
            (_, "join") => {
                let items_of = |node| match self.file.syntax.expr(node) {
                    Expr::List { items, .. } => Some(items),
                    _ => None,
                };
                let (separator, items) = match language {
                    Language::Python => (call.receiver?, items_of(*arguments.first()?)?),
                    Language::Java => (*arguments.first()?, arguments[1..].to_vec()),
                    _ => (*arguments.first()?, items_of(call.receiver?)?),
                };
                let items: Vec<_> = items.into_iter().map(|item| self.text(place.at(item))).collect();
                items.join(&self.text(place.at(separator)))
            }
            _ => return None,
        })
    }

    fn appended(&mut self, builder: Place<'t>) -> Option<String> {
        self.budget = self.budget.checked_sub(1)?;
        let Expr::Call(call) = self.file.syntax.expr(builder.node) else { return None };
        match (call.name, &call.arguments()[..]) {
            ("append", &[last]) => Some(self.appended(builder.at(call.receiver?))? + &self.text(builder.at(last))),
            ("StringBuilder" | "StringBuffer", first) => {
                let texts = first.iter().filter(|first| !first.kind().contains("integer"));
                Some(texts.map(|&first| self.text(builder.at(first))).collect())
            }
            _ => None,
        }
    }

    fn format(&mut self, format: Place<'t>, values: &[tree_sitter::Node<'t>], is_printf: bool) -> String {
        static FIELDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"\{\{|\}\}|\{[^{}]*\}", r"%%|%(\(\w+\)|\[\d+\]|\d+\$)?[-+ #0-9.]*[a-zA-Z]"]
                .map(|source| Regex::new(source).expect("the expression is valid"))
        });
        let text = self.text(format);
        let mut values = values.iter();
        let filled = FIELDS[usize::from(is_printf)].replace_all(&text, |found: &regex::Captures<'_>| match &found[0] {
            doubled @ ("{{" | "}}" | "%%") => doubled[1..].to_owned(),
            "{}" | "%s" | "%v" => values.next().map_or(HOLE.into(), |&value| self.text(format.at(value))),
            other => {
                let name = other.trim_matches(['{', '}']);
                if is_printf || name.starts_with(':') {
                    values.next();
                }
                let captured = self.file.constant(name).filter(|_| self.file.syntax.language == Language::Rust);
                captured.map_or(HOLE.into(), |value| self.text(value))
            }
        });
        filled.into_owned()
    }

    fn string(&mut self, place: Place<'t>) -> String {
        let (whole, parts) = (self.file.syntax.text(place.node), children(place.node));
        if place.node.kind() == "character_literal" {
            return whole.trim_matches('\'').into();
        }
        let is_f_string = whole.split(['"', '\'', '`']).next().is_some_and(|start| start.contains(['f', 'F']));
        let piece = |part: tree_sitter::Node<'t>| {
            let text = self.file.syntax.text(part);
            match part.kind() {
                "string_start" | "string_end" => String::new(),
                "interpolation" if field(part, &["format_specifier", "type_conversion"]).is_some() => HOLE.into(),
                "interpolation" | "template_substitution" => {
                    part.named_child(0).map_or(HOLE.into(), |value| self.text(place.at(value)))
                }
                _ if text.contains('\\') => HOLE.into(),
                _ if is_f_string => text.replace("{{", "{").replace("}}", "}"),
                _ => text.into(),
            }
        };
        parts.into_iter().map(piece).collect()
    }
}
