//! When an instance's memory meets `maxmemory`, if it goes on as it has.

use super::readings::Reading;
use super::{DAY_MS, HOUR_MS};
use crate::report::Instance;

/// The rate is taken over this long.
const WINDOW_MS: i64 = 30 * DAY_MS;
/// A shorter history says nothing about the days to come.
const MIN_SPAN_MS: i64 = HOUR_MS;
/// Readings are spread evenly over at most this many steps, so that the dense last days don't outvote the rest.
const STEPS: i64 = 30;
const HORIZON_MS: f64 = 3650.0 * DAY_MS as f64;

/// Bytes of `used_memory` a day. It is the median slope between any two readings (the Theil-Sen estimator), so that
/// one flush or spike does not decide it.
pub(super) fn rate_per_day(readings: &[Reading]) -> Option<i64> {
    let now_ms = readings.last()?.at_ms;
    let aged = readings.iter().filter_map(|reading| Some((now_ms.saturating_sub(reading.at_ms), reading.used_memory?)));
    let mut points: Vec<(i64, u64)> = aged.filter(|(age, _)| *age <= WINDOW_MS).rev().collect();
    let span = points.last()?.0 - points.first()?.0;
    if span < MIN_SPAN_MS {
        return None;
    }
    points.dedup_by_key(|(age, _)| *age / (span / STEPS));
    let pairs =
        points.iter().enumerate().flat_map(|(index, new)| points[index + 1..].iter().map(move |old| (new, old)));
    let mut slopes: Vec<f64> = pairs.map(|(new, old)| (new.1 as f64 - old.1 as f64) / (old.0 - new.0) as f64).collect();
    slopes.sort_by(f64::total_cmp);
    Some((slopes.get(slopes.len() / 2)? * DAY_MS as f64).round() as i64)
}

/// For an instance that is full already, it is the time of the reading.
pub(super) fn full_at_ms(instance: &Instance, rate_per_day: Option<i64>) -> Option<i64> {
    let room = instance.max_memory.filter(|&bytes| bytes > 0)?.saturating_sub(instance.used_memory?);
    if room == 0 {
        return Some(instance.now_ms);
    }
    let left_ms = room as f64 / rate_per_day.filter(|&rate| rate > 0)? as f64 * DAY_MS as f64;
    (left_ms <= HORIZON_MS).then(|| instance.now_ms.saturating_add(left_ms.round() as i64))
}
