//! The commands that read keys, mostly from dumps, and the manual's examples.

mod aof;
#[path = "../common/mod.rs"]
mod common;
mod docs;
mod dumps;
mod fleet;
mod formats;
mod keys;
mod library;
mod reports;
mod s3;
mod schemas;
mod serve;
mod watch;
mod watch_tests;
