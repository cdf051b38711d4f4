//! The keys that annotations make, where no call in the application's code shows them.

pub mod aspects;
pub mod cache;
pub mod jetcache;
mod manager;
