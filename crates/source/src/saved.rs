//! Reports that an earlier audit saved as JSON.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use keyward_audit::Report;

/// What a report calls a dump that was piped in.
pub const STANDARD_INPUT: &str = "standard input";

/// A dump never starts with a brace, or with a byte-order mark.
pub fn is_report(path: &Path) -> bool {
    let mut first = [0];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok()
        && matches!(first, [b'{' | 0xef])
}

/// Opens a report that any release saved.
pub fn open_report(path: &Path) -> Result<Report> {
    let open = || anyhow::Ok(Report::open(&fs::read(path)?)?);
    open().with_context(|| format!("can't read {}", path.display()))
}

/// Opens a report, and names its instance. That of a piped dump has no name of its own, so it takes the file's.
pub fn open_instance(path: &Path, name: Option<&str>) -> Result<Report> {
    let mut report = open_report(path)?;
    match name {
        Some(name) if !report.instances.is_empty() => {
            bail!("{} holds several instances, so it can't be named {name}", path.display())
        }
        Some(name) => report.name_instance(name),
        None if report.all_instances()[0].name == STANDARD_INPUT && report.instances.is_empty() => {
            report.name_instance(&path.with_extension("").display().to_string());
        }
        None => {}
    }
    Ok(report)
}
