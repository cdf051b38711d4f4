//! Saved reports: opening one, and holding a new report against it.

use foldhash::HashMap;
use keyward_core::Level;
use serde::{Deserialize, Serialize};

use crate::Report;
use crate::report::{FORMAT, Family, Finding, Interval, Totals};

/// A finding's count may rise by so many percent before it has grown. Keys come and go, and a gate must not flap.
const COUNT_TOLERANCE_PERCENT: u64 = 2;
/// The same for its memory, which also jumps when a hash table or a string's buffer doubles.
const MEMORY_TOLERANCE_PERCENT: u64 = 20;
/// So many more bytes are allowed on top of that, for findings of a few small keys.
const MEMORY_TOLERANCE_BYTES: u64 = 8 << 10;

/// Why a saved report can't be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// It is not JSON, or not a report.
    #[error("it is not a report made by `keyward audit --format json`: {0}")]
    Invalid(#[from] serde_json::Error),
    /// It has this format, which this release does not read.
    #[error("it has format {0}, and this keyward reads format {FORMAT}; use a newer one")]
    Newer(u32),
}

/// The error for a baseline that did not see every key.
#[derive(Debug, thiserror::Error)]
#[error("it is incomplete, so keys that it missed would count as new")]
pub struct IncompleteBaseline;

/// How a finding compares with the baseline's for the same rule and family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", tag = "status")]
pub enum Trend {
    /// The baseline did not have it.
    New,
    /// It is larger or graver than in the baseline, beyond the tolerance.
    Grown {
        /// Its count in the baseline.
        count_before: u64,
        /// Present if it has grown in memory, and not in count.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        memory_before: Option<u64>,
    },
    /// The baseline had it, and it has not grown.
    Known {
        /// Its count in the baseline.
        count_before: u64,
    },
}

/// How a report compares with an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// When the earlier report's keys were seen, in Unix milliseconds.
    pub now_ms: i64,
    /// The earlier report's totals.
    pub totals: Totals,
    /// The families whose keys or memory changed, new and vanished ones too. The most growth first.
    pub growth: Vec<Growth>,
    /// How many of its findings are gone.
    pub mended: u64,
}

/// How one family has changed since the baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// The family's name.
    pub family: String,
    /// How many more keys it has. Negative if it has shrunk.
    pub keys: i64,
    /// How many more bytes it takes, if both reports know.
    pub memory: Option<i64>,
}

impl Finding {
    /// Whether it may fail a run: with a baseline, only a new or grown one does.
    pub fn is_news(&self) -> bool {
        !matches!(self.trend, Some(Trend::Known { .. }))
    }
}

impl Report {
    /// Reads a report that was saved as JSON.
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

    /// Marks each finding as new, grown or known, and adds each family's growth since `old`.
    pub fn compare_with(&mut self, old: &Self) -> Result<(), IncompleteBaseline> {
        if !old.complete {
            return Err(IncompleteBaseline);
        }
        let pairs = pair_up(&self.families, &old.families);
        let old_names: HashMap<&str, &str> =
            pairs.iter().filter_map(|&(new, old)| Some((&*new?.name, &*old?.name))).collect();
        // Where no instance has kept its name, as with dumps that are named by date, only the sums can be compared.
        let by_instance = self.instances.iter().any(|new| old.instances.iter().any(|old| old.name == new.name));
        let mut before = extents(&old.findings, by_instance);
        let now = extents(&self.findings, by_instance);
        // A family that the baseline lacks has no old name, and no old findings.
        let old_subject = |finding| {
            let (rule, family, instance) = subject(finding, by_instance);
            (rule, family.map(|name| old_names.get(name).copied().unwrap_or_default()), instance)
        };
        let trend = |finding| {
            before.get(&old_subject(finding)).map_or(Trend::New, |old| now[&subject(finding, by_instance)].since(old))
        };
        let trends: Vec<Trend> = self.findings.iter().map(trend).collect();
        self.findings.iter().for_each(|finding| _ = before.remove(&old_subject(finding)));
        // What was not looked at is not known to be gone, or to have shrunk.
        let was_checked =
            |rule: &str| self.complete && self.sample.is_none() && self.not_checked.iter().all(|gap| gap.rule != rule);
        let mended = before.keys().filter(|(rule, ..)| was_checked(rule)).count() as u64;

        let mut growth: Vec<Growth> =
            pairs.into_iter().filter(|_| self.complete).filter_map(|(new, old)| growth(new, old)).collect();
        growth.sort_by_key(|growth| std::cmp::Reverse((growth.memory, growth.keys)));
        self.findings.iter_mut().zip(trends).for_each(|(finding, trend)| finding.trend = Some(trend));
        self.findings.sort_by_key(|finding| !finding.is_news());
        self.breakdown.iter_mut().filter(|_| self.complete).for_each(|breakdown| breakdown.compare_with(old));
        self.baseline = Some(Baseline { now_ms: old.now_ms, totals: old.totals.clone(), growth, mended });
        Ok(())
    }
}

/// A rule, and the family and instance that it fired on.
type Subject<'r> = (&'r str, Option<&'r str>, Option<&'r str>);

fn subject(finding: &Finding, by_instance: bool) -> Subject<'_> {
    (&finding.rule, finding.family.as_deref(), finding.instance.as_deref().filter(|_| by_instance))
}

/// How large the findings of one rule on one family are together. Bursts come and go, so they are not compared one by one.
struct Extent {
    severity: Level,
    count: u64,
    /// The least and the most that the count may really be.
    bounds: Interval,
    /// `None` if it is unknown, or a sample's estimate.
    memory: Option<u64>,
}

fn extents(findings: &[Finding], by_instance: bool) -> HashMap<Subject<'_>, Extent> {
    let mut extents: HashMap<_, Extent> = HashMap::default();
    for finding in findings {
        let empty =
            Extent { severity: finding.severity, count: 0, bounds: Interval { low: 0, high: 0 }, memory: Some(0) };
        let extent = extents.entry(subject(finding, by_instance)).or_insert(empty);
        // A sample has grown only if it is beyond chance. Many findings are tested every night, so that takes twice the
        // 95% margin.
        let Interval { low, high } =
            finding.count_interval.unwrap_or(Interval { low: finding.count, high: finding.count });
        let [low, high] = [low, high].map(|bound| bound.saturating_mul(2).saturating_sub(finding.count));
        let memory = finding.memory.filter(|_| finding.count_interval.is_none());
        *extent = Extent {
            severity: extent.severity.max(finding.severity),
            count: extent.count.saturating_add(finding.count),
            bounds: Interval {
                low: extent.bounds.low.saturating_add(low),
                high: extent.bounds.high.saturating_add(high),
            },
            memory: extent.memory.zip(memory).map(|(sum, more)| sum.saturating_add(more)),
        };
    }
    extents
}

impl Extent {
    fn since(&self, old: &Self) -> Trend {
        let tolerated = |before: u64, percent: u64| before.saturating_add(before.saturating_mul(percent) / 100);
        let is_more = self.bounds.low > tolerated(old.bounds.high, COUNT_TOLERANCE_PERCENT);
        let is_heavier = self.memory.zip(old.memory).is_some_and(|(now, before)| {
            now.saturating_sub(MEMORY_TOLERANCE_BYTES) > tolerated(before, MEMORY_TOLERANCE_PERCENT)
        });
        match is_more || is_heavier || self.severity > old.severity {
            true => {
                Trend::Grown { count_before: old.count, memory_before: old.memory.filter(|_| is_heavier && !is_more) }
            }
            false => Trend::Known { count_before: old.count },
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    /// The trend of so many keys with no TTL, of so many bytes each, against 1,000 keys of 100 bytes.
    fn trend(keys: u32, bytes: u64) -> Option<Trend> {
        let report = |keys, bytes| {
            let keys = (0..keys).map(|id| key(format!("shop:code:{id}")).with(|key| key.memory = Some(bytes)));
            audit("keys.code = {pattern = 'shop:code:{id}', ttl = '1m'}", keys).report
        };
        let mut new = report(keys, bytes);
        new.compare_with(&report(1000, 100)).unwrap();
        new.findings[0].trend
    }

    #[test]
    fn churn_is_tolerated_and_growth_in_keys_or_bytes_is_not() {
        assert_eq!(trend(1020, 110), Some(Trend::Known { count_before: 1000 }));
        assert_eq!(trend(1021, 100), Some(Trend::Grown { count_before: 1000, memory_before: None }));
        assert_eq!(trend(900, 200), Some(Trend::Grown { count_before: 1000, memory_before: Some(100_000) }));
    }
}
