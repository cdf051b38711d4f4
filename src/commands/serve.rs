use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use keyward_audit::Options;
use keyward_core::units;
use keyward_serve::{AuditStore, Site, keep_auditing};
use keyward_source::Roster;

use super::options::Masking;
use crate::source::FleetArgs;
use crate::{Status, tell};

/// Audit on a schedule, and serve the latest page, its JSON and Prometheus metrics
#[derive(clap::Args)]
#[command(after_help = "\
It serves /, /report.json and /metrics, with no login. `keyward generate alerts` writes rules for the metrics.

Examples:
  keyward serve redis://localhost
  keyward serve --env prod --replica --interval 1h --listen 0.0.0.0:9736
  keyward serve --all-envs --history reports/
  keyward serve backups/")]
pub struct Args {
    #[command(flatten)]
    fleet: FleetArgs,
    /// Where to listen. A port alone is on loopback, and port 0 is any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9736")]
    listen: String,
    /// The pause between the end of one audit and the start of the next
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = units::parse_duration)]
    interval: Duration,
    /// Also answer requests addressed to this name, such as a reverse proxy's
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    masking: Masking,
    /// Don't recognise libraries such as Celery among undeclared keys
    #[arg(long)]
    no_presets: bool,
}

pub fn run(args: Args) -> Result<Status> {
    ensure!(!args.interval.is_zero(), "--interval must be more than 0");
    let mut fleet = args.fleet.open(args.fleet.schema()?, Roster::Named)?;
    let history = args.fleet.history()?;
    ensure!(!fleet.is_empty(), "name a source: a dump, a folder of dumps, or an address such as redis://localhost");
    ensure!(fleet.can_be_read_twice(), "standard input or a pipe can be read only once; save the dump to a file");
    ensure!(
        !fleet.has_saved_reports(),
        "serve audits dumps and servers; to show saved reports, run `keyward audit REPORTS -o page.html`"
    );
    let listen = match args.listen.trim_start_matches(':').parse::<u16>() {
        Ok(port) => format!("127.0.0.1:{port}"),
        Err(_) => args.listen.clone(),
    };
    let site = Site::bind(&listen, args.allow_host.clone()).with_context(|| format!("can't listen on {listen}"))?;
    // The site is of use even if nobody reads this.
    _ = writeln!(io::stdout(), "Serving http://{}/", site.address());

    let store = Arc::new(AuditStore::new(args.interval));
    let shared = Arc::clone(&store);
    thread::spawn(move || site.serve(shared));
    let options = Options { reveal: args.masking.reveal, no_presets: args.no_presets, ..Options::default() };
    keep_auditing(&mut fleet, &options, history.as_ref(), &store, tell);
    Ok(Status::Clean)
}
