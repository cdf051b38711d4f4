//! One line of MONITOR's feed: `+1700000000.123456 [0 127.0.0.1:5000] "SET" "a \"b\xff" "v"`.

use std::ops::Range;

/// It borrows from the feed, so no value is ever copied.
pub struct Line<'l> {
    /// By the server's clock.
    pub micros: u64,
    pub db: u32,
    /// A client's address, `unix:PATH` or `lua`.
    pub origin: &'l [u8],
    text: &'l [u8],
    words: &'l [Range<usize>],
}

impl<'l> Line<'l> {
    /// `text` is without its line ending, and `words` is scratch space.
    #[inline]
    pub fn parse(text: &'l [u8], words: &'l mut Vec<Range<usize>>) -> Option<Self> {
        let (seconds, rest) = number_before(b'.', text.strip_prefix(b"+")?)?;
        let (micros, rest) = number_before(b' ', rest)?;
        let (db, rest) = number_before(b' ', rest.strip_prefix(b"[")?)?;
        let first_quote = memchr::memchr_iter(b'"', rest).find(|&at| rest[..at].ends_with(b"] "))?;
        let (origin, text) = (&rest[..first_quote - 2], &rest[first_quote..]);
        words.clear();
        let mut start = 1;
        loop {
            let end = start + closing_quote(&text[start..])?;
            words.push(start..end);
            match text[end + 1..] {
                [] => break,
                [b' ', b'"', ..] => start = end + 3,
                _ => return None,
            }
        }
        let micros = seconds.checked_mul(1_000_000)?.checked_add(micros)?;
        Some(Self { micros, db: db.try_into().ok()?, origin, text, words })
    }

    /// The command's name counts too.
    pub fn word_count(&self) -> usize {
        self.words.len()
    }

    /// As it was printed, escapes and all. Empty past the last.
    #[inline]
    pub fn word(&self, index: usize) -> &'l [u8] {
        self.words.get(index).map_or(&[], |range| &self.text[range.clone()])
    }

    /// How many bytes the client sent for this word.
    pub fn word_len(&self, index: usize) -> u64 {
        unescaped_len(self.word(index))
    }

    /// How many bytes the client sent for all words.
    #[inline]
    pub fn request_bytes(&self) -> u64 {
        // Each word has two quotes, and a space parts it from the next.
        (unescaped_len(self.text) + 1).saturating_sub(3 * self.words.len() as u64)
    }

    /// The word as a whole number.
    pub fn number(&self, index: usize) -> Option<i64> {
        str::from_utf8(self.word(index)).ok()?.parse().ok()
    }

    #[inline]
    pub fn has(&self, index: usize, keyword: &str) -> bool {
        self.word(index).eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// As the client sent it.
    #[inline]
    pub fn bytes<'b>(&'b self, index: usize, scratch: &'b mut Vec<u8>) -> &'b [u8] {
        let word = self.word(index);
        if memchr::memchr(b'\\', word).is_none() {
            return word;
        }
        scratch.clear();
        let mut bytes = word.iter().copied();
        while let Some(byte) = bytes.next() {
            scratch.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
                None => byte,
                Some(b'n') => b'\n',
                Some(b'r') => b'\r',
                Some(b't') => b'\t',
                Some(b'a') => 7,
                Some(b'b') => 8,
                Some(b'x') => {
                    let digits = bytes.by_ref().take(2).filter_map(|digit| char::from(digit).to_digit(16));
                    digits.fold(0, |value, digit| value << 4 | digit as u8)
                }
                Some(quoted) => quoted,
            });
        }
        scratch
    }
}

#[inline]
fn unescaped_len(mut text: &[u8]) -> u64 {
    let mut len = 0;
    while let Some(at) = memchr::memchr(b'\\', text) {
        len += at + 1;
        text = text.get(at + if text.get(at + 1) == Some(&b'x') { 4 } else { 2 }..).unwrap_or_default();
    }
    (len + text.len()) as u64
}

#[inline]
fn number_before(end: u8, text: &[u8]) -> Option<(u64, &[u8])> {
    let mut number = 0;
    for (at, &byte) in text.iter().enumerate().take(19) {
        if !byte.is_ascii_digit() {
            return (byte == end && at > 0).then(|| (number, &text[at + 1..]));
        }
        number = number * 10 + u64::from(byte - b'0');
    }
    None
}

/// The first quote that follows an even number of backslashes.
#[inline]
fn closing_quote(text: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'"', text)
        .find(|&at| text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_read_back_whatever_their_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ranges, mut scratch) = (Vec::new(), Vec::new());
        for origin in ["lua", "[::1]:5000", "unix:/run/a \"b\"/s"].repeat(1000) {
            let word = |_| (0..random.usize(..6)).map(|_| *random.choice(b"\"\\ ]xn\n\r\t\0\xff").unwrap()).collect();
            let words: Vec<Vec<u8>> = (0..4).map(word).collect();
            let quoted: String = words.iter().map(|word| format!(" \"{}\"", word.escape_ascii())).collect();
            let text = format!("+12.000034 [5 {origin}]{quoted}");
            let line = Line::parse(text.as_bytes(), &mut ranges).unwrap();
            assert_eq!((line.micros, line.db, line.origin, line.word_count()), (12_000_034, 5, origin.as_bytes(), 4));
            (0..4).for_each(|index| assert_eq!(line.bytes(index, &mut scratch), words[index]));
            assert_eq!(line.request_bytes(), words.concat().len() as u64);
        }
    }

    #[test]
    fn a_line_that_is_cut_short_is_refused() {
        let text = br#"+1.5 [0 lua] "a\"b""#;
        assert!((0..text.len()).all(|length| Line::parse(&text[..length], &mut Vec::new()).is_none()));
    }
}
