//! What a server has room for. Our buffers count against `maxmemory`, and a full server evicts for them.

use std::time::Duration;

use keyward_core::at_once;

use super::Instance;
use crate::error::refuse;
use crate::task::{Task, Tasks, fitting};
use crate::{NewKey, Record, Result};

pub const BATCH_BYTES: u64 = 256 << 10;
const CHUNK_BYTES: u64 = 4 << 20;
const AMPLE_BYTES: u64 = 8 * CHUNK_BYTES;
/// No more than any client's request costs a full server.
const HARMLESS_BYTES: u64 = 16 << 10;
/// What is left free beside a value in a buffer, for a connection and the commands around it.
const BUFFER_MARGIN: u64 = 64 << 10;
/// A server frees a large value, and a closed connection's buffers, a moment later. This is how often, and how far
/// apart, its memory is read meanwhile.
const FREEING_POLLS: usize = 25;
const FREEING_PAUSE: Duration = Duration::from_millis(20);

/// The memory that the shards have left, at one moment.
pub struct Headroom {
    /// The least memory left on any shard that evicts.
    free: Option<u64>,
    /// A `volatile-*` policy under which a shard is nearly full.
    eager_policy: Option<String>,
    /// The bytes of values to take on at once.
    chunk_bytes: u64,
    /// Whether every shard has memory to spare for many batches.
    pub is_ample: bool,
}

impl Headroom {
    pub fn check_for_new_ttls(&self) -> Result<()> {
        self.eager_policy.as_ref().map_or(Ok(()), |policy| {
            refuse(format!(
                "memory is nearly full under {policy}, so a key that gets a TTL may be evicted at once; free some \
                 memory, or give --allow-eviction"
            ))
        })
    }

    /// Whether some shard evicts keys when it is full.
    pub fn is_limited(&self) -> bool {
        self.free.is_some()
    }

    /// The allocator rounds a size up by as much as a quarter.
    fn holds(&self, bytes: u64, margin: u64) -> bool {
        self.free.is_none_or(|free| bytes + bytes / 4 + margin <= free)
    }

    /// A value waits in one reply buffer. A string is also sent back, to be compared.
    pub fn can_read(&self, record: &Record) -> bool {
        let bytes = record.memory();
        bytes <= HARMLESS_BYTES
            || if record.is_string() { self.can_send(bytes) } else { self.holds(bytes, BUFFER_MARGIN) }
    }

    /// Whether a change can save the value and, if it is a move, make its copy.
    pub fn can_save(&self, record: &Record, is_move: bool) -> bool {
        self.can_read(record) && (!is_move || self.can_restore(record))
    }

    /// A server that has received a large argument keeps a second buffer of that size, in case another follows.
    pub fn can_send(&self, bytes: u64) -> bool {
        self.holds(2 * bytes, BUFFER_MARGIN)
    }

    /// The new key needs room beside that second buffer. Until a value has been read, its memory stands for its length.
    pub fn can_restore(&self, record: &Record) -> bool {
        if record.is_in_pieces() {
            return self.holds(record.memory(), 2 * BATCH_BYTES);
        }
        let payload = record.value().map_or(record.memory(), |value| value.len() as u64);
        self.holds(record.memory().max(payload) + payload, BATCH_BYTES)
    }

    /// The same for a key from a backup.
    pub fn can_create(&self, new: &NewKey) -> bool {
        self.holds(new.weight() + new.payload_bytes(), 2 * BATCH_BYTES)
    }

    /// The room that is left once so many bytes have been taken.
    pub fn after(&self, taken: u64) -> Self {
        Self { free: self.free.map(|free| free.saturating_sub(taken)), eager_policy: None, ..*self }
    }
}

impl Instance {
    pub(crate) fn headroom(&mut self) -> Result<Headroom> {
        let (mut least, mut eager_policy) = (None::<u64>, None);
        let nodes = self.primaries.iter_mut().map(|primary| &mut primary.node);
        let evicting = nodes.filter(|_| !self.limits.allow_eviction).filter_map(|node| {
            let policy = node.info.get("maxmemory_policy").filter(|&policy| policy != "noeviction")?;
            Some((policy.to_owned(), node))
        });
        for (policy, info) in at_once(evicting, |(policy, node)| (policy, node.current_info(&["memory"]))) {
            let info = info?;
            let figure = |field| info.number::<u64>(field).unwrap_or(0);
            let limit = figure("maxmemory");
            if limit > 0 {
                let free = (limit + figure("mem_not_counted_for_evict")).saturating_sub(figure("used_memory"));
                least = Some(least.map_or(free, |least| least.min(free)));
                if policy.starts_with("volatile") && free < (limit / 20).max(BATCH_BYTES) {
                    eager_policy = Some(policy);
                }
            }
        }
        let share = |parts: u64, most: u64| least.map_or(most, |free| (free / parts).max(HARMLESS_BYTES).min(most));
        self.batch_bytes = share(16, BATCH_BYTES);
        // A full server that evicts nothing refuses the writes of others instead, so every policy counts here.
        let at_the_start = self.primaries.iter().filter_map(|primary| primary.node.info.room());
        self.has_ample_room = at_the_start.chain(least).all(|free| free >= AMPLE_BYTES);
        let chunk_bytes = share(8, CHUNK_BYTES * self.chunk_scale() as u64);
        Ok(Headroom { free: least, eager_policy, chunk_bytes, is_ample: self.has_ample_room })
    }

    /// Splits off the first tasks, which are small enough to be handled together, or else one large one. `fits` says
    /// whether there is room for one. Call it with no reply outstanding.
    pub(crate) fn next_group<'g, 't>(
        &mut self,
        rest: &mut &'g mut Tasks<'t>,
        weight: impl Fn(&Self, &Task) -> u64,
        fits: impl Fn(&Self, &Headroom, &Task) -> bool,
    ) -> Result<(&'g mut Tasks<'t>, Headroom)> {
        let mut room = self.headroom()?;
        // The room may only be taken by what is left of our last large value.
        if !fits(self, &room, rest[0]) && std::mem::take(&mut self.has_handled_large_value) {
            self.close_connections();
            for _ in 0..FREEING_POLLS {
                self.dialer.interrupt.sleep(FREEING_PAUSE)?;
                room = self.headroom()?;
                if fits(self, &room, rest[0]) {
                    break;
                }
            }
        }
        self.has_handled_large_value |= fits(self, &room, rest[0]) && weight(self, rest[0]) > BATCH_BYTES;
        let size = fitting(rest, room.chunk_bytes, |task| weight(self, task));
        Ok((rest.split_off_mut(..size).expect("so many are left"), room))
    }
}
