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

use keyward_client::Token;

use super::nameless::MAX_NAMELESS;
use super::staging_name::Moves;
use super::{Instance, Side};
use crate::report::Reason;
use crate::task::{TaskState, Tasks, fitting, pick};
use crate::{DbKey, Error, Result};

/// On a long link, steps 1, 4 and 5 are taken for this many keys at a time, for each batch that may be in flight. Their
/// round trips then count for little beside those of steps 2 and 3.
const MOVES_PER_BATCH_IN_FLIGHT: usize = 4 * MAX_NAMELESS;
/// As many as a long link has under way. Settling takes no key's name away, and a key that has none must not wait for
/// the round trips of the many that have.
const MOVES_SETTLED_TOGETHER: usize = 16 * MOVES_PER_BATCH_IN_FLIGHT;
/// The longest wait for replicas to confirm a batch.
const REPLICA_PATIENCE: Duration = Duration::from_secs(5);

impl Instance {
    /// For saved records that have a position. After an error, some may be [`TaskState::Sent`].
    pub(crate) fn move_keys(&mut self, mut tasks: &mut Tasks<'_>, moves: Moves) -> Result<()> {
        while !tasks.is_empty() {
            self.rest_if_due()?;
            self.dialer.interrupt.check()?;
            let size = match self.fills_long_link() {
                true => tasks.len().min(MOVES_PER_BATCH_IN_FLIGHT * self.batches_in_flight()),
                false => fitting(tasks, self.batch_bytes, |task| task.record.weight())
                    .min(self.batch_size())
                    .min(MAX_NAMELESS),
            };
            let batch = tasks.split_off_mut(..size).expect("so many are left");
            self.load_script()?;
            self.critical_section(batch, |instance, batch| {
                instance.restore(batch, Side::Saved, |task| moves.names.copy(task))?;
                let is_sound = instance.fault.is_none();
                let mut copied = pick(batch, |task| task.state == TaskState::Done || !is_sound);
                copied.iter_mut().for_each(|task| task.state = TaskState::Pending);
                instance.swap_names(copied, moves)?;
                instance.clear_up(batch, moves, false)
            })?;
            // Ctrl-C leaves some of the batch pending.
            self.dialer.interrupt.check()?;
        }
        Ok(())
    }

    /// For moves that are in doubt. Those that had not begun, or had ended, become [`TaskState::Sent`].
    ///
    /// With no journal, a copy whose key is under no other name stays, since a client may have deleted that key on
    /// purpose. To `revive` gives it the target's name.
    pub(crate) fn settle_moves(&mut self, tasks: &mut Tasks<'_>, moves: Moves, revive: bool) -> Result<()> {
        tasks.chunks_mut(MOVES_SETTLED_TOGETHER).try_for_each(|batch| {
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
                instance.name_held_keys(&mut pick(&mut due, |task| task.state == TaskState::Done), moves)?;
                instance.clear_up(&mut due, moves, true)
            })
        })
    }

    /// Runs the steps deaf to Ctrl-C, and with no rest but those that they take themselves.
    /// If anything goes wrong, the whole batch is in doubt.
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

    /// Steps 4 and 5. On entry, [`TaskState::Done`] means that the target has its name.
    fn clear_up(&mut self, batch: &mut Tasks<'_>, moves: Moves, is_recovery: bool) -> Result<()> {
        let names = moves.names;
        self.wait_for_replicas(&pick(batch, |task| task.state == TaskState::Done))?;
        let spent =
            batch.iter().filter(|task| matches!(task.state, TaskState::Done | TaskState::Left(Reason::OnlyInJournal)));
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
