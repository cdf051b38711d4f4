//! Reads a schema and its includes, and collects every mistake instead of stopping at the first.

mod code;
mod envs;
mod family;
mod files;
mod json_schema;
mod node;
mod owners;
mod routes;
mod settings;
mod uses;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use keyward_core::Level;

use crate::{Diagnostic, Schema, Span};
pub(crate) use files::MAX_BYTES;
pub use json_schema::json_schema;
use node::Node;
pub(crate) use node::is_spelling_of;

/// The name of the schema file that commands look for.
pub const FILE_NAME: &str = "keyward.toml";

const SECTIONS: [&str; 11] =
    ["version", "use", "include", "naming", "limits", "kinds", "keys", "rules", "envs", "owners", "code"];
const ROOT_ONLY_SECTIONS: [&str; 6] = ["naming", "limits", "rules", "envs", "owners", "code"];

/// What came of loading a schema, which goes on after a mistake so that all are found at once.
pub struct Loaded {
    /// Only fit for use if there are no errors: what was wrong is left out of it.
    pub schema: Schema,
    /// The mistakes and warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl Loaded {
    /// The diagnostics that make the schema unfit for use.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.level == Level::Error)
    }
}

/// The nearest `keyward.toml` in `folder` or above it.
pub fn find(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file())
}

/// `rule_names` are the names that `[rules]` may set.
pub fn load(path: &Path, rule_names: &[&str]) -> Loaded {
    let mut loader = Loader::default();
    loader.read_file(path, None, 0);
    loader.resolve(rule_names)
}

/// Reads the schema at `path` as if it included one more file, with this text.
pub fn load_with_addition(path: &Path, addition: &str, rule_names: &[&str]) -> Loaded {
    let mut loader = Loader::default();
    loader.read_file(path, None, 0);
    loader.read_text(&path.with_file_name("(added)"), addition, 1);
    loader.resolve(rule_names)
}

/// Reads `text` as if it were the file at `path`.
pub fn load_text(path: &Path, text: &str, rule_names: &[&str]) -> Loaded {
    let mut loader = Loader::default();
    // An include may match the file itself.
    loader.visited.extend(path.canonicalize());
    loader.read_text(path, text, 0);
    loader.resolve(rule_names)
}

#[derive(Default)]
struct Loader {
    schema: Schema,
    diagnostics: Vec<Diagnostic>,
    /// The parsed files, the root first.
    documents: Vec<Node>,
    visited: Vec<PathBuf>,
    kind_states: usize,
    is_past_a_limit: bool,
    /// Each `together` entry, kept until every family is known.
    together: Vec<(String, Span)>,
    /// Names of families that had mistakes, so that mentioning one is not a second mistake.
    broken_families: Vec<String>,
    /// Names of the presets' families that claim a key only when no other family's pattern does.
    fallback_families: BTreeSet<String>,
}

impl Loader {
    fn resolve(mut self, rule_names: &[&str]) -> Loaded {
        let documents = std::mem::take(&mut self.documents);
        let files: Vec<_> = documents.iter().map(|document| self.fields(document, "a schema", &SECTIONS)).collect();
        if let Some((root, included)) = files.split_first() {
            root.get("naming").inspect(|node| self.read_naming(node));
            root.get("rules").inspect(|node| self.schema.rule_levels = self.read_rules(node, rule_names));
            root.get("code").inspect(|node| self.read_code(node, rule_names));
            if let Some(node) = root.get("limits") {
                let fields = self.fields(node, "[limits]", &settings::LIMITS);
                self.schema.limits = self.read_limits(&fields, self.schema.limits);
            }
            for (file, section) in included.iter().flat_map(|file| ROOT_ONLY_SECTIONS.map(|section| (file, section))) {
                if let Some(node) = file.get(section) {
                    self.error(&node.span, format!("[{section}] belongs in the root schema, not in an included file"));
                }
            }
            let section = |name| files.iter().filter_map(move |file| file.get(name));
            section("kinds").for_each(|node| self.read_kinds(node));
            // Past a limit, what is left out would show as thousands of further mistakes.
            for node in section("keys") {
                if !self.is_past_a_limit {
                    self.read_families(node);
                }
            }
            if !self.is_past_a_limit {
                section("use").for_each(|node| self.read_uses(node));
                self.check_family_names();
                self.order_routes();
                root.get("envs").inspect(|node| self.read_envs(node));
                root.get("owners").inspect(|node| self.read_owners(node));
            }
        }
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| (span.file, span.range.start)));
        Loaded { schema: self.schema, diagnostics: self.diagnostics }
    }

    fn report(&mut self, level: Level, span: Option<&Span>, message: impl Into<String>) -> &mut Diagnostic {
        self.diagnostics.push(Diagnostic::new(level, span.cloned(), message));
        self.diagnostics.last_mut().expect("one was just pushed")
    }

    fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Level::Error, Some(span), message)
    }

    fn warning(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.report(Level::Warning, Some(span), message)
    }

    /// The value, or `None` after reporting the error at `span`.
    fn or_report<T>(&mut self, span: &Span, result: Result<T, impl ToString>) -> Option<T> {
        result.inspect_err(|cause| _ = self.error(span, cause.to_string())).ok()
    }
}
