use std::collections::BTreeSet;

use anyhow::{Result, bail};
use keyward_audit::{By, Options, Scope};
use keyward_schema::nearest;

use super::options::{FailOn, TextOrJson, completeness};
use crate::Status;
use crate::output::OutputArgs;
use crate::source::SourceArgs;

/// Report the families, their memory and TTLs, and what is wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward audit dump.rdb
  keyward audit redis://cache.example.com --replica
  keyward audit --env prod --sample 50000
  keyward audit backups/ --by owner
  keyward audit dump.rdb.gz --format json -o report.json --fail-on warning")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Break the totals down by `owner`, or by a parameter such as `tenant`
    #[arg(long, value_name = "PARAM")]
    by: Option<String>,
    /// Show every family and finding, and the biggest keys
    #[arg(short, long)]
    all: bool,
    /// Don't mask phones, emails, tokens and sensitive parameters
    #[arg(long)]
    reveal: bool,
    /// Don't recognise libraries such as Celery among undeclared keys
    #[arg(long)]
    no_presets: bool,
    #[command(flatten)]
    fail_on: FailOn,
    /// The form of the report
    #[arg(short, long, default_value = "text", ignore_case = true)]
    format: TextOrJson,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let sources = args.source.open()?;
    let by = args.by.map(|name| breakdown(sources.scope(), name)).transpose()?;
    let output = args.output.open()?;
    let report =
        sources.audit(Options { by, reveal: args.reveal, no_presets: args.no_presets, ..Options::default() })?.report;
    match args.format {
        TextOrJson::Text => {
            let text = keyward_view::text::report(&report, output.width(), args.all);
            output.finish_with_text(&text)?;
        }
        TextOrJson::Json => output.finish_with_json(&report)?,
    }
    Ok(args.fail_on.status(report.findings.iter().map(|finding| finding.severity)).max(completeness(&report)))
}

fn breakdown(scope: Scope<'_>, name: String) -> Result<By> {
    if !scope.is_declared {
        bail!("--by needs a schema; start one with `keyward infer SOURCE > keyward.toml`");
    }
    let params = scope.schema.routes.iter().flat_map(|route| scope.schema.pattern_of(route).params());
    let params: BTreeSet<&str> = params.map(|param| &*param.name).collect();
    match &*name {
        "owner" => Ok(By::Owner),
        param if params.contains(param) => Ok(By::Param(name)),
        _ => bail!("no family has a parameter `{name}`: {}", nearest(&name, params.into_iter().chain(["owner"]))),
    }
}
