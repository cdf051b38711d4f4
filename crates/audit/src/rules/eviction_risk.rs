//! The rule `eviction-risk`.

use keyward_core::{Health, Level, units};

use super::{Context, Draft, Facts, Rule, Subset, Test};
use crate::stats::group::Group;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    needs: Facts::DEADLINE,
    lacks: |context| context.lacks_health(|node| node.max_memory.is_some() && node.eviction_policy.is_some()),
    ..Rule::new(
        "eviction-risk",
        Level::Warning,
        "A running server's eviction policy can drop locks, queues or data, or has nothing to drop",
        "At `maxmemory`, an `allkeys` policy drops any key and a `volatile` one drops any key with a TTL, which a lock \
         always has. Keep what must not be lost on a server with `noeviction`. A server with nothing to drop refuses \
         writes instead: the rule fires under a `volatile` policy when no key has a TTL, and under `noeviction` at 90% \
         of `maxmemory`.",
        Test::Keyspace(check),
    )
};

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let limited = || {
        let nodes = context.nodes().filter(|node| node.max_memory.is_some_and(|limit| limit > 0));
        nodes.filter_map(|node| Some((node, node.eviction_policy.as_deref()?)))
    };
    let policy = |kind| limited().map(|(_, policy)| policy).find(|policy| policy.starts_with(kind));
    let widest = policy("allkeys").or(policy("volatile"));
    let families = context.groups.iter().filter_map(|group| at_risk(group, widest?));
    families.chain(limited().filter_map(|(node, policy)| nothing_to_drop(node, policy))).collect()
}

fn at_risk<'a>(group: &'a Group<'a>, policy: &str) -> Option<Draft<'a>> {
    let role =
        group.family?.role.filter(|role| role.is_precious() && group.standing != keyward_schema::Standing::Retired)?;
    let message = format!("their role is {}, and {policy} may evict them", role.name());
    let mut draft = Draft::of_all(group, message, "Keep them on a server with `maxmemory-policy noeviction`");
    if policy.starts_with("volatile") {
        draft = draft.narrowed(Subset::WithTtl, group.tally.keys() - group.tally.no_ttl);
    }
    (draft.count > 0).then_some(draft)
}

fn nothing_to_drop<'a>(node: &Health, policy: &str) -> Option<Draft<'a>> {
    let (used, limit) = (node.used_memory?, node.max_memory?);
    let cause = match policy {
        "noeviction" if used >= limit / 10 * 9 => "noeviction drops nothing".into(),
        _ if policy.starts_with("volatile") && node.keys_with_ttl == Some(0) => {
            format!("{policy} finds no key with a TTL")
        }
        _ => return None,
    };
    let (used, limit) = (units::size(used), units::size(limit));
    let message = format!("{} uses {used} of {limit}, and {cause}: once it is full, writes fail", node.node);
    Some(Draft::of_server(1, message, "Give caches a TTL and a `volatile` policy, or raise `maxmemory`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn follows_the_policy_and_the_limit() {
        let schema = "keys.lock = {pattern = 'l:{id}', role = 'lock'}\nkeys.jobs = {pattern = 'q:{id}', role = 'queue'}\nkeys.page = {pattern = 'c:{id}', role = 'cache'}";
        let flagged = |policy: &str, limit, with_ttl| {
            let node = Health {
                eviction_policy: Some(policy.into()),
                max_memory: Some(limit),
                used_memory: Some(950),
                keys_with_ttl: Some(with_ttl),
                ..Health::default()
            };
            let found = findings_on(&RULE, schema, [key("l:1").ttl(9), key("q:1"), key("c:1").ttl(9)], node);
            found.into_iter().map(|finding| finding.family.unwrap_or("server".into())).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(flagged("allkeys-lru", 5000, 2), "jobs lock");
        assert_eq!(flagged("allkeys-lru", 0, 2), "");
        assert_eq!(flagged("volatile-ttl", 5000, 2), "lock");
        assert_eq!(flagged("volatile-ttl", 5000, 0), "server lock");
        assert_eq!((flagged("noeviction", 5000, 2), flagged("noeviction", 1000, 2)), ("".into(), "server".into()));
    }
}
