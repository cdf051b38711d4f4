//! What is published: the last audit that had figures, and how the audits since have fared.
//!
//! Everything is rendered when an audit ends, so that a request only copies it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use keyward_audit::Report;
use keyward_core::text::safe;
use keyward_view::html;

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
    /// For a fleet: each instance, and whether its last audit was complete.
    instances: Vec<(String, bool)>,
    is_running: bool,
    took: Option<Duration>,
    successes: u64,
    failures: u64,
}

pub(crate) struct Rendered {
    /// What the page draws, as JSON.
    pub page_data: String,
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

    /// Records how an audit ended. `report` replaces the published one, if there are new figures; it was joined from
    /// `parts`.
    pub(crate) fn end_audit(&self, report: Option<&Report>, parts: &[Report], failure: Option<String>, took: Duration) {
        let instances = parts.iter().filter(|_| parts.len() > 1);
        let instances = instances.map(|part| (part.all_instances()[0].name.clone(), part.complete)).collect();
        let latest = report.map(|report| {
            let mut json = Vec::new();
            keyward_view::json(report, &mut json).expect("a report is valid JSON");
            Arc::new(Rendered {
                json: String::from_utf8(json).expect("JSON is UTF-8"),
                metrics: metrics::of_report(report, parts, &mut lock(&self.labels)),
                page_data: html::page_data(report, None),
                unix_seconds: unix_seconds(),
            })
        });
        let mut state = lock(&self.state);
        state.successes += u64::from(failure.is_none());
        state.failures += u64::from(failure.is_some());
        state.latest = latest.or(state.latest.take());
        state.instances = instances;
        (state.failure, state.is_running, state.took) = (failure, false, Some(took));
    }

    /// What an open page asks for, to tell how fresh it is.
    pub(crate) fn status(&self, state: &State) -> html::Status {
        let milliseconds = |seconds: f64| (seconds * 1e3).round() as i64;
        html::Status {
            audited_ms: state.latest.as_ref().map(|latest| milliseconds(latest.unix_seconds)),
            now_ms: milliseconds(unix_seconds()),
            interval_ms: self.interval.as_millis() as u64,
            running: state.is_running,
            failure: state.failure.as_deref().map(safe),
        }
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
        out.single("audit_last_success_timestamp_seconds", "When the audit whose figures these are ended.", ended);
        let age = ended.map(|ended| ((unix_seconds() - ended).max(0.0) * 1e3).round() / 1e3);
        out.single("audit_age_seconds", "The time since the audit whose figures these are.", age);
        let instances = state.instances.iter().map(|(name, is_up)| (vec![("source", &**name)], Some(flag(*is_up))));
        out.metric("source_up", "Whether the last audit of an instance of a fleet was complete.", instances);
        let results = [("success", state.successes), ("failure", state.failures)];
        out.metric(
            "audits_total",
            "Audits that have ended.",
            results.map(|(result, count)| (vec![("result", result)], Some(count as f64))),
        );
        out.finish() + state.latest.as_ref().map_or("", |latest| &latest.metrics)
    }
}
