use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use keyward_code::lint::{Baseline, lint};
use keyward_core::Level;
use keyward_view::lint as view;

use super::options::FailOn;
use crate::output::{self, OutputArgs};
use crate::schema::SchemaArgs;
use crate::{Status, code, tell};

/// Find every Redis key in Java, Python, TypeScript, JavaScript, Go, Rust and Lua, and what is wrong with its use
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward lint
  keyward lint src --unresolved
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
    /// What `--format json` saved earlier: only new findings are shown, and fail the run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// List the Redis calls whose key could not be worked out
    #[arg(long)]
    unresolved: bool,
    /// The form of the result [default: by the ending of --output, or else text]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// Every use of a key, and the findings. Give it as --baseline later
    Json,
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub fn run(args: Args) -> Result<Status> {
    let choice = args.schema.load()?;
    let (schema, baseline) = (choice.scope().schema, args.baseline.as_deref().map(open_baseline).transpose()?);
    let output = args.output.open()?;
    let families = code::families(schema);
    let lint = lint(keyward_code::analyse(&args.paths, &families), &families, baseline.unwrap_or_default());
    lint.analysis.failures.iter().for_each(|failure| tell(Level::Error, failure));
    let by_ending = || clap::ValueEnum::from_str(args.output.output.as_ref()?.extension()?.to_str()?, true).ok();
    match args.format.or_else(by_ending).unwrap_or(Format::Text) {
        Format::Text => output.finish_with_text(&view::text(&lint, args.unresolved))?,
        Format::Json => output.finish_with_json(&view::json(&lint))?,
        Format::Sarif => output.finish_with_json(&view::sarif(&lint))?,
        Format::Github => output.finish_with(view::github(&lint).as_bytes())?,
    }
    let status = args.fail_on.status(lint.findings.iter().map(|finding| finding.level));
    Ok(if lint.analysis.failures.is_empty() { status } else { Status::Incomplete })
}

fn open_baseline(path: &Path) -> Result<Baseline> {
    output::protect(path);
    let open = || Baseline::parse(&fs::read_to_string(path)?).map_err(|cause| anyhow!(cause));
    open().with_context(|| format!("can't use {} as the baseline", path.display()))
}
