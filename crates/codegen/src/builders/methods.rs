//! The names that a family's methods have in a generated file. The lint knows a call to a builder by them.

use keyward_schema::{Family, Role, Schema};
use serde::Serialize;

use super::languages::Language;
use super::names::{Case, Scope};
use super::rivals::is_text;
use super::syntax::Syntax;

/// The names of a family's methods in one language.
#[derive(Clone, Serialize)]
pub struct Methods {
    /// Gives a key.
    pub build: String,
    /// Gives the parameters of a key.
    pub parse: String,
    /// Gives the TTL to set.
    pub ttl: String,
    /// Gives a pattern for SCAN MATCH.
    pub scan: String,
    /// Gives a key and then its old names, as the KEYS of the routing script. Only a family with `was` has it.
    pub names: Option<String>,
    /// The constant with the cache's name for Spring's `@Cacheable`. Those for its key and its TTL add `_KEY` and
    /// `_TTL`. Only a cache has it, and only in a language that Spring runs.
    pub spring_cache: Option<String>,
}

/// For each family of the schema, its methods in a file that has all families. A preset's keys are built by its
/// library, and a name that is not UTF-8 fits in no string: those have none.
pub fn method_names(schema: &Schema, language: Language) -> Vec<Option<Methods>> {
    claim(schema, language.syntax(), None).0
}

/// The same in the file that `generate --owner` writes, in which the family `catalog.product` of the owner `catalog`
/// is just `product`. The families of other owners have none.
pub fn method_names_of_owner(schema: &Schema, language: Language, owner: &str) -> Vec<Option<Methods>> {
    claim(schema, language.syntax(), Some(owner)).0
}

/// Whether a file for this owner, or for everyone, is about this family.
pub(super) fn is_wanted(family: &Family, owner: Option<&str>) -> bool {
    family.preset.is_none() && owner.is_none_or(|owner| family.owner.as_deref() == Some(owner))
}

/// What a family's methods and types are named after.
pub(super) fn stem<'f>(family: &'f Family, owner: Option<&str>) -> &'f str {
    owner.and_then(|owner| family.name.strip_prefix(owner)?.strip_prefix('.')).unwrap_or(&family.name)
}

/// The methods of each family, and the class's scope with their names taken.
pub(super) fn claim(schema: &Schema, syntax: &Syntax, owner: Option<&str>) -> (Vec<Option<Methods>>, Scope) {
    let mut scope = Scope::new(syntax.reserved());
    let case = syntax.cases.method;
    let methods = |family: &Family| {
        (is_wanted(family, owner) && is_text(&family.pattern)).then(|| {
            let [build, parse, ttl, scan] = scope.claim(stem(family, owner), "key", |name| {
                let ttl = format!("{name} {}", syntax.ttl_words);
                [name.into(), format!("parse {name}"), ttl, format!("{name} scan pattern")]
                    .map(|name| case.apply(&name))
            });
            Methods { build, parse, ttl, scan, names: None, spring_cache: None }
        })
    };
    let mut all: Vec<_> = schema.families.iter().map(methods).collect();
    // These are named last, so that giving one family a `was` or a role never renames another's methods.
    for (family, methods) in schema.families.iter().zip(&mut all) {
        let (Some(methods), stem) = (methods, stem(family, owner)) else { continue };
        methods.names = (!family.was.is_empty()).then(|| scope.claim_one(&format!("{stem} names"), "list", case));
        methods.spring_cache = (syntax.has_spring_caches && family.role == Some(Role::Cache)).then(|| {
            let constant = |name: &str, end| Case::Shouty.apply(&format!("{name} cache")) + end;
            let [name, ..] = scope.claim(stem, "key", |name| ["", "_KEY", "_TTL"].map(|end| constant(name, end)));
            name
        });
    }
    (all, scope)
}
