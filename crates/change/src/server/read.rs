//! Questions about keys.

use keyward_client::{Abilities, Command, MEMORY_SAMPLES, Token, Value};
use keyward_core::ValueType;

use super::Instance;
use super::batches::no_weight;
use crate::report::Reason;
use crate::task::{TaskState, Tasks, pick};
use crate::{Record, Result, Seen};

pub const NO_TTL: i64 = -1;
pub const NO_KEY: i64 = -2;
/// A guess for servers without MEMORY USAGE.
const BYTES_PER_ELEMENT: u64 = 128;

impl Instance {
    pub(super) fn can_all(&self, ability: fn(Abilities) -> bool) -> bool {
        self.primaries.iter().all(|primary| ability(primary.node.abilities))
    }

    pub(super) fn is_kvrocks(&self) -> bool {
        self.primaries[0].node.info.is_kvrocks()
    }

    /// The exact deadline of each key, or [`NO_TTL`] or [`NO_KEY`].
    pub(crate) fn deadlines(&mut self, tasks: &mut Tasks<'_>) -> Result<Vec<i64>> {
        let mut deadlines = Vec::with_capacity(tasks.len());
        if self.can_all(|able| able.deadline) {
            let send = |instance: &mut Self, batch: &mut Tasks<'_>| instance.ask_each(batch, &["PEXPIRETIME"]);
            self.in_batches(tasks, no_weight, send, |instance, batch| {
                for _ in batch {
                    if let Token::Int(deadline) = instance.reply("PEXPIRETIME", &[])? {
                        deadlines.push(deadline);
                    }
                }
                Ok(())
            })?;
        } else {
            self.load_script()?;
            let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
                instance.calls(batch).into_iter().try_for_each(|call| {
                    let names: Vec<_> = batch[call.clone()].iter().map(|task| &task.record.key.name[..]).collect();
                    instance.send_script(&batch[call.start].record.key, "deadlines", &names, &[])
                })
            };
            self.in_batches(tasks, no_weight, send, |instance, batch| {
                for _ in instance.calls(batch) {
                    deadlines.extend(instance.script_reply()?.iter().flatten().filter_map(Value::number::<i64>));
                }
                Ok(())
            })?;
        }
        if deadlines.len() == tasks.len() { Ok(deadlines) } else { Err(keyward_client::Error::Protocol.into()) }
    }

    pub(super) fn ask_each(&mut self, tasks: &Tasks<'_>, command: &[&str]) -> Result<()> {
        tasks.iter().try_for_each(|task| self.send(&task.record.key, command, &[&task.record.key.name]))
    }

    /// Fills in each record's `seen`, without its value. Gives the lengths if they are wanted.
    pub(crate) fn look(&mut self, tasks: &mut Tasks<'_>, wants_lengths: bool) -> Result<Vec<Option<u64>>> {
        let has_memory = self.can_all(|able| able.memory);
        // Kvrocks refuses SAMPLES.
        let words = if self.is_kvrocks() { 1 } else { 3 };
        let is_native = self.can_all(|able| able.deadline);
        let mut scripted = if is_native { Vec::new() } else { self.deadlines(tasks)? }.into_iter();
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            // One key's questions go together, while the server has it in its CPU's cache.
            for key in batch.iter().map(|task| &task.record.key) {
                instance.send(key, &["TYPE"], &[&key.name])?;
                if is_native {
                    instance.send(key, &["PEXPIRETIME"], &[&key.name])?;
                }
                if has_memory {
                    instance.send(key, &["MEMORY", "USAGE"], &[&key.name[..], b"SAMPLES", MEMORY_SAMPLES][..words])?;
                }
            }
            Ok(())
        };
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            for task in batch {
                if let Token::Text(name) = instance.reply("TYPE", &[])? {
                    task.state = if name == b"none" { TaskState::Left(Reason::Gone) } else { task.state };
                    let value_type = ValueType::from_name(name);
                    task.record.seen = Some(Seen { value_type, deadline: None, memory: 0, value: None });
                }
                let reply =
                    if is_native { Some(instance.reply("PEXPIRETIME", &[])?) } else { scripted.next().map(Token::Int) };
                match (reply, &mut task.record.seen) {
                    (Some(Token::Int(NO_KEY)), _) => task.state = TaskState::Left(Reason::Gone),
                    (Some(Token::Int(deadline @ 0..)), Some(seen)) => seen.deadline = Some(deadline),
                    _ => {}
                }
                let reply = has_memory.then(|| instance.reply("MEMORY USAGE", &[])).transpose()?;
                if let (Some(Token::Int(bytes)), Some(seen)) = (reply, &mut task.record.seen) {
                    seen.memory = bytes.unsigned_abs();
                }
            }
            Ok(())
        })?;
        if wants_lengths || !has_memory { self.lengths(tasks, &["WRONGTYPE"]) } else { Ok(vec![None; tasks.len()]) }
    }

    /// They stand in for a size that is unknown. An error that starts with one of `expected` gives `None`.
    pub(super) fn lengths(&mut self, tasks: &mut Tasks<'_>, expected: &[&str]) -> Result<Vec<Option<u64>>> {
        let command = |record: &Record| Command::for_length_of(record.seen.as_ref()?.value_type);
        let mut lengths = Vec::new();
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            let mut asked = batch.iter().filter_map(|task| Some((&task.record.key, command(&task.record)?)));
            asked.try_for_each(|(key, command)| instance.send(key, command.words(), &[&key.name]))
        };
        self.in_batches(tasks, no_weight, send, |instance, batch| {
            for record in batch.iter_mut().map(|task| &mut task.record) {
                let reply = command(record).map(|command| instance.reply(command.words()[0], expected)).transpose()?;
                let length = if let Some(Token::Int(length)) = reply { u64::try_from(length).ok() } else { None };
                let unit = if record.is_string() { 1 } else { BYTES_PER_ELEMENT };
                if let Some(seen) = record.seen.as_mut().filter(|seen| seen.memory == 0) {
                    seen.memory = length.unwrap_or(0) * unit + BYTES_PER_ELEMENT;
                }
                lengths.push(length);
            }
            Ok(())
        })?;
        Ok(lengths)
    }

    /// Reads the values of keys that have been looked at. A large one must be alone.
    pub(crate) fn save(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        if let [task] = tasks
            && task.is_large
        {
            return self.save_in_pieces(task);
        }
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            for call in instance.calls(batch) {
                let records = || batch[call.clone()].iter().map(|task| &task.record);
                let strings = Vec::from_iter(records().filter(|it| it.is_string()).map(|it| &it.key.name[..]));
                if !strings.is_empty() {
                    instance.send(&batch[call.start].record.key, &["MGET"], &strings)?;
                }
                records()
                    .filter(|it| !it.is_string())
                    .try_for_each(|it| instance.send(&it.key, &["DUMP"], &[&it.key.name]))?;
            }
            Ok(())
        };
        self.in_batches(tasks, Record::memory, send, |instance, batch| {
            for call in instance.calls(batch) {
                let (strings, others): (Vec<_>, Vec<_>) =
                    batch[call].iter_mut().partition(|task| task.record.is_string());
                let has_strings = !strings.is_empty() && instance.array_reply("MGET", strings.len())?;
                let (answered, refused) = if has_strings { (strings, Vec::new()) } else { (Vec::new(), strings) };
                refused.into_iter().for_each(|task| task.state = TaskState::Changed);
                for task in answered.into_iter().chain(others) {
                    match (instance.reply("DUMP", &[])?, &mut task.record.seen) {
                        (Token::Text(value), Some(seen)) => seen.value = Some(value.into()),
                        _ => task.state = TaskState::Changed,
                    }
                }
            }
            Ok(())
        })
    }

    /// Leaves out the renames whose new name is taken.
    pub(crate) fn check_targets(&mut self, tasks: &mut Tasks<'_>) -> Result<()> {
        let send = |instance: &mut Self, batch: &mut Tasks<'_>| {
            let mut targets = batch.iter().filter_map(|task| task.record.target());
            targets.try_for_each(|target| instance.send(target, &["PTTL"], &[&target.name]))
        };
        self.in_batches(&mut pick(tasks, |task| task.record.target().is_some()), no_weight, send, |instance, batch| {
            for task in batch {
                if matches!(instance.reply("PTTL", &[])?, Token::Int(NO_TTL..)) {
                    task.state = TaskState::Left(Reason::TargetExists);
                }
            }
            Ok(())
        })
    }
}
