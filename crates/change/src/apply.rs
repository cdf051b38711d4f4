//! Carries out a plan, a chunk at a time: look, decide again, save, journal, change.

use std::fs::File;
use std::sync::mpsc::{self, SyncSender};

use keyward_audit::Batch;
use keyward_core::units::counted;
use keyward_core::{Encoding, Facts, Key};

use crate::conflict::Conflicts;
use crate::error::refuse;
use crate::report::{Reason, Verb};
use crate::restore::sort_out;
use crate::server::{Guarded, Headroom, Moves, Side, StagingNames};
use crate::settle::{check_settled, move_databases};
use crate::task::{Task, TaskState, Tasks, pick};
use crate::{Action, ChangeCounts, Error, Instance, Job, Journal, NewKey, Plan, Planner, Record, Result};

/// A key that is written between each of so many looks and changes is skipped.
pub(crate) const ATTEMPTS: usize = 8;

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
        let mut worker = Worker { instance, journal, is_undo: false, values: values.as_ref() };
        for sample in samples.iter().flatten().flatten() {
            worker.instance.ready_connections(sample.places())?;
            worker.instance.rehearse(&planner.policy.job, sample)?;
        }
        if adds_ttls {
            worker.instance.headroom()?.check_for_new_ttls()?;
        }
        worker.instance.check()?;
        for shard in 0..worker.instance.shards() {
            worker.instance.pace_by(shard);
            while let mut tasks = queue.next(shard, worker.instance.chunk_size(looks_at_keys))?
                && !tasks.is_empty()
            {
                let outcome = worker.run_planned(&mut tasks, &mut planner);
                worker.instance.spend(tasks.len());
                progress(tasks.len() as u64);
                finished.send(tasks).expect("counting does not panic");
                outcome?;
            }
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
        worker.journal.finish(false)
    };
    // The server would stand idle while a chunk is counted.
    let (finished, chunks) = mpsc::sync_channel::<Vec<Task>>(1);
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| chunks.into_iter().flatten().for_each(|task| tally.count(&task, Verb::of(&task.record))));
        run(finished)
    });
    (tally, outcome)
}

/// Makes the changes of one chunk, for a run or its undo.
pub(crate) struct Worker<'w> {
    pub instance: &'w mut Instance,
    pub journal: &'w mut Journal,
    pub is_undo: bool,
    /// For a restore, the elements of its large values.
    pub values: Option<&'w File>,
}

impl Worker<'_> {
    /// Where a rename's conflicts have a winner, the deletions of the losers are added to the tasks.
    fn run_planned(&mut self, tasks: &mut Vec<Task>, planner: &mut Planner<'_>) -> Result<()> {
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
        self.instance.ready_for(tasks)?;
        let can_be_undone = self.journal.index.header.request.job.can_be_undone();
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
        let mut pending = pick(tasks, Task::is_pending);
        self.instance
            .measure(&mut pick(&mut pending, |task| self.instance.wants_value(&task.record, can_be_undone)))?;
        let mut rest = &mut pending[..];
        while !rest.is_empty() {
            let (group, room) = self.save_next(&mut rest, can_be_undone)?;
            if let Some(values) = self.values {
                self.instance.digest_by_trial(group, values, self.journal.index.header.id)?;
            }
            self.commit(&mut pick(group, Task::is_pending), &room)?;
            group.iter_mut().for_each(|task| task.forget_value());
        }
        Ok(())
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
        let mut batch = Batch::at(self.instance.now_ms()?);
        let mut present = Vec::new();
        let facts = lengths.into_iter().zip(idle_times);
        for (task, (len, idle_seconds)) in tasks.iter_mut().zip(facts).filter(|(task, _)| task.is_pending()) {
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
        Ok(())
    }

    fn commit(&mut self, tasks: &mut Tasks<'_>, room: &Headroom) -> Result<()> {
        let records = || tasks.iter().map(|task| &task.record);
        if records().any(|record| Verb::of(record) == Verb::AddTtl) {
            room.check_for_new_ttls()?;
        }
        let moves = || records().filter(|record| self.instance.is_move(record));
        // An undo is not itself undone: it writes down only what recovery needs.
        if tasks.is_empty() || (self.is_undo && moves().next().is_none()) {
            return self.change(tasks);
        }
        let offset = self.journal.announce(records(), self.is_undo)?;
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
        outcome.and(self.journal.conclude(offset, tasks.iter().map(|task| task.outcome())))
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
