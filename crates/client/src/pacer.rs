//! Decides how much of a server's time to take.
//!
//! Work goes in short bursts. Between two, the pacer looks at whether anyone else has sent a command. If so it rests,
//! and the server's CPU time during that rest is what the others need. The more they need, the longer the next rest.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Node, Result};

/// The most work in a batch, in units of one small key. It holds the server for about half a millisecond at a time.
pub(crate) const MAX_BATCH: usize = 1000;
/// For when another client may be waiting behind us.
const SHARED_BATCH: usize = 200;
/// How long after another client's last command batches stay small.
const SHARED_FOR: Duration = Duration::from_millis(500);
const MIN_BATCH: usize = 10;
/// While we read the reply to one, the server works on the other.
const MIN_IN_FLIGHT: usize = 2;
const MAX_IN_FLIGHT: usize = 16;
/// How long the server takes for one batch. A round trip of n times this needs n more batches in flight.
pub(crate) const TIME_PER_BATCH: Duration = Duration::from_micros(500);
/// How long to work between two looks at the load, and the same on a busy server.
const BURST: Duration = Duration::from_millis(40);
const BUSY_BURST: Duration = Duration::from_millis(2);
/// The shortest rest in which the others' load can be measured.
const MEASURED_REST: Duration = Duration::from_millis(3);
const MAX_REST: Duration = Duration::from_secs(2);
/// Our share of the time on a saturated server.
const MIN_DUTY: f64 = 0.15;
/// Our share where the server doesn't tell its load.
const BLIND_DUTY: f64 = 0.5;
/// What a command costs a server that doesn't tell its CPU time.
const COMMAND_SECONDS: f64 = 10e-6;

/// A ceiling on keys a second. Clones share it, so it holds for all shards together.
#[derive(Clone, Debug, Default)]
pub struct Pace(Option<(NonZeroU64, Arc<Mutex<Instant>>)>);

impl Pace {
    /// A pace with this limit over all nodes, or with none.
    pub fn at_most(keys_per_second: Option<NonZeroU64>) -> Self {
        Self(keys_per_second.map(|rate| (rate, Arc::new(Mutex::new(Instant::now())))))
    }

    /// In keys a second.
    pub fn rate(&self) -> Option<u64> {
        self.0.as_ref().map(|(rate, _)| rate.get())
    }

    /// When the work so far is paid for. Time left unused is saved up for one burst at most.
    fn book(&self, keys: usize) -> Option<Instant> {
        let (rate, paid_until) = self.0.as_ref()?;
        let mut paid_until = paid_until.lock().expect("nothing panics with the lock");
        let oldest = Instant::now().checked_sub(BURST).unwrap_or(*paid_until);
        *paid_until = paid_until.max(oldest) + Duration::from_secs_f64(keys as f64 / rate.get() as f64);
        Some(*paid_until)
    }
}

/// How many batches must be in flight for the server never to wait on the link.
pub(crate) fn batches_to_fill(round_trip: Duration) -> usize {
    (round_trip.div_duration_f64(TIME_PER_BATCH) as usize + MIN_IN_FLIGHT).min(MAX_IN_FLIGHT)
}

#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// The server's count of commands, less ours.
    foreign_commands: Option<i64>,
    cpu_seconds: Option<f64>,
}

/// One for each server. Send batches of [`batch_size`](Self::batch_size) until [`is_due`](Self::is_due), collect
/// their replies, and [`rest`](Self::rest).
pub struct Pacer {
    pace: Pace,
    paid_until: Option<Instant>,
    round_trip: Duration,
    batch: usize,
    /// The share of the server's time that others use.
    load: Option<f64>,
    shared_until: Instant,
    last: Reading,
    burst_start: Instant,
    /// Commands of ours that went by other connections.
    sent_elsewhere: u64,
}

impl Pacer {
    /// A pacer for one node.
    pub fn new(pace: &Pace, node: &Node) -> Self {
        let now = Instant::now();
        // Until the first reading, the server's own recent average stands in.
        let load = node.info.number::<f64>("instantaneous_ops_per_sec").map(|rate| (rate * COMMAND_SECONDS).min(1.0));
        Self {
            pace: pace.clone(),
            paid_until: None,
            round_trip: node.round_trip,
            batch: 2 * MIN_BATCH,
            load,
            shared_until: now + BURST,
            last: Reading { at: now, foreign_commands: None, cpu_seconds: None },
            burst_start: now,
            sent_elsewhere: 0,
        }
    }

    fn duty(&self) -> f64 {
        self.load.map_or(BLIND_DUTY, |load| (1.05 - 3.0 * load).clamp(MIN_DUTY, 1.0))
    }

    fn is_busy(&self) -> bool {
        self.duty() < BLIND_DUTY
    }

    /// In keys.
    pub fn batch_size(&self) -> usize {
        let by_rate = self.pace.rate().map_or(usize::MAX, |rate| (rate / 20).max(1) as usize);
        let is_shared = self.duty() <= BLIND_DUTY || Instant::now() < self.shared_until;
        self.batch.min(by_rate).min(if is_shared { SHARED_BATCH } else { MAX_BATCH })
    }

    /// How many batches to send ahead of their replies. On a long link a busy server's rest is the wait for them.
    pub fn batches_in_flight(&self) -> usize {
        if self.duty() <= BLIND_DUTY { MIN_IN_FLIGHT } else { batches_to_fill(self.round_trip) }
    }

    /// Counts a batch against the ceiling.
    pub fn spend(&mut self, keys: usize) {
        self.paid_until = self.pace.book(keys);
    }

    /// Sizes later batches by what one of `keys` took, in units of one small key. They shrink at once, and grow slowly.
    pub fn learn(&mut self, keys: usize, work: usize) {
        let fitting = (keys * MAX_BATCH).checked_div(work).unwrap_or(MAX_BATCH);
        self.batch = fitting.min(self.batch * 2).clamp(MIN_BATCH, MAX_BATCH);
    }

    /// Tells of commands that the caller has sent by a connection of its own, so that they don't count as load.
    pub fn own_commands(&mut self, count: u64) {
        self.sent_elsewhere += count;
    }

    fn burst(&self) -> Duration {
        if self.is_busy() { BUSY_BURST } else { BURST.max(self.round_trip * 30) }
    }

    /// Whether it is time to pause and look at the server's load again.
    pub fn is_due(&self) -> bool {
        let now = Instant::now();
        now - self.burst_start >= self.burst() || self.paid_until.is_some_and(|paid_until| paid_until > now)
    }

    /// Call it with no reply outstanding on the node's connection.
    pub fn rest(&mut self, node: &mut Node) -> Result<()> {
        node.persist(|node| self.try_rest(node))
    }

    /// Starts a new burst, for a caller that has waited on other nodes since the rest. That time was no work.
    pub fn start_burst(&mut self) {
        self.burst_start = Instant::now();
    }

    /// Tells of round trips in which the server had next to nothing to do, so that they don't count as work.
    pub fn waited_on_link(&mut self, round_trips: f64) {
        self.burst_start = Instant::now().min(self.burst_start + self.round_trip.mul_f64(round_trips));
    }

    fn try_rest(&mut self, node: &mut Node) -> Result<()> {
        // Time on the wire costs the server nothing.
        let worked = self.burst_start.elapsed().saturating_sub(self.round_trip * 2);
        // A server that was slow to answer, for whatever reason, gets as long again.
        let overrun = worked.saturating_sub(self.burst() + BURST + self.round_trip * 2);
        let rest = worked.mul_f64(1.0 / self.duty() - 1.0).max(overrun).min(MAX_REST);
        let rest = rest.max(self.paid_until.map_or(rest, |until| until.saturating_duration_since(Instant::now())));
        let is_first = self.last.foreign_commands.is_none();
        let outcome = match self.load.is_some() && (is_first || self.last.at.elapsed() >= BURST) {
            true => self.rest_and_measure(node, rest),
            false => Ok(node.dialer.interrupt.sleep(rest)?),
        };
        self.start_burst();
        outcome
    }

    fn rest_and_measure(&mut self, node: &mut Node, rest: Duration) -> Result<()> {
        let before = self.read(node)?;
        if before.foreign_commands.zip(self.last.foreign_commands).is_some_and(|(now, earlier)| now <= earlier) {
            (self.last, self.load) = (before, self.load.map(|load| load / 4.0));
            return Ok(node.dialer.interrupt.sleep(rest)?);
        }
        let is_first = self.last.foreign_commands.is_none();
        node.dialer.interrupt.sleep(rest.max(MEASURED_REST))?;
        let after = self.read(node)?;
        let previous = std::mem::replace(&mut self.last, after);
        let since = if is_first { before } else { previous };
        if self.last.foreign_commands > since.foreign_commands {
            self.shared_until = self.last.at + SHARED_FOR;
        }
        let by_cpu = self.last.cpu_seconds.zip(before.cpu_seconds).map(|(after, before)| after - before);
        let commands = self.last.foreign_commands.zip(before.foreign_commands).map(|(after, before)| after - before);
        let busy_seconds = by_cpu.or(commands.map(|commands| commands as f64 * COMMAND_SECONDS));
        let busy_seconds = busy_seconds.map(|seconds| if commands == Some(0) { 0.0 } else { seconds });
        let load = busy_seconds.map(|seconds| (seconds / (self.last.at - before.at).as_secs_f64()).clamp(0.0, 1.0));
        // Quick to back off, slow to come back.
        let earlier = self.load.filter(|_| !is_first).unwrap_or(0.0);
        self.load = load.map(|load| load.max(0.7 * earlier + 0.3 * load));
        Ok(())
    }

    fn read(&self, node: &mut Node) -> Result<Reading> {
        let info = node.connection.info(&["stats", "cpu"])?;
        let ours = (node.connection.sent() + self.sent_elsewhere) as i64;
        Ok(Reading {
            at: Instant::now(),
            foreign_commands: info.number::<i64>("total_commands_processed").map(|all| all - ours),
            cpu_seconds: info.cpu_seconds(),
        })
    }
}
