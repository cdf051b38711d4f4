//! Sums readings into the series of a [`History`].

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::forecast;
use super::readings::{Amount, Label, Reading, Readings};
use super::timeline::{Timeline, without_gaps};
use crate::report::{History, Instance, InstanceSeries, Report, Series, Sighting};

/// How many families, and how many owners, get a series. More would only make reports and pages heavy.
const MAX_SERIES: usize = 200;

impl Readings {
    /// The trends of the report that these readings began with.
    pub fn trends(&self, report: &Report) -> History {
        let timeline = Timeline::of(&self.instances);
        let points = timeline.times_ms.len();
        let mut total = vec![Amount::default(); points];
        let mut families = vec![total.clone(); self.families.len()];
        let mut instances = Vec::new();
        for (instance, readings) in report.all_instances().iter().zip(&self.instances) {
            let placed = timeline.place(readings);
            for (point, reading) in without_gaps(&placed).into_iter().enumerate() {
                total[point].add(reading.total);
                reading.families.iter().for_each(|&(family, amount)| families[family][point].add(amount));
            }
            instances.push(instance_series(instance, readings, &placed, timeline.since));
        }
        instances.sort_by_key(|line| (line.full_at_ms.unwrap_or(i64::MAX), Reverse(line.series.memory_growth)));
        let families = self.families.iter().zip(&families).filter(|(_, amounts)| amounts.iter().any(has_keys));
        let mut owners = BTreeMap::new();
        for (label, amounts) in families.clone() {
            let sums = owners
                .entry(label.owner.as_deref().unwrap_or("(none)"))
                .or_insert_with(|| vec![Amount::default(); points]);
            sums.iter_mut().zip(amounts).for_each(|(sum, amount)| sum.add(*amount));
        }
        // A small family is in one sample and not in the next, by chance.
        let sighted = families.clone().filter(|_| report.sample.is_none());
        // Growth takes a past, and an instance that was read now.
        let has_growth = instances.iter().any(|line| line.series.keys_growth.is_some());
        let series = |name: &str, amounts: &[Amount]| series(name, amounts, has_growth.then_some(timeline.since));
        History {
            since_ms: timeline.times_ms.get(timeline.since).copied().unwrap_or(report.now_ms),
            total: series("all", &total),
            instances,
            owners: most_changed(owners.iter().map(|(owner, amounts)| series(owner, amounts))),
            families: most_changed(families.map(|(label, amounts)| series(&label.name, amounts))),
            new: largest_first(sighted.clone().filter_map(|(label, amounts)| as_new(label, amounts, &timeline))),
            vanished: largest_first(sighted.filter_map(|(label, amounts)| as_vanished(label, amounts, &timeline))),
            notes: self.renaming_note(has_growth).into_iter().collect(),
            times_ms: timeline.times_ms,
        }
    }

    /// Nightly dumps often have the date in their names, and then each looks like another instance.
    fn renaming_note(&self, has_growth: bool) -> Option<String> {
        let other = self.strangers.last().filter(|_| !has_growth)?;
        Some(format!(
            "the earlier reports are of other instances, such as {other}; to follow an instance whose path changes, \
             name it, as in cache=dump-0102.rdb"
        ))
    }
}

fn has_keys(amount: &Amount) -> bool {
    amount.keys > 0
}

fn series(name: &str, amounts: &[Amount], since: Option<usize>) -> Series {
    let ends = since.and_then(|since| amounts.get(since).zip(amounts.last()));
    let difference = |old: u64, new: u64| new.wrapping_sub(old) as i64;
    Series {
        name: name.into(),
        keys: amounts.iter().map(|amount| Some(amount.keys)).collect(),
        memory: amounts.iter().map(|amount| amount.memory()).collect(),
        keys_growth: ends.map(|(old, new)| difference(old.keys, new.keys)),
        memory_growth: ends.and_then(|(old, new)| Some(difference(old.memory()?, new.memory()?))),
    }
}

fn instance_series(
    instance: &Instance,
    readings: &[Reading],
    placed: &[Option<&Reading>],
    since: usize,
) -> InstanceSeries {
    let amounts: Vec<_> = without_gaps(placed).iter().map(|reading| reading.total).collect();
    let has_growth = instance.complete && placed.iter().flatten().count() > 1;
    let used_per_day = forecast::rate_per_day(readings).filter(|_| instance.complete);
    InstanceSeries {
        series: Series {
            keys: placed.iter().map(|reading| Some((*reading)?.total.keys)).collect(),
            memory: placed.iter().map(|reading| (*reading)?.total.memory()).collect(),
            ..series(&instance.name, &amounts, has_growth.then_some(since))
        },
        used_per_day,
        full_at_ms: forecast::full_at_ms(instance, used_per_day),
    }
}

/// Those that grew or shrank most, the most growth first.
fn most_changed(all: impl Iterator<Item = Series>) -> Vec<Series> {
    let mut all: Vec<_> = all.collect();
    all.sort_by_cached_key(|series| {
        let change = [series.memory_growth, series.keys_growth].map(|growth| growth.map(i64::unsigned_abs));
        (Reverse((change, series.memory.last().copied())), series.name.clone())
    });
    all.truncate(MAX_SERIES);
    all.sort_by_key(|series| Reverse((series.memory_growth, series.keys_growth)));
    all
}

fn sighting(label: &Label, at_ms: i64, amount: Amount) -> Sighting {
    let (family, pattern, owner) = (label.name.clone(), label.pattern.clone(), label.owner.clone());
    Sighting { family, pattern, owner, at_ms, keys: amount.keys, memory: amount.memory() }
}

/// A family that had keys before `since` is not new, even if it had none just then.
fn as_new(label: &Label, amounts: &[Amount], timeline: &Timeline) -> Option<Sighting> {
    let first = amounts.iter().position(has_keys).filter(|&first| first > timeline.since)?;
    Some(sighting(label, timeline.times_ms[first], amounts.last().copied().filter(has_keys)?))
}

fn as_vanished(label: &Label, amounts: &[Amount], timeline: &Timeline) -> Option<Sighting> {
    let last = amounts.iter().rposition(has_keys).filter(|last| (timeline.since..amounts.len() - 1).contains(last))?;
    Some(sighting(label, timeline.times_ms[last], amounts[last]))
}

fn largest_first(sightings: impl Iterator<Item = Sighting>) -> Vec<Sighting> {
    let mut sightings: Vec<_> = sightings.collect();
    sightings.sort_by(|a, b| (b.memory, b.keys, &a.pattern).cmp(&(a.memory, a.keys, &b.pattern)));
    sightings
}
