//! Keeps watch on a keyspace.
//!
//! [`traffic`] follows MONITOR for a short time, and tallies the commands by family, key and client. [`serve`]
//! publishes the latest of a series of audits as a page, JSON and Prometheus metrics, and [`alerts()`] writes the rules
//! that go with those metrics.

mod alerts;
pub mod serve;
pub mod traffic;

pub use alerts::alerts;
