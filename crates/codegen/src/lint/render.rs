//! The lint's findings as text, SARIF and GitHub annotations.

use keyward_core::text::safe;
use keyward_core::{Level, units};
use keyward_view::text::{BOLD, DIM, style_of, styled};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Finding, Outcome, Rule};

/// With ANSI styles.
pub fn text(outcome: &Outcome) -> String {
    let line = |finding: &Finding| {
        let Finding { path, start, rule, level, message, help, .. } = finding;
        let place = styled(BOLD, &format!("{}:{}:{}", path.display(), start.line, start.column));
        let title = styled(style_of(*level), &format!("{}[{}]", level.name(), rule.name()));
        format!("{place}: {title}: {}\n  {} {}\n", safe(message), styled(DIM, "help:"), safe(help))
    };
    let lines: String = outcome.findings.iter().map(line).collect();
    let (findings, files) =
        (units::counted(outcome.findings.len() as u64, "finding"), units::counted(outcome.files, "file"));
    format!("{lines}{}{findings} in {files}\n", if lines.is_empty() { "" } else { "\n" })
}

/// The findings as annotations for GitHub Actions.
pub fn github(outcome: &Outcome) -> String {
    let data = |text: &str| safe(text).replace('%', "%25");
    let line = |finding: &Finding| {
        let Finding { path, start, end, rule, level, message, help } = finding;
        let level = if *level == Level::Note { "notice" } else { level.name() };
        let file = data(&path.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
        let place = format!("line={},endLine={},col={},endColumn={}", start.line, end.line, start.column, end.column);
        format!("::{level} file={file},{place},title={}::{}%0A{}\n", rule.name(), data(message), data(help))
    };
    outcome.findings.iter().map(line).collect()
}

/// Escapes a message. SARIF reads braces as a placeholder, square brackets as a link, and a backslash as an escape.
fn sarif_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

/// The findings as a SARIF log, for code scanning.
pub fn sarif(outcome: &Outcome) -> Value {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let rules = Rule::ALL.map(Rule::about).map(|(id, text)| {
        json!({ "id": id, "shortDescription": { "text": text }, "defaultConfiguration": { "level": Rule::LEVEL } })
    });
    let result = |finding: &Finding| {
        let Finding { path, start, end, rule, level, message, help } = finding;
        let uri =
            utf8_percent_encode(&path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"), RESERVED).to_string();
        let text = sarif_text(&format!("{message}: {help}"));
        json!({
            "ruleId": rule.name(),
            "level": level,
            "message": { "text": text },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": if path.is_absolute() { format!("file://{uri}") } else { uri } },
                "region": { "startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column },
            } }],
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "keyward", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{ "executionSuccessful": outcome.failures.is_empty() }],
            "columnKind": "unicodeCodePoints",
            "results": outcome.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
