//! Doc comments that hold a schema's text.

use keyward_core::text::{is_printable, safe};
use unicode_width::UnicodeWidthStr;

use super::sections::COMMENT;

/// The column at which comments are wrapped.
const WIDTH: usize = 88;

/// How a language writes a doc comment.
pub(super) struct CommentStyle {
    /// How the lines of the template's own comments start.
    pub starts: &'static [&'static str],
    /// What opens a comment. Empty for line comments.
    pub open: &'static str,
    /// What starts each line. If empty, the text begins on the line of `open`.
    pub margin: &'static str,
    /// What closes a comment, on a line of its own.
    pub close: &'static str,
    /// What starts each paragraph after the first.
    pub paragraph: &'static str,
    /// Makes one line of text, with code between backticks, unable to end the comment or to act as markup.
    pub escape: fn(&str) -> String,
}

impl CommentStyle {
    /// A doc comment with these paragraphs. Whatever they hold, it stays a comment.
    pub fn write(&self, paragraphs: &[String], indent: usize) -> String {
        let Self { open, margin, close, .. } = *self;
        let room = WIDTH - indent - margin.len() - open.len();
        let mut lines = Vec::new();
        for (index, paragraph) in paragraphs.iter().filter(|text| !text.trim().is_empty()).enumerate() {
            let start = if index > 0 { self.paragraph } else { "" };
            lines.extend((index > 0).then(String::new));
            lines.extend(wrap(&format!("{start}{}", (self.escape)(&one_line(paragraph))), room));
        }
        let lines = match &lines[..] {
            [line] if margin.is_empty() => vec![format!("{open}{line}{close}")],
            [line] if !open.is_empty() => vec![format!("{open} {line}{close}")],
            [first, rest @ ..] if margin.is_empty() => [&[format!("{open}{first}")], rest, &[close.into()]].concat(),
            _ => {
                let body = lines.iter().map(|line| format!("{margin}{line}"));
                [open.into()].into_iter().chain(body).chain([close.into()]).filter(|line| !line.is_empty()).collect()
            }
        };
        let line = |line: &String| format!("{COMMENT}{:indent$}{line}", "").trim_end().to_owned();
        lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

/// Whether this word, at the start of a line, would begin a list or a heading.
pub(super) fn is_marker(word: &str) -> bool {
    word.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(|c| "-+*#=.)•".contains(c))
}

fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || !is_printable(c)).filter(|w| !w.is_empty()).collect();
    safe(&words.join(" "))
}

fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if is_marker(word) || line.width() + 1 + word.width() <= room => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}
