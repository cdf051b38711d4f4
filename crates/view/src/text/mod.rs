//! Text for a terminal. It always has ANSI styles; the writer drops them where they don't belong.

mod explain;
mod findings;
mod page;
mod report;
mod table;
mod tree;

use anstyle::{AnsiColor, Style};
use keyward_schema::Level;

pub use crate::phrases::{memory, percent};
pub use explain::{explanation, rule};
pub use page::Page;
pub use report::report;
pub use table::{Column, Table};
pub use tree::tree;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

pub fn style_of(level: Level) -> Style {
    match level {
        Level::Error => AnsiColor::Red.on_default().bold(),
        Level::Warning => AnsiColor::Yellow.on_default().bold(),
        Level::Note | Level::Off => AnsiColor::Blue.on_default().bold(),
    }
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

pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", safe(text))
}
