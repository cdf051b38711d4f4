//! How generated code tells whether a value is of a kind.

use foldhash::{HashMap, HashSet};
use keyward_schema::{BuiltIn, DateSpelling, Kind, KindDef};
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};
use serde::Serialize;

use super::names::Scope;
use super::regex;
use super::syntax::Syntax;

/// Past this many values, an enum helps nobody and strains the compilers.
const MAX_VARIANTS: usize = 1000;
const BRACES: [u8; 2] = *b"{}";

/// A generated function that takes text and says whether it is of one kind.
#[derive(Clone, Serialize)]
pub(super) struct Check {
    /// Where it is in [`Checks::all`].
    pub index: usize,
    /// The kind, as errors name it.
    pub kind: String,
    pub function: String,
    /// How a template writes it: `values`, `segment`, `any` or `run`; a built-in kind's name, for which a template may
    /// have a faster way than `regex`; or `regex`.
    form: &'static str,
    regex: String,
    /// The variable that holds the compiled `regex`.
    constant: String,
    is_by_byte: bool,
    /// What a `segment` or an `any` can't hold.
    excluded: Vec<char>,
    run: Option<Run>,
    /// For a `date` in one spelling, its length.
    length: Option<usize>,
    /// The enum of a kind that lists its values.
    pub type_name: Option<String>,
    variants: Vec<Variant>,
}

/// Between `min` and `max` characters from one ASCII class.
#[derive(Clone, Serialize)]
struct Run {
    /// The first and last character of each range of the class.
    ranges: Vec<[char; 2]>,
    is_digits: bool,
    min: u32,
    max: Option<u32>,
}

#[derive(Clone, Serialize)]
struct Variant {
    name: String,
    value: String,
}

/// The checks of one file. Each is made once, when it is first asked for.
pub(super) struct Checks {
    syntax: &'static Syntax,
    /// By a kind's name: the expression of each of its checks, and that check's index.
    by_kind: HashMap<String, Vec<(Hir, usize)>>,
    pub all: Vec<Check>,
}

impl Checks {
    /// No checks yet.
    pub fn new(syntax: &'static Syntax) -> Self {
        Self { syntax, by_kind: HashMap::default(), all: Vec::new() }
    }

    /// The check of a builder's own parameter. A brace in it could make or move a Cluster hash tag, so it is refused
    /// unless the kind lists its values or has none without one. A date is taken in one spelling only.
    pub fn of(&mut self, kind: &Kind, globals: &mut Scope) -> &Check {
        let kind = date_spelling(kind).map_or(kind, |spelling| spelling.kind());
        let bans_braces = may_hold_braces(kind) && !matches!(kind.def(), KindDef::Values(_));
        let hir = bans_braces.then(|| without_braces(kind.hir())).flatten();
        self.find(kind, kind.name(), hir.as_ref().unwrap_or(kind.hir()), globals)
    }

    /// The check of a rival's parameter, which takes every value of the kind.
    pub fn of_whole(&mut self, kind: &Kind, globals: &mut Scope) -> &Check {
        let name = if may_hold_braces(kind) { format!("loose {}", kind.name()) } else { kind.name().into() };
        self.find(kind, &name, kind.hir(), globals)
    }

    fn find(&mut self, kind: &Kind, name: &str, hir: &Hir, globals: &mut Scope) -> &Check {
        let known = self.by_kind.entry(kind.name().into()).or_default();
        let index = known.iter().find(|(other, _)| other == hir).map(|&(_, index)| index).unwrap_or_else(|| {
            let index = self.all.len();
            known.push((hir.clone(), index));
            self.all.push(check(index, kind, name, hir, self.syntax, globals));
            index
        });
        &self.all[index]
    }
}

/// How builders write a parameter of this kind, if it is a date. The kind `date` allows both ways, so one is chosen.
pub(super) fn date_spelling(kind: &Kind) -> Option<DateSpelling> {
    DateSpelling::of(kind).or(kind.is(BuiltIn::Date).then_some(DateSpelling::Compact))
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

fn check(index: usize, kind: &Kind, name: &str, hir: &Hir, syntax: &Syntax, globals: &mut Scope) -> Check {
    let cases = &syntax.cases;
    let [function, constant] = globals.claim(name, "kind", |name| {
        [cases.helper.apply(&format!("is {name}")), cases.constant.apply(&format!("{name} pattern"))]
    });
    let run = run(hir);
    let length = DateSpelling::of(kind).map(|spelling| spelling.kind().name().len());
    let mut values: Vec<&String> = Vec::new();
    let form = match kind.def() {
        KindDef::Values(all) if all.len() <= MAX_VARIANTS => {
            let mut seen = HashSet::default();
            values.extend(all.iter().filter(|value| seen.insert(*value)));
            "values"
        }
        _ if length.is_some() => "date",
        _ if run.is_some() => "run",
        KindDef::BuiltIn(built_in) => built_in.name(),
        _ => "regex",
    };
    // In a script with no capitals, the type would have the same name as a parameter that is named after its kind.
    let has_case = kind.name().starts_with(|first: char| first.is_lowercase() || first.is_uppercase());
    let stem = if has_case { kind.name().into() } else { format!("{} kind", kind.name()) };
    let type_name = (form == "values").then(|| globals.claim_one(&stem, "kind", cases.type_name));
    let mut own_scope = Scope::new(syntax.reserved());
    let variant = |value: &String| Variant {
        name: match &type_name {
            Some(type_name) if syntax.has_global_variants => {
                globals.claim_one(&format!("{type_name} {value}"), "value", cases.variant)
            }
            _ => own_scope.claim_one(value, "value", cases.variant),
        },
        value: value.clone(),
    };
    let bans_braces = hir != kind.hir();
    let separator = (0..128).find(|&byte| kind.is(BuiltIn::Segment) && !kind.accepts(&[byte]));
    Check {
        index,
        kind: if bans_braces { format!("brace-free {}", kind.name()) } else { kind.name().into() },
        function,
        form,
        regex: regex::write(hir, &syntax.regex),
        constant,
        is_by_byte: !hir.properties().is_utf8(),
        excluded: separator.into_iter().chain(BRACES.into_iter().filter(|_| bans_braces)).map(char::from).collect(),
        run,
        length,
        variants: values.into_iter().map(variant).collect(),
        type_name,
    }
}

fn run(hir: &Hir) -> Option<Run> {
    let (class, min, max) = match hir.kind() {
        HirKind::Repetition(repeat) => (repeat.sub.kind(), repeat.min, repeat.max),
        single => (single, 1, Some(1)),
    };
    let HirKind::Class(Class::Bytes(class)) = class else { return None };
    let ranges: Vec<_> = class.iter().map(|range| [range.start(), range.end()].map(char::from)).collect();
    let is_plain = ranges.len() <= 6 && ranges.iter().flatten().all(char::is_ascii_graphic);
    is_plain.then(|| Run { is_digits: ranges == [['0', '9']], ranges, min, max })
}
