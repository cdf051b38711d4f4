//! Reads the keys that a change selects into a plan, after an audit where the selection or the guards need one.

use std::cell::OnceCell;

use anyhow::Result;
use keyward_audit::{Audit, Criteria};
use keyward_client::{Probes, Wanted};
use keyward_core::Level;
use keyward_source::{Lengths, Request, Sources, gap_warnings, require_whole};

use super::Operator;
use crate::{Instance, Job, Journal, Plan, Planner, StagingKeys, with_staging_keys};

const UNREAD: &str = "the keys could not all be read, so this run changed none";

/// Ends a scan of names that has met a sign of locks, queues or data that the schema lacks.
#[derive(Debug, thiserror::Error)]
#[error("the guards need an audit")]
struct NeedsAudit;

/// `audit` starts empty, and keeps the audit that the plan refers to. With no journal, the plan can only be shown.
/// It also gives the staging keys in the databases that were read, if its scans would have met them all.
pub fn plan<'s>(
    job: &Job,
    criteria: &Criteria,
    sources: &'s Sources,
    audit: &'s OnceCell<Audit>,
    instance: &Instance,
    mut journal: Option<&mut Journal>,
    operator: &dyn Operator,
) -> Result<(Plan<'s>, Option<StagingKeys>)> {
    let scope = sources.scope();
    if !job.needs_audit(scope, criteria) {
        match read(
            Planner::new(job.clone(), scope, criteria, None)?,
            criteria,
            sources,
            instance,
            journal.as_deref_mut(),
            operator,
        ) {
            Err(error) if error.is::<NeedsAudit>() => {}
            outcome => return outcome,
        }
    }
    let outcome = sources.audit(Default::default())?;
    require_whole(&outcome.report.sources, UNREAD)?;
    let planner = Planner::new(job.clone(), scope, criteria, Some(audit.get_or_init(|| outcome)))?;
    read(planner, criteria, sources, instance, journal, operator)
}

fn read<'s>(
    mut planner: Planner<'s>,
    criteria: &Criteria,
    sources: &Sources,
    instance: &Instance,
    journal: Option<&mut Journal>,
    operator: &dyn Operator,
) -> Result<(Plan<'s>, Option<StagingKeys>)> {
    let request = |wanted, probes| Request { wanted, probes, lengths: Lengths::NearLimits };
    let (mut wanted, probes) = (planner.wanted(), planner.probes(journal.is_some()));
    let stop_at = |has_clue: bool| if has_clue { Err(anyhow::Error::new(NeedsAudit)) } else { Ok(()) };
    // Clues are looked for among all names. If the plan needs only names too, one scan serves both.
    let shares_scan = planner.looks_for_clues() && probes == Probes::NAMES;
    let mut staging_keys = None::<StagingKeys>;
    if shares_scan {
        wanted = Wanted::All;
    } else if planner.looks_for_clues() {
        let found = staging_keys.insert(StagingKeys::default());
        let read = sources.read(&request(Wanted::All, Probes::NAMES), |batch| {
            found.add(batch.keys());
            stop_at(planner.has_clue(batch))
        })?;
        require_whole(&read, UNREAD)?;
    }
    let widened = with_staging_keys(&wanted).filter(|_| staging_keys.is_none());
    let mut found = widened.is_some().then(StagingKeys::default);
    let mut plan = Plan::new(planner, instance, journal)?;
    let read = sources.read(&request(widened.unwrap_or(wanted), probes), |batch| {
        stop_at(shares_scan && plan.planner.has_clue(batch))?;
        found.iter_mut().for_each(|found| found.add(batch.keys()));
        Ok(plan.add(batch, instance)?)
    })?;
    require_whole(&read, UNREAD)?;
    gap_warnings(&read, &criteria.rules).iter().for_each(|warning| operator.tell(Level::Warning, warning));
    Ok((plan, staging_keys.or(found)))
}
