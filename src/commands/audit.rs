use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use keyward_advise::AdviceReport;
use keyward_audit::report::{Finding, Order};
use keyward_audit::{By, Options, Report};
use keyward_core::{Level, nearest};
use keyward_schema::Scope;
use keyward_source::{Fleet, Roster, ServerOptions, SourceOptions, Sources, failures, names_saved_report};

use super::options::{FailOn, Masking, completeness};
use crate::code::CodeArgs;
use crate::notify::NotifyArgs;
use crate::output::{self, OutputArgs};
use crate::source::FleetArgs;
use crate::{Status, tell};

/// Report the families, their memory and TTLs, and what is wrong
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  keyward audit dump.rdb
  keyward audit redis://cache.example.com --replica
  keyward audit --env prod --sample 50000
  keyward audit backups/ --by owner
  keyward audit dump.rdb.gz -o tonight.json --baseline accepted.json
  keyward audit tonight.json -o report.html
  keyward audit cache-1.json cache-2.json --by source
  keyward audit --all-envs --history reports/")]
pub struct Args {
    #[command(flatten)]
    fleet: FleetArgs,
    /// Break the totals down by `owner`, `source`, `db` or `shard`, or by a parameter such as `tenant`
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
    /// The saved JSON of `keyward advise`, to show on the HTML page
    #[arg(long, value_name = "FILE")]
    advice: Option<PathBuf>,
    #[command(flatten)]
    notify: NotifyArgs,
    #[command(flatten)]
    code: CodeArgs,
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

const NEEDS_KEYS: &str =
    "a saved report holds no keys, so it can't be judged, unmasked or broken down anew; audit the source again";

pub fn run(args: Args) -> Result<Status> {
    let webhook = args.notify.webhook()?;
    let format = args.format.unwrap_or_else(|| format_of(args.output.output.as_deref()));
    ensure!(
        args.advice.is_none() || matches!(format, Format::Html),
        "--advice is for the HTML page; add -o report.html"
    );
    let advice = args.advice.as_deref().map(open_advice).transpose()?;
    let is_dump = |path: &&Path| !names_saved_report(path.as_os_str()) && (path.is_file() || path.is_dir());
    let baseline_dump = args.baseline.as_deref().filter(is_dump);
    let mut baseline = args.baseline.as_deref().filter(|_| baseline_dump.is_none()).map(open_report).transpose()?;
    let (fleet, options) = open_fleet(&args)?;
    ensure!(
        baseline_dump.is_none() || fleet.has_keys(),
        "a saved report can be compared only with another; audit the baseline with `-o FILE.json` first"
    );
    let code = args.code.read(|| args.fleet.schema())?;
    let history = args.fleet.history()?;
    let output = args.output.open()?;

    let mut report = fleet.audit(&options)?;
    advice.iter().try_for_each(|advice| check_same_source(advice, &report))?;
    code.iter().for_each(|code| code.add_writers(&mut report));
    if let Some(path) = baseline_dump {
        baseline = Some(audit_baseline(path, &args, &report, options)?);
    }
    if let Some(by) = args.by.as_deref().filter(|&by| report.breakdown.as_ref().is_none_or(|there| there.by != by)) {
        report.breakdown = Some(report.broken_down_by(by).context(NEEDS_KEYS)?);
    }
    history.iter().try_for_each(|history| history.add_trends(&mut report))?;
    // A full disk there must not cost this report too, so that error waits until it is out.
    let saved = history.iter().try_for_each(|history| history.save(&report));
    baseline.iter().try_for_each(|baseline| report.compare_with(baseline)).context("can't use the baseline")?;
    match args.sort {
        Some(Sort::Memory) => report.sort(Order::Memory),
        Some(Sort::Keys) => report.sort(Order::Keys),
        Some(Sort::Growth) if report.baseline.is_none() => bail!("--sort growth needs a --baseline"),
        Some(Sort::Growth) => report.sort(Order::Growth),
        None => {}
    }

    let fails = |finding: &Finding| finding.is_news() && args.fail_on.fails(finding.severity);
    match format {
        Format::Text => {
            let text = keyward_view::text::report(&report, output.width(), args.all);
            output.finish_with_text(&text)
        }
        Format::Json => output.finish_with_json(&report),
        Format::Html => output.finish_with(keyward_view::html::page(&report, advice.as_ref()).as_bytes()),
        Format::Markdown => output.finish_with(keyward_view::markdown::report(&report).as_bytes()),
        Format::Csv => output.finish_with(&keyward_view::spreadsheet::report(&report)),
        Format::Junit => output.finish_with(keyward_view::junit::report(&report, fails).as_bytes()),
    }?;
    if args.output.output.is_some() {
        failures(&report.sources).for_each(|failure| tell(Level::Error, &format!("incomplete: {failure}")));
    }
    saved?;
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

/// Opens the instances, and says how to audit them. How sources are sorted into instances depends on the breakdown.
fn open_fleet(args: &Args) -> Result<(Fleet, Options)> {
    let (source, schema) = (&args.fleet.source, args.fleet.schema()?);
    let is_saved = |name: &OsString| names_saved_report(name);
    let has_keys = source.sources.is_empty() || !source.sources.iter().all(is_saved);
    let has_saved = source.sources.iter().any(is_saved);
    // A schema may be meant for the other sources, if there are any.
    let judges = args.no_presets || source.schema.schema.is_some() || source.env.is_some();
    ensure!(!(has_saved && (args.masking.reveal || args.shards.is_some() || (judges && !has_keys))), NEEDS_KEYS);
    let by = match (args.shards, args.by.as_deref().filter(|_| has_keys)) {
        (Some(shards), None | Some("shard")) => Some(By::Forecast(shards)),
        (Some(_), Some(_)) => bail!("--shards is a breakdown by shard, so it can't go with another --by"),
        (None, Some(name)) => breakdown(schema.scope(), name.into())?,
        (None, None) => None,
    };
    let roster = match by {
        Some(By::Shard | By::Forecast(_)) if !has_saved => Roster::Shards,
        None if args.by.as_deref() == Some("source") => Roster::EachDump,
        _ => Roster::Named,
    };
    let options = Options { by, reveal: args.masking.reveal, no_presets: args.no_presets, ..Options::default() };
    Ok((args.fleet.open(schema, roster)?, options))
}

fn open_report(path: &Path) -> Result<Report> {
    output::protect(path);
    keyward_source::open_report(path)
}

fn open_advice(path: &Path) -> Result<AdviceReport> {
    output::protect(path);
    let open = || {
        let advice: AdviceReport =
            serde_json::from_slice(&std::fs::read(path)?).context("it is not the JSON of `keyward advise`")?;
        ensure!(advice.format == keyward_advise::FORMAT, "it has format {}; use a newer keyward", advice.format);
        Ok(advice)
    };
    open().with_context(|| format!("can't read {}", path.display()))
}

/// Fails unless the advice was made for sources or instances of this report.
fn check_same_source(advice: &AdviceReport, report: &Report) -> Result<()> {
    let place = |name: &String| Path::new(name).canonicalize().unwrap_or_else(|_| name.into());
    let names = report.sources.iter().flat_map(|source| source.instance.iter().chain([&source.name]));
    let audited: BTreeSet<_> = names.map(place).collect();
    ensure!(
        advice.sources.iter().all(|name| audited.contains(&place(name))),
        "the advice is for {}, and this audit is of {}; run `keyward advise` on the same source",
        advice.sources.join(", "),
        Vec::from_iter(report.sources.iter().map(|source| &*source.name)).join(", ")
    );
    Ok(())
}

/// Audits earlier dumps with the same schema, env, databases and options as the sources of this report.
fn audit_baseline(path: &Path, args: &Args, later: &Report, options: Options) -> Result<Report> {
    let audit = || {
        let env = later.env.clone();
        let how = SourceOptions { env, servers: ServerOptions::default(), ..args.fleet.source.options() };
        let mut dumps = Sources::open(&[path.into()], args.fleet.source.schema()?, how)?;
        dumps.keep_to_dbs_of(&later.sources)?;
        dumps.files().iter().for_each(output::protect);
        anyhow::Ok(dumps.audit(options)?.report)
    };
    audit().context("can't use the baseline")
}

/// What to count while the keys are read. Nothing for `source`, since each instance is counted apart anyway.
fn breakdown(scope: Scope<'_>, name: String) -> Result<Option<By>> {
    let params = scope.schema.routes.iter().flat_map(|route| scope.schema.pattern_of(route).params());
    let params: BTreeSet<&str> = params.map(|param| &*param.name).collect();
    match &*name {
        "owner" if scope.is_declared => Ok(Some(By::Owner)),
        param if params.contains(param) => Ok(Some(By::Param(name))),
        "db" => Ok(Some(By::Db)),
        "shard" => Ok(Some(By::Shard)),
        "source" => Ok(None),
        _ if !scope.is_declared => {
            bail!(
                "--by needs a schema, except for `source`, `db` and `shard`; start one with `keyward infer SOURCE > keyward.toml`"
            )
        }
        _ => bail!(
            "no family has a parameter `{name}`: {}",
            nearest(&name, params.into_iter().chain(["owner", "source", "db", "shard"]))
        ),
    }
}
