//! Which saved reports a history keeps.
//!
//! It keeps the newest 24, then the last of each hour for two days, of each day for 100 days, and of each week for
//! ever. Where that last one is incomplete, the last complete one of its period is kept too.

use foldhash::HashSet;

use super::{DAY_MS, HOUR_MS};

/// So many of the newest are always kept, so that audits in quick succession show a trend.
const NEWEST: usize = 24;
/// Reports younger than this are kept for each hour.
pub(super) const HOURLY_MS: i64 = 2 * DAY_MS;
const DAILY_MS: i64 = 100 * DAY_MS;

/// The hour, day or week (in UTC) that a time is in, as its length and its start. Older times get longer periods.
pub(super) fn period(at_ms: i64, now_ms: i64) -> (i64, i64) {
    let length = match now_ms.saturating_sub(at_ms) {
        age if age < HOURLY_MS => HOUR_MS,
        age if age < DAILY_MS => DAY_MS,
        _ => 7 * DAY_MS,
    };
    (length, at_ms.saturating_sub(at_ms.rem_euclid(length)))
}

/// The indexes of the reports to delete, of those of one fleet. Each is given as its time and whether it is complete.
pub fn surplus(reports: &[(i64, bool)], now_ms: i64) -> Vec<usize> {
    let mut newest_first: Vec<usize> = (0..reports.len()).collect();
    newest_first.sort_by_key(|&index| std::cmp::Reverse(reports[index]));
    let (mut has_any, mut has_complete) = (HashSet::default(), HashSet::default());
    let mut surplus = Vec::new();
    for (rank, index) in newest_first.into_iter().enumerate() {
        let (at_ms, is_complete) = reports[index];
        let period = period(at_ms, now_ms);
        let (is_last, is_last_complete) = (has_any.insert(period), is_complete && has_complete.insert(period));
        surplus.extend((rank >= NEWEST && !is_last && !is_last_complete).then_some(index));
    }
    surplus
}
