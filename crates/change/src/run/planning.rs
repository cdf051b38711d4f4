//! Reads the keys that a change selects into a plan, after an audit where the selection or the guards need one.

use std::cell::OnceCell;

use anyhow::{Result, ensure};
use keyward_audit::{Audit, Criteria};
use keyward_client::{Probes, Wanted};
use keyward_core::Level;
use keyward_source::{Lengths, Request, Sources, gap_warnings, require_whole};

use super::Operator;
use super::backups::{NeedsAudit, Restore};
use crate::{Instance, Job, Journal, Plan, Planner, StagingKeys, with_staging_keys};

const UNREAD: &str = "the keys could not all be read, so this run changed none";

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
    with_audit_if_needed(job, criteria, sources, audit, |audit| {
        let planner = Planner::new(job.clone(), sources.scope(), criteria, audit)?;
        read(planner, criteria, sources, instance, journal.as_deref_mut(), operator)
    })
}

/// The same for a restore, whose keys are in backups.
pub fn plan_restore<'s>(
    restore: &Restore<'s, '_>,
    audit: &'s OnceCell<Audit>,
    instance: &mut Instance,
    mut journal: Option<&mut Journal>,
) -> Result<Plan<'s>> {
    let Restore { job, criteria, backups, .. } = *restore;
    with_audit_if_needed(job, criteria, backups, audit, |audit| restore.plan(audit, instance, journal.as_deref_mut()))
}

/// Tries to plan with no audit, unless the selection is known to need one.
fn with_audit_if_needed<'s, T>(
    job: &Job,
    criteria: &Criteria,
    sources: &Sources,
    audit: &'s OnceCell<Audit>,
    mut attempt: impl FnMut(Option<&'s Audit>) -> Result<T>,
) -> Result<T> {
    if !job.needs_audit(sources.scope(), criteria) {
        match attempt(None) {
            Err(error) if error.is::<NeedsAudit>() => {}
            outcome => return outcome,
        }
    }
    ensure!(
        sources.can_be_read_twice(),
        "this selection or its guards need an audit first, and a pipe can't be read twice; save the backup to a file"
    );
    let outcome = sources.audit(Default::default())?;
    require_whole(&outcome.report.sources, UNREAD)?;
    attempt(Some(audit.get_or_init(|| outcome)))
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
