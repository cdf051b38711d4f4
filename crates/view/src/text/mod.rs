//! Text for a terminal. It always has ANSI styles; the writer drops them where they don't belong.

mod change;
mod explain;
mod findings;
mod page;
mod report;
mod table;
mod traffic;
mod tree;

use anstyle::{AnsiColor, Style};
use keyward_core::Level;
use keyward_core::text::safe;

pub use crate::phrases::{memory, percent};
pub use change::change;
pub use explain::{explanation, rule};
pub use page::Page;
pub use report::report;
pub use table::{Column, Table};
pub use traffic::traffic;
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

pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", safe(text))
}
