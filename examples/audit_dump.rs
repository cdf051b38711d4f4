//! Audits a dump through the library: `cargo run --example audit_dump examples/mall/dump.rdb`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use keyward_core::units;

fn main() -> Result<()> {
    let dump = std::env::args_os().nth(1).context("name a dump")?;
    summarise(dump.as_ref(), &mut io::stdout())
}

/// Writes the dump's families, which are inferred since no schema is given, and its findings.
pub fn summarise(dump: &Path, out: &mut impl Write) -> Result<()> {
    let report = keyward_source::audit(&[dump], None)?;
    ensure!(report.complete, "not every key could be read");

    writeln!(out, "{} keys", report.totals.keys)?;
    for family in &report.families {
        let memory = family.memory.map_or("unknown".into(), units::size);
        writeln!(out, "{:>8} keys {memory:>10}  {}", family.keys, family.pattern)?;
    }
    for finding in &report.findings {
        let subject = finding.family.as_deref().unwrap_or("the server");
        writeln!(out, "{}[{}] {subject}: {}", finding.severity.name(), finding.rule, finding.message)?;
    }
    Ok(())
}
