//! Finds keys written by hand, writes that lack an expiry, and dangerous commands, in source code.
//!
//! [`syntax`] reads six grammars as one small set of expressions. [`bindings`] says what a name stands for, [`clients`]
//! which values are Redis clients, [`calls`] which calls go to them, [`keys`] which arguments are keys, [`template`]
//! what their text is, [`names`] which family a key belongs to, and [`rules`] what is wrong with it.

mod bindings;
mod calls;
mod clients;
mod commands;
mod keys;
mod names;
pub mod render;
mod rules;
mod syntax;
mod template;

use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::{fs, io};

use bstr::ByteSlice;
use ignore::{WalkBuilder, WalkState};
use keyward_core::Level;
use keyward_schema::Schema;
use regex::bytes::Regex;

use names::Names;
pub use rules::Rule;
use syntax::Grammar;

/// Larger files are bundles or data.
const MAX_FILE_BYTES: u64 = 16 << 20;
const FOREIGN_FOLDERS: [&str; 4] = ["node_modules", "vendor", "site-packages", "third_party"];

/// One place in source code that breaks a rule.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// The file.
    pub path: PathBuf,
    /// Where the code starts.
    pub start: Position,
    /// Where it ends.
    pub end: Position,
    /// The rule that it breaks.
    pub rule: Rule,
    /// How serious it is.
    pub level: Level,
    /// What is wrong, in a line.
    pub message: String,
    /// How to mend it.
    pub help: String,
}

/// From 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
}

/// The result of linting some files.
#[derive(Debug, Default)]
pub struct Outcome {
    /// In order of path and place.
    pub findings: Vec<Finding>,
    /// How many files were read.
    pub files: u64,
    /// What could not be read.
    pub failures: Vec<String>,
}

/// With no schema, only the dangerous commands are looked for.
pub fn lint(paths: &[PathBuf], schema: Option<&Schema>) -> Outcome {
    let Some((first, others)) = paths.split_first() else { return Outcome::default() };
    let mut walk = WalkBuilder::new(first);
    others.iter().for_each(|path| _ = walk.add(path));
    walk.require_git(false).filter_entry(|entry| !FOREIGN_FOLDERS.iter().any(|folder| entry.file_name() == *folder));

    let names = schema.map(Names::new);
    let outcome = Mutex::new(Outcome::default());
    walk.build_parallel().run(|| {
        let (mut linter, outcome) = (Linter { parser: tree_sitter::Parser::new(), names: names.clone() }, &outcome);
        Box::new(move |entry| {
            let result = entry.map_err(|error| error.to_string()).and_then(|entry| {
                let path = entry.path();
                linter.file(path).map_err(|error| format!("{}: {error}", path.display()))
            });
            let mut outcome = outcome.lock().expect("no worker panics");
            match result {
                Ok(findings) => {
                    outcome.files += u64::from(findings.is_some());
                    outcome.findings.extend(findings.into_iter().flatten());
                }
                Err(failure) => outcome.failures.push(failure),
            }
            WalkState::Continue
        })
    });
    let mut outcome = outcome.into_inner().expect("no worker panics");
    outcome.findings.sort();
    outcome.findings.dedup_by(|a, b| (&a.path, a.start, a.rule) == (&b.path, b.start, b.rule));
    outcome.failures.sort();
    outcome
}

struct Linter<'s> {
    parser: tree_sitter::Parser,
    names: Option<Names<'s>>,
}

impl Linter<'_> {
    /// `None` for what is not source code that a person wrote.
    fn file(&mut self, path: &Path) -> io::Result<Option<Vec<Finding>>> {
        let Some(grammar) = Grammar::of(path).filter(|_| path.is_file()) else { return Ok(None) };
        if fs::metadata(path)?.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than the limit of 16 MiB"));
        }
        let bytes = fs::read(path)?;
        if is_generated(&bytes) {
            return Ok(None);
        }
        // Parsing is nearly all of the cost, and most files have nothing to do with Redis.
        if !commands::may_be_used_in(&bytes) && !self.names.as_ref().is_some_and(|names| names.may_be_in(&bytes)) {
            return Ok(Some(Vec::new()));
        }
        let source = bytes.to_str_lossy();
        let source = source.trim_start_matches('\u{feff}');
        self.parser.set_language(&grammar.tree_sitter()).map_err(io::Error::other)?;
        let tree = self.parser.parse(source, None).ok_or_else(|| io::Error::other("it could not be parsed"))?;
        let file = bindings::File::read(syntax::Syntax { source, language: grammar.language() }, &tree);
        let path = path.strip_prefix(".").unwrap_or(path);
        Ok(Some(rules::check(&file, self.names.as_mut(), path)))
    }
}

fn is_generated(source: &[u8]) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "@generated|code generated|auto-?generated (by|file|code)|generated (by|from|code).*do not (edit|modify)";
        Regex::new(&format!(r"(?im-u)^[ \t]*(//|#|/?\*).*({words})")).expect("the expression is valid")
    });
    let is_minified = source.len() > 5000 && source.len() / source.lines().count() > 500;
    is_minified || MARK.is_match(&source[..source.len().min(2000)])
}
