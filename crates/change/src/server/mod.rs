//! The primaries behind an address, as one thing to send commands to.

mod batches;
mod capabilities;
mod compare;
mod connections;
mod drafts;
mod headroom;
mod identity;
mod idle;
mod leftovers;
mod nameless;
mod pieces;
mod proxy;
mod read;
mod rehearsal;
mod restore;
mod side;
mod size;
mod staging;
mod staging_name;
mod swap;
mod write;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use keyward_client::{Dialer, Error as Fault, Node, Pace, Pacer, Resharding, Shard, Topology};
use keyward_core::{Address, Interrupt, ValueType, at_once, slot};

use crate::error::refuse;
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks};
use crate::{Action, DbKey, Error, Record, Result};
pub(crate) use connections::DatabaseLimit;
use connections::DbConnection;
pub(crate) use headroom::Headroom;
pub use identity::ServerIdentity;
pub use leftovers::{StagingKeys, with_staging_keys};
pub(crate) use read::{NO_KEY, NO_TTL};
use rehearsal::Rehearsed;
pub(crate) use rehearsal::SHORT_PAYLOAD;
pub(crate) use side::Side;
pub use size::Limits;
pub(crate) use size::is_large_to_restore;
pub(crate) use staging_name::{Moves, StagedMove, StagingNames, is_draft, run_of};
pub(crate) use write::Guarded;

/// How often a run asks whether a shard has failed over or is resharding. With n shards it is n times this, so that
/// the questions stay a small part of the work.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_millis(100);

struct Primary {
    node: Node,
    resharding: Resharding,
    /// How many replicas were in step when it was opened.
    replicas: usize,
    is_redis_8_8_or_later: bool,
    rehearsed: Rehearsed,
    /// Present while its keys are being worked on.
    pacer: Option<Pacer>,
}

impl Primary {
    fn open(dialer: &Dialer, shard: &Shard) -> Result<Self> {
        let mut node = Node::open(dialer, shard, false)?;
        let resharding = Resharding::watch(&mut node)?;
        if node.info.identity().is_replica {
            return refuse(format!("{} is a replica; changes go to its primary", node.endpoint));
        }
        let replicas = node.info.replicas().len();
        let is_redis_8_8_or_later =
            node.info.product().is_some_and(|(is_valkey, _)| !is_valkey) && node.info.release() >= Some((8, 8));
        Ok(Self { node, resharding, replicas, is_redis_8_8_or_later, rehearsed: Rehearsed::default(), pacer: None })
    }

    fn check(&mut self) -> Result<()> {
        Ok(self.resharding.check_with_identity(&mut self.node)?)
    }
}

/// One server, or all the primaries of a Cluster, with the connections that change them.
pub struct Instance {
    address: Address,
    dialer: Dialer,
    topology: Topology,
    primaries: Vec<Primary>,
    connections: Vec<DbConnection>,
    /// The connection of each reply to come.
    awaited: VecDeque<usize>,
    /// Whether any connection has commands that are still queued.
    has_unsent: bool,
    /// An error reply. It ends the work once the replies in flight have been read.
    fault: Option<Error>,
    uses_script: bool,
    /// Whether the keys of one command must share a slot, as in a Cluster or behind a proxy for one.
    has_slots: bool,
    limits: Limits,
    /// Whether a value larger than a batch has been handled since the server was last given time to free it.
    has_handled_large_value: bool,
    pace: Pace,
    /// Set during the steps of a move, when batches take no rest and ignore Ctrl-C.
    is_in_critical_section: bool,
    /// The bytes of values in one batch.
    batch_bytes: u64,
    /// Whether every shard is known to have memory to spare for a long link's worth of batches.
    has_ample_room: bool,
    checked: Instant,
    /// Whether a shard knows a command, and whether a database can be selected, as far as has been asked.
    known_commands: HashMap<(usize, &'static str), bool>,
    known_databases: HashMap<u32, bool>,
    /// Whether a shard lets us handle a type in pieces, as far as has been tried.
    allows_pieces: HashMap<(usize, ValueType), bool>,
    /// Whether RESTORE is refused whatever its payload, and otherwise the first bytes of the payloads that were.
    refuses_restore: bool,
    refused_encodings: HashSet<u8>,
}

impl Instance {
    /// Every server that holds these keys, as one address.
    pub fn all_endpoints(&self) -> Address {
        let shards = self.primaries.iter().map(|primary| &primary.node.shard);
        let endpoints = shards.flat_map(|shard| shard.replicas.iter().chain([&shard.primary])).cloned().collect();
        Address { endpoints, sentinel_service: None, ..self.address.clone() }
    }

    pub fn open(address: &Address, dialer: &Dialer, pace: Pace, limits: Limits) -> Result<Self> {
        let topology = Topology::discover(dialer, address)?;
        if let Some(gap) = topology.gap() {
            return refuse(format!("{gap}; mend the Cluster first"));
        }
        let primaries =
            at_once(&topology.shards, |shard| Primary::open(dialer, shard)).into_iter().collect::<Result<_>>()?;
        Ok(Self {
            address: address.clone(),
            dialer: dialer.clone(),
            connections: Vec::new(),
            awaited: VecDeque::new(),
            has_unsent: false,
            fault: None,
            uses_script: false,
            has_slots: topology.is_cluster(),
            limits,
            has_handled_large_value: false,
            is_in_critical_section: false,
            batch_bytes: headroom::BATCH_BYTES,
            has_ample_room: false,
            checked: Instant::now(),
            known_commands: HashMap::default(),
            known_databases: HashMap::default(),
            allows_pieces: HashMap::default(),
            refuses_restore: false,
            refused_encodings: HashSet::default(),
            topology,
            primaries,
            pace,
        })
    }

    /// New connections to whatever the primaries are now, which Ctrl-C does not stop.
    pub(crate) fn reopen(&self) -> Result<Self> {
        let fresh = Self::open(&self.address, &self.uninterruptible_dialer(), Pace::default(), self.limits)?;
        if !self.identity().is_shown_in(&fresh.identity()) {
            return refuse("the address now leads to another server");
        }
        Ok(Self { has_slots: self.has_slots, ..fresh })
    }

    fn uninterruptible_dialer(&self) -> Dialer {
        Dialer { interrupt: Interrupt::default(), ..self.dialer.clone() }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.topology
    }

    pub(crate) fn shards(&self) -> usize {
        self.primaries.len()
    }

    pub(crate) fn shard_of(&self, name: &[u8]) -> Result<usize> {
        self.topology.shard_of(name).map_or_else(|| refuse("a slot of the Cluster has no primary"), Ok)
    }

    fn are_together(&self, one: &DbKey, other: &DbKey) -> bool {
        one.db == other.db && (!self.has_slots || slot(&one.name) == slot(&other.name))
    }

    /// Whether it is a rename that no single command can do.
    pub(crate) fn is_move(&self, record: &Record) -> bool {
        record.target().is_some_and(|target| !self.are_together(&record.key, target))
    }

    /// Whether the change may be made only once the value is in the journal.
    pub(crate) fn must_save(&self, record: &Record, can_be_undone: bool) -> bool {
        (record.action == Action::Delete && can_be_undone)
            || (record.hastens_expiry() && !self.limits.no_values)
            || self.is_move(record)
            || (record.new_key().is_some() && record.seen.is_some())
    }

    /// Leaves a task whose value is needed and can't be had. A key that is merely too large still gets its TTL, since
    /// undo needs its value only to revive it.
    pub(crate) fn leave_if_unsaved(&self, task: &mut Task, can_be_undone: bool) {
        let Some(reason) = task.unsaved.filter(|_| self.must_save(&task.record, can_be_undone)) else { return };
        let is_size =
            matches!(reason, Reason::TooLarge | Reason::TooManyElements | Reason::TooLargeToRestore | Reason::NoRoom);
        if is_size && task.record.hastens_expiry() {
            task.forget_value();
        } else {
            task.state = TaskState::Left(reason);
        }
    }

    /// Whether the value is saved if it can be. Undo must not give the old TTL to a string that has been SET since.
    pub(crate) fn wants_value(&self, record: &Record, can_be_undone: bool) -> bool {
        self.must_save(record, can_be_undone)
            || (record.action == Action::Expire(None) && record.is_string() && !self.limits.no_values)
    }

    /// A [`check`](Self::check), unless there has just been one.
    pub(crate) fn check_if_due(&mut self) -> Result<()> {
        self.dialer.interrupt.check()?;
        if self.checked.elapsed() < TIME_BETWEEN_CHECKS * self.shards() as u32 { Ok(()) } else { self.check() }
    }

    /// Fails after a restart, a failover or a resharding.
    pub(crate) fn check(&mut self) -> Result<()> {
        self.dialer.interrupt.check()?;
        at_once(&mut self.primaries, Primary::check).into_iter().collect::<Result<()>>()?;
        // An old primary goes on taking writes for seconds, and loses them. The first sign is a replica that leaves.
        if self.address.sentinel_service.is_some() {
            let node = &mut self.primaries[0].node;
            let replicas = node.current_info(&["replication"])?.replicas();
            if Topology::discover(&self.dialer, &self.address)?.shards[0].primary != node.endpoint {
                return Err(Fault::Changed("the server failed over: the Sentinel names another primary".into()).into());
            } else if node.info.replicas().iter().any(|replica| !replicas.contains(replica)) {
                return Err(Fault::Changed("a replica has left the primary, as it does in a failover".into()).into());
            }
        }
        self.checked = Instant::now();
        Ok(())
    }

    /// The clock of the first shard, in Unix milliseconds.
    pub(crate) fn now_ms(&mut self) -> Result<i64> {
        Ok(self.primaries[0].node.current_time_ms()?)
    }

    /// For each task, the clock of its key's shard, since that is the one by which the key expires.
    pub(crate) fn clocks(&mut self, tasks: &Tasks<'_>) -> Result<Vec<i64>> {
        let shards = self.shards_of(tasks)?;
        let asked = self.primaries.iter_mut().enumerate().filter(|(shard, _)| shards.contains(shard));
        let times = at_once(asked, |(shard, primary)| Ok((shard, primary.node.current_time_ms()?)));
        let times = times.into_iter().collect::<Result<HashMap<_, _>>>()?;
        Ok(shards.iter().map(|shard| times[shard]).collect())
    }

    /// The shard of each task's key.
    pub(crate) fn shards_of(&self, tasks: &Tasks<'_>) -> Result<Vec<usize>> {
        tasks.iter().map(|task| self.shard_of(&task.record.key.name)).collect()
    }
}
