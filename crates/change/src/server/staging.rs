//! Moves a key to another slot or database, through names that only this run knows.
//!
//! 1. RESTORE the saved value as the *copy*, in the target's slot.
//! 2. If the source is still as saved, rename it to *held*, in its own slot. No write can reach it after that.
//! 3. RENAMENX the copy to the target and, in the same step, leave a *receipt*.
//! 4. Once the target's replicas have that, delete the held key. If step 3 failed, rename it back instead.
//! 5. Delete the receipt, or the copy.
//!
//! After a crash, a held key means that steps 3 to 5 are due, and all can be repeated. With no held key, only step 5
//! is. The source is held and not deleted because a missing source could as well be another client's doing. The
//! receipt is needed because a missing copy may have been evicted, and a target may be another client's.

use std::collections::BTreeMap;
use std::time::Duration;

use keyward_client::{Token, Value};

use super::write::string_payload;
use super::{Guarded, Instance, Side, StagingNames};
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks, fitting, pick};
use crate::{DbKey, Error, Record, Result};

/// So many keys at most are under neither name at once.
const BATCH: usize = 250;
/// The longest wait for replicas to confirm a batch.
const REPLICA_PATIENCE: Duration = Duration::from_secs(5);

/// The moves of one run.
#[derive(Clone, Copy)]
pub struct Moves {
    pub names: StagingNames,
    /// Whether a journal has their values. If not, a staging key may be the only place where a value is.
    pub are_journaled: bool,
}

impl Instance {
    /// For saved records that have a position. After an error, some may be [`TaskState::Sent`].
    pub(crate) fn move_keys(&mut self, mut tasks: &mut Tasks<'_>, moves: Moves) -> Result<()> {
        while !tasks.is_empty() {
            self.rest_if_due()?;
            self.dialer.interrupt.check()?;
            let size = fitting(tasks, self.batch_bytes, |task| task.record.weight()).min(self.batch_size()).min(BATCH);
            let batch = tasks.split_off_mut(..size).expect("so many are left");
            self.load_script()?;
            self.critical_section(batch, |instance, batch| {
                instance.restore(batch, Side::Saved, |task| moves.names.copy(task))?;
                if instance.fault.is_none() {
                    let mut copied = pick(batch, |task| task.state == TaskState::Done);
                    instance.guarded(&mut copied, Guarded::Rename(&|task| moves.names.held(task).name))?;
                } else {
                    batch.iter_mut().for_each(|task| task.state = TaskState::Pending);
                }
                instance.conclude_moves(batch, moves, false)
            })?;
        }
        Ok(())
    }

    /// For moves that are in doubt. Those that had not begun, or had ended, become [`TaskState::Sent`].
    ///
    /// With no journal, a copy whose key is under no other name stays, since a client may have deleted that key on
    /// purpose. To `revive` gives it the target's name.
    pub(crate) fn settle_moves(&mut self, tasks: &mut Tasks<'_>, moves: Moves, revive: bool) -> Result<()> {
        tasks.chunks_mut(BATCH).try_for_each(|batch| {
            self.critical_section(batch, |instance, batch| {
                instance.ready_for(batch)?;
                instance.load_script()?;
                for task in batch.iter() {
                    let (held, copy) = (moves.names.held(task), moves.names.copy(task));
                    for place in [&held, &copy, &task.record.key, task.target()] {
                        instance.send(place, &["EXISTS"], &[&place.name])?;
                    }
                }
                for task in batch.iter_mut() {
                    let mut exists = || instance.reply("EXISTS", &[]).map(|reply| reply == Token::Int(1));
                    task.state = match [exists()?, exists()?, exists()?, exists()?] {
                        [true, ..] => TaskState::Done,
                        [false, true, false, false] if !moves.are_journaled && revive => TaskState::Done,
                        [false, true, false, false] if !moves.are_journaled => TaskState::Left(Reason::MayBeDeleted),
                        _ => TaskState::Sent,
                    };
                }
                instance.take_fault()?;
                let mut due = pick(batch, |task| task.state != TaskState::Left(Reason::MayBeDeleted));
                instance.conclude_moves(&mut due, moves, true)
            })
        })
    }

    /// Runs the steps with no rest, and deaf to Ctrl-C. If anything goes wrong, the whole batch is in doubt.
    fn critical_section<'t>(
        &mut self,
        batch: &mut Tasks<'t>,
        steps: impl FnOnce(&mut Self, &mut Tasks<'t>) -> Result<()>,
    ) -> Result<()> {
        self.is_in_critical_section = true;
        let outcome = steps(self, batch).and_then(|()| self.take_fault());
        self.is_in_critical_section = false;
        outcome.inspect_err(|_| batch.iter_mut().for_each(|task| task.state = TaskState::Sent))
    }

    /// Steps 3 to 5. On entry, [`TaskState::Done`] means that the source is held.
    fn conclude_moves(&mut self, batch: &mut Tasks<'_>, moves: Moves, is_recovery: bool) -> Result<()> {
        let names = moves.names;
        let mut holding = pick(batch, |task| task.state == TaskState::Done);
        self.publish(&mut holding, names, is_recovery)?;
        let mut failed = pick(&mut holding, |task| !matches!(task.state, TaskState::Done | TaskState::Sent));
        failed.iter().try_for_each(|task| self.send_rename(&names.held(task), &task.record.key))?;
        for task in &mut failed {
            task.state = match self.rename_reply()? {
                TaskState::Left(Reason::TargetExists) if moves.are_journaled => TaskState::Left(Reason::OnlyInJournal),
                TaskState::Left(Reason::TargetExists) | TaskState::Pending => TaskState::Sent,
                _ => task.state,
            };
        }
        self.wait_for_replicas(&pick(&mut holding, |task| task.state == TaskState::Done))?;
        let spent = holding
            .iter()
            .filter(|task| matches!(task.state, TaskState::Done | TaskState::Left(Reason::OnlyInJournal)));
        self.discard(spent.map(|task| names.held(task)).collect())?;
        // After an error a source may still be held, and settling it needs the copy or the receipt.
        let is_sound = self.fault.is_none();
        let mut useless = Vec::new();
        for task in batch.iter().filter(|task| is_sound || task.state == TaskState::Pending) {
            useless.extend((task.state != TaskState::Done).then(|| names.copy(task)));
            useless.extend((task.state == TaskState::Done || is_recovery).then(|| names.receipt(task)));
        }
        self.discard(useless)
    }

    /// Step 3. A task stays [`TaskState::Done`] only if the target is shown to have come from its copy.
    fn publish(&mut self, tasks: &mut Tasks<'_>, names: StagingNames, is_recovery: bool) -> Result<()> {
        let empty = string_payload(b"");
        for task in tasks.iter() {
            let keys = [&names.copy(task).name[..], &task.target().name, &names.receipt(task).name];
            self.send_script(task.target(), "publish", &keys, &[&empty])?;
        }
        let mut unproven = Vec::new();
        for task in tasks {
            task.state = match self.script_reply()?.as_deref().and_then(<[Value]>::first).and_then(Value::text) {
                Some("+") => TaskState::Done,
                Some("e") => TaskState::Left(Reason::TargetExists),
                // The copy expired or was evicted.
                Some("g") => TaskState::Changed,
                Some(_) => TaskState::Left(Reason::Unconfirmed),
                // The script did not run, but an earlier one may have.
                None if is_recovery => TaskState::Sent,
                None => TaskState::Pending,
            };
            if task.state == TaskState::Left(Reason::Unconfirmed) {
                task.state = TaskState::Left(Reason::TargetExists);
                unproven.extend((is_recovery && task.record.value().is_some()).then_some(task));
            }
        }
        // With neither copy nor receipt, a target that has the very value is as good as ours.
        let as_target = |task: &&mut &mut Task| Task::new(Record { key: task.target().clone(), ..task.record.clone() });
        let mut targets: Vec<_> = unproven.iter().map(as_target).collect();
        self.compare(&mut targets.iter_mut().collect::<Vec<_>>())?;
        for (task, _) in unproven.into_iter().zip(targets).filter(|(_, target)| target.state == TaskState::Done) {
            task.state = TaskState::Done;
        }
        Ok(())
    }

    /// A failover of the target's shard could otherwise drop step 3, while the source's shard keeps step 4.
    fn wait_for_replicas(&mut self, tasks: &Tasks<'_>) -> Result<()> {
        let mut connections = BTreeMap::new();
        for task in tasks {
            let (target, shard) = (task.target(), self.shard_of(&task.target().name)?);
            if self.primaries[shard].replicas > 0 && shard != self.shard_of(&task.record.key.name)? {
                connections.insert((shard, target.db), target);
            }
        }
        let patience = REPLICA_PATIENCE.min(self.dialer.timeout / 2).as_millis().max(1).to_string();
        for (&(shard, _), target) in &connections {
            let replicas = self.primaries[shard].replicas.to_string();
            self.send(target, &["WAIT", &replicas, &patience], &[])?;
        }
        let mut lagging = None;
        for &(shard, _) in connections.keys() {
            // Where WAIT is refused, finishing and undoing still find what a failover dropped.
            if self.any_reply()?.number().is_some_and(|count: usize| count < self.primaries[shard].replicas) {
                lagging = Some(self.primaries[shard].node.endpoint.to_string());
            }
        }
        lagging.map_or(Ok(()), |primary| Err(Error::Unreplicated(primary)))
    }

    pub(super) fn discard(&mut self, places: Vec<DbKey>) -> Result<()> {
        places.iter().try_for_each(|place| self.send(place, &["UNLINK"], &[&place.name]))?;
        places.iter().try_for_each(|_| self.reply("UNLINK", &[]).map(drop))
    }
}
