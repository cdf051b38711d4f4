//! Says which changes would free a server's memory, and how much.

mod report;

pub use report::{Advice, AdviceReport, FORMAT, FamilyValues, Kind, Percentiles, Setting};
