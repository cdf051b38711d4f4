//! Takes back a restore. A key goes, or gets its earlier value back, only if it is still as it was restored.

use crate::report::Reason;
use crate::server::Guarded;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::worker::ATTEMPTS;
use crate::{Action, Instance, Record, Result};

/// The undoing of some restored keys.
pub struct TakeBack<'i> {
    /// The server.
    pub instance: &'i mut Instance,
    /// The id of the journal's run.
    pub run: u32,
    /// Make the changes. Otherwise the tasks that would be done are only marked so.
    pub apply: bool,
}

impl TakeBack<'_> {
    /// For records of a restore whose keys exist.
    pub fn all(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        for attempt in 0..ATTEMPTS {
            let mut due =
                pick(tasks, |task| if attempt == 0 { task.is_pending() } else { task.state == TaskState::Changed });
            if due.is_empty() {
                break;
            }
            let as_it_is =
                |task: &&mut Task| Record { key: task.record.key.clone(), action: Action::Delete, seen: None };
            let mut current = Vec::from_iter(due.iter().map(as_it_is).map(Task::new));
            let outcome = self.attempt(&mut due, &mut Vec::from_iter(&mut current));
            due.iter_mut().zip(current).for_each(|(task, now)| task.state = now.state);
            outcome?;
        }
        Ok(())
    }

    /// `current` has a task for each key as it is now, and gets the outcomes.
    fn attempt(&mut self, tasks: &mut Tasks<'_>, current: &mut Tasks<'_>) -> Result<()> {
        self.instance.look(current, false)?;
        let mut candidates = Vec::new();
        for (task, now) in tasks.iter_mut().zip(current.iter_mut()).filter(|(_, now)| now.is_pending()) {
            // A key of another type or deadline need not be read.
            match is_like_restored(&task.record, &now.record) || is_like_earlier(&task.record, &now.record) {
                true => candidates.push((&mut **task, &mut **now)),
                false => now.state = TaskState::Left(Reason::WrittenSince),
            }
        }
        let (mut tasks, mut current): (Vec<_>, Vec<_>) = candidates.into_iter().unzip();
        self.instance.measure_for_digests(&mut current)?;
        let (mut tasks, mut current) = (&mut tasks[..], &mut current[..]);
        while !current.is_empty() {
            let (group, digests, room) = self.instance.digest_next(&mut current)?;
            let (records, clocks) =
                (tasks.split_off_mut(..group.len()).expect("they go in pairs"), self.instance.clocks(group)?);
            let (mut doomed, mut earlier, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
            for (((task, now), digest), now_ms) in records.iter_mut().zip(group.iter_mut()).zip(digests).zip(clocks) {
                let (Some(digest), Some(new)) = (digest, task.record.new_key()) else { continue };
                let old = task.record.saved();
                if digest != new.digest || !is_like_restored(&task.record, &now.record) {
                    let old_digest = old.map(|old| old.summary(now_ms)).transpose()?.map(|summary| summary.digest);
                    let is_as_before = old_digest == Some(digest) && is_like_earlier(&task.record, &now.record);
                    now.state = TaskState::Left(if is_as_before { Reason::AsBefore } else { Reason::WrittenSince });
                } else if !task.record.has_live_value(now_ms) {
                    doomed.push(&mut **now);
                } else if room.can_restore(&task.record) {
                    task.state = TaskState::Pending;
                    earlier.push(&mut **task);
                    replaced.push(&mut **now);
                } else {
                    now.state = TaskState::Left(Reason::NoRoom);
                }
            }
            if self.apply {
                self.instance.guarded(&mut doomed, Guarded::Delete)?;
                self.instance.put_back(&mut earlier, &mut replaced, self.run)?;
            } else {
                doomed.iter_mut().chain(&mut replaced).for_each(|now| now.state = TaskState::Done);
            }
            group.iter_mut().for_each(|now| now.forget_value());
        }
        Ok(())
    }
}

fn is_like_restored(record: &Record, now: &Record) -> bool {
    record.new_key().is_some_and(|new| now.is_like(new.value_type, new.deadline))
}

fn is_like_earlier(record: &Record, now: &Record) -> bool {
    record.seen.as_ref().is_some_and(|old| now.is_like(old.value_type, old.deadline))
}
