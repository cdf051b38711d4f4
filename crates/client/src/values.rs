//! Reads values from a node: at a pace, in small replies, and without touching idle times.

use crate::error::is_about_the_key;
use crate::{Command, Error, Node, Pace, Pacer, Result, Value};

/// The most bytes of replies to ask for at once. A server takes about 2 ms to serialise them.
const MAX_REPLY_BYTES: usize = 256 << 10;
/// So many bytes of a reply cost the server as much as one small key does.
const BYTES_PER_UNIT: usize = 256;

/// A command with its arguments.
pub type Question = (Command, Vec<Vec<u8>>);

/// A node that may be asked for values.
pub struct ValueReading {
    node: Node,
    pacer: Pacer,
}

impl ValueReading {
    /// Nothing is sent until the first question.
    pub fn new(node: Node, pace: &Pace) -> Self {
        Self { pacer: Pacer::new(pace, &node), node }
    }

    /// The most bytes that the replies to one call of [`Self::ask`] should come to. On a full server that is little,
    /// since a reply counts against `maxmemory`.
    pub fn reply_budget(&self) -> usize {
        self.node.headroom.bytes_in_flight().min(MAX_REPLY_BYTES)
    }

    /// The most keys to ask about at once.
    pub fn batch_size(&self) -> usize {
        self.pacer.batch_size()
    }

    /// Asks in one round trip, after a rest if one is due. The replies should come to about `bytes`.
    ///
    /// The reply about a key that has gone, moved or changed its type is [`Value::Nil`]. It fails with
    /// [`Error::Refused`] if a command is not allowed, or if the server can't leave idle times alone.
    pub fn ask(&mut self, db: u32, questions: &[Question], bytes: usize) -> Result<Vec<Value>> {
        self.node.dialer.interrupt.check()?;
        if self.pacer.is_due() {
            self.pacer.rest(&mut self.node)?;
        }
        let replies = self.node.persist(|node| {
            if !node.abilities.no_touch {
                node.connection.send(Command::NoTouch, &[]);
                if node.connection.value()?.is_error() {
                    let cause = "reading a value would reset its idle time, since CLIENT NO-TOUCH is not available";
                    return Err(Error::Refused(cause.into()));
                }
                node.abilities.no_touch = true;
            }
            node.select(db)?;
            for (command, arguments) in questions {
                node.connection.send(*command, &Vec::from_iter(arguments.iter().map(Vec::as_slice)));
            }
            questions.iter().map(|_| node.connection.value()).collect::<Result<Vec<_>>>()
        })?;
        self.pacer.spend(questions.len());
        self.pacer.learn(questions.len(), questions.len() + bytes / BYTES_PER_UNIT);
        let checked = replies.into_iter().zip(questions).map(|(reply, (command, _))| match reply {
            Value::Error(reply) if is_gone(&reply) => Ok(Value::Nil),
            Value::Error(reply) => Err(command.refused(&reply)),
            reply => Ok(reply),
        });
        checked.collect()
    }

    /// The settings whose names match a glob, as one array of names and values. `None` if CONFIG GET is refused.
    pub fn settings(&mut self, glob: &str) -> Result<Option<Value>> {
        let reply = self.node.persist(|node| {
            node.connection.send(Command::ConfigGet, &[glob.as_bytes()]);
            node.connection.value()
        })?;
        Ok(Some(reply).filter(|reply| !reply.is_error()))
    }
}

fn is_gone(reply: &[u8]) -> bool {
    is_about_the_key(reply) || reply.starts_with(b"NOGROUP") || reply.starts_with(b"ERR no such key")
}
