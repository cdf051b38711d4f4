//! The rule `nonzero-db`.

use keyward_core::Level;

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    warns_on_cluster: true,
    ..Rule::new(
        "nonzero-db",
        Level::Note,
        "A key is outside database 0",
        "Redis Cluster has only database 0, so these keys block a move to it. Databases also share one process, one \
     memory limit and one FLUSHALL, so they isolate nothing. Use a prefix or a separate instance.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.key.db != 0
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let draft = Draft::new(group, hits, "outside db 0", "Move them to db 0 before a move to Cluster");
    Some(draft.then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_outside_db_0() {
        assert_eq!(flagged(&RULE, "", [key("a:1"), key("a:2").with(|key| key.db = 3)]), ["a:2"]);
    }
}
