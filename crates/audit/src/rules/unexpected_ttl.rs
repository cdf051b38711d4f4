//! The rule `unexpected-ttl`.

use keyward_core::Level;

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "unexpected-ttl",
    Level::Error,
    "A key has a TTL where its family says `none`",
    "Data that is meant to stay will vanish, and a `volatile-*` policy may evict it even sooner.",
    Test::Key { breaks, describe },
)
.needing(Facts::DEADLINE);

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.policy.forbids_ttl & probe.key.expire_at_ms.is_some()
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let soonest = keyward_core::units::rough_duration(group.tally.time_left.min_ms);
    let message = format!("should never expire, but the first goes in {soonest}");
    Some(Draft::new(group, hits, message, "Find what sets the TTL, and remove it").then_run(context.fix_ttl(group)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_any_ttl_but_not_on_keys_already_gone() {
        let keys = [key("a:1"), key("a:2").ttl(9), key("a:3").ttl(-9)];
        assert_eq!(flagged(&RULE, "keys.a = {pattern = 'a:{id}', ttl = -1}", keys), ["a:2"]);
    }
}
