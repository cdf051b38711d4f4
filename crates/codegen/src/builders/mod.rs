//! Key builders for five languages.
//!
//! [`model`] decides everything that the languages must agree on. A template in `templates/` only spells it out, and
//! [`layout`] then drops the helpers that went unused and breaks long lines as the language's formatter would.

mod checks;
mod comments;
mod expressions;
mod language;
mod layout;
mod model;
mod names;
mod regex;
mod rivals;

use std::path::Path;

use keyward_schema::Schema;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, context};

pub use language::Language;
pub use model::{Methods, method_names};

use crate::{Error, GENERATED_MARK, Generated};

#[derive(Default)]
pub struct Options<'o> {
    /// Where the file will be. It names the Java class, and the Java or Go package unless `package` does.
    pub path: Option<&'o Path>,
    pub package: Option<&'o str>,
}

pub fn generate(schema: &Schema, language: Language, options: &Options<'_>) -> Result<Generated, Error> {
    let class = names::class(language, options.path)?;
    let package = names::package(language, options)?;
    let (model, remarks) = model::build(schema, language, &class);
    let rendered = environment(language)
        .render_str(language.template(), context!(mark => GENERATED_MARK, class, package, schema => Serde(&model)))
        .expect("the templates are valid");
    Ok(Generated { text: layout::finish(&rendered, language), remarks })
}

fn environment(language: Language) -> Environment<'static> {
    let mut environment = Environment::new();
    let syntax = SyntaxConfig::builder().variable_delimiters("«", "»").line_statement_prefix("%").build();
    environment.set_syntax(syntax.expect("the delimiters differ"));
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("quote", move |text: &str| language.quote(text));
    environment.add_filter("opaque", layout::opaque);
    environment.add_filter("list", |items: Vec<String>| layout::list(&items));
    environment.add_filter("any", |items: Vec<String>| layout::any(&items));
    environment.add_filter("all", |items: Vec<String>| layout::all(&items));
    environment.add_filter("doc", move |paragraphs: Vec<String>, indent: usize| language.doc(&paragraphs, indent));
    // These two line up a column as gofmt does.
    let length = |text: &str| layout::unmarked(text).chars().count();
    environment.add_filter("widest", move |cells: Vec<String>| cells.iter().map(|cell| length(cell)).max());
    environment
        .add_filter("pad", move |cell: &str, width: usize| format!("{cell}{}", " ".repeat(width - length(cell))));
    environment
}
