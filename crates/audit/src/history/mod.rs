//! Works out trends from earlier reports.
//!
//! Each earlier report is cut down to a few figures for each instance (`readings`). Those are laid on a common row of
//! times (`timeline`), and summed by family and owner (`trends`). `forecast` says when memory meets `maxmemory`, and
//! `thinning` which reports are worth keeping.

mod forecast;
mod readings;
#[cfg(test)]
mod tests;
pub mod thinning;
mod timeline;
mod trends;

pub use readings::{Past, Readings};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;
