//! `finished-jobs`: have a job library drop the jobs that will not run again. Its preset says where those are.

use keyward_core::units;
use keyward_schema::Schema;
use keyward_schema::preset::FinishedJobs;

use super::{Context, Proposal};
use crate::price::{Change, Edit};
use crate::report::Kind;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    for schema in [context.scope.schema, &context.audit.inferred] {
        for used in &schema.uses {
            // One setting may limit several families.
            let mut finished: Vec<_> = used.finished_jobs.iter().collect();
            finished.sort_by_key(|jobs| &jobs.limited_by);
            let by_setting = finished.chunk_by(|a, b| a.limited_by == b.limited_by);
            proposals.extend(by_setting.filter_map(|jobs| drop_all(context, schema, used.preset.name, jobs)));
        }
    }
    proposals
}

fn drop_all(context: &Context<'_>, schema: &Schema, library: &str, finished: &[&FinishedJobs]) -> Option<Proposal> {
    let index_of = |family: usize| context.index_of(&schema.families[family].name);
    let (mut change, mut listed) = (Change::default(), 0.0);
    for jobs in finished {
        let Some(holder) = index_of(jobs.family) else { continue };
        change.edits.push((holder, Edit::RemoveShare(1.0)));
        if let Some(family) = jobs.ids_of.and_then(index_of) {
            let ids = context.families[holder].sum(|sample| sample.key.len.unwrap_or(0) as f64);
            let share = (ids / context.families[family].counted.keys as f64).min(1.0);
            change.edits.push((family, Edit::RemoveShare(share)));
            listed += ids;
        }
    }
    let removed = |&(family, edit): &(usize, Edit)| match edit {
        Edit::RemoveShare(share) => (share * context.forecast.family_bytes(family) as f64) as u64,
        _ => 0,
    };
    let &(largest, _) = change.edits.iter().max_by_key(|edit| removed(edit))?;
    let setting = &finished[0].limited_by;
    let jobs = if listed > 0.0 { units::counted(listed as u64, "finished job") } else { "finished jobs".into() };
    let how = format!("Have {library} drop its {jobs} sooner, with `{setting}`. The saving is for keeping none.");
    let cost = "Their results and errors can't be fetched, looked at or retried afterwards.";
    Some(Proposal::new(Kind::FinishedJobs, Some(largest), change, how, cost).text("option", setting))
}
