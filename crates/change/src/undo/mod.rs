//! Takes back what a journal records, newest first. Each step depends on what the server holds now, so an undo can be
//! repeated, and is right about changes that were never confirmed.

mod step;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use keyward_schema::units;

use crate::apply::Worker;
use crate::error::refuse;
use crate::journal::Outcome;
use crate::report::{Reason, Verb};
use crate::server::{FewDatabases, Guarded};
use crate::task::{Fate, Task, Tasks, fitting, pick};
use crate::{Action, Fleet, Job, Journal, Options, Place, Record, Result, Tally, settle};
use step::{Found, Step, reverse, step};

pub struct UndoOptions {
    pub limits: Options,
    pub apply: bool,
    /// The database that the address names.
    pub db: Option<u32>,
    /// Whether it is meant that the server or database is not the journal's.
    pub elsewhere: bool,
    /// Whether to include what an earlier undo has finished with.
    pub again: bool,
}

/// Refuses a journal that is not for this server and database, or else says whether it is taken elsewhere.
pub fn check_undo(fleet: &Fleet, journal: &Journal, options: &UndoOptions) -> Result<bool> {
    let index = &journal.index;
    if !index.header.request.job.can_be_undone() {
        return refuse("this purge was made with --no-undo, so its journal holds no values");
    }
    let is_other_server = !index.header.server.is_continued_by(&fleet.marks());
    let is_other_db = other_db(journal, options).is_some();
    if is_other_db && index.databases.len() > 1 {
        return refuse("the journal covers several databases, so the address must name none");
    }
    if (is_other_server || is_other_db) && !options.elsewhere {
        let what = if is_other_server { "server" } else { "database" };
        let address = &index.header.server.address;
        return refuse(format!("the journal is from another {what} ({address}); give --elsewhere if that is meant"));
    }
    Ok(is_other_server || is_other_db)
}

fn other_db(journal: &Journal, options: &UndoOptions) -> Option<u32> {
    options.db.filter(|&db| journal.index.databases.iter().any(|&theirs| theirs != db))
}

/// `progress` is told of records dealt with.
pub fn undo(
    fleet: &mut Fleet,
    journal: &mut Journal,
    options: &UndoOptions,
    tally: &mut Tally<'_>,
    progress: impl Fn(u64),
) -> Result<()> {
    let (is_elsewhere, other_db) = (check_undo(fleet, journal, options)?, other_db(journal, options));
    let (index, marks) = (&journal.index, fleet.marks());
    if index.torn_bytes > 0 {
        tally.notes.push(format!(
            "The journal ends in an unfinished write of {}, which is ignored.",
            units::size(index.torn_bytes)
        ));
    }
    if index.chunks.iter().any(|chunk| chunk.outcomes.contains(&Outcome::Undone)) && !(options.again || is_elsewhere) {
        tally.notes.push("What an earlier undo finished is left out; --again includes it.".into());
    }
    let may_have_lost_writes = !is_elsewhere && index.header.server.may_have_lost_writes(&marks);
    let writes_marks = options.apply && !is_elsewhere;
    if options.apply && other_db.is_none() {
        settle(fleet, journal)?;
    }

    let mut doubted = doubted_keys(journal)?;
    let worker = Worker { fleet, journal, options: &options.limits, longest_payload: u64::MAX, is_undo: true };
    let mut undoer =
        Undoer { worker, tally, is_applied: options.apply, may_have_lost_writes, restored: HashSet::default() };
    for at in (0..undoer.worker.journal.index.chunks.len()).rev() {
        let journal = &*undoer.worker.journal;
        let chunk = journal.index.chunks[at].clone();
        let mut outcomes = chunk.outcomes.clone();
        let mut tasks = Vec::new();
        for (place, mut record) in journal.records(&chunk)?.into_iter().enumerate() {
            let is_due = match outcomes[place] {
                Outcome::Stranded => true,
                _ if chunk.is_undo => false,
                Outcome::NotDone => false,
                Outcome::Undone => options.again || is_elsewhere,
                Outcome::Done | Outcome::Doubt | Outcome::Reverted => true,
            };
            // A run that was resumed has a later and better record of the keys that it had yet to change.
            let has_later =
                doubted.get_mut(&record.key).filter(|_| !chunk.is_undo && outcomes[place] != Outcome::NotDone);
            let is_superseded =
                has_later.is_some_and(|it| std::mem::replace(it, true)) && outcomes[place] == Outcome::Doubt;
            if is_due && !is_superseded {
                if let Some(db) = other_db {
                    redirect(&mut record, db);
                }
                tasks.push(Task { record, fate: Fate::Pending, ticket: (chunk.offset, place) });
            }
        }
        while !tasks.is_empty() {
            let fleet = &mut *undoer.worker.fleet;
            fleet.pace_by(fleet.shard_of(&tasks[0].record.key.name)?);
            let (newest, mut databases) = (tasks.iter().rev().take(fleet.chunk_size(true)), FewDatabases::default());
            let count = newest.take_while(|task| databases.admit(task.record.key.db)).count();
            undoer.revert(tasks.split_off(tasks.len() - count), &mut outcomes)?;
        }
        if writes_marks {
            undoer.worker.journal.amend(at, outcomes);
        }
        progress(chunk.outcomes.len() as u64);
    }
    fleet.check()?;
    if journal.index.damaged_bytes > 0 {
        let damage = units::size(journal.index.damaged_bytes);
        return refuse(format!("{damage} of the journal are damaged, and the changes recorded there can't be undone"));
    }
    if writes_marks && let Err(error) = journal.finish(true) {
        tally.notes.push(format!("The journal does not record this undo: {error}."));
    }
    Ok(())
}

/// The keys whose deletion or renaming is in doubt, each with whether a later record of it has been met.
fn doubted_keys(journal: &Journal) -> Result<HashMap<Place, bool>> {
    let mut doubted = HashMap::default();
    let chunks = journal.index.chunks.iter().filter(|_| journal.index.header.request.job != Job::FixTtl);
    for chunk in chunks.filter(|chunk| chunk.outcomes.contains(&Outcome::Doubt)) {
        let records = journal.records(chunk)?.into_iter().zip(&chunk.outcomes);
        doubted
            .extend(records.filter(|(_, outcome)| **outcome == Outcome::Doubt).map(|(record, _)| (record.key, false)));
    }
    Ok(doubted)
}

fn redirect(record: &mut Record, db: u32) {
    if let Action::Rename(target) = &mut record.action
        && target.db == record.key.db
    {
        target.db = db;
    }
    record.key.db = db;
}

struct Undoer<'u, 's> {
    worker: Worker<'u>,
    tally: &'u mut Tally<'s>,
    is_applied: bool,
    may_have_lost_writes: bool,
    /// Hashes of the collections that were restored. A deletion that a failover dropped was made, and recorded, twice.
    restored: HashSet<u64>,
}

impl Undoer<'_, '_> {
    fn revert(&mut self, mut tasks: Vec<Task>, outcomes: &mut [Outcome]) -> Result<()> {
        let fleet = &mut *self.worker.fleet;
        fleet.check_if_due()?;
        let mut tasks: Vec<_> = tasks.iter_mut().collect();
        // Moves get new tickets.
        let places: Vec<_> = tasks.iter().map(|task| task.ticket.1).collect();
        fleet.ready_for(&tasks)?;
        fleet.check_targets(&mut tasks)?;
        let (deadlines, now_ms) = (fleet.deadlines(&mut tasks)?, fleet.now_ms()?);
        let steps = tasks.iter_mut().zip(deadlines).map(|(task, deadline)| {
            let found = Found { deadline, has_target: !task.is_pending(), now_ms };
            let step = step(&task.record, outcomes[task.ticket.1], found, self.may_have_lost_writes);
            task.fate = if let Step::Leave(reason) = step { Fate::Left(reason) } else { Fate::Pending };
            if matches!(step, Step::RenameBack | Step::ResetTtl) {
                reverse(&mut task.record);
            }
            step
        });
        let steps: Vec<_> = steps.collect();
        let result = self.take_steps(&mut tasks, &steps);
        for ((task, step), place) in tasks.iter_mut().zip(steps).zip(places) {
            // Two dumps of one value can differ, so they are no evidence against a key that we may never have touched.
            let hash = FixedState::default().hash_one(&task.record.key);
            let is_doubted =
                matches!(outcomes[place], Outcome::Doubt | Outcome::Reverted) || self.restored.contains(&hash);
            let is_unproven = is_doubted && !task.record.is_string();
            if self.may_have_lost_writes && task.fate == Fate::Done && !task.record.is_string() {
                self.restored.insert(hash);
            }
            task.fate = match (step, task.fate) {
                (Step::Compare, Fate::Done) => Fate::Left(Reason::AsBefore),
                (Step::Compare, Fate::Changed) if is_unproven => Fate::Left(Reason::AsBefore),
                (Step::Compare, Fate::Left(Reason::Gone)) => Fate::Changed,
                (Step::Compare | Step::ResetTtl, Fate::Changed) => Fate::Left(Reason::WrittenSince),
                (_, fate) => fate,
            };
            let verb = match step {
                Step::RenameBack => Verb::Rename,
                Step::ResetTtl => Verb::ResetTtl,
                _ => Verb::Restore,
            };
            if step == Step::Restore {
                task.record.action = Action::Delete;
            }
            self.tally.count(task, verb);
            let is_over = task.fate == Fate::Done || matches!(task.fate, Fate::Left(reason) if !reason.is_skip());
            // A move in doubt stays so, to be settled again should a late command reach the server. A stranded one must
            // never pass for a rename that was made.
            let is_open_move = outcomes[place] == Outcome::Doubt && task.record.was_staged();
            if is_over && !is_open_move && outcomes[place] != Outcome::Stranded {
                outcomes[place] = Outcome::Reverted;
            }
        }
        self.worker.fleet.spend(tasks.len());
        result
    }

    fn take_steps(&mut self, tasks: &mut Tasks<'_>, steps: &[Step]) -> Result<()> {
        // `pick` asks about each task once, in order.
        let with = |wanted: Step| {
            let mut steps = steps.iter();
            move |_: &Task| steps.next() == Some(&wanted)
        };
        self.worker.fleet.room(self.worker.options)?;
        self.worker.fleet.guarded(&mut pick(tasks, with(Step::Compare)), Guarded::Compare)?;
        if !self.is_applied {
            pick(tasks, Task::is_pending).into_iter().for_each(|task| task.fate = Fate::Done);
            return Ok(());
        }
        self.worker.fleet.guarded(&mut pick(tasks, with(Step::ResetTtl)), Guarded::Expire)?;
        self.worker.run(&mut pick(tasks, with(Step::RenameBack)), None)?;
        let mut absent = pick(tasks, with(Step::Restore));
        let mut rest = &mut absent[..];
        while !rest.is_empty() {
            let room = self.worker.fleet.room(self.worker.options)?;
            let group =
                rest.split_off_mut(..fitting(rest, room.chunk_bytes, Record::memory)).expect("so many are left");
            room.check_for_copies(group.iter().map(|task| task.record.memory()).sum())?;
            self.worker.fleet.restore(group, |task| task.record.key.clone())?;
        }
        Ok(())
    }
}
