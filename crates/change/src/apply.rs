//! Carries out a plan, a chunk at a time.

use std::sync::mpsc::{self, SyncSender};

use keyward_core::units::counted;

use crate::error::refuse;
use crate::report::{Reason, Verb};
use crate::settle::{check_settled, move_databases};
use crate::task::Task;
use crate::worker::Worker;
use crate::{ChangeCounts, Instance, Job, Journal, Plan, Record, Result};

/// The tally holds what was done, even if an error then stopped the run. `progress` is told of keys dealt with.
/// `missing` is what [`resume`](crate::resume) gave: the run is not finished while there are any.
pub fn apply<'s>(
    plan: Plan<'s>,
    instance: &mut Instance,
    journal: &mut Journal,
    missing: &[Record],
    progress: impl Fn(u64),
) -> (ChangeCounts<'s>, Result<()>) {
    let Plan { mut planner, mut tally, mut queue, samples, adds_ttls, has_moves, values, .. } = plan;
    queue.seal();
    missing.iter().for_each(|record| tally.leave(record, Reason::MayBeDeleted));
    let looks_at_keys = planner.policy.job == Job::Purge { no_undo: false } || planner.needs_facts || has_moves;
    let mut run = |finished: SyncSender<Vec<Task>>| {
        let slice_batches = ((looks_at_keys || values.is_some()) && !has_moves).then_some(1);
        let mut worker = Worker { instance, journal, is_undo: false, values: values.as_ref(), slice_batches };
        let samples = Vec::from_iter(samples.iter().flatten().flatten());
        worker.instance.ready_connections(samples.iter().flat_map(|sample| sample.places()))?;
        worker.instance.rehearse(&planner.policy.job, &samples)?;
        let room = worker.instance.headroom()?;
        if adds_ttls {
            room.check_for_new_ttls()?;
        }
        worker.instance.check()?;
        while let mut tasks = queue.next(worker.instance, looks_at_keys)?
            && !tasks.is_empty()
        {
            let outcome = worker.run_planned(&mut tasks, &mut planner);
            worker.instance.spend(tasks.len());
            progress(tasks.len() as u64);
            finished.send(tasks).expect("counting does not panic");
            outcome?;
        }
        worker.instance.check()?;
        check_settled(worker.instance, worker.journal, &move_databases(worker.journal))?;
        if !missing.is_empty() {
            return refuse(format!(
                "a restart or failover may have dropped the moves of {}, now under neither name. Unless clients \
                 deleted them on purpose, run this again with --revive",
                counted(missing.len() as u64, "key")
            ));
        }
        worker.journal.finish(planner.policy.audit.map(|audit| &*audit.inferred_text))
    };
    // The server would stand idle while a chunk is counted.
    let (finished, chunks) = mpsc::sync_channel::<Vec<Task>>(1);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| chunks.into_iter().flatten().for_each(|task| tally.count(&task, Verb::of(&task.record))));
        run(finished)
    });
    (tally, outcome)
}
