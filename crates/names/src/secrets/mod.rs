//! Finds credentials and personal data in key names.

mod announced;
mod context;
mod full_width;
mod personal;
mod prefilter;
mod sieve;
mod suspects;

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_automata::{Input, Match};

use crate::java;
pub use context::{grants_access, suspects as suspect_words};
use full_width::Narrowed;
pub use full_width::has_full_width;
pub use prefilter::{Prefilter, shortest_exposing};
pub use suspects::suspects;

/// What sort of secret a name holds. The graver sorts later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    /// A phone number or an email address.
    Personal,
    /// A password, a token or an API key.
    Credential,
}

/// What a name is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    /// Every sort of secret.
    All,
    /// Only phone numbers, which is much quicker. It is for a name that [`Prefilter`] has shown to hold no other sort.
    Phones,
}

impl Search {
    /// The secrets that it finds in a name.
    pub fn find(self, name: &[u8]) -> Vec<(Range<usize>, Exposure)> {
        match self {
            Self::All => find(name),
            Self::Phones => phones(name).map(|span| (span, Exposure::Personal)).collect(),
        }
    }

    /// The gravest of them.
    pub fn worst(self, name: &[u8]) -> Option<Exposure> {
        match self {
            Self::All => worst(name),
            Self::Phones => phones(name).next().map(|_| Exposure::Personal),
        }
    }
}

const CREDENTIAL_WORDS: &str = "pass(?:word|wd|phrase)?|pwd|secret|credentials?|(?:api|access|private|secret)[-_]?key";
const PASSWORD_IN_CHINESE: &str = r"\xe5\xaf\x86\xe7\xa0\x81";

/// How far to either side of a candidate is looked at. It keeps the time for a long name in proportion to its length.
const REACH: usize = 512;
const UNBOUNDED_SEARCHES: usize = 32;

/// Digits in a phone number that has a `+`, and in one that has none.
const MIN_MARKED_PHONE: usize = 7;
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
        format!(r"\+[0-9]{{{MIN_MARKED_PHONE},}}|[0-9]{{{MIN_UNMARKED_PHONE},}}"),
    ]
}

static SECRETS: LazyLock<Regex> = LazyLock::new(|| compile(&expressions()));

/// Whether the text has a word that may announce a credential, such as `password`.
pub fn mentions_credential(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    ["pass", "pw", "secret", "credential", "key", "token=", "auth=", "bearer"]
        .iter()
        .any(|word| text.contains_str(word))
        || text.contains_str("密码")
}

/// Whether a secret and a parameter share a byte.
pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The gravest secret in a name, if it has any.
pub fn worst(name: &[u8]) -> Option<Exposure> {
    find(name).into_iter().map(|(_, exposure)| exposure).max()
}

/// What `secret-in-name` reports.
pub fn find(name: &[u8]) -> Vec<(Range<usize>, Exposure)> {
    match Narrowed::of(name) {
        Some(narrowed) => matches(&narrowed.text).map(|(span, exposure)| (narrowed.in_name(span), exposure)).collect(),
        None => matches(name).collect(),
    }
}

fn matches(name: &[u8]) -> impl Iterator<Item = (Range<usize>, Exposure)> {
    // The length in a serialised name can be a letter, which would pass for part of the first word.
    let offset = java::text_start(name);
    let name = &name[offset..];
    candidates(name).filter_map(move |found| {
        let near = found.start().saturating_sub(REACH)..name.len().min(found.end() + REACH);
        let span = found.start() - near.start..found.end() - near.start;
        let (span, exposure) = confirm(found.pattern().as_usize(), &name[near.clone()], span)?;
        // What reaches the edge of what was looked at may go on beyond it.
        let start = if span.start == 0 { 0 } else { near.start + span.start };
        let end = if span.end == near.len() { name.len() } else { near.start + span.end };
        Some((offset + start..offset + end, exposure))
    })
}

/// What [`matches`] gives for a name in which only the last of the expressions matches.
fn phones(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let offset = java::text_start(name);
    let name = &name[offset..];
    long_numbers(name).filter_map(move |digits| {
        let is_marked = name[..digits.start].ends_with(b"+");
        let span = (is_marked || digits.len() >= MIN_UNMARKED_PHONE)
            .then(|| digits.start - usize::from(is_marked)..digits.end)?;
        let near = span.start.saturating_sub(REACH)..name.len().min(span.end + REACH);
        personal::is_phone(&name[near.clone()], span.start - near.start..span.end - near.start)
            .then(|| offset + span.start..offset + span.end)
    })
}

/// The runs of at least [`MIN_MARKED_PHONE`] digits.
fn long_numbers(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let (mut at, mut digits) = (0, 0);
    std::iter::from_fn(move || {
        // With no branch on a single byte, which in a random name can't be predicted.
        while digits < MIN_MARKED_PHONE {
            digits = (digits + 1) * usize::from(name.get(at)?.is_ascii_digit());
            at += 1;
        }
        let start = at - std::mem::take(&mut digits);
        at += name[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        Some(start..at)
    })
}

/// Each search may read far ahead for an ending that never comes, so only the first few are allowed to.
fn candidates(name: &[u8]) -> impl Iterator<Item = Match> {
    let (mut at, mut searches) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            searches += 1;
            let end = if searches <= UNBOUNDED_SEARCHES { name.len() } else { name.len().min(at + 2 * REACH) };
            let found = SECRETS.search(&Input::new(name).span(at..end));
            if end == name.len() || found.is_some_and(|found| found.start() < at + REACH) {
                return found.inspect(|found| at = found.end());
            }
            at += REACH;
        }
    })
}

fn confirm(expression: usize, name: &[u8], span: Range<usize>) -> Option<(Range<usize>, Exposure)> {
    let starts_word = span.start == 0 || !name[span.start - 1].is_ascii_alphanumeric();
    match expression {
        ANNOUNCED => announced::value(name, span).map(|value| (value, Exposure::Credential)),
        WELL_KNOWN => starts_word.then_some((span, Exposure::Credential)),
        URL_PASSWORD => Some((span.start + 3..span.end - 1, Exposure::Credential)),
        EMAIL => personal::email(name, span).map(|email| (email, Exposure::Personal)),
        _ => personal::is_phone(name, span.clone()).then_some((span, Exposure::Personal)),
    }
}

#[cfg(test)]
mod tests {
    use keyward_core::{Key, KeyBuffer, ValueType};

    use super::*;

    fn found(name: &str) -> Vec<&str> {
        find(name.as_bytes()).into_iter().map(|(span, _)| &name[span]).collect()
    }

    #[test]
    fn finds_what_is_exposed() {
        for (name, secret) in [
            ("user:7:password:123456", "123456"),
            ("user:password:1001:mysecretpassword123", "mysecretpassword123"),
            ("user:password:1002:hunter", "hunter"),
            ("pwd:7:0b1c2d3e-0000-4000-8000-00000000000a:hunter2", "0b1c2d3e-0000-4000-8000-00000000000a:hunter2"),
            ("password:ann:hunter2", "hunter2"),
            ("password_1001_hunter2", "hunter2"),
            ("secret:42:k3Jx9aQz", "k3Jx9aQz"),
            ("login:admin:PWD:hunter", "hunter"),
            ("auth:admin:pass:S3cr3tPw:x", "S3cr3tPw"),
            (r#"q:{"password":"hunter3"}"#, "hunter3"),
            ("q:password%3Dhunter4", "hunter4"),
            ("用户:密码:mima1234", "mima1234"),
            ("登录：密码：Woaini1314：x", "Woaini1314"),
            ("login:password＝hunter", "hunter"),
            ("用户:１３８１２３４５６７８", "１３８１２３４５６７８"),
            ("邮箱:wangwu＠126。com", "wangwu＠126。com"),
            ("电话:075582345678", "075582345678"),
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
            let mut keys = KeyBuffer::default();
            keys.push(&Key::named(name.as_bytes(), ValueType::String));
            let [(0, search)] = Prefilter::default().find_all(&keys, |_, _| true)[..] else { panic!("{name}") };
            assert_eq!(search.find(name.as_bytes()), find(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn the_search_that_the_prefilter_picks_finds_all_there_is() {
        let pieces = ["138", "00138000", "1234567", "86", "+", ":", "-", "sms", "a", "x", "@b", ".cn", "pwd:", " "];
        let pieces = [&pieces[..], &["pwd", "：", "１", "ｘ", "。cn", "—", "\u{3000}"]].concat();
        let (mut random, mut keys) = (fastrand::Rng::with_seed(1), KeyBuffer::default());
        for _ in 0..100_000 {
            let name: String = (0..random.u8(..9)).map(|_| *random.choice(&pieces).unwrap()).collect();
            keys.push(&Key::named(name.as_bytes(), ValueType::String));
        }
        let mut found = vec![Vec::new(); keys.len()];
        let searches = Prefilter::default().find_all(&keys, |_, _| true);
        searches.iter().for_each(|&(index, search)| found[index] = search.find(keys.key(index).name));
        for (key, found) in keys.keys().zip(&found) {
            assert_eq!(*found, find(key.name), "{}", key.name.escape_ascii());
        }
        assert!(
            searches.iter().filter(|(at, search)| *search == Search::Phones && !found[*at].is_empty()).count() > 100
        );
    }

    #[test]
    fn finds_what_is_far_into_a_long_name_and_all_of_a_long_secret() {
        for ids in [10, 1000, 1001] {
            let name = format!("ids:{}:by:ann@example.com:x", "2024110300123,".repeat(ids));
            assert_eq!(found(&name), ["ann@example.com"]);
        }
        let long = "x".repeat(20 * REACH);
        assert_eq!(found(&format!("q?token={long}")), [&long]);
        let token = format!("eyJhbGciOiJI.{long}.c2ln");
        assert_eq!(found(&format!("jwt:{token}:x")), [&token]);
    }

    #[test]
    fn a_search_late_in_a_crowded_name_reads_only_what_is_near() {
        let name = format!("{}://a:{}@", "123456789 ".repeat(UNBOUNDED_SEARCHES), "b".repeat(3 * REACH));
        assert_eq!(candidates(name.as_bytes()).count(), UNBOUNDED_SEARCHES);
        assert_eq!(found(&format!("sms:{}:4155550123", "x".repeat(REACH))), [] as [&str; 0]);
    }

    #[test]
    fn leaves_ordinary_names_alone() {
        for name in [
            "password:reset:42",
            "user:42:password",
            "user:password:1001",
            "password_strength:42",
            "用户：42：密码：history",
            "user:password:1001:history",
            "password:reset:42:1700000000",
            "api_key:42:2024-11-03",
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
