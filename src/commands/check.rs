use std::path::PathBuf;

use anyhow::Result;
use keyward_audit::rules;
use keyward_codegen::changes;
use keyward_schema::{Diagnostic, Level, Schema, units};
use keyward_view::text::safe;
use serde_json::json;

use super::options::{FailOn, Layout, TextOrJson};
use crate::Status;
use crate::output::OutputArgs;
use crate::schema::{self, SchemaArgs};

/// Check the schema: every mistake at once, and the naming rules
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward check
  keyward check shop/keyward.toml --fail-on warning
  keyward check --against ../main/keyward.toml")]
pub struct Args {
    /// The same as --schema
    #[arg(conflicts_with = "schema")]
    file: Option<PathBuf>,
    #[command(flatten)]
    schema: SchemaArgs,
    /// Also list the changes since this older schema that would strand keys or break their readers
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let path = args.file.map_or_else(|| args.schema.required_path(), Ok)?;
    let output = args.output.open()?;
    let old = args.against.as_deref().map(schema::load_valid).transpose()?;
    let loaded = schema::load(&path)?;
    // A family with a mistake in it is left out, and would look removed.
    let old = old.filter(|_| loaded.errors().next().is_none());
    let keyward_schema::Loaded { schema, mut diagnostics } = loaded;
    diagnostics.extend(rules::check_schema(&schema));
    diagnostics.extend(old.iter().flat_map(|old| changes::compare(old, &schema)));
    match args.layout.format {
        TextOrJson::Text => output.finish_with_text(&text(&schema, &diagnostics))?,
        TextOrJson::Json => output.finish_with_json(&json(&schema, &diagnostics))?,
    }
    Ok(args.fail_on.status(diagnostics.iter().map(|diagnostic| diagnostic.level)))
}

fn text(schema: &Schema, diagnostics: &[Diagnostic]) -> String {
    let rendered: String = diagnostics.iter().map(|diagnostic| diagnostic.render(&schema.files) + "\n\n").collect();
    let [errors, warnings] = [Level::Error, Level::Warning].map(|level| {
        units::counted(diagnostics.iter().filter(|diagnostic| diagnostic.level == level).count() as u64, level.name())
    });
    let families = units::counted(schema.families.len() as u64, "family");
    format!("{rendered}{}: {families}, {errors}, {warnings}\n", safe(&schema.files[0].path))
}

fn json(schema: &Schema, diagnostics: &[Diagnostic]) -> serde_json::Value {
    let findings = diagnostics.iter().map(|diagnostic| {
        let position = diagnostic.span.as_ref().map(|span| span.position(&schema.files));
        json!({
            "severity": diagnostic.level,
            "rule": diagnostic.rule,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "file": diagnostic.span.as_ref().map(|span| &schema.files[span.file].path),
            "line": position.map(|(line, _)| line),
            "column": position.map(|(_, column)| column),
        })
    });
    json!({ "format": 1, "families": schema.families.len(), "findings": findings.collect::<Vec<_>>() })
}
