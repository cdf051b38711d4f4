//! What a server has room for. Our buffers count against `maxmemory`, and a full server evicts for them.

use keyward_audit::at_once;
use keyward_schema::units;

use super::Fleet;
use crate::error::refuse;
use crate::{Options, Result};

pub const BATCH_BYTES: u64 = 256 << 10;
const CHUNK_BYTES: u64 = 4 << 20;
const AMPLE_BYTES: u64 = 8 * CHUNK_BYTES;
/// No more than any client's request costs a full server.
const HARMLESS_BYTES: u64 = 16 << 10;
const ANYWAY: &str = "free some memory, or give --allow-eviction";

pub struct Room {
    /// The least memory left on any shard that evicts.
    free: Option<u64>,
    /// A `volatile-*` policy under which a shard is nearly full.
    eager_policy: Option<String>,
    /// By MEMORY USAGE.
    pub largest_key: u64,
    /// The bytes of values to take on at once.
    pub chunk_bytes: u64,
}

impl Room {
    pub fn check_for_new_ttls(&self) -> Result<()> {
        self.eager_policy.as_ref().map_or(Ok(()), |policy| {
            refuse(format!(
                "memory is nearly full under {policy}, so a key that gets a TTL may be evicted at once; {ANYWAY}"
            ))
        })
    }

    /// MEMORY USAGE is up to 40% short, and the payload is in a buffer meanwhile.
    pub fn check_for_copies(&self, memory: u64) -> Result<()> {
        match self.free {
            Some(free) if memory > 0 && memory * 3 + BATCH_BYTES > free => refuse(format!(
                "the server has {} left, so restoring these values would evict other keys; {ANYWAY}",
                units::size(free)
            )),
            _ => Ok(()),
        }
    }
}

impl Fleet {
    pub(crate) fn room(&mut self, options: &Options) -> Result<Room> {
        let (mut least, mut eager_policy) = (None::<u64>, None);
        let nodes = self.primaries.iter_mut().map(|primary| &mut primary.node);
        let evicting = nodes.filter(|_| !options.allow_eviction).filter_map(|node| {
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
        // Comparing a value holds it three times over: as sent, as dumped, and as copied between them.
        Ok(Room {
            free: least,
            eager_policy,
            largest_key: share(4, options.max_size),
            chunk_bytes: share(8, CHUNK_BYTES),
        })
    }
}
