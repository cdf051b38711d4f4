//! Markdown, for a ticket, a pull request or the summary of a CI job.

use keyward_audit::Report;
use keyward_core::markdown::{code, prose, table};
use keyward_core::units;

use crate::phrases;

/// A comment on GitHub holds 65,536 characters.
const MAX_ROWS: usize = 60;

fn section<T, const N: usize>(title: &str, titles: [&str; N], items: &[T], row: impl Fn(&T) -> [String; N]) -> String {
    let rest = match items.len().saturating_sub(MAX_ROWS) {
        0 => String::new(),
        more => format!("\nThe JSON report has {} more.\n", units::count(more as u64)),
    };
    if items.is_empty() {
        rest
    } else {
        format!("\n## {title}\n\n{}{rest}", table(titles, items.iter().take(MAX_ROWS).map(row)))
    }
}

/// The report as Markdown, with its long tables cut short.
pub fn report(report: &Report) -> String {
    let mut text = format!(
        "# Keyspace audit\n\n{}, {}\n",
        code(&phrases::source_name(report)),
        prose(&phrases::circumstances(report))
    );
    text += &format!("\n{}. **{}**\n", phrases::totals(report), phrases::verdict(report));
    text.extend(crate::server_memory::lines(report).iter().map(|line| format!("\n{}\n", prose(line))));
    text.extend(
        phrases::caveats(report).iter().map(|(_, label, caveat)| format!("\n> **{label}** {}\n", prose(caveat))),
    );
    text.extend(phrases::since_baseline(report).map(|since| format!("\n{since}\n")));

    let trends = report.history.iter().map(phrases::since_history).chain(phrases::filling_up(report));
    text.extend(trends.map(|sentence| format!("\n{}\n", prose(&sentence))));

    let titles = ["Level", "Rule", "Since the baseline", "Finding", "Example", "Remedy"];
    text += &section("Findings", titles, &report.findings, |finding| {
        let command = finding.command.iter().map(|command| format!(": {}", code(command)));
        [
            finding.severity.name().into(),
            code(&finding.rule),
            phrases::trend(finding).unwrap_or_default(),
            finding.family.as_deref().map(code).unwrap_or_default() + &prose_after(&phrases::after_family(finding)),
            finding.examples.first().map(|name| code(name)).unwrap_or_default(),
            prose(&finding.remedy)
                + &command.collect::<String>()
                + &phrases::writers_of(report, finding, 3)
                    .map(|writers| prose(&format!(" ({writers})")))
                    .unwrap_or_default(),
        ]
    });
    text.extend(phrases::not_checked(report).map(|gap| format!("\n{}\n", prose(&gap))));

    text += &section("Instances", ["Instance", "Env", "Keys:", "Memory:", "Used:"], &report.instances, |instance| {
        let totals = instance.totals.as_ref();
        [
            code(&instance.name),
            prose(instance.env.as_deref().unwrap_or_default()),
            totals.map_or("?".into(), |totals| units::count(totals.keys)),
            phrases::memory(totals.and_then(|totals| totals.memory)),
            phrases::fill(instance).unwrap_or_default(),
        ]
    });
    let trends = report.history.iter().flat_map(|history| &history.families);
    let trends: Vec<_> = trends.filter_map(|series| Some((series, series.keys_growth?))).collect();
    text += &section("Trends", ["Family", "Keys:", "Memory:"], &trends, |(series, keys)| {
        let memory = series.memory_growth.map_or("?".into(), |bytes| phrases::signed(bytes, units::size));
        [code(&series.name), phrases::signed(*keys, units::count), memory]
    });
    let growth = report.baseline.as_ref().map_or(&[][..], |baseline| &baseline.growth);
    text += &section("Growth", ["Family", "Keys:", "Memory:"], growth, |growth| {
        let memory = growth.memory.map_or("?".into(), |bytes| phrases::signed(bytes, units::size));
        [code(&growth.family), phrases::signed(growth.keys, units::count), memory]
    });
    if let Some(breakdown) = &report.breakdown {
        text += &section(
            &format!("By {}", prose(&breakdown.by)),
            ["Value", "Keys:", "Memory:", "No TTL:", "Key growth:", "Growth:"],
            &breakdown.rows,
            |row| {
                let (memory, [key_growth, growth]) = (phrases::memory(row.memory), phrases::row_growth(row));
                [code(&row.value), units::count(row.keys), memory, units::count(row.no_ttl), key_growth, growth]
            },
        );
    }
    let families: Vec<_> = report.families.iter().filter(|family| family.keys > 0).collect();
    let titles = ["Family", "Pattern", "Owner", "Type", "Keys:", "Memory:", "No TTL:", "Time left:"];
    text + &section("Families", titles, &families, |family| {
        [
            prose(&family.name),
            code(&family.pattern),
            prose(family.owner.as_deref().unwrap_or_default()),
            prose(&phrases::types(family)),
            units::count(family.keys),
            phrases::memory(family.memory),
            units::count(family.no_ttl),
            phrases::time_left(family),
        ]
    })
}

/// Keeps the space that the text may start with.
fn prose_after(text: &str) -> String {
    if text.starts_with(' ') { format!(" {}", prose(text)) } else { prose(text) }
}
