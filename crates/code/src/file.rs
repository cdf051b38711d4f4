//! A source file, which is parsed when it is first needed, and references to what it declares.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::OnceLock;

use crate::ir::{Class, Function, Module, Span, Variable};
use crate::languages::Language;
use crate::layout::FileId;

/// The id of a script that stands in a string, and so is no file of the project.
pub const INLINE: FileId = FileId::MAX;
/// How many lines of comment above a declaration are read.
const MAX_COMMENT_LINES: usize = 12;

/// A source file.
pub struct File<'p> {
    pub id: FileId,
    pub path: &'p str,
    pub text: &'p str,
    pub language: &'static Language,
    /// Empty where the language has none.
    pub package: &'p str,
    pub is_test: bool,
    module: OnceLock<Module<'p>>,
    line_starts: OnceLock<Vec<u32>>,
}

impl<'p> File<'p> {
    pub fn new(id: FileId, path: &'p str, text: &'p str, language: &'static Language, is_test: bool) -> Self {
        let package = (language.package)(path, text);
        Self { id, path, text, language, package, is_test, module: OnceLock::new(), line_starts: OnceLock::new() }
    }

    pub fn module(&self) -> &Module<'p> {
        self.module.get_or_init(|| self.language.parse(self.text))
    }

    /// Whether it had to be parsed, and some of it could not be.
    pub fn is_partial(&self) -> bool {
        self.module.get().is_some_and(|module| module.is_partial)
    }

    pub fn slice(&self, span: Span) -> &'p str {
        self.text.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    /// The line and column of an offset, from 1. Columns count characters.
    pub fn position(&self, offset: u32) -> (usize, usize) {
        let line = self.line_starts().partition_point(|&start| start <= offset);
        (line, self.slice(Span { start: self.line_starts()[line - 1], end: offset }).chars().count() + 1)
    }

    /// The text of a line, from 1. Empty past either end.
    pub fn line(&self, number: usize) -> &'p str {
        let start = self.line_starts().get(number.wrapping_sub(1));
        start.and_then(|&start| self.text[start as usize..].lines().next()).unwrap_or_default()
    }

    fn line_starts(&self) -> &[u32] {
        let ends = memchr::memchr_iter(b'\n', self.text.as_bytes());
        self.line_starts.get_or_init(|| [0].into_iter().chain(ends.map(|end| end as u32 + 1)).collect())
    }

    /// The first line of the comment above a declaration, or else the comment after it.
    pub fn comment_on(&self, declaration: Span) -> Option<&'p str> {
        let is_mark = |c: char| c.is_whitespace() || "/*#!".contains(c);
        let above =
            (1..self.position(declaration.start).0).rev().take(MAX_COMMENT_LINES).map(|line| self.line(line).trim());
        let comment = above.take_while(|line| line.starts_with(['/', '*', '#']) && !line.starts_with("#["));
        let is_prose = |line: &&str| line.contains(char::is_alphanumeric) && !line.starts_with(['@', '<', '=', '-']);
        let after = || {
            let rest =
                self.text.get(declaration.end as usize..)?.lines().next()?.trim_start_matches([',', ';', ' ', '\t']);
            rest.starts_with(['/', '#']).then(|| rest.trim_matches(is_mark)).filter(is_prose)
        };
        comment.map(|line| line.trim_matches(is_mark)).filter(is_prose).last().or_else(after)
    }
}

/// A declaration and the file that it is in. Two are equal only if they are the same one.
pub struct InFile<'p, T> {
    pub file: &'p File<'p>,
    pub item: &'p T,
}

pub type ClassRef<'p> = InFile<'p, Class<'p>>;
pub type FunctionRef<'p> = InFile<'p, Function<'p>>;
pub type VariableRef<'p> = InFile<'p, Variable<'p>>;

impl<T> Clone for InFile<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for InFile<'_, T> {}

impl<T> Deref for InFile<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.item
    }
}

impl<T> PartialEq for InFile<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.item, other.item)
    }
}

impl<T> Eq for InFile<'_, T> {}

impl<T> Hash for InFile<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.item, state);
    }
}

/// A place in the code, such as a call or an annotation.
#[derive(Clone, Copy)]
pub struct Site<'p> {
    pub file: &'p File<'p>,
    pub span: Span,
    /// The argument there that holds the key, or else all of it.
    pub key: Span,
}

impl<'p> Site<'p> {
    pub fn new(file: &'p File<'p>, span: Span) -> Self {
        Self { file, span, key: span }
    }

    /// What tells it from other sites.
    pub fn id(&self) -> (FileId, Span) {
        (self.file.id, self.span)
    }
}
