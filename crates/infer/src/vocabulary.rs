//! Words that are values wherever they appear. These are facts of the world, not names from any library.

use bstr::ByteSlice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vocabulary {
    Country,
    Locale,
    Method,
    Unit,
    Currency,
    Flag,
    Version,
}

/// Common country and language codes, less those that are likelier to be short words: `id`, `ip`, `db`.
const CODES: &str = "ae ar at au be br ca ch cl cn co cz da de dk eg en es eu fi fr gb gr hk hu ie il in it ja jp ko kr mx \
                     my ng nl no nz ph pl pt ro ru sa se sg sv th tr tw ua uk us vi vn za zh";
const METHODS: &str = "GET HEAD POST PUT PATCH DELETE OPTIONS";
const UNITS: &str = "second minute hour day week month year seconds minutes hours days";
const CURRENCIES: &str = "USD EUR GBP JPY CNY CHF CAD AUD INR BRL KRW HKD SGD";
const ZONE_AREAS: [&str; 9] =
    ["Africa/", "America/", "Asia/", "Atlantic/", "Australia/", "Etc/", "Europe/", "Indian/", "Pacific/"];

impl Vocabulary {
    pub fn of(word: &[u8]) -> Option<Self> {
        let is_in = |list: &str, word: &[u8]| list.as_bytes().fields().any(|known| known.eq_ignore_ascii_case(word));
        match word {
            _ if word.len() > 7 => None,
            [b'v' | b'V', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                Some(Self::Version)
            }
            [_, _] if is_in(CODES, word) => Some(Self::Country),
            [a, b, b'-' | b'_', c, d] if is_in(CODES, &[*a, *b]) && is_in(CODES, &[*c, *d]) => Some(Self::Locale),
            _ if is_in(METHODS, word) && word[0].is_ascii_uppercase() => Some(Self::Method),
            _ if is_in(UNITS, word) => Some(Self::Unit),
            _ if is_in("true false null none", word) => Some(Self::Flag),
            _ if is_in(CURRENCIES, word) => Some(Self::Currency),
            _ => None,
        }
    }

    /// How many of its words, going on alike, make a parameter. A few versions are formats, each a family of its own.
    pub fn enough(self) -> usize {
        if self == Self::Version { 5 } else { 2 }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Country => "country",
            Self::Locale => "locale",
            Self::Method => "method",
            Self::Unit => "unit",
            Self::Currency => "currency",
            Self::Flag => "flag",
            Self::Version => "version",
        }
    }
}

pub fn time_zone_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"UTC") && !text.get(3).is_some_and(u8::is_ascii_alphanumeric) {
        return Some(3);
    }
    let area = ZONE_AREAS.iter().find(|area| text.starts_with(area.as_bytes()))?.len();
    Some(area + text[area..].iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count())
}
