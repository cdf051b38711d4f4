//! The server's command table, with what each command means for a key's TTL.

use foldhash::HashMap;
use keyward_client::Value;
use keyward_core::commands::{Effect, Role, role_of};

use crate::key_spec::{KeySpec, has_flag};
use crate::line::Line;

const MAX_NAME: usize = 64;

/// By name, in lower case.
#[derive(Default)]
pub struct CommandTable(HashMap<Box<[u8]>, Command>);

pub struct Command {
    pub keys: Vec<KeySpec>,
    pub role: Role,
    subcommands: CommandTable,
}

impl CommandTable {
    /// From the reply to COMMAND.
    pub fn new(reply: &Value) -> Self {
        let commands = reply.items().iter().filter_map(|row| {
            let row = row.items();
            let name = row.first()?.text()?.to_ascii_lowercase();
            let role = role_of(&name);
            let subcommands = row.get(9).map(Self::new).unwrap_or_default();
            // A script's work is counted as its own commands go by, and WATCH does none.
            let keys = match role == Role::Script || name == "watch" || !subcommands.0.is_empty() {
                true => Vec::new(),
                false => KeySpec::of_command(&name, row, has_flag(row.get(2), "write")),
            };
            Some((name.rsplit('|').next()?.as_bytes().into(), Command { keys, role, subcommands }))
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

    #[inline]
    fn named(&self, name: &[u8]) -> Option<&Command> {
        let mut buffer = [0; MAX_NAME];
        let lower = buffer.get_mut(..name.len())?;
        lower.iter_mut().zip(name).for_each(|(lower, byte)| *lower = byte.to_ascii_lowercase());
        self.0.get(&*lower)
    }
}

impl Command {
    /// On the key at this word, which it writes.
    #[inline]
    pub fn effect(&self, line: &Line<'_>, position: usize) -> Effect {
        let has_option = |from, options: &[&str]| {
            (from..line.word_count()).any(|at| options.iter().any(|option| line.has(at, option)))
        };
        const TTLS: &[&str] = &["ex", "px", "exat", "pxat"];
        match self.role {
            Role::Writes(effect) => effect,
            Role::TakesTtl(from) if has_option(from, TTLS) => Effect::SetsTtl,
            // A write that has a condition may not have happened.
            Role::TakesTtl(from) if has_option(from, &["keepttl", "nx", "ifeq", "ifne", "ifdeq", "ifdne"]) => {
                Effect::KeepsTtl
            }
            Role::TakesTtl(_) => Effect::ClearsTtl,
            Role::Moves if position > 1 => Effect::KeepsTtl,
            Role::Restore if line.has(position + 1, "0") => Effect::ClearsTtl,
            Role::Restore => Effect::SetsTtl,
            Role::GetEx if has_option(2, TTLS) => Effect::Expires,
            Role::GetEx if has_option(2, &["persist"]) => Effect::ClearsTtl,
            _ => Effect::Shrinks,
        }
    }
}
