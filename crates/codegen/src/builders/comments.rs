//! Doc comments that hold a schema's text.

use keyward_view::text::{is_printable, safe};

use super::{Language, layout};

impl Language {
    /// A doc comment. Text between backticks is code. Whatever the text holds, it stays a comment.
    pub(super) fn doc(self, paragraphs: &[String], indent: usize) -> String {
        let (open, margin, close) = match self {
            Self::Rust => ("", "/// ", ""),
            Self::Go => ("", "// ", ""),
            Self::Python => ("\"\"\"", "", "\"\"\""),
            Self::Java | Self::TypeScript => ("/**", " * ", " */"),
        };
        let room = self.line_width().min(100) - indent - margin.len() - if self == Self::Python { 3 } else { 0 };
        let mut lines = Vec::new();
        for (index, paragraph) in paragraphs.iter().filter(|text| !text.trim().is_empty()).enumerate() {
            let start = if self == Self::Java && index > 0 { "<p>" } else { "" };
            lines.extend((index > 0).then(String::new));
            lines.extend(self.fill(&format!("{start}{}", self.comment_text(paragraph)), room));
        }
        let lines = match (self, &lines[..]) {
            (Self::Python, [line]) => vec![format!("{open}{line}{close}")],
            (Self::Python, [first, rest @ ..]) => [&[format!("{open}{first}")], rest, &[close.into()]].concat(),
            (Self::Java | Self::TypeScript, [line]) if self.width_of(line) + 4 <= room => {
                vec![format!("/** {line} */")]
            }
            _ => {
                let body = lines.iter().map(|line| format!("{margin}{line}"));
                [open.into()].into_iter().chain(body).chain([close.into()]).filter(|line| !line.is_empty()).collect()
            }
        };
        let line = |line: &String| layout::comment(format!("{:indent$}{line}", "").trim_end());
        lines.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    fn comment_text(self, text: &str) -> String {
        let words: Vec<_> =
            text.split(|c: char| c.is_whitespace() || !is_printable(c)).filter(|w| !w.is_empty()).collect();
        let text = safe(&words.join(" "));
        match self {
            Self::Rust => escape_markdown(&text),
            Self::Go => text.replace('`', "").replace("''", "' '").replace("+build", "+ build"),
            Self::Python => text.replace('\\', r"\\").replace('"', "\\\""),
            Self::TypeScript => text.replace("*/", r"*\/").replace(" @", r" \@").trim_start_matches('@').into(),
            Self::Java => {
                let entities =
                    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "&#64;"), ("\\", "&#92;"), ("*/", "*&#47;")];
                entities.iter().fold(text.replace('`', ""), |text, (raw, entity)| text.replace(raw, entity))
            }
        }
    }

    fn fill(self, text: &str, room: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split(' ') {
            // At the start of a line, these would begin a list or a heading in Go and Rust.
            let is_marker = matches!(self, Self::Go | Self::Rust)
                && word.trim_start_matches(|c: char| c.is_ascii_digit()).chars().all(|c| "-+*#=.)•".contains(c));
            match lines.last_mut() {
                Some(line) if is_marker || self.width_of(line) + 1 + self.width_of(word) <= room => {
                    *line += &format!(" {word}");
                }
                None if is_marker && self == Self::Rust => lines.push(format!("`{word}`")),
                _ => lines.push(word.into()),
            }
        }
        lines
    }
}

/// Markdown could start a doctest or a list, and link or hide what follows. Code between backticks stays as it is.
fn escape_markdown(text: &str) -> String {
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut escaped, mut is_code) = (String::new(), false);
    for character in text.chars() {
        if character == '`' && is_balanced {
            is_code = !is_code;
        } else if !is_code && r"\[]<>*~#`".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
