//! Tells when MONITOR takes too much of the server's time.
//!
//! The thread that runs commands also quotes each one for the feed, values and all. On Redis 6.2 to 8.8 that takes 10
//! to 30 ns a byte, and up to 1 µs a command. A reader that keeps up does nothing to lessen it.

use std::time::{Duration, Instant};

use keyward_client::{Error, Info, Result, Wire};
use keyward_core::units;

use crate::wire::OWN_INFO;

/// The most bytes of large values in one second of the feed. Quoting them takes 15% to 50% of that second.
const MAX_VALUE_BYTES: u64 = 16 << 20;
/// How long the server's load is measured for at a time, before the watch and during it.
const LOAD_PERIOD: Duration = Duration::from_millis(250);
/// How many periods in a row must be too costly, so that a short burst does not end the watch.
const COSTLY_PERIODS: u32 = 4;
/// Below this many commands a second, the load before the watch says too little of what a command costs.
const MIN_RATE: f64 = 1000.0;
/// Only pipelined commands come at this many a second, and for those MONITOR doubles the server's work.
const PIPELINED_RATE: f64 = 200_000.0;

/// The server's running totals at one moment.
#[derive(Clone, Copy)]
struct Counters {
    at: Instant,
    commands: f64,
    cpu_seconds: f64,
}

impl Counters {
    /// `None` if the server withholds them, or is busy with a script.
    fn read(control: &mut Wire) -> Result<Option<Self>> {
        let mut info = Info::default();
        // Redis 6.2 takes one section at a time.
        for section in ["stats", "cpu"] {
            control.push(&[OWN_INFO, section], &[]);
            match control.value() {
                Err(Error::Unavailable(_)) => return Ok(None),
                reply => info.add(reply?.text().unwrap_or_default()),
            }
        }
        let totals = info.number("total_commands_processed").zip(info.cpu_seconds());
        Ok(totals.map(|(commands, cpu_seconds)| Self { at: Instant::now(), commands, cpu_seconds }))
    }

    /// `None` if CONFIG RESETSTAT came between.
    fn load_since(self, earlier: Self) -> Option<ServerLoad> {
        let seconds = (self.at - earlier.at).as_secs_f64();
        (self.commands >= earlier.commands).then(|| ServerLoad {
            rate: (self.commands - earlier.commands) / seconds,
            cpu: (self.cpu_seconds - earlier.cpu_seconds) / seconds,
        })
    }
}

/// How busy the server was over one period.
#[derive(Clone, Copy)]
struct ServerLoad {
    /// Commands a second.
    rate: f64,
    /// The share of one core, from 0 to 1.
    cpu: f64,
}

impl ServerLoad {
    /// Measures the load now. `None` for a quiet server, which is known early so that its watch starts at once.
    fn measure(control: &mut Wire) -> Result<Option<Self>> {
        let Some(first) = Counters::read(control)? else { return Ok(None) };
        let mut load = None;
        for wait in [LOAD_PERIOD / 5, LOAD_PERIOD * 4 / 5] {
            std::thread::sleep(wait);
            load = Counters::read(control)?.and_then(|now| now.load_since(first)).filter(|load| load.rate >= MIN_RATE);
            if load.is_none() {
                break;
            }
        }
        Ok(load)
    }

    /// What shows that the watch is too costly under this load, if anything does.
    fn harm(self, before: Option<Self>) -> Option<String> {
        let (rate, percent) = (|load: Self| units::count(load.rate as u64), |load: Self| (load.cpu * 100.0).round());
        // Load that merely rises or falls leaves the CPU time of one command much as it was.
        let before = before.filter(|before| self.cpu / self.rate > 2.0 * before.cpu / before.rate);
        match before {
            Some(before) if self.rate < before.rate / 2.0 && self.cpu > (before.cpu * 0.7).max(0.1) => {
                Some(format!("the server fell from {} to {} commands a second", rate(before), rate(self)))
            }
            Some(before) if self.cpu > 0.5 => Some(format!(
                "each command took the server over twice as long, and its CPU went from {}% to {}%",
                percent(before),
                percent(self)
            )),
            _ if self.cpu > 0.9 && self.rate > PIPELINED_RATE => {
                Some(format!("the server had no CPU to spare for a feed of {} commands a second", rate(self)))
            }
            _ => None,
        }
    }
}

/// Follows what the watch costs one server.
pub struct CostMeter {
    before: Option<ServerLoad>,
    /// When the current period began, and the counters then.
    period: (Instant, Option<Counters>),
    costly_periods: u32,
    /// When the current second began, and the feed's bytes of large values until then.
    second: (Instant, u64),
}

impl CostMeter {
    /// Measures the load to compare with, so it must be called before MONITOR starts.
    pub fn start(control: &mut Wire) -> Result<Self> {
        let (before, now) = (ServerLoad::measure(control)?, Instant::now());
        Ok(Self { before, period: (now, None), costly_periods: 0, second: (now, 0) })
    }

    /// An error is a reason to hang up. `value_bytes` counts the large values in the feed so far.
    pub fn check(&mut self, control: &mut Wire, value_bytes: u64) -> Result<()> {
        if value_bytes - self.second.1 > MAX_VALUE_BYTES {
            let limit = units::size(MAX_VALUE_BYTES);
            return Err(too_costly(&format!("the server had to quote over {limit} of large values in a second")));
        }
        if self.second.0.elapsed() >= Duration::from_secs(1) {
            self.second = (Instant::now(), value_bytes);
        }
        if self.period.0.elapsed() < LOAD_PERIOD {
            return Ok(());
        }
        let counters = Counters::read(control)?;
        let load = counters.zip(self.period.1).and_then(|(now, earlier)| now.load_since(earlier));
        let harm = load.and_then(|load| load.harm(self.before));
        self.period = (Instant::now(), counters);
        self.costly_periods = if harm.is_some() { self.costly_periods + 1 } else { 0 };
        harm.filter(|_| self.costly_periods >= COSTLY_PERIODS).map_or(Ok(()), |harm| Err(too_costly(&harm)))
    }
}

/// The error that ends a watch for this harm.
fn too_costly(harm: &str) -> Error {
    Error::Changed(format!("{harm}, so the watch hung up; give --ignore-cost to stay"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cost_of_the_watch_is_told_from_a_change_in_the_load() {
        let load = |(rate, cpu)| ServerLoad { rate, cpu };
        for (before, during, harm) in [
            (Some((40_000.0, 0.6)), (1000.0, 0.9), Some("fell from 40,000 to 1,000")),
            (Some((20_000.0, 0.2)), (20_000.0, 0.7), Some("from 20% to 70%")),
            (None, (700_000.0, 1.0), Some("no CPU to spare")),
            // The load ends, triples, is cheap to watch, and starts on a quiet server.
            (Some((90_000.0, 0.9)), (100.0, 0.01), None),
            (Some((20_000.0, 0.2)), (60_000.0, 0.8), None),
            (Some((5000.0, 0.03)), (5000.0, 0.09), None),
            (None, (90_000.0, 0.95), None),
        ] {
            let found = load(during).harm(before.map(load));
            assert_eq!(found.is_some(), harm.is_some(), "{during:?}");
            assert!(found.zip(harm).is_none_or(|(found, harm)| found.contains(harm)), "{during:?}");
        }
    }
}
