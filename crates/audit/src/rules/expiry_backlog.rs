//! The rule `expiry-backlog`.

use keyward_core::{Level, units};

use super::{Context, Draft, Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    lacks: |context| {
        let on_replica = context.nodes().any(|node| node.is_replica).then_some("a replica runs no expiry cycle");
        context.lacks_health(|node| node.expired_stale_percent.is_some()).or(on_replica)
    },
    ..Rule::new(
        "expiry-backlog",
        Level::Warning,
        "Expired keys pile up on a running server, or its expiry cycle hits its time cap",
        "The server samples keys with a TTL, and goes on while over 10% of them have expired, for up to a quarter of \
         its time. Past that, dead keys hold memory and other clients wait. Spread the deadlines with jitter, or raise \
         `active-expire-effort`. The time cap counts from the server's start, so it fires only at once an hour or more.",
        Test::Keyspace(check),
    )
};

/// What the server itself tolerates.
const STALE_PERCENT: f64 = 10.0;

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let drafts = context.nodes().filter_map(|node| {
        let stale = node.expired_stale_percent.filter(|&percent| percent > STALE_PERCENT);
        let caps = node.expiry_time_caps.filter(|&caps| caps > node.uptime_s.unwrap_or(0) / 3600);
        let signs = [
            stale.map(|percent| format!("about {percent:.0}% of the keys with a TTL have expired but hold memory")),
            caps.map(|caps| format!("the expiry cycle has hit its time cap {}", units::counted(caps, "time"))),
        ];
        let signs: Vec<_> = signs.into_iter().flatten().collect();
        let remedy = "Spread the deadlines with jitter, or raise `active-expire-effort`";
        (!signs.is_empty()).then(|| Draft::of_server(1, format!("on {}, {}", node.node, signs.join(", and ")), remedy))
    });
    drafts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use keyward_core::Health;

    #[test]
    fn fires_on_stale_keys_or_frequent_time_caps() {
        let fires = |percent, caps| {
            let node = Health {
                expired_stale_percent: Some(percent),
                expiry_time_caps: Some(caps),
                uptime_s: Some(86_400),
                ..Health::default()
            };
            !findings_on(&RULE, "", [], node).is_empty()
        };
        assert!(fires(25.0, 0) && fires(0.0, 500) && !fires(3.0, 2));
    }
}
