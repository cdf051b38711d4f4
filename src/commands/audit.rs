use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use keyward_audit::report::{Finding, Order};
use keyward_audit::{By, Options, Report};
use keyward_core::nearest;
use keyward_schema::Scope;
use keyward_source::{ServerOptions, SourceOptions, Sources};

use super::options::{FailOn, Masking, completeness};
use crate::Status;
use crate::notify::NotifyArgs;
use crate::output::{self, OutputArgs};
use crate::source::SourceArgs;

/// Report the families, their memory and TTLs, and what is wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward audit dump.rdb
  keyward audit redis://cache.example.com --replica
  keyward audit --env prod --sample 50000
  keyward audit backups/ --by owner
  keyward audit dump.rdb.gz -o tonight.json --baseline accepted.json
  keyward audit tonight.json -o report.html")]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Break the totals down by `owner`, `db` or `shard`, or by a parameter such as `tenant`
    #[arg(long, value_name = "PARAM")]
    by: Option<String>,
    /// Forecast how the keys would balance in a Cluster of this many shards
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=i64::from(By::MAX_SHARDS)))]
    shards: Option<u16>,
    /// What families and the rows of --by are sorted by [default: memory]
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    sort: Option<Sort>,
    /// Show every family and finding, and the biggest keys
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    masking: Masking,
    /// Don't recognise libraries such as Celery among undeclared keys
    #[arg(long)]
    no_presets: bool,
    #[command(flatten)]
    fail_on: FailOn,
    /// The form of the report [default: by the ending of --output, or else text]
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    output: OutputArgs,
    /// A saved JSON report, or earlier dumps: only new or grown findings fail the run, and growth is shown
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    notify: NotifyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// Everything. Give it as the SOURCE to render it again, or as --baseline
    Json,
    /// One page that works offline
    Html,
    #[value(alias = "md")]
    Markdown,
    /// A row for each family, or for each row of --by
    Csv,
    Junit,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Sort {
    Memory,
    Keys,
    /// The memory gained since the --baseline
    Growth,
}

pub fn run(args: Args) -> Result<Status> {
    let webhook = args.notify.webhook()?;
    let is_dump = |path: &&Path| path.exists() && !is_saved_report(path) && (path.is_file() || path.is_dir());
    let baseline_dump = args.baseline.as_deref().filter(is_dump);
    let mut baseline = args.baseline.as_deref().filter(|_| baseline_dump.is_none()).map(open_report).transpose()?;
    let (mut report, output) = match &args.source.sources[..] {
        [path] if is_saved_report(Path::new(path)) => (saved(Path::new(path), &args)?, args.output.open()?),
        _ => {
            let sources = args.source.open()?;
            let by = match (args.shards, args.by.as_deref()) {
                (Some(shards), None | Some("shard")) => Some(By::Forecast(shards)),
                (Some(_), Some(_)) => bail!("--shards is a breakdown by shard, so it can't go with another --by"),
                (None, by) => by.map(|name| breakdown(sources.scope(), name.into())).transpose()?,
            };
            let output = args.output.open()?;
            let options =
                Options { by, reveal: args.masking.reveal, no_presets: args.no_presets, ..Options::default() };
            if let Some(path) = baseline_dump {
                let env = sources.scope().env.map(|env| env.name.clone());
                baseline = Some(audit_baseline(path, &args, env, options.clone())?);
            }
            (sources.audit(options)?.report, output)
        }
    };
    if baseline_dump.is_some() && baseline.is_none() {
        bail!("a saved report can be compared only with another; audit the baseline with `-o FILE.json` first");
    }
    baseline.iter().try_for_each(|baseline| report.compare_with(baseline)).context("can't use the baseline")?;
    match args.sort {
        Some(Sort::Memory) => report.sort(Order::Memory),
        Some(Sort::Keys) => report.sort(Order::Keys),
        Some(Sort::Growth) if report.baseline.is_none() => bail!("--sort growth needs a --baseline"),
        Some(Sort::Growth) => report.sort(Order::Growth),
        None => {}
    }

    let fails = |finding: &Finding| finding.is_news() && args.fail_on.fails(finding.severity);
    match args.format.unwrap_or_else(|| format_of(args.output.output.as_deref())) {
        Format::Text => {
            let text = keyward_view::text::report(&report, output.width(), args.all);
            output.finish_with_text(&text)
        }
        Format::Json => output.finish_with_json(&report),
        Format::Html => output.finish_with(keyward_view::html::page(&report).as_bytes()),
        Format::Markdown => output.finish_with(keyward_view::markdown::report(&report).as_bytes()),
        Format::Csv => output.finish_with(&keyward_view::spreadsheet::report(&report)),
        Format::Junit => output.finish_with(keyward_view::junit::report(&report, fails).as_bytes()),
    }?;
    let status =
        completeness(&report).max(if report.findings.iter().any(fails) { Status::Findings } else { Status::Clean });
    webhook.iter().try_for_each(|webhook| webhook.post(&report, status != Status::Clean))?;
    Ok(status)
}

fn format_of(output: Option<&Path>) -> Format {
    match output.and_then(|path| path.extension()?.to_str()).unwrap_or_default() {
        "xml" => Format::Junit,
        ending => Format::from_str(ending, true).unwrap_or(Format::Text),
    }
}

/// A dump never starts with a brace, or with a byte-order mark.
fn is_saved_report(path: &Path) -> bool {
    let mut first = [0];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok()
        && matches!(first, [b'{' | 0xef])
}

fn open_report(path: &Path) -> Result<Report> {
    output::protect(path);
    let open = || anyhow::Ok(Report::open(&fs::read(path)?)?);
    open().with_context(|| format!("can't read {}", path.display()))
}

/// Audits earlier dumps with the same schema, env and options as the sources.
fn audit_baseline(path: &Path, args: &Args, env: Option<String>, options: Options) -> Result<Report> {
    let audit = || {
        let how = SourceOptions { env, servers: ServerOptions::default(), ..args.source.options() };
        let dumps = Sources::open(&[path.into()], args.source.schema()?, how)?;
        dumps.files().iter().for_each(output::protect);
        anyhow::Ok(dumps.audit(options)?.report)
    };
    audit().context("can't use the baseline")
}

fn saved(path: &Path, args: &Args) -> Result<Report> {
    let mut report = open_report(path)?;
    let needs_keys =
        args.masking.reveal || args.no_presets || args.source.schema.schema.is_some() || args.source.env.is_some();
    let is_there = |by: &str| report.breakdown.as_ref().is_some_and(|breakdown| breakdown.by == by);
    if needs_keys || args.shards.is_some() || args.by.as_deref().is_some_and(|by| by != "owner" && !is_there(by)) {
        bail!(
            "a saved report holds no keys, so it can't be judged, unmasked or broken down anew; audit the source again"
        );
    }
    if args.by.as_deref() == Some("owner") {
        report.breakdown = Some(report.by_owner());
    }
    Ok(report)
}

fn breakdown(scope: Scope<'_>, name: String) -> Result<By> {
    let params = scope.schema.routes.iter().flat_map(|route| scope.schema.pattern_of(route).params());
    let params: BTreeSet<&str> = params.map(|param| &*param.name).collect();
    match &*name {
        "owner" if scope.is_declared => Ok(By::Owner),
        param if params.contains(param) => Ok(By::Param(name)),
        "db" => Ok(By::Db),
        "shard" => Ok(By::Shard),
        _ if !scope.is_declared => {
            bail!(
                "--by needs a schema, except for `db` and `shard`; start one with `keyward infer SOURCE > keyward.toml`"
            )
        }
        _ => bail!(
            "no family has a parameter `{name}`: {}",
            nearest(&name, params.into_iter().chain(["owner", "db", "shard"]))
        ),
    }
}
