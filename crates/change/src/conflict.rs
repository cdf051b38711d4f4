//! Settles a rename whose new name is taken, by purging the key that loses. The purge is saved and undone like any other.

use crate::plan::{Planner, Winner};
use crate::report::Reason;
use crate::task::{Task, TaskState, pick};
use crate::{Action, Instance, Record, Result};

/// The deletions that would settle the conflicts among some renames.
pub(crate) struct Conflicts {
    winner: Winner,
    /// The index of each rename among the tasks.
    renames: Vec<usize>,
    /// For each, the deletion of the key that loses.
    pub deletions: Vec<Task>,
}

impl Conflicts {
    /// `None` if there is no conflict, or the job names no winner.
    pub fn among(tasks: &mut [Task], planner: &mut Planner<'_>, instance: &mut Instance) -> Result<Option<Self>> {
        let is_conflict = |task: &Task| task.state == TaskState::Left(Reason::TargetExists);
        let Some(winner) = planner.policy.job.winner().filter(|_| tasks.iter().any(is_conflict)) else {
            return Ok(None);
        };
        if winner == Winner::Old {
            // The key under the new name must not go for the sake of one that then can't be moved.
            let mut all = Vec::from_iter(tasks.iter_mut());
            let mut moves = pick(&mut all, |task| is_conflict(task) && instance.is_move(&task.record));
            instance.look(&mut moves, false)?;
            instance.measure(&mut moves)?;
            moves.iter_mut().for_each(|task| task.state = task.unsaved.map_or(task.state, TaskState::Left));
        }
        let mut conflicts = Self { winner, renames: Vec::new(), deletions: Vec::new() };
        for (index, task) in tasks.iter_mut().enumerate().filter(|(_, task)| is_conflict(task)) {
            let key = if winner == Winner::Old { task.target() } else { &task.record.key }.clone();
            let mut deletion = Task::new(Record { key, action: Action::Delete, seen: None });
            if winner == Winner::Old && planner.policy.guards.guards_name(&deletion.record.key.name) {
                deletion.state = TaskState::Left(Reason::GuardedRole);
            }
            conflicts.renames.push(index);
            conflicts.deletions.push(deletion);
        }
        Ok(Some(conflicts))
    }

    /// Once the deletions have been made, adds them to `tasks`. A rename whose way is now clear is pending again.
    pub fn merge_into(self, tasks: &mut Vec<Task>) {
        for (index, deletion) in self.renames.into_iter().zip(self.deletions) {
            if self.winner == Winner::New {
                tasks[index] = deletion;
                continue;
            }
            if matches!(deletion.state, TaskState::Done | TaskState::Left(Reason::Gone)) {
                tasks[index].state = TaskState::Pending;
            }
            tasks.push(deletion);
        }
    }
}
