//! Reads sources on threads of their own, and hands their keys to one consumer.
//!
//! The batches arrive in an order that depends only on the sources, so a report never depends on timing or on the
//! number of cores. Matching is the work that can move: a reader does it whenever the consumer is behind.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread;

use anyhow::Result;
use keyward_audit::{Batch, Key};
use keyward_schema::Classifier;

/// Sources read at once. It must not follow the machine, since it decides the order of the batches.
const LANES: usize = 4;
const QUEUED_BATCHES: usize = 4;

enum Message<T> {
    Keys(Batch),
    /// The source with this index is done.
    End(usize, Result<T>),
}

pub struct Sink<T> {
    batch: Batch,
    classifier: Classifier,
    full: SyncSender<Message<T>>,
    emptied: Receiver<Batch>,
}

impl<T> Sink<T> {
    /// The time at which the keys pushed since the last flush, and those to come, were seen.
    pub fn set_now(&mut self, now_ms: i64) {
        self.batch.now_ms = now_ms;
    }

    /// Breaks when the consumer has stopped.
    #[inline]
    pub fn push(&mut self, key: &Key<'_>) -> ControlFlow<()> {
        self.batch.push(key);
        if self.batch.is_full() { self.flush() } else { ControlFlow::Continue(()) }
    }

    #[cold]
    pub fn flush(&mut self) -> ControlFlow<()> {
        // Memory that another core has read is slow to write a little at a time, so the keys are copied in one go.
        let mut next = self.emptied.try_recv().unwrap_or_default();
        next.take_keys_of(&mut self.batch);
        let is_sent = match self.full.try_send(Message::Keys(next)) {
            Err(TrySendError::Full(Message::Keys(mut batch))) => {
                batch.classify(&mut self.classifier);
                self.full.send(Message::Keys(batch)).is_ok()
            }
            other => other.is_ok(),
        };
        if is_sent { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Returns what `read` gave for each source, or the first error.
pub fn run<S: Sync, T: Send>(
    sources: &[S],
    read: impl Fn(&S, &mut Sink<T>) -> Result<T> + Sync,
    classifier: Classifier,
    mut consume: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let mut lanes = Vec::new();
        for lane in 0..LANES.min(sources.len()) {
            let (full, messages) = mpsc::sync_channel(QUEUED_BATCHES);
            let (recycle, emptied) = mpsc::channel();
            let (mut sink, read) =
                (Sink { batch: Batch::default(), classifier: classifier.clone(), full, emptied }, &read);
            scope.spawn(move || {
                for (index, source) in sources.iter().enumerate().skip(lane).step_by(LANES) {
                    let result = read(source, &mut sink);
                    if sink.flush().is_break() || sink.full.send(Message::End(index, result)).is_err() {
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
            match lanes[turn].0.recv() {
                Ok(Message::Keys(mut batch)) => {
                    consume(&mut batch)?;
                    _ = lanes[turn].1.send(batch);
                    turn += 1;
                }
                Ok(Message::End(index, result)) => results.push((index, result?)),
                Err(_) => drop(lanes.remove(turn)),
            }
        }
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    })
}
