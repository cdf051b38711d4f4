//! The lint's findings as text, JSON, SARIF and GitHub annotations.

use keyward_code::lint::{FORMAT, Finding, Lint, RULES};
use keyward_code::{Place, Region, Template, Ttl};
use keyward_core::text::safe;
use keyward_core::{Level, units};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::text::{BOLD, DIM, style_of, styled};

/// The findings, and how much of the code was seen, with ANSI styles.
pub fn text(lint: &Lint, lists_unresolved: bool) -> String {
    let at = |Place { path, region }: &Place| styled(BOLD, &format!("{path}:{}:{}", region.line, region.column));
    let finding = |Finding { place, rule, level, message, help, .. }: &Finding| {
        let title = styled(style_of(*level), &format!("{}[{}]", level.name(), rule.name));
        format!("{}: {title}: {}\n  {} {}\n", at(place), safe(message), styled(DIM, "help:"), safe(help))
    };
    let (analysis, mut text) = (&lint.analysis, lint.findings.iter().map(finding).collect::<String>());
    if lists_unresolved {
        text.extend(
            analysis.unresolved.iter().map(|call| format!("{}: unresolved: {}\n", at(&call.place), safe(&call.why))),
        );
        text.extend(
            analysis
                .partly_read
                .iter()
                .map(|path| format!("{}: a part of it could not be parsed\n", styled(BOLD, path))),
        );
    }
    let counted = |count: usize, noun| units::counted(count as u64, noun);
    let shapes: std::collections::BTreeSet<_> = analysis.uses.iter().map(|usage| &usage.pattern.shape).collect();
    let gaps = [
        (analysis.unresolved.len(), "Redis call", "with an unknown key"),
        (analysis.partly_read.len(), "file", "read only in part"),
        (analysis.generated as usize, "generated file", "skipped"),
    ];
    let mut seen = format!("Found {} of {}", counted(analysis.uses.len(), "use"), counted(shapes.len(), "key pattern"));
    seen.extend(
        gaps.iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, how)| format!("; {} {how}", counted(*count, noun))),
    );
    let is_hidden = !lists_unresolved && gaps[..2].iter().any(|(count, ..)| *count > 0);
    seen += if is_hidden { " (--unresolved lists them)." } else { "." };
    let known =
        if lint.known.is_empty() { String::new() } else { format!(", besides {} in the baseline", lint.known.len()) };
    let (findings, files) = (counted(lint.findings.len(), "finding"), units::counted(analysis.files, "file"));
    format!("{text}{}{}\n{findings} in {files}{known}\n", if text.is_empty() { "" } else { "\n" }, styled(DIM, &seen))
}

#[derive(Serialize)]
struct Document<'a> {
    format: u32,
    complete: bool,
    files: u64,
    generated: u64,
    partly_read: &'a [String],
    uses: Vec<UseRow<'a>>,
    unresolved: Vec<Value>,
    findings: Vec<FindingRow<'a>>,
}

#[derive(Serialize)]
struct UseRow<'a> {
    pattern: &'a Template,
    #[serde(rename = "type")]
    value_type: Option<&'a str>,
    access: &'static str,
    expires: bool,
    ttl_seconds: Value,
    jitter_seconds: Value,
    path: &'a str,
    line: usize,
}

#[derive(Serialize)]
struct FindingRow<'a> {
    rule: &'static str,
    level: Level,
    path: &'a str,
    #[serde(flatten)]
    region: Region,
    subject: &'a str,
    message: &'a str,
    help: &'a str,
    known: bool,
}

/// Every use, unresolved call and finding. The findings of the baseline are there too, so that it can be the next one.
pub fn json(lint: &Lint) -> impl Serialize {
    let analysis = &lint.analysis;
    let number = |seconds: f64| if seconds.fract() == 0.0 { json!(seconds as u64) } else { json!(seconds) };
    let uses = analysis.uses.iter().map(|usage| {
        let (ttl_seconds, jitter_seconds) = match usage.ttl {
            Ttl::Seconds { seconds, jitter } => (number(seconds), number(jitter)),
            Ttl::None | Ttl::Computed => (Value::Null, Value::Null),
        };
        let (pattern, value_type, access) = (&usage.pattern, usage.value_type.as_deref(), usage.access().name());
        let (path, line) = (&*usage.place.path, usage.place.region.line);
        UseRow { pattern, value_type, access, expires: usage.ttl != Ttl::None, ttl_seconds, jitter_seconds, path, line }
    });
    let findings = [(&lint.findings, false), (&lint.known, true)].into_iter().flat_map(|(findings, known)| {
        findings.iter().map(move |Finding { rule, level, place, subject, message, help, .. }| FindingRow {
            rule: rule.name,
            level: *level,
            path: &place.path,
            region: place.region,
            subject,
            message,
            help,
            known,
        })
    });
    let unresolved = analysis
        .unresolved
        .iter()
        .map(|it| json!({ "path": &*it.place.path, "line": it.place.region.line, "why": it.why }));
    Document {
        format: FORMAT,
        complete: analysis.failures.is_empty(),
        files: analysis.files,
        generated: analysis.generated,
        partly_read: &analysis.partly_read,
        uses: uses.collect(),
        unresolved: unresolved.collect(),
        findings: findings.collect(),
    }
}

/// The findings as annotations for GitHub Actions.
pub fn github(lint: &Lint) -> String {
    let data = |text: &str| safe(text).replace('%', "%25");
    let line = |finding: &Finding| {
        let Finding { place: Place { path, region }, rule, level, message, help, .. } = finding;
        let level = if *level == Level::Note { "notice" } else { level.name() };
        let file = data(path).replace(':', "%3A").replace(',', "%2C");
        let place = format!(
            "line={},endLine={},col={},endColumn={}",
            region.line, region.end_line, region.column, region.end_column
        );
        format!("::{level} file={file},{place},title={}::{}%0A{}\n", rule.name, data(message), data(help))
    };
    lint.findings.iter().map(line).collect()
}

/// Escapes a message. SARIF reads braces as a placeholder, square brackets as a link, and a backslash as an escape.
fn sarif_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

/// The findings as a SARIF 2.1.0 log.
pub fn sarif(lint: &Lint) -> Value {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let rules = RULES.map(|rule| {
        json!({ "id": rule.name, "shortDescription": { "text": rule.summary }, "defaultConfiguration": { "level": rule.level } })
    });
    let result = |finding: &Finding| {
        let Finding { place: Place { path, region }, rule, level, message, help, .. } = finding;
        let uri = utf8_percent_encode(path, RESERVED).to_string();
        let text = sarif_text(&format!("{message}: {help}"));
        json!({
            "ruleId": rule.name,
            "level": level,
            "message": { "text": text },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": if std::path::Path::new(&**path).is_absolute() { format!("file://{uri}") } else { uri } },
                "region": { "startLine": region.line, "startColumn": region.column, "endLine": region.end_line, "endColumn": region.end_column },
            } }],
        })
    };
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "keyward", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{ "executionSuccessful": lint.analysis.failures.is_empty() }],
            "columnKind": "unicodeCodePoints",
            "results": lint.findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}
