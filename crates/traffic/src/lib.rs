//! Traffic by family, key and client, from MONITOR.
//!
//! Each shard has a thread that reads its feed and a thread that hangs up if the first falls behind, or the
//! feed slows the server. The calling thread infers families for the keys that the schema lacks.

mod clients;
mod commands;
mod cost;
mod faults;
mod feed;
mod groups;
mod hot;
mod key_spec;
mod limits;
mod line;
mod monitor;
pub mod report;
mod summary;
mod tally;

mod ttl;
mod undeclared;

use std::io::Read;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use keyward_client::{Dialer, Error, Result, Shard, Topology, Value};
use keyward_core::{Interrupt, at_once};
use keyward_schema::Scope;

use groups::Groups;
use monitor::{Monitor, Watched};
pub use report::Traffic;

/// MONITOR slows a server down, and is no way to watch one all day.
pub const MAX_DURATION: Duration = Duration::from_secs(600);
const BATCHES_IN_FLIGHT: usize = 64;

/// How long a watch lasts, what it counts, and when it spares the server.
#[derive(Clone, Default)]
pub struct Options {
    /// How long to watch, up to [`MAX_DURATION`].
    pub duration: Duration,
    /// Hang up on a shard whose feed is further behind than this.
    pub max_lag: Duration,
    /// Watch even if a stall could cost the server much of its data.
    pub ignore_headroom: bool,
    /// Stay even when MONITOR takes much of the server's time.
    pub ignore_cost: bool,
    /// Count only this database.
    pub db: Option<u32>,
    /// How many hot keys and clients to list.
    pub top: usize,
    /// Show names unmasked.
    pub reveal: bool,
    /// Ends the watch early, with a whole report of the time so far.
    pub stop: Interrupt,
}

/// Watches the primary of every shard. It starts on none unless it may start on all.
pub fn watch(scope: Scope<'_>, dialer: &Dialer, topology: &Topology, options: &Options) -> Result<Traffic> {
    let open = |shard: &Shard| {
        shard.check_primary(dialer)?;
        let monitor = dialer.when_ready(|| Monitor::open(dialer, &shard.primary))?;
        if !options.ignore_headroom {
            monitor.limits.check_headroom()?;
        }
        Ok(monitor)
    };
    let opened = at_once(&topology.shards, |shard| {
        open(shard).map_err(|error: Error| match shard.slots {
            Some(_) => Error::Refused(format!("shard {}: {error}", shard.primary)),
            None => error,
        })
    });
    let monitors: Vec<Monitor> = opened.into_iter().collect::<Result<_>>()?;
    let groups = &Groups::new(scope);
    let traffic = thread::scope(|threads| {
        let (inference, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let shards = monitors.into_iter().zip(std::iter::repeat(inference));
        let shards =
            shards.map(|(monitor, inference)| threads.spawn(move || monitor.watch(scope, groups, options, inference)));
        let shards = Vec::from_iter(shards);
        let inferred = undeclared::infer(scope, batches);
        let shards = shards.into_iter().map(|thread| thread.join().expect("watching a shard does not panic"));
        summary::traffic(scope, groups, options, shards.collect(), &inferred)
    });
    // A watch that never began has no figures, and zeros would be false.
    match &traffic.nodes[0].failure {
        Some(cause) if traffic.seconds == 0.0 => Err(Error::Refused(cause.clone())),
        _ => Ok(traffic),
    }
}

/// Tallies a recorded feed, with no server to ask about TTLs. `command_table` is the reply to COMMAND.
pub fn replay(scope: Scope<'_>, command_table: &Value, feed: impl Read + Send, options: &Options) -> Traffic {
    let groups = &Groups::new(scope);
    thread::scope(|threads| {
        let (inference, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let shard = threads.spawn(move || {
            let mut tally =
                tally::ShardCounter::new(groups, scope.classifier(), options.db, clients::Clients::new(""), inference);
            let (table, mut span) = (commands::CommandTable::new(command_table), feed::Span::default());
            let end = feed::follow(feed, &feed::LagMarkers::new(0), &table, &mut tally, &mut span).err();
            let failure = end.filter(|error| !matches!(error, Error::Lost(_))).map(|error| error.to_string());
            let node = report::Node {
                node: "recording".into(),
                server: None,
                seconds: span.seconds(),
                failure,
                notes: Vec::new(),
            };
            let (counted, ttls) = tally.finish(options.top);
            Watched { node, counted, ttls }
        });
        let inferred = undeclared::infer(scope, batches);
        summary::traffic(scope, groups, options, vec![shard.join().expect("a tally does not panic")], &inferred)
    })
}
