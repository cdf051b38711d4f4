//! One server of a shard: what it is, what it allows, and a connection to it that can be made again.

use std::time::{Duration, Instant, SystemTime};

use keyward_schema::Endpoint;

use crate::connection::time_ms;
use crate::error::code;
use crate::{Command, Connection, Dialer, Error, Info, Result, Shard, Value};

/// Asked about to see which commands work. It need not exist.
const TRIAL_KEY: &[u8] = b"keyward";

/// What the server and the user's ACL allow, found by trying.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub clock: bool,
    pub value_type: bool,
    /// PEXPIRETIME. Without it, deadlines are worked out from PTTL.
    pub deadline: bool,
    pub memory: bool,
    pub object: bool,
    /// Whether reading a value leaves its idle time and frequency alone.
    pub no_touch: bool,
}

pub struct Node {
    pub endpoint: Endpoint,
    pub shard: Shard,
    /// As it was when the node was opened.
    pub info: Info,
    pub abilities: Abilities,
    /// The server's clock when the node was opened, or ours if it won't tell.
    pub now_ms: i64,
    pub(crate) round_trip: Duration,
    pub(crate) connection: Connection,
    pub dialer: Dialer,
    /// The one that the next command queued will run in.
    pub(crate) db: u32,
}

impl Node {
    /// The shard's primary or, `from_replica`, the first of its replicas that works. It never falls back on the
    /// primary, which the user wants spared.
    pub fn open(dialer: &Dialer, shard: &Shard, from_replica: bool) -> Result<Self> {
        let candidates = if from_replica { &shard.replicas[..] } else { std::slice::from_ref(&shard.primary) };
        let mut outcome = Err(Error::Refused("it has no replica to read from".into()));
        for endpoint in candidates {
            outcome = outcome.or_else(|_| dialer.when_ready(|| Self::open_at(dialer, shard, endpoint)));
        }
        outcome
    }

    fn open_at(dialer: &Dialer, shard: &Shard, endpoint: &Endpoint) -> Result<Self> {
        let mut connection = dialer.connect(endpoint)?;
        let ping = connection.round_trip()?;
        let (start, sections) = (Instant::now(), ["default", "commandstats"]);
        connection.ask_info(&sections);
        connection.send(Command::NoTouch, &[]);
        connection.send(Command::Time, &[]);
        for command in [Command::Type, Command::Deadline, Command::Memory, Command::Idle] {
            connection.send(command, &[TRIAL_KEY]);
        }
        let info = connection.read_info(&sections)?;
        // One measure may be slow by chance.
        let round_trip = ping.min(start.elapsed());
        // Such a replica may be empty or hours behind, and would not say so.
        if info.get("master_link_status") == Some("down") {
            return Err(Error::Unavailable("the replica is not linked to its primary, so its keys may be stale"));
        }
        let no_touch = !connection.value()?.is_error();
        let now_ms = time_ms(&connection.value()?);
        let mut works = || {
            connection.value().map(|reply| match reply {
                Value::Error(reply) => is_about_the_key(&reply),
                _ => true,
            })
        };
        let (value_type, deadline, memory, object) = (works()?, works()?, works()?, works()?);
        if shard.slots.is_some() && (*endpoint != shard.primary || info.identity().is_replica) {
            connection.query(Command::ReadOnly, &[])?;
        }
        Ok(Self {
            endpoint: endpoint.clone(),
            shard: shard.clone(),
            info,
            abilities: Abilities { clock: now_ms.is_some(), value_type, deadline, memory, object, no_touch },
            now_ms: now_ms.unwrap_or_else(our_clock_ms),
            round_trip,
            connection,
            dialer: dialer.clone(),
            db: 0,
        })
    }

    /// Gets over a passing fault that began at `since`: connects again, to the same process and database.
    pub(crate) fn recover(&mut self, fault: Error, since: Instant) -> Result<()> {
        if !fault.is_transient() || since.elapsed() >= self.dialer.timeout {
            return Err(fault);
        }
        if self.info.identity().run_id.is_none() {
            return Err(Error::Changed(format!("{fault}, and without INFO a restart can't be ruled out")));
        }
        self.dialer.back_off(since)?;
        let fresh = self.dialer.retry(since, Error::is_transient, || {
            let mut fresh = Self::open_at(&self.dialer, &self.shard, &self.endpoint)?;
            self.expect_same(&fresh.info)?;
            fresh.select(self.db)?;
            Ok(fresh)
        });
        let fresh = fresh.map_err(|error| match error {
            Error::Connect(_) => Error::Changed(format!("the server went away: {error}")),
            other => other,
        })?;
        self.connection = fresh.connection;
        self.abilities.no_touch = fresh.abilities.no_touch;
        Ok(())
    }

    /// Runs `attempt` again after each passing fault.
    pub(crate) fn persist<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let mut trouble_since = None;
        loop {
            match attempt(self) {
                Err(fault) => self.recover(fault, *trouble_since.get_or_insert_with(Instant::now))?,
                done => return done,
            }
        }
    }

    /// These sections of INFO, as they are now.
    pub fn current_info(&mut self, sections: &[&str]) -> Result<Info> {
        self.persist(|node| node.connection.info(sections))
    }

    /// The server's clock, in Unix milliseconds.
    pub fn current_time_ms(&mut self) -> Result<i64> {
        time_ms(&self.persist(|node| node.connection.query(Command::Time, &[]))?).ok_or(Error::Protocol)
    }

    /// Fails if another process answers now, as behind a proxy, or if its role has changed.
    pub fn check_identity(&mut self) -> Result<()> {
        let now = self.current_info(&["server", "replication", "commandstats"])?;
        self.expect_same(&now)
    }

    fn expect_same(&self, now: &Info) -> Result<()> {
        let has_swapped = self.info.calls("swapdb").zip(now.calls("swapdb")).is_some_and(|(before, now)| now > before);
        let (before, now) = (self.info.identity(), now.identity());
        if before.run_id != now.run_id {
            Err(Error::Changed("the server restarted or failed over, and a scan can't go on in another process".into()))
        } else if before.is_replica != now.is_replica {
            Err(Error::Changed("the server failed over: its role has changed".into()))
        } else if has_swapped {
            Err(Error::Changed("SWAPDB was run, and a scan can't go on in another database".into()))
        } else {
            Ok(())
        }
    }
}

/// Whether an error reply is about this key alone: it is in another slot, or outside the user's key patterns.
pub(crate) fn is_about_the_key(reply: &[u8]) -> bool {
    match code(reply) {
        b"NOPERM" => memchr::memmem::find(reply, b"permissions to access").is_some(),
        code => matches!(code, b"MOVED" | b"ASK" | b"TRYAGAIN" | b"WRONGTYPE"),
    }
}

pub(crate) fn our_clock_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}
