//! Text for a terminal. It always has ANSI styles; the writer drops them where they don't belong.

mod advice;
mod change;
mod explain;
mod findings;
mod fleet;
mod page;
mod report;
mod table;
mod traffic;
mod tree;

use anstyle::{AnsiColor, Style};
use keyward_core::Level;
use keyward_core::text::safe;

use crate::phrases::{memory, percent};
pub use advice::advice;
pub use change::change;
pub use explain::{explanation, rule};
use page::Page;
pub use report::report;
use table::{Column, Table};
pub use traffic::{hot_keys, traffic};
pub use tree::tree;

const PLAIN: Style = Style::new();
/// The style of headings and totals.
pub const BOLD: Style = Style::new().bold();
/// The style of examples and other details.
pub const DIM: Style = Style::new().dimmed();
const COMMAND: Style = AnsiColor::Cyan.on_default();

/// The colour of a level's label.
pub fn style_of(level: Level) -> Style {
    match level {
        Level::Error => AnsiColor::Red.on_default().bold(),
        Level::Warning => AnsiColor::Yellow.on_default().bold(),
        Level::Note | Level::Off => AnsiColor::Blue.on_default().bold(),
    }
}

/// The text in this style, with everything unprintable spelled out.
pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", safe(text))
}
