//! Key builders: one source file, in an application's language, that builds and parses the keys of a schema.
//!
//! `maker` turns the schema into a `model` of everything that the languages must agree on. A file in `languages/` says
//! how one language spells names and expressions, and its template in `templates/` holds the rest. `sections` then
//! drops the helpers that went unused.

mod checks;
mod comments;
mod languages;
mod maker;
mod meaning;
mod methods;
mod model;
mod names;
mod regex;
mod rivals;
mod sections;
mod spring;
mod syntax;

use std::path::Path;

use bstr::ByteSlice;
use keyward_schema::Schema;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, context};

pub use languages::Language;
pub use methods::{Methods, method_names, method_names_of_owner};
use syntax::Syntax;

use crate::{Error, GENERATED_MARK, Generated};

/// What to put in a file of builders, and where it will be.
#[derive(Default)]
pub struct Options<'o> {
    /// The file's path, from which some languages take the names of the class and package.
    pub path: Option<&'o Path>,
    /// The package, in a language that [has one](Language::has_package).
    pub package: Option<&'o str>,
    /// Only this owner's families get builders.
    pub owner: Option<&'o str>,
    /// What the Redis client puts before every key, after the env's prefix. Builders then leave out both.
    pub client_prefix: Option<&'o str>,
}

/// The source file with the builders of a schema.
pub fn generate(schema: &Schema, language: Language, options: &Options<'_>) -> Result<Generated, Error> {
    let syntax = language.syntax();
    let class = (syntax.class)(options.path).map_err(Error)?;
    let package = syntax.package.map(|package| package(options.path, options.package)).transpose().map_err(Error)?;
    let (model, remarks) = maker::model(schema, syntax, &class, options.owner, options.client_prefix).map_err(Error)?;
    let values = context!(mark => GENERATED_MARK, class, package, schema => Serde(&model));
    let rendered = environment(syntax).render_str(&syntax.marked_template(), values).expect("the templates are valid");
    Ok(Generated { text: sections::keep_used(&rendered, syntax.comments.starts), remarks })
}

/// Whether a file on disk says what [`generate`] gave, so that it need not be generated again.
///
/// Line endings don't count, and neither does what a formatter changes.
pub fn is_up_to_date(found: &[u8], generated: &str, language: Language) -> bool {
    found.lines().eq(generated.as_bytes().lines()) || meaning::is_same(found, generated, &language.syntax().grammar)
}

/// Templates write a value as `«value»`, and start a line of logic with `%`.
fn environment(syntax: &'static Syntax) -> Environment<'static> {
    let mut environment = Environment::new();
    let delimiters = SyntaxConfig::builder().variable_delimiters("«", "»").line_statement_prefix("%").build();
    environment.set_syntax(delimiters.expect("the delimiters differ"));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("quote", move |text: &str| (syntax.quote)(text));
    environment.add_filter("char", |text: &str| text.chars().map(|one| format!("{one:?}")).collect::<String>());
    environment.add_filter("opaque", sections::opaque);
    environment.add_filter("list", |items: Vec<String>| items.join(", "));
    environment.add_filter("doc", move |texts: Vec<String>, indent: usize| syntax.comments.write(&texts, indent));
    environment
}
