//! Which databases a node has, and moving among them.

use crate::error::code;
use crate::{Command, Database, Error, Node, Result, Value};

/// How far to look on a server that doesn't list its databases. A proxy may say OK to any number.
const MAX_UNLISTED: u32 = 4096;

impl Node {
    /// The databases that hold keys, or `only` that one. Where the server does not count them, `keys` is 0.
    pub fn databases(&mut self, only: Option<u32>) -> Result<Vec<Database>> {
        self.persist(|node| node.list_databases(only))
    }

    fn list_databases(&mut self, only: Option<u32>) -> Result<Vec<Database>> {
        let listed = self.info.databases();
        match only {
            Some(number) => match listed.into_iter().find(|database| database.number == number) {
                Some(known) => Ok(vec![known]),
                // It says OK to any SELECT, and stays where it is.
                None if self.info.is_kvrocks() => Err(unselectable(number, b"ERR")),
                None => {
                    self.select(number)?;
                    Ok(vec![self.count_keys()?])
                }
            },
            None if !listed.is_empty() || self.info.get("keyspace_hits").is_some() && self.is_empty()? => Ok(listed),
            None => self.find_unlisted(),
        }
    }

    /// An INFO with no databases may be an empty server's, or one with that section left out.
    fn is_empty(&mut self) -> Result<bool> {
        let page = self.connection.query(Command::Scan, &[b"0"])?;
        Ok(matches!(page.items(), [cursor, names] if cursor.text() == Some("0") && names.items().is_empty()))
    }

    fn find_unlisted(&mut self) -> Result<Vec<Database>> {
        let mut found = Vec::new();
        for number in 0..=MAX_UNLISTED {
            let last = self.db;
            if self.queue_select(number)
                && let Value::Error(reply) = self.connection.value()?
            {
                self.db = last;
                // Not being allowed in is not the same as there being no more.
                return if code(&reply) == b"NOPERM" { Err(unselectable(number, &reply)) } else { Ok(found) };
            }
            found.push(self.count_keys()?);
        }
        Err(Error::Refused(format!(
            "INFO lists no databases, and SELECT finds more than {MAX_UNLISTED}; name one in the address"
        )))
    }

    fn count_keys(&mut self) -> Result<Database> {
        self.connection.send(Command::DbSize, &[]);
        Ok(Database { number: self.db, keys: self.connection.value()?.number().unwrap_or(0), with_ttl: 0 })
    }

    /// How many of these come before the first that this user may not select. One alone is not tried.
    pub(crate) fn count_selectable(&mut self, databases: &[Database]) -> Result<usize> {
        if databases.len() < 2 {
            return Ok(databases.len());
        }
        self.persist(|node| {
            for database in databases {
                node.connection.send(Command::Select, &[database.number.to_string().as_bytes()]);
            }
            let mut count = databases.len();
            for (index, database) in databases.iter().enumerate() {
                match node.connection.value()? {
                    Value::Error(_) => count = count.min(index),
                    _ => node.db = database.number,
                }
            }
            Ok(count)
        })
    }

    pub(crate) fn select(&mut self, db: u32) -> Result<()> {
        let last = self.db;
        if self.queue_select(db) { self.confirm_select(db).inspect_err(|_| self.db = last) } else { Ok(()) }
    }

    /// Says whether it took a SELECT. If so, later replies mean nothing until [`Self::confirm_select`] has passed.
    pub(crate) fn queue_select(&mut self, db: u32) -> bool {
        let is_needed = std::mem::replace(&mut self.db, db) != db;
        if is_needed {
            self.connection.send(Command::Select, &[db.to_string().as_bytes()]);
        }
        is_needed
    }

    pub(crate) fn confirm_select(&mut self, db: u32) -> Result<()> {
        match self.connection.value()? {
            Value::Error(reply) => Err(unselectable(db, &reply)),
            _ => Ok(()),
        }
    }
}

fn unselectable(db: u32, reply: &[u8]) -> Error {
    match code(reply) {
        b"NOPERM" => Error::refusal(&format!("SELECT {db}"), reply),
        _ => Error::Refused(format!("the server has no database {db}")),
    }
}
