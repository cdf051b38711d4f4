//! The changes that take one atomic step.

use std::borrow::Cow;

use keyward_client::{Token, Value};

use super::batches::{CALL_KEYS, no_weight};
use super::{Instance, NO_TTL, Side};
use crate::journal::crc;
use crate::report::Reason;
use crate::task::{Task, TaskState, Tasks};
use crate::value::{Body, Value as KeyValue};
use crate::{Action, DbKey, Record, Result};

/// What to do to the keys that are still as they were seen.
#[derive(Clone, Copy)]
pub enum Guarded<'g> {
    Delete,
    /// To the name that this gives, in the key's own slot.
    Rename(&'g dyn Fn(&Task) -> Vec<u8>),
    /// By the task's draft.
    Replace,
    Expire,
    Compare,
}

/// A longer DUMP is compared by its length and its own CRC-64, so that it need not be sent back to the server.
const LONGEST_SENT_BACK: usize = 16 << 10;
/// How RESTORE refuses one payload, and not the command.
const VALUE_ERRORS: [&str; 2] = ["ERR Bad data", "ERR DUMP payload"];

/// How RESTORE says that the name is taken, on Redis and on Kvrocks.
const NAME_TAKEN: [&str; 2] = ["BUSYKEY", "ERR target key name already exists"];

pub fn is_name_taken(reply: &[u8]) -> bool {
    NAME_TAKEN.iter().any(|start| reply.starts_with(start.as_bytes()))
}

pub fn is_about_the_value(reply: &[u8]) -> bool {
    VALUE_ERRORS.iter().any(|start| reply.starts_with(start.as_bytes()))
}

pub fn value_bytes(record: &Record) -> u64 {
    record.value().map_or(0, |value| value.len() as u64)
}

impl Instance {
    /// For records with a `seen`. A key that was read in pieces must be alone, and can only be deleted or replaced.
    pub(crate) fn guarded(&mut self, tasks: &mut Tasks<'_>, what: Guarded<'_>) -> Result<()> {
        if let [task] = tasks
            && task.is_large
        {
            return self.change_watched(task);
        }
        if !tasks.is_empty() {
            self.load_script()?;
        }
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| instance.send_guarded(batch, what);
        self.in_batches(tasks, Record::weight, send, Self::receive_guarded)
    }

    /// Sends one batch, with the script already loaded.
    pub(super) fn send_guarded(&mut self, batch: &mut Tasks<'_>, what: Guarded<'_>) -> Result<()> {
        for call in self.calls(batch) {
            let is_full = call.len() == CALL_KEYS;
            self.send_call(&mut batch[call], what)?;
            // The server gets on with it while the next is written.
            if is_full {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Reads the replies to that batch.
    pub(super) fn receive_guarded(&mut self, batch: &mut Tasks<'_>) -> Result<()> {
        for call in self.calls(batch) {
            // After an error the script may have done some of its keys, so they stay in doubt.
            let reply = self.script_reply()?;
            let Some([Value::Text(letters)]) = reply.as_deref() else { continue };
            for (task, letter) in batch[call].iter_mut().zip(letters) {
                task.state = match letter {
                    b'+' => TaskState::Done,
                    b'g' => TaskState::Left(Reason::Gone),
                    b'e' => TaskState::Left(Reason::TargetExists),
                    _ => TaskState::Changed,
                };
            }
        }
        Ok(())
    }

    /// Makes [`TaskState::Done`] the tasks whose keys are as saved. It changes nothing.
    pub(crate) fn compare(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        self.guarded(tasks, Guarded::Compare)
    }

    fn send_call(&mut self, tasks: &mut Tasks<'_>, what: Guarded<'_>) -> Result<()> {
        tasks.iter_mut().for_each(|task| task.state = TaskState::Sent);
        let (verb, targets) = match what {
            Guarded::Delete => ("delete", Vec::new()),
            Guarded::Rename(name_for) => ("rename", tasks.iter().map(|task| name_for(task)).collect()),
            Guarded::Replace => ("replace", tasks.iter().map(|task| task.draft().name.clone()).collect()),
            Guarded::Expire => ("expire", Vec::new()),
            Guarded::Compare => ("compare", Vec::new()),
        };
        let (mut checks, mut deadlines) = (Vec::with_capacity(tasks.len()), Vec::with_capacity(tasks.len() * 8));
        let mut arguments: Vec<Cow<'_, [u8]>> = Vec::with_capacity(tasks.len());
        for record in tasks.iter().map(|task| &task.record) {
            let seen = record.seen.as_ref().expect("a guarded change has seen its key");
            let (check, evidence) = match record.value() {
                None => (b't', None),
                Some(bytes) if record.is_string() => (b's', Some(bytes.into())),
                Some(dump) => {
                    match dump.last_chunk::<8>().filter(|crc| dump.len() > LONGEST_SENT_BACK && **crc != [0; 8]) {
                        Some(crc) => (b'c', Some([dump.len().to_string().as_bytes(), crc].concat().into())),
                        None => (b'd', Some(dump.into())),
                    }
                }
            };
            checks.push(check);
            deadlines.extend((seen.deadline.unwrap_or(NO_TTL) as f64).to_le_bytes());
            arguments.extend((check != b's').then(|| seen.value_type.as_str().as_bytes().into()));
            arguments.extend(evidence);
            if let (Guarded::Expire, Action::Expire(new)) = (what, &record.action) {
                arguments.push(new.unwrap_or(NO_TTL).to_string().into_bytes().into());
            }
        }
        let keys: Vec<_> = tasks.iter().map(|task| &task.record.key.name).chain(&targets).map(Vec::as_slice).collect();
        let arguments = Vec::from_iter([&checks[..], &deadlines].into_iter().chain(arguments.iter().map(|it| &**it)));
        self.send_script(&tasks[0].record.key, verb, &keys, &arguments)
    }

    /// Deletes by name alone. A command for each key says which were there, and lets newer servers prefetch them.
    pub(crate) fn unlink(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().for_each(|task| task.state = TaskState::Sent);
            instance.ask_each(batch, &["UNLINK"])
        };
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            for task in batch {
                task.state = match instance.reply("UNLINK", &[])? {
                    Token::Int(0) => TaskState::Left(Reason::Gone),
                    Token::Int(_) => TaskState::Done,
                    _ => TaskState::Pending,
                };
            }
            Ok(())
        })
    }

    /// Renames by name alone, within a slot.
    pub(crate) fn rename(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        self.rename_each(tasks, |task| (&task.record.key, task.target()))
    }

    /// The same from and to the names that `names` gives.
    pub(super) fn rename_each(&mut self, tasks: &mut Tasks<'_>, names: fn(&Task) -> (&DbKey, &DbKey)) -> Result<()> {
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().try_for_each(|task| {
                task.state = TaskState::Sent;
                let (from, to) = names(task);
                instance.send_rename(from, to)
            })
        };
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            batch.iter_mut().try_for_each(|task| instance.rename_reply().map(|state| task.state = state))
        })
    }

    pub(super) fn send_rename(&mut self, from: &DbKey, to: &DbKey) -> Result<()> {
        self.send(from, &["RENAMENX"], &[&from.name, &to.name])
    }

    /// [`TaskState::Pending`] if the server refused.
    pub(super) fn rename_reply(&mut self) -> Result<TaskState> {
        const MISSING: &str = "ERR no such key";
        Ok(match self.reply("RENAMENX", &[MISSING])? {
            Token::Int(1) => TaskState::Done,
            Token::Int(_) => TaskState::Left(Reason::TargetExists),
            Token::Error(reply) if reply.starts_with(MISSING.as_bytes()) => TaskState::Left(Reason::Gone),
            _ => TaskState::Pending,
        })
    }

    /// Writes each value with RESTORE under the name that `place` gives, unless that is taken.
    pub(crate) fn restore(
        &mut self,
        tasks: &mut Tasks<'_>,
        side: Side<'_>,
        place: impl Fn(&Task) -> DbKey,
    ) -> Result<()> {
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            batch.iter_mut().try_for_each(|task| {
                task.state = TaskState::Sent;
                let (value, place, mut digits) = (side.of(&task.record), place(task), itoa::Buffer::new());
                let deadline = digits.format(value.deadline.unwrap_or(0)).as_bytes();
                instance.send(&place, &["RESTORE"], &[&place.name, deadline, &payload(&value), b"ABSTTL"])
            })
        };
        self.in_batches(tasks, Record::weight, send, |instance, batch| {
            for task in batch {
                task.state = match instance.reply("RESTORE", [NAME_TAKEN, VALUE_ERRORS].as_flattened())? {
                    Token::Error(reply) if is_name_taken(reply) => TaskState::Left(Reason::WrittenSince),
                    Token::Error(reply) if is_about_the_value(reply) => TaskState::Left(Reason::ValueRefused),
                    Token::Error(_) => TaskState::Pending,
                    _ => TaskState::Done,
                };
            }
            Ok(())
        })
    }
}

/// The argument of RESTORE for a value that is not in pieces.
pub fn payload<'v>(value: &KeyValue<'v>) -> Cow<'v, [u8]> {
    match value.body {
        Body::String(bytes) => string_payload(bytes).into(),
        Body::Payload(bytes) => bytes.into(),
        Body::Elements(_) | Body::Spooled(..) => unreachable!("elements are written with plain commands"),
    }
}

/// What DUMP would give for a string, in format 9, which every supported server reads.
pub fn string_payload(value: &[u8]) -> Vec<u8> {
    let mut payload = [&[0, 0x80][..], &(value.len() as u32).to_be_bytes(), value, &[9, 0]].concat();
    payload.extend(crc(&payload).to_le_bytes());
    payload
}
