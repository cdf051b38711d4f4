//! Finds the values that have punctuation of their own, before a name is split at its punctuation.

use std::net::IpAddr;
use std::ops::Range;

use bstr::ByteSlice;
use keyward_names::secrets::{self, Exposure};
use keyward_names::{java, tokens};
use keyward_schema::{BuiltIn, Kinds};

use super::values::{Class, Values};
use super::vocabulary;

/// Hidden letters of this length are a token, and fewer a word.
const MIN_TOKEN: usize = 16;

/// In order, and not overlapping. The `sensitive` and `hidden` parts are among them, whatever they look like.
pub fn find(
    name: &[u8],
    sensitive: &[Range<usize>],
    hidden: &[Range<usize>],
    kinds: &Kinds,
) -> Vec<(Range<usize>, Values)> {
    let mut spans: Vec<(Range<usize>, Class)> =
        binary(name, kinds.separator()).map(|span| (span, Class::Rest)).into_iter().collect();
    let mut at = 0;
    while at < name.len() {
        let starts_word = at == 0 || !name[at - 1].is_ascii_alphanumeric();
        let found = if starts_word { compound(name, at, kinds) } else { None };
        // A uuid is unmistakable even when it is glued to a word.
        match found.or_else(|| is_uuid(&name[at..]).then_some((36, Class::Uuid))) {
            Some((length, class)) => {
                // A name that is a URL or a path keeps its start, or its pattern would have no fixed text at all.
                let starts = ["http://", "https://", "/"].into_iter().filter(|_| at == 0 && class == Class::Rest);
                let kept = starts.filter(|start| name.starts_with_str(start)).map(str::len).sum::<usize>();
                spans.extend((kept < length).then_some((at + kept..at + length, class)));
                at += length;
            }
            None => at += 1,
        }
    }
    spans.extend(tokens::base64_spans(name).map(|span| (span, Class::Token)));
    spans.extend(java::simple_key(name).map(|span| (span, Class::Arguments)));
    spans.extend(hidden.iter().map(|span| {
        let is_word = span.len() < MIN_TOKEN && !name[span.clone()].iter().any(u8::is_ascii_digit);
        (span.clone(), if is_word { Class::Word } else { Class::Token })
    }));
    let mut exposed = secrets::find(name);
    exposed.extend(sensitive.iter().map(|span| (span.clone(), Exposure::Personal)));
    spans.extend(exposed.iter().map(|(span, exposure)| {
        let is = |kind| *exposure == Exposure::Personal && kinds.built_in(kind).accepts(&name[span.clone()]);
        let class =
            [(BuiltIn::Phone, Class::Phone), (BuiltIn::Email, Class::Email)].into_iter().find(|&(kind, _)| is(kind));
        (span.clone(), class.map_or(Class::Token, |(_, class)| class))
    }));
    spans.sort_by_key(|(span, _)| (span.start, !span.end));
    spans.dedup_by(|(next, _), (kept, class)| {
        if next.start < kept.end && next.end > kept.end {
            (kept.end, *class) = (next.end, Class::Rest);
        }
        next.start < kept.end
    });
    exposed.sort_by_key(|(span, _)| span.start);
    let with_values = spans.into_iter().map(|(span, class)| {
        let mut values = Values::one(class, &name[span.clone()]);
        let inside = exposed[exposed.partition_point(|(secret, _)| secret.start < span.start)..].iter();
        let inside = inside.take_while(|(secret, _)| secret.start < span.end);
        values.exposure = inside.map(|&(_, exposure)| exposure).max();
        values.is_hidden = hidden.iter().any(|hidden| secrets::overlap(hidden, &span));
        (span, values)
    });
    with_values.collect()
}

fn is_uuid(text: &[u8]) -> bool {
    let fits = |(index, byte): (usize, &u8)| {
        if [8, 13, 18, 23].contains(&index) { *byte == b'-' } else { byte.is_ascii_hexdigit() }
    };
    text.len() >= 36 && text[8] == b'-' && text[..36].iter().enumerate().all(fits)
}

/// The length and class of a date, address, path, URL or time zone that starts at `at`.
fn compound(name: &[u8], at: usize, kinds: &Kinds) -> Option<(usize, Class)> {
    let text = &name[at..];
    let separator = kinds.separator();
    let segment_end = |from: usize| text[from..].find_byte(separator).map_or(text.len(), |length| from + length);
    if text.starts_with(b"http://") || text.starts_with(b"https://") {
        // A colon in the host is a port; one in the path is likelier to end the URL.
        let path = text[8.min(text.len())..].find_byte(b'/').filter(|_| separator == b':');
        return Some((path.map_or(text.len(), |path| segment_end(8 + path)), Class::Rest));
    }
    if text[0] == b'/' && separator != b'/' && (at == 0 || [separator, b' ', b'='].contains(&name[at - 1])) {
        return Some((segment_end(0), Class::Rest));
    }
    if text.get(4) == Some(&b'-')
        && text.get(..10).is_some_and(|date| is_date(date, kinds))
        && !text.get(10).is_some_and(u8::is_ascii_digit)
    {
        let is_time =
            text.get(10..14).is_some_and(|next| b"T ".contains(&next[0]) && next[1..3].iter().all(u8::is_ascii_digit));
        let time = text[11.min(text.len())..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit() || b":.+Z".contains(byte))
            .count();
        let length = text[..(11 + time).min(text.len())].trim_end_with(|c| c == ':' || c == '.').len();
        return Some(if is_time { (length, Class::Time) } else { (10, Class::DashedDate) });
    }
    let ip = ip_length(text).filter(|&length| kinds.built_in(BuiltIn::Ip).accepts(&text[..length]));
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|&byte| byte == separator || byte == b',');
    let number = number_length(text)
        .filter(|&length| is_edge(name[..at].last()) && is_edge(text.get(length)) && separator != b'.');
    ip.map(|length| (length, Class::Ip))
        .or(number.map(|length| (length, Class::Number)))
        .or_else(|| vocabulary::time_zone_length(text).map(|length| (length, Class::Word)))
}

/// Of a number with a sign or a fraction.
fn number_length(text: &[u8]) -> Option<usize> {
    let digits = |from: usize| text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let sign = usize::from(text[0] == b'-');
    let whole = sign + digits(sign);
    let fraction = if text.get(whole) == Some(&b'.') { digits(whole + 1) } else { 0 };
    (whole > sign && sign + fraction > 0).then_some(whole + fraction + fraction.min(1))
}

pub fn is_date(text: &[u8], kinds: &Kinds) -> bool {
    (text.starts_with(b"20") || text.starts_with(b"19")) && kinds.built_in(BuiltIn::Date).accepts(text)
}

/// Colons also part segments, so an IPv6 address has to start as real ones do.
fn ip_length(text: &[u8]) -> Option<usize> {
    let may_be_v4 = text[0].is_ascii_digit() && text[..text.len().min(4)].contains(&b'.');
    let may_be_v6 = matches!(text, [b'2' | b'f', _, _, _, b':', ..]) || text.starts_with(b"::ffff:");
    if !may_be_v4 && !may_be_v6 {
        return None;
    }
    let run = text.iter().take(45).take_while(|byte| byte.is_ascii_hexdigit() || b":.".contains(byte)).count();
    let ends_here = |&length: &usize| !text.get(length).is_some_and(u8::is_ascii_alphanumeric);
    (3..=run)
        .rev()
        .filter(ends_here)
        .find(|&length| text[..length].to_str().is_ok_and(|text| text.parse::<IpAddr>().is_ok()))
}

/// In a name that is not text, from the segment where that starts to where text clearly resumes.
fn binary(name: &[u8], separator: u8) -> Option<Range<usize>> {
    str::from_utf8(name).err()?;
    let is_odd = |byte: &u8| !byte.is_ascii_graphic();
    let (first, last) = (name.iter().position(is_odd)?, name.iter().rposition(is_odd)?);
    let is_plain = |text: &[u8]| {
        text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || *byte == separator)
    };
    let start =
        name[..first].rfind_byte(separator).filter(|&at| at > 1 && is_plain(&name[..at])).map_or(0, |at| at + 1);
    let resumes = name.len() - last > 5 && is_plain(&name[last + 1..]);
    Some(start..if resumes { last + 1 } else { name.len() })
}
