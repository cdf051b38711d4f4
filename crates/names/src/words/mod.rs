//! The words in a name, however they are joined, and which of them are everyday words.
//!
//! `common.txt` lists words that programs put in key names, and `people.txt` frequent given names and Chinese family
//! names. A word is in at most one of them.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use foldhash::HashSet;
use keyward_schema::Pattern;

use crate::java;

/// No listed word is longer, even with an ending.
const MAX_WORD: usize = 24;
/// Shorter words turn up by chance inside a random string.
const MIN_WORD_IN_COMPOUND: usize = 4;

type List = LazyLock<HashSet<&'static [u8]>>;

static COMMON: List = LazyLock::new(|| include_bytes!("common.txt").fields().collect());
static PEOPLE: List = LazyLock::new(|| include_bytes!("people.txt").fields().collect());

/// `userCache:HTML_v2` gives `user`, `cache`, `html` and `v2`.
pub fn of_text(text: &[u8]) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for character in text.chars() {
        if !character.is_alphanumeric() || (character.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphanumeric()) {
            // The lower case of `İ` ends in a combining dot, which no parameter's name may hold.
            word.extend(character.to_lowercase().filter(|lower| lower.is_alphanumeric()));
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The words of the literals that the application's author wrote.
pub fn of_pattern(pattern: &Pattern) -> Vec<String> {
    java::own_part(pattern).literals().flat_map(of_text).collect()
}

/// Where the runs of letters are, split at changes of case: `HTMLPage2x` has `HTML`, `Page` and `x`. Any byte outside
/// ASCII counts as a letter.
pub fn spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let starts_word = move |at: usize| {
        let (before, here) = (text[at - 1], text[at]);
        let starts_capitalised = before.is_ascii_lowercase() || text.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        before.is_ascii() != here.is_ascii() || (here.is_ascii_uppercase() && starts_capitalised)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].iter().position(is_letter)?;
        end = (start + 1..text.len()).find(|&at| !is_letter(&text[at]) || starts_word(at)).unwrap_or(text.len());
        Some(start..end)
    })
}

/// Calls `read` with the word in lower case, without allocating. `None` if it is too long to be on any list.
pub fn with_lowercase<T>(word: &[u8], read: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let mut buffer = [0; MAX_WORD];
    let lower = buffer.get_mut(..word.len())?;
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    Some(read(lower))
}

/// Whether it is a frequent name of people.
pub fn is_personal_name(word: &[u8]) -> bool {
    with_lowercase(word, |word| PEOPLE.contains(word)) == Some(true)
}

/// Whether it is an everyday word of key names, a form of one such as `retried`, or several run together.
pub fn is_common(word: &[u8]) -> bool {
    with_lowercase(word, |word| !PEOPLE.contains(word) && is_compound(word)) == Some(true)
}

/// Whether every word in the text is [common](is_common).
pub fn are_common(text: &[u8]) -> bool {
    spans(text).all(|span| is_common(&text[span]))
}

/// Whether common words make up at least half of these letters, which is beyond chance for a random string.
pub fn is_mostly_common(letters: &[u8]) -> bool {
    let (mut at, mut covered) = (0, 0);
    while at < letters.len() {
        let mut lengths = (MIN_WORD_IN_COMPOUND..=MAX_WORD.min(letters.len() - at)).rev();
        let is_word = |length: &usize| with_lowercase(&letters[at..at + length], |word| COMMON.contains(word));
        let length = lengths.find(|length| is_word(length) == Some(true)).unwrap_or(0);
        covered += length;
        at += length.max(1);
    }
    covered * 2 >= letters.len()
}

fn is_compound(word: &[u8]) -> bool {
    let splits_at = |at: usize| COMMON.contains(&word[..at]) && is_compound(&word[at..]);
    is_inflected(word)
        || ["un", "re"]
            .iter()
            .filter_map(|start| word.strip_prefix(start.as_bytes()))
            .any(|rest| rest.len() > 3 && is_inflected(rest))
        || (3..word.len().saturating_sub(2)).any(splits_at)
}

/// Whether it is a listed word, with or without an English ending.
fn is_inflected(word: &[u8]) -> bool {
    let is_stem = |stem: &[u8]| match stem {
        [] | [_] | [_, _] => false,
        _ if COMMON.contains(stem) || COMMON.contains(&[stem, b"e"].concat()[..]) => true,
        [start @ .., b'i'] => COMMON.contains(&[start, b"y"].concat()[..]),
        [.., doubled, last] => doubled == last && COMMON.contains(&stem[..stem.len() - 1]),
    };
    let endings = ["es", "ed", "er", "ers", "ing", "ings", "ly"];
    COMMON.contains(word)
        || word.strip_suffix(b"s").is_some_and(|singular| COMMON.contains(singular))
        || endings.iter().filter_map(|ending| word.strip_suffix(ending.as_bytes())).any(is_stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_everyday_words_from_others() {
        for text in ["feature_flags", "HTMLPage2", "categories", "unacked", "stopped", "userprofiles", "v2"] {
            assert!(are_common(text.as_bytes()), "{text}");
        }
        for text in ["alice", "user-okonkwo", "zhangsan", "张三", "xkqp"] {
            assert!(!are_common(text.as_bytes()), "{text}");
        }
        assert!(COMMON.is_disjoint(&PEOPLE));
    }
}
