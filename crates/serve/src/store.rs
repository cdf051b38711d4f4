//! What is published: the last complete audit, and how the audits since have fared.
//!
//! Everything is rendered when an audit ends, so that a request only copies it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use keyward_audit::Report;

use crate::exposition::Exposition;
use crate::labels::FamilyLabels;
use crate::metrics;

/// The latest audit and the state of the schedule, shared by the thread that audits and the HTTP server.
pub struct AuditStore {
    pub(crate) interval: Duration,
    labels: Mutex<FamilyLabels>,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    pub latest: Option<Arc<Rendered>>,
    /// Why the last audit failed, if it did.
    pub failure: Option<String>,
    is_running: bool,
    took: Option<Duration>,
    successes: u64,
    failures: u64,
}

impl State {
    fn end_audit(&mut self, failure: Option<String>, took: Duration) {
        self.successes += u64::from(failure.is_none());
        self.failures += u64::from(failure.is_some());
        (self.failure, self.is_running, self.took) = (failure, false, Some(took));
    }
}

pub(crate) struct Rendered {
    pub page: String,
    pub json: String,
    metrics: String,
    pub unix_seconds: f64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unix_seconds() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1e3
}

impl AuditStore {
    /// An empty store for audits that are this far apart.
    pub fn new(interval: Duration) -> Self {
        Self { interval, labels: Mutex::default(), state: Mutex::default() }
    }

    /// Notes that an audit is under way.
    pub fn begin_audit(&self) {
        lock(&self.state).is_running = true;
    }

    /// Only a complete report is published, since a part would read as lost keys.
    pub fn publish(&self, report: &Report, took: Duration) {
        assert!(report.complete, "an incomplete audit is a failed one");
        let mut json = Vec::new();
        keyward_view::json(report, &mut json).expect("a report is valid JSON");
        let json = String::from_utf8(json).expect("JSON is UTF-8");
        let metrics = metrics::of_report(report, &mut lock(&self.labels));
        let page = keyward_view::html::page(report);
        let latest = Arc::new(Rendered { page, json, metrics, unix_seconds: unix_seconds() });
        let mut state = lock(&self.state);
        state.end_audit(None, took);
        state.latest = Some(latest);
    }

    /// Notes that an audit failed. The last complete one stays published.
    pub fn fail(&self, cause: String, took: Duration) {
        lock(&self.state).end_audit(Some(cause), took);
    }

    pub(crate) fn state(&self) -> State {
        lock(&self.state).clone()
    }

    pub(crate) fn metrics(&self) -> String {
        let state = self.state();
        let flag = |is_set| f64::from(u8::from(is_set));
        let ended = state.latest.as_ref().map(|latest| latest.unix_seconds);
        let mut out = Exposition::default();
        out.single("audit_interval_seconds", "The time from one audit to the next.", Some(self.interval.as_secs_f64()));
        out.single("audit_running", "Whether an audit is under way.", Some(flag(state.is_running)));
        out.single(
            "audit_success",
            "Whether the last audit was complete.",
            state.took.map(|_| flag(state.failure.is_none())),
        );
        out.single(
            "audit_duration_seconds",
            "How long the last audit took.",
            state.took.map(|took| took.as_secs_f64()),
        );
        out.single("audit_last_success_timestamp_seconds", "When the last complete audit ended.", ended);
        let age = ended.map(|ended| ((unix_seconds() - ended).max(0.0) * 1e3).round() / 1e3);
        out.single("audit_age_seconds", "The time since the last complete audit, whose figures these are.", age);
        let results = [("success", state.successes), ("failure", state.failures)];
        out.metric(
            "audits_total",
            "Audits that have ended.",
            results.map(|(result, count)| (vec![("result", result)], Some(count as f64))),
        );
        out.0 + state.latest.as_ref().map_or("", |latest| &latest.metrics)
    }
}
