//! The families' expiries, counted in stretches of time that the page can add up.

use std::collections::{BTreeMap, BTreeSet};

use keyward_audit::report::Family;

/// The stretches of time that all families' expiries are counted in. The more families, the wider they are.
pub struct Timeline {
    /// In seconds from now. Each stretch lies between two of them.
    pub edges: Vec<u64>,
}

impl Timeline {
    /// The stretches that cover these families.
    pub fn new(families: &[&Family]) -> Self {
        let significant_bits = if families.len() <= 300 { 4 } else { 2 };
        let step = |seconds: u64| 1 << (u64::BITS - seconds.leading_zeros()).saturating_sub(significant_bits);
        let buckets = families.iter().flat_map(|family| &family.time_left).flat_map(|left| &left.buckets);
        let edges = buckets.flat_map(|bucket| {
            let start = bucket.from_s - bucket.from_s % step(bucket.from_s);
            [start, start.saturating_add(step(start))]
        });
        Self { edges: edges.chain([0]).collect::<BTreeSet<u64>>().into_iter().collect() }
    }

    /// The family's first stretch, and its keys in each from there on.
    pub fn counts(&self, family: &Family) -> (usize, Vec<u64>) {
        let mut counts: BTreeMap<usize, u64> = BTreeMap::new();
        for bucket in family.time_left.iter().flat_map(|left| &left.buckets) {
            *counts.entry(self.edges.partition_point(|&edge| edge <= bucket.from_s) - 1).or_default() += bucket.keys;
        }
        let Some((&first, &last)) = counts.keys().next().zip(counts.keys().last()) else { return (0, Vec::new()) };
        (first, (first..=last).map(|stretch| counts.get(&stretch).copied().unwrap_or(0)).collect())
    }
}
