//! The connections that carry changes, and the order of their replies.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use keyward_live::{Dialer, Error as Fault, Token, Value, Wire, at_once};
use keyward_schema::Endpoint;

use super::Fleet;
use crate::task::Tasks;
use crate::{Error, Place, Result};

const SCRIPT: &str = include_str!("guarded.lua");
/// In one chunk. Each takes a lane.
const MAX_DATABASES: usize = 16;
/// A server or a firewall may close an idle connection, and a change that was sent on it would be in doubt.
const MAX_IDLE: Duration = Duration::from_secs(1);

/// Keeps a chunk to so few databases that the connections for them are no burden.
#[derive(Default)]
pub struct FewDatabases(Vec<u32>);

impl FewDatabases {
    pub fn admit(&mut self, db: u32) -> bool {
        if !self.0.contains(&db) && self.0.len() < MAX_DATABASES {
            self.0.push(db);
        }
        self.0.contains(&db)
    }
}

/// A connection to one database. It carries nothing until its SELECT has been confirmed, so no command can land in
/// another database because that failed.
pub struct Lane {
    pub shard: usize,
    db: u32,
    wire: Wire,
    /// The script's hash, once it is loaded.
    script: Vec<u8>,
    /// Our commands that the pacer has yet to hear of.
    pub untold: u64,
    needed_at: Instant,
}

impl Lane {
    fn open(dialer: &Dialer, endpoint: &Endpoint, (shard, db): (usize, u32), uses_script: bool) -> Result<Self> {
        let wire = dialer.dial(endpoint)?;
        // The login was one command.
        let mut lane = Self { shard, db: 0, wire, script: Vec::new(), untold: 1, needed_at: Instant::now() };
        lane.push(&["CLIENT", "NO-TOUCH", "ON"], &[]);
        lane.wire.value()?;
        if uses_script {
            lane.load_script()?;
        }
        lane.moved_to(db)
    }

    fn moved_to(mut self, db: u32) -> Result<Self> {
        if db != self.db {
            self.push(&["SELECT"], &[db.to_string().as_bytes()]);
            if let Value::Error(reply) = self.wire.value()? {
                return Err(Fault::refusal(&format!("SELECT {db}"), &reply).into());
            }
        }
        Ok(Self { db, needed_at: Instant::now(), ..self })
    }

    fn load_script(&mut self) -> Result<()> {
        self.push(&["SCRIPT", "LOAD"], &[SCRIPT.as_bytes()]);
        self.script = match self.wire.value()? {
            Value::Text(hash) => hash,
            Value::Error(reply) => return Err(Fault::refusal("SCRIPT LOAD", &reply).into()),
            _ => return Err(Fault::Protocol.into()),
        };
        Ok(())
    }

    fn push(&mut self, name: &[&str], arguments: &[&[u8]]) {
        self.wire.push(name, arguments);
        self.untold += 1;
    }
}

impl Fleet {
    /// Readies the lanes for both names of each task. Call it with no reply outstanding.
    pub(crate) fn ready_for(&mut self, tasks: &Tasks<'_>) -> Result<()> {
        self.ready_lanes(tasks.iter().flat_map(|task| [Some(&task.record.key), task.record.target()]).flatten())
    }

    /// A lane that these keys don't need is moved to a database that they do, so lanes stay few.
    pub(crate) fn ready_lanes<'k>(&mut self, keys: impl Iterator<Item = &'k Place>) -> Result<()> {
        let mut missing = BTreeSet::new();
        for key in keys {
            missing.insert((self.shard_of(&key.name)?, key.db));
        }
        self.lanes.retain(|lane| lane.needed_at.elapsed() < MAX_IDLE);
        let mut spare: Vec<_> = self.lanes.extract_if(.., |lane| !missing.remove(&(lane.shard, lane.db))).collect();
        self.lanes.iter_mut().for_each(|lane| lane.needed_at = Instant::now());
        let orders = missing.into_iter().map(|(shard, db)| {
            let spare = spare.extract_if(.., |lane| lane.shard == shard).next();
            (spare, &self.primaries[shard].node.endpoint, (shard, db))
        });
        // Ctrl-C is heeded between batches, so that no reply is lost to it.
        let (dialer, uses_script) = (self.uninterruptible_dialer(), self.uses_script);
        let readied = at_once(orders, |(spare, endpoint, (shard, db))| match spare {
            Some(lane) => lane.moved_to(db),
            None => Lane::open(&dialer, endpoint, (shard, db), uses_script),
        });
        self.lanes.extend(readied.into_iter().collect::<Result<Vec<_>>>()?);
        self.lanes.extend(spare);
        Ok(())
    }

    /// Opens one if none was readied, as when a second look gives a key another target.
    fn lane(&mut self, key: &Place) -> Result<usize> {
        let wanted @ (shard, _) = (self.shard_of(&key.name)?, key.db);
        if let Some(index) = self.lanes.iter().position(|lane| (lane.shard, lane.db) == wanted) {
            return Ok(index);
        }
        let endpoint = &self.primaries[shard].node.endpoint;
        self.lanes.push(Lane::open(&self.uninterruptible_dialer(), endpoint, wanted, self.uses_script)?);
        Ok(self.lanes.len() - 1)
    }

    /// Call it with no reply outstanding, before the first command that needs the script.
    pub(super) fn load_script(&mut self) -> Result<()> {
        if !self.uses_script {
            at_once(&mut self.lanes, Lane::load_script).into_iter().collect::<Result<()>>()?;
            self.uses_script = true;
        }
        Ok(())
    }

    /// Queues a command for the server and database that `key` is in.
    pub(super) fn send(&mut self, key: &Place, name: &[&str], arguments: &[&[u8]]) -> Result<()> {
        let index = self.lane(key)?;
        self.lanes[index].push(name, arguments);
        self.awaited.push_back(index);
        Ok(())
    }

    /// A call of `guarded.lua`, with the `arguments` that follow its first two.
    pub(super) fn send_script(&mut self, key: &Place, verb: &str, keys: &[&[u8]], arguments: &[&[u8]]) -> Result<()> {
        let index = self.lane(key)?;
        let Lane { shard, script, .. } = &self.lanes[index];
        let (hash, count) = (script.clone(), keys.len().to_string());
        let has_deadlines = if self.primaries[*shard].node.abilities.deadline { b"1" } else { b"0" };
        let words = [&[&hash[..], count.as_bytes()], keys, &[verb.as_bytes(), has_deadlines], arguments].concat();
        self.send(key, &["EVALSHA"], &words)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        Ok(self.lanes.iter_mut().try_for_each(|lane| lane.wire.flush())?)
    }

    fn next_to_reply(&mut self) -> usize {
        self.awaited.pop_front().expect("a command was sent")
    }

    /// The next reply, whatever it is.
    pub(super) fn any_reply(&mut self) -> Result<Value> {
        let index = self.next_to_reply();
        Ok(self.lanes[index].wire.value()?)
    }

    /// The script's reply, less its count of commands. `None` after an error.
    pub(super) fn script_reply(&mut self) -> Result<Option<Vec<Value>>> {
        let index = self.next_to_reply();
        match self.lanes[index].wire.value()? {
            Value::Array(mut items) if !items.is_empty() => {
                self.lanes[index].untold += items.remove(0).number().unwrap_or(0);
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
    pub(super) fn reply(&mut self, command: &str, expected: &[&str]) -> Result<Token<'_>> {
        let index = self.next_to_reply();
        let token = self.lanes[index].wire.token()?;
        match token {
            Token::Array(_) => return Err(Fault::Protocol.into()),
            Token::Error(reply) if !expected.iter().any(|start| reply.starts_with(start.as_bytes())) => {
                self.fault.get_or_insert_with(|| explain(command, reply));
            }
            _ => {}
        }
        Ok(token)
    }

    pub(super) fn take_fault(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }
}

/// Replies may quote keys, so they are told in our own words.
pub fn explain(command: &str, reply: &[u8]) -> Error {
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
