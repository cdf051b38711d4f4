//! What the page's script is given. `script/types.d.ts` describes it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keyward_advise::AdviceReport;
use keyward_audit::report::{Finding, Interval};
use keyward_audit::{Report, rules};
use keyward_core::text::safe;
use keyward_core::{Level, units};
use serde_json::{Value, json};

use super::{families, panels};
use crate::phrases;

/// More would make the page heavy. Errors are never left out, however many there are.
const MAX_FINDINGS: usize = 4000;

/// All that the page draws.
pub fn of(report: &Report, advice: Option<&AdviceReport>) -> Value {
    let (findings, left_out) = findings(report);
    let biggest = report.biggest.iter().map(|key| {
        json!({
            "key": key.key,
            "db": key.db,
            "family": text(&key.family),
            "instance": text(&key.instance),
            "type": key.value_type,
            "len": key.len,
            "memory": key.memory,
        })
    });
    let verdict = report.findings.is_empty().then(|| phrases::verdict(report));
    let fired = rules::ALL.iter().filter(|rule| report.findings.iter().any(|finding| finding.rule == rule.name));
    let families = families::of(report);
    let mut data = json!({
        "origin": format!("{} · {}", phrases::source_name(report), phrases::circumstances(report)),
        "now_ms": report.now_ms,
        "separator": report.separator,
        "is_sample": report.sample.is_some(),
        "has_baseline": report.baseline.is_some(),
        "totals": report.totals,
        "banners": banners(report),
        "figures": figures(report),
        "remarks": verdict.into_iter().chain(left_out).chain(phrases::not_checked(report)).collect::<Vec<_>>(),
        "help": fired.map(|rule| (rule.name, rule.help)).collect::<BTreeMap<_, _>>(),
        "edges": families.edges,
        "breakdowns": breakdowns(report),
        "biggest": biggest.collect::<Vec<_>>(),
        "history_summary": report.history.as_ref().map(phrases::since_history).unwrap_or_default(),
        "account": panels::account(report),
        "advice": advice.map(panels::advice),
    });
    // The macro would copy these, which are most of the data.
    data["findings"] = findings.into();
    data["families"] = families.rows.into();
    data["root"] = families.root;
    data["instances"] = panels::instances(report).into();
    data["history"] = report.history.as_ref().map(panels::history).into();
    make_printable(&mut data);
    data
}

fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// Escapes control characters and the like in every string, so that no field can be forgotten.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = safe(text),
        Value::Array(values) => values.iter_mut().for_each(make_printable),
        Value::Object(fields) => fields.values_mut().for_each(make_printable),
        _ => {}
    }
}

/// The gravest first, since only the first few are shown at once.
fn banners(report: &Report) -> Vec<(Level, String)> {
    let since = phrases::since_baseline(report).map(|text| (Level::Note, text));
    let unknown = (report.baseline.is_some() && !report.complete)
        .then(|| (Level::Note, "Growth since the baseline is unknown, because this audit is incomplete.".into()));
    let caveats = phrases::caveats(report).into_iter().map(|(level, label, text)| (level, format!("{label}: {text}")));
    let filling_up = phrases::filling_up(report).into_iter().map(|text| (Level::Warning, text));
    let mut banners: Vec<_> = since.into_iter().chain(unknown).chain(caveats).chain(filling_up).collect();
    banners.sort_by_key(|(level, _)| Reverse(*level));
    banners
}

/// The findings in the report's order, and a sentence on any that are left out.
fn findings(report: &Report) -> (Vec<Value>, Option<String>) {
    let mut gravest_first: Vec<(usize, &Finding)> = report.findings.iter().enumerate().collect();
    gravest_first.sort_by_key(|(_, finding)| Reverse(finding.severity));
    let errors = gravest_first.partition_point(|(_, finding)| finding.severity == Level::Error);
    let rest = gravest_first.split_off(errors.max(MAX_FINDINGS).min(gravest_first.len()));
    let counts = rest.chunk_by(|(_, a), (_, b)| a.severity == b.severity);
    let counts: Vec<_> = counts
        .map(|alike| units::counted(alike.len() as u64, &format!("more {}", alike[0].1.severity.name())))
        .collect();
    gravest_first.sort_by_key(|(index, _)| *index);
    let rows = gravest_first.into_iter().map(|(_, finding)| {
        json!({
            "rule": finding.rule,
            "severity": finding.severity,
            "family": text(&finding.family),
            "owner": text(&finding.owner),
            "instance": text(&finding.instance),
            "status": phrases::trend(finding).unwrap_or_default(),
            "headline": phrases::headline(finding),
            "examples": finding.examples,
            "remedy": finding.remedy,
            "command": text(&finding.command),
        })
    });
    (rows.collect(), (!counts.is_empty()).then(|| format!("The JSON report has {}.", counts.join(" and "))))
}

/// The cards at the top: a label, a figure and a remark each.
fn figures(report: &Report) -> [(&'static str, String, String); 4] {
    let (totals, intervals) = (&report.totals, report.totals.intervals);
    let counts: Vec<_> = phrases::finding_counts(report).map(|(_, text)| text).collect();
    let (gravest, others) =
        counts.split_first().map_or(("None".into(), String::new()), |(first, rest)| (first.clone(), rest.join(", ")));
    let sampled = |interval: Option<Interval>, show| {
        interval.map(|interval| format!("{}, by the sample", phrases::range(interval, show)))
    };
    let basis = match report.sample {
        Some(_) => "estimated from a sample",
        None if phrases::is_estimate(report) => "estimated from the dump",
        None => "as the server counts it",
    };
    let memory_remark = sampled(intervals.and_then(|intervals| intervals.memory), units::size).unwrap_or(basis.into());
    let no_ttl_remark = sampled(intervals.map(|intervals| intervals.no_ttl), units::count);
    let families = report.families.iter().filter(|family| family.keys > 0).count() as u64;
    [
        ("Keys", units::count(totals.keys), format!("in {}", units::counted(families, "family"))),
        match totals.memory {
            Some(bytes) => ("Memory", units::size(bytes), memory_remark),
            None => ("Memory", "Unknown".into(), "the source does not tell it".into()),
        },
        (
            "Never expire",
            phrases::percent(totals.no_ttl, totals.keys),
            no_ttl_remark.unwrap_or_else(|| units::counted(totals.no_ttl, "key")),
        ),
        ("Findings", gravest, others),
    ]
}

/// By owner if there are owners, and what `--by` asked for.
fn breakdowns(report: &Report) -> Vec<Value> {
    let asked_for = report.breakdown.clone();
    let has_owners = report.families.iter().any(|family| family.owner.is_some());
    let by_owner =
        (has_owners && asked_for.as_ref().is_none_or(|breakdown| breakdown.by != "owner")).then(|| report.by_owner());
    let all = by_owner.into_iter().chain(asked_for).map(|breakdown| {
        let notes = [
            report.sample.map(|_| "These are estimates from the sample; each family's margin is above."),
            (!breakdown.exact).then_some("There are too many values to track them all, so (others) may hide a large one."),
        ];
        json!({ "by": breakdown.by, "rows": breakdown.rows, "note": notes.into_iter().flatten().collect::<Vec<_>>().join(" ") })
    });
    all.collect()
}
