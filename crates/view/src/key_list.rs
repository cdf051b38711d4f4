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

/// Writes a list of keys.
pub struct KeyList {
    form: Form,
    /// The JSON that many keys share: for each pair of a type and an encoding, and for each group.
    kinds: Vec<Vec<u8>>,
    families: Vec<Vec<u8>>,
}

impl KeyList {
    /// A list for the keys of one selection.
    pub fn new(form: Form) -> Self {
        Self { form, kinds: Vec::new(), families: Vec::new() }
    }

    /// Appends one key. Its `group` is a small number and the family's name, if it has one, which that number stands for.
    pub fn write(&mut self, out: &mut Vec<u8>, key: &Key<'_>, group: (usize, Option<&str>)) -> Result<(), NulInName> {
        let name = key.name;
        match self.form {
            Form::Text => write_text(out, name),
            Form::JsonLines => self.write_json(out, key, group),
            // The reader would take it for two names, and might delete both.
            Form::Nul if name.contains(&0) => return Err(NulInName),
            Form::Nul => out.extend_from_slice(name),
        }
        out.push(if matches!(self.form, Form::Nul) { 0 } else { b'\n' });
        Ok(())
    }

    fn write_json(&mut self, out: &mut Vec<u8>, key: &Key<'_>, (group_number, family): (usize, Option<&str>)) {
        write_number(out, b"{\"db\":", Some(key.db));
        match (!is_plain(key.name)).then(|| str::from_utf8(key.name)) {
            None => write_plain(out, b",\"key\":", key.name),
            Some(Ok(name)) => write_string(out, b",\"key\":", Some(name)),
            Some(Err(_)) => _ = write!(out, ",\"key_b64\":\"{}\"", base64::prelude::BASE64_STANDARD.encode(key.name)),
        }
        let kind = key.value_type.number() * 256 + usize::from(key.encoding as u8);
        out.extend_from_slice(shared_text(&mut self.kinds, kind, |text| {
            write_string(text, b",\"type\":", (key.value_type != ValueType::Unknown).then(|| key.value_type.as_str()));
            write_string(text, b",\"encoding\":", (key.encoding != Encoding::Unknown).then(|| key.encoding.as_str()));
        }));
        write_number(out, b",\"expire_at_ms\":", key.expire_at_ms);
        write_number(out, b",\"len\":", key.len);
        write_number(out, b",\"memory\":", key.memory);
        let family = |text: &mut Vec<u8>| write_string(text, b",\"family\":", family);
        out.extend_from_slice(shared_text(&mut self.families, group_number, family));
        if key.idle_seconds.is_some() {
            write_number(out, b",\"idle_seconds\":", key.idle_seconds);
        }
        if key.frequency.is_some() {
            write_number(out, b",\"frequency\":", key.frequency);
        }
        out.push(b'}');
    }
}

/// The text with this number, which is written when it is first needed.
#[inline(always)]
fn shared_text(texts: &mut Vec<Vec<u8>>, number: usize, write: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
    if texts.get(number).is_none_or(Vec::is_empty) {
        texts.resize(texts.len().max(number + 1), Vec::new());
        write(&mut texts[number]);
    }
    &texts[number]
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

#[inline(always)]
fn write_number(out: &mut Vec<u8>, label: &[u8], number: Option<impl itoa::Integer>) {
    out.extend_from_slice(label);
    match number {
        Some(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        None => out.extend_from_slice(b"null"),
    }
}

fn write_string(out: &mut Vec<u8>, label: &[u8], text: Option<&str>) {
    out.extend_from_slice(label);
    serde_json::to_writer(out, &text).expect("writing to memory can't fail");
}

/// For text that needs no escaping.
#[inline(always)]
fn write_plain(out: &mut Vec<u8>, label: &[u8], text: &[u8]) {
    out.extend_from_slice(label);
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
