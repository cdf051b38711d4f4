//! Markdown, for a ticket, a pull request or the summary of a CI job.

use keyward_audit::Report;
use keyward_schema::units;

use crate::phrases;
use crate::text::safe;

/// A comment on GitHub holds 65,536 characters.
const MAX_ROWS: usize = 60;

/// Text that no renderer takes for markup, a link or a mention, on one line.
pub fn prose(text: &str) -> String {
    let characters: Vec<char> = safe(&text.split_whitespace().collect::<Vec<_>>().join(" ")).chars().collect();
    let escaped = characters.iter().enumerate().map(|(at, &character)| {
        let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
        match character {
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            '&' => "&amp;".into(),
            // An entity would still be a mention on GitHub; a joiner after it is not.
            '@' => "@&#8288;".into(),
            '_' if at > 0 && is_letter(at - 1) && is_letter(at + 1) => "_".into(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => format!("\\{character}"),
            _ => character.to_string(),
        }
    });
    escaped.collect()
}

/// A code span that is safe in a table.
pub fn code(text: &str) -> String {
    // Renderers disagree on a backslash before a bar in a code span, and some look for HTML first.
    if text.is_empty() || text.contains(['`', '<']) || text.contains(r"\|") {
        return prose(text);
    }
    format!("`{}`", safe(text).replace('|', r"\|"))
}

/// A column that is empty throughout is left out. A title that ends in `:` is that of a column of numbers.
pub fn table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", used.iter().map(|&column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let heading = line(&|column| titles[column].trim_end_matches(':').into());
    let rule = line(&|column| if titles[column].ends_with(':') { "--:" } else { "---" }.into());
    [heading, rule].into_iter().chain(rows.iter().map(|row| line(&|column| row[column].clone()))).collect()
}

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

pub fn report(report: &Report) -> String {
    let mut text = format!(
        "# Keyspace audit\n\n{}, {}\n",
        code(&phrases::source_name(report)),
        prose(&phrases::circumstances(report))
    );
    text += &format!("\n{}. **{}**\n", phrases::totals(report), phrases::verdict(report));
    text.extend(
        phrases::caveats(report).iter().map(|(_, label, caveat)| format!("\n> **{label}** {}\n", prose(caveat))),
    );
    text.extend(phrases::since_baseline(report).map(|since| format!("\n{since}\n")));

    let titles = ["Level", "Rule", "Since the baseline", "Finding", "Example", "Remedy"];
    text += &section("Findings", titles, &report.findings, |finding| {
        let command = finding.command.iter().map(|command| format!(": {}", code(command)));
        [
            finding.severity.name().into(),
            code(&finding.rule),
            phrases::trend(finding).unwrap_or_default(),
            finding.family.as_deref().map(code).unwrap_or_default() + &prose_after(&phrases::after_family(finding)),
            finding.examples.first().map(|name| code(name)).unwrap_or_default(),
            prose(&finding.remedy) + &command.collect::<String>(),
        ]
    });
    text.extend(phrases::not_checked(report).map(|gap| format!("\n{}\n", prose(&gap))));

    let growth = report.baseline.as_ref().map_or(&[][..], |baseline| &baseline.growth);
    text += &section("Growth", ["Family", "Keys:", "Memory:"], growth, |growth| {
        let memory = growth.memory.map_or("?".into(), |bytes| phrases::signed(bytes, units::size));
        [code(&growth.family), phrases::signed(growth.keys, units::count), memory]
    });
    if let Some(breakdown) = &report.breakdown {
        text += &section(
            &format!("By {}", prose(&breakdown.by)),
            ["Value", "Keys:", "Memory:", "No TTL:"],
            &breakdown.rows,
            |row| [code(&row.value), units::count(row.keys), phrases::memory(row.memory), units::count(row.no_ttl)],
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
