//! Reads one shard, by scan or snapshot, and says what could not be learned from it.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use keyward_audit::report::{NotChecked, Sample, Source};
use keyward_audit::{Borderline, rules};
use keyward_client::{Abilities, Database, Error, Node, Plan, Resharding, Snapshot, Visitor, Wanted};
use keyward_core::{Address, Facts, Key, ValueType, units};
use keyward_rdb::{DumpInfo, MemoryModel, Reader};
use keyward_schema::Scope;

use crate::pipeline::Sink;
use crate::progress::Progress;
use crate::slots;

const PROGRESS_STEP: u64 = 4096;

pub struct Opened {
    pub node: Node,
    pub databases: Vec<Database>,
    pub resharding: Resharding,
}

#[derive(Default)]
pub struct Reading {
    source: Source,
    keys: u64,
    /// Keys near a limit whose length could not be asked for.
    undecided: u64,
    failure: Option<Error>,
}

impl Reading {
    pub fn failed(error: Error) -> Self {
        Self { failure: Some(error), ..Self::default() }
    }

    fn of(node: &mut Node) -> Self {
        let mut source = Source {
            live: true,
            server: node.info.server(),
            cluster: node.shard.slots.is_some(),
            now_ms: node.now_ms,
            used_memory: node.info.number("used_memory"),
            nodes: vec![node.info.health(&node.endpoint)],
            model: node
                .info
                .product()
                .map(|(is_valkey, version)| MemoryModel::for_server(is_valkey, version))
                .unwrap_or_default(),
            ..Source::default()
        };
        if let Err(cause) = node.add_heavy_clients(&mut source.nodes[0]) {
            source.notes.push(format!("the clients with large buffers can't be named: {cause}"));
        }
        Self { source, ..Self::default() }
    }
}

struct Forwarder<'a, 'p> {
    sink: &'a mut Sink<'p, Reading>,
    progress: &'a Progress,
    borderline: Borderline<'a>,
    wants_all_lengths: bool,
    reading: Reading,
}

impl Visitor for Forwarder<'_, '_> {
    fn wants_length(&mut self, key: &Key<'_>) -> bool {
        self.wants_all_lengths || self.borderline.may_be_over(key)
    }

    fn visit<'k>(&mut self, keys: impl Iterator<Item = Key<'k>>, now_ms: i64) -> ControlFlow<()> {
        let before = self.reading.keys;
        self.sink.set_now(now_ms);
        for key in keys {
            self.reading.keys += 1;
            let has_length = !matches!(key.value_type, ValueType::Module(_));
            self.reading.undecided += u64::from(has_length && self.borderline.is_undecided(&key));
            self.sink.push(&key)?;
        }
        self.progress.advance(self.reading.keys - before);
        self.sink.flush()
    }
}

impl Opened {
    pub fn scan(
        mut self,
        plan: &Plan,
        scope: Scope<'_>,
        wants_all_lengths: bool,
        sink: &mut Sink<Reading>,
        progress: &Progress,
    ) -> Reading {
        let reading = Reading::of(&mut self.node);
        let mut forwarder =
            Forwarder { sink, progress, borderline: Borderline::new(scope), wants_all_lengths, reading };
        let scanned = keyward_client::scan(&mut self.node, &self.databases, plan, &mut forwarder);
        let mut reading = forwarder.reading;
        reading.failure = scanned.failure.or_else(|| self.resharding.check_on(&mut self.node).err());
        reading.source.sample = matches!(plan.wanted, Wanted::Sample(_)).then(|| Sample {
            keys: scanned.drawn,
            of_keys: self.databases.iter().map(|database| database.keys).sum(),
            with_replacement: scanned.with_replacement,
        });
        note_gaps(self.node.abilities, &mut reading.source);
        if self.node.info.is_kvrocks() {
            let note =
                "Kvrocks keeps keys on disk, so memory is its estimate of that space; it has none for some types";
            reading.source.notes.push(note.into());
        }
        reading
    }

    pub fn snapshot(mut self, only_db: Option<u32>, sink: &mut Sink<Reading>, progress: &Progress) -> Reading {
        let mut reading = Reading::of(&mut self.node);
        reading.source.live = false;
        let dialer = self.node.dialer.clone();
        let read = || {
            let mut reader =
                Reader::with_sampler(Snapshot::request(self.node)?, sink.sampler.take()).map_err(broken_transfer)?;
            reading.source.now_ms = reader.info().ctime.map_or(reading.source.now_ms, |seconds| seconds * 1000);
            sink.set_now(reading.source.now_ms);
            let importing = reader.info().importing_slots.clone();
            let is_whole = reader.read_keys(|key| {
                reading.keys += 1;
                if reading.keys.is_multiple_of(PROGRESS_STEP) {
                    progress.advance(PROGRESS_STEP);
                }
                let is_wanted = only_db.is_none_or(|db| db == key.db) && !slots::is_within(key.name, &importing);
                if is_wanted { sink.push(key) } else { ControlFlow::Continue(()) }
            });
            note_format(reader.info(), &mut reading.source);
            if is_whole.map_err(broken_transfer)? { Ok(()) } else { Err(Error::Interrupted) }
        };
        reading.failure = read().and_then(|()| self.resharding.check(&dialer)).err();
        reading
    }
}

/// Says what the format of a dump or snapshot leaves in doubt.
pub fn note_format(info: &DumpInfo, source: &mut Source) {
    source.notes.extend(info.notes());
    if let Some(fork) = info.fork {
        source.not_checked.extend(rules_needing(Facts::MEMORY, &format!("memory on {} is unknown", fork.name())));
    }
}

fn note_gaps(able: Abilities, source: &mut Source) {
    if !able.memory {
        source.not_checked.extend(rules_needing(Facts::MEMORY, "MEMORY USAGE is not allowed"));
    }
    if !able.value_type {
        source.not_checked.extend(rules_needing(Facts::TYPE, "TYPE is not allowed"));
    }
    if !able.clock {
        source.notes.push("TIME is not allowed, so times are by this machine's clock".into());
    }
}

fn broken_transfer(error: keyward_rdb::Error) -> Error {
    Error::Changed(format!("the snapshot broke off: {error}"))
}

/// The rules that can't be checked in full without this fact.
fn rules_needing(fact: Facts, reason: &str) -> impl Iterator<Item = NotChecked> {
    let rules = rules::ALL.iter().filter(move |rule| rule.needs.has(fact));
    rules.map(move |rule| NotChecked { rule: rule.name.into(), reason: reason.into() })
}

/// One source from the shards of an address, each with the words that introduce its failure.
pub fn merge(address: &Address, shards: Vec<(String, Reading)>) -> Result<Source> {
    let mut failures: Vec<_> =
        shards.iter().filter_map(|(label, shard)| Some((label, shard.failure.as_ref()?))).collect();
    let is_refused =
        |shard: &Reading| shard.source.nodes.is_empty() || matches!(shard.failure, Some(Error::Refused(_)));
    if let Some((label, cause)) = failures.first()
        && shards.iter().all(|(_, shard)| shard.keys == 0 && is_refused(shard))
    {
        bail!("{address}: {label}{cause}");
    }
    let is_interrupted = failures.iter().any(|(_, cause)| matches!(cause, Error::Interrupted));
    failures.retain(|(_, cause)| !matches!(cause, Error::Interrupted));
    let failures = failures.iter().map(|(label, cause)| format!("{label}{cause}"));
    let failures: Vec<_> = is_interrupted.then(|| Error::Interrupted.to_string()).into_iter().chain(failures).collect();
    let undecided: u64 = shards.iter().map(|(_, shard)| shard.undecided).sum();
    let node_of = |shard: &Reading| shard.source.nodes.first().map(|node| node.node.clone()).unwrap_or_default();
    let nodes = shards.iter().filter(|_| shards.len() > 1).map(|(_, shard)| node_of(shard)).collect();

    let opened = shards.into_iter().map(|(_, shard)| shard.source).filter(|source| !source.nodes.is_empty());
    let merged = opened.reduce(|mut all, shard| {
        all.now_ms = all.now_ms.min(shard.now_ms);
        all.used_memory = all.used_memory.zip(shard.used_memory).map(|(ours, theirs)| ours + theirs);
        all.sample = all.sample.zip(shard.sample).map(|(ours, theirs)| ours.and(theirs));
        all.nodes.extend(shard.nodes);
        all.not_checked.extend(shard.not_checked);
        all.notes.extend(shard.notes);
        all
    });
    let mut source = merged.unwrap_or_default();
    source.shards = nodes;
    source.notes.dedup();
    if undecided > 0 {
        let keys = units::counted(undecided, "borderline key");
        let reason = format!("{keys}, since lengths take CLIENT NO-TOUCH and the right to STRLEN, HLEN and the like");
        source.not_checked.extend(rules_needing(Facts::LENGTH, &reason));
    }
    if source.sample.is_some() {
        source.not_checked.extend(rules_needing(Facts::EVERY_KEY, "a sample shows only the largest"));
    }
    Ok(Source { name: address.to_string(), failure: (!failures.is_empty()).then(|| failures.join("; ")), ..source })
}
