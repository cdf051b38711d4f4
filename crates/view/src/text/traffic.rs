//! A watch's report, for a terminal.

use keyward_core::text::safe;
use keyward_core::{Level, units};
use keyward_schema::Standing;
use keyward_traffic::report::{Load, Traffic};

use super::{BOLD, Column, DIM, PLAIN, Page, Table, percent, style_of, styled};

const FAMILIES: usize = 20;
const FINDINGS: usize = 15;

/// The report of a watch. Long lists are cut short unless it `shows_all`.
pub fn traffic(traffic: &Traffic, width: Option<usize>, shows_all: bool) -> String {
    let mut page = Page::new(width);
    heading(&mut page, traffic);
    let limit = |rows| if shows_all { usize::MAX } else { rows };
    let loads = |load: &Load| {
        let share = percent(load.counts.total(), traffic.totals.load.counts.total());
        [(rate(load.reads_per_second), PLAIN), (rate(load.writes_per_second), PLAIN), (share, DIM)]
    };
    let columns = |first, rest: &[Column]| {
        [&[Column::text(first), Column::number("READS/S"), Column::number("WRITES/S"), Column::number("SHARE")], rest]
            .concat()
    };

    let mut families =
        Table::new(columns("FAMILY", &[Column::text("OWNER").optional(2), Column::text("PATTERN").optional(1)]));
    for family in traffic.families.iter().take(limit(FAMILIES)) {
        let name = family.name.clone() + if family.standing == Standing::Unknown { " (unknown)" } else { "" };
        let rest = [(family.owner.clone().unwrap_or_default(), PLAIN), (family.pattern.clone(), DIM)];
        families.row([(name, PLAIN)].into_iter().chain(loads(&family.load)).chain(rest));
    }
    section(&mut page, &families, traffic.families.len());
    more(&mut page, traffic.families.len(), limit(FAMILIES));

    let mut keys = Table::new(columns("HOT KEY", &[Column::number("DB"), Column::text("FAMILY").optional(1)]));
    for key in &traffic.hot_keys {
        let db = if key.db == 0 { String::new() } else { key.db.to_string() };
        let rest = [(db, PLAIN), (key.family.clone().unwrap_or_default(), DIM)];
        keys.row([(key.key.clone(), PLAIN)].into_iter().chain(loads(&key.load)).chain(rest));
    }
    section(&mut page, &keys, traffic.hot_keys.len());

    let mut clients = Table::new([Column::text("CLIENT"), Column::number("COMMANDS"), Column::number("SHARE")]);
    for client in &traffic.clients {
        let (name, share) =
            (who(&client.client, &client.client_name), percent(client.commands, traffic.totals.commands));
        clients.row([(name, PLAIN), (units::count(client.commands), PLAIN), (share, DIM)]);
    }
    section(&mut page, &clients, traffic.clients.len());

    if !traffic.findings.is_empty() {
        page.blank();
    }
    for finding in traffic.findings.iter().take(limit(FINDINGS)) {
        let label = styled(style_of(finding.severity), &format!("{}[{}]", finding.severity.name(), finding.rule));
        let client = styled(BOLD, &who(&finding.client, &finding.client_name));
        page.line(0, &format!("{label} {client} {}", safe(&finding.message)));
        for (title, items) in [("such as", &finding.examples), ("from", &finding.connections)] {
            if !items.is_empty() {
                page.line(2, &format!("{} {}", styled(DIM, title), safe(&items.join("  "))));
            }
        }
    }
    more(&mut page, traffic.findings.len(), limit(FINDINGS));
    page.finish()
}

fn heading(page: &mut Page, traffic: &Traffic) {
    let Traffic { totals, seconds, nodes, .. } = traffic;
    let place = match &nodes[..] {
        [node] => node.node.clone(),
        _ => units::counted(nodes.len() as u64, "shard"),
    };
    let commands = styled(BOLD, &units::counted(totals.commands, "command"));
    let (reads, writes) = (rate(totals.load.reads_per_second), rate(totals.load.writes_per_second));
    page.line(
        0,
        &format!("{commands} in {seconds:.1}s on {}: {reads} reads and {writes} writes a second", safe(&place)),
    );
    for node in nodes {
        let failure = node.failure.iter().map(|cause| (Level::Error, "incomplete", cause));
        for (level, label, text) in failure.chain(node.notes.iter().map(|note| (Level::Note, "note", note))) {
            page.line(0, &format!("{}: {}", styled(style_of(level), label), safe(&format!("{}: {text}", node.node))));
        }
    }
}

fn section(page: &mut Page, table: &Table, rows: usize) {
    if rows > 0 {
        page.blank();
        page.table(table);
    }
}

fn more(page: &mut Page, rows: usize, limit: usize) {
    if rows > limit {
        page.line(0, &styled(DIM, &format!("and {} more; --all shows them", rows - limit)));
    }
}

fn who(host: &str, name: &Option<String>) -> String {
    name.as_ref().map_or(host.into(), |name| format!("{name} at {host}"))
}

fn rate(per_second: f64) -> String {
    match per_second {
        0.0 => "0".into(),
        ..0.1 => "<0.1".into(),
        ..10.0 => format!("{per_second:.1}"),
        _ => units::count(per_second.round() as u64),
    }
}
