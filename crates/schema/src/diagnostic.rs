//! Mistakes in a schema, and where they are.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Renderer, Snippet};
use keyward_core::Level;

/// One file of a schema, kept so that diagnostics can quote it.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// Its path, as diagnostics show it.
    pub path: String,
    /// With any password overwritten, since diagnostics quote it.
    pub text: String,
    line_starts: Vec<usize>,
}

impl SourceFile {
    pub(crate) fn new(path: String, text: String) -> Self {
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        Self { path, line_starts: [0].into_iter().chain(after_breaks).collect(), text }
    }

    /// From 0.
    fn line_at(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset) - 1
    }

    /// Only the lines of `range`, since the renderer goes through all the text that it is given.
    fn snippet<'s>(
        &'s self,
        range: &Range<usize>,
        kind: AnnotationKind,
        label: Option<&'s str>,
    ) -> Snippet<'s, Annotation<'s>> {
        let first_line = self.line_at(range.start);
        let start = self.line_starts[first_line];
        let end = self.line_starts.get(self.line_at(range.end) + 1).map_or(self.text.len(), |&next| next);
        let annotation = kind.span(range.start - start..range.end - start).label(label);
        Snippet::source(&self.text[start..end]).path(&self.path).line_start(first_line + 1).annotation(annotation)
    }
}

/// Bytes of `Schema::files[file]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// An index into `Schema::files`.
    pub file: usize,
    /// The bytes within that file.
    pub range: Range<usize>,
}

impl Span {
    /// Line and column, from 1.
    pub fn position(&self, files: &[SourceFile]) -> (usize, usize) {
        let file = &files[self.file];
        let line = file.line_at(self.range.start);
        (line + 1, file.text.get(file.line_starts[line]..self.range.start).unwrap_or_default().chars().count() + 1)
    }
}

/// A mistake in a schema, or a finding about one.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// How serious it is.
    pub level: Level,
    /// Set when it comes from a rule, whose level the schema can change.
    pub rule: Option<&'static str>,
    /// What is wrong, in a line.
    pub message: String,
    /// Where it is, if it has a place.
    pub span: Option<Span>,
    /// How to mend it.
    pub help: Option<String>,
    /// Another place that is part of the problem, and its label.
    pub related: Option<(Span, String)>,
}

impl Diagnostic {
    /// A diagnostic with no rule and no help yet.
    pub fn new(level: Level, span: Option<Span>, message: impl Into<String>) -> Self {
        Self { level, rule: None, message: message.into(), span, help: None, related: None }
    }

    /// Adds how to mend it.
    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    /// Adds another place that is part of the problem.
    pub fn related(&mut self, span: Span, label: impl Into<String>) -> &mut Self {
        self.related = Some((span, label.into()));
        self
    }

    /// The message above the lines that it is about, with ANSI styles.
    pub fn render(&self, files: &[SourceFile]) -> String {
        let level = match self.level {
            Level::Error => annotate_snippets::Level::ERROR,
            Level::Warning => annotate_snippets::Level::WARNING,
            Level::Note | Level::Off => annotate_snippets::Level::NOTE,
        };
        let title = level.primary_title(&self.message);
        let primary = self.span.iter().map(|span| files[span.file].snippet(&span.range, AnnotationKind::Primary, None));
        let related = (self.related.iter())
            .map(|(span, label)| files[span.file].snippet(&span.range, AnnotationKind::Context, Some(label)));
        // The renderer takes help as trusted text, and it may quote the file.
        let help =
            self.help.iter().map(|help| annotate_snippets::Level::HELP.message(help.replace(char::is_control, "?")));
        let group = Group::with_title(self.rule.into_iter().fold(title, |title, rule| title.id(rule)));
        Renderer::styled().render(&[group.elements(primary).elements(related).elements(help)])
    }
}
