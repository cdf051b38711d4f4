//! The audit on one screen: what is here, what is wrong, whose it is and what to run next.

use keyward_audit::Report;
use keyward_audit::report::{Breakdown, Family, Interval};
use keyward_core::units;
use keyward_schema::Standing;

use super::{BOLD, Column, DIM, PLAIN, Page, Table, findings, fleet, memory, percent, safe, style_of, styled};
use crate::phrases::{self, share, signed};

const SHOWN_FAMILIES: usize = 12;
const SHOWN_ROWS: usize = 20;

/// Unless `show_all`, long lists end in a count of the rest.
pub fn report(report: &Report, width: Option<usize>, show_all: bool) -> String {
    let mut page = Page::new(width);
    heading(&mut page, report);
    let is_by_source = report.breakdown.as_ref().is_some_and(|breakdown| breakdown.by == "source");
    if report.history.is_some() || (!report.instances.is_empty() && !is_by_source) {
        fleet::instances(&mut page, report, show_all);
    }
    if report.totals.keys > 0 {
        page.blank();
        match &report.breakdown {
            Some(breakdown) => {
                breakdown_table(&mut page, report, breakdown, if show_all { usize::MAX } else { SHOWN_ROWS })
            }
            None => families(&mut page, report, if show_all { usize::MAX } else { SHOWN_FAMILIES }),
        }
    }
    if show_all && !report.biggest.is_empty() {
        page.blank();
        biggest(&mut page, report);
    }
    report.history.iter().for_each(|history| fleet::trends(&mut page, history, show_all));
    findings::write(&mut page, report, show_all);
    page.finish()
}

pub(super) fn heading(page: &mut Page, report: &Report) {
    page.line(
        0,
        &format!("{}  {}", styled(BOLD, &phrases::source_name(report)), styled(DIM, &phrases::circumstances(report))),
    );
    page.line(0, &styled(BOLD, &phrases::totals(report)));
    crate::server_memory::lines(report).iter().for_each(|line| page.line(0, &safe(line)));
    for (level, label, text) in phrases::caveats(report) {
        page.line(0, &format!("{} {}", styled(style_of(level), label), safe(&text)));
    }
    phrases::since_baseline(report).inspect(|since| page.line(0, since));
}

/// How far the interval reaches from the estimate, on its longer side. Nothing for an exact figure.
fn margin(estimate: Option<u64>, interval: Option<Interval>) -> String {
    let margin = estimate.zip(interval).map(|(estimate, interval)| {
        percent(estimate.abs_diff(interval.low).max(estimate.abs_diff(interval.high)), estimate)
    });
    margin.map(|margin| format!("±{margin}")).unwrap_or_default()
}

fn families(page: &mut Page, report: &Report, limit: usize) {
    let has_schema = report.schema.is_some();
    let mut table = Table::new([
        if has_schema { Column::text("FAMILY") } else { Column::text("FAMILY").optional(5) },
        if has_schema { Column::text("PATTERN").optional(5) } else { Column::text("PATTERN") },
        Column::text("OWNER").optional(1),
        Column::text("ON").optional(3),
        Column::text("TYPE").optional(4),
        Column::number("KEYS"),
        Column::text(""),
        Column::number("MEMORY"),
        Column::text(""),
        Column::number("SHARE").optional(6),
        Column::number("NO TTL").optional(2),
        Column::number("TIME LEFT").optional(3),
        Column::number("KEY GROWTH"),
        Column::number("GROWTH").optional(2),
    ]);
    let growth = report.growth_by_family();
    let families: Vec<&Family> = report.families.iter().filter(|family| family.keys > 0).collect();
    // A line that counts one family might as well show it.
    let (shown, rest) =
        families.split_at(if families.len() <= limit.saturating_add(1) { families.len() } else { limit });
    for family in shown {
        let (name, style) = match family.standing {
            Standing::Declared | Standing::Inferred => (family.name.clone(), BOLD),
            Standing::Unknown => (format!("{} (unknown)", family.name), PLAIN),
            _ => (family.name.clone(), PLAIN),
        };
        let growth = growth.get(&*family.name);
        table.row([
            (name, style),
            (family.pattern.clone(), PLAIN),
            (family.owner.clone().unwrap_or_default(), PLAIN),
            (phrases::instances(family), PLAIN),
            (phrases::types(family), PLAIN),
            (units::count(family.keys), PLAIN),
            (margin(Some(family.keys), family.intervals.map(|intervals| intervals.keys)), DIM),
            (memory(family.memory), PLAIN),
            (margin(family.memory, family.intervals.and_then(|intervals| intervals.memory)), DIM),
            (share(report, family.keys, family.memory), DIM),
            (units::count(family.no_ttl), if family.no_ttl == 0 { DIM } else { PLAIN }),
            (phrases::time_left(family), PLAIN),
            (growth.map(|growth| signed(growth.keys, units::count)).unwrap_or_default(), PLAIN),
            (growth.and_then(|growth| Some(signed(growth.memory?, units::size))).unwrap_or_default(), PLAIN),
        ]);
    }
    page.table(&table);
    more(page, "more family", rest.iter().map(|family| (family.keys, family.memory)).collect());
}

fn more(page: &mut Page, noun: &str, rest: Vec<(u64, Option<u64>)>) {
    if !rest.is_empty() {
        let keys = units::counted(rest.iter().map(|(keys, _)| *keys).fold(0, u64::saturating_add), "key");
        let bytes = memory(rest.iter().try_fold(0, |sum: u64, (_, memory)| Some(sum.saturating_add((*memory)?))));
        page.line(0, &styled(DIM, &format!("and {}: {keys}, {bytes}", units::counted(rest.len() as u64, noun))));
    }
}

fn breakdown_table(page: &mut Page, report: &Report, breakdown: &Breakdown, limit: usize) {
    page.line(0, &styled(BOLD, &format!("By {}", breakdown.by)));
    let numbers = ["KEYS", "MEMORY", "SHARE", "NO TTL", "KEY GROWTH", "GROWTH"].map(Column::number);
    let mut table = Table::new([&[Column::text("")], &numbers[..]].concat());
    let (shown, rest) = breakdown.rows.split_at(limit.min(breakdown.rows.len()));
    for row in shown {
        let figures =
            [units::count(row.keys), memory(row.memory), share(report, row.keys, row.memory), units::count(row.no_ttl)];
        let figures = figures.into_iter().chain(phrases::row_growth(row));
        table.row([(row.value.clone(), BOLD)].into_iter().chain(figures.map(|figure| (figure, PLAIN))));
    }
    page.table(&table);
    more(page, "more row", rest.iter().map(|row| (row.keys, row.memory)).collect());
    if report.complete && report.baseline.is_some() && breakdown.rows.iter().all(|row| row.growth.is_none()) {
        page.line(0, &styled(DIM, "The baseline has no such rows to compare with. Save it with the same --by."));
    }
    if !breakdown.exact {
        page.line(0, &styled(DIM, "There are too many values to track them all, so (others) may hide a large one."));
    }
}

fn biggest(page: &mut Page, report: &Report) {
    let mut table = Table::new([
        Column::text("BIGGEST KEYS"),
        Column::text("ON").optional(3),
        Column::text("FAMILY").optional(1),
        Column::text("TYPE").optional(2),
        Column::number("LENGTH"),
        Column::number("MEMORY"),
    ]);
    for key in &report.biggest {
        let length = key.len.map_or("?".into(), units::count);
        let cells = [
            key.key.clone(),
            key.instance.clone().unwrap_or_default(),
            key.family.clone().unwrap_or_default(),
            key.value_type.clone(),
            length,
            units::size(key.memory),
        ];
        table.row(cells.map(|cell| (cell, PLAIN)));
    }
    page.table(&table);
}
