//! What the page's script is given. `script/types.d.ts` describes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keyward_audit::report::{BreakdownRow, Family, Storm};
use keyward_audit::{Report, rules};
use keyward_core::text::safe;
use keyward_core::{Level, units};
use serde_json::{Value, json};

use crate::phrases;
use crate::tree::Folder;

/// Nobody reads more, and they would make the page heavy.
const MAX_FINDINGS: usize = 500;

pub fn of(report: &Report) -> Value {
    let families: Vec<&Family> = report.families.iter().filter(|family| family.keys > 0).collect();
    let places: HashMap<&str, usize> = families.iter().map(|family| &*family.name).zip(0..).collect();
    let growth = report.growth_by_family();
    let timeline = Timeline::new(&families);
    let family_rows = families.iter().map(|family| {
        let (first, expiring) = timeline.counts(family);
        json!({
            "name": safe(&family.name),
            "pattern": safe(&family.pattern),
            "standing": family.standing,
            "owner": safe(family.owner.as_deref().unwrap_or_default()),
            "types": safe(&phrases::types(family)),
            "policy": family.ttl_policy.as_ref().map_or(String::new(), |policy| safe(&units::ttl_policy(policy, family.jitter_ms))),
            "keys": family.keys,
            "memory": family.memory,
            "no_ttl": family.no_ttl,
            "first": first,
            "expiring": expiring,
            "storms": family.storms.iter().take(10).map(|each| storm(report, family, each)).collect::<Vec<_>>(),
            "growth": report.baseline.as_ref().map(|_| growth.get(&*family.name).map_or(0, |growth| growth.keys)),
        })
    });
    let findings = report.findings.iter().take(MAX_FINDINGS).map(|finding| {
        json!({
            "rule": safe(&finding.rule),
            "severity": finding.severity,
            "status": phrases::trend(finding).unwrap_or_default(),
            "headline": safe(&phrases::headline(finding)),
            "examples": finding.examples.iter().map(|name| safe(name)).collect::<Vec<_>>(),
            "remedy": safe(&finding.remedy),
            "command": safe(finding.command.as_deref().unwrap_or_default()),
        })
    });
    let biggest = report.biggest.iter().map(|key| {
        let family = safe(key.family.as_deref().unwrap_or_default());
        json!({ "key": safe(&key.key), "family": family, "type": safe(&key.value_type), "len": key.len, "memory": key.memory })
    });
    let caveats =
        phrases::caveats(report).into_iter().map(|(level, label, text)| (level, safe(&format!("{label}: {text}"))));
    let fired = rules::ALL.iter().filter(|rule| report.findings.iter().any(|finding| finding.rule == rule.name));
    json!({
        "origin": safe(&format!("{} · {}", phrases::source_name(report), phrases::circumstances(report))),
        "now_ms": report.now_ms,
        "separator": report.separator,
        "banners": caveats.chain(phrases::since_baseline(report).map(|text| (Level::Note, text))).collect::<Vec<_>>(),
        "figures": figures(report, families.len() as u64),
        "findings": findings.collect::<Vec<_>>(),
        "remarks": remarks(report),
        "help": fired.map(|rule| (rule.name, rule.help)).collect::<BTreeMap<_, _>>(),
        "families": family_rows.collect::<Vec<_>>(),
        "edges": timeline.edges,
        "root": folder(&Folder::of(report, usize::MAX), report.separator, &places),
        "breakdowns": breakdowns(report),
        "biggest": biggest.collect::<Vec<_>>(),
    })
}

fn figures(report: &Report, families: u64) -> [(&'static str, String, String); 4] {
    let totals = &report.totals;
    let counts: Vec<_> = phrases::finding_counts(report).map(|(_, text)| text).collect();
    let (gravest, others) =
        counts.split_first().map_or(("None".into(), String::new()), |(first, rest)| (first.clone(), rest.join(", ")));
    let basis = if phrases::is_estimate(report) { "estimated from the dump" } else { "as the server counts it" };
    [
        ("Keys", units::count(totals.keys), format!("in {}", units::counted(families, "family"))),
        totals
            .memory
            .map_or(("Memory", "Unknown".into(), String::new()), |bytes| ("Memory", units::size(bytes), basis.into())),
        ("Never expire", phrases::percent(totals.no_ttl, totals.keys), units::counted(totals.no_ttl, "key")),
        ("Findings", gravest, others),
    ]
}

fn remarks(report: &Report) -> Vec<String> {
    let mut remarks = Vec::from_iter(report.findings.is_empty().then(|| phrases::verdict(report)));
    let left_out = report.findings.len().saturating_sub(MAX_FINDINGS) as u64;
    remarks
        .extend((left_out > 0).then(|| format!("The JSON report has {}.", units::counted(left_out, "lesser finding"))));
    remarks.extend(phrases::not_checked(report).map(|text| safe(&text)));
    remarks
}

fn storm(report: &Report, family: &Family, storm: &Storm) -> Value {
    let start = storm.start_ms.saturating_sub(report.now_ms).max(0) / 1000;
    // With no jitter declared, show what the usual advice would do: a fifth of the TTL.
    let spread = if family.jitter_ms > 0 { family.jitter_ms / 1000 } else { start as u64 / 5 };
    json!({ "start": start, "keys": storm.keys, "peak": storm.peak_per_second, "spread": spread.max(1) })
}

fn folder(node: &Folder, separator: char, places: &HashMap<&str, usize>) -> Value {
    let children = node.children.iter().map(|child| {
        let (name, child) = child.collapsed(separator);
        let mut value = folder(child, separator, places);
        value["name"] = safe(&name).into();
        value
    });
    json!({
        "name": "",
        "keys": node.keys,
        "memory": node.memory,
        "no_ttl": node.no_ttl,
        "families": node.families.iter().map(|name| places[&**name]).collect::<Vec<_>>(),
        "children": children.collect::<Vec<_>>(),
    })
}

fn breakdowns(report: &Report) -> Vec<(String, Vec<BreakdownRow>)> {
    let has_owners = report.families.iter().any(|family| family.owner.is_some());
    let asked_for = report.breakdown.clone().filter(|breakdown| breakdown.by != "owner");
    let printable = |row: BreakdownRow| BreakdownRow { value: safe(&row.value), ..row };
    let all = has_owners.then(|| report.by_owner()).into_iter().chain(asked_for);
    all.map(|breakdown| (safe(&breakdown.by), breakdown.rows.into_iter().map(printable).collect())).collect()
}

/// The stretches of time that all families' expiries are counted in. The more families, the wider they are.
struct Timeline {
    edges: Vec<u64>,
}

impl Timeline {
    fn new(families: &[&Family]) -> Self {
        let significant_bits = if families.len() <= 300 { 4 } else { 2 };
        let step = |seconds: u64| 1 << (u64::BITS - seconds.leading_zeros()).saturating_sub(significant_bits);
        let buckets = families.iter().flat_map(|family| &family.time_left).flat_map(|left| &left.buckets);
        let edges = buckets.flat_map(|bucket| {
            let start = bucket.from_s - bucket.from_s % step(bucket.from_s);
            [start, start.saturating_add(step(start))]
        });
        Self { edges: edges.chain([0]).collect::<BTreeSet<u64>>().into_iter().collect() }
    }

    /// The family's first stretch, and its keys in each from there on.
    fn counts(&self, family: &Family) -> (usize, Vec<u64>) {
        let mut counts: BTreeMap<usize, u64> = BTreeMap::new();
        for bucket in family.time_left.iter().flat_map(|left| &left.buckets) {
            *counts.entry(self.edges.partition_point(|&edge| edge <= bucket.from_s) - 1).or_default() += bucket.keys;
        }
        let Some((&first, &last)) = counts.keys().next().zip(counts.keys().last()) else { return (0, Vec::new()) };
        (first, (first..=last).map(|stretch| counts.get(&stretch).copied().unwrap_or(0)).collect())
    }
}
