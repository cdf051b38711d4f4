//! `shorten-ttl`: let a cache's keys expire sooner, where idle times show that old ones are not read.

use std::time::Duration;

use keyward_core::units;
use keyward_schema::TtlPolicy;

use super::{Context, Proposal};
use crate::keyspace::Family;
use crate::price::{Change, Edit, Removal, idle_seconds, time_left_ms};
use crate::report::Kind;

/// The TTLs that may be advised, in minutes: those that a person would write.
const MINUTES: [u64; 13] = [1, 5, 10, 30, 60, 120, 360, 720, 1440, 3 * 1440, 7 * 1440, 14 * 1440, 30 * 1440];
/// Of the keys that are older than the new TTL, at most this share may have been read at such an age.
const MAX_READ_LATE: f64 = 0.05;
/// That share means nothing with fewer sampled keys.
const MIN_OLD_SAMPLES: usize = 30;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    context.each_family(|index, family| {
        // With no policy, the ages count from the newest key, which is right as long as keys are still written.
        let (longest_ms, jitter_ms) = (family.counted.time_left.as_ref()?.max_ms, family.counted.jitter_ms);
        let ttl_ms = match family.ttl {
            TtlPolicy::Fixed(ttl) => ttl.as_millis() as u64,
            TtlPolicy::Midnight(_) => return None,
            _ => longest_ms,
        };
        // A dump's time is rounded down to a second.
        let breaks_policy = longest_ms > ttl_ms + jitter_ms + 1000;
        if context.server.is_replica || !family.is_current() || !family.is_cache() || breaks_policy {
            return None;
        }
        let shorter = MINUTES.into_iter().map(|minutes| minutes * 60_000).filter(|&ms| ms <= ttl_ms / 2);
        let mut tried = shorter.filter_map(|ms| Some((ms, read_late(family, ttl_ms + jitter_ms, ms + jitter_ms)?)));
        let (new_ms, late) = tried.find(|(_, late)| *late <= MAX_READ_LATE)?;
        let how = format!(
            "Write these keys with a TTL of {} in place of {}.",
            units::exact_duration(Duration::from_millis(new_ms)),
            units::rough_duration(ttl_ms)
        );
        let cost =
            format!("More misses: {:.1}% of the keys that are older than that were read at such an age.", 100.0 * late);
        let change = Change::of(index, Edit::Remove(Removal::ExpiringWithin(ttl_ms - new_ms)));
        let proposal = Proposal::new(Kind::ShortenTtl, Some(index), change, how, cost);
        Some(proposal.number("ttl_seconds", new_ms / 1000))
    })
}

/// The share of the keys that the new TTL would have ended, and that were used after that.
fn read_late(family: &Family<'_>, ttl_ms: u64, new_ms: u64) -> Option<f64> {
    let (mut samples, mut old, mut late) = (0, 0.0, 0.0);
    for sample in &family.samples {
        let Some(overdue_ms) = time_left_ms(sample).and_then(|left| (ttl_ms - new_ms).checked_sub(left)) else {
            continue;
        };
        (samples, old) = (samples + 1, old + sample.weight);
        late += if idle_seconds(sample)? * 1000 < overdue_ms { sample.weight } else { 0.0 };
    }
    (samples >= MIN_OLD_SAMPLES).then(|| late / old)
}
