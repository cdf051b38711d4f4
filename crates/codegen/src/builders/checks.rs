//! How generated code tells whether a value is of a kind.

use std::sync::Arc;

use keyward_schema::{BuiltIn, Kind, KindDef};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde::Serialize;

use super::names::Scope;
use super::{Language, regex};

/// Past this many values, an enum helps nobody and strains the compilers.
const MAX_VARIANTS: usize = 1000;

#[derive(Clone, Serialize)]
pub struct Check {
    pub kind: String,
    /// The function that takes text and says whether it is of the kind.
    pub function: String,
    /// `values`, `segment`, `any` or `run`; a built-in kind's name, for which a template may have a faster way than
    /// `regex`; or `regex`.
    pub form: &'static str,
    pub regex: String,
    /// The variable that holds the compiled `regex`.
    pub constant: String,
    pub is_by_byte: bool,
    /// What a `segment` can't hold.
    pub separator: Option<String>,
    pub run: Option<Run>,
    /// Set for `values`.
    pub type_name: Option<String>,
    pub variants: Vec<Variant>,
}

/// Between `min` and `max` characters from one ASCII class.
#[derive(Clone, Serialize)]
pub struct Run {
    /// Whether `c` is in the class: a pattern in Rust, and otherwise a list of conditions of which one must hold.
    tests: Vec<String>,
    is_digits: bool,
    min: u32,
    max: Option<u32>,
}

#[derive(Clone, Serialize)]
pub struct Variant {
    name: String,
    value: String,
}

pub struct Checks {
    language: Language,
    kinds: Vec<Arc<Kind>>,
    pub all: Vec<Check>,
}

impl Checks {
    pub fn new(language: Language) -> Self {
        Self { language, kinds: Vec::new(), all: Vec::new() }
    }

    pub fn of(&mut self, kind: &Arc<Kind>, globals: &mut Scope) -> &Check {
        let known = self.kinds.iter().position(|known| known.name() == kind.name() && known.hir() == kind.hir());
        let index = known.unwrap_or_else(|| {
            self.all.push(check(kind, self.language, globals));
            self.kinds.push(kind.clone());
            self.all.len() - 1
        });
        &self.all[index]
    }
}

fn check(kind: &Kind, language: Language, globals: &mut Scope) -> Check {
    let cases = language.cases();
    let constant_case = if language == Language::Go { cases.helper } else { super::names::Case::Shouty };
    let [function, constant] = globals.claim(kind.name(), "kind", |name| {
        [cases.helper.apply(&format!("is {name}")), constant_case.apply(&format!("{name} pattern"))]
    });
    let run = run(kind.hir(), language);
    let mut values: Vec<&String> = Vec::new();
    let form = match kind.def() {
        KindDef::Values(all) if all.len() <= MAX_VARIANTS => {
            all.iter().for_each(|value| values.extend((!values.contains(&value)).then_some(value)));
            "values"
        }
        _ if run.is_some() => "run",
        KindDef::BuiltIn(built_in) => built_in.name(),
        _ => "regex",
    };
    let type_name = (form == "values").then(|| globals.claim_one(kind.name(), "kind", cases.type_name));
    let mut own_scope = Scope::new(language.keywords());
    let variant = |value: &String| Variant {
        name: match (language, &type_name) {
            (Language::Go, Some(type_name)) => {
                globals.claim_one(&format!("{type_name} {value}"), "value", cases.variant)
            }
            _ => own_scope.claim_one(value, "value", cases.variant),
        },
        value: value.clone(),
    };
    let separator = (0..128).find(|&byte| kind.is(BuiltIn::Segment) && !kind.accepts(&[byte]));
    Check {
        kind: kind.name().into(),
        function,
        form,
        regex: regex::write(kind.hir(), language),
        constant,
        is_by_byte: !kind.hir().properties().is_utf8(),
        separator: separator.map(|byte| {
            if language.has_char_literals() {
                char_literal(byte)
            } else {
                language.quote(&char::from(byte).to_string())
            }
        }),
        run,
        variants: values.into_iter().map(variant).collect(),
        type_name,
    }
}

fn run(hir: &Hir, language: Language) -> Option<Run> {
    let (class, min, max) = match hir.kind() {
        HirKind::Repetition(repeat) => (repeat.sub.kind(), repeat.min, repeat.max),
        single => (single, 1, Some(1)),
    };
    let HirKind::Class(Class::Bytes(class)) = class else { return None };
    let ranges: Vec<_> = class.iter().map(|range| [range.start(), range.end()]).collect();
    let is_plain = ranges.len() <= 6 && ranges.iter().flatten().all(u8::is_ascii_graphic);
    let test = |range: &[u8; 2]| match (range.map(char_literal), range[0] == range[1], language) {
        ([only, _], true, Language::Rust) => format!("b{only}"),
        ([first, last], false, Language::Rust) => format!("b{first}..=b{last}"),
        ([only, _], true, _) => format!("c == {only}"),
        ([first, last], false, Language::Java) => format!("(c >= {first} && c <= {last})"),
        ([first, last], false, _) => format!("{first} <= c && c <= {last}"),
    };
    is_plain.then(|| Run { is_digits: ranges == [[b'0', b'9']], tests: ranges.iter().map(test).collect(), min, max })
}

fn char_literal(byte: u8) -> String {
    format!("{:?}", char::from(byte))
}

impl Language {
    fn has_char_literals(self) -> bool {
        matches!(self, Self::Rust | Self::Java | Self::Go)
    }
}
