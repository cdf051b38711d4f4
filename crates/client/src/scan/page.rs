//! The names of one reply, and what has been learned of them.

use std::ops::Range;

use keyward_core::{Encoding, Key, ValueType};

use crate::{Command, Connection, Error, Result, Token};

/// Whether a listed key could still be read when it was asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyStatus {
    Present,
    /// Deleted or expired since it was listed.
    Gone,
    Forbidden,
    Moved,
}

pub struct Row {
    name: Range<usize>,
    pub facts: Key<'static>,
    pub status: KeyStatus,
}

#[derive(Default)]
pub struct Page {
    pub db: u32,
    names: Vec<u8>,
    pub rows: Vec<Row>,
    /// How many keys the server was asked to look at.
    pub walked: usize,
    /// The server's clock when it last answered about them.
    pub now_ms: i64,
}

impl Page {
    pub fn clear(&mut self) {
        self.names.clear();
        self.rows.clear();
    }

    #[inline]
    pub fn push(&mut self, name: &[u8]) {
        let facts = Key {
            db: self.db,
            name: &[],
            value_type: ValueType::Unknown,
            encoding: Encoding::Unknown,
            expire_at_ms: None,
            len: None,
            memory: None,
            idle_seconds: None,
            frequency: None,
            fields_with_ttl: false,
        };
        self.rows.push(Row {
            name: self.names.len()..self.names.len() + name.len(),
            facts,
            status: KeyStatus::Present,
        });
        self.names.extend_from_slice(name);
    }

    #[inline]
    pub fn name(&self, row: usize) -> &[u8] {
        &self.names[self.rows[row].name.clone()]
    }

    pub fn name_bytes(&self) -> usize {
        self.names.len()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&[u8]) -> bool) {
        self.rows.retain(|row| keep(&self.names[row.name.clone()]));
    }

    /// With their row numbers.
    pub fn present(&self) -> impl Iterator<Item = (usize, Key<'_>)> {
        let rows = self.rows.iter().enumerate().filter(|(_, row)| row.status == KeyStatus::Present);
        rows.map(|(index, row)| (index, Key { name: &self.names[row.name.clone()], ..row.facts }))
    }

    /// Reads a reply to SCAN, and gives its cursor.
    pub fn read_names(&mut self, connection: &mut Connection) -> Result<Vec<u8>> {
        read_scan(connection, |name| self.push(name))
    }

    /// Reads the reply to the same SCAN with a TYPE filter. It lists its names in the same order, unless the table
    /// changed between the two; the keys that are then left without a type are asked for it.
    pub fn read_typed(&mut self, connection: &mut Connection, value_type: ValueType) -> Result<()> {
        let mut rows = self.rows.iter_mut();
        let mark = |name: &[u8]| {
            if let Some(row) = rows.find(|row| self.names[row.name.clone()] == *name) {
                row.facts.value_type = value_type;
            }
        };
        read_scan(connection, mark).map(drop)
    }
}

fn read_scan(connection: &mut Connection, mut take: impl FnMut(&[u8])) -> Result<Vec<u8>> {
    match connection.token()? {
        Token::Array(2) => {}
        Token::Error(reply) => return Err(Command::Scan.refused(reply)),
        _ => return Err(Error::Protocol),
    }
    let cursor = match connection.token()? {
        Token::Text(cursor) => cursor.to_vec(),
        Token::Int(cursor) => cursor.to_string().into(),
        _ => return Err(Error::Protocol),
    };
    let Token::Array(count) = connection.token()? else { return Err(Error::Protocol) };
    for _ in 0..count {
        let Token::Text(name) = connection.token()? else { return Err(Error::Protocol) };
        take(name);
    }
    Ok(cursor)
}
