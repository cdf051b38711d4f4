//! Publishes the latest of a series of audits.

mod board;
mod connections;
mod exposition;
mod http;
mod labels;
mod metrics;

pub use board::Board;
pub use http::Site;
