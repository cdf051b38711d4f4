//! The rule `ttl-too-long`.

use keyward_core::{Level, units};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "ttl-too-long",
    Level::Warning,
    "A key has more time left than its family's TTL and jitter allow",
    "The writer uses another duration than the schema, often milliseconds where seconds were meant. A few seconds \
     of slack are allowed. An audit can't see a TTL that is too short, since a key's age is unknown.",
    Test::Key { breaks, describe },
)
.needing(Facts::DEADLINE);

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.key.expire_at_ms.unwrap_or(probe.now_ms).saturating_sub(probe.now_ms) > probe.policy.max_time_left_ms
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let family = group.family?;
    let jitter =
        if family.jitter.is_zero() { String::new() } else { format!(" + {}", units::exact_duration(family.jitter)) };
    let longest = units::rough_duration(group.tally.time_left.max_ms);
    let message = format!("up to {longest} left, though the policy is {}{jitter}", family.ttl);
    Some(
        Draft::new(group, hits, message, "Correct the writer's TTL, and shorten these")
            .then_run(context.fix_ttl(group)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn allows_jitter_and_slack() {
        let schema = "keys.a = {pattern = 'a:{id}', ttl = 600, jitter = 120}";
        assert_eq!(flagged(&RULE, schema, [key("a:1").ttl(722), key("a:2").ttl(730), key("a:3")]), ["a:2"]);
    }

    #[test]
    fn midnight_is_that_of_the_zone() {
        // The test's clock says 16:00 in Shanghai.
        let schema = "keys.a = {pattern = 'a:{id}', ttl = 'midnight Asia/Shanghai'}";
        assert_eq!(flagged(&RULE, schema, [key("a:1").ttl(8 * 3600 + 1), key("a:2").ttl(9 * 3600)]), ["a:2"]);
    }
}
