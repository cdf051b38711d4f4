//! Mistakes in a schema, and where they are.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Renderer, Snippet};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Note,
    Warning,
    Error,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Off, Self::Note, Self::Warning, Self::Error];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: String,
    /// With any password overwritten, since diagnostics quote it.
    pub text: String,
}

/// Bytes of `Schema::files[file]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub file: usize,
    pub range: Range<usize>,
}

impl Span {
    /// Line and column, from 1.
    pub fn position(&self, files: &[SourceFile]) -> (usize, usize) {
        let before = files[self.file].text.get(..self.range.start).unwrap_or_default();
        (before.matches('\n').count() + 1, before.chars().rev().take_while(|&c| c != '\n').count() + 1)
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub level: Level,
    /// Set when it comes from a rule, whose level the schema can change.
    pub rule: Option<&'static str>,
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
    /// Another place that is part of the problem, and its label.
    pub related: Option<(Span, String)>,
}

impl Diagnostic {
    pub fn new(level: Level, span: Option<Span>, message: impl Into<String>) -> Self {
        Self { level, rule: None, message: message.into(), span, help: None, related: None }
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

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
        let snippet = |span: &Span| Snippet::source(&files[span.file].text).path(&files[span.file].path);
        let primary =
            self.span.iter().map(|span| snippet(span).annotation(AnnotationKind::Primary.span(span.range.clone())));
        let related = (self.related.iter()).map(|(span, label)| {
            snippet(span).annotation(AnnotationKind::Context.span(span.range.clone()).label(label))
        });
        // The renderer takes help as trusted text, and it may quote the file.
        let help =
            self.help.iter().map(|help| annotate_snippets::Level::HELP.message(help.replace(char::is_control, "?")));
        let group = Group::with_title(self.rule.into_iter().fold(title, |title, rule| title.id(rule)));
        Renderer::styled().render(&[group.elements(primary).elements(related).elements(help)])
    }
}

/// Help for a mistyped word: the valid one that is nearest, or else the choices.
pub fn nearest<'c>(word: &str, choices: impl IntoIterator<Item = &'c str>) -> String {
    const SHOWN: usize = 20;
    let word = word.to_lowercase();
    let choices: Vec<&str> = choices.into_iter().collect();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        let is_stem = word.len().min(choice.len()) >= 3 && (word.starts_with(&choice) || choice.starts_with(&word));
        let edits = if word.len() > 200 { usize::MAX } else { strsim::osa_distance(&word, &choice) };
        (edits <= word.chars().count().div_ceil(3) || is_stem).then_some(edits)
    };
    match choices.iter().filter_map(|&choice| Some((distance(choice)?, choice))).min() {
        Some((_, choice)) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there are none".into(),
        None if choices.len() > SHOWN => format!("the choices are {}, …", choices[..SHOWN].join(", ")),
        None => format!("the choices are {}", choices.join(", ")),
    }
}
