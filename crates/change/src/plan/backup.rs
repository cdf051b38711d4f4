//! Reads backups into batches of keys with their values, on a thread of its own, so that choosing among them overlaps.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender};

use anyhow::{Result, anyhow};
use keyward_audit::Batch;
use keyward_core::{Encoding, Facts, Interrupt, Key, slot};
use keyward_rdb::{Copied, KeyHeader, Record, ValueReader};

use super::planner::Planner;
use crate::report::Reason;
use crate::server::{Limits, SHORT_PAYLOAD};
use crate::value::{Element, ElementFile, Splitter, Summary, has_elements};

/// The bytes of payloads at which a batch is handed over.
const BATCH_BYTES: usize = 1 << 20;

/// What became of a key's value when the key was read.
pub enum Stored {
    /// It is this stretch of the batch's payloads.
    Payload(Range<usize>),
    /// Its elements are this stretch of the file.
    Spooled(Range<u64>, Summary),
    /// It was passed over, and the key can't be restored for this reason.
    Unread(Reason),
}

/// Keys of a backup, each with its value.
#[derive(Default)]
pub struct BackupBatch {
    /// The keys, as seen when the backup was saved.
    pub keys: Batch,
    /// One for each key.
    pub values: Vec<Stored>,
    /// The payloads, one after another.
    pub payloads: Vec<u8>,
}

/// Reads the keys that a restore may select.
pub struct BackupReader<'s> {
    /// Tells early whether a large value is wanted, so that no other is spooled.
    pub planner: Planner<'s>,
    /// The exact names that were asked for, and that no backup has had so far.
    pub missing: BTreeSet<Vec<u8>>,
    /// Whether the selection depends on the time.
    pub goes_by_time: bool,
    /// Where large values go. A plan that is only shown keeps none.
    pub file: Option<ElementFile>,
    /// The longest element that is taken.
    pub limits: Limits,
    /// The server's time.
    pub now_ms: i64,
    /// Stops the reading.
    pub interrupt: Interrupt,
    /// Takes the batches.
    pub full: SyncSender<BackupBatch>,
    /// Gives them back, so that their memory is used again.
    pub emptied: Receiver<BackupBatch>,
}

impl BackupReader<'_> {
    /// Reads one backup to its end, and verifies its checksum. If it `has_peers`, the slots that it was importing are theirs.
    pub fn read(&mut self, backup: &mut ValueReader<impl Read>, has_peers: bool) -> Result<()> {
        let may_matter = self.planner.name_filter();
        // With no time of saving, every key counts as alive then, so that the plan counts those that have expired.
        let unknown = if self.goes_by_time { self.now_ms } else { 0 };
        let saved_ms = backup.info().ctime.map_or(unknown, |seconds| seconds * 1000);
        let importing = backup.info().importing_slots.clone();
        let mut batch = self.next_batch(saved_ms);
        let (mut missing, interrupt) = (std::mem::take(&mut self.missing), self.interrupt.clone());
        let mut is_wanted = |name: &[u8]| {
            if !missing.is_empty() {
                missing.remove(name);
            }
            let is_anothers = has_peers && !importing.is_empty() && importing.contains(&slot(name));
            // Ctrl-C must end a long run of unwanted keys too.
            (!is_anothers && may_matter(name)) || interrupt.check().is_err()
        };
        while let Some(record) = backup.next_record_where(&mut is_wanted)? {
            self.interrupt.check()?;
            self.add(record, &mut batch)?;
            if batch.keys.is_full() || batch.payloads.len() >= BATCH_BYTES {
                self.send(std::mem::replace(&mut batch, self.next_batch(saved_ms)))?;
            }
        }
        self.missing = missing;
        self.send(batch)
    }

    fn next_batch(&self, now_ms: i64) -> BackupBatch {
        let mut batch = self.emptied.try_recv().unwrap_or_default();
        if batch.keys.now_ms != now_ms {
            batch.keys = Batch::at(now_ms);
        }
        batch.keys.clear();
        batch.values.clear();
        batch.payloads.clear();
        batch
    }

    fn send(&self, batch: BackupBatch) -> Result<()> {
        self.interrupt.check()?;
        self.full.send(batch).map_err(|_| anyhow!("the planning has stopped"))
    }

    #[inline]
    fn add(&mut self, record: Record<'_, impl Read>, batch: &mut BackupBatch) -> Result<()> {
        let KeyHeader { value_type, has_metadata, .. } = record.header();
        let limit = if has_elements(value_type) { SHORT_PAYLOAD } else { self.limits.largest_value() };
        let (key, stored) = match record.copy(limit as usize)? {
            Copied::Whole(key, payload) => {
                let start = batch.payloads.len();
                batch.payloads.extend_from_slice(payload.as_bytes());
                (key, Stored::Payload(start..batch.payloads.len()))
            }
            Copied::NeedsDecoding(record) if has_elements(value_type) && self.may_take(&record.header(), batch) => {
                self.spool(record)?
            }
            Copied::NeedsDecoding(record) => (record.measure()?, Stored::Unread(Reason::TooLarge)),
        };
        batch.keys.push(&key);
        batch.values.push(if has_metadata { Stored::Unread(Reason::CannotHold) } else { stored });
        Ok(())
    }

    /// Whether the key may turn out to be restored, once its size is known.
    fn may_take(&mut self, header: &KeyHeader<'_>, batch: &BackupBatch) -> bool {
        let KeyHeader { db, name, value_type, expire_at_ms, idle_seconds, frequency, .. } = *header;
        let (encoding, len, memory, fields_with_ttl) = (Encoding::Unknown, None, None, false);
        let key =
            Key { db, name, value_type, encoding, expire_at_ms, len, memory, idle_seconds, frequency, fields_with_ttl };
        let (mut alone, needs) = (Batch::at(batch.keys.now_ms), self.planner.needs);
        alone.push(&key);
        let mut is_taken = needs.has(Facts::MEMORY) || needs.has(Facts::LENGTH);
        self.planner.decide(&mut alone, |_, (_, obstacle)| is_taken |= obstacle.is_none());
        is_taken
    }

    fn spool<'r>(&mut self, record: Record<'r, impl Read>) -> Result<(Key<'r>, Stored)> {
        let (file, mut summary) = (&mut self.file, Summary::default());
        let start = file.as_ref().map_or(0, ElementFile::end);
        let visit = &mut |element: Element<'_>| {
            summary.add(element);
            self.interrupt.check()?;
            file.as_mut().map_or(Ok(()), |file| file.push(element))
        };
        let mut splitter = Splitter::new(record.header().value_type, self.now_ms, self.limits.largest_value(), visit);
        let key = record.decode(|piece| splitter.add(piece))?;
        if !splitter.finish()? {
            return Ok((key, Stored::Unread(Reason::TooLarge)));
        }
        Ok((key, Stored::Spooled(start..file.as_ref().map_or(0, ElementFile::end), summary)))
    }
}
