//! The rules. Each is one file, with its help and its tests, and one name in the registry below.

mod apply;
mod context;
mod rule;
mod set;
mod shell;
mod subset;

pub use apply::check_schema;
pub(crate) use apply::{Applied, apply};
pub use context::Commands;
pub(crate) use context::{Context, group_finder};
use keyward_core::Facts;
pub use rule::Rule;
pub(crate) use rule::{Draft, Test};
pub use set::RuleId;
pub(crate) use set::{Faults, RuleSet};
pub(crate) use subset::{FindingKeys, Subset};

use crate::classify::KeyInContext;

macro_rules! registry {
    ($($rule:ident),* $(,)?) => {
        $(pub mod $rule;)*

        /// Every rule, in the order in which a report shows findings of one severity.
        pub static ALL: &[Rule] = &[$($rule::RULE),*];

        /// The rules whose examples are the keys with the most memory.
        pub(crate) const SHOWING_BIGGEST: RuleSet = RuleSet::from_flags([$($rule::RULE.shows_biggest),*]);

        /// The rules that one key breaks. Spelled out, so that each test is inlined.
        #[inline(always)]
        pub(crate) fn broken_by(probe: &KeyInContext<'_>) -> RuleSet {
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
    ttl_too_short,
    legacy_name,
    retired_key,
    eviction_risk,
    dangerous_command,
    expiry_backlog,
    nonzero_db,
    cross_slot,
    hot_slot,
    shard_imbalance,
    bad_characters,
    no_namespace,
    mixed_case,
    cryptic_name,
    split_entity,
    idle_family,
    long_name,
    unused_family,
];

/// The name of every rule.
pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|rule| rule.name).collect()
}

/// The number of the rule with this name.
pub fn find(name: &str) -> Option<RuleId> {
    ALL.iter().position(|rule| rule.name == name)
}
