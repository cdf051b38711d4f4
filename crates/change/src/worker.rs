//! Changes one chunk of keys: look, decide again, save, journal, change.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::{Duration, Instant};

use keyward_audit::Batch;
use keyward_core::{Encoding, Facts, Key};

use crate::conflict::Conflicts;
use crate::journal::Announcement;
use crate::report::{Reason, Verb};
use crate::restore::sort_out;
use crate::server::{Guarded, Headroom, Moves, Side, StagingNames};
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{Action, Error, Instance, Journal, NewKey, Planner, Record, Result};

/// A key that is written between each of so many looks and changes is skipped.
pub(crate) const ATTEMPTS: usize = 8;
/// The batches in a slice on the slowest disk. It is half a chunk, so that one half is read while the other is synced.
const MAX_SLICE_BATCHES: usize = 4;

/// Tasks whose records are on their way to the disk, and whose keys have yet to be changed.
struct Announced<'t> {
    tasks: Vec<&'t mut Task>,
    announcement: Announcement,
    at: Instant,
}

/// Makes the changes of one chunk, for a run or its undo.
pub(crate) struct Worker<'w> {
    pub instance: &'w mut Instance,
    pub journal: &'w mut Journal,
    pub is_undo: bool,
    /// For a restore, the elements of its large values.
    pub values: Option<&'w File>,
    /// The batches in a slice, which are the more the slower the disk is. `None` takes each chunk whole.
    pub slice_batches: Option<usize>,
}

impl Worker<'_> {
    /// Where a rename's conflicts have a winner, the deletions of the losers are added to the tasks.
    pub fn run_planned(&mut self, tasks: &mut Vec<Task>, planner: &mut Planner<'_>) -> Result<()> {
        self.run(&mut Vec::from_iter(tasks.iter_mut()), Some(planner))?;
        let Some(mut conflicts) = Conflicts::among(tasks, planner, self.instance)? else { return Ok(()) };
        let outcome = self.run(&mut Vec::from_iter(&mut conflicts.deletions), None);
        conflicts.merge_into(tasks);
        outcome?;
        let mut all = Vec::from_iter(tasks.iter_mut());
        self.run(&mut pick(&mut all, Task::is_pending), Some(planner))
    }

    /// With no planner, the tasks are done whatever their keys now hold.
    pub fn run(&mut self, tasks: &mut Tasks<'_>, mut planner: Option<&mut Planner<'_>>) -> Result<()> {
        for attempt in 0..ATTEMPTS {
            let mut due =
                pick(tasks, |task| task.state == if attempt == 0 { TaskState::Pending } else { TaskState::Changed });
            if due.is_empty() {
                break;
            }
            for task in &mut due {
                (task.state, task.record.seen, task.unsaved, task.is_large) = (TaskState::Pending, None, None, false);
            }
            self.attempt(&mut due, planner.as_deref_mut())?;
        }
        Ok(())
    }

    fn attempt(&mut self, tasks: &mut Tasks<'_>, planner: Option<&mut Planner<'_>>) -> Result<()> {
        self.instance.check_if_due()?;
        // The disk may have become quicker.
        self.slice_batches = self.slice_batches.map(|batches| batches.div_ceil(2));
        let mut announced = None;
        let outcome = self.take_slices(tasks, planner, &mut announced);
        match announced {
            Some(last) if outcome.is_ok() => self.commit(last),
            // None of these was sent, so they need not stay in doubt.
            Some(Announced { tasks, announcement, .. }) => {
                let outcomes = tasks.iter().map(|task| task.outcome());
                outcome.and(announcement.wait().and_then(|offset| self.journal.conclude(offset, outcomes)))
            }
            None => outcome,
        }
    }

    /// Reads each group while the one before is being synced, and then changes that one. The last is left in `announced`.
    fn take_slices<'t>(
        &mut self,
        mut tasks: &'t mut Tasks<'_>,
        mut planner: Option<&mut Planner<'_>>,
        announced: &mut Option<Announced<'t>>,
    ) -> Result<()> {
        let can_be_undone = self.journal.index.header.request.job.can_be_undone();
        while !tasks.is_empty() {
            let size = self.slice_batches.and_then(|batches| self.instance.slice_size(batches)).unwrap_or(usize::MAX);
            let slice = tasks.split_off_mut(..size.min(tasks.len())).expect("so many are left");
            let earlier = announced.iter().flat_map(|it| &it.tasks).flat_map(|task| task.record.places());
            self.instance.ready_connections(slice.iter().flat_map(|task| task.record.places()).chain(earlier))?;
            self.examine(slice, planner.as_deref_mut(), can_be_undone)?;
            let mut pending = pick(slice, Task::is_pending);
            while !pending.is_empty() {
                let (group, room) = self.save_next(&mut &mut pending[..], can_be_undone)?;
                if let Some(values) = self.values {
                    self.instance.digest_by_trial(group, values, self.journal.index.header.id)?;
                }
                let size = group.len();
                let mut group = Vec::from_iter(pending.drain(..size));
                group.extract_if(.., |task| !task.is_pending()).for_each(Task::forget_value);
                announced.take().map_or(Ok(()), |earlier| self.commit(earlier))?;
                let can_wait = self.can_wait(&group, &room);
                *announced = self.announce(group, &room)?;
                announced.take_if(|_| !can_wait).map_or(Ok(()), |group| self.commit(group))?;
            }
        }
        Ok(())
    }

    /// Whether the next group may be read before this one is changed. That would end a large key's WATCH, and the room
    /// that it finds would not allow for what this one adds.
    fn can_wait(&self, group: &Tasks<'_>, room: &Headroom) -> bool {
        let may_evict = self.values.is_some() && room.is_limited();
        room.is_ample && !may_evict && !group.iter().any(|task| task.is_large || self.instance.is_move(&task.record))
    }

    /// Finds out which tasks are still due, and the sizes of the values to save.
    fn examine(&mut self, tasks: &mut Tasks<'_>, planner: Option<&mut Planner<'_>>, can_be_undone: bool) -> Result<()> {
        self.instance.check_targets(&mut pick(tasks, |task| self.instance.is_move(&task.record)))?;
        match planner.filter(|planner| planner.needs_facts) {
            // A backup does not change, so its keys stay selected.
            _ if self.values.is_some() => {
                sort_out(self.instance, tasks, self.journal.index.header.request.job.overwrites())?
            }
            Some(planner) => self.decide_again(&mut pick(tasks, Task::is_pending), planner)?,
            None => {
                let is_saved = |task: &Task| task.is_pending() && self.instance.must_save(&task.record, can_be_undone);
                self.instance.look(&mut pick(tasks, is_saved), false)?;
            }
        }
        let is_read = |task: &Task| task.is_pending() && self.instance.wants_value(&task.record, can_be_undone);
        self.instance.measure(&mut pick(tasks, is_read))
    }

    /// Splits off the next group and reads its values. A key whose value is needed and can't be had is left.
    fn save_next<'g, 't>(
        &mut self,
        rest: &mut &'g mut Tasks<'t>,
        can_be_undone: bool,
    ) -> Result<(&'g mut Tasks<'t>, Headroom)> {
        let instance = &mut *self.instance;
        let is_read = |instance: &Instance, task: &Task| {
            task.unsaved.is_none() && instance.wants_value(&task.record, can_be_undone)
        };
        let weight = |instance: &Instance, task: &Task| {
            let written = task.record.new_key().map_or(0, NewKey::weight);
            written + if is_read(instance, task) { task.read_weight() } else { 0 }
        };
        let fits = |instance: &Instance, room: &Headroom, task: &Task| {
            (!is_read(instance, task) || room.can_save(&task.record, instance.is_move(&task.record)))
                && task.record.new_key().is_none_or(|new| room.can_create(new))
        };
        let (group, room) = instance.next_group(rest, weight, fits)?;
        for task in group.iter_mut().filter(|task| !fits(instance, &room, task)) {
            task.unsaved = Some(Reason::NoRoom);
            if task.record.new_key().is_some() {
                task.state = TaskState::Left(Reason::NoRoom);
            }
        }
        instance.save(&mut pick(group, |task| is_read(instance, task)))?;
        let is_relied_on =
            |task: &Task| task.record.value().is_some() && instance.must_save(&task.record, can_be_undone);
        let mut relied_on = pick(group, is_relied_on);
        instance.rehearse_values(&mut relied_on, &room)?;
        group.iter_mut().for_each(|task| instance.leave_if_unsaved(task, can_be_undone));
        Ok((group, room))
    }

    fn moves(&self) -> Moves {
        let names = StagingNames { run: self.journal.index.header.id, has_places: true };
        Moves { names, are_journaled: self.journal.keeps_records() }
    }

    /// The server checks, in the same step as the change, that the facts behind the new decision still hold.
    fn decide_again(&mut self, tasks: &mut Tasks<'_>, planner: &mut Planner<'_>) -> Result<()> {
        // First, since some of the other questions count as touching the key.
        let needs_idle = planner.needs.has(Facts::IDLE_TIME);
        let idle_times = if needs_idle { self.instance.idle_times(tasks)? } else { vec![None; tasks.len()] };
        let lengths = self.instance.look(tasks, planner.needs.has(Facts::LENGTH))?;
        let clocks = self.instance.clocks(tasks)?;
        for &now_ms in BTreeSet::from_iter(&clocks) {
            let facts = lengths.iter().copied().zip(idle_times.iter().copied());
            let due = tasks.iter_mut().zip(facts).zip(&clocks).filter(|(_, clock)| **clock == now_ms);
            Self::decide_at(now_ms, due.map(|((task, (len, idle)), _)| (&mut **task, len, idle)), planner);
        }
        Ok(())
    }

    /// Decides on tasks that have just been looked at, each with its key's length and idle time.
    fn decide_at<'t>(
        now_ms: i64,
        tasks: impl Iterator<Item = (&'t mut Task, Option<u64>, Option<u32>)>,
        planner: &mut Planner<'_>,
    ) {
        let (mut batch, mut present) = (Batch::at(now_ms), Vec::new());
        for (task, len, idle_seconds) in tasks.filter(|(task, ..)| task.is_pending()) {
            task.state = TaskState::Left(Reason::NoLongerSelected);
            let Record { key, seen: Some(seen), .. } = &task.record else { continue };
            batch.push(&Key {
                db: key.db,
                name: &key.name,
                value_type: seen.value_type,
                encoding: Encoding::Unknown,
                expire_at_ms: seen.deadline,
                len,
                memory: Some(seen.memory),
                idle_seconds,
                frequency: None,
                fields_with_ttl: false,
            });
            present.push(task);
        }
        let mut present = present.into_iter();
        planner.decide(&mut batch, |key, (action, obstacle)| {
            let task = present.find(|task| task.record.key.name == key.name && task.record.key.db == key.db);
            let task = task.expect("keys are decided in order");
            (task.record.action, task.state) = (action, obstacle.map_or(TaskState::Pending, TaskState::Left));
        });
    }

    /// Starts to write down a group. One that needs no record is changed at once.
    fn announce<'t>(&mut self, mut tasks: Vec<&'t mut Task>, room: &Headroom) -> Result<Option<Announced<'t>>> {
        let records = || tasks.iter().map(|task| &task.record);
        if records().any(|record| Verb::of(record) == Verb::AddTtl) {
            room.check_for_new_ttls()?;
        }
        // An undo is not itself undone: it writes down only what recovery needs.
        if tasks.is_empty() || (self.is_undo && !records().any(|record| self.instance.is_move(record))) {
            return self.change(&mut tasks).map(|()| None);
        }
        let announcement = self.journal.announce(records(), self.is_undo)?;
        Ok(Some(Announced { tasks, announcement, at: Instant::now() }))
    }

    /// Changes a group once it is on disk, and notes how that went.
    fn commit(&mut self, Announced { mut tasks, announcement, at }: Announced<'_>) -> Result<()> {
        let (tasks, overlapped) = (&mut tasks[..], at.elapsed());
        let offset = announcement.wait()?;
        self.learn_from_sync(overlapped, at.elapsed());
        tasks.iter_mut().enumerate().for_each(|(index, task)| task.position = (offset, index));
        let outcome = self.change(tasks);
        let mut unsettled = pick(tasks, |task| task.state == TaskState::Sent && self.instance.is_move(&task.record));
        // Moves that replicas lack have their new names. Their held keys stay, in case a failover drops those.
        if !unsettled.is_empty() && !matches!(outcome, Err(Error::Unreplicated(_))) {
            // Keys should not stay under neither name until someone runs this again. They stay in doubt all the same,
            // since commands on the old connections may yet arrive.
            _ = self
                .instance
                .reopen()
                .and_then(|mut instance| instance.settle_moves(&mut unsettled, self.moves(), false));
            unsettled.iter_mut().for_each(|task| task.state = TaskState::Sent);
        }
        tasks.iter_mut().for_each(|task| task.forget_value());
        outcome.and(self.journal.conclude(offset, tasks.iter().map(|task| task.outcome())))
    }

    /// Slices grow while the server stands idle for over a third of each sync.
    fn learn_from_sync(&mut self, overlapped: Duration, whole: Duration) {
        if overlapped * 3 < whole * 2 {
            self.slice_batches = self.slice_batches.map(|batches| (batches * 2).min(MAX_SLICE_BATCHES));
        }
    }

    fn change(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let (moves, instance) = (self.moves(), &mut *self.instance);
        if let Some(values) = self.values {
            let (run, overwrites) = (moves.names.run, self.journal.index.header.request.job.overwrites());
            instance.overwrite(&mut pick(tasks, |task| task.record.seen.is_some()), values, run)?;
            let outcome = instance.create(&mut pick(tasks, |task| task.record.seen.is_none()), Side::New(values), run);
            // A client has written these since they were found missing.
            for task in tasks.iter_mut().filter(|task| task.state == TaskState::Left(Reason::WrittenSince)) {
                task.state = if overwrites { TaskState::Changed } else { TaskState::Left(Reason::TargetExists) };
            }
            return outcome;
        }
        instance.move_keys(&mut pick(tasks, |task| instance.is_move(&task.record)), moves)?;
        let mut rest = pick(tasks, |task| task.is_pending() && !instance.is_move(&task.record));
        // The tasks of one run all have the same kind of action, and these have all been looked at or none has.
        let Some(first) = rest.first().map(|task| &task.record) else { return Ok(()) };
        let new_name = |task: &Task| task.target().name.clone();
        match (&first.action, first.seen.is_some()) {
            (Action::Delete, false) => instance.unlink(&mut rest),
            (Action::Delete, true) => instance.guarded(&mut rest, Guarded::Delete),
            (Action::Rename(_), false) => instance.rename(&mut rest),
            (Action::Rename(_), true) => instance.guarded(&mut rest, Guarded::Rename(&new_name)),
            (Action::Expire(_), _) => instance.guarded(&mut rest, Guarded::Expire),
            (Action::Create(_), _) => unreachable!("a restore has its values"),
        }
    }
}
