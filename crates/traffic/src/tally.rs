//! Counts the commands of one server.

use std::mem;
use std::sync::mpsc::SyncSender;

use keyward_core::commands::{Effect, Role};
use keyward_schema::{Classifier, Standing};

use crate::clients::{Caller, Clients};
use crate::commands::CommandTable;
use crate::faults::{Fault, Faults};
use crate::groups::Groups;
use crate::hot::{HotKeys, Slot};
use crate::line::Line;
use crate::report::Counts;
use crate::ttl::TtlWatch;
use crate::undeclared::UndeclaredKeys;

pub struct ShardCounter<'w> {
    counted: Counted,
    ttls: TtlWatch,
    groups: &'w Groups<'w>,
    classifier: Classifier,
    only_db: Option<u32>,
    keys: HotKeys,
    undeclared: UndeclaredKeys,
    inference: SyncSender<UndeclaredKeys>,
    /// The sender of the last command. What a script runs is its caller's doing.
    caller: Caller,
    scratch: Vec<u8>,
}

pub struct Counted {
    /// Those that clients sent, by client.
    pub commands: Vec<u64>,
    pub script_commands: u64,
    /// Commands that the server's table lacks.
    pub unlisted: u64,
    pub by_group: Vec<Counts>,
    pub clients: Clients,
    pub faults: Faults,
    pub keys: Vec<Slot>,
}

impl<'w> ShardCounter<'w> {
    pub fn new(
        groups: &'w Groups<'w>,
        classifier: Classifier,
        only_db: Option<u32>,
        clients: Clients,
        inference: SyncSender<UndeclaredKeys>,
    ) -> Self {
        Self {
            counted: Counted {
                commands: Vec::new(),
                script_commands: 0,
                unlisted: 0,
                by_group: vec![Counts::default(); groups.all.len()],
                clients,
                faults: Faults::default(),
                keys: Vec::new(),
            },
            ttls: TtlWatch::default(),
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

    #[inline]
    pub fn add(&mut self, line: &Line<'_>, table: &CommandTable) {
        let (command, counted) = (table.find(line), &mut self.counted);
        let (role, is_in_script) = (command.map(|command| command.role), line.origin == b"lua");
        if role == Some(Role::NamesClient)
            && let Some(at) = (1..line.word_count()).find(|&at| line.has(at, "setname"))
        {
            counted.clients.name(line.origin, line.bytes(at + 1, &mut self.scratch));
        }
        if !is_in_script {
            self.caller = counted.clients.caller(line.origin);
        }
        // FLUSHALL empties this database from any other.
        if self.only_db.is_some_and(|db| db != line.db) && role != Some(Role::Dangerous("FLUSHALL")) {
            return;
        }
        if is_in_script {
            counted.script_commands += 1;
        } else {
            counted.commands.resize(counted.clients.all.len(), 0);
            counted.commands[self.caller.client as usize] += 1;
        }
        let Some(command) = command else {
            counted.unlisted += 1;
            return;
        };
        if let Role::Dangerous(name) = command.role {
            let pattern = (name == "KEYS").then(|| line.bytes(1, &mut self.scratch));
            counted.faults.add(Fault::Runs(name), self.caller, 1, pattern);
        }
        for spec in &command.keys {
            let mut effect = None;
            for position in spec.positions(line) {
                // Looking through the options once for each key would take quadratic time.
                if spec.is_write && (effect.is_none() || command.role == Role::Moves) {
                    effect = Some(command.effect(line, position));
                }
                self.access(line, position, effect);
            }
        }
    }

    /// A read has no `effect`.
    #[inline]
    fn access(&mut self, line: &Line<'_>, position: usize, effect: Option<Effect>) {
        if self.keys.is_full() {
            let mut keys = mem::take(&mut self.keys);
            keys.make_room(|slot| self.settle(slot));
            self.keys = keys;
        }
        let name = line.bytes(position, &mut self.scratch);
        let key = self.keys.slot(line.db, name, || self.groups.of(self.classifier.classify(name)));
        let Some(effect) = effect else {
            key.counts.reads += 1;
            return;
        };
        key.counts.writes += 1;
        let group = &self.groups.all[key.group as usize];
        let is_stray = !matches!(group.standing, Standing::Declared | Standing::Inferred);
        if is_stray && !matches!(effect, Effect::Shrinks | Effect::Expires) {
            self.counted.faults.add(Fault::Strays(key.group), self.caller, 1, Some(name));
        }
        if group.wants_ttl || group.standing == Standing::Inferred {
            self.ttls.advance(line.micros, &mut self.counted.faults);
            match effect {
                Effect::ClearsTtl => self.ttls.write(key, self.caller, true),
                Effect::KeepsTtl if group.wants_ttl => self.ttls.write(key, self.caller, false),
                Effect::Expires => self.ttls.expire(key, self.caller),
                _ => {}
            }
        }
    }

    /// Adds a key's counts to its family's.
    fn settle(&mut self, slot: &Slot) {
        self.counted.by_group[slot.group as usize] += slot.counts;
        if slot.group == self.groups.undeclared() {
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
    pub fn finish(mut self, hottest: usize) -> (Counted, TtlWatch) {
        let mut keys: Vec<Slot> = mem::take(&mut self.keys).into_slots().collect();
        keys.sort_unstable_by(|a, b| (b.counts.total(), &a.name).cmp(&(a.counts.total(), &b.name)));
        keys.iter().for_each(|slot| self.settle(slot));
        self.send_undeclared();
        keys.truncate(hottest);
        (Counted { keys, ..self.counted }, self.ttls)
    }
}
