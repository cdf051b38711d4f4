//! The server's command table, with what each command means for a key's TTL.

use foldhash::HashMap;
use keyward_client::Value;
use keyward_core::ValueType;
use keyward_core::commands::{Effect, Role, role_of};

use crate::key_spec::{KeySpec, has_flag};
use crate::line::Line;

const MAX_NAME: usize = 64;
const TTL_OPTIONS: &[&str] = &["ex", "px", "exat", "pxat"];

/// By name, in lower case.
#[derive(Default)]
pub struct CommandTable(HashMap<Box<[u8]>, Command>);

pub struct Command {
    /// Tells it from the table's other commands.
    pub id: u32,
    /// In lower case, as in `client|list`.
    pub name: Box<str>,
    /// The type of what it writes, if it has just one.
    pub value_type: ValueType,
    pub keys: Vec<KeySpec>,
    pub role: Role,
    subcommands: CommandTable,
}

impl CommandTable {
    /// From the reply to COMMAND.
    pub fn new(reply: &Value) -> Self {
        Self::numbered(reply, &mut 0)
    }

    fn numbered(reply: &Value, last_id: &mut u32) -> Self {
        let commands = reply.items().iter().filter_map(|row| {
            let row = row.items();
            let name = row.first()?.text()?.to_ascii_lowercase();
            let role = role_of(&name);
            let subcommands = row.get(9).map(|rows| Self::numbered(rows, last_id)).unwrap_or_default();
            *last_id += 1;
            // A script's work is counted as its own commands go by, and WATCH does none.
            let keys = match role == Role::Script || name == "watch" || !subcommands.0.is_empty() {
                true => Vec::new(),
                false => KeySpec::of_command(&name, row, has_flag(row.get(2), "write")),
            };
            let (id, value_type) = (*last_id, type_written(&name, row.get(6)));
            let word = name.rsplit('|').next()?.as_bytes().into();
            Some((word, Command { id, name: name.into(), value_type, keys, role, subcommands }))
        });
        Self(commands.collect())
    }

    #[inline]
    pub fn find(&self, line: &Line<'_>) -> Option<&Command> {
        let command = self.named(line.word(0))?;
        if command.subcommands.0.is_empty() {
            Some(command)
        } else {
            command.subcommands.named(line.word(1)).or(Some(command))
        }
    }

    /// Whether the server has this command.
    pub fn has(&self, name: &str) -> bool {
        self.named(name.as_bytes()).is_some()
    }

    #[inline]
    fn named(&self, name: &[u8]) -> Option<&Command> {
        let mut buffer = [0; MAX_NAME];
        let lower = buffer.get_mut(..name.len())?;
        lower.iter_mut().zip(name).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        self.0.get(&*lower)
    }
}

/// The type that a command's ACL categories name, unless they name several.
fn type_written(name: &str, categories: Option<&Value>) -> ValueType {
    let types = categories.map_or(&[][..], Value::items).iter().filter_map(|category| match category.text()? {
        "@string" | "@bitmap" | "@hyperloglog" => Some(ValueType::String),
        "@hash" => Some(ValueType::Hash),
        "@list" => Some(ValueType::List),
        "@set" => Some(ValueType::Set),
        "@sortedset" | "@geo" => Some(ValueType::ZSet),
        "@stream" => Some(ValueType::Stream),
        "@array" => Some(ValueType::Array),
        _ => None,
    });
    match Vec::from_iter(types)[..] {
        [only] => only,
        _ if name.starts_with("json.") => ValueType::from_name(b"ReJSON-RL"),
        _ => ValueType::Unknown,
    }
}

impl Command {
    /// The index of the word that is its first key. That of a script is the first that it was given.
    pub fn first_key(&self, line: &Line<'_>) -> Option<usize> {
        match self.role {
            Role::Script => (line.number(2)? > 0 && line.word_count() > 3).then_some(3),
            _ => self.keys.iter().find_map(|spec| spec.positions(line).next()),
        }
    }

    /// The index of the word that is the whole new value of the key at `position`, for a command that sets a string.
    pub fn value_position(&self, position: usize) -> Option<usize> {
        match &*self.name {
            "set" | "setnx" | "getset" | "mset" | "msetnx" | "msetex" => Some(position + 1),
            "setex" | "psetex" => Some(position + 2),
            _ => None,
        }
    }

    /// The deadline that it gives its keys, in Unix milliseconds, if it runs at `now_ms`.
    pub fn deadline_ms(&self, line: &Line<'_>, now_ms: i64) -> Option<i64> {
        let option = |from| {
            let unit_at = |at| TTL_OPTIONS.iter().find(|unit| line.has(at, unit)).map(|&unit| (unit, at + 1));
            (from..line.word_count()).rev().find_map(unit_at)
        };
        let (unit, at) = match (&*self.name, self.role) {
            ("setex" | "expire", _) => ("ex", 2),
            ("psetex" | "pexpire", _) => ("px", 2),
            ("expireat", _) => ("exat", 2),
            ("pexpireat", _) => ("pxat", 2),
            (_, Role::Restore) if line.has(2, "0") => return None,
            (_, Role::Restore) if (4..line.word_count()).any(|at| line.has(at, "absttl")) => ("pxat", 2),
            (_, Role::Restore) => ("px", 2),
            (_, Role::TakesTtl(from)) => option(from)?,
            (_, Role::GetEx) => option(2)?,
            _ => return None,
        };
        let amount_ms = line.number(at)?.saturating_mul(if unit.starts_with('p') { 1 } else { 1000 });
        Some(if unit.ends_with("at") { amount_ms } else { now_ms.saturating_add(amount_ms) })
    }

    /// On the key at this word, which it writes.
    #[inline]
    pub fn effect(&self, line: &Line<'_>, position: usize) -> Effect {
        let has_option = |from, options: &[&str]| {
            (from..line.word_count()).any(|at| options.iter().any(|option| line.has(at, option)))
        };
        match self.role {
            Role::Writes(effect) => effect,
            Role::TakesTtl(from) if has_option(from, TTL_OPTIONS) => Effect::SetsTtl,
            // A write that has a condition may not have happened.
            Role::TakesTtl(from) if has_option(from, &["keepttl", "nx", "ifeq", "ifne", "ifdeq", "ifdne"]) => {
                Effect::KeepsTtl
            }
            Role::TakesTtl(_) => Effect::ClearsTtl,
            Role::Moves if position > 1 => Effect::KeepsTtl,
            Role::Restore if line.has(position + 1, "0") => Effect::ClearsTtl,
            Role::Restore => Effect::SetsTtl,
            Role::GetEx if has_option(2, TTL_OPTIONS) => Effect::Expires,
            Role::GetEx if has_option(2, &["persist"]) => Effect::ClearsTtl,
            _ => Effect::Shrinks,
        }
    }
}
