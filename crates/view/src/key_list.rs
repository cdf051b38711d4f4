//! The output of `keys`: exact names, a record at a time, with no allocation for any of them.

use std::io::Write;

use base64::Engine;
use bstr::{ByteSlice, ByteVec};
use keyward_core::{Encoding, Key, ValueType};

/// The form of a list of keys.
#[derive(Clone, Copy)]
pub enum Form {
    /// A name to a line. One that a line can't hold plainly is quoted, as redis-cli would.
    Text,
    /// A JSON object to a line, with the key's type, deadline, size and family.
    JsonLines,
    /// The bytes of each name, then a NUL.
    Nul,
}

/// The error for a name with a NUL byte in a list whose names end in one.
#[derive(Debug)]
pub struct NulInName;

impl Form {
    /// Appends one key to a list in this form.
    pub fn write(self, out: &mut Vec<u8>, key: &Key<'_>, family: Option<&str>) -> Result<(), NulInName> {
        match self {
            Self::Text => write_text(out, key.name),
            Self::JsonLines => write_json(out, key, family),
            // The reader would take it for two names, and might delete both.
            Self::Nul if key.name.contains(&0) => return Err(NulInName),
            Self::Nul => out.extend_from_slice(key.name),
        }
        out.push(if matches!(self, Self::Nul) { 0 } else { b'\n' });
        Ok(())
    }
}

/// Written without an early exit, so that it compiles to vector instructions.
#[inline]
fn is_plain(name: &[u8]) -> bool {
    name.iter().fold(true, |plain, &byte| {
        plain & (b'!'..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\') & (byte != b'\'')
    })
}

fn write_text(out: &mut Vec<u8>, name: &[u8]) {
    let is_shown = |c: char| {
        !c.is_ascii() && c != char::REPLACEMENT_CHARACTER && !c.is_whitespace() && keyward_core::text::is_printable(c)
    };
    if !name.is_empty()
        && (is_plain(name) || name.chars().all(|c| is_shown(c) || (c.is_ascii() && is_plain(&[c as u8]))))
    {
        return out.extend_from_slice(name);
    }
    out.push(b'"');
    for (start, end, character) in name.char_indices() {
        match is_shown(character) || character == '\'' {
            true => out.extend_from_slice(&name[start..end]),
            false => out.extend(name[start..end].escape_ascii()),
        }
    }
    out.push(b'"');
}

/// The name that [`Form::Text`] prints as `text`, if it prints it in quotes.
///
/// Nothing else is decoded: `"user:1"` stays a name with quotes, as JSON serialisers write them.
pub fn unquote(text: &[u8]) -> Option<Vec<u8>> {
    let inner = str::from_utf8(text).ok()?.strip_prefix('"')?.strip_suffix('"')?;
    // Every quote inside follows its own backslash, and the library does not know that escape.
    let name = Vec::unescape_bytes(inner.replace("\\\"", "\\x22"));
    let mut printed = Vec::new();
    write_text(&mut printed, &name);
    (printed == text).then_some(name)
}

fn write_json(out: &mut Vec<u8>, key: &Key<'_>, family: Option<&str>) {
    write_number(out, b"{\"db\":", Some(key.db));
    match (!is_plain(key.name)).then(|| str::from_utf8(key.name)) {
        None => write_plain(out, b",\"key\":", Some(key.name)),
        Some(Ok(name)) => write_string(out, b",\"key\":", Some(name)),
        Some(Err(_)) => _ = write!(out, ",\"key_b64\":\"{}\"", base64::prelude::BASE64_STANDARD.encode(key.name)),
    }
    write_plain(out, b",\"type\":", (key.value_type != ValueType::Unknown).then(|| key.value_type.as_str().as_bytes()));
    write_plain(out, b",\"encoding\":", (key.encoding != Encoding::Unknown).then(|| key.encoding.as_str().as_bytes()));
    write_number(out, b",\"expire_at_ms\":", key.expire_at_ms);
    write_number(out, b",\"len\":", key.len);
    write_number(out, b",\"memory\":", key.memory);
    write_string(out, b",\"family\":", family);
    if key.idle_seconds.is_some() {
        write_number(out, b",\"idle_seconds\":", key.idle_seconds);
    }
    if key.frequency.is_some() {
        write_number(out, b",\"frequency\":", key.frequency);
    }
    out.push(b'}');
}

#[inline(always)]
fn write_number(out: &mut Vec<u8>, label: &[u8], number: Option<impl itoa::Integer>) {
    out.extend_from_slice(label);
    match number {
        Some(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        None => out.extend_from_slice(b"null"),
    }
}

#[inline(always)]
fn write_string(out: &mut Vec<u8>, label: &[u8], text: Option<&str>) {
    if text.is_none_or(|text| is_plain(text.as_bytes())) {
        return write_plain(out, label, text.map(str::as_bytes));
    }
    out.extend_from_slice(label);
    serde_json::to_writer(out, &text).expect("writing to memory can't fail");
}

/// For text that needs no escaping.
#[inline(always)]
fn write_plain(out: &mut Vec<u8>, label: &[u8], text: Option<&[u8]>) {
    out.extend_from_slice(label);
    let Some(text) = text else { return out.extend_from_slice(b"null") };
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_name_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let pieces: [&[u8]; 11] =
                [b"a", b"x2", b"\"", b"\\", b"'", b" ", b"\n", b"\0", b"\xac", b"n", "键".as_bytes()];
            let name: Vec<u8> = (0..random.u8(..6)).flat_map(|_| pieces[random.usize(..11)]).copied().collect();
            let mut printed = Vec::new();
            write_text(&mut printed, &name);
            assert_eq!(unquote(&printed).unwrap_or(printed).as_bstr(), name.as_bstr());
        }
        assert_eq!(unquote(b"\"user:1\""), None);
    }
}
