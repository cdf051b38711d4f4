//! Moves a key to another slot or database, through two names that only this run knows.
//!
//! 1. RESTORE the saved value as the *copy*, in the target's slot.
//! 2. If the source is still as saved, rename it to *held*, in its own slot. No write can reach it after that.
//! 3. RENAMENX the copy to the target.
//! 4. Delete the held key; or, if step 3 failed, rename it back and then delete the copy.
//!
//! After a crash, a held key means that steps 3 and 4 are due, and both can be repeated. With no held key, a copy is
//! of no use. The source is held and not deleted because a missing source could as well be another client's doing.

use std::sync::LazyLock;

use keyward_audit::slot;
use keyward_live::Token;
use keyward_schema::STAGING_PREFIX;

use super::write::value_bytes;
use super::{Fleet, Guarded};
use crate::report::Reason;
use crate::task::{Fate, Task, Tasks, fitting, pick};
use crate::{Place, Result};

/// So many keys at most are under neither name at once.
const BATCH: usize = 250;

/// For each slot, the least number that is a hash tag for it.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut tags = vec![0; 16384];
    (0..110_000).rev().for_each(|tag: u32| tags[usize::from(slot(itoa::Buffer::new().format(tag).as_bytes()))] = tag);
    tags
});

fn beside(key: &Place, suffix: std::fmt::Arguments<'_>) -> Place {
    let tag = TAGS[usize::from(slot(&key.name))];
    Place { db: key.db, name: format!("{STAGING_PREFIX}{{{tag}}}:{suffix}").into() }
}

/// A name in the same slot that no key has.
pub fn trial_name(key: &Place) -> Place {
    beside(key, format_args!("trial"))
}

fn target(task: &Task) -> &Place {
    task.record.target().expect("a move has a target")
}

fn copy(run: u32, task: &Task) -> Place {
    beside(target(task), format_args!("{run:08x}:{}:{}:copy", task.ticket.0, task.ticket.1))
}

fn held(run: u32, task: &Task) -> Place {
    beside(&task.record.key, format_args!("{run:08x}:{}:{}:held", task.ticket.0, task.ticket.1))
}

impl Fleet {
    /// For saved records that are in the journal with this id. After an error, some may be [`Fate::Sent`].
    pub(crate) fn move_keys(&mut self, mut tasks: &mut Tasks<'_>, run: u32) -> Result<()> {
        while !tasks.is_empty() {
            self.rest_if_due()?;
            self.dialer.interrupt.check()?;
            let size = fitting(tasks, self.batch_bytes, value_bytes).min(self.batch_size()).min(BATCH);
            let batch = tasks.split_off_mut(..size).expect("so many are left");
            self.hurry(batch, |fleet, batch| {
                fleet.restore(batch, |task| copy(run, task))?;
                if fleet.fault.is_none() {
                    let mut copied = pick(batch, |task| task.fate == Fate::Done);
                    fleet.guarded(&mut copied, Guarded::Rename(&|task| held(run, task).name))?;
                } else {
                    batch.iter_mut().for_each(|task| task.fate = Fate::Pending);
                }
                fleet.conclude_moves(batch, run, false)
            })?;
        }
        Ok(())
    }

    /// For moves that are in doubt. Those that had not begun, or had ended, stay [`Fate::Sent`].
    pub(crate) fn settle_moves(&mut self, tasks: &mut Tasks<'_>, run: u32) -> Result<()> {
        tasks.chunks_mut(BATCH).try_for_each(|batch| {
            self.hurry(batch, |fleet, batch| {
                fleet.ready_for(batch)?;
                for place in batch.iter().map(|task| held(run, task)) {
                    fleet.send(&place, &["EXISTS"], &[&place.name])?;
                }
                for task in batch.iter_mut() {
                    task.fate = if fleet.reply("EXISTS", &[])? == Token::Int(1) { Fate::Done } else { Fate::Sent };
                }
                fleet.conclude_moves(batch, run, true)
            })
        })
    }

    /// If anything goes wrong, the whole batch is in doubt.
    fn hurry<'t>(
        &mut self,
        batch: &mut Tasks<'t>,
        steps: impl FnOnce(&mut Self, &mut Tasks<'t>) -> Result<()>,
    ) -> Result<()> {
        self.is_hurrying = true;
        let outcome = steps(self, batch).and_then(|()| self.take_fault());
        self.is_hurrying = false;
        outcome.inspect_err(|_| batch.iter_mut().for_each(|task| task.fate = Fate::Sent))
    }

    /// Steps 3 and 4. On entry, [`Fate::Done`] means that the source is held.
    fn conclude_moves(&mut self, batch: &mut Tasks<'_>, run: u32, is_recovery: bool) -> Result<()> {
        let mut holding = pick(batch, |task| task.fate == Fate::Done);
        for task in &holding {
            self.send_rename(&copy(run, task), target(task))?;
            self.send(target(task), &["EXISTS"], &[&target(task).name])?;
        }
        for task in &mut holding {
            task.fate = match (self.rename_reply()?, self.reply("EXISTS", &[])?) {
                // Step 3 was done before a crash.
                (Fate::Left(Reason::Gone), Token::Int(1)) if is_recovery => Fate::Done,
                // The copy expired or was evicted.
                (Fate::Left(Reason::Gone), _) => Fate::Changed,
                (fate, _) => fate,
            };
        }
        let mut failed = pick(&mut holding, |task| task.fate != Fate::Done);
        failed.iter().try_for_each(|task| self.send_rename(&held(run, task), &task.record.key))?;
        for task in &mut failed {
            task.fate = match self.rename_reply()? {
                Fate::Left(Reason::TargetExists) => Fate::Left(Reason::OnlyInJournal),
                Fate::Pending => Fate::Sent,
                _ => task.fate,
            };
        }
        let spent = holding.iter().filter(|task| matches!(task.fate, Fate::Done | Fate::Left(Reason::OnlyInJournal)));
        self.discard(spent.map(|task| held(run, task)).collect())?;
        // After an error a source may still be held, and a missing copy would then read as step 3 done.
        let is_sound = self.fault.is_none();
        let is_useless = |task: &&&mut Task| task.fate == Fate::Pending || (is_sound && task.fate != Fate::Done);
        self.discard(batch.iter().filter(is_useless).map(|task| copy(run, task)).collect())
    }

    fn discard(&mut self, places: Vec<Place>) -> Result<()> {
        places.iter().try_for_each(|place| self.send(place, &["UNLINK"], &[&place.name]))?;
        places.iter().try_for_each(|_| self.reply("UNLINK", &[]).map(drop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_a_tag() {
        assert!((0..16384).eq(TAGS.iter().map(|tag| slot(tag.to_string().as_bytes()))));
    }
}
