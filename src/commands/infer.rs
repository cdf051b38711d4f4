use anyhow::Result;
use keyward_audit::Options;
use keyward_core::units;
use keyward_source::require_whole;

use crate::output::OutputArgs;
use crate::source::SourceArgs;
use crate::{Status, schema_update};

/// Print a schema for the keys that are there; with --schema, only for those that it lacks
#[derive(clap::Args)]
#[command(
    mut_arg("schema", |arg| arg.help("Leave out the keys that this schema claims")),
    after_help = "\
Examples:
  keyward infer dump.rdb > keyward.toml
  keyward infer dump.rdb --update
  keyward infer dump.rdb --schema keyward.toml -o teams/new.toml"
)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Don't recognise libraries such as Celery; infer their families too
    #[arg(long)]
    no_presets: bool,
    /// Add what the schema lacks to its file, keeping the comments and layout, instead of printing it
    #[arg(long, conflicts_with_all = ["output", "no_schema"])]
    update: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(mut args: Args) -> Result<Status> {
    let to_update = args.update.then(|| args.source.schema.required_path()).transpose()?;
    to_update.as_deref().map(schema_update::require_writable).transpose()?;
    // `keyward infer … > keyward.toml` has already emptied the schema that would be found.
    args.source.no_schema = !args.update && args.source.schema.schema.is_none() && args.source.env.is_none();
    let sources = args.source.open()?;
    let output = args.output.open()?;
    let outcome = sources.audit(Options { no_presets: args.no_presets, ..Options::default() })?;
    require_whole(&outcome.report.sources, "no schema was written, since not every key could be read")?;
    let warning = outcome.report.sample.map(|sample| {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        format!(
            "# From a sample of {drawn} keys in {all}. Counts are the sample's, and rare families may be missing.\n"
        )
    });
    if let Some(path) = to_update {
        warning.inspect(|warning| crate::tell(keyward_core::Level::Note, warning.trim_matches(['#', ' ', '\n'])));
        return schema_update::apply(&path, &outcome.inferred_text);
    }
    output.finish_with((warning.unwrap_or_default() + &outcome.inferred_text).as_bytes())?;
    Ok(Status::Clean)
}
