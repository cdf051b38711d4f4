//! One server of a shard: what it is, what it allows, and a connection to it that can be made again.

use std::time::{Duration, Instant, SystemTime};

use keyward_core::Endpoint;

use crate::abilities::{self, Abilities};
use crate::connection::time_ms;
use crate::headroom::Headroom;
use crate::shard::Role;
use crate::{Command, Connection, Dialer, Error, Info, Probes, Result, Shard};

/// The sections of INFO that show a restart, a failover or a SWAPDB.
pub(crate) const IDENTITY_SECTIONS: &[&str] = &["server", "replication", "commandstats"];

/// An open connection to one server, with what it is and what it allows.
pub struct Node {
    /// Where the server is.
    pub endpoint: Endpoint,
    /// The shard that it is the primary or a replica of.
    pub shard: Shard,
    /// As it was when the node was opened.
    pub info: Info,
    /// Which commands it allows.
    pub abilities: Abilities,
    /// The server's clock when the node was opened, or ours if it won't tell.
    pub now_ms: i64,
    /// How far the server's clock is ahead of ours.
    pub(crate) clock_lead_ms: i64,
    pub(crate) round_trip: Duration,
    pub(crate) connection: Connection,
    /// What opens further connections to it.
    pub dialer: Dialer,
    /// The one that the next command queued will run in.
    pub(crate) db: u32,
    pub(crate) headroom: Headroom,
    /// What a scan will ask, if the node was opened for nothing else.
    probes: Option<Probes>,
}

impl Node {
    /// The shard's primary or, `from_replica`, the first of its replicas that works. It never falls back on the
    /// primary, which the user wants spared.
    pub fn open(dialer: &Dialer, shard: &Shard, from_replica: bool) -> Result<Self> {
        Self::open_any(dialer, shard, from_replica, None)
    }

    /// The same for a scan with these probes. On a full server it tries no command that the scan can do without.
    pub fn open_to_scan(dialer: &Dialer, shard: &Shard, from_replica: bool, probes: Probes) -> Result<Self> {
        Self::open_any(dialer, shard, from_replica, Some(probes))
    }

    fn open_any(dialer: &Dialer, shard: &Shard, from_replica: bool, probes: Option<Probes>) -> Result<Self> {
        let (role, candidates) = match from_replica {
            true => (Role::Replica, &shard.replicas[..]),
            false => (Role::Primary, std::slice::from_ref(&shard.primary)),
        };
        let mut outcome = Err(Error::Refused("it has no replica to read from".into()));
        for endpoint in candidates {
            outcome = outcome.or_else(|_| dialer.when_ready(|| Self::open_at(dialer, shard, endpoint, role, probes)));
        }
        outcome.map_err(|error| shard.with_hint(error, role))
    }

    fn open_at(
        dialer: &Dialer,
        shard: &Shard,
        endpoint: &Endpoint,
        role: Role,
        probes: Option<Probes>,
    ) -> Result<Self> {
        let (mut connection, mut info) = shard.connect(dialer, endpoint, role)?;
        let info_time_ms = our_clock_ms();
        // Such a replica may be empty or hours behind, and would not say so.
        if info.get("master_link_status") == Some("down") {
            return Err(Error::Unavailable("the replica is not linked to its primary, so its keys may be stale"));
        }
        let start = Instant::now();
        info.extend(connection.info(&["commandstats"])?);
        let first_trip = start.elapsed();
        let mut headroom = Headroom::of(&info);
        if headroom.is_full() && info.get("maxmemory_policy") != Some("noeviction") {
            headroom.histograms = connection.info(&["latencystats"])?;
        }
        let untried = probes.map(|probes| abilities::not_worth_trying(probes, &info, &headroom)).unwrap_or_default();
        let start = Instant::now();
        let (abilities, time_ms) = abilities::find(&mut connection, &untried)?;
        // One measure may be slow by chance.
        let round_trip = first_trip.min(start.elapsed());
        let by_info = info.number::<i64>("server_time_usec").filter(|_| abilities.clock);
        let by_info = by_info.map(|microseconds| microseconds / 1000 + our_clock_ms() - info_time_ms);
        if shard.slots.is_some() && (role == Role::Replica || info.identity().is_replica) {
            connection.query(Command::ReadOnly, &[])?;
        }
        let now_ms = time_ms.or(by_info).unwrap_or_else(our_clock_ms);
        Ok(Self {
            endpoint: endpoint.clone(),
            shard: shard.clone(),
            info,
            abilities,
            now_ms,
            clock_lead_ms: now_ms - our_clock_ms(),
            round_trip,
            connection,
            dialer: dialer.clone(),
            db: 0,
            headroom,
            probes,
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
        // The comparison with the first INFO is the stricter check, and names a restart or a failover as such.
        let same_process = Shard { expected: Default::default(), ..self.shard.clone() };
        let fresh = self.dialer.retry(since, Error::is_transient, || {
            let mut fresh = Self::open_at(&self.dialer, &same_process, &self.endpoint, Role::Primary, self.probes)?;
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
        self.abilities.is_no_touch_untried = fresh.abilities.is_no_touch_untried;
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
        // On a full server the replies come one by one, so that each fits in the connection's buffer.
        let at_a_time = if self.headroom.is_full() { 1 } else { sections.len().max(1) };
        let mut info = Info::default();
        for sections in sections.chunks(at_a_time) {
            info.extend(self.persist(|node| node.connection.info(sections))?);
        }
        Ok(info)
    }

    /// The server's clock, in Unix milliseconds.
    pub fn current_time_ms(&mut self) -> Result<i64> {
        time_ms(&self.persist(|node| node.connection.query(Command::Time, &[]))?).ok_or(Error::Protocol)
    }

    /// Fails if another process answers now, as behind a proxy, or if its role has changed.
    pub fn check_identity(&mut self) -> Result<()> {
        let sections = if self.info.is_kvrocks() { &["default"] } else { IDENTITY_SECTIONS };
        let now = self.current_info(sections)?;
        self.expect_same(&now)
    }

    pub(crate) fn expect_same(&self, now: &Info) -> Result<()> {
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

pub(crate) fn our_clock_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as i64)
}
