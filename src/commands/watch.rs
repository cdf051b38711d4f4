use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{self, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use keyward_client::Topology;
use keyward_core::{Address, INTERRUPT_POLL, Level, units};
use keyward_source::SchemaChoice;
use keyward_traffic::{MAX_DURATION, Options};

use super::options::{FailOn, Layout, Masking, Selection, TextOrJson};
use crate::output::{Output, OutputArgs};
use crate::schema::SchemaArgs;
use crate::source::ConnectArgs;
use crate::{Status, interrupt, tell};

/// How long a command has to end by itself after Ctrl-C.
const COMMAND_GRACE: Duration = Duration::from_secs(2);

/// Show the traffic and server time by family and client, the hot keys, and which clients break the schema
#[derive(clap::Args)]
#[command(mut_arg("rate", |rate| rate.hide(true)), after_help = "\
It runs MONITOR on every shard, which slows a busy server down while it lasts. It leaves a shard that it
slows by much. Ctrl-C ends it early, with a report.

Examples:
  keyward watch redis://localhost
  keyward watch --env prod --duration 30s --format json
  keyward watch redis://localhost --family cart
  keyward watch redis://localhost -- pytest")]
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
    /// Run these tests, watch for as long as they last, and check what they write. If they fail, that is the exit code
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["duration", "no_monitor"])]
    command: Vec<OsString>,
    /// List only the hot keys, without MONITOR. It takes Redis 8.6, or an LFU eviction policy
    #[arg(long)]
    no_monitor: bool,
    /// Hang up on a shard whose feed is further behind than this [default: 1s, or 1m with a COMMAND]
    #[arg(long, value_name = "DURATION", value_parser = units::parse_duration)]
    max_lag: Option<Duration>,
    /// Watch even if a stall could cost the server much of its data
    #[arg(long)]
    ignore_headroom: bool,
    /// Stay even when MONITOR slows the server down by much
    #[arg(long)]
    ignore_cost: bool,
    /// How many hot keys, clients and slow commands to list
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
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { duration, ignore_headroom, ignore_cost, top, masking: Masking { reveal }, .. } = args;
    // Tests keep the machine busy, and the limit on the server's buffer holds anyway.
    let max_lag = args.max_lag.unwrap_or(Duration::from_secs(if args.command.is_empty() { 1 } else { 60 }));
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
    if io::stderr().is_terminal() && args.command.is_empty() && !args.no_monitor {
        tell(Level::Note, &format!("watching {address} for {}; Ctrl-C ends it early", units::exact_duration(duration)));
    }
    let options = Options {
        duration,
        max_lag,
        ignore_headroom,
        ignore_cost,
        db: address.db,
        criteria: args.selection.clone().criteria()?,
        top,
        reveal,
        stop: interrupt::flag().clone(),
    };
    let is_json = matches!(args.layout.format, TextOrJson::Json);
    if args.no_monitor {
        let list = keyward_traffic::hot_keys(schema.scope(), &dialer, &topology, &options)
            .with_context(|| address.to_string())?;
        let text = keyward_view::text::hot_keys(&list, output.width());
        if is_json { output.finish_with_json(&list) } else { output.finish_with_text(&text) }?;
        return Ok(if list.complete { Status::Clean } else { Status::Incomplete });
    }
    let mut ended = None;
    let traffic = match &args.command[..] {
        [] => keyward_traffic::watch(schema.scope(), &dialer, &topology, &options),
        [program, arguments @ ..] => keyward_traffic::watch_tests(schema.scope(), &dialer, &topology, &options, || {
            // By itself Windows finds only `.exe` files, and npm and mvn are `.cmd` files there.
            #[cfg(windows)]
            let program = &which::which(program).map_or_else(|_| program.clone(), Into::into);
            let mut command = Command::new(program);
            // A JSON report must be all that standard output holds.
            if is_json && matches!(output, Output::Standard) {
                command.stdout(io::stderr());
            }
            ended =
                Some(run_to_end(command.args(arguments)).with_context(|| format!("can't run {}", program.display())));
        }),
    };
    let (mut traffic, ended) = (traffic.with_context(|| address.to_string())?, ended.transpose()?);
    // Tests that were cut short have not shown that all is well.
    traffic.complete &= ended.is_none() || interrupt::flag().check().is_ok();
    match args.layout.format {
        TextOrJson::Text => {
            let text = keyward_view::text::traffic(&traffic, output.width(), args.all);
            output.finish_with_text(&text)?;
        }
        TextOrJson::Json => output.finish_with_json(&traffic)?,
    }
    if let Some(failed) = ended.filter(|status| !status.success()) {
        tell(Level::Error, &format!("the command failed ({failed})"));
        // No `Status` can stand for another program's code.
        process::exit(exit_code(failed));
    }
    let findings = args.fail_on.status(traffic.findings.iter().map(|finding| finding.severity));
    Ok(if traffic.complete { findings } else { Status::Incomplete })
}

/// Ctrl-C reaches the command from the terminal. If it lives on, as after a signal to this process alone, it is killed.
fn run_to_end(command: &mut Command) -> io::Result<ExitStatus> {
    let (mut child, mut interrupted_at) = (command.spawn()?, None);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if interrupt::flag().check().is_err()
            && interrupted_at.get_or_insert_with(Instant::now).elapsed() > COMMAND_GRACE
        {
            child.kill()?;
        }
        thread::sleep(INTERRUPT_POLL);
    }
}

/// The code that a shell gives for a command that ended so.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(Status::Incomplete as i32)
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
