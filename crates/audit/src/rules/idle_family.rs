//! The rule `idle-family`.

use keyward_core::{Encoding, IDLE_DAYS, IDLE_SECONDS, Level};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    needs: Facts::TYPE.and(Facts::DEADLINE).and(Facts::IDLE_TIME),
    spares_families: |_| true,
    lacks,
    ..Rule::new(
        "idle-family",
        Level::Note,
        "Most of a family has no TTL and has been untouched for 30 days",
        "Perhaps nothing uses it any more. Ask its owner, then purge it or give it a TTL. Idle times are in a dump only \
     under an LRU eviction policy, and a replica does not see the reads on its primary.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    let key = probe.key;
    // Redis shares one object, and so one idle time, among all keys that hold the same integer below 10,000.
    let may_be_shared = || key.encoding == Encoding::Int && key.len.is_some_and(|digits| digits <= 4);
    key.idle_seconds.unwrap_or(0) >= IDLE_SECONDS && key.expire_at_ms.is_none() && !may_be_shared()
}

fn lacks(context: &Context<'_>) -> Option<&'static str> {
    let has_idle_times = context.groups.iter().any(|group| group.tally.with_idle_time > 0);
    (!has_idle_times && context.groups.iter().any(|group| group.tally.no_ttl > 0))
        .then_some("the source has no idle times")
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let draft = Draft::new(
        group,
        hits,
        format!("no TTL, and untouched for {IDLE_DAYS} days"),
        "Ask whether they are still needed",
    );
    (hits.keys * 2 > group.tally.keys()).then(|| draft.then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_when_most_of_a_family_is_idle() {
        let idle = |name, days: u32| key(name).with(|key| key.idle_seconds = Some(days * 86_400));
        let keys = [idle("a:1", 40), idle("b:1", 40), idle("b:2", 1), idle("b:3", 1), idle("c:1", 40).ttl(9)];
        assert_eq!(flagged(&RULE, "", keys), ["a:1"]);
        assert!(audit("", [key("a:1")]).report.not_checked.iter().any(|gap| gap.rule == RULE.name));
    }
}
