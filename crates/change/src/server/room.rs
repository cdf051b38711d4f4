//! What a server has room and rights for. Our buffers count against `maxmemory`, and a full server evicts for them.

use keyward_live::{Token, Value};
use keyward_schema::units;

use super::{Fleet, staging};
use crate::error::refuse;
use crate::{Job, Options, Place, Result};

pub const BATCH_BYTES: u64 = 256 << 10;
const CHUNK_BYTES: u64 = 4 << 20;
/// No more than any client's request costs a full server.
const HARMLESS_BYTES: u64 = 16 << 10;
/// The default of `proto-max-bulk-len`.
const DEFAULT_PAYLOAD: u64 = 512 << 20;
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
        for node in self.primaries.iter_mut().map(|primary| &mut primary.node).filter(|_| !options.allow_eviction) {
            let policy = node.info.get("maxmemory_policy").unwrap_or("noeviction").to_owned();
            if policy == "noeviction" {
                continue;
            }
            let info = node.persist(|node| node.connection.info(&["memory"]))?;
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
        // Comparing a value holds it three times over: as sent, as dumped, and as copied between them.
        Ok(Room {
            free: least,
            eager_policy,
            largest_key: share(4, options.max_size),
            chunk_bytes: share(8, CHUNK_BYTES),
        })
    }

    /// Tries each command that the job, its recovery and its undo need, in a form that changes nothing. `sample` is a
    /// key of the plan. Gives the longest payload that its server accepts.
    pub(crate) fn rehearse(&mut self, job: &Job, sample: &Place, has_moves: bool) -> Result<u64> {
        let absent = staging::trial_name(sample);
        let (key, name) = (&absent.name[..], &sample.name[..]);
        let restore: (&str, &[&[u8]]) = ("RESTORE", &[name, b"0", b"not a payload"]);
        let mut trials: Vec<(&str, &[&[u8]])> = Vec::new();
        let (one, twice, bad_time) = ([key], [key, key], [key, b"never"]);
        match job {
            Job::Purge { .. } => trials.push(("UNLINK", &one)),
            Job::Rename { .. } => trials.extend([("RENAMENX", &twice[..]), ("EXISTS", &one)]),
            Job::FixTtl => trials.extend([("PEXPIREAT", &bad_time[..]), ("PERSIST", &one)]),
        }
        let saves = has_moves || (job.can_be_undone() && !matches!(job, Job::Rename { .. }));
        trials.extend([restore, ("DUMP", &one), ("GET", &one)].into_iter().filter(|_| saves));
        trials.extend(has_moves.then_some(("UNLINK", &one[..])));
        for (command, arguments) in trials {
            self.send(sample, &[command], arguments)?;
            let Token::Error(reply) = self.reply(command, &["ERR", "BUSYKEY", "OOM", "NOPERM"])? else { continue };
            let text = String::from_utf8_lossy(reply);
            if text.starts_with("NOPERM") && text.contains("permissions to access") && command != "RESTORE" {
                if has_moves {
                    return refuse(format!(
                        "a move needs the key pattern ~{}* (NOPERM)",
                        keyward_schema::STAGING_PREFIX
                    ));
                }
            } else if text.starts_with("NOPERM") || text.starts_with("ERR unknown") {
                let refusal = super::explain(command, reply);
                let consequence = if command == "RESTORE" { ", so the change could not be undone" } else { "" };
                return refuse(format!("{refusal}{consequence}"));
            }
        }
        self.take_fault()?;
        let mut longest = DEFAULT_PAYLOAD;
        for setting in ["proto-max-bulk-len", "client-query-buffer-limit"].into_iter().filter(|_| saves) {
            let lane = self.lane(sample)?;
            let wire = &mut self.lanes[lane].wire;
            wire.push(&["CONFIG", "GET", setting], &[]);
            longest = longest.min(wire.value()?.field(setting).and_then(Value::number).unwrap_or(longest));
        }
        // The query buffer also holds the name, and the start of the next command.
        Ok(longest.saturating_sub(128 << 10))
    }
}
