//! A common row of times for instances that were audited at different moments.

use std::collections::{BTreeMap, BTreeSet};

use super::readings::Reading;
use super::thinning::{HOURLY_MS, period};
use super::{DAY_MS, HOUR_MS};

/// The last two days get at most about this many points: one for each audit, second, minute or hour.
const RECENT_POINTS: usize = 48;
/// Growth counts from this long ago. A week evens out weekends.
const GROWTH_MS: i64 = 7 * DAY_MS;
/// A nightly job does not start at the same second each night, and must still count as a week ago.
const GROWTH_SLACK_MS: i64 = 2 * HOUR_MS;

/// The points of all series.
pub(super) struct Timeline {
    /// For each period that has readings, the time of the last.
    pub times_ms: Vec<i64>,
    /// The index of the point that growth counts from.
    pub since: usize,
}

impl Timeline {
    pub fn of(instances: &[Vec<Reading>]) -> Self {
        let times = || instances.iter().flatten().map(|reading| reading.at_ms);
        let now_ms = times().max().unwrap_or(0);
        let is_recent = |at_ms: &i64| now_ms.saturating_sub(*at_ms) < HOURLY_MS;
        let points =
            |step| times().filter(is_recent).map(|at_ms| at_ms.div_euclid(step)).collect::<BTreeSet<_>>().len();
        let step = [1, 1000, 60_000].into_iter().find(|&step| points(step) <= RECENT_POINTS).unwrap_or(HOUR_MS);
        let mut last_times = BTreeMap::new();
        for at_ms in times() {
            let period = if is_recent(&at_ms) { (step, at_ms.div_euclid(step)) } else { period(at_ms, now_ms) };
            let last = last_times.entry(period).or_insert(at_ms);
            *last = at_ms.max(*last);
        }
        let mut times_ms: Vec<i64> = last_times.into_values().collect();
        times_ms.sort_unstable();
        let since = times_ms.iter().rposition(|&at_ms| now_ms.saturating_sub(at_ms) >= GROWTH_MS - GROWTH_SLACK_MS);
        Self { times_ms, since: since.unwrap_or(0) }
    }

    /// For each point, the instance's last reading since the point before, if it has one.
    pub fn place<'r>(&self, readings: &'r [Reading]) -> Vec<Option<&'r Reading>> {
        let mut placed = vec![None; self.times_ms.len()];
        for reading in readings {
            placed[self.times_ms.partition_point(|&at_ms| at_ms < reading.at_ms)] = Some(reading);
        }
        placed
    }
}

/// Fills each gap with the reading before it, or at the start with the first. So a sum over instances does not fall
/// when one is down, or rise when one joins the fleet. Empty if there is no reading at all.
pub(super) fn without_gaps<'r>(placed: &[Option<&'r Reading>]) -> Vec<&'r Reading> {
    let Some(mut last) = placed.iter().find_map(|reading| *reading) else { return Vec::new() };
    let filled = placed.iter().map(|reading| {
        last = reading.unwrap_or(last);
        last
    });
    filled.collect()
}
