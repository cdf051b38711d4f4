//! What is remembered of the keys as they pass: counters, histograms and bounded samples, never the keys themselves.

pub mod biggest;
pub mod both_forms;
pub mod breakdown;
pub mod deadlines;
pub mod examples;
pub mod group;
pub mod shards;
pub mod slots;
pub mod sums;
pub mod tally;
pub mod time_left;
