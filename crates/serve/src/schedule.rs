//! Audits again and again, and tries sooner after a failure.

use std::time::{Duration, Instant};

use anyhow::Result;
use keyward_audit::{Options, Report};
use keyward_core::{Level, without_passwords};
use keyward_source::{Fleet, HistoryFolder, failures, join};

use crate::AuditStore;

/// After a failure the next try comes this soon, and then twice as late each time, up to the interval.
const FIRST_RETRY: Duration = Duration::from_secs(15);

/// Publishes an audit after each of the store's intervals, until the fleet is interrupted. `tell` hears of failures.
///
/// Between intervals only the instances that failed are tried again, so one dead host puts no more load on the rest.
pub fn keep_auditing(
    fleet: &mut Fleet,
    options: &Options,
    history: Option<&HistoryFolder>,
    store: &AuditStore,
    tell: impl Fn(Level, &str),
) {
    let interrupt = fleet.interrupt().clone();
    let mut reports = vec![Report::default(); fleet.size()];
    let (mut retry, mut next_round) = (None::<Duration>, Instant::now());
    loop {
        store.begin_audit();
        let start = Instant::now();
        // If every instance was read, any failure was in joining them, which only a whole round can mend.
        let is_round = start >= next_round || reports.iter().all(|report| report.complete);
        let due: Vec<usize> = (0..reports.len()).filter(|&index| is_round || !reports[index].complete).collect();
        fleet.find_dumps_again();
        for (&index, report) in due.iter().zip(fleet.audit_each(&due, options)) {
            reports[index] = without_partial_figures(report);
        }
        if interrupt.check().is_err() {
            return;
        }
        let has_news = due.iter().any(|&index| reports[index].complete);
        let mut failure =
            Some(reports.iter().flat_map(|report| failures(&report.sources)).collect::<Vec<_>>().join("; "));
        failure.take_if(|causes| causes.is_empty());
        let joined = has_news.then(|| joined(&reports)).transpose().unwrap_or_else(|error| {
            failure = Some(without_passwords(&format!("{error:#}")));
            None
        });
        let report = joined.map(|mut report| {
            let kept =
                history.iter().try_for_each(|history| history.add_trends(&mut report).and(history.save(&report)));
            kept.unwrap_or_else(|error| tell(Level::Warning, &format!("{error:#}")));
            report
        });
        match &failure {
            Some(cause) => tell(Level::Warning, &format!("the audit failed: {cause}")),
            None if retry.is_some() => tell(Level::Note, "audits work again"),
            None => {}
        }
        retry = failure.as_ref().map(|_| retry.map_or(FIRST_RETRY, |last| last * 2).min(store.interval));
        store.end_audit(report.as_ref(), &reports, failure, start.elapsed());
        if due.len() == reports.len() {
            next_round = Instant::now() + store.interval;
        }
        let until_round = next_round.saturating_duration_since(Instant::now());
        if interrupt.sleep(retry.map_or(until_round, |retry| retry.min(until_round))).is_err() {
            return;
        }
    }
}

/// The figures of an instance that was read only in part would look like lost keys.
fn without_partial_figures(report: Report) -> Report {
    if report.complete {
        return report;
    }
    let name = report.all_instances()[0].name.clone();
    let causes = failures(&report.sources).collect::<Vec<_>>().join("; ");
    let cause = without_passwords(causes.strip_prefix(&format!("{name}: ")).unwrap_or(&causes));
    Report::of_dead_instance(name, report.env, cause, report.now_ms)
}

fn joined(reports: &[Report]) -> Result<Report> {
    if let [only] = reports { Ok(only.clone()) } else { join(reports.iter().cloned()) }
}
