//! Asks whether a server has the commands and databases that a backup's keys need.

use keyward_client::{Error as Fault, Value};

use super::Instance;
use crate::{DbKey, Error, Result};

impl Instance {
    /// Whether the server of this key knows a command that takes arguments. It is sent with none, so it never runs.
    /// Call it with no reply outstanding.
    pub(crate) fn has_command(&mut self, beside: &DbKey, command: &'static str) -> Result<bool> {
        let question = (self.shard_of(&beside.name)?, command);
        if !self.known_commands.contains_key(&question) {
            self.send(beside, &[command], &[])?;
            let is_unknown = matches!(self.any_reply()?, Value::Error(reply) if reply.starts_with(b"ERR unknown"));
            self.known_commands.insert(question, !is_unknown);
        }
        Ok(self.known_commands[&question])
    }

    /// Whether this key's database can be selected. A Cluster, for one, has only the first.
    pub(crate) fn has_database(&mut self, key: &DbKey) -> Result<bool> {
        if key.db != 0 && !self.known_databases.contains_key(&key.db) {
            let is_there = match self.ready_connections([key].into_iter()) {
                Err(Error::Server(Fault::Refused(why))) if why.contains("SELECT") => false,
                other => other.map(|()| true)?,
            };
            self.known_databases.insert(key.db, is_there);
        }
        Ok(key.db == 0 || self.known_databases[&key.db])
    }
}
