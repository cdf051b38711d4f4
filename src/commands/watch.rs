use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use keyward_client::Topology;
use keyward_core::{Address, Level, units};
use keyward_source::SchemaChoice;
use keyward_traffic::{MAX_DURATION, Options};

use super::options::{FailOn, Layout, Masking, TextOrJson};
use crate::output::OutputArgs;
use crate::schema::SchemaArgs;
use crate::source::ConnectArgs;
use crate::{Status, interrupt, tell};

/// Show the traffic by family, the hot keys, and which clients break the schema
#[derive(clap::Args)]
#[command(mut_arg("rate", |rate| rate.hide(true)), after_help = "\
It runs MONITOR on every shard, which slows a busy server down while it lasts. It leaves a shard that it
slows by much. Ctrl-C ends it early, with a report.

Examples:
  keyward watch redis://localhost
  keyward watch --env prod --duration 30s --format json")]
pub struct Args {
    /// A server, a Cluster or a Sentinel: redis://, rediss://, valkey://, valkeys://, redis+sentinel:// or unix://
    address: Option<String>,
    #[command(flatten)]
    schema: SchemaArgs,
    /// Use no schema, even if there is a keyward.toml
    #[arg(long, conflicts_with_all = ["schema", "env"])]
    no_schema: bool,
    /// The env that the keys belong to. With no ADDRESS, watch its url
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// How long to watch, up to 10m
    #[arg(short, long, visible_alias = "for", default_value = "10s", value_parser = units::parse_duration)]
    duration: Duration,
    /// Hang up on a shard whose feed is further behind than this
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = units::parse_duration)]
    max_lag: Duration,
    /// Watch even if a stall could cost the server much of its data
    #[arg(long)]
    ignore_headroom: bool,
    /// Stay even when MONITOR slows the server down by much
    #[arg(long)]
    ignore_cost: bool,
    /// How many hot keys and clients to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Show every family and finding
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    masking: Masking,
    #[command(flatten)]
    fail_on: FailOn,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { duration, max_lag, ignore_headroom, ignore_cost, top, masking: Masking { reveal }, .. } = args;
    let limit = units::exact_duration(MAX_DURATION);
    ensure!(!duration.is_zero() && duration <= MAX_DURATION, "--duration must be more than 0, and at most {limit}");
    ensure!(!max_lag.is_zero(), "--max-lag must be more than 0");
    let connect = args.connect.options();
    ensure!(connect.rate.is_none(), "--rate can't slow a watch: what it has not read piles up in the server");
    let (schema, address) = place(&args)?;
    let dialer = connect.dialers(std::slice::from_ref(&address), interrupt::flag())?.remove(0);
    let output = args.output.open()?;
    let topology = Topology::discover(&dialer, &address).with_context(|| address.to_string())?;

    // A suspended process reads nothing, so Ctrl-Z ends the watch instead.
    interrupt::stop_on_suspend()?;
    if io::stderr().is_terminal() {
        tell(Level::Note, &format!("watching {address} for {}; Ctrl-C ends it early", units::exact_duration(duration)));
    }
    let options = Options {
        duration,
        max_lag,
        ignore_headroom,
        ignore_cost,
        db: address.db,
        top,
        reveal,
        stop: interrupt::flag().clone(),
    };
    let traffic =
        keyward_traffic::watch(schema.scope(), &dialer, &topology, &options).with_context(|| address.to_string())?;
    match args.layout.format {
        TextOrJson::Text => {
            let text = keyward_view::text::traffic(&traffic, output.width(), args.all);
            output.finish_with_text(&text)?;
        }
        TextOrJson::Json => output.finish_with_json(&traffic)?,
    }
    let findings = args.fail_on.status(traffic.findings.iter().map(|finding| finding.severity));
    Ok(if traffic.complete { findings } else { Status::Incomplete })
}

fn place(args: &Args) -> Result<(SchemaChoice, Address)> {
    const HINT: &str = "name a running server by its address, such as redis://localhost";
    let mut schema = if args.no_schema { SchemaChoice::default() } else { args.schema.load()? };
    ensure!(args.address.as_deref().is_none_or(Address::is_meant), HINT);
    let given = args.address.as_deref().map(str::parse::<Address>).transpose()?;
    match &args.env {
        Some(name) => schema.choose_env(name)?,
        None => schema.choose_env_at(given.as_slice())?,
    }
    let address = given.or_else(|| schema.scope().env?.url.clone()).context(HINT)?;
    Ok((schema, address))
}
