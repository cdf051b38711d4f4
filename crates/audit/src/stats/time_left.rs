//! The distribution of a family's time left, in exact counts over buckets that widen with time.

use crate::report::TtlBucket;

/// Eight buckets to each doubling, so none is wider than an eighth of its start.
const STEP_BITS: u32 = 3;

#[derive(Clone)]
pub struct TimeLeft {
    counts: Vec<u64>,
    pub min_ms: u64,
    pub max_ms: u64,
}

impl Default for TimeLeft {
    fn default() -> Self {
        Self { counts: Vec::new(), min_ms: u64::MAX, max_ms: 0 }
    }
}

#[inline]
fn bucket_of(seconds: u64) -> usize {
    let shift = (seconds | (1 << STEP_BITS)).ilog2() - STEP_BITS;
    ((u64::from(shift) << STEP_BITS) + (seconds >> shift)) as usize
}

fn start_of(bucket: usize) -> u64 {
    let shift = (bucket >> STEP_BITS).saturating_sub(1);
    ((bucket - (shift << STEP_BITS)) as u64) << shift
}

impl TimeLeft {
    /// Takes keys by when they expire.
    pub fn add_all(&mut self, expiries_ms: &[i64], now_ms: i64) {
        let times_left = || expiries_ms.iter().map(|expire_at_ms| expire_at_ms.abs_diff(now_ms));
        (self.min_ms, self.max_ms) =
            times_left().fold((self.min_ms, self.max_ms), |(min, max), left_ms| (min.min(left_ms), max.max(left_ms)));
        self.counts.resize(bucket_of(self.max_ms / 1000) + 1, 0);
        // In two loops, since a processor may hold back every load until it knows where the last store goes.
        let buckets = Vec::from_iter(times_left().map(|left_ms| bucket_of(left_ms / 1000) as u16));
        buckets.into_iter().for_each(|bucket| self.counts[usize::from(bucket)] += 1);
    }

    pub fn merge(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        self.counts.iter_mut().zip(&other.counts).for_each(|(ours, theirs)| *ours += theirs);
        self.min_ms = self.min_ms.min(other.min_ms);
        self.max_ms = self.max_ms.max(other.max_ms);
    }

    fn all_buckets(&self) -> impl Iterator<Item = TtlBucket> {
        (self.counts.iter().enumerate()).map(|(i, &keys)| TtlBucket {
            from_s: start_of(i),
            to_s: start_of(i + 1),
            keys,
        })
    }

    pub fn buckets(&self) -> Vec<TtlBucket> {
        self.all_buckets().filter(|bucket| bucket.keys > 0).collect()
    }

    /// The time left that this share of the keys does not exceed, to within a bucket.
    pub fn quantile_ms(&self, share: f64) -> Option<u64> {
        TtlBucket::quantile_ms(&self.buckets(), share).map(|left_ms| left_ms.clamp(self.min_ms, self.max_ms))
    }

    /// Expiries per second in a typical second, from now until nearly all keys are gone.
    pub fn median_rate(&self) -> f64 {
        let end_s = self.quantile_ms(0.99).unwrap_or(0) / 1000 + 1;
        let mut rates: Vec<(f64, u64)> = (self.all_buckets().take_while(|bucket| bucket.from_s < end_s))
            .map(|bucket| {
                (bucket.keys as f64 / (bucket.to_s - bucket.from_s) as f64, bucket.to_s.min(end_s) - bucket.from_s)
            })
            .collect();
        rates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seconds = 0;
        let median = rates.into_iter().find(|(_, width)| {
            seconds += width;
            seconds * 2 >= end_s
        });
        median.map_or(0.0, |(rate, _)| rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_time_lies_within_its_bucket() {
        for seconds in (0..5000).chain([u64::MAX / 1000]) {
            let bucket = bucket_of(seconds);
            assert!((start_of(bucket)..start_of(bucket + 1)).contains(&seconds), "{seconds}");
        }
    }
}
