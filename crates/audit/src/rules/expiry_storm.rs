use keyward_schema::{Family, Level, Role, TtlPolicy, units};

use super::{Context, Draft, Rule, Test};
use crate::Standing;
use crate::deadlines::WINDOW_SECONDS;
use crate::group::Group;
use crate::report::Storm;
use crate::tally::Tally;

pub const RULE: Rule = Rule::new(
    "expiry-storm",
    Level::Warning,
    "At least 1,000 of a family's keys expire in ten seconds, at five times its median rate",
    "Keys written together with one TTL expire together, and every miss then goes to the database at once. Add a \
     random jitter to the TTL where they are written. A burst that is already about as wide as the family's jitter, \
     or with none a fifth of its TTL, is not a storm. Locks, counters, queues and midnight TTLs are left out.",
    Test::Family(check),
);

const MAX_STORMS: usize = 100;
/// "About as wide": the edges of an evenly spread batch are hard to tell from the keys around it.
const WIDE_ENOUGH: f64 = 0.6;

pub fn storms(family: Option<&Family>, tally: &Tally) -> Vec<Storm> {
    let Some(family) = family else { return Vec::new() };
    if matches!(family.role, Some(Role::Lock | Role::Counter | Role::Queue))
        || matches!(family.ttl, TtlPolicy::Midnight(_))
    {
        return Vec::new();
    }
    let wide_ms = match family.ttl {
        _ if !family.jitter.is_zero() => family.jitter.as_millis() as u64,
        TtlPolicy::Fixed(ttl) => ttl.as_millis() as u64 / 5,
        // The TTL is at least what nearly all keys have left.
        _ => tally.time_left.quantile_ms(0.95).unwrap_or(0) / 5,
    };
    let bursts = tally.deadlines.bursts(tally.time_left.median_rate());
    let storms = bursts.filter(|burst| (burst.width_ms as f64) < wide_ms as f64 * WIDE_ENOUGH).map(|burst| {
        let seconds = (burst.width_ms / 1000).clamp(1, WINDOW_SECONDS);
        let peak_per_second = burst.peak_keys.min(burst.keys) / seconds;
        Storm { start_ms: burst.start_ms, end_ms: burst.end_ms, keys: burst.keys, peak_per_second }
    });
    storms.take(MAX_STORMS).collect()
}

fn check<'a>(context: &Context<'a>, group: &'a Group<'a>) -> Option<Draft<'a>> {
    let (worst, others) = group.storms.split_first()?;
    let when = units::moment(worst.start_ms);
    let mut message = format!(
        "expire within {}, in {} ({when}): up to {} refills a second",
        units::rough_duration(worst.end_ms.abs_diff(worst.start_ms)),
        units::rough_duration((worst.start_ms - context.now_ms()).max(0) as u64),
        units::count(context.estimate(worst.peak_per_second)),
    );
    if !others.is_empty() {
        message += &format!("; {} besides", units::counted(others.len() as u64, "smaller burst"));
    }
    let count: u64 = group.storms.iter().map(|storm| storm.keys).sum();
    let can_spread =
        group.standing == Standing::Declared && group.family.is_some_and(|family| !family.jitter.is_zero());
    let (remedy, command) = match can_spread {
        true => ("Add the jitter where they are written, and spread these", context.fix_ttl(group)),
        false => ("Add a random jitter where they are written, and declare it", context.list(group, RULE.name)),
    };
    let all = &group.tally.all;
    let draft = Draft::new(group, all, message, remedy).then_run(command);
    // Which keys are in a storm is known only now, so names and sizes were not kept for it.
    let examples = if count == all.keys { draft.examples.clone() } else { Vec::new() };
    Some(Draft { count, memory: all.memory_of(count), examples, ..draft })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    const SCHEMA: &str = "keys.a = {pattern = 'a:{id:int}', ttl = '10m', jitter = '2m'}";

    /// Keys whose time left is drawn evenly from a range of seconds.
    fn spread(keys: u32, seconds: std::ops::Range<i64>) -> impl Iterator<Item = TestKey> {
        let mut random = fastrand::Rng::with_seed(keys.into());
        (0..keys).map(move |id| {
            let left_ms = random.i64(seconds.start * 1000..seconds.end * 1000);
            key(format!("a:{id}")).with(|key| key.expire_at_ms = Some(NOW_MS + left_ms))
        })
    }

    #[test]
    fn catches_a_preheated_batch_among_steady_keys_and_passes_it_jittered() {
        let report = audit(SCHEMA, spread(200_000, 1..720).chain(spread(20_000, 590..593))).report;
        let [storm] = report.families[0].storms[..] else { panic!("{:?}", report.families[0].storms) };
        assert_eq!((storm.start_ms - NOW_MS, storm.end_ms - NOW_MS), (590_000, 594_000));
        assert!((20_000..22_000).contains(&storm.keys));
        assert!(findings(&RULE, SCHEMA, spread(200_000, 1..720).chain(spread(20_000, 590..710))).is_empty());
    }

    #[test]
    fn a_batch_alone_is_judged_by_its_width() {
        let is_storm = |schema, keys, seconds| !findings(&RULE, schema, spread(keys, seconds)).is_empty();
        assert!(is_storm(SCHEMA, 1000, 600..601) && is_storm("", 1000, 600..601) && is_storm(SCHEMA, 30_000, 570..600));
        assert!(
            !is_storm(SCHEMA, 999, 600..601) && !is_storm(SCHEMA, 30_000, 600..720) && !is_storm("", 30_000, 600..720)
        );
        assert!(!is_storm("keys.a = {pattern = 'a:{id}', role = 'counter'}", 5000, 600..601));
    }
}
