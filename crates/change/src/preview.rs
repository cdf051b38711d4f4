//! Works out what applying a plan would do. It only reads.

use crate::conflict::Conflicts;
use crate::report::{Reason, Verb};
use crate::restore::sort_out;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{ChangeCounts, Instance, Job, Plan, Result};

/// The counts that applying the plan would give.
pub fn preview<'s>(plan: Plan<'s>, instance: &mut Instance) -> Result<ChangeCounts<'s>> {
    let Plan { mut planner, mut tally, mut queue, adds_ttls, .. } = plan;
    let job = planner.policy.job.clone();
    queue.seal();
    if adds_ttls {
        instance.headroom()?.check_for_new_ttls()?;
    }
    // What the keys restored so far would take of each shard's memory.
    let mut taken = vec![0; instance.shards()];
    while let mut tasks = queue.next(instance, true)?
        && !tasks.is_empty()
    {
        let mut all = Vec::from_iter(&mut tasks);
        let mut claiming = pick(&mut all, |task| task.is_pending() && task.record.claimed().is_some());
        instance.ready_for(&claiming)?;
        if job.is_restore() {
            sort_out(instance, &mut claiming, job.overwrites())?;
            let room = instance.headroom()?;
            for task in claiming.iter_mut().filter(|task| task.is_pending()) {
                let taken = &mut taken[instance.shard_of(&task.record.key.name)?];
                match room.after(*taken).can_create(task.new_key()) {
                    true => *taken += task.new_key().weight().saturating_sub(task.record.memory()),
                    false => task.state = TaskState::Left(Reason::NoRoom),
                }
            }
        } else {
            instance.check_targets(&mut claiming)?;
        }
        if let Some(mut conflicts) = Conflicts::among(&mut tasks, &mut planner, instance)? {
            let mut deletions = Vec::from_iter(conflicts.deletions.iter_mut().filter(|task| task.is_pending()));
            instance.look(&mut deletions, false)?;
            tally.values_to_save += conclude(instance, &mut deletions, &job)?;
            conflicts.merge_into(&mut tasks);
        }
        tally.values_to_save += conclude(instance, &mut Vec::from_iter(&mut tasks), &job)?;
        tasks.iter().for_each(|task| tally.count(task, Verb::of(&task.record)));
    }
    Ok(tally)
}

/// Marks the pending tasks as done, but for those whose values are needed and can't be had. Gives how many are saved.
fn conclude(instance: &mut Instance, tasks: &mut Tasks<'_>, job: &Job) -> Result<u64> {
    let (can_be_undone, mut count) = (job.can_be_undone(), 0);
    let mut saved = pick(tasks, |task| task.is_pending() && instance.wants_value(&task.record, can_be_undone));
    if !saved.is_empty() {
        instance.ready_for(&saved)?;
        instance.measure(&mut saved)?;
        let room = instance.headroom()?;
        for task in saved {
            let has_room = room.can_save(&task.record, instance.is_move(&task.record));
            task.unsaved = task.unsaved.or((!has_room).then_some(Reason::NoRoom));
            count += u64::from(task.unsaved.is_none());
            instance.leave_if_unsaved(task, can_be_undone);
        }
    }
    pick(tasks, Task::is_pending).into_iter().for_each(|task| task.state = TaskState::Done);
    Ok(count)
}
