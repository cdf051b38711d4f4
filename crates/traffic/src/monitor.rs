//! The watch on one server: one connection for the feed, and one that guards the server against it.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use keyward_client::{Dialer, Error, Info, Result, Value, Wire, client_field};
use keyward_core::{Endpoint, Interrupt, units};

use crate::Options;
use crate::clients::Clients;
use crate::commands::CommandTable;
use crate::cost::CostMeter;
use crate::faults::Faults;
use crate::feed::{self, LagMarkers, Span};
use crate::groups::Groups;
use crate::key_class::KeyClassifier;
use crate::limits::{Limits, UNCAPPED};
use crate::measures::{Listed, Measures};
use crate::report::Node;
use crate::suite::{self, Suite};
use crate::tally::{Counted, ShardCounter};
use crate::ttl::TtlWatch;
use crate::undeclared::UndeclaredKeys;
use crate::wire::{ask, require};

const BEAT: Duration = Duration::from_millis(25);
/// For the EXPIRE that follows one of the last writes.
const LAST_GRACE: Duration = Duration::from_millis(200);
const QUESTIONS_AT_ONCE: usize = 500;

pub struct Monitor {
    node: Node,
    pub limits: Limits,
    feed: Wire,
    feed_id: Option<u64>,
    /// Ends every wait on `feed`.
    hang_up: Interrupt,
    control: Wire,
    table: CommandTable,
    clients: Clients,
    marks: LagMarkers,
}

pub struct Watched {
    pub node: Node,
    pub counted: Counted,
    pub ttls: TtlWatch,
    /// What CLIENT LIST said, by address.
    pub connections: HashMap<String, Listed>,
    /// Whether the calls have their server time.
    pub is_timed: bool,
    pub logs_large_replies: bool,
}

impl Monitor {
    /// Learns all that it needs, and does not start MONITOR yet.
    pub fn open(dialer: &Dialer, endpoint: &Endpoint) -> Result<Self> {
        // After Ctrl-C these connections still have to end the watch in order.
        let dial = |interrupt| Dialer { interrupt, ..dialer.clone() }.dial(endpoint);
        let (hang_up, marks) = (Interrupt::default(), LagMarkers::new(fastrand::u64(..)));
        let (mut control, mut feed) = (dial(Interrupt::default())?, dial(hang_up.clone())?);
        require("PING", ask(&mut control, &["PING"])?)?;
        let table = CommandTable::new(&require("COMMAND", ask(&mut control, &["COMMAND"])?)?);
        let mut info = Info::default();
        info.add(require("INFO", ask(&mut control, &["INFO"])?)?.text().unwrap_or_default());
        let may_subscribe = !ask(&mut dial(hang_up.clone())?, &["SUBSCRIBE", &marks.beat])?.is_error();
        let setting = ask(&mut control, &["CONFIG", "GET", "client-output-buffer-limit"])?;
        let limits = Limits::new(&info, &setting, may_subscribe);
        let uncapped =
            || format!("if this process had frozen, the server would have buffered without limit ({UNCAPPED})");
        let notes = limits.cap.is_none().then(uncapped).into_iter().collect();
        Ok(Self {
            node: Node { node: endpoint.to_string(), server: info.server(), seconds: 0.0, failure: None, notes },
            limits,
            feed_id: ask(&mut feed, &["CLIENT", "ID"])?.number(),
            feed,
            hang_up,
            clients: Clients::new(ask(&mut control, &["CLIENT", "LIST"])?.text().unwrap_or_default()),
            control,
            table,
            marks,
        })
    }

    /// Follows the feed until the watch is over. It sends on `started` once the feed runs, and drops it either way.
    pub fn watch<'w>(
        self,
        groups: &'w Groups<'w>,
        classifier: KeyClassifier<'w>,
        suite: Option<Suite<'w>>,
        options: &Options,
        inference: SyncSender<UndeclaredKeys>,
        started: Sender<()>,
    ) -> Watched {
        let Self { mut node, limits, mut feed, feed_id, hang_up, mut control, table, clients, marks } = self;
        let mut tally = ShardCounter::new(groups, classifier, suite, options.db, clients, inference);
        let (mut span, mut measures) = (Span::default(), Measures::new(&table));
        let cost = (!options.ignore_cost).then(|| CostMeter::start(&mut control)).transpose();
        let outcome = cost.and_then(|cost| {
            measures.start(&mut control)?;
            start(&mut feed, &marks, limits.cap.is_some())?;
            _ = started.send(());
            drop(started);
            let (control, measures, budget) = (&mut control, &mut measures, limits.budget());
            let guard = Guard { control, measures, marks: &marks, feed_id, budget, cost, options };
            let (reading, has_ended) = mpsc::channel::<()>();
            thread::scope(|threads| {
                let guard = threads.spawn(move || guard.run(&has_ended).inspect_err(|_| hang_up.raise()));
                let read = feed::follow(feed, &marks, &table, &mut tally, &mut span);
                drop(reading);
                let guarded = guard.join().expect("the guard does not panic");
                read.or_else(|error| guarded.and(Err(error)))
            })
        });
        // After any other failure, `control` may be out of step.
        let ended = matches!(outcome, Ok(()) | Err(Error::Changed(_))).then(|| measures.end(&mut control));
        let (mut counted, ttls) = tally.finish(options.top, &measures);
        node.notes.extend(measures.notes());
        node.seconds = span.seconds();
        node.failure = outcome.as_ref().err().map(|error| match (error, limits.cap) {
            (Error::Lost(_), Some(cap)) => {
                format!("{error}; a server also hangs up when {} of its feed are unread", units::size(cap))
            }
            _ => error.to_string(),
        });
        if counted.has_overflowed {
            let limit = units::count(suite::MAX_KEYS as u64);
            node.failure.get_or_insert(format!("the tests had over {limit} keys at once, too many to follow"));
        }
        if let Some(Err(error)) =
            ended.map(|ended| ended.and_then(|()| ask_about_ttls(&mut control, &ttls, &mut counted.faults)))
        {
            node.notes.push(format!("missing-ttl is checked only in part: {error}"));
        }
        let (is_timed, logs_large_replies) = (measures.command_times().is_some(), measures.large_replies.is_open());
        Watched { node, counted, ttls, connections: measures.connections, is_timed, logs_large_replies }
    }
}

fn start(feed: &mut Wire, marks: &LagMarkers, subscribes: bool) -> Result<()> {
    feed.push(&["MONITOR"], &[]);
    if subscribes {
        feed.push(&["SUBSCRIBE", &marks.beat], &[]);
    }
    require("MONITOR", feed.value()?)?;
    while subscribes && require("SUBSCRIBE", feed.value()?)?.items().is_empty() {}
    Ok(())
}

struct Guard<'g, 't> {
    control: &'g mut Wire,
    measures: &'g mut Measures<'t>,
    marks: &'g LagMarkers,
    feed_id: Option<u64>,
    budget: u64,
    /// `None` with `--ignore-cost`.
    cost: Option<CostMeter>,
    options: &'g Options,
}

impl Guard<'_, '_> {
    /// Until the reader has ended. An error is a reason to hang up.
    fn run(mut self, reader: &Receiver<()>) -> Result<()> {
        let start = Instant::now();
        // When the server answered each mark that the reader has yet to reach.
        let mut unseen = VecDeque::new();
        let (mut seen, mut has_sent_end) = (0, false);
        loop {
            let is_over = start.elapsed() >= self.options.duration || self.options.stop.check().is_err();
            if !has_sent_end {
                let pong = match is_over {
                    true => ask(self.control, &["PING", &self.marks.end]),
                    false => self.measures.beat(self.control, &self.marks.beat),
                };
                match pong {
                    // A long script is part of the traffic.
                    Err(Error::Unavailable(_)) if !is_over => {}
                    reply => {
                        require("PING", reply?)?;
                        unseen.push_back(Instant::now());
                        has_sent_end = is_over;
                    }
                }
            }
            if let Some(backlog) = self.backlog()?.filter(|&backlog| backlog > self.budget) {
                return Err(fell_behind(&units::size(backlog)));
            }
            if let Some(cost) = &mut self.cost {
                cost.check(self.control, self.marks.value_bytes.load(Ordering::Relaxed))?;
            }
            self.measures.poll(self.control, self.marks.connections.load(Ordering::Relaxed))?;
            // Taken before the wait, so that a pause of this whole process gives the reader time to catch up.
            let now = Instant::now();
            if reader.recv_timeout(BEAT) != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
            while seen < self.marks.beats_seen.load(Ordering::Relaxed) && unseen.pop_front().is_some() {
                seen += 1;
            }
            if unseen.front().is_some_and(|&answered| now - answered > self.options.max_lag) {
                return Err(fell_behind(&format!("over {}", units::exact_duration(self.options.max_lag))));
            }
        }
    }

    /// The bytes that the server holds for the feed, if it will tell.
    fn backlog(&mut self) -> Result<Option<u64>> {
        let Some(id) = self.feed_id else { return Ok(None) };
        match ask(self.control, &["CLIENT", "LIST", "ID", &id.to_string()]) {
            Err(Error::Unavailable(_)) => Ok(None),
            // A server that won't tell is not asked again.
            Ok(Value::Error(_)) => {
                self.feed_id = None;
                Ok(None)
            }
            reply => Ok(reply?.text().and_then(|line| client_field(line, "omem")?.parse().ok())),
        }
    }
}

fn fell_behind(amount: &str) -> Error {
    Error::Changed(format!("the watch fell {amount} behind, and hung up to spare the server's memory"))
}

/// PTTL changes neither a key's idle time nor its frequency.
fn ask_about_ttls(control: &mut Wire, ttls: &TtlWatch, faults: &mut Faults) -> Result<()> {
    let questions = ttls.questions();
    if !questions.is_empty() {
        thread::sleep(LAST_GRACE);
    }
    let mut db = 0;
    for of_one_db in questions.chunk_by(|a, b| a.0.db == b.0.db) {
        if db != of_one_db[0].0.db {
            db = of_one_db[0].0.db;
            require("SELECT", ask(control, &["SELECT", &db.to_string()])?)?;
        }
        for batch in of_one_db.chunks(QUESTIONS_AT_ONCE) {
            batch.iter().for_each(|(_, name)| control.push(&["PTTL"], &[name]));
            for (writes, name) in batch {
                writes.judge(name, require("PTTL", control.value()?)?.number().ok_or(Error::Protocol)?, faults);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use keyward_testkit::Server;

    use super::*;

    #[test]
    fn the_guard_gives_up_on_a_feed_that_is_not_read() {
        let (server, long) = (Server::start(), Duration::from_secs(300));
        let dialer = Dialer {
            login: Default::default(),
            sentinel_login: None,
            tls: None,
            address_map: Default::default(),
            timeout: long,
            interrupt: Default::default(),
        };
        let Monitor { mut feed, mut control, marks, feed_id, table, .. } =
            Monitor::open(&dialer, &Endpoint::Unix(server.socket_path())).unwrap();
        start(&mut feed, &marks, true).unwrap();
        server.run(&[&b"SET"[..], b"a", &vec![b'v'; 5 << 20]]);
        let (_reading, reader) = mpsc::channel();
        for (budget, max_lag, cause) in [(1 << 20, long, "MiB behind"), (u64::MAX, BEAT, "over 25ms behind")] {
            let options = &Options { duration: long, max_lag, ..Options::default() };
            let measures = &mut Measures::new(&table);
            let error = Guard { control: &mut control, measures, marks: &marks, feed_id, budget, cost: None, options }
                .run(&reader)
                .unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
