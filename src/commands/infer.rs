use anyhow::Result;
use keyward_audit::Options;
use keyward_code::Draft;
use keyward_core::units;
use keyward_source::{SchemaChoice, Sources, require_whole};

use crate::code::CodeArgs;
use crate::output::OutputArgs;
use crate::source::SourceArgs;
use crate::{Status, schema, schema_update};

/// Print a schema for the keys that are there; with --schema, only for those that it lacks
#[derive(clap::Args)]
#[command(
    mut_arg("schema", |arg| arg.help("Leave out the keys that this schema claims")),
    mut_arg("code", |arg| arg.help("Read the keys, types and TTLs from the application's source in this folder")),
    after_help = "\
Examples:
  keyward infer dump.rdb > keyward.toml
  keyward infer --code . > keyward.toml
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
    code: CodeArgs,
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
    let (scope, options) = (sources.scope(), Options { no_presets: args.no_presets, ..Options::default() });
    let (text, warning) = match args.code.analyse(scope.schema)? {
        None => from_data(&sources, options)?,
        Some(analysis) if sources.is_empty() => {
            (Draft::new(&analysis, scope.is_declared.then_some(scope.schema)).text(""), None)
        }
        Some(analysis) => {
            let mut draft = Draft::new(&analysis, scope.is_declared.then_some(scope.schema));
            sources.observe(draft.observer())?;
            let with_code = SchemaChoice::new(Some(schema::with_addition(scope, &draft.text(""))?));
            let (rest, warning) =
                from_data(&Sources::open(&args.source.sources, with_code, args.source.options())?, options)?;
            (draft.text(&rest), warning)
        }
    };
    if let Some(path) = to_update {
        warning.inspect(|warning| crate::tell(keyward_core::Level::Note, warning));
        return schema_update::apply(&path, &text);
    }
    output.finish_with((warning.map(|warning| format!("# {warning}\n")).unwrap_or_default() + &text).as_bytes())?;
    Ok(Status::Clean)
}

/// A schema for the keys that the sources' own schema leaves unknown, and a warning if it rests on a sample.
fn from_data(sources: &Sources, options: Options) -> Result<(String, Option<String>)> {
    let outcome = sources.audit(options)?;
    require_whole(&outcome.report.sources, "no schema was written, since not every key could be read")?;
    let warning = outcome.report.sample.map(|sample| {
        let (drawn, all) = (units::count(sample.keys), units::count(sample.of_keys));
        format!("From a sample of {drawn} keys in {all}. Counts are the sample's, and rare families may be missing.")
    });
    Ok((outcome.inferred_text, warning))
}
