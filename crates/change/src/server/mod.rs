//! The primaries behind an address, as one thing to send commands to.

mod marks;
mod read;
mod room;
mod staging;
mod write;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use keyward_audit::slot;
use keyward_live::{
    Command, Dialer, Error as Fault, Interrupt, Node, Pace, Pacer, Resharding, Token, Topology, Value, Wire,
};
use keyward_schema::Address;

use crate::error::refuse;
use crate::task::{Tasks, fitting};
use crate::{Error, Place, Record, Result};
pub use marks::Marks;
pub(crate) use read::{NO_KEY, NO_TTL};
pub(crate) use room::Room;
pub(crate) use write::Guarded;

const SCRIPT: &str = include_str!("guarded.lua");
/// Keys in one command, which holds the server for well under a millisecond.
const CALL_KEYS: usize = 200;
/// Batches for each sync of the journal. The more there are, the likelier a key is written after it was looked at.
const CHUNK_BATCHES: usize = 8;
/// The same where keys are not looked at, and a sync would otherwise take as long as the changes.
const BLIND_CHUNK_BATCHES: usize = 40;
/// For each shard.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_millis(100);

struct Primary {
    node: Node,
    resharding: Resharding,
    /// Our commands that its pacer has yet to hear of.
    untold: u64,
}

/// A connection stays in one database, so no command can land in another because a SELECT before it failed.
struct Lane {
    shard: usize,
    db: u32,
    wire: Wire,
    script: Option<Vec<u8>>,
}

pub struct Fleet {
    address: Address,
    dialer: Dialer,
    topology: Topology,
    primaries: Vec<Primary>,
    lanes: Vec<Lane>,
    /// The lane of each reply to come.
    awaited: VecDeque<usize>,
    /// An error reply. It ends the work once the replies in flight have been read.
    fault: Option<Error>,
    uses_script: bool,
    pace: Pace,
    is_rated: bool,
    pacer: Option<(usize, Pacer)>,
    /// Set while a key is between two names: no rest and no Ctrl-C.
    is_hurrying: bool,
    /// The bytes of values in one batch.
    batch_bytes: u64,
    checked: Instant,
}

impl Fleet {
    /// Every server that holds these keys, as one address.
    pub fn whereabouts(&self) -> Address {
        let shards = self.primaries.iter().map(|primary| &primary.node.shard);
        let endpoints = shards.flat_map(|shard| shard.replicas.iter().chain([&shard.primary])).cloned().collect();
        Address { endpoints, sentinel_service: None, ..self.address.clone() }
    }

    /// `is_rated` says whether `pace` has a ceiling.
    pub fn open(address: &Address, dialer: &Dialer, pace: Pace, is_rated: bool) -> Result<Self> {
        let topology = Topology::discover(dialer, address)?;
        if let Some(gap) = topology.gap() {
            return refuse(format!("{gap}; mend the Cluster first"));
        }
        let mut primaries = Vec::new();
        for shard in &topology.shards {
            let (resharding, node) = (Resharding::watch(dialer, shard)?, Node::open(dialer, shard, false)?);
            if node.info.identity().is_replica {
                return refuse(format!("{} is a replica; changes go to its primary", node.endpoint));
            }
            primaries.push(Primary { node, resharding, untold: 0 });
        }
        Ok(Self {
            address: address.clone(),
            dialer: dialer.clone(),
            lanes: Vec::new(),
            awaited: VecDeque::new(),
            fault: None,
            uses_script: false,
            pacer: None,
            is_hurrying: false,
            batch_bytes: room::BATCH_BYTES,
            checked: Instant::now(),
            topology,
            primaries,
            pace,
            is_rated,
        })
    }

    /// New connections to whatever the primaries are now, which Ctrl-C does not stop.
    pub(crate) fn reopen(&self) -> Result<Self> {
        let dialer = Dialer { interrupt: Interrupt::default(), ..self.dialer.clone() };
        Self::open(&self.address, &dialer, Pace::default(), false)
    }

    pub(crate) fn shards(&self) -> usize {
        self.primaries.len()
    }

    pub(crate) fn shard_of(&self, name: &[u8]) -> Result<usize> {
        self.topology.shard_of(name).map_or_else(|| refuse("a slot of the Cluster has no primary"), Ok)
    }

    fn are_together(&self, one: &Place, other: &Place) -> bool {
        one.db == other.db && (!self.topology.is_cluster() || slot(&one.name) == slot(&other.name))
    }

    /// Whether it is a rename that no single command can do.
    pub(crate) fn is_move(&self, record: &Record) -> bool {
        record.target().is_some_and(|target| !self.are_together(&record.key, target))
    }

    /// Whether the change may be made only once the value is in the journal.
    pub(crate) fn must_save(&self, record: &Record, can_be_undone: bool) -> bool {
        (record.action == crate::Action::Delete && can_be_undone) || record.hastens_expiry() || self.is_move(record)
    }

    /// Fails after a restart, a failover or a resharding. Unless `at_once`, it asks only now and then.
    pub(crate) fn check(&mut self, at_once: bool) -> Result<()> {
        self.dialer.interrupt.check()?;
        if !at_once && self.checked.elapsed() < TIME_BETWEEN_CHECKS * self.shards() as u32 {
            return Ok(());
        }
        for Primary { node, resharding, untold } in &mut self.primaries {
            node.check_identity()?;
            resharding.check(&self.dialer)?;
            *untold += if self.topology.is_cluster() { 3 } else { 0 };
        }
        // An old primary goes on taking writes for seconds, and loses them. The first sign is a replica that leaves.
        if self.address.sentinel_service.is_some() {
            let node = &mut self.primaries[0].node;
            let replicas = node.persist(|node| node.connection.info(&["replication"]))?.replicas();
            if Topology::discover(&self.dialer, &self.address)?.shards[0].primary != node.endpoint {
                return Err(Fault::Changed("the server failed over: the Sentinel names another primary".into()).into());
            } else if node.info.replicas().iter().any(|replica| !replicas.contains(replica)) {
                return Err(Fault::Changed("a replica has left the primary, as it does in a failover".into()).into());
            }
        }
        self.checked = Instant::now();
        Ok(())
    }

    /// The clock of the shard that is being worked on, in Unix milliseconds.
    pub(crate) fn now_ms(&mut self) -> Result<i64> {
        let node = &mut self.primaries[self.pacer.as_ref().map_or(0, |(shard, _)| *shard)].node;
        let reply = node.persist(|node| node.connection.query(Command::Time, &[]))?;
        let part = |index: usize| reply.items().get(index)?.number::<i64>();
        Ok(part(0).zip(part(1)).map(|(seconds, micros)| seconds * 1000 + micros / 1000).ok_or(Fault::Protocol)?)
    }

    /// From now on, rests follow the load of this shard.
    pub(crate) fn pace_by(&mut self, shard: usize) {
        if self.pacer.as_ref().is_none_or(|(current, _)| *current != shard) {
            self.pacer = Some((shard, Pacer::new(&self.pace, &self.primaries[shard].node)));
        }
    }

    fn batch_size(&self) -> usize {
        self.pacer.as_ref().map_or(CALL_KEYS, |(_, pacer)| pacer.batch_size())
    }

    pub(crate) fn chunk_size(&self, looks_at_keys: bool) -> usize {
        match self.batch_size() {
            size if self.is_rated => size,
            size if looks_at_keys || size < CALL_KEYS => size * CHUNK_BATCHES,
            size => size * BLIND_CHUNK_BATCHES,
        }
    }

    /// Counts keys against `--rate`.
    pub(crate) fn spend(&mut self, keys: usize) {
        self.pacer.iter_mut().for_each(|(_, pacer)| pacer.spend(keys));
    }

    fn is_due(&self) -> bool {
        !self.is_hurrying && self.pacer.as_ref().is_some_and(|(_, pacer)| pacer.is_due())
    }

    /// Call it with no reply outstanding.
    fn rest_if_due(&mut self) -> Result<()> {
        if self.is_due()
            && let Some((shard, pacer)) = &mut self.pacer
        {
            let Primary { node, untold, .. } = &mut self.primaries[*shard];
            pacer.own_commands(std::mem::take(untold));
            node.persist(|node| pacer.rest(node))?;
        }
        Ok(())
    }

    /// Takes the tasks in paced batches, sending one while the server works on the last.
    fn in_batches<'t>(
        &mut self,
        tasks: &mut Tasks<'t>,
        weight: impl Fn(&Record) -> u64,
        mut send: impl FnMut(&mut Self, &mut Tasks<'t>) -> Result<()>,
        mut receive: impl FnMut(&mut Self, &mut Tasks<'t>) -> Result<()>,
    ) -> Result<()> {
        let (mut in_flight, mut start) = (VecDeque::<Range<usize>>::new(), 0);
        loop {
            let is_stopping = !self.is_hurrying && (self.fault.is_some() || self.dialer.interrupt.check().is_err());
            if start < tasks.len() && !is_stopping && (in_flight.is_empty() || in_flight.len() == 1 && !self.is_due()) {
                if in_flight.is_empty() {
                    self.rest_if_due()?;
                }
                let size = self.batch_size();
                let end = start + fitting(&tasks[start..tasks.len().min(start + size)], self.batch_bytes, &weight);
                send(self, &mut tasks[start..end])?;
                self.lanes.iter_mut().try_for_each(|lane| lane.wire.flush())?;
                self.pacer.iter_mut().for_each(|(_, pacer)| pacer.learn(size, size));
                in_flight.push_back(start..end);
                start = end;
            } else if let Some(batch) = in_flight.pop_front() {
                receive(self, &mut tasks[batch])?;
            } else if self.is_hurrying {
                return Ok(());
            } else {
                self.take_fault()?;
                return if start < tasks.len() { Err(Fault::Interrupted.into()) } else { Ok(()) };
            }
        }
    }

    fn take_fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    /// The runs of tasks that can share a command.
    fn calls(&self, tasks: &Tasks<'_>) -> Vec<Range<usize>> {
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

    fn lane(&mut self, key: &Place) -> Result<usize> {
        let shard = self.shard_of(&key.name)?;
        if let Some(lane) = self.lanes.iter().position(|lane| (lane.shard, lane.db) == (shard, key.db)) {
            return Ok(lane);
        }
        // Ctrl-C is heeded between batches, so that no reply is lost to it.
        let dialer = Dialer { interrupt: Interrupt::default(), ..self.dialer.clone() };
        let mut wire = dialer.dial(&self.primaries[shard].node.endpoint)?;
        let mut ask = |name: &[&str], arguments: &[&[u8]]| {
            wire.push(name, arguments);
            wire.value()
        };
        if key.db != 0
            && let Value::Error(reply) = ask(&["SELECT"], &[key.db.to_string().as_bytes()])?
        {
            return Err(Fault::refusal(&format!("SELECT {}", key.db), &reply).into());
        }
        ask(&["CLIENT", "NO-TOUCH", "ON"], &[])?;
        let script = match self.uses_script.then(|| ask(&["SCRIPT", "LOAD"], &[SCRIPT.as_bytes()])).transpose()? {
            None => None,
            Some(Value::Text(sha)) => Some(sha),
            Some(Value::Error(reply)) => return Err(Fault::refusal("SCRIPT LOAD", &reply).into()),
            Some(_) => return Err(Fault::Protocol.into()),
        };
        // The login and the commands above.
        self.primaries[shard].untold += 2 + u64::from(key.db != 0) + u64::from(self.uses_script);
        self.lanes.push(Lane { shard, db: key.db, wire, script });
        Ok(self.lanes.len() - 1)
    }

    /// Call it with no reply outstanding, before the first command that needs the script.
    pub(crate) fn load_script(&mut self) {
        if !std::mem::replace(&mut self.uses_script, true) {
            self.lanes.clear();
        }
    }

    /// Queues a command for the server and database that `key` is in.
    fn send(&mut self, key: &Place, name: &[&str], arguments: &[&[u8]]) -> Result<()> {
        let index = self.lane(key)?;
        let lane = &mut self.lanes[index];
        lane.wire.push(name, arguments);
        self.primaries[lane.shard].untold += 1;
        self.awaited.push_back(index);
        Ok(())
    }

    /// A call of `guarded.lua`. `arguments` are the keys, then its own.
    fn send_script(&mut self, key: &Place, verb: &str, keys: &[&[u8]], arguments: &[&[u8]]) -> Result<()> {
        let lane = self.lane(key)?;
        let Lane { shard, script, .. } = &self.lanes[lane];
        let (sha, count) = (script.clone().unwrap_or_default(), keys.len().to_string());
        let has_deadlines = if self.primaries[*shard].node.abilities.deadline { b"1" } else { b"0" };
        let words = [&[&sha[..], count.as_bytes()], keys, &[verb.as_bytes(), has_deadlines], arguments].concat();
        self.send(key, &["EVALSHA"], &words)
    }

    /// The script's reply, less its count of commands. `None` after an error.
    fn script_reply(&mut self) -> Result<Option<Vec<Value>>> {
        let lane = &mut self.lanes[self.awaited.pop_front().expect("a command was sent")];
        match lane.wire.value()? {
            Value::Array(mut items) if !items.is_empty() => {
                self.primaries[lane.shard].untold += items.remove(0).number().unwrap_or(0);
                Ok(Some(items))
            }
            Value::Error(reply) => {
                self.fault.get_or_insert_with(|| explain("EVALSHA", &reply));
                Ok(None)
            }
            _ => Err(Fault::Protocol.into()),
        }
    }

    /// The next reply, which is no array. An error is kept as the fault, unless it starts with one of `expected`.
    fn reply(&mut self, command: &str, expected: &[&str]) -> Result<Token<'_>> {
        let token = self.lanes[self.awaited.pop_front().expect("a command was sent")].wire.token()?;
        match token {
            Token::Array(_) => return Err(Fault::Protocol.into()),
            Token::Error(reply) if !expected.iter().any(|start| reply.starts_with(start.as_bytes())) => {
                self.fault.get_or_insert_with(|| explain(command, reply));
            }
            _ => {}
        }
        Ok(token)
    }
}

/// Replies may quote keys, so they are told in our own words.
fn explain(command: &str, reply: &[u8]) -> Error {
    let text = String::from_utf8_lossy(reply);
    let changed = |what: &str| Fault::Changed(what.into()).into();
    match text.split(' ').next().unwrap_or_default() {
        "MOVED" | "ASK" | "TRYAGAIN" => changed("slots are changing hands, by a resharding or a failover"),
        "NOSCRIPT" => changed("the server has dropped its scripts, as after a restart or SCRIPT FLUSH"),
        _ if text.contains("READONLY") => changed("the server failed over: it is now a replica"),
        "OOM" => Error::Refused(format!("the server is out of memory, and refuses {command} (OOM)")),
        _ if text.contains("payload version") => {
            Error::Refused("the server can't read these saved values, which come from another release".into())
        }
        "NOPERM" if text.contains("permissions to access") => {
            Error::Refused(format!("this user's key patterns don't allow {command} on one of the keys (NOPERM)"))
        }
        _ => Fault::refusal(command, reply).into(),
    }
}
