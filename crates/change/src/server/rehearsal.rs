//! Shows, before a key is changed, that the server allows the change, its recovery and its undo.
//!
//! Each command is sent as it will be sent in earnest, but so that it changes nothing: most name a key that does not
//! exist, and RESTORE has a deadline that has passed, so the server reads the payload and creates no key.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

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

/// The values that one shard has been shown to take.
#[derive(Default)]
pub struct Rehearsed {
    /// The longest value that RESTORE has taken, by the first byte of its payload, which is its encoding.
    accepted: BTreeMap<u8, u64>,
    /// The shortest that was too long.
    too_long: Option<u64>,
}

/// A place where a change is rehearsed: one name of a planned change.
struct Stage<'r> {
    record: &'r Record,
    place: &'r DbKey,
    /// A name in the same slot that no key has.
    absent: Vec<u8>,
    is_move: bool,
    /// Whether the change saves values, which its undo restores.
    saves: bool,
}

/// A command and its arguments, of which the first is a key.
type Trial<'t> = (&'static str, Vec<&'t [u8]>);

impl Instance {
    /// Tries the commands for these records on the shards of both their names. All shards share their round trips.
    pub(crate) fn rehearse(&mut self, job: &Job, records: &[&Record]) -> Result<()> {
        let deletes = job.overwrites() || job.winner().is_some();
        let always_saves = deletes
            || (job.can_be_undone() && matches!(job, Job::Purge { .. } | Job::FixTtl) && !self.limits.no_values);
        let (mut stages, mut met) = (Vec::new(), BTreeSet::new());
        for (record, place) in records.iter().flat_map(|&record| record.places().map(move |place| (record, place))) {
            let is_move = self.is_move(record);
            if met.insert((self.shard_of(&place.name)?, is_move)) {
                let absent = staging_name::trial(place).name;
                stages.push(Stage { record, place, absent, is_move, saves: is_move || always_saves });
            }
        }
        let trials = Vec::from_iter(stages.iter().map(|stage| (stage, self.trials(job, stage, deletes))));
        self.try_commands(&trials, |stage| stage.is_move || job.overwrites())?;
        if job.is_restore() && !stages.is_empty() {
            // Its undo deletes by script.
            self.load_script()?;
        }
        match self.rehearse_restore(stages.iter().filter(|stage| stage.saves || job.is_restore())) {
            // Where RESTORE is refused, a restore makes do with plain commands.
            Err(Error::Server(Fault::Refused(_))) if job.is_restore() && !always_saves => self.refuses_restore = true,
            Err(Error::Server(Fault::Refused(why)) | Error::Refused(why)) if stages.iter().any(|stage| stage.saves) => {
                return Err(Error::Refused(format!("{why}, so the change could not be undone")));
            }
            other => other?,
        }
        if job.can_be_undone() && !stages.is_empty() {
            // Every undo starts with this question, which takes a script on Redis 6.2.
            let task =
                |stage: &Stage<'_>| Task::new(Record { key: stage.place.clone(), ..stage.record.without_facts() });
            self.deadlines(&mut Vec::from_iter(&mut Vec::from_iter(stages.iter().map(task))))?;
        }
        Ok(())
    }

    /// The commands of the job, but for RESTORE. One that `deletes` removes keys that are in its way.
    fn trials<'s>(&self, job: &Job, stage: &'s Stage<'_>, deletes: bool) -> Vec<Trial<'s>> {
        let absent = &stage.absent[..];
        let mut trials: Vec<Trial<'_>> = match job {
            Job::Purge { .. } => vec![("UNLINK", vec![absent])],
            Job::FixTtl => vec![("PEXPIREAT", vec![absent, FUTURE]), ("PERSIST", vec![absent])],
            Job::Restore { .. } => ["UNLINK", "EXISTS", "DUMP", "MGET"].map(|it| (it, vec![absent])).into(),
            // To rename a key to its own name changes nothing, and needs the rights of both directions.
            Job::Rename { .. } => (stage.record.places().filter(|other| self.are_together(stage.place, other)))
                .flat_map(|it| [("RENAMENX", vec![&it.name[..], &it.name]), ("PTTL", vec![&it.name[..]])])
                .collect(),
        };
        if stage.saves {
            trials.extend([("DUMP", vec![absent]), ("MGET", vec![absent])]);
        }
        if stage.is_move || deletes {
            trials.extend([("UNLINK", vec![absent]), ("EXISTS", vec![absent])]);
        }
        trials.extend(job.overwrites().then(|| ("RENAMENX", vec![absent, absent])));
        trials
    }

    /// Under the key's own name, RESTORE shows the right to it, but stops at BUSYKEY before it reads the payload.
    fn rehearse_restore<'s>(&mut self, stages: impl Iterator<Item = &'s Stage<'s>>) -> Result<()> {
        let payload = string_payload(b"");
        let restore = |name: &'s Vec<u8>| ("RESTORE", vec![&name[..], PAST, &payload, b"ABSTTL"]);
        let trials = stages.map(|stage| (stage, vec![restore(&stage.place.name), restore(&stage.absent)]));
        self.try_commands(&Vec::from_iter(trials), |_| false)
    }

    /// Any error fails the rehearsal, but for the few that are known to come from the trial itself or to pass.
    fn try_commands(
        &mut self,
        trials: &[(&Stage<'_>, Vec<Trial<'_>>)],
        needs_staging: impl Fn(&Stage<'_>) -> bool,
    ) -> Result<()> {
        let trials = || trials.iter().flat_map(|(stage, trials)| trials.iter().map(move |trial| (stage, trial)));
        trials().try_for_each(|(stage, (command, arguments))| self.send(stage.place, &[command], arguments))?;
        let replies = trials().map(|_| self.any_reply()).collect::<Result<Vec<_>>>()?;
        for ((stage, (command, arguments)), reply) in trials().zip(replies) {
            let Value::Error(reply) = reply else { continue };
            if is_key_forbidden(&reply) && arguments[0].starts_with(STAGING_PREFIX.as_bytes()) {
                if needs_staging(stage) {
                    return Err(staging_name::forbidden());
                }
            } else if !is_name_taken(&reply)
                && !["ERR no such key", "OOM"].iter().any(|it| reply.starts_with(it.as_bytes()))
            {
                let shard = &self.primaries[self.shard_of(&stage.place.name)?].node.endpoint;
                return Err(match explain(command, &reply) {
                    Error::Server(Fault::Refused(why)) if self.topology.is_cluster() => {
                        Fault::Refused(format!("{shard}: {why}")).into()
                    }
                    other => other,
                });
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
        if self.fills_long_link() {
            self.try_values_together(
                longest_first.iter().filter(|task| task.unsaved.is_none()).map(|task| &task.record),
            )?;
        }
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

    /// Tries the first short value of each shard and encoding, all in one round trip. Only a success counts: whatever
    /// else happens is left for [`Self::try_value`] to look into.
    fn try_values_together<'r>(&mut self, records: impl Iterator<Item = &'r Record>) -> Result<()> {
        let mut firsts = BTreeMap::new();
        for record in records.filter(|record| value_bytes(record) <= BATCH_BYTES) {
            for place in record.places().filter(|place| !self.is_accepted_at(place, record)) {
                firsts.entry((self.shard_of(&place.name)?, encoding(record))).or_insert((place, record));
            }
        }
        firsts.values().try_for_each(|(place, record)| self.send_trial_value(place, record))?;
        for ((shard, encoding), (_, record)) in firsts {
            match self.any_reply() {
                Ok(Value::Error(reply)) if !reply.starts_with(b"ERR Protocol error") => {}
                // A server hangs up after such an error.
                Ok(Value::Error(_)) => {
                    self.close_connections();
                    break;
                }
                Ok(_) => _ = self.primaries[shard].rehearsed.accepted.insert(encoding, value_bytes(record)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn send_trial_value(&mut self, place: &DbKey, record: &Record) -> Result<()> {
        let (absent, payload) = (staging_name::trial(place), payload(&Side::Saved.of(record)));
        self.send(place, &["RESTORE"], &[&absent.name, PAST, &payload, b"ABSTTL"])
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
        let ask = |instance: &mut Self| {
            instance.send_trial_value(place, record)?;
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
