//! The rule `expiry-storm`.

use keyward_core::{Level, units};
use keyward_schema::{Family, Role, Standing, TtlPolicy};

use super::{Context, Draft, Facts, Rule, Subset, Test};
use crate::report::Storm;
use crate::stats::deadlines::WINDOW_SECONDS;
use crate::stats::group::Group;
use crate::stats::tally::Tally;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "expiry-storm",
    Level::Warning,
    "At least 1,000 of a family's keys expire in ten seconds, at five times its median rate",
    "Keys written together with one TTL expire together, and every miss then goes to the database at once. Add a \
     random jitter to the TTL where they are written. A burst that is already about as wide as the family's jitter, \
     or with none a fifth of its TTL, is not a storm. Locks, counters, queues and midnight TTLs are left out. Each \
     burst is a finding of its own.",
    Test::Keyspace(check),
)
.needing(Facts::DEADLINE.and(Facts::EVERY_KEY));

const MAX_STORMS: usize = 100;
/// "About as wide": the edges of an evenly spread batch are hard to tell from the keys around it.
const WIDE_ENOUGH: f64 = 0.6;

pub(crate) fn storms(family: Option<&Family>, tally: &Tally) -> Vec<Storm> {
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

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let of_group = |group: &'a Group<'a>| group.storms.iter().map(move |storm| describe(context, group, storm));
    context.groups.iter().flat_map(of_group).collect()
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, storm: &Storm) -> Draft<'a> {
    let mut message = format!(
        "expire within {}, in {} ({}): up to {} refills a second",
        units::rough_duration(storm.end_ms.abs_diff(storm.start_ms)),
        units::rough_duration((storm.start_ms - context.now_ms()).max(0) as u64),
        units::moment(storm.start_ms),
        units::count(context.estimate(storm.peak_per_second)),
    );
    if group.storms.len() > 1 {
        message += &format!("; one of the family's {} bursts", group.storms.len());
    }
    let can_spread =
        group.standing == Standing::Declared && group.family.is_some_and(|family| !family.jitter.is_zero());
    let (remedy, command) = match can_spread {
        true => ("Add the jitter where they are written, and spread these", context.fix_ttl(group)),
        false => ("Add a random jitter where they are written, and declare it", context.list(group, RULE.name)),
    };
    let draft = Draft::of_all(group, message, remedy).then_run(command);
    draft.narrowed(Subset::Expiring(storm.start_ms..storm.end_ms), storm.keys)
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
    fn each_burst_has_its_own_count() {
        let bursts =
            (1..=3).flat_map(|hour: u32| spread(1000 * (hour + 1), i64::from(hour) * 3600..i64::from(hour) * 3600 + 1));
        let found = findings(&RULE, "keys.a = {pattern = 'a:{id:int}', ttl = '12h'}", bursts);
        assert_eq!(found.iter().map(|finding| finding.count).collect::<Vec<_>>(), [4000, 3000, 2000]);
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
