//! The rule `staging-key`.

use keyward_core::Level;
use keyward_schema::STAGING_PREFIX;

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "staging-key",
    Level::Error,
    "A key was left half moved by a `rename` or `undo` that stopped",
    "A rename across slots or databases keeps each value under `keyward:staging:` for a moment. If such a key stays, \
     the run was stopped, and the application finds the value under neither name. Run the same command with its \
     `--journal` to finish, or `keyward undo` to go back. If the journal is lost, add `--settle` to the next \
     change. Don't delete these keys: one may be the only copy.",
    Test::Key { breaks, describe },
);

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    let (name, prefix) = (probe.key.name, STAGING_PREFIX.as_bytes());
    // The first byte settles most names, and unlike their length it is easy to predict.
    name.first() == prefix.first() && name.starts_with(prefix)
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let remedy = "Unless a rename is running now, finish it with its journal, or undo it";
    Some(Draft::new(group, hits, "half moved by a rename", remedy).then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_with_any_schema_or_none() {
        for schema in ["", "keys.all.pattern = '{rest:any}'"] {
            let keys = ["keyward:staging:{7}:0000abcd:99:0:held", "keyward:other"].map(key);
            assert_eq!(findings(&RULE, schema, keys).iter().map(|finding| finding.count).sum::<u64>(), 1);
        }
    }
}
