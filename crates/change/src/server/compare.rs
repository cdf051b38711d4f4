//! Finds out which keys exist, and what the digests of their values are.

use keyward_client::Token;

use super::batches::no_weight;
use super::{Headroom, Instance};
use crate::Result;
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};

impl Instance {
    /// Leaves the tasks whose keys exist, for [`Reason::TargetExists`]. Most don't, so many share one question at first.
    pub(crate) fn leave_existing(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            instance.calls(batch).into_iter().try_for_each(|call| {
                let names = Vec::from_iter(batch[call.clone()].iter().map(|task| &task.record.key.name[..]));
                instance.send(&batch[call.start].record.key, &["EXISTS"], &names)
            })
        };
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            for call in instance.calls(batch) {
                let state = match instance.reply("EXISTS", &[])? {
                    Token::Int(count) if count == call.len() as i64 => TaskState::Left(Reason::TargetExists),
                    Token::Int(1..) => TaskState::Changed,
                    _ => continue,
                };
                batch[call].iter_mut().for_each(|task| task.state = state);
            }
            Ok(())
        })?;
        let mut unsure = pick(tasks, |task| task.state == TaskState::Changed);
        unsure.iter_mut().for_each(|task| task.state = TaskState::Pending);
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| instance.ask_each(batch, &["EXISTS"]);
        self.in_batches(&mut unsure, no_weight, send, |instance, batch| {
            for task in batch {
                if instance.reply("EXISTS", &[])? == Token::Int(1) {
                    task.state = TaskState::Left(Reason::TargetExists);
                }
            }
            Ok(())
        })
    }

    /// Readies keys that have been looked at for [`digest_next`](Self::digest_next). One that is not to be saved whole
    /// can still be read in pieces, whatever its size.
    pub(crate) fn measure_for_digests(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        self.measure(tasks)?;
        for task in tasks.iter_mut() {
            let (Some(reason), Some(seen)) = (task.unsaved.take(), &task.record.seen) else { continue };
            task.is_large = self.can_use_pieces(&task.record.key, seen.value_type)?;
            if !task.is_large {
                task.state = TaskState::Left(reason);
            }
        }
        Ok(())
    }

    /// Splits off the next group of keys, and gives the digest of each one that stays pending. They can then be changed
    /// with [`guarded`](Self::guarded), until the next group is read.
    pub(crate) fn digest_next<'g, 't>(
        &mut self,
        rest: &mut &'g mut Tasks<'t>,
    ) -> Result<(&'g mut Tasks<'t>, Vec<Option<u64>>, Headroom)> {
        let fits = |room: &Headroom, task: &Task| task.is_large || room.can_read(&task.record);
        let (group, room) = self.next_group(rest, |_, task| task.read_weight(), |_, room, task| fits(room, task))?;
        for task in group.iter_mut().filter(|task| task.is_pending() && !fits(&room, task)) {
            task.state = TaskState::Left(Reason::NoRoom);
        }
        self.save(&mut pick(group, |task| task.is_pending() && !task.is_large))?;
        let (clocks, mut digests) = (self.clocks(group)?, Vec::with_capacity(group.len()));
        for (task, now_ms) in group.iter_mut().zip(clocks) {
            let summary = match task.record.saved() {
                _ if !task.is_pending() => None,
                Some(value) => Some(value.summary(now_ms)?),
                None => Some(self.read_in_pieces(task, &mut |_| Ok(()))?),
            };
            digests.push(summary.filter(|_| task.is_pending()).map(|summary| summary.digest));
        }
        Ok((group, digests, room))
    }

    /// The digest of each task's key, unless it is gone, keeps changing or can't be read. The keys have been looked at.
    pub(crate) fn digests(&mut self, tasks: &mut Tasks<'_>) -> Result<Vec<Option<u64>>> {
        self.measure_for_digests(&mut pick(tasks, Task::is_pending))?;
        let (mut rest, mut all) = (tasks, Vec::new());
        while !rest.is_empty() {
            let (group, digests, _) = self.digest_next(&mut rest)?;
            group.iter_mut().for_each(|task| task.forget_value());
            all.extend(digests);
        }
        Ok(all)
    }
}
