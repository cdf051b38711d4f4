//! The result of checking a schema.

use keyward_core::text::safe;
use keyward_core::{Level, units};
use keyward_schema::{Diagnostic, Schema};
use serde_json::json;

/// Each diagnostic above the lines that it is about, and then their count. For a terminal.
pub fn text(schema: &Schema, diagnostics: &[Diagnostic]) -> String {
    let rendered: String = diagnostics.iter().map(|diagnostic| diagnostic.render(&schema.files) + "\n\n").collect();
    let [errors, warnings] = [Level::Error, Level::Warning].map(|level| {
        units::counted(diagnostics.iter().filter(|diagnostic| diagnostic.level == level).count() as u64, level.name())
    });
    let families = units::counted(schema.families.len() as u64, "family");
    format!("{rendered}{}: {families}, {errors}, {warnings}\n", safe(&schema.files[0].path))
}

/// The diagnostics as JSON, each with its file, line and column.
pub fn json(schema: &Schema, diagnostics: &[Diagnostic]) -> serde_json::Value {
    let findings = diagnostics.iter().map(|diagnostic| {
        let position = diagnostic.span.as_ref().map(|span| span.position(&schema.files));
        json!({
            "severity": diagnostic.level,
            "rule": diagnostic.rule,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "file": diagnostic.span.as_ref().map(|span| &schema.files[span.file].path),
            "line": position.map(|(line, _)| line),
            "column": position.map(|(_, column)| column),
        })
    });
    json!({ "format": 1, "families": schema.families.len(), "findings": findings.collect::<Vec<_>>() })
}
