//! Reads sources on threads of their own, and hands their keys to one consumer.
//!
//! The batches of dumps arrive in an order that depends only on the sources, so a report never depends on timing or on the
//! number of cores. Some of the consumer's work can move: workers do it on the spare cores, and a reader does it whenever
//! the consumer is behind.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};

use anyhow::Result;
use keyward_audit::Batch;
use keyward_core::{Interrupt, Key, KeyBuffer};
use keyward_rdb::Sampler;

/// Sources read at once. It must not follow the machine, since it decides the order of the batches.
const LANES: usize = 4;
const QUEUED_BATCHES: usize = 4;
/// With more, the consumer could not keep up.
const MAX_WORKERS: usize = 8;

/// A batch for a worker to prepare, and where it goes then.
type Job = (Batch, SyncSender<Batch>);

enum Message<T> {
    Keys(Batch),
    /// A batch that a worker has.
    Preparing(Receiver<Batch>),
    /// The source with this index is done.
    End(usize, Result<T>),
}

/// The part of the consumer's work on a batch that a reader can do for it. Each reader gets a clone.
pub trait Prepare: FnMut(&mut Batch) + Clone + Send {}

impl<F: FnMut(&mut Batch) + Clone + Send> Prepare for F {}

/// Makes a sampler for one dump or shard. It is told how many are read in all.
pub type Samplers = Arc<dyn Fn(usize) -> Box<dyn Sampler> + Send + Sync>;

pub struct Sink<'p, T> {
    /// A reader that has values takes this. Otherwise it is shown the keys that are pushed, with no value.
    pub sampler: Option<Box<dyn Sampler>>,
    batch: KeyBuffer,
    /// The name of the dump or address whose keys are being pushed.
    pub source: Arc<str>,
    /// The index of the source that is being read.
    index: usize,
    interrupt: Interrupt,
    prepare: Box<dyn FnMut(&mut Batch) + Send + 'p>,
    full: SyncSender<Message<T>>,
    emptied: Receiver<Batch>,
    workers: Option<SyncSender<Job>>,
}

impl<'p, T> Sink<'p, T> {
    fn new(
        interrupt: &Interrupt,
        prepare: impl Prepare + 'p,
        full: SyncSender<Message<T>>,
        emptied: Receiver<Batch>,
    ) -> Self {
        Self {
            batch: KeyBuffer::default(),
            source: Arc::default(),
            index: 0,
            sampler: None,
            interrupt: interrupt.clone(),
            prepare: Box::new(prepare),
            full,
            emptied,
            workers: None,
        }
    }

    /// Says whether the consumer is still there.
    fn end(&mut self, index: usize, result: Result<T>) -> bool {
        _ = self.flush();
        self.sampler = None;
        self.full.send(Message::End(index, result)).is_ok()
    }

    /// The time at which the keys pushed since the last flush, and those to come, were seen.
    pub fn set_now(&mut self, now_ms: i64) {
        self.batch.now_ms = now_ms;
        self.sampler.iter_mut().for_each(|sampler| sampler.set_now(now_ms));
    }

    /// Breaks when the consumer has stopped, or on Ctrl-C.
    #[inline]
    pub fn push(&mut self, key: &Key<'_>) -> ControlFlow<()> {
        if let Some(sampler) = &mut self.sampler
            && sampler.wants(key)
        {
            sampler.end(key);
        }
        self.push_sampled(key)
    }

    /// As [`Self::push`], for a reader that has taken the sampler.
    #[inline(always)]
    pub fn push_sampled(&mut self, key: &Key<'_>) -> ControlFlow<()> {
        self.batch.push(key);
        if self.batch.is_full() { self.flush() } else { ControlFlow::Continue(()) }
    }

    #[cold]
    pub fn flush(&mut self) -> ControlFlow<()> {
        // Memory that another core has read is slow to write a little at a time, so the keys are copied in one go.
        let mut next = self.emptied.try_recv().unwrap_or_default();
        next.take_keys_of(&mut self.batch);
        next.source = self.source.clone();
        next.shard = self.index as u32;
        let is_sent = match self.full.try_send(self.offer_to_workers(next)) {
            Err(TrySendError::Full(mut message)) => {
                if let Message::Keys(batch) = &mut message {
                    (self.prepare)(batch);
                }
                self.full.send(message).is_ok()
            }
            other => other.is_ok(),
        };
        if is_sent && self.interrupt.check().is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn offer_to_workers(&self, batch: Batch) -> Message<T> {
        let Some(workers) = &self.workers else { return Message::Keys(batch) };
        let (done, prepared) = mpsc::sync_channel(1);
        match workers.try_send((batch, done)) {
            Ok(()) => Message::Preparing(prepared),
            Err(TrySendError::Full((batch, _)) | TrySendError::Disconnected((batch, _))) => Message::Keys(batch),
        }
    }
}

/// The cores that the readers of so many sources and the consumer leave free.
pub fn spare_cores(sources: usize) -> usize {
    thread::available_parallelism().map_or(0, |cores| cores.get().saturating_sub(LANES.min(sources) + 1))
}

/// Starts threads that prepare batches, until the queue that it returns is dropped.
fn start_workers<'s>(scope: &'s Scope<'s, '_>, count: usize, prepare: &(impl Prepare + 's)) -> SyncSender<Job> {
    let (queue, jobs) = mpsc::sync_channel::<Job>(count);
    let jobs = Arc::new(Mutex::new(jobs));
    for _ in 0..count {
        let (jobs, mut prepare) = (jobs.clone(), prepare.clone());
        scope.spawn(move || {
            while let Some((mut batch, done)) = jobs.lock().ok().and_then(|jobs| jobs.recv().ok()) {
                prepare(&mut batch);
                _ = done.send(batch);
            }
        });
    }
    queue
}

/// Returns what `read` gave for each source, or the first error.
pub fn run<S: Sync, T: Send>(
    sources: &[S],
    spare_cores: usize,
    interrupt: &Interrupt,
    read: impl Fn(&S, &mut Sink<'_, T>) -> Result<T> + Sync,
    prepare: impl Prepare,
    mut consume: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let count = spare_cores.min(MAX_WORKERS);
        let workers = (count > 0).then(|| start_workers(scope, count, &prepare));
        let mut lanes = Vec::new();
        for lane in 0..LANES.min(sources.len()) {
            let (full, messages) = mpsc::sync_channel(QUEUED_BATCHES + count);
            let (recycle, emptied) = mpsc::channel();
            let (mut sink, read) = (Sink::new(interrupt, prepare.clone(), full, emptied), &read);
            sink.workers = workers.clone();
            scope.spawn(move || {
                for (index, source) in sources.iter().enumerate().skip(lane).step_by(LANES) {
                    sink.index = index;
                    let result = read(source, &mut sink);
                    if !sink.end(index, result) {
                        break;
                    }
                }
            });
            lanes.push((messages, recycle));
        }
        let mut results = Vec::new();
        let mut turn = 0;
        while !lanes.is_empty() {
            turn %= lanes.len();
            let mut batch = match lanes[turn].0.recv() {
                Ok(Message::Keys(batch)) => batch,
                Ok(Message::Preparing(prepared)) => prepared.recv()?,
                Ok(Message::End(index, result)) => {
                    results.push((index, result?));
                    continue;
                }
                Err(_) => {
                    lanes.remove(turn);
                    continue;
                }
            };
            consume(&mut batch)?;
            _ = lanes[turn].1.send(batch);
            turn += 1;
        }
        Ok(in_order(results))
    })
}

/// For servers: each has a thread, and none waits for another's turn.
pub fn run_at_once<S: Send, T: Send>(
    sources: Vec<S>,
    interrupt: &Interrupt,
    read: impl Fn(S, &mut Sink<'_, T>) -> Result<T> + Sync,
    prepare: impl Prepare,
    mut consume: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let (full, messages) = mpsc::sync_channel(4 * QUEUED_BATCHES);
        for (index, source) in sources.into_iter().enumerate() {
            // Batches come too slowly to be worth handing back.
            let (mut sink, read) = (Sink::new(interrupt, prepare.clone(), full.clone(), mpsc::channel().1), &read);
            scope.spawn(move || {
                sink.index = index;
                let result = read(source, &mut sink);
                sink.end(index, result);
            });
        }
        drop(full);
        let mut results = Vec::new();
        for message in messages {
            match message {
                Message::Keys(mut batch) => consume(&mut batch)?,
                Message::Preparing(prepared) => consume(&mut prepared.recv()?)?,
                Message::End(index, result) => results.push((index, result?)),
            }
        }
        Ok(in_order(results))
    })
}

fn in_order<T>(mut results: Vec<(usize, T)>) -> Vec<T> {
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use anyhow::ensure;
    use keyward_core::ValueType;

    use super::*;

    /// The first name of each batch, in order, and how many batches were prepared ahead.
    fn read_all(spare_cores: usize, most_batches: usize) -> Result<(Vec<Vec<u8>>, usize)> {
        let read = |&keys: &usize, sink: &mut Sink<'_, ()>| {
            let mut names = (0..keys).map(|id| format!("{keys}:{id}"));
            _ = names.try_for_each(|name| sink.push(&Key::named(name.as_bytes(), ValueType::String)));
            Ok(())
        };
        let (mut firsts, prepared) = (Vec::new(), AtomicUsize::new(0));
        let prepare = |_: &mut Batch| _ = prepared.fetch_add(1, Ordering::Relaxed);
        run(&[30_000, 10, 9000, 50_000, 0, 20_000], spare_cores, &Interrupt::default(), read, prepare, |batch| {
            firsts.extend(batch.keys().next().map(|key| key.name.to_vec()));
            ensure!(firsts.len() < most_batches, "enough");
            Ok(())
        })?;
        Ok((firsts, prepared.into_inner()))
    }

    #[test]
    fn workers_prepare_batches_without_changing_their_order() {
        let (alone, _) = read_all(0, usize::MAX).unwrap();
        assert_eq!(alone.len(), 56);
        for spare_cores in [1, 3, 60] {
            let (firsts, prepared) = read_all(spare_cores, usize::MAX).unwrap();
            assert_eq!(firsts, alone);
            assert!(prepared > 0);
            assert_eq!(read_all(spare_cores, 5).unwrap_err().to_string(), "enough");
        }
    }
}
