//! Holds what a test suite writes against the rules about keys.
//!
//! A suite flushes or deletes its keys, so the server can't be asked about them at the end. Instead the feed is played
//! against a model that knows each key's type and deadline. A key that goes, or is still there at the end, without the
//! TTL that its family wants is a fault.

use foldhash::HashMap;
use keyward_audit::KeyJudge;
use keyward_audit::rules::{self, Rule};
use keyward_core::commands::{Effect, Role};
use keyward_core::{Key, Level, ValueType};
use keyward_schema::{Scope, Standing};

use crate::clients::Caller;
use crate::commands::Command;
use crate::faults::{Fault, Faults};
use crate::groups::Groups;
use crate::line::Line;

/// The most keys that the model holds at once, and the most bytes of their names.
pub const MAX_KEYS: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 128 << 20;

/// The rules that are decided as a key is written. The others are checked in every watch, or need a whole keyspace.
const AT_EACH_WRITE: [&Rule; 7] = [
    &rules::secret_in_name::RULE,
    &rules::unexpected_ttl::RULE,
    &rules::wrong_type::RULE,
    &rules::big_key::RULE,
    &rules::ttl_too_long::RULE,
    &rules::bad_characters::RULE,
    &rules::long_name::RULE,
];

/// Writes that do nothing to a key that does not exist.
const NEVER_CREATING: [&str; 17] = [
    "lset",
    "linsert",
    "lpushx",
    "rpushx",
    "persist",
    "getex",
    "move",
    "xreadgroup",
    "xclaim",
    "xautoclaim",
    "xsetid",
    "hexpire",
    "hpexpire",
    "hexpireat",
    "hpexpireat",
    "hpersist",
    "hgetex",
];

/// A key, as far as the feed shows it.
#[derive(Clone, Copy)]
struct Stored {
    value_type: ValueType,
    deadline_ms: Option<i64>,
    /// The writes that have left it without the TTL that it should have.
    omission: Option<Omission>,
}

#[derive(Clone, Copy)]
struct Omission {
    group: u32,
    caller: Caller,
    writes: u64,
}

/// The keys of one server.
#[derive(Default)]
pub struct Keyspace {
    databases: HashMap<u32, HashMap<Box<[u8]>, Stored>>,
    keys: usize,
    name_bytes: usize,
    /// Whether a key was left out for want of room, so that its faults may have been missed.
    pub has_overflowed: bool,
}

impl Keyspace {
    /// Adds a key that is there before the suite starts. A write that keeps its TTL is no fault.
    pub fn add_existing(&mut self, key: &Key<'_>) {
        self.put(
            key.db,
            key.name,
            Stored { value_type: key.value_type, deadline_ms: key.expire_at_ms, omission: None },
        );
    }

    fn put(&mut self, db: u32, name: &[u8], stored: Stored) {
        if self.keys >= MAX_KEYS || self.name_bytes >= MAX_NAME_BYTES {
            self.has_overflowed = true;
        } else if self.databases.entry(db).or_default().insert(name.into(), stored).is_none() {
            (self.keys, self.name_bytes) = (self.keys + 1, self.name_bytes + name.len());
        }
    }

    /// Takes a key out. `None` if there is none, or it has expired.
    fn take(&mut self, db: u32, name: &[u8], now_ms: i64) -> Option<Stored> {
        let stored = self.databases.get_mut(&db)?.remove(name)?;
        (self.keys, self.name_bytes) = (self.keys - 1, self.name_bytes - name.len());
        Some(stored).filter(|stored| stored.deadline_ms.is_none_or(|deadline_ms| deadline_ms > now_ms))
    }

    /// Empties one database or all, and reports the keys that never got their TTL.
    pub fn flush(&mut self, only: Option<u32>, faults: &mut Faults) {
        for (_, keys) in self.databases.iter_mut().filter(|(db, _)| only.is_none_or(|only| only == **db)) {
            let mut omitted = Vec::new();
            for (name, stored) in keys.drain() {
                (self.keys, self.name_bytes) = (self.keys - 1, self.name_bytes - name.len());
                omitted.extend(stored.omission.map(|_| (name, stored)));
            }
            omitted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            omitted.into_iter().for_each(|(name, stored)| settle(Some(stored), &name, faults));
        }
    }
}

/// Reports a key's writes without a TTL, now that no EXPIRE can follow them.
fn settle(stored: Option<Stored>, name: &[u8], faults: &mut Faults) {
    if let Some(Omission { group, caller, writes }) = stored.and_then(|stored| stored.omission) {
        faults.add(Fault::OmitsTtl(group), caller, writes, Some(name));
    }
}

/// One key of a command that writes.
pub struct Write<'a> {
    pub line: &'a Line<'a>,
    pub command: &'a Command,
    /// The index of the key among the line's words.
    pub position: usize,
    pub name: &'a [u8],
    pub group: u32,
    pub effect: Effect,
    pub caller: Caller,
    /// False for a key that is followed, in case it is renamed, but not judged.
    pub is_selected: bool,
}

/// Plays writes against a [`Keyspace`].
pub struct Suite<'w> {
    pub keyspace: Keyspace,
    groups: &'w Groups<'w>,
    judge: KeyJudge<'w>,
    scratch: Vec<u8>,
}

impl<'w> Suite<'w> {
    pub fn new(scope: Scope<'w>, groups: &'w Groups<'w>, keyspace: Keyspace) -> Self {
        Self { keyspace, groups, judge: KeyJudge::new(scope), scratch: Vec::new() }
    }

    pub fn write(&mut self, write: &Write<'_>, faults: &mut Faults) {
        let Write { line, command, position, name, effect, .. } = *write;
        let now_ms = (line.micros / 1000) as i64;
        let is_rename = matches!(&*command.name, "rename" | "renamenx");
        if is_rename && position == 1 {
            return;
        }
        let old = self.keyspace.take(line.db, name, now_ms);
        if matches!(&*command.name, "del" | "unlink" | "getdel") {
            return settle(old, name, faults);
        }
        if effect == Effect::Shrinks || !runs(write, old) {
            return old.into_iter().for_each(|old| self.keyspace.put(line.db, name, old));
        }
        let given_ms = command.deadline_ms(line, now_ms);
        let written = Stored { value_type: command.value_type, deadline_ms: given_ms, omission: None };
        let mut new = match effect {
            _ if is_rename || &*command.name == "copy" => {
                let source = line.bytes(1, &mut self.scratch);
                let moved = self.keyspace.take(line.db, source, now_ms);
                moved.filter(|_| !is_rename).into_iter().for_each(|copied| self.keyspace.put(line.db, source, copied));
                let Some(moved) = moved else {
                    return old.into_iter().for_each(|old| self.keyspace.put(line.db, name, old));
                };
                settle(old, name, faults);
                Stored { omission: None, ..moved }
            }
            Effect::Expires => Stored { value_type: old.map_or(ValueType::Unknown, |old| old.value_type), ..written },
            Effect::SetsTtl => {
                settle(old, name, faults);
                written
            }
            Effect::KeepsTtl if !command.name.ends_with("store") => {
                Stored { value_type: written.value_type, ..old.unwrap_or(written) }
            }
            _ => Stored { omission: old.and_then(|old| old.omission), ..written },
        };
        if write.is_selected {
            self.check(write, new, given_ms, faults);
            let group = &self.groups.all[write.group as usize];
            let wants_ttl = group.wants_ttl || (group.standing == Standing::Inferred && effect == Effect::ClearsTtl);
            if wants_ttl && new.deadline_ms.is_none() {
                let first = Omission { group: write.group, caller: write.caller, writes: 0 };
                new.omission.get_or_insert(first).writes += 1;
            }
        }
        // EXPIRE does nothing to a key that has yet to be written.
        if effect != Effect::Expires || old.is_some() {
            self.keyspace.put(line.db, name, new);
        }
    }

    /// Applies the rules that this write decides. `given_ms` is the deadline in the command itself.
    fn check(&mut self, write: &Write<'_>, new: Stored, given_ms: Option<i64>, faults: &mut Faults) {
        let Write { line, command, name, group, caller, effect, .. } = *write;
        let now_ms = (line.micros / 1000) as i64;
        let is_moved = command.role == Role::Moves || &*command.name == "copy";
        // A TTL that the write only keeps was judged when it was set. One that has passed deletes the key.
        let deadline_ms = if is_moved { new.deadline_ms } else { given_ms }.filter(|&deadline_ms| deadline_ms > now_ms);
        let value_type = if effect == Effect::Expires { ValueType::Unknown } else { new.value_type };
        let len = command.value_position(write.position).map(|position| line.word_len(position));
        let key = Key { db: line.db, expire_at_ms: deadline_ms, len, ..Key::named(name, value_type) };
        let family = self.groups.all[group as usize].family;
        let is_library = family.is_some_and(|family| family.preset.is_some());
        let broken = self.judge.broken(&key, now_ms).map(|(rule, at_most)| (rules::ALL[rule].name, at_most));
        let broken = broken.filter(|(name, _)| AT_EACH_WRITE.iter().any(|rule| rule.name == *name));
        let is_short =
            family.zip(given_ms).is_some_and(|(family, at)| rules::ttl_too_short::is_broken_by(family, at, now_ms));
        for (rule, at_most) in broken.chain(is_short.then_some((rules::ttl_too_short::RULE.name, Level::Error))) {
            if is_library && rule == rules::bad_characters::RULE.name {
                continue;
            }
            let written = if rule == rules::wrong_type::RULE.name { value_type } else { ValueType::Unknown };
            let fault = Fault::Breaks { rule, group, written, is_mild: at_most < Level::Error };
            let evidence = faults.add(fault, caller, 1, Some(name));
            evidence.ttl_ms = evidence.ttl_ms.max(deadline_ms.map_or(0, |deadline_ms| deadline_ms.abs_diff(now_ms)));
        }
    }
}

/// Whether the command does anything to a key in this state. The feed shows a command whose condition fails, too.
fn runs(write: &Write<'_>, old: Option<Stored>) -> bool {
    let Write { line, command, effect, .. } = *write;
    let options_from = match command.role {
        Role::TakesTtl(from) => from,
        Role::Writes(Effect::Expires) => 3,
        _ => line.word_count(),
    };
    let has = |option| (options_from..line.word_count()).any(|at| line.has(at, option));
    let name = &*command.name;
    match (old, effect) {
        (Some(Stored { deadline_ms: Some(_), .. }), Effect::Expires) => !has("nx"),
        (Some(_), Effect::Expires) => !has("xx") && !has("gt"),
        (None, Effect::Expires) => true,
        (Some(_), _) => !has("nx") && !matches!(name, "setnx" | "msetnx" | "renamenx"),
        (None, _) if name.starts_with("xgroup") => (2..line.word_count()).any(|at| line.has(at, "mkstream")),
        (None, _) => !(has("xx") || NEVER_CREATING.contains(&name) || (name == "zadd" && line.has(2, "xx"))),
    }
}
