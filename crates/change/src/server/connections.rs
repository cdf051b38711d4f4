//! The connections that carry changes, and the order of their replies.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use keyward_client::{Error as Fault, Info, Token, Value, Wire};
use keyward_core::at_once;

use super::Instance;
use crate::task::Tasks;
use crate::{DbKey, Error, Result};

const SCRIPT: &str = include_str!("guarded.lua");
/// In one chunk. Each takes a connection.
const MAX_DATABASES: usize = 16;
/// A server or a firewall may close an idle connection, and a change that was sent on it would be in doubt.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
/// A firewall may do so without a word, and a PING would then wait for the whole timeout.
const MAX_IDLE: Duration = Duration::from_secs(60);

/// Keeps a chunk to so few databases that the connections for them are no burden.
#[derive(Default)]
pub struct DatabaseLimit(Vec<u32>);

impl DatabaseLimit {
    pub fn admit(&mut self, db: u32) -> bool {
        if !self.0.contains(&db) && self.0.len() < MAX_DATABASES {
            self.0.push(db);
        }
        self.0.contains(&db)
    }
}

/// A connection to one database. It carries nothing until its SELECT has been confirmed, so no command can land in
/// another database because that failed.
pub struct DbConnection {
    pub shard: usize,
    db: u32,
    wire: Wire,
    /// The script's hash, once it is loaded.
    script: Vec<u8>,
    /// Our commands that the pacer has yet to hear of.
    pub unreported: u64,
    needed_at: Instant,
    /// The name of the key under WATCH. A connection that is opened in its place has none, and so guards nothing.
    watched: Option<Vec<u8>>,
}

impl DbConnection {
    /// A name or a proxy may lead elsewhere by now, while the connection that checks are made on stays as it was.
    fn greet(&mut self, run_id: Option<&str>) -> Result<()> {
        self.push(&["CLIENT", "NO-TOUCH", "ON"], &[]);
        if let Some(id) = run_id {
            // The id that stands for a Kvrocks process is made from several sections.
            self.push(if id.starts_with("kvrocks") { &["INFO"] } else { &["INFO", "server"] }, &[]);
        }
        self.wire.value()?;
        let mut info = Info::default();
        if run_id.is_some() {
            info.add(self.wire.value()?.text().unwrap_or_default());
        }
        if info.identity().run_id.as_deref() != run_id {
            let what = "a new connection reached another server, as after a restart or a failover";
            return Err(Fault::Changed(what.into()).into());
        }
        Ok(())
    }

    fn if_still_open(mut self) -> Option<Self> {
        self.push(&["PING"], &[]);
        self.wire.value().is_ok().then_some(self)
    }

    fn moved_to(mut self, db: u32) -> Result<Self> {
        if db != self.db {
            self.push(&["SELECT"], &[db.to_string().as_bytes()]);
            if let Value::Error(reply) = self.wire.value()? {
                return Err(Fault::refusal(&format!("SELECT {db}"), &reply).into());
            }
        }
        Ok(Self { db, needed_at: Instant::now(), watched: None, ..self })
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
        self.unreported += 1;
    }
}

impl Instance {
    /// Readies the connections for both names of each task. Call it with no reply outstanding.
    pub(crate) fn ready_for(&mut self, tasks: &Tasks<'_>) -> Result<()> {
        self.ready_connections(tasks.iter().flat_map(|task| task.record.places()))
    }

    /// A connection that these keys don't need is moved to a database that they do, so few are open.
    pub(crate) fn ready_connections<'k>(&mut self, keys: impl Iterator<Item = &'k DbKey>) -> Result<()> {
        let mut missing = BTreeSet::new();
        for key in keys {
            missing.insert((self.shard_of(&key.name)?, key.db));
        }
        // Logging in again may fail where an open connection works, as when a token has expired.
        let idle = self.connections.extract_if(.., |connection| connection.needed_at.elapsed() >= TRUSTED_IDLE);
        let idle = idle.filter(|connection| {
            missing.contains(&(connection.shard, connection.db)) && connection.needed_at.elapsed() < MAX_IDLE
        });
        let open = at_once(idle, DbConnection::if_still_open);
        self.connections.extend(open.into_iter().flatten());
        let mut spare: Vec<_> =
            self.connections.extract_if(.., |connection| !missing.remove(&(connection.shard, connection.db))).collect();
        self.connections.iter_mut().for_each(|connection| connection.needed_at = Instant::now());
        let orders = missing.into_iter().map(|(shard, db)| {
            // A user may have no right to select database 0, since connections start there.
            let spare = spare.extract_if(.., |connection| connection.shard == shard && db != 0).next();
            (spare, self.opener(shard), db)
        });
        let readied = at_once(orders, |(spare, open, db)| spare.map_or_else(open, Ok)?.moved_to(db));
        self.connections.extend(readied.into_iter().collect::<Result<Vec<_>>>()?);
        self.connections.extend(spare);
        Ok(())
    }

    /// The server then frees their buffers. They are opened again as they are needed.
    pub(super) fn close_connections(&mut self) {
        self.connections.clear();
        self.awaited.clear();
        self.has_unsent = false;
    }

    /// Opens a connection to database 0 of this shard, on any thread.
    fn opener(&self, shard: usize) -> impl FnOnce() -> Result<DbConnection> + Send + use<> {
        let node = &self.primaries[shard].node;
        let (endpoint, run_id) = (node.endpoint.clone(), node.info.identity().run_id);
        // Ctrl-C is heeded between batches, so that no reply is lost to it.
        let (dialer, uses_script) = (self.uninterruptible_dialer(), self.uses_script);
        move || {
            let wire = dialer.dial(&endpoint)?;
            // The login was one command.
            let mut connection = DbConnection {
                shard,
                db: 0,
                wire,
                script: Vec::new(),
                unreported: 1,
                needed_at: Instant::now(),
                watched: None,
            };
            connection.greet(run_id.as_deref())?;
            if uses_script {
                connection.load_script()?;
            }
            Ok(connection)
        }
    }

    /// Opens one if none was readied, as when a second look gives a key another target.
    fn connection(&mut self, key: &DbKey) -> Result<usize> {
        let wanted @ (shard, _) = (self.shard_of(&key.name)?, key.db);
        if let Some(index) = self.connections.iter().position(|connection| (connection.shard, connection.db) == wanted)
        {
            return Ok(index);
        }
        self.connections.push(self.opener(shard)()?.moved_to(key.db)?);
        Ok(self.connections.len() - 1)
    }

    /// Remembers that this key's connection has it under WATCH.
    pub(super) fn note_watch(&mut self, key: &DbKey) -> Result<()> {
        let index = self.connection(key)?;
        self.connections[index].watched = Some(key.name.clone());
        Ok(())
    }

    /// Whether the key is still under that WATCH, which the transaction to come ends.
    pub(super) fn take_watch(&mut self, key: &DbKey) -> Result<bool> {
        let index = self.connection(key)?;
        Ok(self.connections[index].watched.take().is_some_and(|name| name == key.name))
    }

    /// Call it with no reply outstanding, before the first command that needs the script.
    pub(super) fn load_script(&mut self) -> Result<()> {
        if !self.uses_script {
            at_once(&mut self.connections, DbConnection::load_script).into_iter().collect::<Result<()>>()?;
            self.uses_script = true;
        }
        Ok(())
    }

    /// Queues a command for the server and database that `key` is in.
    pub(super) fn send(&mut self, key: &DbKey, name: &[&str], arguments: &[&[u8]]) -> Result<()> {
        let index = self.connection(key)?;
        self.connections[index].push(name, arguments);
        self.awaited.push_back(index);
        self.has_unsent = true;
        Ok(())
    }

    /// A call of `guarded.lua`, with the `arguments` that follow its first two.
    pub(super) fn send_script(&mut self, key: &DbKey, verb: &str, keys: &[&[u8]], arguments: &[&[u8]]) -> Result<()> {
        let index = self.connection(key)?;
        let DbConnection { shard, script, .. } = &self.connections[index];
        let (hash, count) = (script.clone(), keys.len().to_string());
        let has_deadlines = if self.primaries[*shard].node.abilities.deadline { b"1" } else { b"0" };
        let words = [&[&hash[..], count.as_bytes()], keys, &[verb.as_bytes(), has_deadlines], arguments].concat();
        self.send(key, &["EVALSHA"], &words)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.has_unsent = false;
        Ok(self.connections.iter_mut().try_for_each(|connection| connection.wire.flush())?)
    }

    /// No connection's commands wait for another connection's replies.
    fn next_to_reply(&mut self) -> Result<usize> {
        if self.has_unsent {
            self.flush()?;
        }
        Ok(self.awaited.pop_front().expect("a command was sent"))
    }

    /// The next reply, whatever it is.
    pub(super) fn any_reply(&mut self) -> Result<Value> {
        let index = self.next_to_reply()?;
        Ok(self.connections[index].wire.value()?)
    }

    /// The script's reply, less its count of commands. `None` after an error.
    pub(super) fn script_reply(&mut self) -> Result<Option<Vec<Value>>> {
        let index = self.next_to_reply()?;
        match self.connections[index].wire.value()? {
            Value::Array(mut items) if !items.is_empty() => {
                self.connections[index].unreported += items.remove(0).number().unwrap_or(0);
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
        let index = self.next_to_reply()?;
        let token = self.connections[index].wire.token()?;
        match token {
            Token::Array(_) => return Err(Fault::Protocol.into()),
            Token::Error(reply) if !expected.iter().any(|start| reply.starts_with(start.as_bytes())) => {
                self.fault.get_or_insert_with(|| explain(command, reply));
            }
            _ => {}
        }
        Ok(token)
    }

    /// Reads the start of an array of this length, whose items are then the next replies. `false` after an error.
    pub(super) fn array_reply(&mut self, command: &str, length: usize) -> Result<bool> {
        let index = self.next_to_reply()?;
        match self.connections[index].wire.token()? {
            Token::Array(items) if items == length => {
                (0..length).for_each(|_| self.awaited.push_front(index));
                Ok(true)
            }
            Token::Error(reply) => {
                self.fault.get_or_insert_with(|| explain(command, reply));
                Ok(false)
            }
            _ => Err(Fault::Protocol.into()),
        }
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
        _ if is_key_forbidden(reply) => {
            Error::Refused(format!("this user's key patterns don't allow {command} on one of the keys (NOPERM)"))
        }
        _ => Fault::refusal(command, reply).into(),
    }
}

/// Whether an error reply says that the user may run the command, but not on this key.
pub fn is_key_forbidden(reply: &[u8]) -> bool {
    reply.starts_with(b"NOPERM") && String::from_utf8_lossy(reply).contains("permissions to access")
}
