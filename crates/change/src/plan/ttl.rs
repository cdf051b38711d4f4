//! The deadline that a key should have.

use std::time::Duration;

use keyward_audit::rules::{self, RuleId};
use keyward_audit::{Audit, Criteria, Selected};
use keyward_core::Level;
use keyward_schema::{Family, Schema, TtlPolicy};
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use crate::Action;
use crate::report::Reason;

const STORM: &str = rules::expiry_storm::RULE.name;

/// A rule that the schema turns off is mended only if it is asked for.
fn is_fixed(rule: &str, schema: &Schema, criteria: &Criteria) -> bool {
    schema.rule_levels.get(rule) != Some(&Level::Off) || criteria.rules.iter().any(|asked| asked == rule)
}

pub fn spreads_storms(schema: &Schema, criteria: &Criteria) -> bool {
    is_fixed(STORM, schema, criteria) && (criteria.rules.is_empty() || criteria.rules.iter().any(|rule| rule == STORM))
}

/// A stretch of deadlines to spread. It is kept because half a storm may no longer look like one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Storm {
    pub family: String,
    pub start_ms: i64,
    pub end_ms: i64,
}

pub struct TtlFixer {
    /// `missing-ttl`, `ttl-too-long` and `unexpected-ttl`.
    rules: [Option<RuleId>; 3],
    pub storms: Vec<Storm>,
    random: fastrand::Rng,
}

impl TtlFixer {
    pub fn new(schema: &Schema, criteria: &Criteria, audit: Option<&Audit>) -> Self {
        let families = audit.iter().filter(|_| spreads_storms(schema, criteria)).flat_map(|it| &it.report.families);
        let storms = families.flat_map(|family| {
            family.storms.iter().map(|it| Storm {
                family: family.name.clone(),
                start_ms: it.start_ms,
                end_ms: it.end_ms,
            })
        });
        let rules = [rules::missing_ttl::RULE.name, rules::ttl_too_long::RULE.name, rules::unexpected_ttl::RULE.name];
        Self {
            rules: rules.map(|name| rules::find(name).filter(|_| is_fixed(name, schema, criteria))),
            storms: storms.collect(),
            random: fastrand::Rng::new(),
        }
    }

    /// For a key under its family's own pattern.
    pub fn decide(&mut self, selected: &Selected<'_>, family: &Family, now_ms: i64) -> Option<Decision> {
        let [is_missing, is_too_long, is_unexpected] =
            self.rules.map(|rule| rule.is_some_and(|it| selected.breaks(it)));
        let old = selected.key.expire_at_ms;
        let new = if is_unexpected {
            Ok(None)
        } else if is_missing || is_too_long {
            fresh(&family.ttl, family.jitter, now_ms, &mut self.random).map(Some).ok_or(Reason::NoDuration)
        } else {
            let old = old?;
            self.storms
                .iter()
                .find(|storm| (storm.start_ms..storm.end_ms).contains(&old) && storm.family == family.name)?;
            match family.jitter.is_zero() {
                true => Err(Reason::NoJitter),
                false => Ok(Some(spread(&family.ttl, family.jitter, old, now_ms, &mut self.random)?)),
            }
        };
        Some(match new {
            _ if !family.allows_type(selected.key.value_type.as_str()) => {
                (Action::Expire(old), Some(Reason::WrongType))
            }
            Ok(new) => (Action::Expire(new), None),
            Err(reason) => (Action::Expire(old), Some(reason)),
        })
    }
}

/// `None` if the policy names no duration.
fn fresh(policy: &TtlPolicy, jitter: Duration, now_ms: i64, random: &mut fastrand::Rng) -> Option<i64> {
    let deadline = policy.deadline_ms(now_ms)?;
    Some(match policy {
        TtlPolicy::Fixed(_) if jitter.is_zero() => deadline - random.i64(0..=(deadline - now_ms) / 2),
        _ => deadline.saturating_add(random.i64(0..=jitter.as_millis() as i64)),
    })
}

/// `None` if the policy allows nothing later than `old`.
fn spread(policy: &TtlPolicy, jitter: Duration, old: i64, now_ms: i64, random: &mut fastrand::Rng) -> Option<i64> {
    let latest = policy.deadline_ms(now_ms).unwrap_or(old).min(old).saturating_add(jitter.as_millis() as i64);
    (latest > old).then(|| random.i64(old + 1..=latest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_stay_in_the_future_and_within_the_policy() {
        let (mut random, now) = (fastrand::Rng::with_seed(5), 1_800_000_000_000);
        for _ in 0..10_000 {
            let (ttl, jitter) = (random.i64(1..100_000), random.i64(-50_000..50_000).max(0));
            let [duration, spread_by] = [ttl, jitter].map(|ms| Duration::from_millis(ms as u64));
            let policy = TtlPolicy::Fixed(duration);
            let left = fresh(&policy, spread_by, now, &mut random).unwrap() - now;
            let least = if jitter == 0 { (ttl + 1) / 2 } else { ttl };
            assert!((least..=ttl + jitter).contains(&left));
            let old = now + random.i64(1..200_000);
            let new = spread(&policy, spread_by, old, now, &mut random);
            assert!(new.is_none_or(|new| old < new && new <= (old + jitter).min(now + ttl + jitter)));
        }
        assert_eq!(fresh(&TtlPolicy::Required, Duration::from_secs(1), now, &mut random), None);
    }
}
