//! Shows, before a key is changed, that the server allows the change, its recovery and its undo.
//!
//! Each command is sent as it will be sent in earnest, but so that it changes nothing: most name a key that does not
//! exist, and RESTORE has a deadline that has passed, so the server reads the payload and creates no key.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keyward_client::{Error as Fault, Value};
use keyward_schema::STAGING_PREFIX;

use super::connections::{explain, is_key_forbidden};
use super::headroom::BATCH_BYTES;
use super::write::{is_about_the_value, is_name_taken, payload, string_payload, value_bytes};
use super::{Headroom, Instance, Side, staging_name};
use crate::report::Reason;
use crate::task::{Task, Tasks};
use crate::value::{Body, Value as KeyValue};
use crate::{DbKey, Error, Job, Record, Result};

/// Each caps the payload of a RESTORE.
const PAYLOAD_SETTINGS: [&str; 2] = ["proto-max-bulk-len", "client-query-buffer-limit"];
/// Neither can be set below 1 MiB, so a payload of this length passes both.
pub const SHORT_PAYLOAD: u64 = 1_000_000;
/// Unix milliseconds, for a RESTORE that is to create nothing.
const PAST: &[u8] = b"1";
/// Unix milliseconds in the year 2096.
const FUTURE: &[u8] = b"4000000000000";

/// The version that ends the payloads of Redis 8.8.
const REDIS_8_8_PAYLOADS: u16 = 14;

/// What one shard has been shown to allow.
#[derive(Default)]
pub struct Rehearsed {
    job: bool,
    moves: bool,
    restore: bool,
    /// The longest value that RESTORE has taken, by the first byte of its payload, which is its encoding.
    accepted: BTreeMap<u8, u64>,
    /// The shortest that was too long.
    too_long: Option<u64>,
}

/// A command and its arguments, of which the first is a key.
type Trial<'t> = (&'static str, Vec<&'t [u8]>);

impl Instance {
    /// Tries the commands for this record on the shards of both its names, unless they have been tried there.
    pub(crate) fn rehearse(&mut self, job: &Job, record: &Record) -> Result<()> {
        let is_move = self.is_move(record);
        for place in record.places() {
            let shard = self.shard_of(&place.name)?;
            let done = &self.primaries[shard].rehearsed;
            if if is_move { done.moves } else { done.job } {
                continue;
            }
            let absent = &staging_name::trial(place).name[..];
            let mut trials: Vec<Trial<'_>> = match job {
                Job::Purge { .. } => vec![("UNLINK", vec![absent])],
                Job::FixTtl => vec![("PEXPIREAT", vec![absent, FUTURE]), ("PERSIST", vec![absent])],
                Job::Restore { .. } => ["UNLINK", "EXISTS", "DUMP", "MGET"].map(|it| (it, vec![absent])).into(),
                // To rename a key to its own name changes nothing, and needs the rights of both directions.
                Job::Rename { .. } => (record.places().filter(|other| self.are_together(place, other)))
                    .flat_map(|it| [("RENAMENX", vec![&it.name[..], &it.name]), ("PTTL", vec![&it.name[..]])])
                    .collect(),
            };
            let deletes = job.overwrites() || job.winner().is_some();
            let saves = is_move
                || deletes
                || (job.can_be_undone() && matches!(job, Job::Purge { .. } | Job::FixTtl) && !self.limits.no_values);
            if saves {
                trials.extend([("DUMP", vec![absent]), ("MGET", vec![absent])]);
            }
            if is_move || deletes {
                trials.extend([("UNLINK", vec![absent]), ("EXISTS", vec![absent])]);
            }
            trials.extend(job.overwrites().then(|| ("RENAMENX", vec![absent, absent])));
            self.try_commands(place, &trials, is_move || job.overwrites())?;
            if job.is_restore() {
                // Its undo deletes by script. Where RESTORE is refused, plain commands do.
                self.load_script()?;
                match self.rehearse_restore(place) {
                    Err(Error::Server(Fault::Refused(_))) => self.refuses_restore = true,
                    other => other?,
                }
            }
            if saves {
                self.rehearse_restore(place).map_err(|error| match error {
                    Error::Server(Fault::Refused(why)) | Error::Refused(why) => {
                        Error::Refused(format!("{why}, so the change could not be undone"))
                    }
                    other => other,
                })?;
            }
            if job.can_be_undone() {
                // Every undo starts with this question, which takes a script on Redis 6.2.
                self.deadlines(&mut [&mut Task::new(Record { key: place.clone(), ..record.without_facts() })])?;
            }
            let done = &mut self.primaries[shard].rehearsed;
            *(if is_move { &mut done.moves } else { &mut done.job }) = true;
        }
        Ok(())
    }

    /// Under the key's own name, RESTORE shows the right to it, but stops at BUSYKEY before it reads the payload.
    fn rehearse_restore(&mut self, key: &DbKey) -> Result<()> {
        let shard = self.shard_of(&key.name)?;
        if !self.primaries[shard].rehearsed.restore {
            let (absent, payload) = (staging_name::trial(key), string_payload(b""));
            let trials = [key, &absent].map(|it| ("RESTORE", vec![&it.name[..], PAST, &payload, b"ABSTTL"]));
            self.try_commands(key, &trials, false)?;
            self.primaries[shard].rehearsed.restore = true;
        }
        Ok(())
    }

    /// Any error fails the rehearsal, but for the few that are known to come from the trial itself or to pass.
    fn try_commands(&mut self, beside: &DbKey, trials: &[Trial<'_>], needs_staging: bool) -> Result<()> {
        trials.iter().try_for_each(|(command, arguments)| self.send(beside, &[command], arguments))?;
        let replies = trials.iter().map(|_| self.any_reply()).collect::<Result<Vec<_>>>()?;
        for ((command, arguments), reply) in trials.iter().zip(replies) {
            let Value::Error(reply) = reply else { continue };
            if is_key_forbidden(&reply) && arguments[0].starts_with(STAGING_PREFIX.as_bytes()) {
                if needs_staging {
                    return Err(staging_name::forbidden());
                }
            } else if !is_name_taken(&reply)
                && !["ERR no such key", "OOM"].iter().any(|it| reply.starts_with(it.as_bytes()))
            {
                return Err(explain(command, &reply));
            }
        }
        Ok(())
    }

    /// Sets `unsaved` on the tasks whose values the server would not take back. Only a value that is the longest yet
    /// of its encoding is tried, so few are.
    pub(crate) fn rehearse_values(&mut self, tasks: &mut Tasks<'_>, room: &Headroom) -> Result<()> {
        for Task { record, unsaved, .. } in tasks.iter_mut().map(|task| &mut **task) {
            if record.places().any(|place| self.would_crash(place, record)) {
                unsaved.get_or_insert(Reason::ValueRefused);
            }
        }
        let mut longest_first: Vec<_> = tasks.iter_mut().filter(|task| !self.is_accepted(&task.record)).collect();
        longest_first.sort_by_key(|task| Reverse(value_bytes(&task.record)));
        for task in longest_first {
            let Task { record, unsaved, .. } = &mut **task;
            for place in record.places() {
                if unsaved.is_none() && !self.is_accepted_at(place, record) {
                    *unsaved = self.try_value(place, record, room)?;
                }
            }
        }
        Ok(())
    }

    /// Whether a RESTORE of the saved value could crash the server of `place`: it is Redis 8.8, and the payload is
    /// another release's, with an element whose length they encode differently.
    pub(super) fn would_crash(&self, place: &DbKey, record: &Record) -> bool {
        let Some(value @ KeyValue { body: Body::Payload(bytes), .. }) = &record.saved() else { return false };
        let version = bytes.last_chunk::<10>().map(|end| u16::from_le_bytes([end[0], end[1]]));
        version.is_some_and(|version| version < REDIS_8_8_PAYLOADS)
            && self.shard_of(&place.name).is_ok_and(|shard| self.primaries[shard].is_redis_8_8_or_later)
            && value.summary(0).is_ok_and(|summary| summary.has_disputed_length)
    }

    fn is_accepted(&self, record: &Record) -> bool {
        record.is_in_pieces() || record.places().all(|place| self.is_accepted_at(place, record))
    }

    fn is_accepted_at(&self, place: &DbKey, record: &Record) -> bool {
        let accepted = self.shard_of(&place.name).ok().map(|shard| &self.primaries[shard].rehearsed.accepted);
        accepted.and_then(|it| it.get(&encoding(record))).is_some_and(|&longest| value_bytes(record) <= longest)
    }

    /// Gives the reason why the value can't go back, if there is one.
    fn try_value(&mut self, place: &DbKey, record: &Record, room: &Headroom) -> Result<Option<Reason>> {
        let (shard, length) = (self.shard_of(&place.name)?, value_bytes(record));
        let limit = if length > SHORT_PAYLOAD { self.payload_limit(place)? } else { Some(SHORT_PAYLOAD) };
        let was_refused = self.primaries[shard].rehearsed.too_long.is_some_and(|shortest| length >= shortest);
        if was_refused || limit.is_some_and(|limit| length > limit) {
            return Ok(Some(Reason::TooLargeToRestore));
        } else if !room.can_send(length) {
            // The trial itself would evict keys, so the server's settings have to do.
            return Ok(limit.is_none().then_some(Reason::NoRoom));
        }
        let (absent, payload) = (staging_name::trial(place), payload(&Side::Saved.of(record)));
        let ask = |instance: &mut Self| {
            instance.send(place, &["RESTORE"], &[&absent.name, PAST, &payload, b"ABSTTL"])?;
            match instance.any_reply() {
                Ok(Value::Error(reply)) if reply.starts_with(b"ERR Protocol error") => Ok(None),
                Err(Error::Server(Fault::Lost(_))) if length > BATCH_BYTES => Ok(None),
                other => other.map(Some),
            }
        };
        // A server hangs up on a payload that is too long. So may a bad link, but hardly twice.
        let mut reply = ask(self)?;
        if reply.is_none() {
            self.close_connections();
            reply = ask(self)?;
        }
        if reply.is_none() || (length > BATCH_BYTES && room.is_limited()) {
            self.close_connections();
        }
        let rehearsed = &mut self.primaries[shard].rehearsed;
        match reply {
            None => {
                rehearsed.too_long = Some(length);
                return Ok(Some(Reason::TooLargeToRestore));
            }
            Some(Value::Error(reply)) if is_key_forbidden(&reply) || reply.starts_with(b"OOM") => {}
            Some(Value::Error(reply)) if is_about_the_value(&reply) => return Ok(Some(Reason::ValueRefused)),
            Some(Value::Error(reply)) => return Err(explain("RESTORE", &reply)),
            Some(_) => {}
        }
        rehearsed.accepted.insert(encoding(record), length);
        Ok(None)
    }

    /// The longest payload that the server's settings allow, if it tells them.
    fn payload_limit(&mut self, beside: &DbKey) -> Result<Option<u64>> {
        PAYLOAD_SETTINGS.iter().try_for_each(|setting| self.send(beside, &["CONFIG", "GET", setting], &[]))?;
        let mut limits = Vec::new();
        for setting in PAYLOAD_SETTINGS {
            limits.push(self.any_reply()?.field(setting).and_then(Value::number::<u64>));
        }
        // A string's payload is a few bytes longer than the string. An unknown limit is the least of all.
        Ok(limits.into_iter().min().flatten().map(|limit| limit.saturating_sub(64)))
    }
}

/// The first byte of the record's payload.
fn encoding(record: &Record) -> u8 {
    record.value().and_then(<[u8]>::first).filter(|_| !record.is_string()).copied().unwrap_or(0)
}
