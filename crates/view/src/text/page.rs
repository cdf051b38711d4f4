//! Lines of text that fit a width.

use unicode_width::UnicodeWidthStr;

use super::{COMMAND, Table, styled};

const MIN_WIDTH: usize = 40;

pub struct Page {
    text: String,
    width: usize,
}

impl Page {
    /// With no width, nothing is wrapped or cut.
    pub fn new(width: Option<usize>) -> Self {
        Self { text: String::new(), width: width.map_or(usize::MAX / 2, |width| width.max(MIN_WIDTH)) }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// `text` must have been through `safe` or `styled`. Its later lines are indented a little more.
    pub fn line(&mut self, indent: usize, text: &str) {
        self.wrap(text, indent, indent + 2);
    }

    pub fn paragraph(&mut self, text: &str) {
        self.wrap(text, 0, 0);
    }

    fn wrap(&mut self, text: &str, first_indent: usize, later_indent: usize) {
        let (first, later) = (" ".repeat(first_indent), " ".repeat(later_indent));
        let options = textwrap::Options::new(self.width).initial_indent(&first).subsequent_indent(&later);
        self.text += &textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
        self.blank();
    }

    /// Wraps only between arguments, with a backslash, so that the command can still be pasted. On Windows it
    /// stays on one line, since each shell there continues a line in its own way.
    pub fn command(&mut self, indent: usize, command: &str) {
        let mut line = format!("{:indent$}$", "");
        for (index, argument) in arguments(command).enumerate() {
            if !cfg!(windows) && index > 0 && line.width() + argument.width() + 3 > self.width {
                self.text += &styled(COMMAND, &(line + " \\"));
                self.blank();
                line = " ".repeat(indent + 3);
            }
            line = line + " " + argument;
        }
        self.text += &styled(COMMAND, &line);
        self.blank();
    }

    pub fn table(&mut self, table: &Table) {
        self.text += &table.render(self.width);
    }
}

/// Splits at the spaces that are outside shell quotes.
fn arguments(command: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_escaped) = (None, false);
    command.split(move |character| {
        match (quote, character) {
            _ if is_escaped => is_escaped = false,
            (None, ' ') => return true,
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        false
    })
}
