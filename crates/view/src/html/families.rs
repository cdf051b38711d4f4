//! The families as the page's script needs them: as rows, as folders, and along a timeline.

use std::collections::HashMap;

use keyward_audit::Report;
use keyward_audit::report::{Family, Growth, Storm};
use keyward_core::units;
use serde_json::{Value, json};

use super::timeline::Timeline;
use crate::phrases;
use crate::tree::Folder;

/// The parts of the page's data that are about families.
pub struct Families {
    /// Those with keys, and then those that had keys only in the baseline.
    pub rows: Vec<Value>,
    /// The tree of folders, which refers to the rows by index.
    pub root: Value,
    /// The edges of the stretches that each row's expiries are counted in.
    pub edges: Vec<u64>,
}

/// The families of a report.
pub fn of(report: &Report) -> Families {
    let families: Vec<&Family> = report.families.iter().filter(|family| family.keys > 0).collect();
    let places: HashMap<&str, usize> = families.iter().map(|family| &*family.name).zip(0..).collect();
    let instances: HashMap<&str, usize> = report.instances.iter().map(|instance| &*instance.name).zip(0..).collect();
    let growth = report.growth_by_family();
    // A family with no entry has not changed, if that could be told.
    let compared = report.baseline.as_ref().filter(|_| report.complete);
    let timeline = Timeline::new(&families);
    let row = |family: &Family| {
        let (first, expiring) = timeline.counts(family);
        let unchanged = (compared.map(|_| 0), compared.and_then(|old| old.totals.memory.and(family.memory).map(|_| 0)));
        let (keys_growth, memory_growth) =
            growth.get(&*family.name).map_or(unchanged, |growth| (Some(growth.keys), growth.memory));
        let shares = family.instances.iter();
        let shares =
            shares.filter_map(|share| Some((instances.get(&*share.instance)?, share.keys, share.memory, share.no_ttl)));
        json!({
            "name": family.name,
            "pattern": family.pattern,
            "standing": family.standing,
            "owner": family.owner.as_deref().unwrap_or_default(),
            "types": phrases::types(family),
            "policy": family.ttl_policy.as_ref().map_or(String::new(), |policy| units::ttl_policy(policy, family.jitter_ms)),
            "policy_ms": family.ttl_policy.as_deref().and_then(longest_ttl_ms),
            "keys": family.keys,
            "memory": family.memory,
            "no_ttl": family.no_ttl,
            "intervals": family.intervals,
            "time_left": phrases::time_left(family),
            "median_ms": family.time_left.as_ref().map(|left| left.median_ms),
            "first": first,
            "expiring": expiring,
            "storms": family.storms.iter().map(|each| storm(report, family, each)).collect::<Vec<_>>(),
            "examples": family.examples,
            "written_at": family.written_at,
            "shares": shares.collect::<Vec<_>>(),
            "keys_growth": keys_growth,
            "memory_growth": memory_growth,
        })
    };
    let mut rows: Vec<Value> = families.iter().map(|family| row(family)).collect();
    let emptied: HashMap<&str, &Family> =
        report.families.iter().filter(|family| family.keys == 0).map(|family| (&*family.name, family)).collect();
    let gone = report
        .baseline
        .iter()
        .flat_map(|baseline| &baseline.growth)
        .filter(|growth| !places.contains_key(&*growth.family));
    rows.extend(gone.map(|growth| vanished(growth, emptied.get(&*growth.family).copied())));
    Families { rows, root: folder(&Folder::of(report, usize::MAX), report.separator, &places), edges: timeline.edges }
}

/// The row of a family that has lost all its keys. Unless it is still `declared`, only its name is known.
fn vanished(growth: &Growth, declared: Option<&Family>) -> Value {
    json!({
        "name": growth.family,
        "pattern": declared.map_or("", |family| &family.pattern),
        "standing": "vanished",
        "owner": declared.and_then(|family| family.owner.as_deref()).unwrap_or_default(),
        "types": "", "policy": "", "policy_ms": null, "time_left": "", "median_ms": null,
        "keys": 0, "memory": 0, "no_ttl": 0,
        "first": 0, "expiring": [], "storms": [], "examples": [], "written_at": [], "shares": [],
        "keys_growth": growth.keys,
        "memory_growth": growth.memory,
    })
}

/// What a TTL policy sorts by: the longest that it lets a key live. `None` for one that sets no limit.
fn longest_ttl_ms(policy: &str) -> Option<u64> {
    let ttl = units::parse_duration(if policy.starts_with("midnight") { "1d" } else { policy });
    ttl.ok().map(|ttl| ttl.as_millis() as u64)
}

fn storm(report: &Report, family: &Family, storm: &Storm) -> Value {
    let start = storm.start_ms.saturating_sub(report.now_ms).max(0) / 1000;
    // With no jitter declared, show what the usual advice would do: a fifth of the TTL.
    let spread = if family.jitter_ms > 0 { family.jitter_ms / 1000 } else { start as u64 / 5 };
    json!({ "start_ms": storm.start_ms, "start": start, "keys": storm.keys, "peak": storm.peak_per_second, "spread": spread.max(1) })
}

fn folder(node: &Folder, separator: char, places: &HashMap<&str, usize>) -> Value {
    let children = node.children.iter().map(|child| {
        let (name, child) = child.collapsed(separator);
        let mut value = folder(child, separator, places);
        value["name"] = name.into();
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
