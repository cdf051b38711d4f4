//! Saved reports: opening one, and holding a new report against it.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::report::{FORMAT, Family, Finding, Totals};

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it is not a report made by `keyward audit --format json`: {0}")]
    Invalid(#[from] serde_json::Error),
    #[error("it has format {0}, and this keyward reads format {FORMAT}; use a newer one")]
    Newer(u32),
}

#[derive(Debug, thiserror::Error)]
#[error("it is incomplete, so keys that it missed would count as new")]
pub struct IncompleteBaseline;

/// How a finding compares with the baseline's for the same rule and family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "status")]
pub enum Trend {
    New,
    Grown { count_before: u64 },
    Known { count_before: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub now_ms: i64,
    pub totals: Totals,
    /// The families whose keys or memory changed, new and vanished ones too. The most growth first.
    pub growth: Vec<Growth>,
    /// How many of its findings are gone.
    pub mended: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub family: String,
    pub keys: i64,
    pub memory: Option<i64>,
}

impl Finding {
    /// Whether it may fail a run: with a baseline, only a new or grown one does.
    pub fn is_news(&self) -> bool {
        !matches!(self.trend, Some(Trend::Known { .. }))
    }
}

impl Report {
    pub fn open(json: &[u8]) -> Result<Self, OpenError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        match serde_json::from_slice::<Version>(json)?.format {
            FORMAT => Ok(serde_json::from_slice(json)?),
            other => Err(OpenError::Newer(other)),
        }
    }

    /// Empty without a baseline.
    pub fn growth_by_family(&self) -> HashMap<&str, &Growth> {
        self.baseline.iter().flat_map(|baseline| &baseline.growth).map(|growth| (&*growth.family, growth)).collect()
    }

    pub fn compare_with(&mut self, old: &Self) -> Result<(), IncompleteBaseline> {
        if !old.complete {
            return Err(IncompleteBaseline);
        }
        let pairs = pair_up(&self.families, &old.families);
        let old_names: HashMap<&str, &str> =
            pairs.iter().filter_map(|&(new, old)| Some((&*new?.name, &*old?.name))).collect();
        let mut before: HashMap<_, Vec<&Finding>> = HashMap::default();
        for finding in old.findings.iter().rev() {
            before.entry((&*finding.rule, finding.family.as_deref())).or_default().push(finding);
        }
        let trends = self.findings.iter().map(|finding| {
            // A family that the baseline lacks has no old name, and no old findings.
            let family = finding.family.as_deref().map(|name| old_names.get(name).copied().unwrap_or_default());
            let Some(old) = before.get_mut(&(&*finding.rule, family)).and_then(Vec::pop) else { return Trend::New };
            // A sample has grown only if it is beyond chance.
            let least = finding.count_interval.map_or(finding.count, |interval| interval.low);
            match least > old.count_interval.map_or(old.count, |interval| interval.high)
                || finding.severity > old.severity
            {
                true => Trend::Grown { count_before: old.count },
                false => Trend::Known { count_before: old.count },
            }
        });
        let trends: Vec<Trend> = trends.collect();
        let mended = before.values().map(|left| left.len() as u64).sum();

        let mut growth: Vec<Growth> = pairs.into_iter().filter_map(|(new, old)| growth(new, old)).collect();
        growth.sort_by_key(|growth| std::cmp::Reverse((growth.memory, growth.keys)));
        self.findings.iter_mut().zip(trends).for_each(|(finding, trend)| finding.trend = Some(trend));
        self.findings.sort_by_key(|finding| !finding.is_news());
        self.baseline = Some(Baseline { now_ms: old.now_ms, totals: old.totals.clone(), growth, mended });
        Ok(())
    }
}

/// By pattern first, which survives the renaming of a family, and then by name, which survives a new pattern.
fn pair_up<'f>(new: &'f [Family], old: &'f [Family]) -> Vec<(Option<&'f Family>, Option<&'f Family>)> {
    let mut pairs: Vec<_> = new.iter().map(|family| (Some(family), None)).collect();
    let mut left: Vec<Option<&Family>> = old.iter().map(Some).collect();
    let identities: [fn(&Family) -> &str; 2] = [|family| &family.pattern, |family| &family.name];
    for identity in identities {
        let places: HashMap<&str, usize> = old.iter().map(identity).zip(0..).collect();
        for (family, (_, partner)) in new.iter().zip(&mut pairs).filter(|(_, (_, partner))| partner.is_none()) {
            *partner = places.get(identity(family)).and_then(|&place| left[place].take());
        }
    }
    pairs.extend(left.into_iter().flatten().map(|family| (None, Some(family))));
    pairs
}

fn growth(new: Option<&Family>, old: Option<&Family>) -> Option<Growth> {
    let [keys, old_keys] = [new, old].map(|family| family.map_or(0, |family| family.keys));
    let [memory, old_memory] = [new, old].map(|family| family.map_or(Some(0), |family| family.memory));
    let difference = |new: u64, old: u64| new.wrapping_sub(old) as i64;
    let memory = memory.zip(old_memory).map(|(new, old)| difference(new, old));
    let growth = Growth { family: new.or(old)?.name.clone(), keys: difference(keys, old_keys), memory };
    (growth.keys != 0 || memory.is_some_and(|memory| memory != 0)).then_some(growth)
}
