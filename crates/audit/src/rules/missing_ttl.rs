//! The rule `missing-ttl`.

use keyward_core::Level;
use keyward_infer::{Tallied, reason_to_expect_ttl};
use keyward_schema::{Standing, TtlPolicy};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    needs: Facts::DEADLINE,
    // With no schema, whether a family wants a TTL depends on its other keys.
    spares_families: |scope| !scope.is_declared,
    ..Rule::new(
        "missing-ttl",
        Level::Error,
        "A key has no TTL where its family wants one",
        "It stays for ever: memory only grows, a cache goes stale, a login code keeps working, a lock is never \
     released. The usual causes are a SET without EX, which also clears an existing TTL, and a separate EXPIRE that \
     was never sent. With no schema, the rule fires on a family in which most keys expire, or whose name says \
     cache, captcha, limit, cooldown, session or lock.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.policy.wants_ttl & probe.key.expire_at_ms.is_none()
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let family = group.family?;
    let (reason, command) = match (&family.ttl, group.standing) {
        (TtlPolicy::Fixed(_) | TtlPolicy::Midnight(_), _) => {
            (format!("the policy is {}", family.ttl), context.fix_ttl(group))
        }
        (_, Standing::Inferred) if !group.is_preset() => {
            (reason_to_expect_ttl(&group.pattern, &group.tally.observed())?, context.list(group, RULE.name))
        }
        (TtlPolicy::Required, _) => ("one is required".into(), context.list(group, RULE.name)),
        _ => return None,
    };
    let remedy = "Set the TTL in the command that writes them, and give these keys one";
    Some(Draft::new(group, hits, format!("no TTL, though {reason}"), remedy).then_run(command))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn follows_the_policy() {
        let schema = "keys.a = {pattern = 'a:{id}', ttl = '1h'}\nkeys.b = {pattern = 'b:{id}', ttl = 'required'}\nkeys.c.pattern = 'c:{id}'";
        assert_eq!(
            flagged(&RULE, schema, [key("a:1"), key("a:2").ttl(5), key("b:1"), key("c:1"), key("cache:1")]),
            ["a:1", "b:1"]
        );
    }

    #[test]
    fn with_no_schema_it_goes_by_the_other_keys_and_the_name() {
        let keys =
            (1..20).map(|id| key(format!("page:{id}")).ttl(60)).chain(["page:0", "userCache:1", "block:1"].map(key));
        assert_eq!(flagged(&RULE, "", keys), ["page:0", "userCache:1"]);
    }
}
