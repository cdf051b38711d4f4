//! Decides which keys of a backup the server is to get, and puts them in the plan with their values.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use keyward_core::Key;
use keyward_rdb::Payload;

use super::Plan;
use super::backup::{BackupBatch, Stored};
use crate::journal::Outcome;
use crate::record::{Content, NewKey};
use crate::report::Reason;
use crate::server::is_large_to_restore;
use crate::value::{Body, Summary, Value};
use crate::{Action, DbKey, Instance, Journal, Record, Result};

/// What the plan of a restore goes by, besides the selection.
pub struct Restoring {
    /// The server's time.
    now_ms: i64,
    /// The database that the address names. The backup's keys in any other are left out.
    db: Option<u32>,
    /// Whether two keys may be bound for one name.
    may_clash: bool,
    hasher: RandomState,
    /// Hashes, in order, of the keys that an earlier run with this journal has restored, and of those that it may have.
    done: Vec<u64>,
    doubted: Vec<u64>,
    /// Whether a selected key was left out for its database.
    pub has_other_databases: bool,
}

impl Restoring {
    /// `journal` tells what an earlier run has done.
    pub fn new(instance: &mut Instance, journal: Option<&Journal>, db: Option<u32>, may_clash: bool) -> Result<Self> {
        let (hasher, mut done, mut doubted) = (RandomState::default(), Vec::new(), Vec::new());
        for (journal, chunk) in journal.iter().flat_map(|it| it.index.chunks.iter().map(move |chunk| (it, chunk))) {
            for (record, outcome) in journal.records(chunk)?.iter().zip(&chunk.outcomes) {
                let hash = hasher.hash_one(&record.key);
                match outcome {
                    Outcome::NotDone => {}
                    Outcome::Done if !instance.may_have_lost(record, &journal.index.header.server)? => done.push(hash),
                    _ => doubted.push(hash),
                }
            }
        }
        done.sort_unstable();
        doubted.sort_unstable();
        Ok(Self { now_ms: instance.now_ms()?, db, may_clash, hasher, done, doubted, has_other_databases: false })
    }

    fn is_in(&self, hashes: &[u64], key: &DbKey) -> bool {
        !hashes.is_empty() && hashes.binary_search(&self.hasher.hash_one(key)).is_ok()
    }
}

impl Plan<'_> {
    /// Adds the selected keys of a backup.
    pub(crate) fn add_backup(
        &mut self,
        batch: &mut BackupBatch,
        restoring: &mut Restoring,
        instance: &mut Instance,
    ) -> Result<()> {
        // A key is known again by where its name is in the batch.
        let place = |key: &Key<'_>| (key.db, key.name.as_ptr_range());
        let mut decided = Vec::new();
        self.planner.decide(&mut batch.keys, |key, decision| decided.push((place(key), decision)));
        let mut entries = batch.keys.keys().zip(&batch.values);
        for (wanted, (action, obstacle)) in decided {
            let (key, stored) = entries.find(|(key, _)| place(key) == wanted).expect("keys are decided in order");
            let own = || DbKey { db: key.db, name: key.name.into() };
            let target = if let Action::Rename(target) = action { target } else { own() };
            let mut new = NewKey {
                source: (target.db != key.db || target.name != key.name).then(own),
                value_type: key.value_type,
                deadline: key.expire_at_ms.map(|deadline| deadline.max(1)),
                memory: key.memory.unwrap_or(0),
                digest: 0,
                is_large: false,
                was_tried: restoring.is_in(&restoring.doubted, &target),
                content: Content::Absent,
            };
            let obstacle = if restoring.db.is_some_and(|db| db != key.db) {
                restoring.has_other_databases = true;
                Some(Reason::OtherDatabase)
            } else if key.has_expired(restoring.now_ms) {
                Some(Reason::Expired)
            } else if obstacle.is_some() {
                obstacle
            } else if restoring.is_in(&restoring.done, &target) {
                Some(Reason::AlreadyRestored)
            } else {
                let summary = self.take_value(&mut new, stored, &batch.payloads, restoring.now_ms)?;
                summary.map_or_else(|reason| Ok(Some(reason)), |it| obstacle_at(instance, &target, &new, &it))?
            };
            let mut record = Record { key: target, action: Action::Create(Box::new(new)), seen: None };
            match obstacle {
                Some(reason) => self.tally.leave(&record, reason),
                None => {
                    if restoring.may_clash {
                        self.queue.claim(&record.key);
                    }
                    self.spool(&mut record, instance)?;
                }
            }
        }
        Ok(())
    }

    /// Fills in what `new` says of its value. Decoding it for the digest also shows that it is sound.
    fn take_value(
        &self,
        new: &mut NewKey,
        stored: &Stored,
        payloads: &[u8],
        now_ms: i64,
    ) -> Result<std::result::Result<Summary, Reason>> {
        let summary = match stored {
            Stored::Unread(reason) => return Ok(Err(*reason)),
            Stored::Spooled(range, summary) => {
                new.content = Content::Spooled(range.clone());
                *summary
            }
            Stored::Payload(range) => {
                let payload = &payloads[range.clone()];
                if !self.keeps_facts {
                    new.content = Content::Payload(Payload::new(payload)?.to_portable());
                }
                Value { value_type: new.value_type, deadline: None, body: Body::Payload(payload) }.summary(now_ms)?
            }
        };
        new.digest = summary.digest;
        new.is_large = is_large_to_restore(new.value_type, &summary);
        // Every field has expired, or it is one of the empty collections that a server drops on loading.
        Ok(if summary.elements == 0 { Err(Reason::Expired) } else { Ok(summary) })
    }
}

/// Why the server can't be given this key, if it can't.
fn obstacle_at(instance: &mut Instance, key: &DbKey, new: &NewKey, summary: &Summary) -> Result<Option<Reason>> {
    if !instance.has_database(key)? {
        return Ok(Some(Reason::NoDatabase));
    }
    let Some(commands) = summary.newer_commands(new.value_type) else { return Ok(Some(Reason::CannotHold)) };
    for command in commands {
        if !instance.has_command(key, command)? {
            return Ok(Some(Reason::CannotHold));
        }
    }
    Ok(None)
}
