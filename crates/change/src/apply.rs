//! Carries out a plan, a chunk at a time: look, decide again, save, journal, change.

use std::sync::mpsc::{self, SyncSender};

use keyward_audit::{Batch, Encoding, Facts, Key};

use crate::journal::Outcome;
use crate::report::{Reason, Verb};
use crate::server::{Guarded, Room};
use crate::task::{Fate, Task, Tasks, fitting, pick};
use crate::{Action, Fleet, Job, Journal, Plan, Planner, Record, Result, Tally};

/// A key that is written between each of so many looks and changes is skipped.
const ATTEMPTS: usize = 8;

pub struct Options {
    /// The largest key, by MEMORY USAGE, whose value may be read.
    pub max_size: u64,
    pub allow_eviction: bool,
}

/// The tally holds what was done, even if an error then stopped the run. `progress` is told of keys dealt with.
pub fn apply<'s>(
    plan: Plan<'s>,
    fleet: &mut Fleet,
    journal: &mut Journal,
    options: &Options,
    progress: impl Fn(u64),
) -> (Tally<'s>, Result<()>) {
    let Plan { mut planner, mut tally, mut queue, samples, adds_ttls, has_moves, .. } = plan;
    queue.seal();
    let looks_at_keys = planner.policy.job == Job::Purge { no_undo: false } || planner.needs_facts || has_moves;
    let mut run = |finished: SyncSender<Vec<Task>>| {
        let mut worker = Worker { fleet, journal, options, longest_payload: u64::MAX, is_undo: false };
        worker.fleet.ready_lanes(samples.iter().flatten())?;
        for sample in samples.iter().flatten() {
            let longest = worker.fleet.rehearse(&planner.policy.job, sample, has_moves)?;
            worker.longest_payload = worker.longest_payload.min(longest);
        }
        if adds_ttls {
            worker.fleet.room(options)?.check_for_new_ttls()?;
        }
        worker.fleet.check()?;
        for shard in 0..worker.fleet.shards() {
            worker.fleet.pace_by(shard);
            while let mut tasks = queue.next(shard, worker.fleet.chunk_size(looks_at_keys))?
                && !tasks.is_empty()
            {
                let outcome = worker.run(&mut tasks.iter_mut().collect::<Vec<_>>(), Some(&mut planner));
                worker.fleet.spend(tasks.len());
                progress(tasks.len() as u64);
                finished.send(tasks).expect("counting does not panic");
                outcome?;
            }
        }
        worker.fleet.check()?;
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

/// Ends the moves that an earlier run with this journal left half done, so that no staging key remains.
pub fn settle(fleet: &mut Fleet, journal: &mut Journal) -> Result<()> {
    for index in 0..journal.index.chunks.len() {
        let chunk = &journal.index.chunks[index];
        if !chunk.outcomes.contains(&Outcome::Doubt) {
            continue;
        }
        let mut outcomes = chunk.outcomes.clone();
        let records = journal.records(chunk)?.into_iter().enumerate();
        let moves = records.filter(|(at, it)| outcomes[*at] == Outcome::Doubt && it.was_staged());
        let mut tasks: Vec<_> =
            moves.map(|(at, record)| Task { record, fate: Fate::Sent, ticket: (chunk.offset, at) }).collect();
        fleet.settle_moves(&mut tasks.iter_mut().collect::<Vec<_>>(), journal.index.header.id)?;
        tasks.iter().for_each(|task| outcomes[task.ticket.1] = task.outcome());
        journal.amend(index, outcomes);
    }
    Ok(())
}

pub(crate) struct Worker<'w> {
    pub fleet: &'w mut Fleet,
    pub journal: &'w mut Journal,
    pub options: &'w Options,
    pub longest_payload: u64,
    pub is_undo: bool,
}

impl Worker<'_> {
    /// With no planner, the tasks are done whatever their keys now hold.
    pub fn run(&mut self, tasks: &mut Tasks<'_>, mut planner: Option<&mut Planner<'_>>) -> Result<()> {
        for attempt in 0..ATTEMPTS {
            let mut due = pick(tasks, |task| task.fate == if attempt == 0 { Fate::Pending } else { Fate::Changed });
            if due.is_empty() {
                break;
            }
            due.iter_mut().for_each(|task| (task.fate, task.record.seen) = (Fate::Pending, None));
            self.attempt(&mut due, planner.as_deref_mut())?;
        }
        Ok(())
    }

    fn attempt(&mut self, tasks: &mut Tasks<'_>, planner: Option<&mut Planner<'_>>) -> Result<()> {
        self.fleet.check_if_due()?;
        self.fleet.ready_for(tasks)?;
        let can_be_undone = self.journal.index.header.request.job.can_be_undone();
        self.fleet.check_targets(&mut pick(tasks, |task| self.fleet.is_move(&task.record)))?;
        match planner.filter(|planner| planner.needs_facts) {
            Some(planner) => self.decide_again(&mut pick(tasks, Task::is_pending), planner)?,
            None => {
                let is_saved = |task: &Task| task.is_pending() && self.fleet.must_save(&task.record, can_be_undone);
                self.fleet.look(&mut pick(tasks, is_saved), false)?;
            }
        }
        let mut pending = pick(tasks, Task::is_pending);
        let mut rest = &mut pending[..];
        while !rest.is_empty() {
            let room = self.fleet.room(self.options)?;
            // Undo must not give the old TTL to a string that has been SET since, so that value is kept if it can be.
            let saves = |record: &Record| {
                record.memory() <= room.largest_key
                    && (self.fleet.must_save(record, can_be_undone)
                        || record.action == Action::Expire(None) && record.is_string())
            };
            let size = fitting(rest, room.chunk_bytes, |record| if saves(record) { record.memory() } else { 0 });
            let group = rest.split_off_mut(..size).expect("so many are left");
            self.fleet.save(&mut pick(group, |task| saves(&task.record)))?;
            for task in group.iter_mut().filter(|task| task.is_pending()) {
                let is_restorable = task.record.value().is_some_and(|value| value.len() as u64 <= self.longest_payload);
                if !is_restorable && self.fleet.must_save(&task.record, can_be_undone) {
                    task.fate = Fate::Left(Reason::TooLarge);
                } else if let Some(seen) = task.record.seen.as_mut().filter(|_| !is_restorable) {
                    seen.value = None;
                }
            }
            self.commit(&mut pick(group, Task::is_pending), &room)?;
            group.iter_mut().flat_map(|task| &mut task.record.seen).for_each(|seen| seen.value = None);
        }
        Ok(())
    }

    /// The server checks, in the same step as the change, that the facts behind the new decision still hold.
    fn decide_again(&mut self, tasks: &mut Tasks<'_>, planner: &mut Planner<'_>) -> Result<()> {
        // First, since some of the other questions count as touching the key.
        let needs_idle = planner.needs.has(Facts::IDLE_TIME);
        let idle_times = if needs_idle { self.fleet.idle_times(tasks)? } else { vec![None; tasks.len()] };
        let lengths = self.fleet.look(tasks, planner.needs.has(Facts::LENGTH))?;
        let mut batch = Batch::default();
        batch.now_ms = self.fleet.now_ms()?;
        let mut present = Vec::new();
        let facts = lengths.into_iter().zip(idle_times);
        for (task, (len, idle_seconds)) in tasks.iter_mut().zip(facts).filter(|(task, _)| task.is_pending()) {
            task.fate = Fate::Left(Reason::NoLongerSelected);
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
            (task.record.action, task.fate) = (action, obstacle.map_or(Fate::Pending, Fate::Left));
        });
        Ok(())
    }

    fn commit(&mut self, tasks: &mut Tasks<'_>, room: &Room) -> Result<()> {
        let records = || tasks.iter().map(|task| &task.record);
        if records().any(|record| Verb::of(record) == Verb::AddTtl) {
            room.check_for_new_ttls()?;
        }
        let moves = || records().filter(|record| self.fleet.is_move(record));
        room.check_for_copies(moves().map(Record::memory).sum())?;
        // An undo is not itself undone: it writes down only what recovery needs.
        if tasks.is_empty() || (self.is_undo && moves().next().is_none()) {
            return self.change(tasks);
        }
        let offset = self.journal.announce(records(), self.is_undo)?;
        tasks.iter_mut().enumerate().for_each(|(index, task)| task.ticket = (offset, index));
        let outcome = self.change(tasks);
        let mut unsettled = pick(tasks, |task| task.fate == Fate::Sent && self.fleet.is_move(&task.record));
        if !unsettled.is_empty() {
            // Keys should not stay under neither name until someone runs this again. They stay in doubt all the same,
            // since commands on the old connections may yet arrive.
            _ = self
                .fleet
                .reopen()
                .and_then(|mut fleet| fleet.settle_moves(&mut unsettled, self.journal.index.header.id));
            unsettled.iter_mut().for_each(|task| task.fate = Fate::Sent);
        }
        outcome.and(self.journal.conclude(offset, tasks.iter().map(|task| task.outcome())))
    }

    fn change(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let fleet = &mut *self.fleet;
        fleet.move_keys(&mut pick(tasks, |task| fleet.is_move(&task.record)), self.journal.index.header.id)?;
        let mut rest = pick(tasks, |task| task.is_pending() && !fleet.is_move(&task.record));
        // The tasks of one run all have the same kind of action, and these have all been looked at or none has.
        let Some(first) = rest.first().map(|task| &task.record) else { return Ok(()) };
        let new_name = |task: &Task| task.record.target().expect("it is a rename").name.clone();
        match (&first.action, first.seen.is_some()) {
            (Action::Delete, false) => fleet.unlink(&mut rest),
            (Action::Delete, true) => fleet.guarded(&mut rest, Guarded::Delete),
            (Action::Rename(_), false) => fleet.rename(&mut rest),
            (Action::Rename(_), true) => fleet.guarded(&mut rest, Guarded::Rename(&new_name)),
            (Action::Expire(_), _) => fleet.guarded(&mut rest, Guarded::Expire),
        }
    }
}
