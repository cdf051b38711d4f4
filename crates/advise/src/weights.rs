//! Corrects the weights of a family's sample by what the audit counted, which takes most of the chance out of a saving.

use crate::sample::Sample;

/// A correction that would change some weight by more than this factor rests on too few keys.
const MAX_CORRECTION: f64 = 4.0;

/// Makes the sample add up to the family's `memory` and, if it can, also to its `keys`.
///
/// Each weight is moved along a line in the key's memory. Keys that were drawn for certain hardly move.
pub fn calibrate(samples: &mut [Sample], keys: u64, memory: u64) {
    let sum =
        |term: &dyn Fn(&Sample, f64) -> f64| samples.iter().map(|each| term(each, each.memory() as f64)).sum::<f64>();
    let missing_keys = keys as f64 - sum(&|sample, _| sample.weight);
    let missing_memory = memory as f64 - sum(&|sample, size| sample.weight * size);
    let slack = |sample: &Sample| sample.weight - 1.0 + 1e-9;
    let total_slack = sum(&|sample, _| slack(sample));
    let mean = sum(&|sample, size| slack(sample) * size) / total_slack;
    let spread = sum(&|sample, size| slack(sample) * (size - mean).powi(2));
    // Keys of one size leave no slope to find.
    let slope = if spread > 1e-3 * total_slack { (missing_memory - missing_keys * mean) / spread } else { 0.0 };
    let on_line = |sample: &Sample| {
        sample.weight + slack(sample) * (missing_keys / total_slack + slope * (sample.memory() as f64 - mean))
    };
    let is_mild = |sample: &Sample| (1.0 / MAX_CORRECTION..MAX_CORRECTION).contains(&(on_line(sample) / sample.weight));
    let slack_memory = sum(&|sample, size| slack(sample) * size);
    let fits_line = samples.iter().all(is_mild);
    for sample in samples {
        sample.weight = match fits_line {
            true => on_line(sample),
            false => (sample.weight + slack(sample) * missing_memory / slack_memory).max(0.0),
        };
    }
}
