//! Decides whether a value is small enough to be read, from its exact size. A sampled size can be many times too low.

use keyward_client::Token;

use super::Instance;
use crate::report::Reason;
use crate::task::{Task, Tasks, pick};
use crate::{Record, Result};

/// A DUMP of this much holds a server for about 50 ms if it does not compress, which is the slowest case.
const DEFAULT_MAX_SIZE: u64 = 8 << 20;
/// A RESTORE of this many small elements takes some 40 ms.
const DEFAULT_MAX_ELEMENTS: u64 = 100_000;
/// A collection that seems smaller has so few elements that the sample took them all.
const SAMPLED_FROM: u64 = 8 << 10;
/// A collection that seems smaller is quick to walk, so its elements need not be counted first.
const COUNTED_FROM: u64 = 2 << 20;

/// What a change may cost a server.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// The largest key, by MEMORY USAGE, whose value may be read. `None` keeps each command under 50 ms.
    pub max_size: Option<u64>,
    /// Go on even if the server will evict keys to make room.
    pub allow_eviction: bool,
    /// Whether TTLs are changed without reading any value, so that a key of any size can get one.
    pub no_values: bool,
}

impl Instance {
    /// For records that have been looked at. Makes their memory exact, and sets `unsaved` on those that are not to be
    /// read.
    pub(crate) fn measure(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let max_size = self.limits.max_size.unwrap_or(DEFAULT_MAX_SIZE);
        let is_collection = |task: &Task| !task.record.is_string();
        if self.is_kvrocks() {
            self.measure_on_disk(tasks)?;
        } else if self.can_all(|able| able.memory) {
            let mut sampled = pick(tasks, |task| is_collection(task) && task.record.memory() >= SAMPLED_FROM);
            self.measure_sampled(&mut sampled, max_size)?;
        } else if !tasks.is_empty() && (self.limits.max_size.is_none() || self.headroom()?.is_limited()) {
            pick(tasks, is_collection).into_iter().for_each(|task| task.unsaved = Some(Reason::SizeUnknown));
        }
        for task in tasks.iter_mut().filter(|task| task.record.memory() > max_size) {
            task.unsaved = Some(Reason::TooLarge);
        }
        Ok(())
    }

    /// Kvrocks's sizes are of compressed blocks, and may be 0, so lengths count too. Its DUMP refuses most types, and
    /// turns a bitmap into a string.
    fn measure_on_disk(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        use keyward_core::ValueType::{Hash, List, Set, String, ZSet};
        let lengths = self.lengths(tasks, &["WRONGTYPE"])?;
        for (task, length) in tasks.iter_mut().zip(lengths) {
            let (Some(seen), length) = (&mut task.record.seen, length.unwrap_or(0)) else { continue };
            seen.memory = seen.memory.max(length);
            let is_too_long = length > DEFAULT_MAX_ELEMENTS && self.limits.max_size.is_none();
            task.unsaved = match seen.value_type {
                String => None,
                Hash | List | Set | ZSet => is_too_long.then_some(Reason::TooManyElements),
                _ => Some(Reason::ValueRefused),
            };
        }
        Ok(())
    }

    /// Exact sizing walks every element, so it is asked only where that is known to be quick.
    fn measure_sampled(&mut self, tasks: &mut Tasks<'_>, max_size: u64) -> Result<()> {
        let is_counted = |task: &Task| task.record.memory() >= COUNTED_FROM;
        let mut lengths = self.lengths(&mut pick(tasks, is_counted), &["WRONGTYPE", "NOPERM", "ERR"])?.into_iter();
        let mut quick = Vec::new();
        for task in tasks.iter_mut() {
            match is_counted(task).then(|| lengths.next()).flatten().flatten() {
                Some(..=DEFAULT_MAX_ELEMENTS) => quick.push(&mut **task),
                Some(_) if self.limits.max_size.is_none() => task.unsaved = Some(Reason::TooManyElements),
                _ if task.record.memory() <= max_size => quick.push(&mut **task),
                _ => {}
            }
        }
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            let mut keys = batch.iter().map(|task| &task.record.key);
            keys.try_for_each(|key| instance.send(key, &["MEMORY", "USAGE"], &[&key.name, b"SAMPLES", b"0"]))
        };
        self.in_batches(&mut quick, Record::memory, send, |instance, batch| {
            for task in batch {
                if let (Token::Int(bytes), Some(seen)) = (instance.reply("MEMORY USAGE", &[])?, &mut task.record.seen) {
                    seen.memory = bytes.unsigned_abs();
                }
            }
            Ok(())
        })
    }
}
