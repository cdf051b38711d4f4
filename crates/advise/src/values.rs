//! Says what each family's values are, and how large.

use std::collections::BTreeMap;

use crate::keyspace::Family;
use crate::report::{FamilyValues, Percentiles};

/// `None` if none of its values was read.
pub fn describe(family: &Family<'_>) -> Option<FamilyValues> {
    let read = family.samples.iter().filter_map(|sample| Some((sample.value.as_ref()?, sample.weight)));
    let mut read: Vec<_> = read.filter(|(value, _)| value.format.is_some()).collect();
    read.sort_by_key(|(value, _)| value.bytes);
    let max = read.last()?.0.bytes;
    let keys: f64 = read.iter().map(|(_, weight)| weight).sum();
    let percentile = |share: f64| {
        let mut below = 0.0;
        let reaching = read.iter().find(|(_, weight)| {
            below += weight;
            below >= share * keys
        });
        reaching.map_or(max, |(value, _)| value.bytes)
    };
    let mut bytes = BTreeMap::<_, f64>::new();
    for (value, weight) in &read {
        *bytes.entry(value.format?.name()).or_default() += weight * value.bytes.max(1) as f64;
    }
    let all: f64 = bytes.values().sum();
    let formats = bytes.into_iter().map(|(name, bytes)| (name.to_owned(), (100.0 * bytes / all).round() as u8));
    Some(FamilyValues {
        family: family.name().into(),
        keys: family.counted.keys,
        sampled: read.len() as u64,
        formats: formats.filter(|(_, percent)| *percent > 0).collect(),
        size: Percentiles { p50: percentile(0.5), p90: percentile(0.9), p99: percentile(0.99), max },
    })
}
