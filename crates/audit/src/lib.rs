//! Turns keys into a keyward report. No I/O happens here.
//!
//! A source fills [`Batch`]es. `classify` finds each key's family and the rules that it breaks, and `stats` counts it
//! into that family's tally. Keys that the schema lacks get inferred families. At the end the [`rules`] read the
//! tallies, and the result is a [`Report`]. An [`Auditor`] drives all that. A [`Selector`] picks the keys behind a
//! family or a finding, for listing or changing them.

mod auditor;
mod classify;
mod explain;
pub mod history;
mod join;
mod judge;
pub mod report;
pub mod rules;
mod sample;
mod select;
mod stats;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use auditor::{Audit, Auditor, Options};
pub use classify::{Batch, BatchClassifier};
pub use explain::{Explanation, Stored, explain};
pub use join::{Joiner, SameInstance};
pub use judge::KeyJudge;
pub use report::Report;
pub use rules::Commands;
pub use rules::big_key::Borderline;
pub use rules::split_entity::HashField;
pub use sample::Estimator;
pub use select::{Criteria, Match, SelectError, Selected, Selector};
pub use stats::breakdown::By;
