//! What a reading left out, for results that have no place of their own to say so.

use anyhow::{Result, bail};
use keyward_audit::report;

/// A warning for each of these rules that may have missed keys, because a source lacked some of its facts.
pub fn gap_warnings(sources: &[report::Source], rules: &[String]) -> Vec<String> {
    let gaps = sources.iter().flat_map(|source| &source.not_checked).filter(|gap| rules.contains(&gap.rule));
    gaps.map(|gap| format!("not checked: {} ({})", gap.rule, gap.reason)).collect()
}

/// For results that have no way to say that they are partial.
pub fn require_whole(sources: &[report::Source], consequence: &str) -> Result<()> {
    match sources.iter().find_map(|source| Some((&source.name, source.failure.as_ref()?))) {
        Some((name, cause)) => bail!("{consequence}: {name}: {cause}"),
        None => Ok(()),
    }
}
