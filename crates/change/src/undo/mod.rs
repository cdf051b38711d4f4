//! Takes back what a journal records, newest first. Each step depends on what the server holds now, so an undo can be
//! repeated, and is right about changes that were never confirmed.

mod restored;
mod step;

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use keyward_core::units;

use crate::error::refuse;
use crate::journal::Outcome;
use crate::report::{Reason, Verb};
use crate::server::{DatabaseLimit, Guarded, NO_KEY};
use crate::settle::{belongs_to, check_settled, discard_drafts, half_moves, require_settled, settle};
use crate::task::{Task, TaskState, Tasks, pick};
use crate::worker::Worker;
use crate::{Action, ChangeCounts, DbKey, Instance, Job, Journal, Record, Result, ServerIdentity};
use restored::TakeBack;
use step::{Found, Step, allow_for_drift, reverse, step};

/// What the user has asked of an undo.
pub struct UndoOptions {
    pub apply: bool,
    /// The database that the address names.
    pub db: Option<u32>,
    /// Whether it is meant that the server or database is not the journal's.
    pub elsewhere: bool,
    /// The user's word that this is the journal's server, where that can't be shown.
    pub same_server: bool,
    /// Whether to bring back keys that may have been deleted on purpose.
    pub revive: bool,
    /// Whether to include what an earlier undo has finished with.
    pub again: bool,
}

/// Refuses a journal that is not for this server and database, or else says whether it is taken elsewhere.
pub fn check_undo(instance: &Instance, journal: &Journal, options: &UndoOptions) -> Result<bool> {
    let index = &journal.index;
    if !index.header.request.job.can_be_undone() {
        return refuse("this purge was made with --no-undo, so its journal holds no values");
    }
    let is_other_server = !options.same_server && !index.header.server.is_shown_in(&instance.identity());
    let is_other_db = other_db(journal, options).is_some();
    if is_other_db && index.databases.len() > 1 {
        return refuse("the journal covers several databases, so the address must name none");
    }
    let address = &index.header.server.address;
    if is_other_server && !options.elsewhere {
        return refuse(format!(
            "the journal is from another server ({address}), or this one has restarted. If it is the same, add \
             --same-server; to undo on another, add --elsewhere"
        ));
    } else if is_other_db && !options.elsewhere {
        return refuse(format!("the journal is from another database ({address}); give --elsewhere if that is meant"));
    }
    Ok(is_other_server || is_other_db)
}

fn other_db(journal: &Journal, options: &UndoOptions) -> Option<u32> {
    // The change may have written to a second database, with `--to-db`.
    let db = options.db.filter(|_| options.db != journal.index.header.request.db);
    db.filter(|&db| journal.index.databases.iter().any(|&theirs| theirs != db))
}

/// `progress` is told of records dealt with.
pub fn undo(
    instance: &mut Instance,
    journal: &mut Journal,
    options: &UndoOptions,
    tally: &mut ChangeCounts<'_>,
    progress: impl Fn(u64),
) -> Result<()> {
    let (is_elsewhere, other_db) = (check_undo(instance, journal, options)?, other_db(journal, options));
    if is_elsewhere {
        journal.make_read_only();
    }
    let index = &journal.index;
    if index.torn_bytes > 0 {
        tally.notes.push(format!(
            "The journal ends in an unfinished write of {}, which is ignored.",
            units::size(index.torn_bytes)
        ));
    }
    if index.chunks.iter().any(|chunk| chunk.outcomes.contains(&Outcome::Undone)) && !(options.again || is_elsewhere) {
        tally.notes.push("What an earlier undo finished is left out; --again includes it.".into());
    }
    let then = index.header.server.clone();
    let may_have_lost_writes = !is_elsewhere && then.has_lost_a_primary(&instance.identity());
    let databases = staging_databases(journal, other_db, then.has_lost_a_primary(&instance.identity()));
    let (ours, others): (Vec<_>, _) =
        instance.staging_keys(&databases)?.into_iter().partition(|key| belongs_to(journal, key));
    let (mut moves, mut half_moved) = (half_moves(journal, &ours)?, HashSet::default());
    // The recorded moves are those of the journal's own databases.
    moves.retain(|moves| other_db.is_none() || moves.chunk.is_none());
    if options.apply {
        discard_drafts(instance, &ours)?;
        settle(instance, journal, moves, options.revive)?;
    } else {
        half_moved.extend(moves.iter().flat_map(|it| &it.tasks).flat_map(|task| task.record.places()).cloned());
    }
    require_settled(&others)?;

    let mut doubted = doubted_keys(journal)?;
    let (worker, restored) =
        (Worker { instance, journal, is_undo: true, values: None, slice_batches: None }, HashSet::default());
    let mut undoer = Undoer { worker, tally, options, then, is_elsewhere, may_have_lost_writes, half_moved, restored };
    for at in (0..undoer.worker.journal.index.chunks.len()).rev() {
        let journal = &*undoer.worker.journal;
        let chunk = journal.index.chunks[at].clone();
        let mut outcomes = chunk.outcomes.clone();
        let mut tasks = Vec::new();
        for (place, mut record) in journal.records(&chunk)?.into_iter().enumerate() {
            let is_due = match outcomes[place] {
                Outcome::OnlyInJournal => true,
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
                tasks.push(Task::at(record, (chunk.offset, place)));
            }
        }
        while !tasks.is_empty() {
            let instance = &mut *undoer.worker.instance;
            let newest = tasks.len().saturating_sub(instance.chunk_size(true));
            instance.pace_by(&instance.shards_of(&Vec::from_iter(&mut tasks[newest..]))?);
            let (newest, mut databases) =
                (tasks.iter().rev().take(instance.chunk_size(true)), DatabaseLimit::default());
            let count = newest.take_while(|task| databases.admit(task.record.key.db)).count();
            undoer.revert(tasks.split_off(tasks.len() - count), &mut outcomes)?;
        }
        if options.apply {
            undoer.worker.journal.amend(at, outcomes);
        }
        progress(chunk.outcomes.len() as u64);
    }
    instance.check()?;
    if options.apply && other_db.is_none() && !(ours.is_empty() && journal.index.move_databases.is_empty()) {
        check_settled(instance, journal, &databases)?;
    }
    if journal.index.damaged_bytes > 0 {
        let damage = units::size(journal.index.damaged_bytes);
        return refuse(format!("{damage} of the journal are damaged, and the changes recorded there can't be undone"));
    }
    if options.apply
        && let Err(error) = journal.finish_undo()
    {
        tally.notes.push(format!("The journal does not record this undo: {error}."));
    }
    Ok(())
}

/// Where a half-moved key would pass for one that is gone. The undo of a purge does not depend on that, and
/// looks only for drafts: those of large values, and those that a process of another release may need.
fn staging_databases(journal: &Journal, other_db: Option<u32>, is_other_process: bool) -> Vec<Option<u32>> {
    let index = &journal.index;
    match index.header.request.job {
        Job::Purge { .. } if index.move_databases.is_empty() && !is_other_process => Vec::new(),
        _ if other_db.is_some() => vec![other_db],
        _ => index.databases.union(&index.move_databases).copied().map(Some).collect(),
    }
}

/// The keys whose deletion or renaming is in doubt, each with whether a later record of it has been met.
fn doubted_keys(journal: &Journal) -> Result<HashMap<DbKey, bool>> {
    let mut doubted = HashMap::default();
    let deletes_or_renames = matches!(journal.index.header.request.job, Job::Purge { .. } | Job::Rename { .. });
    let chunks = journal.index.chunks.iter().filter(|_| deletes_or_renames);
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
    tally: &'u mut ChangeCounts<'s>,
    options: &'u UndoOptions,
    /// The server when the change began.
    then: ServerIdentity,
    is_elsewhere: bool,
    may_have_lost_writes: bool,
    /// In a plan, the names of the moves that the undo would settle first.
    half_moved: HashSet<DbKey>,
    /// Hashes of the collections that were restored. A deletion that a failover dropped was made, and recorded, twice.
    restored: HashSet<u64>,
}

impl Undoer<'_, '_> {
    fn revert(&mut self, mut tasks: Vec<Task>, outcomes: &mut [Outcome]) -> Result<()> {
        let instance = &mut *self.worker.instance;
        instance.check_if_due()?;
        let mut tasks: Vec<_> = tasks.iter_mut().collect();
        // Moves get new positions.
        let places: Vec<_> = tasks.iter().map(|task| task.position.1).collect();
        instance.ready_for(&tasks)?;
        instance.check_targets(&mut tasks)?;
        let (deadlines, clocks) = (instance.deadlines(&mut tasks)?, instance.clocks(&tasks)?);
        let have_imported = instance.have_imported(&self.then);
        let steps = tasks.iter_mut().zip(deadlines).zip(&clocks).map(|((task, deadline), &now_ms)| {
            if have_imported.contains(&true) && have_imported[instance.shard_of(&task.record.key.name)?] {
                allow_for_drift(&mut task.record, deadline);
            }
            let is_there = deadline != NO_KEY;
            let has_target = !task.is_pending() || (!is_there && self.half_moved.contains(&task.record.key));
            let may_be_lost = !is_there && !has_target && instance.may_have_lost(&task.record, &self.then)?;
            let outcome = match outcomes[task.position.1] {
                Outcome::Reverted if self.is_elsewhere => Outcome::Done,
                outcome => outcome,
            };
            let found = Found { deadline, has_target, now_ms, may_be_lost };
            let step = step(&task.record, outcome, found, self.options.revive);
            task.state = if let Step::Leave(reason) = step { TaskState::Left(reason) } else { TaskState::Pending };
            if matches!(step, Step::RenameBack | Step::ResetTtl) {
                reverse(&mut task.record);
            }
            Ok(step)
        });
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let result = self.take_steps(&mut tasks, &steps);
        for (((task, step), place), now_ms) in tasks.iter_mut().zip(steps).zip(places).zip(clocks) {
            // Two dumps of one value can differ, so they are no evidence against a key that we may never have touched.
            let hash = FixedState::default().hash_one(&task.record.key);
            let is_doubted =
                matches!(outcomes[place], Outcome::Doubt | Outcome::Reverted) || self.restored.contains(&hash);
            let is_unproven = is_doubted && !task.record.is_string();
            if self.may_have_lost_writes && task.state == TaskState::Done && !task.record.is_string() {
                self.restored.insert(hash);
            }
            task.state = match (step, task.state) {
                (Step::Compare, TaskState::Done) => TaskState::Left(Reason::AsBefore),
                (Step::Compare, TaskState::Changed) if is_unproven => TaskState::Left(Reason::AsBefore),
                (Step::Compare, TaskState::Left(Reason::Gone)) => TaskState::Changed,
                (Step::Compare | Step::ResetTtl, TaskState::Changed) => TaskState::Left(Reason::WrittenSince),
                (_, state) => state,
            };
            let verb = match step {
                Step::RenameBack => Verb::Rename,
                Step::ResetTtl => Verb::ResetTtl,
                Step::TakeBack if !task.record.has_live_value(now_ms) => Verb::Delete,
                _ => Verb::Restore,
            };
            if step == Step::Restore || (step == Step::TakeBack && verb == Verb::Restore) {
                task.record.action = Action::Delete;
            }
            self.tally.count(task, verb);
            let is_over =
                task.state == TaskState::Done || matches!(task.state, TaskState::Left(reason) if !reason.is_skip());
            // A value that is only in the journal must never pass for a rename that was made.
            if is_over && outcomes[place] != Outcome::OnlyInJournal {
                outcomes[place] = Outcome::Reverted;
            }
        }
        self.worker.instance.spend(tasks.len());
        result
    }

    fn take_steps(&mut self, tasks: &mut Tasks<'_>, steps: &[Step]) -> Result<()> {
        // `pick` asks about each task once, in order.
        let with = |wanted: Step| {
            let mut steps = steps.iter();
            move |_: &Task| steps.next() == Some(&wanted)
        };
        let room = self.worker.instance.headroom()?;
        self.worker.instance.compare_if_harmless(&mut pick(tasks, with(Step::Compare)), &room)?;
        let (run, apply) = (self.worker.journal.index.header.id, self.options.apply);
        TakeBack { instance: self.worker.instance, run, apply }.all(&mut pick(tasks, with(Step::TakeBack)))?;
        if !apply {
            for task in pick(tasks, with(Step::Restore)).into_iter().filter(|task| !room.can_restore(&task.record)) {
                task.state = TaskState::Left(Reason::NoRoom);
            }
            pick(tasks, Task::is_pending).into_iter().for_each(|task| task.state = TaskState::Done);
            return Ok(());
        }
        self.worker.instance.guarded(&mut pick(tasks, with(Step::ResetTtl)), Guarded::Expire)?;
        self.worker.run(&mut pick(tasks, with(Step::RenameBack)), None)?;
        self.worker.instance.bring_back(&mut pick(tasks, with(Step::Restore)), run)
    }
}
