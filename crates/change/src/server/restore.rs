//! Brings back keys from the journal, or compares them with the keys that have their names now.

use super::rehearsal::SHORT_PAYLOAD;
use super::size::MAX_DUMP_SIZE;
use super::write::value_bytes;
use super::{Headroom, Instance, Side};
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{Action, Result};

/// Another encoding may make one value take twice the memory. A key that takes this much more is another value.
const GROWTH_MARGIN: u64 = 1 << 20;

impl Instance {
    /// Comparing reads the key as it is now, which may be of any size. One that has grown is changed, and is not read.
    pub(crate) fn compare_if_harmless(&mut self, tasks: &mut Tasks<'_>, room: &Headroom) -> Result<()> {
        let mut current: Vec<_> = tasks.iter().map(|task| Task::new(task.record.without_facts())).collect();
        self.look(&mut Vec::from_iter(&mut current), false)?;
        for (task, mut now) in tasks.iter_mut().zip(current) {
            if now.record.memory() > 2 * task.record.weight() + GROWTH_MARGIN {
                task.state = TaskState::Changed;
            } else if task.record.is_in_pieces() || now.record.memory() > MAX_DUMP_SIZE {
                let saved = Side::Saved.of(&task.record);
                now.record.action = Action::Delete;
                let is_same = now.record.is_like(saved.value_type, saved.deadline)
                    && self.digests(&mut [&mut now])? == [Some(saved.summary(self.clocks(&[&mut now])?[0])?.digest)];
                task.state = if is_same { TaskState::Done } else { TaskState::Changed };
            } else if !room.can_read(&task.record) {
                task.state = TaskState::Left(Reason::NoRoom);
            }
        }
        self.compare(&mut pick(tasks, Task::is_pending))
    }

    /// Restores saved keys under their own names. One that the server has no room for, or would hang up on, is left
    /// and does not stop the others. `run` is the id of the journal's run.
    pub(crate) fn bring_back(&mut self, mut tasks: &mut Tasks<'_>, run: u32) -> Result<()> {
        while !tasks.is_empty() {
            let (group, room) = self.next_group(
                &mut tasks,
                |_, task| task.record.weight(),
                |_, room, task| room.can_restore(&task.record),
            )?;
            group
                .iter_mut()
                .for_each(|task| task.unsaved = (!room.can_restore(&task.record)).then_some(Reason::NoRoom));
            let is_long = |task: &Task| task.unsaved.is_none() && value_bytes(&task.record) > SHORT_PAYLOAD;
            let mut tried = pick(group, |task| is_long(task) && !self.would_crash(&task.record.key, &task.record));
            self.rehearse_values(&mut tried, &room)?;
            group.iter_mut().for_each(|task| task.state = task.unsaved.map_or(TaskState::Pending, TaskState::Left));
            self.create(&mut pick(group, Task::is_pending), Side::Saved, run)?;
        }
        Ok(())
    }
}
