//! How much goes to the servers at a time, and the rests between.
//!
//! A *chunk* of tasks shares one sync of the journal. It is sent in *batches*, which the pacer sizes. Within a batch, a
//! *call* is the keys that share one command.

use std::collections::VecDeque;
use std::ops::Range;

use keyward_client::{Error as Fault, Pacer, sampling_work};

use super::Instance;
use crate::task::{Tasks, fitting};
use crate::{Record, Result};

/// Keys in one command, which holds the server for well under a millisecond.
const CALL_KEYS: usize = 200;
/// Batches for each sync of the journal. The more there are, the likelier a key is written after it was looked at.
const CHUNK_BATCHES: usize = 8;
/// The same where keys are not looked at, and a sync would otherwise take as long as the changes.
const BLIND_CHUNK_BATCHES: usize = 40;
/// One for the server to work on while we read the other's replies.
const CAUTIOUS_IN_FLIGHT: usize = 2;

impl Instance {
    /// From now on, rests follow the load of this shard.
    pub(crate) fn pace_by(&mut self, shard: usize) {
        if self.pacer.as_ref().is_none_or(|(current, _)| *current != shard) {
            self.pacer = Some((shard, Pacer::new(&self.pace, &self.primaries[shard].node)));
        }
    }

    pub(super) fn batch_size(&self) -> usize {
        self.pacer.as_ref().map_or(CALL_KEYS, |(_, pacer)| pacer.batch_size())
    }

    fn batches_in_flight(&self) -> usize {
        match &self.pacer {
            Some((_, pacer)) if self.has_ample_room => pacer.batches_in_flight(),
            _ => CAUTIOUS_IN_FLIGHT,
        }
    }

    pub(crate) fn chunk_size(&self, looks_at_keys: bool) -> usize {
        match self.batch_size() {
            size if self.pace.rate().is_some() => size,
            size if looks_at_keys || size < CALL_KEYS => size * CHUNK_BATCHES.max(self.batches_in_flight()),
            size => size * BLIND_CHUNK_BATCHES,
        }
    }

    /// Counts keys against `--rate`.
    pub(crate) fn spend(&mut self, keys: usize) {
        if let Some((_, pacer)) = &mut self.pacer {
            pacer.spend(keys);
        }
    }

    fn is_due(&self) -> bool {
        !self.is_in_critical_section && self.pacer.as_ref().is_some_and(|(_, pacer)| pacer.is_due())
    }

    /// Call it with no reply outstanding.
    pub(super) fn rest_if_due(&mut self) -> Result<()> {
        if self.is_due()
            && let Some((shard, pacer)) = &mut self.pacer
        {
            let connections = self.connections.iter_mut().filter(|connection| connection.shard == *shard);
            pacer.own_commands(connections.map(|connection| std::mem::take(&mut connection.unreported)).sum());
            pacer.rest(&mut self.primaries[*shard].node)?;
        }
        Ok(())
    }

    /// Takes the tasks in paced batches, sending the next while the server works on the last. `weight` is the bytes of
    /// value that go either way for a record.
    pub(super) fn in_batches<'t>(
        &mut self,
        tasks: &mut Tasks<'t>,
        weight: impl Fn(&Record) -> u64,
        mut send: impl FnMut(&mut Self, &mut Tasks<'t>) -> Result<()>,
        mut receive: impl FnMut(&mut Self, &mut Tasks<'t>) -> Result<()>,
    ) -> Result<()> {
        let (mut in_flight, mut start) = (VecDeque::<Range<usize>>::new(), 0);
        loop {
            let is_stopping =
                !self.is_in_critical_section && (self.fault.is_some() || self.dialer.interrupt.check().is_err());
            let may_send = in_flight.is_empty() || in_flight.len() < self.batches_in_flight() && !self.is_due();
            if start < tasks.len() && !is_stopping && may_send {
                if in_flight.is_empty() {
                    self.rest_if_due()?;
                }
                let most = &tasks[start..tasks.len().min(start + self.batch_size())];
                let end = start + fitting(most, self.batch_bytes, |task| weight(&task.record));
                send(self, &mut tasks[start..end])?;
                self.flush()?;
                in_flight.push_back(start..end);
                start = end;
            } else if let Some(batch) = in_flight.pop_front() {
                receive(self, &mut tasks[batch.clone()])?;
                self.learn(&tasks[batch]);
            } else if self.is_in_critical_section {
                return Ok(());
            } else {
                self.take_fault()?;
                return if start < tasks.len() { Err(Fault::Interrupted.into()) } else { Ok(()) };
            }
        }
    }

    /// Large collections make later batches smaller, as they do in a scan.
    fn learn(&mut self, batch: &Tasks<'_>) {
        if let Some((_, pacer)) = &mut self.pacer {
            let seen = batch.iter().flat_map(|task| &task.record.seen);
            let sampling: usize = seen.map(|seen| sampling_work(seen.value_type, seen.memory)).sum();
            pacer.learn(batch.len(), batch.len() + sampling);
        }
    }

    /// The runs of tasks that can share a command.
    pub(super) fn calls(&self, tasks: &Tasks<'_>) -> Vec<Range<usize>> {
        let mut calls: Vec<Range<usize>> = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            match calls.last_mut() {
                Some(call)
                    if call.len() < CALL_KEYS && self.are_together(&tasks[call.start].record.key, &task.record.key) =>
                {
                    call.end += 1;
                }
                _ => calls.push(index..index + 1),
            }
        }
        calls
    }
}

pub fn no_weight(_: &Record) -> u64 {
    0
}
