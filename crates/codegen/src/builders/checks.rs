//! How generated code tells whether a value is of a kind.

use foldhash::{HashMap, HashSet};
use keyward_schema::{BuiltIn, Kind, KindDef};
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};
use serde::Serialize;

use super::names::{Case, Scope};
use super::{Language, regex};

/// Past this many values, an enum helps nobody and strains the compilers.
const MAX_VARIANTS: usize = 1000;
const BRACES: [u8; 2] = *b"{}";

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
    /// What a `segment` or an `any` can't hold, as literals.
    pub excluded: Vec<String>,
    pub run: Option<Run>,
    /// The body of `function` in Python, if builders repeat it. See [`Self::python_conditions`].
    pub conditions: Option<Vec<String>>,
    /// Set for `values`.
    pub type_name: Option<String>,
    pub variants: Vec<Variant>,
}

impl Check {
    /// What must all hold of the text in this variable, where that is faster than a regular expression. Builders spell
    /// it out, since in Python a call costs as much as most checks.
    pub fn python_conditions(&self, value: &str) -> Option<Vec<String>> {
        let is_ascii = format!("{value}.isascii()");
        let shape = |table| format!("{value}.encode().translate({table})");
        Some(match (self.form, &self.run) {
            ("segment" | "any", _) => {
                let lacks = self.excluded.iter().map(|mark| format!("{mark} not in {value}"));
                [value.into()]
                    .into_iter()
                    .chain(lacks)
                    .chain([format!("({is_ascii} or _is_unicode({value}))")])
                    .collect()
            }
            ("uuid", _) => vec![is_ascii, shape("_HEX_TO_ZERO") + " == _UUID_SHAPE"],
            ("phone", _) => vec![is_ascii, shape("_DIGITS_TO_ZERO") + " in _PHONE_SHAPES"],
            ("run", &Some(Run { is_digits: true, min, max, .. })) => {
                let length = match max {
                    Some(max) if max == min => Some(format!("len({value}) == {min}")),
                    Some(max) => Some(format!("{min} <= len({value}) <= {max}")),
                    None => (min > 1).then(|| format!("len({value}) >= {min}")),
                };
                length.into_iter().chain([is_ascii, format!("{value}.isdigit()")]).collect()
            }
            _ => return None,
        })
    }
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
    /// By a kind's name: the expression of each of its checks, and that check's index.
    by_kind: HashMap<String, Vec<(Hir, usize)>>,
    pub all: Vec<Check>,
}

impl Checks {
    pub fn new(language: Language) -> Self {
        Self { language, by_kind: HashMap::default(), all: Vec::new() }
    }

    /// For a builder's own parameter. A brace in it could make or move a Cluster hash tag, so it is refused unless
    /// the kind lists its values or has none without one.
    pub fn of(&mut self, kind: &Kind, globals: &mut Scope) -> &Check {
        let bans_braces = may_hold_braces(kind) && !matches!(kind.def(), KindDef::Values(_));
        let hir = bans_braces.then(|| without_braces(kind.hir())).flatten();
        self.find(kind, kind.name(), hir.as_ref().unwrap_or(kind.hir()), globals)
    }

    /// For a rival's parameter, which claims whatever the matcher gives it.
    pub fn of_whole(&mut self, kind: &Kind, globals: &mut Scope) -> &Check {
        let name = if may_hold_braces(kind) { format!("loose {}", kind.name()) } else { kind.name().into() };
        self.find(kind, &name, kind.hir(), globals)
    }

    fn find(&mut self, kind: &Kind, name: &str, hir: &Hir, globals: &mut Scope) -> &Check {
        let known = self.by_kind.entry(kind.name().into()).or_default();
        let index = known.iter().find(|(other, _)| other == hir).map(|&(_, index)| index).unwrap_or_else(|| {
            known.push((hir.clone(), self.all.len()));
            self.all.push(check(kind, name, hir, self.language, globals));
            self.all.len() - 1
        });
        &self.all[index]
    }
}

fn may_hold_braces(kind: &Kind) -> bool {
    BRACES.iter().any(|&brace| kind.automaton().may_hold(brace))
}

/// `None` if nothing is left.
fn without_braces(hir: &Hir) -> Option<Hir> {
    let rest = match hir.kind() {
        HirKind::Literal(literal) if literal.0.iter().any(|byte| BRACES.contains(byte)) => return None,
        HirKind::Class(Class::Bytes(class)) => {
            let mut class = class.clone();
            class.difference(&ClassBytes::new(BRACES.map(|brace| ClassBytesRange::new(brace, brace))));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class
                .difference(&ClassUnicode::new(BRACES.map(|brace| ClassUnicodeRange::new(brace.into(), brace.into()))));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repeat) => match without_braces(&repeat.sub) {
            Some(sub) => Hir::repetition(Repetition { sub: Box::new(sub), ..*repeat }),
            None => (repeat.min == 0).then(Hir::empty)?,
        },
        HirKind::Concat(items) => Hir::concat(items.iter().map(without_braces).collect::<Option<_>>()?),
        HirKind::Alternation(options) => Hir::alternation(options.iter().filter_map(without_braces).collect()),
        _ => hir.clone(),
    };
    rest.properties().minimum_len().map(|_| rest)
}

fn check(kind: &Kind, name: &str, hir: &Hir, language: Language, globals: &mut Scope) -> Check {
    let cases = language.cases();
    let constant_case = if language == Language::Go { cases.helper } else { Case::Shouty };
    let [function, constant] = globals.claim(name, "kind", |name| {
        [cases.helper.apply(&format!("is {name}")), constant_case.apply(&format!("{name} pattern"))]
    });
    let run = run(hir, language);
    let mut values: Vec<&String> = Vec::new();
    let form = match kind.def() {
        KindDef::Values(all) if all.len() <= MAX_VARIANTS => {
            let mut seen = HashSet::default();
            values.extend(all.iter().filter(|value| seen.insert(*value)));
            "values"
        }
        _ if run.is_some() => "run",
        KindDef::BuiltIn(built_in) => built_in.name(),
        _ => "regex",
    };
    // In a script with no capitals, the type would have the same name as a parameter that is named after its kind.
    let has_case = kind.name().starts_with(|first: char| first.is_lowercase() || first.is_uppercase());
    let stem = if has_case { kind.name().into() } else { format!("{} kind", kind.name()) };
    let type_name = (form == "values").then(|| globals.claim_one(&stem, "kind", cases.type_name));
    let mut own_scope = Scope::new(language.reserved());
    let variant = |value: &String| Variant {
        name: match (language, &type_name) {
            (Language::Go, Some(type_name)) => {
                globals.claim_one(&format!("{type_name} {value}"), "value", cases.variant)
            }
            _ => own_scope.claim_one(value, "value", cases.variant),
        },
        value: value.clone(),
    };
    let bans_braces = hir != kind.hir();
    let separator = (0..128).find(|&byte| kind.is(BuiltIn::Segment) && !kind.accepts(&[byte]));
    let literal = |byte: u8| match language {
        Language::Python | Language::TypeScript => language.quote(&char::from(byte).to_string()),
        _ => char_literal(byte),
    };
    let check = Check {
        kind: if bans_braces { format!("brace-free {}", kind.name()) } else { kind.name().into() },
        function,
        form,
        regex: regex::write(hir, language),
        constant,
        is_by_byte: !hir.properties().is_utf8(),
        excluded: separator.into_iter().chain(BRACES.into_iter().filter(|_| bans_braces)).map(literal).collect(),
        run,
        conditions: None,
        variants: values.into_iter().map(variant).collect(),
        type_name,
    };
    Check { conditions: check.python_conditions("value"), ..check }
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
