//! The metrics of one complete audit.

use std::collections::{BTreeMap, HashMap};

use keyward_audit::report::{Family, Storm};
use keyward_audit::{Report, rules};
use keyward_core::Health;
use keyward_schema::Standing;

use crate::exposition::{Exposition, Labels};
use crate::labels::FamilyLabels;

const WINDOWS: [(&str, u64); 4] = [("1m", 60), ("10m", 600), ("1h", 3600), ("1d", 86_400)];

/// The families behind each set of labels.
type Series<'r> = BTreeMap<Labels<'r>, Vec<&'r Family>>;

/// The metrics of the `instances` that `report` was joined from. If there are several, each has a `source` label.
pub fn of_report(report: &Report, instances: &[Report], labels: &mut FamilyLabels) -> String {
    let mut out = Exposition::default();
    for instance in instances.iter().filter(|instance| instance.complete) {
        let name = instance.all_instances()[0].name.clone();
        let trend =
            report.history.iter().flat_map(|history| &history.instances).find(|trend| trend.series.name == name);
        out.source = (instances.len() > 1).then_some(name);
        of_instance(&mut out, instance, labels);
        let full_at = trend.and_then(|trend| trend.full_at_ms).map(|at_ms| at_ms as f64 / 1e3);
        out.single("memory_full_timestamp_seconds", "When used_memory meets maxmemory at the present rate.", full_at);
    }
    out.finish()
}

fn of_instance(out: &mut Exposition, report: &Report, labels: &mut FamilyLabels) {
    let (mut series, mut label_of) = (Series::new(), HashMap::new());
    for family in &report.families {
        let (label, owner) = (labels.of(family), family.owner.as_deref().unwrap_or_default());
        label_of.insert(&*family.name, label);
        series
            .entry(vec![("family", label), ("owner", owner), ("standing", standing(family))])
            .or_default()
            .push(family);
    }
    out.single(
        "data_timestamp_seconds",
        "When the keys were read, or the oldest dump was saved.",
        Some(report.now_ms as f64 / 1e3),
    );
    let share = report.sample.map_or(1.0, |sample| 1.0 / sample.weight().max(1.0));
    out.single("sample_ratio", "The share of keys read. Below 1, the figures are estimates.", Some(share));
    // An empty keyspace has no families, so only this tells it from a failed audit.
    out.single("keyspace_keys", "Keys in all.", Some(report.totals.keys as f64));
    families(out, &series);
    findings(out, report, &label_of);
    servers(out, report);
    let parts = report.server_memory.iter().flat_map(|account| account.parts.known());
    let parts = parts.map(|(part, bytes)| (vec![("part", part)], Some(bytes as f64)));
    out.metric("used_memory_part_bytes", "What the used_memory of all nodes is made of.", parts);
}

fn standing(family: &Family) -> &'static str {
    match family.standing {
        Standing::Declared => "declared",
        Standing::Legacy => "legacy",
        Standing::Retired => "retired",
        Standing::Foreign => "foreign",
        Standing::Unknown => "unknown",
        Standing::Inferred => "inferred",
    }
}

fn families(out: &mut Exposition, series: &Series<'_>) {
    let sums = |of: fn(&Family) -> Option<u64>| {
        series.iter().map(move |(labels, families)| {
            (labels.clone(), families.iter().map(|family| of(family).map(|value| value as f64)).sum())
        })
    };
    out.metric("keys", "Keys of a family.", sums(|family| Some(family.keys)));
    out.metric("memory_bytes", "Memory of a family's keys.", sums(|family| family.memory));
    out.metric("keys_without_ttl", "Keys of a family that never expire.", sums(|family| Some(family.no_ttl)));
    let expiring = series.iter().flat_map(|(labels, families)| {
        WINDOWS.map(|(window, seconds)| {
            let keys = families.iter().map(|family| expiring_within(family, seconds)).sum::<u64>();
            ([&labels[..], &[("within", window)]].concat(), Some(keys as f64))
        })
    });
    out.metric("keys_expiring", "Keys of a family that expire within this time of the audit.", expiring);
    let storms = |of: fn(&Storm) -> f64| {
        series.iter().map(move |(labels, families)| {
            (
                labels.clone(),
                families.iter().flat_map(|family| &family.storms).min_by_key(|storm| storm.start_ms).map(of),
            )
        })
    };
    out.metric(
        "expiry_storm_timestamp_seconds",
        "When a family's next expiry storm starts.",
        storms(|storm| storm.start_ms as f64 / 1e3),
    );
    out.metric("expiry_storm_keys", "Keys that expire in that storm.", storms(|storm| storm.keys as f64));
}

/// A bucket that the window cuts counts in proportion.
fn expiring_within(family: &Family, seconds: u64) -> u64 {
    let Some(time_left) = &family.time_left else { return 0 };
    let parts = time_left.buckets.iter().map(|bucket| {
        let from = (bucket.from_s * 1000).max(time_left.min_ms);
        let to = bucket.to_s.saturating_mul(1000).min(time_left.max_ms);
        let share = match seconds * 1000 {
            window if window >= to => 1.0,
            window if window <= from => 0.0,
            window => (window - from) as f64 / (to - from) as f64,
        };
        bucket.keys as f64 * share
    });
    parts.sum::<f64>().round() as u64
}

fn findings(out: &mut Exposition, report: &Report, label_of: &HashMap<&str, &str>) {
    let mut counts: BTreeMap<Labels<'_>, u64> = BTreeMap::new();
    for finding in &report.findings {
        let family = finding.family.as_deref().and_then(|name| label_of.get(name)).copied().unwrap_or_default();
        let owner = finding.owner.as_deref().unwrap_or_default();
        let labels =
            vec![("rule", &*finding.rule), ("severity", finding.severity.name()), ("family", family), ("owner", owner)];
        *counts.entry(labels).or_default() += finding.count;
    }
    let counts = counts.into_iter().map(|(labels, count)| (labels, Some(count as f64)));
    out.metric("finding_keys", "Keys that break a rule; for a rule about a server, its own count.", counts);
    let by_rule = rules::ALL.iter().map(|rule| {
        let found = report.findings.iter().filter(|finding| finding.rule == rule.name).count();
        let is_known = found > 0 || !report.not_checked.iter().any(|gap| gap.rule == rule.name);
        (vec![("rule", rule.name)], is_known.then_some(found as f64))
    });
    out.metric("findings", "Findings of a rule. Absent if the rule could not be checked.", by_rule);
}

fn servers(out: &mut Exposition, report: &Report) {
    // Two sources may be two databases of one server.
    let nodes: BTreeMap<_, _> =
        report.sources.iter().flat_map(|source| &source.nodes).map(|node| (&*node.node, node)).collect();
    let mut metric = |name, help, of: fn(&Health) -> Option<u64>| {
        out.metric(
            name,
            help,
            nodes.iter().map(|(&name, node)| (vec![("node", name)], of(node).map(|value| value as f64))),
        );
    };
    metric("server_used_memory_bytes", "The server's used_memory.", |node| node.used_memory);
    metric("server_max_memory_bytes", "The server's maxmemory, or 0 for no limit.", |node| node.max_memory);
    metric("server_fragmentation_bytes", "What the process holds beyond used_memory.", |node| node.fragmentation);
    metric("server_client_buffer_bytes", "The part of used_memory in the buffers of clients.", |node| {
        node.overhead.map(|overhead| overhead.clients)
    });
    metric("server_expired_keys_total", "Keys that have expired.", |node| node.expired_keys);
    metric("server_evicted_keys_total", "Keys evicted for want of memory.", |node| node.evicted_keys);
    metric("server_expiry_time_caps_total", "Times that the expiry cycle ran out of time.", |node| {
        node.expiry_time_caps
    });
    let stale = nodes
        .iter()
        .map(|(&name, node)| (vec![("node", name)], node.expired_stale_percent.map(|percent| percent / 100.0)));
    out.metric(
        "server_expired_stale_ratio",
        "The share of keys with a TTL that have expired but still hold memory.",
        stale,
    );
}
