//! Builds values under staging names, as *drafts*, which then get their real names in one step.
//!
//! A draft's value is also in the backup or the journal, so one that a stopped run has left is simply deleted.

use std::collections::VecDeque;
use std::fs::File;

use keyward_client::Value as Reply;

use super::connections::{explain, is_key_forbidden};
use super::pieces::length_command;
use super::{Guarded, Instance, Side, staging_name};
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, pick};
use crate::value::{Body, Summary, Value, as_commands, has_elements};
use crate::{Action, DbKey, Record, Result};

/// The words that make as much work for a server as one small key does.
const WORDS_PER_KEY: usize = 4;
/// Long enough for the DUMP that follows its RESTORE.
const TRIAL_LIFE_MS: &[u8] = b"5000";

/// The commands in flight that build drafts.
#[derive(Default)]
struct Building {
    /// For each reply: the task's index, the command, and the least number that it may answer.
    awaited: VecDeque<(usize, String, u64)>,
    words: usize,
    bytes: u64,
    /// The tasks whose drafts have failed, by index.
    failures: Vec<(usize, Reason)>,
}

impl Instance {
    /// Writes each value under its key's name, unless that is taken, which gives [`Reason::WrittenSince`].
    pub(crate) fn create(&mut self, tasks: &mut Tasks<'_>, side: Side<'_>, run: u32) -> Result<()> {
        self.with_drafts(tasks, |instance, tasks| {
            let mut whole = pick(tasks, |task| instance.takes_payload(&task.record, side));
            instance.restore(&mut whole, side, |task| task.record.key.clone())?;
            instance.build_rest(tasks, side, run)?;
            let mut drafted = pick(tasks, |task| task.is_pending() && task.draft.is_some());
            let outcome = instance.rename_each(&mut drafted, |task| (task.draft(), &task.record.key));
            for task in drafted {
                task.state = match task.state {
                    TaskState::Left(Reason::TargetExists) => TaskState::Left(Reason::WrittenSince),
                    // The draft has expired or was evicted.
                    TaskState::Left(Reason::Gone) => TaskState::Changed,
                    state => state,
                };
            }
            outcome
        })
    }

    /// Puts each new value in the place of the saved one, if the key still holds that.
    pub(crate) fn overwrite(&mut self, tasks: &mut Tasks<'_>, values: &File, run: u32) -> Result<()> {
        self.with_drafts(tasks, |instance, tasks| {
            instance.draft(tasks, Side::New(values), run)?;
            instance.guarded(&mut pick(tasks, Task::is_pending), Guarded::Replace)
        })
    }

    /// Puts the saved value of each of `earlier` in the place of its key, if that is still as the same task of
    /// `current` has seen it. The outcomes are left in `current`.
    pub(crate) fn put_back(&mut self, earlier: &mut Tasks<'_>, current: &mut Tasks<'_>, run: u32) -> Result<()> {
        self.with_drafts(earlier, |instance, earlier| {
            instance.draft(earlier, Side::Saved, run)?;
            for (old, now) in earlier.iter().zip(current.iter_mut()) {
                (now.state, now.draft) = (old.state, old.draft.clone());
            }
            instance.guarded(&mut pick(current, Task::is_pending), Guarded::Replace)
        })
    }

    /// A module may serialise its value differently once it has loaded it. So the digest of such a value is taken from
    /// a trial copy on the server, which expires by itself should we be stopped.
    pub(crate) fn digest_by_trial(&mut self, tasks: &mut Tasks<'_>, values: &File, run: u32) -> Result<()> {
        for task in tasks.iter_mut().filter(|task| task.is_pending() && !has_elements(task.new_key().value_type)) {
            let Body::Payload(payload) = Side::New(values).of(&task.record).body else { continue };
            let copy = staging_name::draft(&task.record.key, run);
            self.send(&copy, &["RESTORE"], &[&copy.name, TRIAL_LIFE_MS, payload])?;
            self.send(&copy, &["DUMP"], &[&copy.name])?;
            self.send(&copy, &["UNLINK"], &[&copy.name])?;
            // A refusal is reported when the value is written in earnest.
            let [_, dump, _] = [self.any_reply()?, self.any_reply()?, self.any_reply()?];
            if let (Reply::Text(dump), Action::Create(new)) = (dump, &mut task.record.action) {
                new.digest = Summary::of_payload(&dump).digest;
            }
        }
        Ok(())
    }

    /// Deletes these staging keys.
    pub(crate) fn discard_drafts(&mut self, drafts: &[DbKey]) -> Result<()> {
        for some in drafts.chunks(self.batch_size()) {
            self.ready_connections(some.iter())?;
            self.discard(some.to_vec())?;
        }
        self.take_fault()
    }

    /// Runs `steps`, and then deletes the drafts that they have not used, even after an error.
    fn with_drafts<'t>(
        &mut self,
        tasks: &mut Tasks<'t>,
        steps: impl FnOnce(&mut Self, &mut Tasks<'t>) -> Result<()>,
    ) -> Result<()> {
        let outcome = steps(self, tasks);
        let unused = tasks.iter_mut().filter_map(|task| task.draft.take().filter(|_| task.state != TaskState::Done));
        let unused = Vec::from_iter(unused);
        if outcome.is_err() && !unused.is_empty() {
            // Our connections may be out of step. If this fails too, finishing or undoing the run deletes the drafts.
            _ = self.reopen().and_then(|mut fresh| fresh.discard_drafts(&unused));
        }
        outcome.and_then(|()| self.discard_drafts(&unused))
    }

    /// Gives each task a draft of its value. Those that stay pending have one.
    fn draft(&mut self, tasks: &mut Tasks<'_>, side: Side<'_>, run: u32) -> Result<()> {
        let mut whole = pick(tasks, |task| self.takes_payload(&task.record, side));
        whole.iter_mut().for_each(|task| task.draft = Some(staging_name::draft(&task.record.key, run)));
        let outcome = self.restore(&mut whole, side, |task| task.draft().clone());
        for task in whole.iter_mut().filter(|task| matches!(task.state, TaskState::Done | TaskState::Sent)) {
            task.state = TaskState::Pending;
        }
        outcome.and_then(|()| self.build_rest(tasks, side, run))
    }

    /// Whether one RESTORE may write the value.
    fn takes_payload(&self, record: &Record, side: Side<'_>) -> bool {
        match (side.of(record).body, side) {
            (Body::Payload(payload), Side::New(_)) => {
                record.new_key().is_some_and(|new| !new.is_large)
                    && !self.refuses_restore
                    && !self.refused_encodings.contains(&payload[0])
            }
            (Body::Payload(_), Side::Saved) => !self.would_crash(&record.key, record),
            (body, _) => matches!(body, Body::String(_)),
        }
    }

    /// Builds drafts with plain commands for the values that RESTORE was not given, or has refused.
    fn build_rest(&mut self, tasks: &mut Tasks<'_>, side: Side<'_>, run: u32) -> Result<()> {
        for task in tasks.iter_mut().filter(|task| task.state == TaskState::Left(Reason::ValueRefused)) {
            if let (Side::New(_), Value { body: Body::Payload(payload), value_type, .. }) =
                (side, side.of(&task.record))
            {
                // One module's type may be missing while another's is there.
                self.refused_encodings.extend(has_elements(value_type).then_some(payload[0]));
                (task.state, task.draft) = (TaskState::Pending, None);
            }
        }
        let mut due = pick(tasks, |task| task.is_pending() && task.draft.is_none());
        if due.is_empty() {
            return Ok(());
        }
        // During an upgrade, the shards of a Cluster run different releases.
        let have_counters = due.iter().map(|task| self.has_command(&task.record.key, "PEXPIRETIME"));
        let (have_counters, clocks) = (have_counters.collect::<Result<Vec<_>>>()?, self.clocks(&due)?);
        let mut building = Building::default();
        for (index, ((task, now_ms), has_counters)) in due.iter_mut().zip(clocks).zip(have_counters).enumerate() {
            let value = side.of(&task.record);
            if !has_elements(value.value_type) {
                task.state = TaskState::Left(Reason::CannotHold);
                continue;
            }
            let draft = &*task.draft.insert(staging_name::draft(&task.record.key, run));
            let mut send = |name: &[&str], arguments: &[&[u8]], least: u64| {
                if building.failures.last().is_some_and(|&(failed, _)| failed == index) {
                    return Ok(());
                }
                self.send(draft, name, &[&[&draft.name[..]], arguments].concat())?;
                building.awaited.push_back((index, name[0].into(), least));
                building.words += arguments.len() + WORDS_PER_KEY / 2;
                building.bytes += arguments.iter().map(|word| word.len() as u64).sum::<u64>();
                let is_full = building.words >= self.batch_size() * WORDS_PER_KEY || building.bytes >= self.batch_bytes;
                if is_full { self.collect(&mut building) } else { Ok(()) }
            };
            let length = as_commands(&value, now_ms, has_counters, &mut |name, arguments| send(name, arguments, 0))?;
            // A draft that was evicted on the way has been started again by the next command, and is too short.
            send(&[length_command(value.value_type)], &[], length)?;
            value.deadline.map_or(Ok(()), |deadline| send(&["PEXPIREAT"], &[deadline.to_string().as_bytes()], 0))?;
        }
        self.collect(&mut building)?;
        for (index, reason) in building.failures.into_iter().rev() {
            due[index].state = TaskState::Left(reason);
        }
        Ok(())
    }

    /// Reads the replies in flight, and rests if that is due.
    fn collect(&mut self, building: &mut Building) -> Result<()> {
        let commands = building.awaited.len();
        while let Some((index, command, least)) = building.awaited.pop_front() {
            match self.any_reply()? {
                Reply::Error(reply) if is_key_forbidden(&reply) => {
                    self.fault.get_or_insert_with(staging_name::forbidden);
                }
                Reply::Error(reply) if reply.starts_with(b"ERR") => building.failures.push((index, Reason::CannotHold)),
                Reply::Error(reply) => _ = self.fault.get_or_insert_with(|| explain(&command, &reply)),
                reply if reply.number().unwrap_or(0) < least => building.failures.push((index, Reason::NoRoom)),
                _ => {}
            }
        }
        (building.words, building.bytes) = (0, 0);
        self.pacers_mut().for_each(|pacer| pacer.learn(commands, commands));
        self.take_fault()?;
        self.dialer.interrupt.check()?;
        self.rest_if_due()
    }
}
