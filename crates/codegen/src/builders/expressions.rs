//! The expressions that hold one item for each part of a pattern, which a template could only loop over clumsily.

use serde::Serialize;

use super::{Language, layout};

pub enum Piece<'p> {
    Text(&'p str),
    Code(String),
}

#[derive(Serialize)]
pub struct Parameter {
    /// As in the schema.
    pub label: String,
    pub name: String,
    pub field: String,
    pub kind: String,
    pub sort: Sort,
    pub r#type: String,
    pub check: String,
    /// What Python tests in place of calling `check`.
    pub conditions: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// From 0 to 2^63 - 1, which all five languages can hold.
    Int,
    Enum,
    Text,
}

impl Language {
    /// How a method reaches the env's prefix, plain and escaped for SCAN.
    pub(super) fn prefix_fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Rust => ("self.prefix", "self.scan_prefix"),
            Self::Java => ("this.prefix", "this.scanPrefix"),
            Self::Python => ("self.env_prefix", "self._scan_prefix"),
            Self::Go => ("k.prefix", "k.scanPrefix"),
            Self::TypeScript => ("this.envPrefix", "this.scanPrefix"),
        }
    }

    pub(super) fn plain_type(self, sort: Sort) -> &'static str {
        let (int, text) = match self {
            Self::Rust => ("u64", "&str"),
            Self::Java => ("long", "String"),
            Self::Python => ("int", "str"),
            Self::Go => ("int64", "string"),
            Self::TypeScript => ("number | bigint", "string"),
        };
        if sort == Sort::Int { int } else { text }
    }

    pub(super) fn declaration(self, Parameter { name, r#type, .. }: &Parameter) -> String {
        match self {
            Self::Java => format!("{type} {name}"),
            Self::Go => format!("{name} {type}"),
            _ => format!("{name}: {type}"),
        }
    }

    pub(super) fn as_text(self, Parameter { name, sort, .. }: &Parameter) -> String {
        match (self, sort) {
            (Self::Rust, Sort::Int | Sort::Enum) => format!("{name}.as_str()"),
            (Self::Go, Sort::Int) => format!("strconv.FormatInt({name}, 10)"),
            (Self::Go, Sort::Enum) => format!("string({name})"),
            (Self::Java, Sort::Enum) => format!("{name}.value"),
            (Self::TypeScript, Sort::Int) => format!("String({name})"),
            _ => name.clone(),
        }
    }

    /// The parameter's value, from the text that a parser found for it.
    pub(super) fn parsed(self, Parameter { field, sort, r#type, .. }: &Parameter, index: usize) -> String {
        let text = match self {
            Self::TypeScript => format!("at(values, {index})"),
            _ => format!("values[{index}]"),
        };
        match (self, sort) {
            (Self::Rust, Sort::Text) => format!("{field}: {text}"),
            (_, Sort::Text) => text,
            (Self::Rust, Sort::Int) => format!("{field}: parse_int({text})?"),
            (Self::Rust, Sort::Enum) => format!("{field}: {type}::parse({text})?"),
            (Self::Java, Sort::Int) => format!("Long.parseLong({text})"),
            (Self::Java, Sort::Enum) => format!("{type}.parse({text}).get()"),
            (Self::Python, Sort::Int) => format!("int({text})"),
            (Self::Python, Sort::Enum) => format!("cast({type}, {text})"),
            (Self::Go | Self::TypeScript, Sort::Int) => format!("toInt({text})"),
            (Self::Go, Sort::Enum) => format!("{type}({text})"),
            (Self::TypeScript, Sort::Enum) => format!("{text} as {type}"),
        }
    }

    pub(super) fn literal_part(self, text: &str) -> String {
        let text = self.quote(text);
        match self {
            Self::Rust => format!("Part::Text({text})"),
            Self::Java | Self::Go => format!("literal({text})"),
            Self::Python | Self::TypeScript => text,
        }
    }

    pub(super) fn param_part(self, check: &str) -> String {
        match self {
            Self::Rust => format!("Part::Param({check})"),
            Self::Java => format!("param(Kinds::{check})"),
            Self::Go => format!("param({check})"),
            Self::Python | Self::TypeScript => check.into(),
        }
    }

    /// The expression that joins `pieces`.
    pub(super) fn concatenation(self, pieces: &[Piece<'_>]) -> String {
        let interpolated = |text: &dyn Fn(&str) -> String, open: &str| -> String {
            let piece = |piece: &Piece<'_>| match piece {
                Piece::Text(literal) => text(literal),
                Piece::Code(code) => format!("{open}{code}}}"),
            };
            pieces.iter().map(piece).collect()
        };
        let doubled = |text: &str| text.replace('{', "{{").replace('}', "}}");
        match self {
            Self::Python => {
                let texts = pieces.iter().map(|piece| if let Piece::Text(text) = piece { *text } else { "" });
                let quote = self.quote_for(&texts.collect::<String>());
                format!("f{quote}{}{quote}", interpolated(&|text| self.escape(&doubled(text), quote), "{"))
            }
            Self::TypeScript => {
                let escape = |text: &str| {
                    let runs: Vec<_> = text.split("${").map(|run| self.escape(run, '`')).collect();
                    runs.join(r"\${")
                };
                format!("`{}`", interpolated(&escape, "${"))
            }
            Self::Rust | Self::Java | Self::Go => {
                let operand = |piece: &Piece<'_>| match piece {
                    Piece::Text(text) => self.quote(text),
                    Piece::Code(code) => code.clone(),
                };
                let operands: Vec<_> = pieces.iter().map(operand).collect();
                if self == Self::Rust { format!("[{}]", layout::list(&operands)) } else { layout::sum(&operands) }
            }
        }
    }
}
