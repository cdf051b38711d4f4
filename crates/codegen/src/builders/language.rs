//! What differs between the languages outside their templates: naming, literals and comments.

use keyward_view::text::{is_printable, safe};
use unicode_width::UnicodeWidthStr;

use super::layout::{self, opaque};
use super::names::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Rust,
    Java,
    Python,
    Go,
    TypeScript,
}

/// How a language writes each sort of name.
pub(super) struct Cases {
    pub method: Case,
    pub param: Case,
    pub field: Case,
    pub helper: Case,
    pub type_name: Case,
    pub variant: Case,
}

impl Language {
    pub const ALL: [Self; 5] = [Self::Rust, Self::Java, Self::Python, Self::Go, Self::TypeScript];

    pub(super) fn template(self) -> &'static str {
        match self {
            Self::Rust => include_str!("../../templates/rust.jinja"),
            Self::Java => include_str!("../../templates/java.jinja"),
            Self::Python => include_str!("../../templates/python.jinja"),
            Self::Go => include_str!("../../templates/go.jinja"),
            Self::TypeScript => include_str!("../../templates/typescript.jinja"),
        }
    }

    /// Every word in the template's code. No name of the file's own scope may be one of them.
    pub(super) fn template_words(self) -> impl Iterator<Item = &'static str> {
        self.template().lines().filter(|line| layout::is_code(line)).flat_map(layout::words)
    }

    pub(super) fn keywords(self) -> impl Iterator<Item = &'static str> {
        let words = match self {
            Self::Rust => {
                "abstract as async await become box break const continue crate do dyn else enum extern false final fn \
                 for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static \
                 struct super trait true try type typeof unsafe unsized use virtual where while yield"
            }
            Self::Java => {
                "_ abstract assert boolean break byte case catch char class const continue default do double else enum \
                 extends false final finally float for goto if implements import instanceof int interface long native \
                 new null package private protected public return short static strictfp super switch synchronized \
                 this throw throws transient true try void volatile while yield"
            }
            Self::Python => {
                "False None True and as assert async await break class continue def del elif else except finally for \
                 from global if import in is lambda nonlocal not or pass raise return try while with yield"
            }
            Self::Go => {
                "break case chan const continue default defer else fallthrough for func go goto if import interface \
                 map package range return select struct switch type var"
            }
            Self::TypeScript => {
                "arguments await break case catch class const continue debugger default delete do else enum eval \
                 export extends false finally for function if implements import in instanceof interface let new null \
                 package private protected public return static super switch this throw true try typeof undefined var \
                 void while with yield"
            }
        };
        words.split(' ')
    }

    /// Names that a method or parameter may not have: keywords, helpers, and what the builders themselves use.
    pub(super) fn reserved(self) -> impl Iterator<Item = &'static str> {
        let used = match self {
            Self::Rust => {
                "built rival pieces new with for_env env_prefix clone eq ne cmp hash drop borrow into from to_string"
            }
            Self::Java => {
                "built rival forEnv envPrefix clone equals finalize getClass hashCode notify notifyAll toString wait"
            }
            Self::Python => "built rival self env_prefix int str bytes list type bool len isinstance l",
            Self::Go => {
                "built rival k nil string int64 error EnvPrefix Format GobDecode GobEncode ReadByte ReadFrom ReadRune \
                 Scan Seek String UnreadByte UnreadRune WriteByte WriteTo"
            }
            Self::TypeScript => "built rival constructor envPrefix scanPrefix then toString valueOf",
        };
        self.keywords().chain(used.split(' ')).chain(layout::section_names(self.template()))
    }

    pub(super) fn cases(self) -> Cases {
        use Case::{Camel, Exported, Pascal, Private, Shouty, Snake};
        let (method, param, field, helper, type_name, variant) = match self {
            Self::Rust => (Snake, Snake, Snake, Snake, Pascal, Pascal),
            Self::Java | Self::TypeScript => (Camel, Camel, Camel, Camel, Pascal, Shouty),
            Self::Python => (Snake, Snake, Snake, Private, Pascal, Shouty),
            Self::Go => (Exported, Camel, Exported, Camel, Exported, Exported),
        };
        Cases { method, param, field, helper, type_name, variant }
    }

    /// The longest line that the usual formatter leaves alone.
    pub(super) fn line_width(self) -> usize {
        match self {
            Self::Rust | Self::Java => 100,
            Self::Python => 88,
            Self::TypeScript => 80,
            Self::Go => usize::MAX,
        }
    }

    pub(super) fn width_of(self, text: &str) -> usize {
        let text = layout::unmarked(text);
        if self == Self::Java { text.encode_utf16().count() } else { text.width() }
    }

    /// The inside of a string literal that `quote` closes. Java's are ASCII, so that compiling under the wrong
    /// encoding can't change a key.
    pub(super) fn escape(self, text: &str, quote: char) -> String {
        let escaped = text.chars().map(|character| match (character, u32::from(character)) {
            ('\n', _) => r"\n".into(),
            ('\r', _) => r"\r".into(),
            ('\t', _) => r"\t".into(),
            _ if character == '\\' || character == quote => format!(r"\{character}"),
            (' '..='~', _) => character.into(),
            _ if self != Self::Java && character.is_alphanumeric() => character.into(),
            (_, code) => match self {
                Self::Rust | Self::TypeScript => format!(r"\u{{{code:x}}}"),
                Self::Java => character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")).collect(),
                _ if code > 0xffff => format!(r"\U{code:08x}"),
                _ => format!(r"\u{code:04x}"),
            },
        });
        opaque(&escaped.collect::<String>())
    }

    /// Ruff and Prettier want whichever quotes need fewer escapes.
    pub(super) fn quote_for(self, text: &str) -> char {
        let has_choice = matches!(self, Self::Python | Self::TypeScript);
        if has_choice && text.matches('"').count() > text.matches('\'').count() { '\'' } else { '"' }
    }

    pub(super) fn quote(self, text: &str) -> String {
        let quote = self.quote_for(text);
        format!("{quote}{}{quote}", self.escape(text, quote))
    }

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
            // Markdown could start a doctest or a list, and link or hide what follows.
            Self::Rust => {
                let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
                let run = |(index, run): (usize, &str)| match index % 2 == 1 && is_balanced {
                    true => run.to_owned(),
                    false => run
                        .chars()
                        .flat_map(|c| r"\[]<>*~#".contains(c).then_some('\\').into_iter().chain([c]))
                        .collect(),
                };
                text.split('`').enumerate().map(run).collect::<Vec<String>>().join(if is_balanced {
                    "`"
                } else {
                    r"\`"
                })
            }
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
