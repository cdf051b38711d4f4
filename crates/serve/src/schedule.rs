//! Audits again and again, and tries sooner after a failure.

use std::time::{Duration, Instant};

use anyhow::Result;
use keyward_audit::{Options, Report};
use keyward_core::{Level, without_passwords};
use keyward_source::{Sources, require_whole};

use crate::AuditStore;

/// After a failure the next try comes this soon, and then twice as late each time, up to the interval.
const FIRST_RETRY: Duration = Duration::from_secs(15);

/// Publishes an audit after each of the store's intervals, until the sources are interrupted. `tell` hears of failures.
pub fn keep_auditing(sources: &mut Sources, options: &Options, store: &AuditStore, tell: impl Fn(Level, &str)) {
    let interrupt = sources.options().interrupt.clone();
    let mut retry: Option<Duration> = None;
    loop {
        store.begin_audit();
        let start = Instant::now();
        match audit(sources, options) {
            _ if interrupt.check().is_err() => return,
            Ok(report) => {
                store.publish(&report, start.elapsed());
                if retry.take().is_some() {
                    tell(Level::Note, "audits work again");
                }
            }
            Err(error) => {
                tell(Level::Warning, &format!("the audit failed: {error:#}"));
                store.fail(without_passwords(&format!("{error:#}")), start.elapsed());
                retry = Some(retry.map_or(FIRST_RETRY, |last| last * 2).min(store.interval));
            }
        }
        if interrupt.sleep(retry.unwrap_or(store.interval)).is_err() {
            return;
        }
    }
}

fn audit(sources: &mut Sources, options: &Options) -> Result<Report> {
    sources.find_dumps_again()?;
    let report = sources.audit(options.clone())?.report;
    require_whole(&report.sources, "it is incomplete")?;
    Ok(report)
}
