//! Reads the backups of a restore into a plan. Each is read to its end, so that a damaged one is refused before any write.

use std::sync::mpsc;
use std::thread;

use anyhow::{Result, bail};
use keyward_audit::{Audit, Criteria};
use keyward_source::Sources;

use crate::plan::{BackupReader, Restoring};
use crate::report::Reason;
use crate::value::ElementFile;
use crate::{Action, DbKey, Error, Instance, Job, Journal, Plan, Planner, Record};

/// Batches that wait between the thread that reads and the one that plans.
const QUEUED_BATCHES: usize = 2;

/// Ends a reading of names that has met a sign of locks, queues or data that the schema lacks.
#[derive(Debug, thiserror::Error)]
#[error("the guards need an audit")]
pub struct NeedsAudit;

/// What a restore is asked to do.
pub struct Restore<'s, 'r> {
    /// The job, which is a restore.
    pub job: &'r Job,
    /// Which keys it takes.
    pub criteria: &'r Criteria,
    /// The backups, with the schema and env of the server.
    pub backups: &'s Sources,
    /// The database that the server's address names.
    pub db: Option<u32>,
}

impl<'s> Restore<'s, '_> {
    /// Fails with [`NeedsAudit`] if the guards need an `audit` of the backups, and there is none.
    pub fn plan(
        &self,
        audit: Option<&'s Audit>,
        instance: &mut Instance,
        mut journal: Option<&mut Journal>,
    ) -> Result<Plan<'s>> {
        let Self { job, criteria, backups, db } = *self;
        let was_empty = journal.as_ref().map_or(instance.identity().is_empty, |it| it.index.header.server.is_empty);
        let planner = || {
            let mut planner = Planner::new(job.clone(), backups.scope(), criteria, audit)?;
            // That is loading a backup, and no client can be using the locks and queues in it.
            if was_empty && criteria.is_empty() {
                planner.lift_role_guards();
            }
            crate::Result::Ok(planner)
        };
        let may_clash = backups.has_several_dumps() || job.moves_names();
        let mut restoring = Restoring::new(instance, journal.as_deref(), db, may_clash)?;
        let file = journal.as_ref().map(|it| ElementFile::new(it.folder())).transpose().map_err(Error::Spool)?;
        let mut plan = Plan::new(planner()?, instance, journal.take())?;
        let ((full, batches), (recycle, emptied)) = (mpsc::sync_channel(QUEUED_BATCHES), mpsc::channel());
        let mut reader = BackupReader {
            planner: planner()?,
            missing: criteria.names.iter().cloned().collect(),
            goes_by_time: !criteria.rules.is_empty(),
            file,
            limits: instance.limits(),
            now_ms: instance.now_ms()?,
            interrupt: backups.options().interrupt.clone(),
            full,
            emptied,
        };
        let (notes, missing, file) = thread::scope(|scope| {
            let reading = scope.spawn(move || {
                let notes = backups.read_values(|backup, has_peers| reader.read(backup, has_peers))?;
                drop(reader.full);
                anyhow::Ok((notes, reader.missing, reader.file.map(ElementFile::finish).transpose()?))
            });
            for mut batch in batches {
                if plan.planner.has_clue(&mut batch.keys) {
                    bail!(NeedsAudit);
                }
                plan.add_backup(&mut batch, &mut restoring, instance)?;
                _ = recycle.send(batch);
            }
            reading.join().expect("reading does not panic")
        })?;
        if let (Some(db), 0, true) =
            (db, plan.keys, restoring.has_other_databases && !plan.tally.has_more_than_other_databases())
        {
            bail!(
                "the address names db {db}, and the selected keys are in others; drop it, and add --to-db {db} to put them there"
            );
        }
        for name in missing {
            let key = DbKey { db: db.unwrap_or(0), name: name[..].into() };
            plan.tally.leave(&Record { key, action: Action::Delete, seen: None }, Reason::NotInBackup);
        }
        plan.values = file;
        plan.tally.notes.extend(notes);
        Ok(plan)
    }
}
