//! Turns key names and other untrusted input into text that is safe to show.

use std::fmt::Write;

/// The name itself if it is UTF-8; other bytes become `\xNN`. Each output format still has to escape the result.
pub fn name_text(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += chunk.valid();
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text
}

/// False for what a terminal would act on or hide: controls, direction overrides, zero-width marks.
pub fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// The text with everything unprintable spelled out.
pub fn safe(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if is_printable(character) => spelled.push(character),
            _ if character.is_ascii() => spelled.extend((character as u8).escape_ascii().map(char::from)),
            _ => spelled.extend(character.escape_unicode()),
        }
    }
    spelled
}
