//! The full-width digits, letters and marks that Chinese input methods type, read as their ASCII forms.

use std::ops::Range;

use bstr::ByteSlice;

use crate::java;

/// An expression over bytes that matches the start of every such character.
pub const FULL_WIDTH: &str = r"\xef[\xbc\xbd]|\xe3\x80[\x80\x82]|\xe2\x80\x94";

fn narrow_form(character: char) -> Option<u8> {
    match character {
        '！'..='～' => Some((character as u32 - '！' as u32) as u8 + b'!'),
        '\u{3000}' => Some(b' '),
        '。' => Some(b'.'),
        '—' => Some(b'-'),
        _ => None,
    }
}

/// Whether the text has such a character.
pub fn has_full_width(text: &[u8]) -> bool {
    !text.is_ascii() && text.chars().any(|character| narrow_form(character).is_some())
}

/// The text of a name, with ASCII in place of its full-width forms.
pub struct Narrowed {
    pub text: Vec<u8>,
    /// Where in the name each of its bytes and its end are.
    places: Vec<usize>,
}

impl Narrowed {
    /// `None` if the name has no full-width form.
    pub fn of(name: &[u8]) -> Option<Self> {
        let offset = java::text_start(name);
        let wide = Some(&name[offset..]).filter(|text| has_full_width(text))?;
        let (mut text, mut places) = (Vec::new(), Vec::new());
        for (start, end, character) in wide.char_indices() {
            let ascii = narrow_form(character);
            let bytes = if ascii.is_some() { ascii.as_slice() } else { &wide[start..end] };
            text.extend(bytes);
            places.extend(offset + start..offset + start + bytes.len());
        }
        places.push(name.len());
        Some(Self { text, places })
    }

    /// Where this part of the text is in the name.
    pub fn in_name(&self, span: Range<usize>) -> Range<usize> {
        self.places[span.start]..self.places[span.end]
    }
}
