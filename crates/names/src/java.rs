//! What Java libraries add to key names by themselves.
//!
//! Spring's `RedisTemplate` serialises a name unless it is told otherwise: [`HEADER`], the length in two bytes, and
//! then the text. Spring's cache names an entry `SimpleKey [a,b]` when its method has no or several arguments.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use keyward_schema::{Part, Pattern};

/// The start of a serialised `String`: the stream's magic number and version, and the tag of a string.
pub const HEADER: &[u8] = b"\xac\xed\x00\x05t";
/// Where the text starts, after the header and the length.
pub const TEXT_START: usize = HEADER.len() + 2;

const SIMPLE_KEY: &[u8] = b"SimpleKey [";

/// The text inside a serialised name. `None` if it is not one.
#[inline]
pub fn text(name: &[u8]) -> Option<&[u8]> {
    let (length, text) = name.strip_prefix(HEADER)?.split_first_chunk()?;
    (usize::from(u16::from_be_bytes(*length)) == text.len()).then_some(text)
}

/// Where the text of any name starts: after the header if it is serialised, and otherwise at 0.
#[inline]
pub fn text_start(name: &[u8]) -> usize {
    text(name).map_or(0, |_| TEXT_START)
}

/// Whether the pattern is that of serialised names.
pub fn is_serialised(pattern: &Pattern) -> bool {
    pattern.literal_prefix().starts_with(HEADER)
}

/// Where a name has `SimpleKey [` and the arguments after it, up to the last `]`.
pub fn simple_key(name: &[u8]) -> Option<Range<usize>> {
    let start = name.find(SIMPLE_KEY)?;
    Some(start..start + name[start..].rfind_byte(b']')? + 1)
}

/// The pattern without what a library added, so that its author is judged only by what they wrote.
pub fn own_part(pattern: &Pattern) -> Cow<'_, Pattern> {
    if !is_serialised(pattern) && !pattern.literals().any(|text| text.contains_str(SIMPLE_KEY)) {
        return Cow::Borrowed(pattern);
    }
    let mut parts = pattern.parts().to_vec();
    if is_serialised(pattern) {
        // The length is a parameter, or part of the literal where all names are equally long.
        let rest = pattern.literal_prefix().get(TEXT_START..).map(|text| Part::Literal(text.to_vec()));
        parts.splice(..if rest.is_some() { 1 } else { parts.len().min(2) }, rest);
    }
    let mut is_in_arguments = false;
    for part in &mut parts {
        if let Part::Literal(text) = part {
            let start = if is_in_arguments { Some(0) } else { text.find(SIMPLE_KEY) };
            if let Some(start) = start {
                let end = text[start..].find_byte(b']').map(|length| start + length + 1);
                is_in_arguments = end.is_none();
                text.drain(start..end.unwrap_or(text.len()));
            }
        }
    }
    Cow::Owned(Pattern::from_parts(parts))
}
