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

/// How many ids may stand between the word and its credential, as the user's does in `password:1001:hunter2`.
const MAX_IDS_BETWEEN: usize = 3;

/// `span` is the word with the mark after it. Gives the credential's.
pub fn value(name: &[u8], span: Range<usize>) -> Option<Range<usize>> {
    let (word, mark) = (&name[span.clone()], name[span.end - 1]);
    let at = |start: usize| {
        let rest = &name[start..];
        let value = &rest[..rest.find_byteset(b":&|\"'").unwrap_or(rest.len())];
        Announcement {
            before: &name[..span.start],
            word,
            value,
            ends_name: value.len() == rest.len(),
            follows_id: false,
        }
    };
    if at(span.end).is_by_chance() {
        return None;
    }
    let (mut start, mut found) = (span.end, None::<Range<usize>>);
    for ids in 0..=MAX_IDS_BETWEEN {
        let announcement = Announcement { follows_id: ids > 0, ..at(start) };
        let Announcement { value, .. } = announcement;
        if announcement.has_credential() {
            // What looked like the credential may have been its owner's id, so the next value is judged too.
            found = Some(found.map_or(start, |first| first.start)..start + value.len());
        }
        let id = &value[..value.find_byte(mark).unwrap_or(value.len())];
        let goes_on = name.get(start + id.len()).is_some_and(|&next| next == mark || b":|".contains(&next));
        if !goes_on || !announcement.may_be_owner(id) {
            break;
        }
        start += id.len() + 1;
    }
    found
}

struct Announcement<'n> {
    before: &'n [u8],
    word: &'n [u8],
    value: &'n [u8],
    ends_name: bool,
    /// Whether an id stands between the word and the value.
    follows_id: bool,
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

    /// Whether this text after the word could say whose credential follows: an id, or after `password` a user name.
    fn may_be_owner(&self, text: &[u8]) -> bool {
        let is_id = text.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@');
        let is_user_name = || self.says_password() && !self.is_joined() && !is_harmless(&text.to_ascii_lowercase());
        !self.is_assignment() && !text.is_empty() && (is_id || is_user_name())
    }

    fn is_assignment(&self) -> bool {
        self.word.find_byteset(b"= \"'%").is_some()
    }

    fn has_credential(&self) -> bool {
        let Self { before, value, ends_name, follows_id, .. } = *self;
        let lowercase = value.to_ascii_lowercase();
        let first_word = lowercase.split(|byte| b"_-./".contains(byte)).next().unwrap_or_default();
        if self.is_assignment() {
            !value.is_empty() && ![&b"true"[..], b"false", b"null"].contains(&&lowercase[..])
        } else if value.len() < 4 {
            false
        } else if first_word.iter().all(u8::is_ascii_digit) {
            // `user:password:1001` is likelier an id, unless the name has said whose it is already.
            let has_owner = follows_id || before.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@');
            first_word.len() == value.len() && (value.starts_with(b"12345") || (has_owner && self.says_password()))
        } else if first_word.iter().all(u8::is_ascii_alphabetic) && !looks_random(value) {
            // A plain word mostly goes on with the name, as in `password_strength` or `secret:question`.
            self.says_password() && !self.is_joined() && ends_name && !is_harmless(first_word)
        } else {
            first_word.len() >= 6 || first_word.len() < value.len() && looks_random(value)
        }
    }
}

/// Whether a word in lower case says what the key is about, as in `password:history` or `password:changed`.
pub fn is_harmless(word: &[u8]) -> bool {
    names_attribute(word) || ["ed", "ing", "ion", "ength"].iter().any(|ending| word.ends_with_str(ending))
}

/// Whether a word in lower case starts like one of the few that are known to follow `password` harmlessly.
pub fn names_attribute(word: &[u8]) -> bool {
    HARMLESS.iter().any(|harmless| word.starts_with_str(harmless))
}
