//! Whether what follows a word such as `password` is one.

use std::ops::Range;

use bstr::ByteSlice;

use crate::tokens::{is_token_byte, looks_random};

/// Words that follow `password` in names that are about one but don't hold one.
const HARMLESS: [&str; 58] = [
    "attempt", "auth", "by", "cache", "captcha", "change", "check", "code", "config", "count", "data", "email", "err",
    "expir", "fail", "forgot", "hash", "history", "id", "index", "info", "input", "key", "last", "length", "limit",
    "list", "lock", "login", "manager", "map", "max", "meta", "min", "name", "otp", "policy", "quota", "rate",
    "recover", "reset", "retr", "rotat", "rule", "salt", "scope", "set", "sms", "status", "store", "time", "token",
    "tries", "updat", "usage", "user", "verif", "wrong",
];

/// `span` is the word with the mark after it. Gives the credential's.
pub fn value(name: &[u8], span: Range<usize>) -> Option<Range<usize>> {
    let rest = &name[span.end..];
    let value = &rest[..rest.find_byteset(b":&|\"'").unwrap_or(rest.len())];
    let announcement = Announcement {
        before: &name[..span.start],
        word: &name[span.clone()],
        value,
        ends_name: value.len() == rest.len(),
    };
    (!announcement.is_by_chance() && announcement.has_credential()).then_some(span.end..span.end + value.len())
}

struct Announcement<'n> {
    before: &'n [u8],
    word: &'n [u8],
    value: &'n [u8],
    ends_name: bool,
}

impl Announcement<'_> {
    /// `-` and `_` also join words, and occur in random ids.
    fn is_joined(&self) -> bool {
        self.word.ends_with(b"_") || self.word.ends_with(b"-")
    }

    /// The end of `bypass`, or the middle of a random id.
    fn is_by_chance(&self) -> bool {
        let Self { before, word, value, .. } = *self;
        let is_camel_case =
            matches!((before.last(), word), (Some(b'a'..=b'z'), [b'A'..=b'Z', b'a'..=b'z', b'a'..=b'z', ..]));
        let ends_a_word = before.last().is_some_and(u8::is_ascii_alphanumeric) && !is_camel_case && word.is_ascii();
        let lead = &before[before.len() - before.iter().rev().take_while(|&&byte| is_token_byte(byte)).count()..];
        let is_inside_id = value.len() + lead.len() >= 16
            && lead.iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let starts_id = lead.is_empty() && word.len() <= 5 && looks_random(value);
        ends_a_word || looks_random(lead) || (self.is_joined() && (is_inside_id || starts_id))
    }

    /// `password`, `passwd`, `passphrase`, `pwd` or the Chinese word; not `pass`, `secret` or `api_key`.
    fn says_password(&self) -> bool {
        let word = self.word.to_ascii_lowercase();
        word.starts_with(b"pw") || word.get(4).is_some_and(|byte| b"wp".contains(byte)) || !word.is_ascii()
    }

    fn has_credential(&self) -> bool {
        let Self { before, word, value, ends_name } = *self;
        let lowercase = value.to_ascii_lowercase();
        let first_word = lowercase.split(|byte| b"_-./".contains(byte)).next().unwrap_or_default();
        let is_assignment = word.find_byteset(b"= \"'%").is_some();
        if is_assignment {
            !value.is_empty() && ![&b"true"[..], b"false", b"null"].contains(&&lowercase[..])
        } else if value.len() < 4 {
            false
        } else if first_word.iter().all(u8::is_ascii_digit) {
            // `user:password:1001` is likelier an id, unless the name has said whose it is already.
            let has_owner = before.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@');
            first_word.len() == value.len() && (value.starts_with(b"12345") || (has_owner && self.says_password()))
        } else if first_word.iter().all(u8::is_ascii_alphabetic) && !looks_random(value) {
            // A plain word mostly goes on with the name, as in `password_strength` or `secret:question`.
            let is_harmless = HARMLESS.iter().any(|word| first_word.starts_with_str(word))
                || ["ed", "ing", "ion", "ength"].iter().any(|ending| first_word.ends_with_str(ending));
            self.says_password() && !self.is_joined() && ends_name && !is_harmless
        } else {
            first_word.len() >= 6 || first_word.len() < value.len() && looks_random(value)
        }
    }
}
