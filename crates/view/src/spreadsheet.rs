//! CSV: a row for each family, with its findings; or for each row of a breakdown.

use std::collections::HashMap;

use keyward_audit::Report;
use keyward_audit::report::{Family, Finding};
use keyward_core::text::safe;

use crate::phrases;

const FAMILY_TITLES: [&str; 16] = [
    "family",
    "pattern",
    "standing",
    "owner",
    "types",
    "ttl_policy",
    "keys",
    "memory",
    "no_ttl",
    "min_ttl_s",
    "max_ttl_s",
    "keys_growth",
    "memory_growth",
    "severity",
    "findings",
    "basis",
];

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn text(text: &str) -> String {
    let text = safe(text);
    // Where the list separator is a semicolon, one starts a new cell even in a file with commas.
    let cells = text.split(';').map(|cell| {
        let is_formula = cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{cell}") } else { cell.into() }
    });
    cells.collect::<Vec<_>>().join(";")
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// The report as CSV: a row for each family, or for each row of its breakdown.
pub fn report(report: &Report) -> Vec<u8> {
    // A row may be copied out alone, so each says how far it can be trusted.
    let basis = if !report.complete {
        "incomplete"
    } else if report.sample.is_some() {
        "sample"
    } else {
        "all keys"
    };
    let rows = match &report.breakdown {
        Some(breakdown) => {
            let columns = if report.baseline.is_some() { 7 } else { 5 };
            let titles = [&*breakdown.by, "keys", "memory", "no_ttl", "basis", "keys_growth", "memory_growth"];
            let titles = titles.map(text)[..columns].to_vec();
            let rows = (breakdown.rows.iter()).map(|row| {
                let growth = [row.growth.map(|growth| growth.keys), row.growth.and_then(|growth| growth.memory)];
                let cells =
                    [text(&row.value), row.keys.to_string(), number(row.memory), row.no_ttl.to_string(), basis.into()];
                cells.into_iter().chain(growth.map(number)).take(columns).collect()
            });
            [titles].into_iter().chain(rows).collect()
        }
        None => family_rows(report, basis),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| writer.write_record(row)).expect("the rows are equally long");
    writer.into_inner().expect("writing to memory can't fail")
}

fn family_rows(report: &Report, basis: &str) -> Vec<Vec<String>> {
    let mut findings: HashMap<Option<&str>, Vec<&Finding>> = HashMap::new();
    report.findings.iter().for_each(|finding| findings.entry(finding.family.as_deref()).or_default().push(finding));
    let last_cells = |family: Option<&str>| {
        let findings = findings.get(&family).map_or(&[][..], Vec::as_slice);
        let severity = findings.iter().map(|finding| finding.severity).max().map_or("", |level| level.name());
        let counts: Vec<_> = findings.iter().map(|finding| format!("{}:{}", finding.rule, finding.count)).collect();
        [severity.into(), text(&counts.join(" ")), basis.into()]
    };
    let growth = report.growth_by_family();
    let mut rows = vec![FAMILY_TITLES.map(String::from).to_vec()];
    for family in &report.families {
        let unchanged = report.baseline.as_ref().map(|_| 0);
        let (keys, memory) =
            growth.get(&*family.name).map_or((unchanged, unchanged), |growth| (Some(growth.keys), growth.memory));
        let cells = [
            text(&family.name),
            text(&family.pattern),
            format!("{:?}", family.standing).to_lowercase(),
            text(family.owner.as_deref().unwrap_or_default()),
            text(&phrases::types(family)),
            text(family.ttl_policy.as_deref().unwrap_or_default()),
            family.keys.to_string(),
            number(family.memory),
            family.no_ttl.to_string(),
            number(family.time_left.as_ref().map(|left| left.min_ms / 1000)),
            number(family.time_left.as_ref().map(|left| left.max_ms / 1000)),
            number(keys),
            number(memory),
        ];
        rows.push([&cells[..], &last_cells(Some(&family.name))].concat());
    }
    if findings.contains_key(&None) {
        let mut row = vec![String::new(); FAMILY_TITLES.len() - 3];
        row[0] = "(server)".into();
        rows.push([&row[..], &last_cells(None)].concat());
    }
    if !report.instances.is_empty() {
        let names =
            |family: &Family| family.instances.iter().map(|share| &*share.instance).collect::<Vec<_>>().join(" ");
        let cells = ["instances".into()].into_iter().chain(report.families.iter().map(names)).chain([String::new()]);
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(text(&cell)));
    }
    rows
}
