//! Kinds: the sets of values that a parameter can take.

use std::sync::{Arc, LazyLock, OnceLock};

use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind, Look, Repetition};

use crate::Automaton;

pub(crate) const TOO_COMPLEX: &str = "it is too complex: it needs more than the limit of 16,000 states";
const MAX_REGEX_LENGTH: usize = 1000;
const MONTH: &str = "(?:0[1-9]|1[0-2])";
const DAY: &str = "(?:0[1-9]|[12][0-9]|3[01])";

/// The kinds of parameter that every schema has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    /// Any bytes but the separator. A parameter that names no kind has this one.
    Segment,
    /// A whole number in decimal digits.
    Int,
    /// Hexadecimal digits.
    Hex,
    /// A UUID.
    Uuid,
    /// A calendar date.
    Date,
    /// A phone number, which reports mask.
    Phone,
    /// An email address, which reports mask.
    Email,
    /// An IPv4 or IPv6 address.
    Ip,
    /// Any bytes, the separator too.
    Any,
}

impl BuiltIn {
    /// Every built-in kind.
    pub const ALL: [Self; 9] =
        [Self::Segment, Self::Int, Self::Hex, Self::Uuid, Self::Date, Self::Phone, Self::Email, Self::Ip, Self::Any];

    /// Its name in a schema.
    pub fn name(self) -> &'static str {
        match self {
            Self::Segment => "segment",
            Self::Int => "int",
            Self::Hex => "hex",
            Self::Uuid => "uuid",
            Self::Date => "date",
            Self::Phone => "phone",
            Self::Email => "email",
            Self::Ip => "ip",
            Self::Any => "any",
        }
    }

    /// The definition of the kind, as a regular expression over bytes.
    pub fn regex(self, separator: u8) -> String {
        match self {
            Self::Segment => format!(r"[^\x{separator:02x}]+"),
            Self::Int => "[0-9]+".into(),
            Self::Hex => "[0-9a-fA-F]+".into(),
            Self::Uuid => "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}".into(),
            Self::Date => format!("[0-9]{{4}}(?:{MONTH}{DAY}|-{MONTH}-{DAY})"),
            Self::Phone => r"\+?[0-9]{7,15}".into(),
            Self::Email => r"[A-Za-z0-9._%+'\x80-\xff-]+@[A-Za-z0-9\x80-\xff-]+(?:\.[A-Za-z0-9\x80-\xff-]+)+".into(),
            Self::Ip => ip_regex(),
            Self::Any => r"[\x00-\xff]+".into(),
        }
    }
}

/// One of the two ways in which a `date` may be written. Each is a kind too, so that a family can keep to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateSpelling {
    /// `yyyymmdd`, as in `20270102`.
    Compact,
    /// `yyyy-mm-dd`, as in `2027-01-02`.
    Dashed,
}

impl DateSpelling {
    /// Both spellings.
    pub const ALL: [Self; 2] = [Self::Compact, Self::Dashed];

    /// The kind with only this spelling. A kind of the same name under `[kinds]` hides it.
    pub fn kind(self) -> &'static Arc<Kind> {
        static KINDS: LazyLock<[Arc<Kind>; 2]> = LazyLock::new(|| {
            let kind =
                |dash| Kind::regex(&format!("yyyy{dash}mm{dash}dd"), &format!("[0-9]{{4}}{dash}{MONTH}{dash}{DAY}"));
            ["", "-"].map(|dash| Arc::new(kind(dash).expect("the regex is valid")))
        });
        &KINDS[self as usize]
    }

    /// The spelling that this kind stands for, if any.
    pub fn of(kind: &Kind) -> Option<Self> {
        Self::ALL.into_iter().find(|spelling| std::ptr::eq(&**spelling.kind(), kind))
    }
}

fn ip_regex() -> String {
    const OCTET: &str = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    const GROUP: &str = "[0-9a-fA-F]{1,4}";
    let v4 = format!(r"{OCTET}(?:\.{OCTET}){{3}}");
    let up_to = |groups: usize| format!("(?:{GROUP}(?::{GROUP}){{0,{}}})?", groups - 1);
    let mut forms = vec![format!("(?:::(?:[fF]{{4}}:)?)?{v4}"), format!("{GROUP}(?::{GROUP}){{7}}")];
    forms.push(format!("::{}", up_to(7)));
    forms.extend((1..7).map(|before| format!("(?:{GROUP}:){{{before}}}:{}", up_to(7 - before))));
    forms.push(format!("(?:{GROUP}:){{7}}:"));
    forms.join("|")
}

/// How a kind is defined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KindDef {
    /// It is one that every schema has.
    BuiltIn(BuiltIn),
    /// By a list of its values.
    Values(Vec<String>),
    /// As the user wrote it; [`Kind::hir`] is what it means.
    Regex(String),
}

/// A named set of values that a pattern's parameter may take.
#[derive(Debug)]
pub struct Kind {
    name: String,
    def: KindDef,
    hir: Hir,
    automaton: OnceLock<Automaton>,
}

impl Kind {
    fn built_in(kind: BuiltIn, separator: u8) -> Self {
        let hir = parse_regex(&kind.regex(separator)).expect("built-in kinds are valid");
        Self { name: kind.name().into(), def: KindDef::BuiltIn(kind), hir, automaton: OnceLock::new() }
    }

    /// A kind with just these values. The error says why they can't be one.
    pub fn values(name: &str, values: Vec<String>) -> Result<Self, String> {
        if values.is_empty() {
            return Err("the list has no values".into());
        }
        let hir = Hir::alternation(values.iter().map(|value| Hir::literal(value.as_bytes())).collect());
        Self::custom(name, KindDef::Values(values), hir)
    }

    /// A kind whose values match this expression as a whole. The error says why it can't be one.
    pub fn regex(name: &str, source: &str) -> Result<Self, String> {
        if source.len() > MAX_REGEX_LENGTH {
            return Err(format!("the regex is longer than the limit of {MAX_REGEX_LENGTH} bytes"));
        }
        Self::custom(name, KindDef::Regex(source.into()), parse_regex(source)?)
    }

    fn custom(name: &str, def: KindDef, hir: Hir) -> Result<Self, String> {
        match hir.properties().minimum_len() {
            None => return Err("no value can match it".into()),
            Some(0) => return Err("it allows an empty value, and a parameter is at least one byte".into()),
            Some(_) => {}
        }
        let automaton = Automaton::new(&hir).ok_or(TOO_COMPLEX)?;
        Ok(Self { name: name.into(), def, hir, automaton: automaton.into() })
    }

    /// What patterns call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How it is defined.
    pub fn def(&self) -> &KindDef {
        &self.def
    }

    /// Whether it is this built-in kind.
    pub fn is(&self, kind: BuiltIn) -> bool {
        self.def == KindDef::BuiltIn(kind)
    }

    /// The language over bytes, with no anchors or groups.
    pub fn hir(&self) -> &Hir {
        &self.hir
    }

    /// The automaton that accepts its values.
    pub fn automaton(&self) -> &Automaton {
        self.automaton.get_or_init(|| Automaton::new(&self.hir).expect("built-in kinds are small"))
    }

    /// Whether this is one of its values.
    pub fn accepts(&self, value: &[u8]) -> bool {
        self.automaton().accepts(value)
    }

    /// Whether every value of `other` is also one of ours.
    pub fn contains(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.automaton().contains(other.automaton())
    }
}

/// Classes such as `\d` and `.` are about bytes, unless the expression itself speaks of Unicode.
fn parse_regex(source: &str) -> Result<Hir, String> {
    let unicode = !source.is_ascii() || [r"\p", r"\P", r"\u"].iter().any(|escape| source.contains(escape));
    let mut parser = ParserBuilder::new().utf8(false).unicode(unicode).dot_matches_new_line(true).build();
    let hir = parser.parse(source).map_err(|error| match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })?;
    plain(&hir, true, true)
}

/// Drops groups, and the anchors that people write at either end out of habit.
fn plain(hir: &Hir, at_start: bool, at_end: bool) -> Result<Hir, String> {
    Ok(match hir.kind() {
        HirKind::Look(Look::Start) if at_start => Hir::empty(),
        HirKind::Look(Look::End) if at_end => Hir::empty(),
        HirKind::Look(_) => return Err("anchors and word boundaries can't stand inside a kind".into()),
        HirKind::Capture(group) => plain(&group.sub, at_start, at_end)?,
        HirKind::Repetition(repeat) => {
            Hir::repetition(Repetition { greedy: true, sub: Box::new(plain(&repeat.sub, false, false)?), ..*repeat })
        }
        HirKind::Alternation(options) => {
            Hir::alternation(options.iter().map(|option| plain(option, at_start, at_end)).collect::<Result<_, _>>()?)
        }
        HirKind::Concat(items) => Hir::concat(
            (items.iter().enumerate())
                .map(|(i, item)| plain(item, at_start && i == 0, at_end && i + 1 == items.len()))
                .collect::<Result<_, _>>()?,
        ),
        _ => hir.clone(),
    })
}

/// The kinds that a pattern can name: the built-in ones and those under `[kinds]`.
#[derive(Clone, Debug)]
pub struct Kinds {
    separator: u8,
    all: Vec<Arc<Kind>>,
}

impl Kinds {
    /// Only the built-in kinds, for names with this separator.
    pub fn new(separator: u8) -> Self {
        // All but one are the same everywhere, and sharing them means that each automaton is built once.
        static SHARED: LazyLock<[Arc<Kind>; 9]> =
            LazyLock::new(|| BuiltIn::ALL.map(|kind| Arc::new(Kind::built_in(kind, b':'))));
        let mut all = SHARED.to_vec();
        if separator != b':' {
            all[BuiltIn::Segment as usize] = Arc::new(Kind::built_in(BuiltIn::Segment, separator));
        }
        Self { separator, all }
    }

    /// The byte between the segments of a name.
    pub fn separator(&self) -> u8 {
        self.separator
    }

    /// One of the built-in kinds.
    pub fn built_in(&self, kind: BuiltIn) -> Arc<Kind> {
        self.all[kind as usize].clone()
    }

    /// The kind with this name.
    pub fn get(&self, name: &str) -> Option<&Arc<Kind>> {
        self.all.iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
    }

    /// Adds a kind, so that patterns can name it.
    pub fn add(&mut self, kind: impl Into<Arc<Kind>>) -> Arc<Kind> {
        self.all.push(kind.into());
        self.all[self.all.len() - 1].clone()
    }

    /// Every kind, the built-in ones too.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Kind>> {
        self.all.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_kinds_take_their_values_only() {
        let kinds = Kinds::new(b':');
        let cases: [(&str, &[&str], &[&str]); 6] = [
            ("segment", &["a", "a b\n", "键"], &["", "a:b"]),
            ("date", &["20241103", "2024-11-03"], &["20241303", "2024-1103"]),
            ("phone", &["+4912345678", "1234567"], &["123456", "1234567890123456"]),
            ("email", &["a.b+c@example.com"], &["a@b", "a:b@example.com"]),
            ("ip", &["10.0.0.1", "::1", "2001:db8::", "2001:db8::7:1", "::ffff:10.0.0.1"], &["1.2.3.256", "1:2:3"]),
            ("any", &["a:b"], &[""]),
        ];
        for (name, good, bad) in cases {
            let kind = kinds.get(name).unwrap();
            assert!(good.iter().all(|value| kind.accepts(value.as_bytes())), "{name}");
            assert!(!bad.iter().any(|value| kind.accepts(value.as_bytes())), "{name}");
        }
    }

    #[test]
    fn containment_follows_the_values() {
        let kinds = Kinds::new(b':');
        let contains = |a: &str, b: &str| kinds.get(a).unwrap().contains(kinds.get(b).unwrap());
        assert!(contains("hex", "int") && contains("segment", "uuid") && contains("any", "ip"));
        assert!(!contains("int", "hex") && !contains("int", "date") && !contains("segment", "ip"));
        assert!(kinds.get("int").unwrap().contains(&Kind::regex("n", r"^\d{11}$").unwrap()));
    }

    #[test]
    fn unusable_regexes_are_refused() {
        for source in ["a*", "(", r"a\bb", "(a|b)*a(a|b){20}", "a^b"] {
            assert!(Kind::regex("k", source).is_err(), "{source}");
        }
        assert!(Kind::regex("k", r"\p{Han}+").unwrap().accepts("键盘".as_bytes()));
    }
}
