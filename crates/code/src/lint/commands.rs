//! The commands that don't belong in an application.

use keyward_core::Level;

use super::rule::{Finding, Rule};
use crate::uses::{Effect, Use};

pub static DANGEROUS_COMMAND: Rule =
    Rule::new("dangerous-command", Level::Error, "KEYS, FLUSHALL or FLUSHDB is called");
pub static NONZERO_DB: Rule = Rule::new("nonzero-db", Level::Error, "A database other than 0 is chosen");

const ONE_DATABASE: &str = "keep to db 0, and tell envs apart by prefix or by server";
const PURGE: &str = "delete one family with `keyward purge`";

pub fn check(usage: &Use) -> Finding {
    let (rule, message, help) = match usage.effect {
        Effect::FlushDb => (&DANGEROUS_COMMAND, "FLUSHDB deletes every owner's keys", PURGE),
        Effect::FlushAll => (&DANGEROUS_COMMAND, "FLUSHALL deletes every owner's keys", PURGE),
        Effect::Select if usage.command == "db" => {
            (&NONZERO_DB, "the client uses a database other than 0, which Redis Cluster refuses", ONE_DATABASE)
        }
        Effect::Select => (
            &NONZERO_DB,
            "SELECT changes the database for all who share the connection, and Redis Cluster refuses it",
            ONE_DATABASE,
        ),
        _ => (
            &DANGEROUS_COMMAND,
            "KEYS blocks the server while it reads every name",
            "use SCAN, with the builder's scan pattern",
        ),
    };
    rule.at_call(usage, message.into(), help)
}
