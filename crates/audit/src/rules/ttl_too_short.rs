//! The rule `ttl-too-short`.

use keyward_core::Level;
use keyward_schema::{Family, TtlPolicy};

use super::{Rule, Test};

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    forbids_selection: |_| Some("only `keyward watch ADDRESS -- COMMAND` sees the TTL that a key is given"),
    ..Rule::new(
        "ttl-too-short",
        Level::Warning,
        "A test gives a key a thousandth of its family's TTL",
        "The writer passed seconds to PX, PEXPIRE or PEXPIREAT, which take milliseconds, so the key is gone almost at \
         once. An audit can't know a key's age, so only `keyward watch ADDRESS -- COMMAND` checks this. Other short \
         TTLs are no fault, since tests use them on purpose.",
        Test::Keyspace(|_| Vec::new()),
    )
};

/// Unix seconds from 2001 to 2286. As milliseconds, they are in the first months of 1970.
const UNIX_SECONDS: std::ops::Range<i64> = 1_000_000_000..10_000_000_000;

/// Whether a deadline that is set at `now_ms` looks as if seconds were taken for milliseconds.
pub fn is_broken_by(family: &Family, deadline_ms: i64, now_ms: i64) -> bool {
    let meant_ms = u128::try_from(deadline_ms.saturating_sub(now_ms)).unwrap_or(0) * 1000;
    let is_the_policy =
        |ttl: &std::time::Duration| (ttl.as_millis()..=(*ttl + family.jitter).as_millis()).contains(&meant_ms);
    UNIX_SECONDS.contains(&deadline_ms) || matches!(&family.ttl, TtlPolicy::Fixed(ttl) if is_the_policy(ttl))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_the_wrong_unit_only() {
        let schema = schema("keys.a = {pattern = 'a:{id}', ttl = 600, jitter = 60}");
        let fires = |deadline_ms| is_broken_by(&schema.families[0], deadline_ms, NOW_MS);
        assert_eq!([600, 650, 50, 1000, 600_000].map(|ms| fires(NOW_MS + ms)), [true, true, false, false, false]);
        assert!(fires(NOW_MS / 1000 + 600));
    }
}
