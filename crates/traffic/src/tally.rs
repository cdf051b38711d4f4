//! Counts the commands of one server.

use std::mem;
use std::sync::mpsc::SyncSender;

use keyward_core::commands::{Effect, Role};
use keyward_schema::Standing;

use crate::clients::{Caller, Clients};
use crate::commands::{Command, CommandTable};
use crate::faults::{Fault, Faults};
use crate::groups::Groups;
use crate::hot::{HotKeys, Slot};
use crate::key_class::{KeyClass, KeyClassifier, Subject};
use crate::line::Line;
use crate::measures::{Logged, Measures};
use crate::report::Counts;
use crate::suite::{Suite, Write};
use crate::ttl::TtlWatch;
use crate::undeclared::UndeclaredKeys;
use crate::usage::{Calls, Kind, SlowCalls, Usage, UsageCounter};
use crate::wire::is_own_command;

pub struct ShardCounter<'w> {
    counted: Counted,
    ttls: TtlWatch,
    /// For a test suite. It then judges TTLs in place of `ttls`.
    suite: Option<Suite<'w>>,
    usage: UsageCounter<'w>,
    /// The microseconds between the current line and the one before.
    gap: u64,
    groups: &'w Groups<'w>,
    classifier: KeyClassifier<'w>,
    only_db: Option<u32>,
    keys: HotKeys,
    undeclared: UndeclaredKeys,
    inference: SyncSender<UndeclaredKeys>,
    /// The sender of the last command. What a script runs is its caller's doing.
    caller: Caller,
    scratch: Vec<u8>,
}

pub struct Counted {
    /// The commands that clients sent, and what they cost.
    pub usage: Usage,
    /// A name of each [`Subject::Shape`].
    pub shape_examples: Vec<Box<[u8]>>,
    pub script_commands: u64,
    /// Commands that the server's table lacks.
    pub unlisted: u64,
    /// Whether a test suite had more keys than could be followed.
    pub has_overflowed: bool,
    pub by_group: Vec<Counts>,
    pub clients: Clients,
    pub faults: Faults,
    pub keys: Vec<Slot>,
}

impl<'w> ShardCounter<'w> {
    pub fn new(
        groups: &'w Groups<'w>,
        classifier: KeyClassifier<'w>,
        suite: Option<Suite<'w>>,
        only_db: Option<u32>,
        clients: Clients,
        inference: SyncSender<UndeclaredKeys>,
    ) -> Self {
        Self {
            counted: Counted {
                usage: Usage::default(),
                shape_examples: Vec::new(),
                script_commands: 0,
                unlisted: 0,
                has_overflowed: false,
                by_group: vec![Counts::default(); groups.all.len()],
                clients,
                faults: Faults::default(),
                keys: Vec::new(),
            },
            ttls: TtlWatch::default(),
            suite,
            usage: UsageCounter::default(),
            gap: 0,
            groups,
            classifier,
            only_db,
            keys: HotKeys::default(),
            undeclared: UndeclaredKeys::default(),
            inference,
            caller: Caller::default(),
            scratch: Vec::new(),
        }
    }

    /// How many connections have been met.
    pub fn connections(&self) -> u64 {
        self.counted.clients.addresses.len() as u64
    }

    /// Takes the time of a line. Call it for every line, even the watch's own.
    #[inline]
    pub fn advance(&mut self, line: &Line<'_>) {
        self.gap = self.usage.advance(line.micros, line.origin == b"lua");
    }

    /// Takes one of the watch's own beats.
    pub fn beat(&mut self) {
        self.usage.close_period();
    }

    #[inline]
    pub fn add(&mut self, line: &Line<'_>, table: &'w CommandTable) {
        let command = table.find(line);
        let (role, is_in_script) = (command.map(|command| command.role), line.origin == b"lua");
        if role == Some(Role::NamesClient)
            && let Some(at) = (1..line.word_count()).find(|&at| line.has(at, "setname"))
        {
            self.counted.clients.name(line.origin, line.bytes(at + 1, &mut self.scratch));
        }
        if !is_in_script {
            self.caller = self.counted.clients.caller(line.origin);
        }
        // FLUSHALL empties this database from any other.
        let is_in_db = self.only_db.is_none_or(|db| db == line.db) || role == Some(Role::Dangerous("FLUSHALL"));
        let subject = command.filter(|_| is_in_db).and_then(|command| self.follow(line, command));
        let is_selected = is_in_db && (subject.is_some() || self.classifier.selects_all());
        self.counted.script_commands += u64::from(is_selected && is_in_script);
        self.counted.unlisted += u64::from(is_in_db && command.is_none());
        let kind = Kind {
            command: command.map_or(0, |command| command.id),
            caller: self.caller,
            subject: subject.unwrap_or_default(),
            is_reported: is_selected && !is_in_script,
        };
        if let Some(subject) = subject.filter(|_| is_in_script) {
            self.usage.script_uses(subject);
        }
        match command {
            Some(script) if script.role == Role::Script => self.usage.start_script(kind, script, line.request_bytes()),
            _ => self.usage.count(kind, command.map_or("", |command| &command.name), line.request_bytes(), self.gap),
        }
    }

    /// Counts and checks what the command does. Gives the subject of its first selected key.
    #[inline]
    fn follow(&mut self, line: &Line<'_>, command: &Command) -> Option<Subject> {
        match (command.role, &mut self.suite) {
            (Role::Dangerous(name @ ("FLUSHALL" | "FLUSHDB")), Some(suite)) => {
                suite.keyspace.flush((name == "FLUSHDB").then_some(line.db), &mut self.counted.faults);
            }
            (Role::Dangerous(name), _) if self.classifier.selects_all() => {
                let pattern = (name == "KEYS").then(|| line.bytes(1, &mut self.scratch));
                self.counted.faults.add(Fault::Runs(name), self.caller, 1, pattern);
            }
            (Role::Script, _) => {
                let class = self.classifier.class(line.db, line.bytes(command.first_key(line)?, &mut self.scratch));
                return class.is_selected.then_some(class.subject);
            }
            _ => {}
        }
        let mut first = None;
        for spec in &command.keys {
            let mut effect = None;
            for position in spec.positions(line) {
                // Looking through the options once for each key would take quadratic time.
                if spec.is_write && (effect.is_none() || command.role == Role::Moves) {
                    effect = Some(command.effect(line, position));
                }
                let class = self.access(line, command, position, effect);
                first = first.or(class.is_selected.then_some(class.subject));
            }
        }
        first
    }

    /// A read has no `effect`.
    #[inline]
    fn access(&mut self, line: &Line<'_>, command: &Command, position: usize, effect: Option<Effect>) -> KeyClass {
        if self.keys.is_full() {
            let mut keys = mem::take(&mut self.keys);
            keys.make_room(|slot| self.settle(slot));
            self.keys = keys;
        }
        let name = line.bytes(position, &mut self.scratch);
        let key = self.keys.slot(line.db, name, || self.classifier.class(line.db, name));
        let (class, caller) = (key.class, self.caller);
        let Some(effect) = effect else {
            key.counts.reads += u64::from(class.is_selected);
            return class;
        };
        if let Some(suite) = &mut self.suite {
            let KeyClass { group, is_selected, .. } = class;
            let write = Write { line, command, position, name, group, effect, caller, is_selected };
            suite.write(&write, &mut self.counted.faults);
        }
        if !class.is_selected {
            return class;
        }
        key.counts.writes += 1;
        let group = &self.groups.all[class.group as usize];
        let is_stray = !matches!(group.standing, Standing::Declared | Standing::Inferred);
        if is_stray && !matches!(effect, Effect::Shrinks | Effect::Expires) {
            self.counted.faults.add(Fault::Strays(class.group), caller, 1, Some(name));
        }
        if self.suite.is_none() && (group.wants_ttl || group.standing == Standing::Inferred) {
            self.ttls.advance(line.micros, &mut self.counted.faults);
            match effect {
                Effect::ClearsTtl => self.ttls.write(key, caller, true),
                Effect::KeepsTtl if group.wants_ttl => self.ttls.write(key, caller, false),
                Effect::Expires => self.ttls.expire(key, caller),
                _ => {}
            }
        }
        class
    }

    /// The calls that an entry of one of the server's logs belongs to.
    fn calls_of(&mut self, entry: &Logged<'_>) -> Option<&mut Calls> {
        let class = entry.key.as_ref().map(|name| self.classifier.class(self.only_db.unwrap_or(0), name));
        let is_selected = class.map_or(self.classifier.selects_all(), |class| class.is_selected);
        let kind = Kind {
            command: entry.command.id,
            caller: self.counted.clients.caller(entry.origin.as_bytes()),
            subject: class.filter(|class| class.is_selected).unwrap_or_default().subject,
            is_reported: is_selected && entry.origin != "lua",
        };
        let usage = &mut self.counted.usage;
        if usage.find(kind).is_some() {
            return usage.find(kind);
        }
        // A command that the watch sends too, and that the feed did not show, is taken for the watch's own.
        (!is_own_command(&entry.command.name)).then(|| usage.add_hidden(kind, &entry.command.name))
    }

    /// Gives the calls the time and bytes that the server measured.
    fn add_measures(&mut self, measures: &Measures<'_>) {
        for entry in &measures.slow.entries {
            let call = SlowCalls { count: 1, micros: entry.amount, longest_micros: entry.amount };
            self.calls_of(entry).into_iter().for_each(|calls| calls.slow.add(call));
        }
        for entry in &measures.large_replies.entries {
            if let Some(calls) = self.calls_of(entry) {
                calls.large_reply_bytes = calls.large_reply_bytes.saturating_add(entry.amount);
            }
        }
        let addresses = &self.counted.clients.addresses;
        self.counted.usage.weigh_replies(|id| measures.connections.get(&addresses[id as usize])?.reply_bytes);
        measures
            .command_times()
            .into_iter()
            .for_each(|times| self.counted.usage.share_out(times, &measures.period_times));
    }

    /// Adds a key's counts to its family's.
    fn settle(&mut self, slot: &Slot) {
        self.counted.by_group[slot.class.group as usize] += slot.counts;
        if slot.class.group == self.groups.undeclared() && slot.class.is_selected {
            self.undeclared.push(&slot.name, slot.counts);
            if self.undeclared.is_full() {
                self.send_undeclared();
            }
        }
    }

    fn send_undeclared(&mut self) {
        self.inference.send(mem::take(&mut self.undeclared)).expect("inference outlasts every tally");
    }

    /// It keeps this many of the hottest keys.
    pub fn finish(mut self, hottest: usize, measures: &Measures<'_>) -> (Counted, TtlWatch) {
        self.counted.usage = mem::take(&mut self.usage).finish();
        self.add_measures(measures);
        if let Some(suite) = &mut self.suite {
            suite.keyspace.flush(None, &mut self.counted.faults);
            self.counted.has_overflowed = suite.keyspace.has_overflowed;
        }
        let mut keys: Vec<Slot> = mem::take(&mut self.keys).into_slots().collect();
        keys.sort_unstable_by(|a, b| (b.counts.total(), &a.name).cmp(&(a.counts.total(), &b.name)));
        keys.iter().for_each(|slot| self.settle(slot));
        self.send_undeclared();
        keys.truncate(hottest);
        (Counted { keys, shape_examples: self.classifier.examples, ..self.counted }, self.ttls)
    }
}
