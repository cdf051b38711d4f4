//! `infer --update`: adds what was inferred to the schema file itself.

use std::fs;
use std::iter::repeat;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use keyward_audit::rules;
use keyward_core::{Level, units};
use keyward_schema::{Checks, extend};

use crate::output::Output;
use crate::{Status, schema, tell};

/// Fails if the file can't be updated. Call it before the work, so that this costs no time.
pub fn require_writable(path: &Path) -> Result<()> {
    let metadata = fs::metadata(path).with_context(|| format!("can't read {}", path.display()))?;
    ensure!(metadata.is_file(), "can't update {}: it is not a regular file", path.display());
    ensure!(!metadata.permissions().readonly(), "can't update {}: it is read-only", path.display());
    Ok(())
}

/// Adds `addition`, the text of a schema, to the file. It is replaced whole, and only if something was added.
pub fn apply(path: &Path, addition: &str) -> Result<Status> {
    let name = path.display();
    // Read again, so that edits made during a long scan are kept.
    let text = fs::read_to_string(path).with_context(|| format!("can't read {name}"))?;
    let checks = Checks {
        rule_names: &schema::rule_names(),
        rules: rules::check_schema,
        house_style: |schema| keyward_infer::house_style(schema, repeat(1)),
    };
    let extended = extend(path, &text, addition, checks).map_err(|cause| anyhow!("{name} was not changed: {cause}"))?;
    let families = extended.families.iter().map(|family| format!("  keys.{family}\n"));
    let added: String = extended.presets.iter().map(|preset| format!("  use {preset}\n")).chain(families).collect();
    let summary = if added.is_empty() {
        format!("Nothing was added to {name}.\n")
    } else {
        Output::in_place(path)?.finish_with(extended.text.as_bytes())?;
        let counts = [(extended.families.len(), "family"), (extended.presets.len(), "preset")];
        let counts =
            counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| units::counted(count as u64, noun));
        format!("Added {} to {name}:\n{added}", Vec::from_iter(counts).join(" and "))
    };
    Output::Standard.finish_with_text(&summary)?;
    for (family, reason) in &extended.left_out {
        tell(Level::Warning, &format!("`{family}` was left out: {reason}"));
    }
    if extended.left_out.is_empty() {
        return Ok(Status::Clean);
    }
    tell(Level::Note, "to see what was left out and add it by hand, run this with --schema FILE and without --update");
    Ok(Status::Findings)
}
