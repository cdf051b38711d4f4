//! The rules. Each is one file, with its help and its tests, and one name in the registry below.

mod bad_characters;
mod big_key;
mod context;
mod cross_slot;
mod cryptic_name;
mod dangerous_command;
mod eviction_risk;
mod expiry_backlog;
mod expiry_storm;
mod facts;
mod foreign_key;
mod hot_slot;
mod idle_family;
mod legacy_name;
mod long_name;
mod missing_ttl;
mod mixed_case;
mod no_namespace;
mod nonzero_db;
mod retired_key;
mod rule;
mod secret_in_name;
mod split_entity;
mod staging_key;
mod subset;
mod ttl_too_long;
mod unexpected_ttl;
mod unknown_key;
mod unused_family;
mod wrong_type;

pub use big_key::Borderline;
pub use context::Commands;
pub(crate) use context::{Context, entry_finder};
pub(crate) use expiry_storm::storms;
pub use facts::Facts;
pub use idle_family::IDLE_SECONDS;
pub(crate) use rule::{Applied, Draft, RuleSet, Test, apply};
pub use rule::{Rule, RuleId, check_schema};
pub(crate) use subset::{FindingKeys, Subset};

use crate::judge::Probe;

macro_rules! registry {
    ($($rule:ident),* $(,)?) => {
        /// In the order in which a report shows findings of one severity.
        pub static ALL: &[Rule] = &[$($rule::RULE),*];

        /// The rules that one key breaks. Spelled out, so that each test is inlined.
        #[inline(always)]
        pub(crate) fn broken_by(probe: &Probe<'_>) -> RuleSet {
            let tests = [$(matches!($rule::RULE.test, Test::Key { breaks, .. } | Test::NameOrKey { breaks, .. } if breaks(probe))),*];
            RuleSet::from_flags(tests)
        }
    };
}

registry![
    staging_key,
    secret_in_name,
    missing_ttl,
    unexpected_ttl,
    wrong_type,
    foreign_key,
    unknown_key,
    expiry_storm,
    big_key,
    ttl_too_long,
    legacy_name,
    retired_key,
    eviction_risk,
    dangerous_command,
    expiry_backlog,
    nonzero_db,
    cross_slot,
    hot_slot,
    bad_characters,
    no_namespace,
    mixed_case,
    cryptic_name,
    split_entity,
    idle_family,
    long_name,
    unused_family,
];

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|rule| rule.name).collect()
}

pub fn find(name: &str) -> Option<RuleId> {
    ALL.iter().position(|rule| rule.name == name)
}
