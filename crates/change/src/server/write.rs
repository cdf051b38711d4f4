//! The changes that take one atomic step.

use std::borrow::Cow;

use keyward_live::{Token, Value};

use super::batches::no_weight;
use super::{Fleet, NO_TTL};
use crate::journal::crc;
use crate::report::Reason;
use crate::task::{Fate, Task, Tasks};
use crate::{Action, Place, Record, Result};

/// What to do to the keys that are still as they were seen.
#[derive(Clone, Copy)]
pub enum Guarded<'g> {
    Delete,
    /// To the name that this gives, in the key's own slot.
    Rename(&'g dyn Fn(&Task) -> Vec<u8>),
    Expire,
    Compare,
}

pub fn value_bytes(record: &Record) -> u64 {
    record.value().map_or(0, |value| value.len() as u64)
}

impl Fleet {
    /// For records with a `seen`.
    pub(crate) fn guarded(&mut self, tasks: &mut Tasks<'_>, what: Guarded<'_>) -> Result<()> {
        if !tasks.is_empty() {
            self.load_script()?;
        }
        let send = |fleet: &mut Self, batch: &mut Tasks<'_>| {
            fleet.calls(batch).into_iter().try_for_each(|call| fleet.send_guarded(&mut batch[call], what))
        };
        self.in_batches(tasks, value_bytes, send, |fleet, batch| {
            for call in fleet.calls(batch) {
                // After an error the script may have done some of its keys, so they stay in doubt.
                let reply = fleet.script_reply()?;
                let Some([Value::Text(letters)]) = reply.as_deref() else { continue };
                for (task, letter) in batch[call].iter_mut().zip(letters) {
                    task.fate = match letter {
                        b'+' => Fate::Done,
                        b'g' => Fate::Left(Reason::Gone),
                        b'e' => Fate::Left(Reason::TargetExists),
                        _ => Fate::Changed,
                    };
                }
            }
            Ok(())
        })
    }

    fn send_guarded(&mut self, tasks: &mut Tasks<'_>, what: Guarded<'_>) -> Result<()> {
        tasks.iter_mut().for_each(|task| task.fate = Fate::Sent);
        let (verb, targets) = match what {
            Guarded::Delete => ("delete", Vec::new()),
            Guarded::Rename(name_for) => ("rename", tasks.iter().map(|task| name_for(task)).collect()),
            Guarded::Expire => ("expire", Vec::new()),
            Guarded::Compare => ("compare", Vec::new()),
        };
        let number = |deadline: Option<i64>| Cow::from(deadline.unwrap_or(NO_TTL).to_string().into_bytes());
        let mut arguments: Vec<Cow<'_, [u8]>> = Vec::with_capacity(tasks.len() * 4);
        for record in tasks.iter().map(|task| &task.record) {
            let seen = record.seen.as_ref().expect("a guarded change has seen its key");
            let check = match &seen.value {
                Some(_) if record.is_string() => b"s"[..].into(),
                value => {
                    [if value.is_some() { b"d" } else { b"t" }, seen.value_type.as_str().as_bytes()].concat().into()
                }
            };
            arguments.extend([check, number(seen.deadline), record.value().unwrap_or_default().into()]);
            if let (Guarded::Expire, Action::Expire(new)) = (what, &record.action) {
                arguments.push(number(*new));
            }
        }
        let keys: Vec<_> = tasks.iter().map(|task| &task.record.key.name).chain(&targets).map(Vec::as_slice).collect();
        let arguments: Vec<_> = arguments.iter().map(|argument| &**argument).collect();
        self.send_script(&tasks[0].record.key, verb, &keys, &arguments)
    }

    /// Deletes by name alone. A command for each key says which were there, and lets newer servers prefetch them.
    pub(crate) fn unlink(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let send = |fleet: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().for_each(|task| task.fate = Fate::Sent);
            fleet.ask_each(batch, &["UNLINK"])
        };
        self.in_batches(tasks, no_weight, send, |fleet, batch| {
            for task in batch {
                task.fate = match fleet.reply("UNLINK", &[])? {
                    Token::Int(0) => Fate::Left(Reason::Gone),
                    Token::Int(_) => Fate::Done,
                    _ => Fate::Pending,
                };
            }
            Ok(())
        })
    }

    /// Renames by name alone, within a slot.
    pub(crate) fn rename(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let send = |fleet: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().try_for_each(|task| {
                task.fate = Fate::Sent;
                fleet.send_rename(&task.record.key, task.record.target().expect("it is a rename"))
            })
        };
        self.in_batches(tasks, no_weight, send, |fleet, batch| {
            batch.iter_mut().try_for_each(|task| fleet.rename_reply().map(|fate| task.fate = fate))
        })
    }

    pub(super) fn send_rename(&mut self, from: &Place, to: &Place) -> Result<()> {
        self.send(from, &["RENAMENX"], &[&from.name, &to.name])
    }

    /// [`Fate::Pending`] if the server refused.
    pub(super) fn rename_reply(&mut self) -> Result<Fate> {
        const MISSING: &str = "ERR no such key";
        Ok(match self.reply("RENAMENX", &[MISSING])? {
            Token::Int(1) => Fate::Done,
            Token::Int(_) => Fate::Left(Reason::TargetExists),
            Token::Error(reply) if reply.starts_with(MISSING.as_bytes()) => Fate::Left(Reason::Gone),
            _ => Fate::Pending,
        })
    }

    /// Makes each saved key anew under the name that `place` gives, unless that is taken.
    pub(crate) fn restore(&mut self, tasks: &mut Tasks<'_>, place: impl Fn(&Task) -> Place) -> Result<()> {
        let send = |fleet: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().try_for_each(|task| {
                task.fate = Fate::Sent;
                let (record, place) = (&task.record, place(task));
                let value = record.value().expect("only a saved key is restored");
                let payload = if record.is_string() { string_payload(value).into() } else { Cow::from(value) };
                let deadline = record.deadline().unwrap_or(0).to_string();
                fleet.send(&place, &["RESTORE"], &[&place.name, deadline.as_bytes(), &payload, b"ABSTTL"])
            })
        };
        self.in_batches(tasks, value_bytes, send, |fleet, batch| {
            for task in batch {
                task.fate = match fleet.reply("RESTORE", &["BUSYKEY", "ERR Bad data"])? {
                    Token::Error(reply) if reply.starts_with(b"BUSYKEY") => Fate::Left(Reason::WrittenSince),
                    Token::Error(reply) if reply.starts_with(b"ERR Bad data") => Fate::Left(Reason::ValueRefused),
                    Token::Error(_) => Fate::Pending,
                    _ => Fate::Done,
                };
            }
            Ok(())
        })
    }
}

/// What DUMP would give for a string, in format 9, which every supported server reads.
fn string_payload(value: &[u8]) -> Vec<u8> {
    let mut payload = [&[0, 0x80][..], &(value.len() as u32).to_be_bytes(), value, &[9, 0]].concat();
    payload.extend(crc(&payload).to_le_bytes());
    payload
}
