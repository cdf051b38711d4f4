//! Reads and parses the root file and what it includes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use keyward_core::{Level, without_passwords};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Loader, Node};
use crate::{SourceFile, Span};

/// The most that all of a schema's files may hold together.
pub const MAX_BYTES: usize = 8 << 20;
const MAX_FILES: usize = 2000;
const MAX_INCLUDE_DEPTH: usize = 16;

impl Loader {
    pub(super) fn read_file(&mut self, path: &Path, included_at: Option<&Span>, depth: usize) {
        if let Ok(canonical) = path.canonicalize() {
            if self.visited.contains(&canonical) {
                return;
            }
            self.visited.push(canonical);
        }
        let room = MAX_BYTES.saturating_sub(self.schema.files.iter().map(|file| file.text.len()).sum());
        let mut bytes = Vec::new();
        let text = match File::open(path).and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes)) {
            Err(error) => Err(error.to_string()),
            Ok(size) if size > room => Err("the schema is larger than the limit of 8 MiB".into()),
            Ok(_) if bytes.starts_with(b"\xff\xfe") => {
                Err("it is UTF-16, as Windows PowerShell's `>` writes; save it as UTF-8, or use `infer -o FILE`".into())
            }
            Ok(_) => str::from_utf8(&bytes).map_err(|error| {
                let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
                format!("line {line} is not UTF-8; save the file with the UTF-8 encoding")
            }),
        };
        match text {
            Ok(text) => self.read_text(path, text, depth),
            Err(cause) => _ = self.report(Level::Error, included_at, format!("can't read {}: {cause}", path.display())),
        }
    }

    pub(super) fn read_text(&mut self, path: &Path, text: &str, depth: usize) {
        let Some(document) = self.parse(path.display().to_string(), text) else { return };
        if let Some(node) = document.get("version")
            && self.text(node).is_some_and(|version| !matches!(version, "1" | "1.0"))
        {
            self.error(&node.span, "this keyward reads schemas of version 1")
                .help("a later version needs a newer keyward");
            return;
        }
        let includes: Vec<_> = self
            .texts(document.get("include"))
            .into_iter()
            .map(|(glob, span)| (glob.to_owned(), span.clone()))
            .collect();
        self.documents.push(document);
        for (glob, span) in includes {
            self.include(path.parent().unwrap_or(Path::new("")), &glob, &span, depth + 1);
        }
    }

    /// `None` after a syntax error, since what follows one can't be trusted.
    pub(super) fn parse(&mut self, path: String, text: &str) -> Option<Node> {
        // Git may have changed the line endings, and multi-line strings would keep them.
        let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let file = self.schema.files.len();
        self.schema.files.push(SourceFile::new(path, without_passwords(text)));
        let (table, errors) = DeTable::parse_recoverable(text);
        let mut lines_with_errors = Vec::new();
        for error in errors.iter().take(100) {
            let range = error.span().unwrap_or_default();
            let span = Span { file, range: char_start(text, range.start)..char_start(text, range.end) };
            let (line, _) = span.position(&self.schema.files);
            if !lines_with_errors.contains(&line) {
                lines_with_errors.push(line);
                let diagnostic = self.error(&span, format!("invalid TOML: {}", error.message()));
                diagnostic.help = text.lines().nth(line - 1).and_then(pasting_mistake).map(String::from);
            }
        }
        errors.is_empty().then(|| Node::new(Spanned::new(0..0, DeValue::Table(table.into_inner())), file))
    }

    fn include(&mut self, folder: &Path, glob: &str, span: &Span, depth: usize) {
        if depth > MAX_INCLUDE_DEPTH {
            self.error(span, format!("includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}"));
            return;
        }
        if !glob.contains(['*', '?', '[']) {
            return self.read_file(&folder.join(glob), Some(span), depth);
        }
        let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(glob);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let Some(paths) = self.or_report(span, glob::glob_with(&whole.to_string_lossy(), options)) else { return };
        let mut matched = false;
        for path in paths {
            matched = true;
            if self.visited.len() >= MAX_FILES {
                self.error(span, format!("the schema has more than the limit of {MAX_FILES} files"));
                return;
            }
            if let Some(path) = self.or_report(span, path) {
                self.read_file(&path, Some(span), depth);
            }
        }
        if !matched {
            self.warning(span, format!("no file matches `{glob}`"));
        }
    }
}

/// What is wrong with a line that is not TOML, if it shows signs of a web page or of an input method.
fn pasting_mistake(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        return Some("the line is a Markdown code fence; delete it");
    }
    line.contains(['“', '”', '‘', '’', '，', '＝', '［', '］', '【', '】', '＃', '\u{a0}', '\u{3000}'])
        .then_some("the line has typographic quotes, or full-width or non-breaking characters; use plain ones")
}

fn char_start(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}
