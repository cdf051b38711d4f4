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
mod key_class;
mod key_spec;
mod limits;
mod line;
mod measures;
mod monitor;
mod periods;
pub mod report;
mod scanning;
mod spending;
mod suite;
mod summary;
mod tally;
mod ttl;
mod undeclared;
mod unmonitored;
mod usage;
mod wire;

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use keyward_audit::{Criteria, Selector};
use keyward_client::{Dialer, Error, Node, Probes, Result, Shard, Topology, Value};
use keyward_core::{Interrupt, at_once, units};
use keyward_schema::Scope;

use groups::Groups;
use key_class::KeyClassifier;
pub use measures::Recording;
use monitor::{Monitor, Watched};
pub use report::Traffic;
use suite::{Keyspace, Suite};
pub use unmonitored::hot_keys;

/// MONITOR slows a server down, and is no way to watch one all day.
pub const MAX_DURATION: Duration = Duration::from_secs(600);
const BATCHES_IN_FLIGHT: usize = 64;
/// A server with more keys than this is no server for tests.
const MAX_KEYS_BEFORE_TESTS: u64 = 200_000;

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
    /// Count only the commands on these keys. Their names must be enough to select them.
    pub criteria: Criteria,
    /// How many hot keys and clients to list.
    pub top: usize,
    /// Show names unmasked.
    pub reveal: bool,
    /// Ends the watch early, with a whole report of the time so far.
    pub stop: Interrupt,
}

impl Options {
    fn selector<'s>(&self, scope: Scope<'s>) -> Result<Option<Selector<'s>>> {
        key_class::selector(scope, &self.criteria).map_err(|error| Error::Refused(error.to_string()))
    }
}

/// Watches the primary of every shard. It starts on none unless it may start on all.
pub fn watch(scope: Scope<'_>, dialer: &Dialer, topology: &Topology, options: &Options) -> Result<Traffic> {
    watch_shards(scope, dialer, topology, options, None::<fn()>)
}

/// Watches for as long as `tests` runs, and holds what they write against the rules about keys. Their flushes are no
/// fault. `tests` is called once every shard is watched, and not at all otherwise. `duration` and `stop` are ignored.
pub fn watch_tests(
    scope: Scope<'_>,
    dialer: &Dialer,
    topology: &Topology,
    options: &Options,
    tests: impl FnOnce() + Send,
) -> Result<Traffic> {
    let options = Options { duration: Duration::MAX, stop: Interrupt::default(), ..options.clone() };
    watch_shards(scope, dialer, topology, &options, Some(tests))
}

/// The keys that a shard holds before the tests start.
fn existing_keys(dialer: &Dialer, shard: &Shard, db: Option<u32>) -> Result<Keyspace> {
    let probes = Probes { value_type: true, deadline: true, ..Probes::NAMES };
    let (mut node, mut keyspace) = (Node::open_to_scan(dialer, shard, false, probes)?, Keyspace::default());
    if node.databases(db)?.iter().map(|database| database.keys).sum::<u64>() > MAX_KEYS_BEFORE_TESTS {
        let limit = units::count(MAX_KEYS_BEFORE_TESTS);
        return Err(Error::Refused(format!(
            "it holds over {limit} keys; give tests a server or database of their own"
        )));
    }
    scanning::each_key(&mut node, db, probes, |key| {
        keyspace.add_existing(key);
        ControlFlow::Continue(())
    })?;
    Ok(keyspace)
}

fn watch_shards(
    scope: Scope<'_>,
    dialer: &Dialer,
    topology: &Topology,
    options: &Options,
    tests: Option<impl FnOnce() + Send>,
) -> Result<Traffic> {
    let (groups, is_suite) = (&Groups::new(scope), tests.is_some());
    let open = |shard: &Shard| {
        let classifier = KeyClassifier::new(scope, groups, options.selector(scope)?);
        shard.check_primary(dialer)?;
        let keyspace = is_suite.then(|| existing_keys(dialer, shard, options.db)).transpose()?;
        let monitor = dialer.when_ready(|| Monitor::open(dialer, &shard.primary))?;
        if !options.ignore_headroom {
            monitor.limits.check_headroom()?;
        }
        Ok((monitor, classifier, keyspace.map(|keyspace| Suite::new(scope, groups, keyspace))))
    };
    let opened = at_once(&topology.shards, |shard| {
        open(shard).map_err(|error: Error| match shard.slots {
            Some(_) => Error::Refused(format!("shard {}: {error}", shard.primary)),
            None => error,
        })
    });
    let monitors: Vec<_> = opened.into_iter().collect::<Result<_>>()?;
    let mut traffic = thread::scope(|threads| {
        let ((inference, batches), (started, starts)) = (mpsc::sync_channel(BATCHES_IN_FLIGHT), mpsc::channel());
        let shards = monitors.into_iter().zip(std::iter::repeat((inference, started)));
        let shards = Vec::from_iter(shards.map(|((monitor, classifier, suite), (inference, started))| {
            threads.spawn(move || monitor.watch(groups, classifier, suite, options, inference, started))
        }));
        if let Some(tests) = tests {
            threads.spawn(move || {
                if starts.iter().count() == topology.shards.len() {
                    tests();
                }
                options.stop.raise();
            });
        }
        let inferred = undeclared::infer(scope, batches);
        let shards = shards.into_iter().map(|thread| thread.join().expect("watching a shard does not panic"));
        summary::traffic(scope, groups, options, shards.collect(), &inferred)
    });
    if is_suite {
        traffic.untouched = Some(summary::untouched(groups, &options.criteria, &traffic));
    }
    // A watch that never began has no figures, and zeros would be false.
    match &traffic.nodes[0].failure {
        Some(cause) if traffic.seconds == 0.0 => Err(Error::Refused(cause.clone())),
        _ => Ok(traffic),
    }
}

/// Tallies a recorded feed, with no server to ask about TTLs, and no selector. `command_table` is the reply to COMMAND.
/// With `is_suite`, its writes are judged as by [`watch_tests`].
pub fn replay(
    scope: Scope<'_>,
    command_table: &Value,
    feed: impl Read + Send,
    recording: &Recording<'_>,
    is_suite: bool,
    options: &Options,
) -> Traffic {
    let groups = &Groups::new(scope);
    thread::scope(|threads| {
        let (inference, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let shard = threads.spawn(move || {
            let (table, mut span) = (commands::CommandTable::new(command_table), feed::Span::default());
            let (classifier, clients) =
                (KeyClassifier::new(scope, groups, None), clients::Clients::new(recording.client_list));
            let suite = is_suite.then(|| Suite::new(scope, groups, Keyspace::default()));
            let mut tally = tally::ShardCounter::new(groups, classifier, suite, options.db, clients, inference);
            let end = feed::follow(feed, &feed::LagMarkers::new(0), &table, &mut tally, &mut span).err();
            let failure = end.filter(|error| !matches!(error, Error::Lost(_))).map(|error| error.to_string());
            let node = report::Node {
                node: "recording".into(),
                server: None,
                seconds: span.seconds(),
                failure,
                notes: Vec::new(),
            };
            let measures = measures::Measures::recorded(&table, recording);
            let (counted, ttls) = tally.finish(options.top, &measures);
            let is_timed = measures.command_times().is_some();
            Watched { node, counted, ttls, connections: measures.connections, is_timed, logs_large_replies: false }
        });
        let inferred = undeclared::infer(scope, batches);
        summary::traffic(scope, groups, options, vec![shard.join().expect("a tally does not panic")], &inferred)
    })
}
