//! Sorts out the planned keys of a restore by what the server holds under their names, for its plan and for its run.

use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{Instance, Result};

/// Leaves the keys that have expired, those that are already as in the backup, and unless told to `overwrite`, all others
/// that exist. A pending task that has then been looked at is of a key to overwrite.
pub(crate) fn sort_out(instance: &mut Instance, tasks: &mut Tasks<'_>, overwrite: bool) -> Result<()> {
    let clocks = instance.clocks(tasks)?;
    for (task, now_ms) in tasks.iter_mut().zip(clocks) {
        if task.new_key().deadline.is_some_and(|deadline| deadline <= now_ms) {
            task.state = TaskState::Left(Reason::Expired);
        }
    }
    // A key that a crash leaves in doubt is undone if it equals the backup's. So it must be known not to have been there.
    instance.leave_existing(&mut pick(tasks, Task::is_pending))?;
    let is_compared =
        |task: &Task| task.state == TaskState::Left(Reason::TargetExists) && (overwrite || task.new_key().was_tried);
    let mut existing = pick(tasks, is_compared);
    existing.iter_mut().for_each(|task| task.state = TaskState::Pending);
    instance.look(&mut existing, false)?;
    let is_alike =
        |task: &Task| task.is_pending() && task.record.is_like(task.new_key().value_type, task.new_key().deadline);
    let mut alike = pick(&mut existing, is_alike);
    let digests = instance.digests(&mut alike)?;
    for (task, digest) in alike.into_iter().zip(digests) {
        let is_same = digest == Some(task.new_key().digest);
        task.state = if is_same { TaskState::Left(Reason::AlreadyRestored) } else { TaskState::Pending };
        task.is_large = false;
    }
    for task in existing {
        match task.state {
            TaskState::Left(Reason::Gone) => (task.state, task.record.seen) = (TaskState::Pending, None),
            TaskState::Pending if !overwrite => task.state = TaskState::Left(Reason::TargetExists),
            _ => {}
        }
    }
    // Undo must be able to read back what goes in pieces.
    for task in tasks.iter_mut().filter(|task| task.is_pending() && task.new_key().is_large) {
        if !instance.can_use_pieces(&task.record.key, task.new_key().value_type)? {
            task.state = TaskState::Left(Reason::PiecesRefused);
        }
    }
    Ok(())
}
