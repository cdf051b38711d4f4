//! Turns the report of a random sample into estimates for all keys, with 95% intervals.

use std::cmp::Reverse;

use foldhash::HashMap;
use keyward_core::ValueType;
use keyward_schema::Scope;

use crate::report::{Interval, Intervals, Sample, ServerMemory};
use crate::{Audit, Batch, rules};

const Z: f64 = 1.96;
/// The spread of sizes comes from the heaviest keys. Between this many and twice as many are kept.
const KEPT_KEYS: usize = 50_000;
const KEPT_NAME_BYTES: usize = 4 << 20;

/// Sees the same batches as the [`Auditor`](crate::Auditor), to learn how uneven the keys' sizes are.
#[derive(Default)]
pub struct Estimator {
    heaviest: Vec<(u64, Box<[u8]>, ValueType)>,
    name_bytes: usize,
    /// No key that was left out is heavier.
    floor: u64,
}

/// Of the heaviest keys of one family.
#[derive(Clone, Copy, Default)]
struct Sizes {
    sum: f64,
    squares: f64,
    max: f64,
}

impl Estimator {
    /// Notes the heaviest keys of a batch.
    pub fn add(&mut self, batch: &Batch) {
        for key in batch.keys() {
            if let Some(memory) = key.memory.filter(|&memory| memory > self.floor) {
                self.name_bytes += key.name.len();
                self.heaviest.push((memory, key.name.into(), key.value_type));
            }
        }
        if self.heaviest.len() > 2 * KEPT_KEYS || self.name_bytes > 2 * KEPT_NAME_BYTES {
            let half = self.heaviest.len() / 2;
            self.floor = self.heaviest.select_nth_unstable_by_key(half, |(memory, ..)| Reverse(*memory)).1.0;
            self.heaviest.truncate(half);
            self.name_bytes = self.heaviest.iter().map(|(_, name, _)| name.len()).sum();
        }
    }

    /// Does nothing unless the sources were sampled.
    pub fn scale(self, outcome: &mut Audit, scope: Scope<'_>) {
        let Some(sample) = Sample::of(&outcome.report.sources) else { return };
        let (mut by_family, mut of_all) = (HashMap::<String, Sizes>::default(), Sizes::default());
        let mut group_of = rules::group_finder(scope, &outcome.inferred, outcome.family_finder.clone());
        for (memory, name, value_type) in &self.heaviest {
            let memory = *memory as f64;
            for sizes in [by_family.entry(group_of(name, *value_type).unwrap_or_default()).or_default(), &mut of_all] {
                *sizes = Sizes {
                    sum: sizes.sum + memory,
                    squares: sizes.squares + memory * memory,
                    max: sizes.max.max(memory),
                };
            }
        }
        let up = |figure: &mut u64| *figure = sample.estimate(*figure);
        let estimate = |keys: &mut u64, memory: &mut Option<u64>, no_ttl: &mut u64, sizes: Sizes| {
            let intervals = Intervals {
                keys: count_interval(sample, *keys),
                no_ttl: count_interval(sample, *no_ttl),
                memory: memory
                    .filter(|_| *keys > 0)
                    .map(|sum| sum_interval(sample, sum as f64, sizes, self.floor as f64)),
            };
            [keys, no_ttl].into_iter().chain(memory).for_each(up);
            Some(intervals)
        };
        let report = &mut outcome.report;
        let totals = &mut report.totals;
        totals.intervals = estimate(&mut totals.keys, &mut totals.memory, &mut totals.no_ttl, of_all);
        for family in &mut report.families {
            let sizes = by_family.get(&family.name).copied().unwrap_or_default();
            family.intervals = estimate(&mut family.keys, &mut family.memory, &mut family.no_ttl, sizes);
            family.types.values_mut().for_each(up);
            family.time_left.iter_mut().flat_map(|left| &mut left.buckets).for_each(|bucket| up(&mut bucket.keys));
            family.storms.iter_mut().flat_map(|storm| [&mut storm.keys, &mut storm.peak_per_second]).for_each(up);
        }
        for finding in report.findings.iter_mut().filter(|finding| finding.family.is_some()) {
            finding.count_interval = Some(count_interval(sample, finding.count));
            finding.memory.iter_mut().chain([&mut finding.count]).for_each(up);
        }
        for row in report.breakdown.iter_mut().flat_map(|breakdown| &mut breakdown.rows) {
            row.memory.iter_mut().chain([&mut row.keys, &mut row.no_ttl]).for_each(up);
        }
        report.sample = Some(sample);
        let clients = report.server_memory.take().map(|account| account.clients).unwrap_or_default();
        report.server_memory = ServerMemory::with_clients(report, clients);
    }
}

/// The share of the variance that is left, since a sample without repeats uses up the keys.
fn unseen_share(sample: Sample) -> f64 {
    if sample.with_replacement { 1.0 } else { (1.0 - 1.0 / sample.weight()).max(f64::EPSILON) }
}

/// Wilson's interval.
fn count_interval(sample: Sample, hits: u64) -> Interval {
    let drawn = sample.keys.max(1) as f64;
    let (share, z2) = ((hits as f64 / drawn).min(1.0), Z * Z * unseen_share(sample) / drawn);
    let (middle, reach) = (share + z2 / 2.0, (z2 * (share * (1.0 - share) + z2 / 4.0)).sqrt());
    let [low, high] =
        [middle - reach, middle + reach].map(|bound| (bound / (1.0 + z2) * sample.of_keys as f64).round());
    Interval { low: low as u64, high: high as u64 }
}

/// A gamma interval after Fay and Feuer. Sizes are skewed, so its upper end allows for one more of the heaviest key.
fn sum_interval(sample: Sample, sum: f64, heaviest: Sizes, floor: f64) -> Interval {
    let squares = heaviest.squares + (sum - heaviest.sum).max(0.0) * floor;
    let variance = (squares - sum * sum / sample.keys.max(1) as f64).max(0.0) * unseen_share(sample);
    let quantile = |mean: f64, variance: f64, z: f64| {
        let spread = variance / (9.0 * mean * mean);
        (mean * (1.0 - spread + z * spread.sqrt()).powi(3) * sample.weight()) as u64
    };
    let max = heaviest.max.max(floor);
    Interval { low: quantile(sum, variance, -Z), high: quantile(sum + max, variance + max * max, Z) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_cover_the_truth_about_as_often_as_they_claim() {
        let mut random = fastrand::Rng::with_seed(1);
        // One key in five is the family's, and one of its keys in fifty is a hundred times the others.
        let size = |id: u64| if id.is_multiple_of(250) { 10_000.0 } else { 100.0 };
        let sample = Sample { keys: 5000, of_keys: 1_000_000, with_replacement: true };
        let true_sum: f64 = (0..sample.of_keys).step_by(5).map(size).sum();
        let mut covered = [0, 0];
        for _ in 0..400 {
            let ids = (0..sample.keys).map(|_| random.u64(..sample.of_keys));
            let sizes: Vec<f64> = ids.filter(|id| id.is_multiple_of(5)).map(size).collect();
            let (sum, squares) = (sizes.iter().sum(), sizes.iter().map(|size| size * size).sum());
            let keys = count_interval(sample, sizes.len() as u64);
            let memory = sum_interval(sample, sum, Sizes { sum, squares, max: 10_000.0 }, 0.0);
            covered[0] += u32::from((keys.low..=keys.high).contains(&200_000));
            covered[1] += u32::from((memory.low..=memory.high).contains(&(true_sum as u64)));
        }
        assert!(covered.iter().all(|count| (368..=394).contains(count)), "{covered:?} of 400");
    }
}
