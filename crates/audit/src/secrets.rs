//! Finds credentials and personal data in key names.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use keyward_schema::{BuiltIn, Matcher, Param, Pattern};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::tokens::{base64_spans, is_token_byte, looks_random, random_part};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// A phone number or an email address.
    Personal,
    Credential,
}

const CREDENTIAL_WORDS: &str = "pass(?:word|wd|phrase)?|pwd|secret|credentials?|(?:api|access|private|secret)[-_]?key";
const PASSWORD_IN_CHINESE: &str = r"\xe5\xaf\x86\xe7\xa0\x81";
const PHONE_WORDS: [&str; 7] = ["otp", "phone", "mobile", "sms", "tel", "msisdn", "whatsapp"];

/// Words that follow `password` in names that are about one but don't hold one.
const HARMLESS: [&str; 58] = [
    "attempt", "auth", "by", "cache", "captcha", "change", "check", "code", "config", "count", "data", "email", "err",
    "expir", "fail", "forgot", "hash", "history", "id", "index", "info", "input", "key", "last", "length", "limit",
    "list", "lock", "login", "manager", "map", "max", "meta", "min", "name", "otp", "policy", "quota", "rate",
    "recover", "reset", "retr", "rotat", "rule", "salt", "scope", "set", "sms", "status", "store", "time", "token",
    "tries", "updat", "usage", "user", "verif", "wrong",
];

/// Digits in a phone number that has no `+`.
const MIN_UNMARKED_PHONE: usize = 9;

/// JSON web tokens, and the keys of AWS, Stripe, OpenAI and Anthropic, GitHub, GitLab, Slack and Google.
const WELL_KNOWN_FORMS: [&str; 8] = [
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"A[KS]IA[0-9A-Z]{16}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"sk-(?:(?:proj|ant-api[0-9]+)-[\w-]{40,}|[0-9A-Za-z]{48,})",
    r"gh[pousr]_[0-9A-Za-z]{36,}|github_pat_\w{20,}",
    r"glpat-[\w-]{20,}",
    r"xox[abprs]-[0-9]+-[\w-]{10,}",
    r"AIzaSy[\w-]{33}",
];

const ANNOUNCED: usize = 0;
const WELL_KNOWN: usize = 1;
const URL_PASSWORD: usize = 2;
const EMAIL: usize = 3;

fn over_bytes() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

fn compile(patterns: &[impl AsRef<str>]) -> Regex {
    let mut builder = Regex::builder();
    builder.syntax(over_bytes());
    builder.configure(Regex::config().utf8_empty(false).dfa(false).auto_prefilter(false));
    builder.build_many(patterns).expect("the expressions are valid")
}

/// In the order of the constants above.
fn expressions() -> [String; 5] {
    [
        format!(
            r#"(?i:(?:{CREDENTIAL_WORDS}|{PASSWORD_IN_CHINESE})(?:["']? ?[:=] ?["']?|%3D|[-_|.])|(?:token|pw|auth)=|bearer[ :]|authorization[:=] ?basic )"#
        ),
        WELL_KNOWN_FORMS.join("|"),
        r"://[^/:@]*:(?:[^0-9/]|[0-9]+[^0-9/:?])[^ ]*@|://[^/:@]*:[0-9]+@".into(),
        r"(?:@|%40)[A-Za-z0-9\x80-\xff-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z\x80-\xff]{2,}".into(),
        format!(r"\+[0-9]{{7,}}|[0-9]{{{MIN_UNMARKED_PHONE},}}"),
    ]
}

static SECRETS: LazyLock<Regex> = LazyLock::new(|| compile(&expressions()));

/// Passes every name that [`find`] finds something in, and few others. It takes many names much faster.
#[derive(Clone, Default)]
pub struct Sieve(Option<Matcher>);

impl Sieve {
    /// Calls `found` with the index of each name that needs a closer look.
    pub fn find_all(&mut self, names: &[&[u8]], mut found: impl FnMut(usize)) {
        if !names.is_empty() {
            self.0.get_or_insert_with(Self::compile).find_all(names, |index, _| found(index));
        }
    }

    fn compile() -> Matcher {
        let [others @ .., digits] = expressions();
        let whole = format!("(?s).*(?:(?:{}).*|(?:{digits})(?:[^0-9A-Za-z].*)?)", others.join("|"));
        Matcher::of_expressions([syntax::parse_with(&whole, &over_bytes()).expect("the expression is valid")])
    }
}

/// Long random strings, values that a word calls a token, and numbers as long as a phone's.
static SUSPECTS: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        &format!(r"(?i:{CREDENTIAL_WORDS}|token|sessions?|sess|sid|otp|code|ticket)[-_:=/|.]+[^:/|]+"),
        r"[0-9]{10,}|\+?\(?[0-9]{2,4}\)?[- .][0-9]{3,4}[- .][0-9]{4}",
    ])
});

pub fn mentions_credential(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    ["pass", "pw", "secret", "credential", "key", "token=", "auth=", "bearer"]
        .iter()
        .any(|word| text.contains_str(word))
        || text.contains_str("密码")
}

/// No shorter name of this pattern can expose anything, so those need no search. `None` if no name can.
pub fn shortest_exposing(pattern: &Pattern) -> Option<usize> {
    let is = |param: &Param, kinds: &[BuiltIn]| kinds.iter().any(|&kind| param.kind.is(kind));
    let open = || pattern.params().filter(|param| !is(param, &[BuiltIn::Uuid, BuiltIn::Date, BuiltIn::Ip]));
    let outline = pattern.build(|_| b"0");
    if mentions_credential(&outline) || outline.find_byteset(b"+@%").is_some() || worst(&outline).is_some() {
        Some(0)
    } else if open().next().is_none() {
        None
    } else if open().all(|param| is(param, &[BuiltIn::Int, BuiltIn::Hex])) {
        Some(outline.len() + MIN_UNMARKED_PHONE - 1)
    } else {
        Some(0)
    }
}

pub fn mentions_phone(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = text.split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| {
        PHONE_WORDS
            .iter()
            .any(|known| word.starts_with_str(known) && (known.len() > 3 || word.len() == 3 || *known == "sms"))
    })
}

pub fn worst(name: &[u8]) -> Option<Exposure> {
    matches(name).map(|(_, exposure)| exposure).max()
}

/// What `secret-in-name` reports.
pub fn find(name: &[u8]) -> Vec<(Range<usize>, Exposure)> {
    matches(name).collect()
}

fn matches(name: &[u8]) -> impl Iterator<Item = (Range<usize>, Exposure)> {
    SECRETS.find_iter(name).filter_map(|found| {
        let span = found.range();
        let starts_word = span.start == 0 || !name[span.start - 1].is_ascii_alphanumeric();
        match found.pattern().as_usize() {
            ANNOUNCED => announced_value(name, span).map(|value| (value, Exposure::Credential)),
            WELL_KNOWN => starts_word.then_some((span, Exposure::Credential)),
            URL_PASSWORD => Some((span.start + 3..span.end - 1, Exposure::Credential)),
            EMAIL => {
                let is_local =
                    |byte: &&u8| byte.is_ascii_alphanumeric() || b"._%+'-".contains(byte) || !byte.is_ascii();
                let local = name[..span.start].iter().rev().take_while(is_local).count();
                (local > 0 && is_domain(&name[span.clone()]))
                    .then_some((span.start - local..span.end, Exposure::Personal))
            }
            _ => is_phone(name, span.clone()).then_some((span, Exposure::Personal)),
        }
    })
}

/// The credential after a word such as `password`, if what follows is one.
fn announced_value(name: &[u8], announcement: Range<usize>) -> Option<Range<usize>> {
    let (before, word) = (&name[..announcement.start], &name[announcement.clone()]);
    let rest = &name[announcement.end..];
    let value = &rest[..rest.find_byteset(b":&|\"'").unwrap_or(rest.len())];
    // Not the end of `bypass`, nor the middle of a random id.
    let is_camel_case =
        matches!((before.last(), word), (Some(b'a'..=b'z'), [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..]));
    let run_before = &before[before.len() - before.iter().rev().take_while(|&&byte| is_token_byte(byte)).count()..];
    let is_joined = word.ends_with(b"_") || word.ends_with(b"-");
    if (before.last().is_some_and(u8::is_ascii_alphanumeric) && !is_camel_case && word.is_ascii())
        || looks_random(run_before)
        || (is_joined
            && value.len() + run_before.len() >= 16
            && !run_before.iter().all(|byte| !byte.is_ascii_digit() && !byte.is_ascii_uppercase()))
        || (is_joined && run_before.is_empty() && looks_random(value) && word.len() <= 5)
    {
        return None;
    }
    let lowercase = value.to_ascii_lowercase();
    let first_word = lowercase.split(|byte| b"_-./".contains(byte)).next().unwrap_or_default();
    let is_about_password = word.to_ascii_lowercase().starts_with(b"pw")
        || word.get(4).is_some_and(|byte| b"wWpP".contains(byte))
        || !word.is_ascii();
    let is_credential = if word.find_byteset(b"= \"'%").is_some() {
        !value.is_empty() && ![&b"true"[..], b"false", b"null"].contains(&&lowercase[..])
    } else if value.len() < 4 {
        false
    } else if first_word.iter().all(u8::is_ascii_digit) {
        // `user:password:1001` is likelier an id, unless the name has said whose it is already.
        let has_owner = before.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@');
        first_word.len() == value.len() && (value.starts_with(b"12345") || (has_owner && is_about_password))
    } else if first_word.iter().all(u8::is_ascii_alphabetic) && !looks_random(value) {
        // A plain word mostly goes on with the name, as in `password_strength` or `secret:question`.
        let is_harmless = HARMLESS.iter().any(|word| first_word.starts_with_str(word))
            || ["ed", "ing", "ion", "ength"].iter().any(|ending| first_word.ends_with_str(ending));
        is_about_password && !is_joined && value.len() == rest.len() && !is_harmless
    } else {
        first_word.len() >= 6 || first_word.len() < value.len() && looks_random(value)
    };
    is_credential.then_some(announcement.end..announcement.end + value.len())
}

/// Not the `@2x.png` of an image, or the `@18.2.0.tgz` of a package.
fn is_domain(after_name: &[u8]) -> bool {
    const FILES: [&str; 16] = [
        "png", "jpg", "jpeg", "gif", "webp", "svg", "avif", "js", "mjs", "css", "json", "tgz", "gz", "zip", "html",
        "map",
    ];
    let is_file_ending = |label: &[u8]| FILES.iter().any(|ending| label.eq_ignore_ascii_case(ending.as_bytes()));
    after_name.split(|&byte| byte == b'.').skip(1).any(|label| !is_file_ending(label) && !label[0].is_ascii_digit())
}

/// Ids and timestamps are digits too, so it takes a `+`, a telling word, or the form of a Chinese mobile number.
fn is_phone(name: &[u8], span: Range<usize>) -> bool {
    let digits = name[span.clone()].strip_prefix(b"+").unwrap_or(&name[span.clone()]);
    let is_chinese_mobile =
        matches!(digits.strip_prefix(b"86").unwrap_or(digits), [b'1', b'3'..=b'9', rest @ ..] if rest.len() == 9);
    let in_longer_id = || {
        let is_id_byte = |byte: &&u8| byte.is_ascii_hexdigit() || **byte == b'-';
        let before = name[..span.start].iter().rev().take_while(is_id_byte).count();
        name.get(span.end).is_some_and(u8::is_ascii_alphanumeric)
            || before + span.len() + name[span.end..].iter().take_while(is_id_byte).count() >= 24
    };
    let is_announced = || {
        let is_time = matches!((digits, digits.len()), ([b'1', b'5'..=b'9', ..], 10 | 13));
        !is_time && mentions_phone(&name[..span.start])
    };
    digits.len() <= 15 && (digits.len() < span.len() || is_chinese_mobile || is_announced()) && !in_longer_id()
}

/// What to hide in a name that no schema explains. It errs on the side of hiding.
pub fn suspects(name: &[u8]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = matches(name).map(|(span, _)| span).collect();
    spans.extend(SUSPECTS.find_iter(name).filter_map(|found| match found.pattern().as_usize() {
        1 => {
            let text = &name[found.range()];
            let value = text.rfind_byteset(b":=/|").or(text.find_byteset(b"-_."))? + 1;
            (text.len() - value >= 4 && text[value..].iter().any(u8::is_ascii_digit))
                .then_some(found.start() + value..found.end())
        }
        _ => Some(found.range()),
    }));
    spans.extend(base64_spans(name));
    let mut start = 0;
    for run in name.split(|byte| !is_token_byte(*byte)) {
        let is_number = run.len() >= 7 && run.iter().all(u8::is_ascii_digit);
        if is_number && mentions_phone(name) {
            spans.push(start..start + run.len());
        } else if let Some(offset) = random_part(run) {
            spans.push(start + offset..start + run.len());
        }
        start += run.len() + 1;
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str) -> Vec<&str> {
        find(name.as_bytes()).into_iter().map(|(span, _)| &name[span]).collect()
    }

    #[test]
    fn finds_what_is_exposed() {
        for (name, secret) in [
            ("user:7:password:123456", "123456"),
            ("login:admin:PWD:hunter", "hunter"),
            ("auth:admin:pass:S3cr3tPw:x", "S3cr3tPw"),
            (r#"q:{"password":"hunter3"}"#, "hunter3"),
            ("q:password%3Dhunter4", "hunter4"),
            ("用户:密码:mima1234", "mima1234"),
            ("mail:erin@例子.中国", "erin@例子.中国"),
            ("mysql://root:p@ss/w0rd@db/x", "root:p@ss/w0rd"),
            ("q?api_key=abc&x=1", "abc"),
            ("db_password_S3cret!", "S3cret!"),
            ("pool:redis://app:hunter2@db", "app:hunter2"),
            ("rate:AKIAIOSFODNN7EXAMPLE", "AKIAIOSFODNN7EXAMPLE"),
            ("code:13800138000", "13800138000"),
            ("otp:+4915112345678", "+4915112345678"),
            ("sms:4155550123", "4155550123"),
            ("user:a.b@example.com:cart", "a.b@example.com"),
        ] {
            assert_eq!(found(name), [secret]);
            let mut is_passed = false;
            Sieve::default().find_all(&[name.as_bytes()], |_| is_passed = true);
            assert!(is_passed, "{name}");
        }
    }

    #[test]
    fn leaves_ordinary_names_alone() {
        for name in [
            "password:reset:42",
            "user:42:password",
            "user:password:1001",
            "password_strength:42",
            "order:20241103001",
            "event:1700000000000",
            "hotel:123456789",
            "job:0b1c2d3e-0000-4000-8000-a13800138000",
            "task-0123456789abcdefghijklmn",
            "celery@worker1",
            "session:aUj9pWd-ROMZk3Jx9aQzLm0PwTt7Yb",
            "session:XgGTq3-pwd_ho9CC7vk3Jx9aQzLm0P",
            "search:bypass=true",
            "list:oauth=google",
            "password:strength:42",
            "user:42:pwd:modified",
            "user:42:secret:question",
            "api_key:tier:gold",
            "page:/forgot-password/step2",
            "product:victorias-secret-2024-sale",
            "img:logo@2x.png",
            "npm:react@18.2.0.tgz",
            "page:http://localhost:8080/u/@ann",
            "sms:sent:1700000000",
        ] {
            assert_eq!(found(name), [] as [&str; 0], "{name}");
        }
    }
}
