//! What is known of Redis and its client libraries. It is all tables, with no logic about the application.

mod clients;
mod commands;
mod helpers;

pub use clients::{Client, is_connector, is_usual_name, may_be_used_in, mentions_redis, of_name, of_path};
pub use commands::{Command, Effect, Keys, Time, find, is_distinctive, is_method, plain};
pub use helpers::{guess, is_helper};
