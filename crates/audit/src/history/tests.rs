//! Trends of made-up fleets, whose answers are known.

use keyward_core::Health;

use super::{DAY_MS, HOUR_MS, Past, thinning};
use crate::report::History;
use crate::testing::*;
use crate::{Joiner, Report};

const SCHEMA: &str = "keys.a = {pattern = 'a:{id:int}', owner = 'x'}\nkeys.b = {pattern = 'b:{id:int}', owner = 'y'}";

/// An instance on some day, with so many keys of the families `a` and `b`. Each key takes 1,000 of its 100,000 bytes.
fn instance(name: &str, day: i64, [a, b]: [u64; 2]) -> Report {
    let keys = (0..a).map(|id| key(format!("a:{id}"))).chain((0..b).map(|id| key(format!("b:{id}"))));
    let mut report = audit(SCHEMA, keys).report;
    report.name_instance(name);
    report.now_ms = NOW_MS + day * DAY_MS;
    report.sources[0].nodes =
        vec![Health { used_memory: Some((a + b) * 1000), max_memory: Some(100_000), ..Health::default() }];
    report
}

fn join(reports: impl IntoIterator<Item = Report>) -> Report {
    let mut joiner = Joiner::default();
    reports.into_iter().for_each(|report| joiner.add(report).unwrap());
    joiner.finish().unwrap()
}

fn trends(report: &Report, earlier: impl IntoIterator<Item = Report>) -> History {
    let past = Past::of(report);
    earlier.into_iter().for_each(|report| past.add(&serde_json::to_vec(&report).unwrap()).unwrap());
    past.finish().trends(report)
}

#[test]
fn growth_is_over_a_week_and_one_spike_does_not_move_the_day_it_is_full() {
    let on = |day: i64| instance("1", day, [if day == 18 { 90 } else { 2 * day as u64 }, 10]);
    let history = trends(&on(20), (0..25).map(on));
    assert_eq!((history.times_ms.len(), history.since_ms), (21, NOW_MS + 13 * DAY_MS));
    let growth: Vec<_> = history.owners.iter().map(|series| (&*series.name, series.keys_growth)).collect();
    assert_eq!(growth, [("x", Some(14)), ("y", Some(0))]);
    assert_eq!(
        (history.instances[0].used_per_day, history.instances[0].full_at_ms),
        (Some(2000), Some(NOW_MS + 45 * DAY_MS))
    );
}

#[test]
fn families_come_and_go() {
    let history = trends(&instance("1", 2, [0, 5]), [instance("1", 0, [3, 0]), instance("1", 1, [4, 1])]);
    let ([new], [vanished]) = (&history.new[..], &history.vanished[..]) else { panic!("{history:?}") };
    assert_eq!((&*new.family, new.at_ms, new.keys), ("b", NOW_MS + DAY_MS, 5));
    assert_eq!((&*vanished.family, vanished.at_ms, vanished.keys), ("a", NOW_MS + DAY_MS, 4));
}

#[test]
fn an_instance_that_dies_or_joins_is_no_change_in_the_keys() {
    let dead = Report::of_dead_instance("2".into(), None, "refused".into(), NOW_MS + DAY_MS);
    let now = join([instance("1", 1, [3, 0]), dead, instance("3", 1, [50, 0])]);
    let history = trends(&now, [join([instance("1", 0, [2, 0]), instance("2", 0, [0, 9])])]);
    assert_eq!((history.total.keys_growth, history.new.len(), history.vanished.len()), (Some(1), 0, 0));
    let of = |name: &str| &history.instances.iter().find(|line| line.series.name == name).unwrap().series;
    assert_eq!((&of("2").keys[..], of("2").keys_growth, of("3").keys_growth), (&[Some(9), None][..], None, None));
}

#[test]
fn with_no_past_growth_is_unknown() {
    let history = trends(&instance("1", 1, [3, 0]), [instance("other", 0, [1, 0])]);
    assert_eq!((history.total.keys_growth, history.notes.len()), (None, 1));
}

#[test]
fn thinning_day_by_day_leaves_a_bounded_history_with_a_complete_report_for_each_day() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut kept: Vec<(i64, bool)> = Vec::new();
    let end_ms = 200 * DAY_MS;
    for now_ms in (0..=end_ms).step_by(HOUR_MS as usize / 2) {
        kept.push((now_ms, random.u8(..4) > 0));
        if now_ms % (DAY_MS / 2) == 0 {
            let surplus = thinning::surplus(&kept, now_ms);
            kept = (0..kept.len()).filter(|index| !surplus.contains(index)).map(|index| kept[index]).collect();
        }
    }
    assert!(kept.len() < 24 + 2 * (48 + 100 + 16), "{}", kept.len());
    for day in 101..200 {
        assert!(kept.iter().any(|&(at_ms, is_complete)| is_complete && at_ms / DAY_MS == day), "{day}");
    }
    assert!(kept[0].0 < 7 * DAY_MS);
}
