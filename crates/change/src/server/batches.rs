//! How much goes to the servers at a time, and the rests between.
//!
//! A *chunk* of tasks is taken from the plan at a time, from several shards in a Cluster. A *slice* of it is looked at
//! together, and each *group* of those, whose values fit in memory, shares one sync of the journal. Commands are sent in
//! *batches*, which the pacers size. Within a batch, a *call* is the keys that share one command.

use std::collections::VecDeque;
use std::ops::Range;

use keyward_client::{Error as Fault, Pacer, sampling_work};
use keyward_core::at_once;

use super::Instance;
use crate::task::Tasks;
use crate::{Record, Result};

/// Keys in one command, which holds the server for well under a millisecond.
pub(super) const CALL_KEYS: usize = 200;
/// Batches in a chunk. The more there are, the likelier a key is written after it was looked at.
const CHUNK_BATCHES: usize = 8;
/// The same where keys are not looked at, and a sync would otherwise take as long as the changes.
const BLIND_CHUNK_BATCHES: usize = 40;
/// One for the server to work on while we read the other's replies.
const CAUTIOUS_IN_FLIGHT: usize = 2;
/// A chunk grows with its shards, but only to this many times that of one, since it is in our memory.
const MAX_CHUNK_SCALE: usize = 3;

impl Instance {
    /// From now on, batches and rests follow the load of these shards. The busiest of them sets the pace.
    pub(crate) fn pace_by(&mut self, shards: &[usize]) {
        for (shard, primary) in self.primaries.iter_mut().enumerate() {
            if !shards.contains(&shard) {
                primary.pacer = None;
            } else if primary.pacer.is_none() {
                primary.pacer = Some(Pacer::new(&self.pace, &primary.node));
            }
        }
        // The pacer that knew how far ahead of `--rate` we are may just have gone.
        self.spend(0);
    }

    fn pacers(&self) -> impl Iterator<Item = &Pacer> {
        self.primaries.iter().flat_map(|primary| &primary.pacer)
    }

    pub(super) fn pacers_mut(&mut self) -> impl Iterator<Item = &mut Pacer> {
        self.primaries.iter_mut().flat_map(|primary| &mut primary.pacer)
    }

    /// The keys of one shard in a batch.
    pub(super) fn batch_size(&self) -> usize {
        self.pacers().map(Pacer::batch_size).min().unwrap_or(CALL_KEYS)
    }

    pub(super) fn batches_in_flight(&self) -> usize {
        let allowed = self.pacers().map(Pacer::batches_in_flight).min();
        allowed.filter(|_| self.has_ample_room).unwrap_or(CAUTIOUS_IN_FLIGHT)
    }

    /// Whether the servers are far away, and have the time and memory for enough work at once to make up for that.
    pub(super) fn fills_long_link(&self) -> bool {
        self.batches_in_flight() > CAUTIOUS_IN_FLIGHT
    }

    /// How many times larger a chunk is than that of one shard.
    pub(crate) fn chunk_scale(&self) -> usize {
        self.pacers().count().clamp(1, MAX_CHUNK_SCALE)
    }

    pub(crate) fn chunk_size(&self, looks_at_keys: bool) -> usize {
        let size = self.batch_size();
        let batches = match size {
            _ if self.pace.rate().is_some() => return size,
            _ if looks_at_keys || size < CALL_KEYS => CHUNK_BATCHES.max(self.batches_in_flight()),
            _ => BLIND_CHUNK_BATCHES,
        };
        size * batches * self.chunk_scale()
    }

    /// The keys in a slice of so many batches. A server's time goes mostly to cache misses, so it changes keys sooner
    /// if it has only just read them. `None` where round trips cost more than that saves, or memory is short.
    pub(crate) fn slice_size(&self, batches: usize) -> Option<usize> {
        (self.has_ample_room && !self.fills_long_link()).then(|| self.batch_size() * batches * self.chunk_scale())
    }

    /// Counts keys against `--rate`, which all pacers share.
    pub(crate) fn spend(&mut self, keys: usize) {
        self.pacers_mut().take(1).for_each(|pacer| pacer.spend(keys));
    }

    /// Whether a pacer asks for a rest.
    pub(super) fn wants_rest(&self) -> bool {
        self.pacers().any(Pacer::is_due)
    }

    fn is_due(&self) -> bool {
        !self.is_in_critical_section && self.wants_rest()
    }

    /// Call it with no reply outstanding.
    pub(super) fn rest_if_due(&mut self) -> Result<()> {
        if self.is_due() { self.rest() } else { Ok(()) }
    }

    /// The same, even in a critical section. Ctrl-C ends it with an error.
    pub(super) fn rest(&mut self) -> Result<()> {
        for connection in &mut self.connections {
            if let Some(pacer) = &mut self.primaries[connection.shard].pacer {
                pacer.own_commands(std::mem::take(&mut connection.unreported));
            }
        }
        let paced = self.primaries.iter_mut().filter_map(|primary| Some((primary.pacer.as_mut()?, &mut primary.node)));
        let rested = at_once(paced, |(pacer, node)| pacer.rest(node));
        self.pacers_mut().for_each(Pacer::start_burst);
        Ok(rested.into_iter().collect::<keyward_client::Result<()>>()?)
    }

    /// Whether an error reply or Ctrl-C has ended the work, but for what is under way.
    pub(super) fn is_stopping(&self) -> bool {
        self.fault.is_some() || self.dialer.interrupt.check().is_err()
    }

    /// How many of the first tasks make a batch; at least one. No shard gets more than it would get alone.
    fn batch_length(&self, tasks: &Tasks<'_>, weight: impl Fn(&Record) -> u64) -> Result<usize> {
        let (most_keys, mut loads) = (self.batch_size(), vec![(0, 0); self.shards()]);
        for (index, task) in tasks.iter().enumerate() {
            let own = self.shard_of(&task.record.key.name)?;
            let other = task.record.target().map(|target| self.shard_of(&target.name)).transpose()?;
            for shard in [own].into_iter().chain(other.filter(|&other| other != own)) {
                let (keys, bytes) = &mut loads[shard];
                (*keys, *bytes) = (*keys + 1, *bytes + weight(&task.record));
                if *keys > most_keys || *bytes > self.batch_bytes {
                    return Ok(index.max(1));
                }
            }
        }
        Ok(tasks.len())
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
            let is_stopping = !self.is_in_critical_section && self.is_stopping();
            let may_send = in_flight.is_empty() || in_flight.len() < self.batches_in_flight() && !self.is_due();
            if start < tasks.len() && !is_stopping && may_send {
                if in_flight.is_empty() {
                    self.rest_if_due()?;
                }
                let end = start + self.batch_length(&tasks[start..], &weight)?;
                send(self, &mut tasks[start..end])?;
                self.flush()?;
                in_flight.push_back(start..end);
                start = end;
            } else if let Some(batch) = in_flight.pop_front() {
                receive(self, &mut tasks[batch.clone()])?;
                self.learn(&tasks[batch])?;
            } else if self.is_in_critical_section {
                return Ok(());
            } else {
                self.take_fault()?;
                return if start < tasks.len() { Err(Fault::Interrupted.into()) } else { Ok(()) };
            }
        }
    }

    /// Large collections make later batches smaller, as they do in a scan.
    fn learn(&mut self, batch: &Tasks<'_>) -> Result<()> {
        let mut loads = vec![(0, 0); self.shards()];
        for record in batch.iter().map(|task| &task.record) {
            let (keys, sampling) = &mut loads[self.shard_of(&record.key.name)?];
            *keys += 1;
            *sampling += record.seen.as_ref().map_or(0, |seen| sampling_work(seen.value_type, seen.memory));
        }
        for (primary, (keys, sampling)) in self.primaries.iter_mut().zip(loads).filter(|(_, (keys, _))| *keys > 0) {
            primary.pacer.iter_mut().for_each(|pacer| pacer.learn(keys, keys + sampling));
        }
        Ok(())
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
