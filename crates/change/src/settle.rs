//! Deals with what a stopped run has left on the server: staging keys, and moves that a failover dropped.
//!
//! The server is asked which staging keys it has. A journal can't say: a failover may bring back some that were gone.

use std::collections::BTreeMap;

use foldhash::HashSet;
use keyward_core::units::counted;

use crate::error::refuse;
use crate::journal::Outcome;
use crate::report::Reason;
use crate::server::{Moves, NO_KEY, StagedMove, StagingNames, is_draft, run_of};
use crate::task::{Task, TaskState, pick};
use crate::{DbKey, Error, Instance, Journal, Record, Result};

/// Fails if there are any staging keys, since their values are under neither name, where no selection finds them.
pub fn require_settled(staging_keys: &[DbKey]) -> Result<()> {
    let runs = staging_keys.iter().filter_map(|key| run_of(&key.name)).collect();
    if staging_keys.is_empty() { Ok(()) } else { Err(Error::Unsettled { keys: staging_keys.len() as u64, runs }) }
}

/// The moves that these staging keys belong to, each once, with its record if the name holds one.
fn moves_of(staging_keys: &[DbKey]) -> BTreeMap<(StagingNames, (u64, usize)), Option<Record>> {
    let moves = staging_keys.iter().filter_map(|key| StagedMove::of(&key.name));
    moves.map(|found| ((found.names, found.position), found.record)).collect()
}

/// Ends the half-done moves of any run in these databases, going by the names of their staging keys alone. `None`
/// stands for all databases. It deletes no value that is nowhere else, and fails if it has to leave any.
pub fn settle_without_journal(instance: &mut Instance, databases: &[Option<u32>], revive: bool) -> Result<()> {
    let (mut may_be_deleted, mut runs) = (0, BTreeMap::<_, Vec<_>>::new());
    let staging_keys = instance.staging_keys(databases)?;
    discard_drafts(instance, &staging_keys)?;
    for ((names, position), record) in moves_of(&staging_keys) {
        runs.entry(names).or_default().extend(record.map(|record| Task::at(record, position)));
    }
    for (names, mut tasks) in runs {
        instance.settle_moves(&mut Vec::from_iter(&mut tasks), Moves { names, are_journaled: false }, revive)?;
        may_be_deleted += tasks.iter().filter(|task| task.state == TaskState::Left(Reason::MayBeDeleted)).count();
    }
    let left = match instance.staging_keys(databases)?.len() {
        0 => return Ok(()),
        count => counted(count as u64, "staging key"),
    };
    let why = match may_be_deleted {
        0 => "both names of the move are taken, or the name does not tell the move",
        _ => "a client may have deleted the original on purpose. Add --revive to give such copies their new names",
    };
    refuse(format!(
        "{left} can't be settled: {why}. `keyward keys --rule staging-key` lists them, to RENAME or delete by hand"
    ))
}

/// Whether a staging key is of a run with this journal.
pub(crate) fn belongs_to(journal: &Journal, key: &DbKey) -> bool {
    run_of(&key.name) == Some(journal.index.header.id)
}

/// Deletes the drafts among these staging keys.
pub(crate) fn discard_drafts(instance: &mut Instance, staging_keys: &[DbKey]) -> Result<()> {
    instance.discard_drafts(&Vec::from_iter(staging_keys.iter().filter(|key| is_draft(&key.name)).cloned()))
}

/// Half-done moves that can be settled together.
pub(crate) struct HalfMoves {
    names: StagingNames,
    /// The index of the journal's chunk that records them. An undo elsewhere records none.
    pub chunk: Option<usize>,
    pub tasks: Vec<Task>,
}

/// The moves of this journal that these staging keys belong to.
pub(crate) fn half_moves(journal: &Journal, staging_keys: &[DbKey]) -> Result<Vec<HalfMoves>> {
    let mut chunks = BTreeMap::<_, Vec<_>>::new();
    for ((names, position), record) in moves_of(staging_keys) {
        let chunk = journal.index.chunks.binary_search_by_key(&position.0, |chunk| chunk.offset).ok();
        if names.run == journal.index.header.id {
            chunks.entry((names, chunk)).or_default().push((position, record));
        }
    }
    let mut all = Vec::new();
    for ((names, chunk), found) in chunks {
        let saved = chunk.map(|at| journal.records(&journal.index.chunks[at])).transpose()?.unwrap_or_default();
        let (mut recorded, mut unrecorded) = (Vec::new(), Vec::new());
        for (position, named) in found {
            // A copy of the journal may have been continued apart from this one, with other records at these offsets.
            let is_that_move = |it: &&Record| named.as_ref().is_none_or(|named| *named == it.without_facts());
            match saved.get(position.1).filter(|it| it.was_staged()).filter(is_that_move) {
                Some(record) => recorded.push(Task::at(record.clone(), position)),
                None => unrecorded.extend(named.map(|record| Task::at(record, position))),
            }
        }
        all.extend([HalfMoves { names, chunk, tasks: recorded }, HalfMoves { names, chunk: None, tasks: unrecorded }]);
    }
    Ok(all)
}

/// Ends these moves, and notes in the journal how each went.
pub(crate) fn settle(
    instance: &mut Instance,
    journal: &mut Journal,
    moves: Vec<HalfMoves>,
    revive: bool,
) -> Result<()> {
    for HalfMoves { names, chunk, mut tasks } in moves {
        instance.settle_moves(
            &mut Vec::from_iter(&mut tasks),
            Moves { names, are_journaled: chunk.is_some() },
            revive,
        )?;
        if let Some(at) = chunk {
            let mut outcomes = journal.index.chunks[at].outcomes.clone();
            for task in tasks.iter().filter(|task| task.state != TaskState::Sent) {
                outcomes[task.position.1] = task.outcome();
            }
            journal.amend(at, outcomes);
        }
    }
    Ok(())
}

/// The databases to scan for the staging keys that the journal had when it was opened.
pub(crate) fn move_databases(journal: &Journal) -> Vec<Option<u32>> {
    journal.index.move_databases.iter().copied().map(Some).collect()
}

/// The last step of finishing or undoing a run that has made moves before. Commands of a process that was cut off may
/// reach the server late, and some staging keys can't be settled.
pub(crate) fn check_settled(instance: &mut Instance, journal: &Journal, databases: &[Option<u32>]) -> Result<()> {
    match instance.staging_keys(databases)?.iter().filter(|key| belongs_to(journal, key)).count() {
        0 => Ok(()),
        count => refuse(format!(
            "this journal's run still has {}; run this again, and if they stay, run a change with --settle",
            counted(count as u64, "staging key")
        )),
    }
}

/// Readies a run for going on with its journal. Gives the keys that it had moved, and that are under neither name
/// after a restart or a failover. To `revive` gives them their old names instead, so that they are moved again.
pub fn resume(instance: &mut Instance, journal: &mut Journal, revive: bool) -> Result<Vec<Record>> {
    if journal.index.move_databases.is_empty() {
        return Ok(Vec::new());
    }
    let mut ours = instance.staging_keys(&move_databases(journal))?;
    ours.retain(|key| belongs_to(journal, key));
    discard_drafts(instance, &ours)?;
    let moves = half_moves(journal, &ours)?;
    settle(instance, journal, moves, revive)?;
    let (mut missing, mut met) = (Vec::new(), HashSet::default());
    // A key that was moved twice has its last value in the later record.
    for chunk in journal.index.chunks.iter().rev() {
        let mut tasks = Vec::new();
        for (record, outcome) in journal.records(chunk)?.into_iter().zip(&chunk.outcomes) {
            let was_made = record.was_staged() && matches!(outcome, Outcome::Done | Outcome::Doubt);
            if was_made && instance.may_have_lost(&record, &journal.index.header.server)? {
                tasks.push(Task::new(record));
            }
        }
        if tasks.is_empty() {
            continue;
        }
        let mut tasks = Vec::from_iter(&mut tasks);
        instance.ready_for(&tasks)?;
        instance.check_targets(&mut tasks)?;
        let mut found = instance.deadlines(&mut tasks)?.into_iter().zip(instance.clocks(&tasks)?);
        let mut nameless = pick(&mut tasks, |task| {
            let (deadline, now_ms) = found.next().expect("each key was asked about");
            let is_alive = task.record.deadline().is_none_or(|deadline| deadline > now_ms);
            deadline == NO_KEY && task.is_pending() && is_alive && met.insert(task.record.key.clone())
        });
        if revive {
            instance.bring_back(&mut nameless, journal.index.header.id)?;
        }
        missing.extend(
            nameless.iter().filter(|task| task.state != TaskState::Done).map(|task| task.record.without_facts()),
        );
    }
    Ok(missing)
}
