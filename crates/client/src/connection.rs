//! A connection that can only read.

use crate::{Command, Info, Result, Token, Value, Wire};

pub(crate) struct Connection {
    pub wire: Wire,
    sent: u64,
}

impl Connection {
    pub fn new(wire: Wire) -> Self {
        Self { wire, sent: 0 }
    }

    /// Queues a command. It leaves on [`flush`](Self::flush), or when a reply is waited for.
    #[inline]
    pub fn send(&mut self, command: Command, arguments: &[&[u8]]) {
        self.sent += 1;
        self.wire.push(command.words(), arguments);
    }

    /// How many commands have been queued in all.
    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn flush(&mut self) -> Result<()> {
        self.wire.flush()
    }

    #[inline]
    pub fn token(&mut self) -> Result<Token<'_>> {
        self.wire.token()
    }

    pub fn value(&mut self) -> Result<Value> {
        self.wire.value()
    }

    /// One round trip, for a command that must succeed.
    pub fn query(&mut self, command: Command, arguments: &[&[u8]]) -> Result<Value> {
        self.send(command, arguments);
        match self.value()? {
            Value::Error(reply) => Err(command.refused(&reply)),
            value => Ok(value),
        }
    }

    /// These sections of INFO, in one round trip. What the server withholds is missing.
    pub fn info(&mut self, sections: &[&str]) -> Result<Info> {
        self.ask_info(sections);
        self.read_info(sections)
    }

    pub fn ask_info(&mut self, sections: &[&str]) {
        // Redis 6.2 takes one section at a time, and Kvrocks gives the default ones only if none is named.
        for section in sections {
            match *section {
                "default" => self.send(Command::Info, &[]),
                _ => self.send(Command::Info, &[section.as_bytes()]),
            }
        }
    }

    pub fn read_info(&mut self, sections: &[&str]) -> Result<Info> {
        let mut info = Info::default();
        for _ in sections {
            if let Value::Text(text) = self.value()? {
                info.add(&String::from_utf8_lossy(&text));
            }
        }
        Ok(info)
    }
}

/// A reply to TIME, as Unix milliseconds.
pub(crate) fn time_ms(reply: &Value) -> Option<i64> {
    let [seconds, micros] = reply.items() else { return None };
    seconds.number::<i64>()?.checked_mul(1000)?.checked_add(micros.number::<i64>()? / 1000)
}
