//! What might be a secret, though it is not sure enough to report.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex_automata::meta::Regex;

use super::personal::mentions_phone;
use super::{CREDENTIAL_WORDS, compile, matches};
use crate::tokens::{base64_spans, is_token_byte, random_part};

/// Its place among the [`SUSPECTS`].
const CALLED_A_TOKEN: usize = 1;

/// Long random strings, values that a word calls a token, and numbers as long as a phone's.
static SUSPECTS: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        &format!(r"(?i:{CREDENTIAL_WORDS}|token|sessions?|sess|sid|otp|code|ticket)[-_:=/|.]+[^:/|]+"),
        r"[0-9]{10,}|\+?\(?[0-9]{2,4}\)?[- .][0-9]{3,4}[- .][0-9]{4}",
    ])
});

/// What to hide in a name that no schema explains. It errs on the side of hiding.
pub fn suspects(name: &[u8]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = matches(name).map(|(span, _)| span).collect();
    spans.extend(SUSPECTS.find_iter(name).filter_map(|found| match found.pattern().as_usize() {
        CALLED_A_TOKEN => {
            let text = &name[found.range()];
            let value = text.rfind_byteset(b":=/|").or(text.find_byteset(b"-_."))? + 1;
            (text.len() - value >= 4 && text[value..].iter().any(u8::is_ascii_digit))
                .then_some(found.start() + value..found.end())
        }
        _ => Some(found.range()),
    }));
    spans.extend(base64_spans(name));
    let (mut start, is_about_phones) = (0, mentions_phone(name));
    for run in name.split(|byte| !is_token_byte(*byte)) {
        let is_number = run.len() >= 7 && run.iter().all(u8::is_ascii_digit);
        if is_number && is_about_phones {
            spans.push(start..start + run.len());
        } else if let Some(offset) = random_part(run) {
            spans.push(start + offset..start + run.len());
        }
        start += run.len() + 1;
    }
    spans
}
