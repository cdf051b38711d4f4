//! What might be a secret or name a person, though it is not sure enough to report.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex_automata::meta::Regex;

use super::personal::mentions_phone;
use super::{compile, context, matches};
use crate::tokens::{base64_spans, is_token_byte, random_part};
use crate::{java, words};

/// Forms that are suspect wherever they stand.
static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        // A uuid.
        r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        // A number as long as a phone's, a card's or a national id's. A Chinese id may end in X.
        r"[0-9]{17}[Xx]|[0-9]{10,}",
        // A card, in groups.
        r"[0-9]{4}(?:[- ][0-9]{4,6}){2,3}(?:[- ][0-9]{1,3})?",
        // The national ids of the US, Brazil, and Korea and the Nordic countries.
        r"[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}|[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}|[0-9]{6}-(?:[0-9]{7}|[0-9]{4})",
        // A phone number, in groups.
        r"\+?\(?[0-9]{2,4}\)?[- .][0-9]{3,4}[- .][0-9]{4}",
    ])
});

/// What to hide in a name, whatever a schema says of it. It errs on the side of hiding.
pub fn suspects(name: &[u8]) -> Vec<Range<usize>> {
    let offset = java::text_start(name);
    let text = &name[offset..];
    let mut spans = suspects_in(text);
    if has_full_width(text) {
        let (narrow, places) = narrowed(text);
        spans.extend(suspects_in(&narrow).into_iter().map(|span| places[span.start]..places[span.end]));
    }
    spans.into_iter().map(|span| span.start + offset..span.end + offset).collect()
}

/// Whether the text has a full-width digit, letter or mark, as Chinese input methods type them.
pub fn has_full_width(text: &[u8]) -> bool {
    !text.is_ascii() && text.chars().any(|character| narrow_form(character).is_some())
}

fn narrow_form(character: char) -> Option<u8> {
    ('！'..='～').contains(&character).then(|| (character as u32 - '！' as u32) as u8 + b'!')
}

/// The text with ASCII in place of its full-width forms, and where each of its bytes and its end were before.
fn narrowed(text: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut narrow, mut places) = (Vec::new(), Vec::new());
    for (start, end, character) in text.char_indices() {
        let ascii = narrow_form(character);
        let bytes = if ascii.is_some() { ascii.as_slice() } else { &text[start..end] };
        narrow.extend(bytes);
        places.extend(start..start + bytes.len());
    }
    places.push(text.len());
    (narrow, places)
}

fn suspects_in(name: &[u8]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = matches(name).map(|(span, _)| span).collect();
    spans.extend(FORMS.find_iter(name).map(|found| found.range()));
    spans.extend(context::suspects(name));
    spans.extend(base64_spans(name));
    spans.extend(mixed_tokens(name));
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

/// Long runs of letters and digits that are not mostly words, however well they happen to read.
fn mixed_tokens(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let runs = context::pieces(name, 0, |byte| !byte.is_ascii_alphanumeric());
    runs.filter(|span| {
        let run = &name[span.clone()];
        run.len() >= context::MIN_LETTER_TOKEN && run.iter().any(u8::is_ascii_digit) && !words::is_mostly_common(run)
    })
}
