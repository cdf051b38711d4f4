//! Tells random strings from words.

use std::ops::Range;

use bstr::ByteSlice;

/// Tokens in standard base64, whose `/` and `=` would otherwise pass for punctuation.
pub fn base64_spans(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next_start = 0;
    name.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte)).filter_map(move |run| {
        let (start, end) = (next_start, next_start + run.len());
        next_start = end + 1;
        let padding = name[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
        let has_word = || {
            run.split(|&byte| byte == b'/')
                .any(|piece| piece.len() >= 4 && !piece.iter().any(u8::is_ascii_uppercase) && piece.len() < run.len())
        };
        let is_punctuated = run.contains(&b'/') || (padding > 0 && (run.len() + padding) % 4 == 0);
        (run.len() >= 20 && is_punctuated && looks_random(run) && !has_word()).then_some(start..end + padding)
    })
}

/// Whether the byte may be part of a random token.
pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-+".contains(&byte)
}

/// Where a random string starts in a run of token bytes, after any plain words that lead it.
pub fn random_part(run: &[u8]) -> Option<usize> {
    let is_plain = |word: &&[u8]| (3..16).contains(&word.len()) && word.iter().all(u8::is_ascii_lowercase);
    let start: usize = run.split(|byte| b"_-".contains(byte)).take_while(is_plain).map(|word| word.len() + 1).sum();
    let rest = run.get(start..)?;
    let is_hex = rest.iter().all(u8::is_ascii_hexdigit) && !rest.iter().all(u8::is_ascii_digit);
    (rest.len() >= 16 && (is_hex || looks_random(rest))).then_some(start)
}

/// Words keep to one sort of character and have vowels; random strings don't.
pub fn looks_random(text: &[u8]) -> bool {
    let mut oddities = 0;
    let mut consonants = 0;
    for (index, pair) in text.windows(2).enumerate() {
        let starts_word = match text[index + 1..] {
            [_, b'a'..=b'z', b'a'..=b'z', ..] => true,
            _ => ["Id", "By", "To", "Of", "In", "On", "At", "Is", "V1", "V2"]
                .iter()
                .any(|word| text[index + 1..].starts_with_str(word)),
        };
        oddities += usize::from(match (pair[0], pair[1]) {
            (b'a'..=b'z', b'A'..=b'Z') => !starts_word,
            (b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z') | (b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9') => true,
            (b'A'..=b'Z', b'a'..=b'z') => index > 0 && text[index - 1].is_ascii_uppercase(),
            _ => false,
        });
        let is_consonant = pair[1].is_ascii_alphabetic() && !b"aeiouy".contains(&pair[1].to_ascii_lowercase());
        consonants = if is_consonant { consonants + 1 } else { 0 };
        oddities += usize::from(consonants >= 5);
    }
    oddities >= 3 + text.len() / 24
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_not_random() {
        for word in ["getUserProfileByIdV2", "waiting-children", "UPPER_CASE_SETTING", "oauth2_refresh_tokens"] {
            assert!(!looks_random(word.as_bytes()), "{word}");
        }
        assert!(looks_random(b"k3Jx9-aQz_Lm0PwTt7Yb"));
    }
}
