//! Turns key records into a keyward report. No I/O happens here.
//!
//! A source fills [`Batch`]es. A [`Sorter`] finds each key's family and faults. An [`Auditor`] counts it into that
//! family's tally, and works out families for the keys that the schema lacks. At the end the [`rules`] read the
//! tallies and give a [`Report`].

mod auditor;
mod baseline;
mod batch;
mod biggest;
mod both_forms;
mod breakdown;
mod deadlines;
mod examples;
mod explain;
mod group;
mod infer;
mod java;
mod judge;
mod library_clues;
mod mask;
mod parallel;
pub mod report;
pub mod rules;
mod sample;
mod secrets;
mod select;
mod slots;
mod sorter;
mod summary;
mod tally;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod time_left;
mod tokens;
mod words;

pub use auditor::{Auditor, Options, Outcome};
pub use batch::Batch;
pub use breakdown::By;
pub use explain::{Explanation, Stored, explain};
pub use group::{Standing, route_entry};
pub use infer::FamilyFinder;
pub use judge::Scope;
pub use keyward_rdb::{Encoding, Entry as Key, MemoryModel, ValueType};
pub use library_clues::LibraryClues;
pub use mask::{MASK, Masker, name_text};
pub use parallel::at_once;
pub use report::Report;
pub use rules::{Borderline, Commands, Facts};
pub use sample::Estimator;
pub use select::{Criteria, Glob, Match, SelectError, Selected, Selector};
pub use slots::{hash_tag, slot};
pub use sorter::Sorter;
