//! What might be a secret or name a person, though it is not sure enough to report.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::personal::mentions_phone;
use super::{MIN_MARKED_PHONE, Narrowed, compile, context, matches};
use crate::tokens::{base64_spans, is_token_byte, random_part};
use crate::{java, words};

/// Forms that are suspect wherever they stand.
static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    compile(&[
        // A uuid.
        r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
        // A number as long as a phone's, a card's or a national id's. A Chinese id may end in X.
        r"[0-9]{17}[Xx]|[0-9]{10,}",
        // A Chinese id, in groups.
        r"[0-9]{6}[- ][0-9]{8}[- ][0-9]{3}[0-9Xx]",
        // A card, in groups.
        r"[0-9]{4}(?:[- ][0-9]{4,6}){2,3}(?:[- ][0-9]{1,3})?",
        // The national ids of the US, Brazil, and Korea and the Nordic countries.
        r"[0-9]{3}[- ][0-9]{2}[- ][0-9]{4}|[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}|[0-9]{6}-(?:[0-9]{7}|[0-9]{4})",
        // A phone number, in groups.
        r"(?:\+[0-9]{1,3}[- .]|\+)?\(?[0-9]{2,4}\)?[- .][0-9]{3,4}[- .][0-9]{4}",
    ])
});

/// What to hide in a name, whatever a schema says of it. It errs on the side of hiding.
pub fn suspects(name: &[u8]) -> Vec<Range<usize>> {
    let offset = java::text_start(name);
    let mut spans = suspects_in(&name[offset..]);
    spans.iter_mut().for_each(|span| *span = span.start + offset..span.end + offset);
    if let Some(narrowed) = Narrowed::of(name) {
        spans.extend(suspects_in(&narrowed.text).into_iter().map(|span| narrowed.in_name(span)));
    }
    spans
}

fn suspects_in(name: &[u8]) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = matches(name).map(|(span, _)| span).collect();
    spans.extend(FORMS.find_iter(name).map(|found| found.range()));
    spans.extend(context::suspects(name));
    spans.extend(base64_spans(name));
    spans.extend(mixed_tokens(name));
    if mentions_phone(name) {
        spans.extend(grouped_numbers(name));
    }
    let mut start = 0;
    for run in name.split(|byte| !is_token_byte(*byte)) {
        spans.extend(random_part(run).map(|offset| start + offset..start + run.len()));
        start += run.len() + 1;
    }
    spans
}

/// Numbers with enough digits for a phone, however they are grouped. A date is none.
fn grouped_numbers(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    context::pieces(name, 0, |byte| !byte.is_ascii_digit() && !b"-_ .()".contains(&byte)).filter_map(|piece| {
        let is_digit = |at: &usize| name[*at].is_ascii_digit();
        let span = piece.clone().find(|at| is_digit(at) || name[*at] == b'(')?..piece.clone().rfind(is_digit)? + 1;
        (piece.filter(is_digit).count() >= MIN_MARKED_PHONE && !context::is_date(&name[span.clone()])).then_some(span)
    })
}

/// Long runs of letters and digits that are not mostly words, however well they happen to read.
fn mixed_tokens(name: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let runs = context::pieces(name, 0, |byte| !byte.is_ascii_alphanumeric());
    runs.filter(|span| {
        let run = &name[span.clone()];
        run.len() >= context::MIN_LETTER_TOKEN && run.iter().any(u8::is_ascii_digit) && !words::is_mostly_common(run)
    })
}
