use std::path::PathBuf;

use anyhow::Result;
use keyward_audit::rules;
use keyward_view::diagnostics::{json, text};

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
    diagnostics.extend(old.iter().flat_map(|old| keyward_schema::compare(old, &schema)));
    match args.layout.format {
        TextOrJson::Text => output.finish_with_text(&text(&schema, &diagnostics))?,
        TextOrJson::Json => output.finish_with_json(&json(&schema, &diagnostics))?,
    }
    Ok(args.fail_on.status(diagnostics.iter().map(|diagnostic| diagnostic.level)))
}
