//! The data of the panels that only some pages have: instances, trends, the memory account and advice.

use std::collections::HashMap;

use keyward_advise::AdviceReport;
use keyward_audit::Report;
use keyward_audit::report::History;
use keyward_core::Level;
use serde_json::{Value, json};

use crate::{phrases, server_memory};

/// A row for each instance, with its trend if there is a history.
pub fn instances(report: &Report) -> Vec<Value> {
    let trends = report.history.iter().flat_map(|history| &history.instances);
    let trends: HashMap<&str, _> = trends.map(|trend| (&*trend.series.name, trend)).collect();
    let instances = report.all_instances();
    let rows = instances.iter().map(|instance| {
        let is_own = |name: &Option<String>| name.as_ref().is_none_or(|name| *name == instance.name);
        let failures = report
            .sources
            .iter()
            .filter(|source| is_own(&source.instance))
            .filter_map(|source| source.failure.as_deref());
        let errors =
            report.findings.iter().filter(|finding| finding.severity == Level::Error && is_own(&finding.instance));
        let trend = trends.get(&*instance.name);
        let limit = instance.max_memory.filter(|&bytes| bytes > 0);
        json!({
            "name": instance.name,
            "env": instance.env.as_deref().unwrap_or_default(),
            "now_ms": instance.now_ms,
            "failure": failures.collect::<Vec<_>>().join("; "),
            "totals": instance.totals,
            "errors": errors.count(),
            "fill": phrases::fill(instance).unwrap_or_default(),
            "fill_ratio": instance.used_memory.zip(limit).map(|(used, limit)| used as f64 / limit as f64),
            "full": trend.and_then(|trend| phrases::full(instance, trend)).unwrap_or_default(),
            "trend": trend,
        })
    });
    rows.collect()
}

/// The trends, but for those of the instances, which are in their rows.
pub fn history(history: &History) -> Value {
    let History { times_ms, total, owners, families, new, vanished, .. } = history;
    json!({ "times_ms": times_ms, "total": total, "owners": owners, "families": families, "new": new, "vanished": vanished })
}

/// What `used_memory` is made of, if the sources tell.
pub fn account(report: &Report) -> Option<Value> {
    let account = report.server_memory.as_ref()?;
    let has_several_nodes = report.sources.iter().flat_map(|source| &source.nodes).count() > 1;
    let clients = account.clients.iter().take(server_memory::SHOWN_CLIENTS);
    Some(json!({
        "usage": server_memory::usage(report, account),
        "parts": account.parts.known().collect::<Vec<_>>(),
        "other": if account.parts.tables.is_some() { "unexplained" } else { "the rest" },
        "clients": clients.map(|client| server_memory::client(client, has_several_nodes)).collect::<Vec<_>>(),
    }))
}

/// The changes that would free memory.
pub fn advice(report: &AdviceReport) -> Value {
    let entries = report.advice.iter().map(|advice| {
        json!({
            "kind": advice.kind,
            "family": advice.family.as_deref().unwrap_or_default(),
            "owner": advice.owner.as_deref().unwrap_or_default(),
            "saves": advice.saves,
            "in_total": advice.in_total,
            "how": advice.how,
            "command": advice.command.as_deref().unwrap_or_default(),
            "cost": advice.cost,
        })
    });
    let incomplete = (!report.complete).then(|| "This advice is incomplete: not every key was read.".to_owned());
    json!({
        "sources": report.sources.join(", "),
        "saves_together": report.saves_together,
        "entries": entries.collect::<Vec<_>>(),
        "remarks": incomplete.into_iter().chain(report.left_out.clone()).collect::<Vec<_>>(),
    })
}
