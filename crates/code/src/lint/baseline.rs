//! The findings of an earlier lint, which a gate lets pass so that old code can turn it on.

use foldhash::HashMap;
use serde::Deserialize;

use super::rule::Finding;

/// The version of the JSON that `lint --format json` writes.
pub const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Saved {
    format: u32,
    /// Only its presence matters: it tells this from an audit's report.
    #[serde(rename = "unresolved")]
    _unresolved: serde::de::IgnoredAny,
    findings: Vec<Known>,
}

/// What tells a finding again, whatever line it has moved to.
#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Known {
    rule: String,
    path: String,
    subject: String,
}

/// How often each finding occurred in a saved lint.
#[derive(Default)]
pub struct Baseline(HashMap<Known, usize>);

impl Baseline {
    /// Reads what `lint --format json` wrote.
    pub fn parse(json: &str) -> Result<Self, String> {
        let saved: Saved = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|cause| format!("it is not what `keyward lint --format json` writes: {cause}"))?;
        if saved.format > FORMAT {
            return Err(format!("it has format {}, which needs a newer keyward", saved.format));
        }
        let mut baseline = Self::default();
        saved.findings.into_iter().for_each(|known| *baseline.0.entry(known).or_default() += 1);
        Ok(baseline)
    }

    /// Whether the finding was there before. Each saved finding excuses one, so that a copy of old code is new.
    pub(super) fn excuses(&mut self, finding: &Finding) -> bool {
        let known = Known {
            rule: finding.rule.name.into(),
            path: finding.place.path.to_string(),
            subject: finding.subject.clone(),
        };
        self.0.get_mut(&known).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }
}
