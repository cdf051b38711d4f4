//! Decides whether a value is small enough to be read, from its exact size. A sampled size can be many times too low.

use keyward_client::Token;
use keyward_core::ValueType;

use super::Instance;
use crate::report::Reason;
use crate::task::{Task, Tasks, pick};
use crate::value::{Summary, has_elements};
use crate::{Action, Record, Result};

/// The largest value that is saved, by its memory and its elements. It is whole in our memory, and in one frame of the
/// journal.
const DEFAULT_MAX_SIZE: u64 = 8 << 20;
const DEFAULT_MAX_ELEMENTS: u64 = 100_000;
/// A DUMP of this much holds a server for about 27 ms if it does not compress, which is the slowest case.
pub(super) const MAX_DUMP_SIZE: u64 = 4 << 20;
/// A DUMP or a RESTORE of this many small elements takes up to 30 ms.
const MAX_DUMP_ELEMENTS: u64 = 40_000;
/// A value from a backup goes in pieces well before those limits, since that costs it nothing.
const MAX_RESTORED_SIZE: u64 = 2 << 20;
const MAX_RESTORED_ELEMENTS: u64 = 10_000;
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

impl Limits {
    /// The most bytes of a value that must be handled whole.
    pub(crate) fn largest_value(&self) -> u64 {
        self.max_size.unwrap_or(DEFAULT_MAX_SIZE)
    }
}

/// Whether a value from a backup is too large for one RESTORE, or not safe in one. A stream's entries are restored without being read.
pub fn is_large_to_restore(value_type: ValueType, summary: &Summary) -> bool {
    let has_many = summary.elements > MAX_RESTORED_ELEMENTS && value_type != ValueType::Stream;
    has_elements(value_type) && (has_many || summary.bytes > MAX_RESTORED_SIZE || summary.has_disputed_length)
}

impl Instance {
    /// For records that have been looked at. Makes their memory exact, and sets `unsaved` on those that are not to be
    /// read, and `is_large` on those that are to be read in pieces.
    pub(crate) fn measure(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let max_size = self.limits.largest_value();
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
        for task in tasks.iter_mut() {
            let is_too_large_to_dump = task.is_large || (is_collection(task) && task.record.memory() > MAX_DUMP_SIZE);
            task.is_large = is_too_large_to_dump && task.unsaved.is_none() && self.can_save_in_pieces(&task.record)?;
            if is_too_large_to_dump && !task.is_large && self.limits.max_size.is_none() {
                task.unsaved.get_or_insert(Reason::TooLarge);
            }
        }
        Ok(())
    }

    /// A move or a new TTL is guarded by a script, which needs the DUMP. Pages don't give all there is to a stream.
    fn can_save_in_pieces(&mut self, record: &Record) -> Result<bool> {
        match (&record.action, record.seen.as_ref().map(|seen| seen.value_type)) {
            (
                Action::Delete | Action::Create(_),
                Some(value_type @ (ValueType::Hash | ValueType::List | ValueType::Set | ValueType::ZSet)),
            ) => self.can_use_pieces(&record.key, value_type),
            _ => Ok(false),
        }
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
            let length = is_counted(task).then(|| lengths.next()).flatten().flatten();
            task.is_large = length > Some(MAX_DUMP_ELEMENTS);
            match length {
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
