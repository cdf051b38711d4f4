//! The instances of a report, and their trends.

use keyward_audit::Report;
use keyward_audit::report::{History, Series, Sighting};
use keyward_core::units;

use super::{BOLD, Column, DIM, PLAIN, Page, Table, memory, safe, styled};
use crate::phrases::{self, signed};

const SHOWN_INSTANCES: usize = 12;
const SHOWN_TRENDS: usize = 5;

fn more(page: &mut Page, rest: usize, noun: &str) {
    if rest > 0 {
        page.line(0, &styled(DIM, &format!("and {}", units::counted(rest as u64, noun))));
    }
}

/// A row for each instance: those that are incomplete first, then the soonest to be full, then the largest.
pub(super) fn instances(page: &mut Page, report: &Report, show_all: bool) {
    let all = report.all_instances();
    let trend_of =
        |name: &str| report.history.iter().flat_map(|history| &history.instances).find(|line| line.series.name == name);
    let mut rows: Vec<_> = all.iter().map(|instance| (instance, trend_of(&instance.name))).collect();
    rows.sort_by_key(|(instance, trend)| {
        let size = instance.totals.as_ref().map(|totals| (totals.memory, totals.keys));
        (instance.complete, trend.and_then(|trend| trend.full_at_ms).unwrap_or(i64::MAX), std::cmp::Reverse(size))
    });
    let mut table = Table::new([
        Column::text("INSTANCE"),
        Column::text("ENV").optional(3),
        Column::number("KEYS"),
        Column::number("MEMORY"),
        Column::number("GROWTH").optional(1),
        Column::number("USED").optional(2),
        Column::text("FULL"),
        Column::text(""),
    ]);
    let limit = if show_all { usize::MAX } else { SHOWN_INSTANCES };
    for (instance, trend) in rows.iter().take(limit) {
        let totals = instance.totals.as_ref();
        let cells = [
            instance.env.clone().unwrap_or_default(),
            totals.map_or("?".into(), |totals| units::count(totals.keys)),
            memory(totals.and_then(|totals| totals.memory)),
            trend
                .and_then(|trend| trend.series.memory_growth)
                .map(|bytes| signed(bytes, units::size))
                .unwrap_or_default(),
            phrases::fill(instance).unwrap_or_default(),
            trend.and_then(|trend| phrases::full(instance, trend)).unwrap_or_default(),
            if instance.complete { String::new() } else { "incomplete".into() },
        ];
        table.row([(instance.name.clone(), BOLD)].into_iter().chain(cells.map(|cell| (cell, PLAIN))));
    }
    page.blank();
    page.table(&table);
    more(page, rows.len().saturating_sub(limit), "more instance");
}

/// What grew, whose it is, and which families came and went.
pub(super) fn trends(page: &mut Page, history: &History, show_all: bool) {
    let limit = if show_all { usize::MAX } else { SHOWN_TRENDS };
    page.blank();
    page.line(0, &styled(BOLD, &phrases::since_history(history)));
    let has_owners = history.owners.iter().any(|series| series.name != "(none)");
    for (title, all) in [("OWNER", if has_owners { &history.owners[..] } else { &[] }), ("FAMILY", &history.families)] {
        let has_changed =
            |series: &&Series| [series.keys_growth, series.memory_growth].iter().flatten().any(|&growth| growth != 0);
        let changed: Vec<_> = all.iter().filter(has_changed).collect();
        if changed.is_empty() {
            continue;
        }
        let mut table = Table::new([
            Column::text(title),
            Column::number("MEMORY"),
            Column::number("GROWTH"),
            Column::number("KEY GROWTH"),
        ]);
        for series in changed.iter().take(limit) {
            table.row([
                (series.name.clone(), BOLD),
                (memory(series.memory.last().copied().flatten()), PLAIN),
                (series.memory_growth.map_or("?".into(), |bytes| signed(bytes, units::size)), PLAIN),
                (series.keys_growth.map_or("?".into(), |keys| signed(keys, units::count)), PLAIN),
            ]);
        }
        page.table(&table);
        more(page, changed.len().saturating_sub(limit), "more row");
    }
    for (label, all) in [("New", &history.new), ("Vanished", &history.vanished)] {
        let describe = |seen: &Sighting| format!("{} ({})", safe(&seen.family), memory(seen.memory));
        let mut names: Vec<_> = all.iter().take(limit).map(describe).collect();
        names.extend((all.len() > limit).then(|| format!("and {} more", all.len() - limit)));
        if !names.is_empty() {
            page.line(0, &format!("{} {}", styled(BOLD, &format!("{label}:")), names.join(", ")));
        }
    }
}
