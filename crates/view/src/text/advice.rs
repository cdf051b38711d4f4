//! The changes that would free memory, and what the values are.

use std::cmp::Reverse;

use keyward_advise::{Advice, AdviceReport, FamilyValues};
use keyward_core::{Level, units};

use super::{BOLD, Column, DIM, PLAIN, Page, Table, percent, safe, style_of, styled};

/// Without `--all`, so many pieces of advice and so many families are shown.
const SHOWN: usize = 12;

/// The advice for a terminal of this width.
pub fn advice(report: &AdviceReport, width: Option<usize>, show_all: bool) -> String {
    let mut page = Page::new(width);
    let shown = if show_all { usize::MAX } else { SHOWN };
    let sources = match &report.sources[..] {
        [only] => only.clone(),
        several => units::counted(several.len() as u64, "source"),
    };
    let server = report.server.as_deref().map(|server| format!("  {}", safe(server))).unwrap_or_default();
    page.line(0, &(styled(BOLD, &sources) + &server));
    if !report.complete {
        let label = styled(style_of(Level::Error), "incomplete");
        page.line(0, &format!("{label}  Not everything could be read, so the savings may be too low."));
    }
    page.line(0, &verdict(report));
    for advice in report.advice.iter().take(shown) {
        page.blank();
        write_one(&mut page, advice);
    }
    if !report.values.is_empty() {
        page.blank();
        page.table(&values(report.values.iter().take(shown)));
    }
    let is_cut = report.advice.len().max(report.values.len()) > shown;
    if is_cut || !report.left_out.is_empty() {
        page.blank();
    }
    report.left_out.iter().for_each(|gap| page.line(0, &styled(DIM, &format!("Left out: {gap}"))));
    if is_cut {
        page.line(0, &styled(DIM, "--all shows everything."));
    }
    page.finish()
}

fn verdict(report: &AdviceReport) -> String {
    let keys = format!("{} in {}.", units::counted(report.keys, "key"), super::memory(report.memory));
    if report.advice.is_empty() {
        return format!("{keys} No change was found that would free much.");
    }
    let share = percent(report.saves_together, report.memory.unwrap_or(0));
    format!("{keys} Together these changes free {} ({share}).", styled(BOLD, &units::size(report.saves_together)))
}

fn write_one(page: &mut Page, advice: &Advice) {
    let mut headline = format!("{}  {}", styled(BOLD, &units::size(advice.saves)), styled(BOLD, advice.kind.name()));
    headline.extend(advice.family.as_deref().map(|family| format!("  {}", safe(family))));
    headline.extend(advice.owner.as_deref().map(|owner| format!(" ({})", safe(owner))));
    headline.extend((!advice.in_total).then(|| styled(DIM, "  [not in the total]")));
    page.line(0, &headline);
    page.line(2, &safe(&advice.how));
    advice.command.iter().for_each(|command| page.command(2, command));
    page.line(2, &styled(DIM, &format!("Cost: {}", advice.cost)));
}

fn values<'v>(families: impl Iterator<Item = &'v FamilyValues>) -> Table {
    let mut table = Table::new([
        Column::text("FAMILY"),
        Column::text("VALUES"),
        Column::number("MEDIAN"),
        Column::number("P90").optional(1),
        Column::number("P99"),
        Column::number("LARGEST").optional(2),
        Column::number("READ").optional(3),
    ]);
    for FamilyValues { family, formats, size, sampled, .. } in families {
        let mut formats: Vec<_> = formats.iter().collect();
        formats.sort_by_key(|(_, percent)| Reverse(**percent));
        let formats = match &formats[..] {
            [(only, _)] => (*only).clone(),
            several => Vec::from_iter(several.iter().map(|(name, percent)| format!("{name} {percent}%"))).join(", "),
        };
        let sizes = [size.p50, size.p90, size.p99, size.max].map(units::size);
        let cells = [formats].into_iter().chain(sizes).chain([units::count(*sampled)]);
        table.row([(family.clone(), BOLD)].into_iter().chain(cells.map(|cell| (cell, PLAIN))));
    }
    table
}
