//! Brings back keys from the journal.

use super::Instance;
use super::rehearsal::SHORT_PAYLOAD;
use super::write::value_bytes;
use crate::Result;
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};

impl Instance {
    /// Restores saved keys under their own names. One that the server has no room for, or would hang up on, is left
    /// and does not stop the others.
    pub(crate) fn bring_back(&mut self, mut tasks: &mut Tasks<'_>) -> Result<()> {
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
            self.rehearse_values(&mut pick(group, is_long), &room)?;
            group.iter_mut().for_each(|task| task.state = task.unsaved.map_or(TaskState::Pending, TaskState::Left));
            self.restore(&mut pick(group, Task::is_pending), |task| task.record.key.clone())?;
        }
        Ok(())
    }
}
