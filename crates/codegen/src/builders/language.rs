//! What differs between the languages outside their templates: naming and literals.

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
}
