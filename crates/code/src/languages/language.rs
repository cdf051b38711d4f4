//! What the analysis needs to know about a programming language.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::lower::{Lowerer, Translate};
use super::tree::{Grammar, Tree};
use crate::ir::Module;
use crate::layout::{FileId, Layout};

/// One language: how its files are read, and how its imports are found.
pub struct Language {
    /// As `keyward generate` calls it.
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub grammar: LazyLock<Grammar>,
    pub translate: Translate,
    /// Blanks out what the grammar would leave unparsed, keeping every offset.
    pub prepare: fn(&str) -> Cow<'_, [u8]>,
    /// The package of the file with this path and text, whose files see each other with no import. Empty for none.
    pub package: for<'s> fn(&'s str, &'s str) -> &'s str,
    /// The files that an import in the file at this path means. None if it is a library's.
    pub find_module: fn(&Layout<'_>, &str, &str) -> Vec<FileId>,
    pub habits: Habits,
}

/// Where languages and their Redis clients differ in meaning.
#[derive(Clone, Copy)]
pub struct Habits {
    /// A field or method of the object can be named with no `this`.
    pub has_implicit_this: bool,
    /// All that a package declares is a type, so its files need not be searched for other names.
    pub declares_only_types: bool,
    /// A type has an interface by having its methods.
    pub has_structural_types: bool,
    /// A context may stand before a command's key.
    pub passes_context: bool,
    /// SETEX takes its value before its time.
    pub ttl_follows_value: bool,
    /// Its variables have names such as `userId`.
    pub has_camel_case: bool,
    /// The first item of a list has this index.
    pub first_index: usize,
}

impl Habits {
    /// None of them, and lists that start at 0.
    pub const PLAIN: Self = Self {
        has_implicit_this: false,
        declares_only_types: false,
        has_structural_types: false,
        passes_context: false,
        ttl_follows_value: false,
        has_camel_case: false,
        first_index: 0,
    };
}

impl Language {
    /// Reads a file. What can't be parsed is left out, and the module says so.
    pub fn parse<'s>(&'static self, text: &'s str) -> Module<'s> {
        let Some(tree) = Tree::parse(&self.grammar, text, &(self.prepare)(text)) else {
            return Module { is_partial: true, ..Module::default() };
        };
        let module = Lowerer::run(self.translate, tree.root());
        Module { is_partial: module.is_partial || tree.has_error, ..module }
    }
}

/// For [`Language::prepare`].
pub fn unchanged(text: &str) -> Cow<'_, [u8]> {
    Cow::Borrowed(text.as_bytes())
}

/// For [`Language::package`].
pub fn no_package<'s>(_: &'s str, _: &'s str) -> &'s str {
    ""
}
