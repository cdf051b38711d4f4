//! A watch's report, for a terminal.

use keyward_core::text::safe;
use keyward_core::{Level, units};
use keyward_schema::Standing;
use keyward_traffic::report::{Cost, HotKeyList, Load, Method, Node, Traffic};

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

    let total = traffic.totals.cost;
    let costs = |cost: Cost| {
        let share = cost.server_time_us.zip(total.server_time_us).unwrap_or((cost.commands, total.commands));
        let time = cost.server_time_us.map(micros).unwrap_or_default();
        [
            (time, PLAIN),
            (percent(share.0, share.1), DIM),
            (units::count(cost.commands), PLAIN),
            (units::size(cost.request_bytes), PLAIN),
        ]
    };
    let cost_columns = |first, rest: &[Column]| {
        let costs = [
            Column::number("TIME"),
            Column::number("SHARE"),
            Column::number("COMMANDS"),
            Column::number("BYTES IN").optional(2),
        ];
        [&[Column::text(first)], &costs[..], rest].concat()
    };

    let rest = [
        Column::number("READS/S"),
        Column::number("WRITES/S"),
        Column::number("LARGE REPLIES").optional(1),
        Column::text("OWNER").optional(3),
        Column::text("PATTERN").optional(4),
    ];
    let mut families = Table::new(cost_columns("FAMILY", &rest));
    for family in traffic.families.iter().take(limit(FAMILIES)) {
        let name = family.name.clone() + if family.standing == Standing::Unknown { " (unknown)" } else { "" };
        let [reads, writes, _] = loads(&family.load);
        let large = family.large_reply_bytes.filter(|&bytes| bytes > 0).map(units::size).unwrap_or_default();
        let rest = [
            reads,
            writes,
            (large, PLAIN),
            (family.owner.clone().unwrap_or_default(), PLAIN),
            (family.pattern.clone(), DIM),
        ];
        families.row([(name, PLAIN)].into_iter().chain(costs(family.cost)).chain(rest));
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

    let mut clients =
        Table::new(cost_columns("CLIENT", &[Column::number("BYTES OUT").optional(1), Column::text("USER")]));
    for client in &traffic.clients {
        let rest =
            [client.reply_bytes.map(units::size), client.user.clone()].map(|cell| (cell.unwrap_or_default(), PLAIN));
        let name = who(&client.client, &client.client_name);
        clients.row([(name, PLAIN)].into_iter().chain(costs(client.cost)).chain(rest));
    }
    section(&mut page, &clients, traffic.clients.len());
    if total.server_time_us.is_some() && !traffic.clients.is_empty() {
        page.line(0, &styled(DIM, "Times and their shares are estimates, except for slow commands."));
    }
    slow_commands(&mut page, traffic);
    if let Some(names) = traffic.untouched.as_ref().filter(|names| !names.is_empty()) {
        page.blank();
        page.line(0, &format!("{} {}", styled(BOLD, "The tests never touched:"), safe(&names.join(", "))));
    }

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

fn slow_commands(page: &mut Page, traffic: &Traffic) {
    let numbers = ["CALLS", "TIME", "LONGEST"].map(Column::number);
    let mut table =
        Table::new([&["SLOW COMMAND", "FAMILY"].map(Column::text)[..], &numbers, &[Column::text("CLIENT")]].concat());
    for slow in &traffic.slow_commands {
        let (family, client) = (slow.family.clone().unwrap_or_default(), who(&slow.client, &slow.client_name));
        let cells = [
            slow.command.clone(),
            family,
            units::count(slow.count),
            micros(slow.total_us),
            micros(slow.longest_us),
            client,
        ];
        table.row(cells.map(|cell| (cell, PLAIN)));
    }
    section(page, &table, traffic.slow_commands.len());
}

/// The hot keys that servers named without MONITOR.
pub fn hot_keys(list: &HotKeyList, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    let keys = styled(BOLD, &units::counted(list.hot_keys.len() as u64, "hot key"));
    let method = if list.method == Method::Hotkeys { "HOTKEYS" } else { "the LFU counters" };
    page.line(0, &format!("{keys} on {}, from {method}", safe(&place(&list.nodes))));
    caveats(&mut page, &list.nodes);
    let numbers = ["TIME", "BYTES", "FREQUENCY", "DB"].map(Column::number);
    let mut table =
        Table::new([&[Column::text("HOT KEY")], &numbers[..], &[Column::text("FAMILY").optional(1)]].concat());
    for key in &list.hot_keys {
        let cells = [
            Some(key.key.clone()),
            key.heat.server_time_us.map(micros),
            key.heat.network_bytes.map(units::size),
            key.heat.frequency.map(|counter| counter.to_string()),
            key.db.filter(|&db| db > 0).map(|db| db.to_string()),
            key.family.clone(),
        ];
        table.row(cells.map(|cell| (cell.unwrap_or_default(), PLAIN)));
    }
    section(&mut page, &table, list.hot_keys.len());
    page.finish()
}

fn place(nodes: &[Node]) -> String {
    match nodes {
        [node] => node.node.clone(),
        _ => units::counted(nodes.len() as u64, "shard"),
    }
}

fn micros(micros: u64) -> String {
    match micros {
        ..1000 => format!("{micros}us"),
        1000..1_000_000 => format!("{:.1}ms", micros as f64 / 1e3),
        _ => format!("{:.1}s", micros as f64 / 1e6),
    }
}

fn heading(page: &mut Page, traffic: &Traffic) {
    let Traffic { totals, seconds, nodes, .. } = traffic;
    let commands = styled(BOLD, &units::counted(totals.cost.commands, "command"));
    let (reads, writes) = (rate(totals.load.reads_per_second), rate(totals.load.writes_per_second));
    let time = totals.cost.server_time_us.map(|time| format!(", {} of server time", micros(time))).unwrap_or_default();
    let place = safe(&place(nodes));
    page.line(0, &format!("{commands} in {seconds:.1}s on {place}: {reads} reads and {writes} writes a second{time}"));
    caveats(page, nodes);
}

fn caveats(page: &mut Page, nodes: &[Node]) {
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
