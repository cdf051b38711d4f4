//! Fetches the sampled keys' values from a running server, and its settings.
//!
//! A small value comes whole, by `DUMP`. That would stall the server on a large one, so of those only parts are read.

mod parts;
mod stream;

use keyward_client::{
    Command, Dialer, Error, MEMORY_SAMPLES, Node, Pace, Probes, Question, Result, Shard, Topology, Value, ValueReading,
};
use keyward_core::{Address, ValueType, at_once};
use keyward_rdb::{MemoryModel, Payload, Piece, Role, Text};

use crate::sample::{Meter, Sample};
use crate::server::{Limit, Limits, Settings};

/// How to reach the server.
pub struct Target<'a> {
    pub address: &'a Address,
    pub dialer: &'a Dialer,
    pub from_replica: bool,
    pub pace: Pace,
}

/// What the server said besides the values.
#[derive(Default)]
pub struct Fetched {
    /// `None` if it does not allow CONFIG GET.
    pub settings: Option<Settings>,
    /// What stopped the reading, on each shard where something did.
    pub failures: Vec<Error>,
}

/// Measures the value of each sample, and removes those whose keys are gone. With no samples, it only asks for settings.
pub fn fetch(target: &Target<'_>, model: MemoryModel, samples: &mut Vec<Sample>) -> Fetched {
    let topology = match Topology::discover(target.dialer, target.address) {
        Ok(topology) => topology,
        Err(error) => return Fetched { settings: None, failures: vec![error] },
    };
    let mut by_shard: Vec<_> = topology.shards.iter().map(|_| Vec::new()).collect();
    for sample in std::mem::take(samples) {
        if let Some(shard) = topology.shard_of(&sample.name) {
            by_shard[shard].push(sample);
        }
    }
    let mut fetched = Fetched::default();
    let read = at_once(topology.shards.iter().zip(by_shard), |(shard, mut samples)| {
        let mut settings = None;
        let outcome = read_shard(target, shard, model, &mut samples, &mut settings);
        (samples, settings, outcome)
    });
    for (own, settings, outcome) in read {
        // A key that was found gone has no memory.
        samples.extend(own.into_iter().filter(|sample| sample.key.memory.is_some()));
        fetched.settings = fetched.settings.or(settings);
        fetched.failures.extend(outcome.err());
    }
    fetched
}

fn read_shard(
    target: &Target<'_>,
    shard: &Shard,
    model: MemoryModel,
    samples: &mut [Sample],
    settings: &mut Option<Settings>,
) -> Result<()> {
    let node = Node::open_to_scan(target.dialer, shard, target.from_replica, Probes::NAMES)?;
    let mut reading = ValueReading::new(node, &target.pace);
    *settings = read_settings(&mut reading, model)?;
    let mut fetcher = Fetcher { reading, meter: Meter::default(), refusal: None };
    samples.sort_by_key(|sample| sample.key.db);
    for mut rest in samples.chunk_by_mut(|a, b| a.key.db == b.key.db) {
        while !rest.is_empty() {
            let batch;
            (batch, rest) = rest.split_at_mut(fetcher.batch_len(rest));
            fetcher.read_batch(batch)?;
        }
    }
    fetcher.refusal.map_or(Ok(()), Err)
}

fn read_settings(reading: &mut ValueReading, model: MemoryModel) -> Result<Option<Settings>> {
    let Some(packing) = reading.settings("*-max-*")? else { return Ok(None) };
    let set = |limits: Limits, limit: Limit| {
        packing.field(&limit.name(model)).and_then(Value::number).map_or(limits, |value| limits.with(limit, value))
    };
    let name = "list-compress-depth";
    let depth = reading.settings(name)?.and_then(|reply| reply.field(name)?.number::<u64>());
    let limits = Limit::ALL.into_iter().fold(Limits::default(), set);
    Ok(Some(Settings { model, limits, compresses_lists: depth > Some(0) }))
}

/// Reads the values of one shard.
struct Fetcher {
    reading: ValueReading,
    meter: Meter,
    /// The first refusal of a command that only some large keys need.
    refusal: Option<Error>,
}

impl Fetcher {
    /// How many of these keys to ask about at once. It is at least one.
    fn batch_len(&self, samples: &[Sample]) -> usize {
        let mut bytes = 0;
        let fitting = samples.iter().take(self.reading.batch_size()).take_while(|sample| {
            bytes += sample.memory();
            bytes <= self.reading.reply_budget() as u64
        });
        fitting.count().max(1)
    }

    fn read_batch(&mut self, samples: &mut [Sample]) -> Result<()> {
        let db = samples[0].key.db;
        // The scan may have been minutes ago, and a queue can grow a thousandfold in that time.
        let sizing = samples.iter().map(|sample| question(Command::Memory, sample, &[b"SAMPLES", MEMORY_SAMPLES]));
        let sizes = self.reading.ask(db, &Vec::from_iter(sizing), 0)?;
        let (mut whole, mut bytes) = (Vec::new(), 0);
        for (sample, size) in samples.iter_mut().zip(sizes) {
            match (size.number::<usize>(), sample.key.value_type) {
                (None, _) => sample.key.memory = None,
                // Nothing can be learned from these, and a module may misreport its size.
                (_, ValueType::Module(_) | ValueType::Unknown) => {}
                (Some(size), _) if bytes + size <= self.reading.reply_budget() => {
                    bytes += size;
                    whole.push(sample);
                }
                (Some(size), _) => self.read_large(sample, size)?,
            }
        }
        let dumping: Vec<_> = whole.iter().map(|sample| question(Command::Dump, sample, &[])).collect();
        for (sample, reply) in whole.into_iter().zip(self.reading.ask(db, &dumping, bytes)?) {
            let Value::Text(payload) = reply else {
                sample.key.memory = None;
                continue;
            };
            let decoded = Payload::new(&payload).and_then(|payload| payload.decode(|piece| self.meter.add(piece)));
            sample.key.len = self.meter.whole_len();
            if sample.key.len.is_none() {
                let len = self.length(sample);
                sample.key.len = self.tolerate(len)?.flatten();
            }
            let value = self.meter.finish(&sample.key);
            sample.value =
                value.filter(|_| sample.key.len.is_some() && decoded.is_ok_and(|found| found == sample.key.value_type));
        }
        Ok(())
    }

    fn read_large(&mut self, sample: &mut Sample, memory: usize) -> Result<()> {
        let outcome = self.length(sample).and_then(|len| {
            sample.key.len = len;
            let Some(len) = len.filter(|&len| len > 0) else { return Ok(()) };
            let read = if sample.key.value_type == ValueType::Stream { stream::read } else { parts::read };
            read(&mut self.reading, &mut self.meter, sample, len, memory as u64)
        });
        let value = self.meter.finish(&sample.key);
        sample.value = self.tolerate(outcome)?.and(value);
        Ok(())
    }

    fn length(&mut self, sample: &Sample) -> Result<Option<u64>> {
        let Some(command) = Command::for_length_of(sample.key.value_type) else { return Ok(None) };
        Ok(ask(&mut self.reading, command, sample, &[], 0)?.number())
    }

    /// Notes a refusal, and goes on without the answer.
    fn tolerate<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(refusal @ Error::Refused(_)) => {
                self.refusal.get_or_insert(refusal);
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

fn question(command: Command, sample: &Sample, arguments: &[&[u8]]) -> Question {
    (command, [&*sample.name].iter().chain(arguments).map(|argument| argument.to_vec()).collect())
}

/// One command about a key, whose reply should take about `bytes`.
fn ask(
    reading: &mut ValueReading,
    command: Command,
    sample: &Sample,
    arguments: &[&[u8]],
    bytes: u64,
) -> Result<Value> {
    let replies = reading.ask(sample.key.db, &[question(command, sample, arguments)], bytes as usize)?;
    Ok(replies.into_iter().next().unwrap_or(Value::Nil))
}

/// A string of a reply, as the piece that a dump would give.
fn text(role: Role, value: &Value) -> Piece<'_> {
    let bytes = if let Value::Text(bytes) = value { &bytes[..] } else { &[] };
    Piece::Text(Text { role, bytes, offset: 0, len: bytes.len() as u64 })
}
