use std::path::PathBuf;

use anyhow::Result;
use keyward_codegen::lint::{self, render};
use keyward_core::Level;

use super::options::FailOn;
use crate::output::OutputArgs;
use crate::schema::{self, SchemaArgs};
use crate::{Status, tell};

/// Find hand-written keys and dangerous commands in Rust, Java, Python, Go, TypeScript and JavaScript
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward lint src
  keyward lint --format sarif -o keyward.sarif

A comment `keyward: allow` or `keyward: allow(RULE)`, on a line or above it, silences that line.")]
pub struct Args {
    /// Files and folders
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    schema: SchemaArgs,
    #[command(flatten)]
    fail_on: FailOn,
    /// The form of the result
    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(args: Args) -> Result<Status> {
    let schema = args.schema.path().map(|path| schema::load_valid(&path)).transpose()?;
    let output = args.output.open()?;
    if schema.is_none() {
        tell(Level::Note, "there is no schema, so keys are not checked: only dangerous commands are");
    }
    let outcome = lint::lint(&args.paths, schema.as_ref());
    outcome.failures.iter().for_each(|failure| tell(Level::Error, failure));
    match args.format {
        Format::Text => output.finish_with_text(&render::text(&outcome))?,
        Format::Sarif => output.finish_with_json(&render::sarif(&outcome))?,
        Format::Github => output.finish_with(render::github(&outcome).as_bytes())?,
    }
    let status = args.fail_on.status(outcome.findings.iter().map(|finding| finding.level));
    Ok(if outcome.failures.is_empty() { status } else { Status::Incomplete })
}
