//! Running servers as a source of keys: every shard of every address, all at once.

use std::num::NonZeroU64;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use keyward_audit::Batch;
use keyward_audit::report::Source;
use keyward_client::{Dialer, Error, Node, Plan, Probes, Resharding, Shard, Topology, Wanted};
use keyward_core::{Address, Interrupt, at_once};
use keyward_schema::Scope;

use crate::connect::ConnectOptions;
use crate::pipeline::{self, Samplers, Sink};
use crate::progress::Progress;
use crate::shard::{self, Opened, Reading};
use crate::{Lengths, Request};

/// How running servers are read.
#[derive(Clone, Default)]
pub struct ServerOptions {
    /// Read from a replica of each shard, and never from a primary.
    pub replica: bool,
    /// Estimate from this many random keys.
    pub sample: Option<NonZeroU64>,
    /// Stream a dump over replication instead of scanning. The server forks for it.
    pub snapshot: bool,
    /// Take the snapshot even if the server seems short of memory.
    pub ignore_headroom: bool,
    /// How to reach them and log in.
    pub connect: ConnectOptions,
}

pub struct Servers {
    options: ServerOptions,
    places: Vec<(Address, Dialer)>,
    interrupt: Interrupt,
    pub samplers: Option<Samplers>,
    /// The shards of the only address, where they are not to be looked up for each reading.
    pub fixed_topology: OnceLock<Topology>,
}

/// One shard of an address.
struct Job<'s> {
    /// The address's index in [`Servers::places`].
    place: usize,
    /// What introduces its failure.
    label: String,
    opened: Result<Opened, Error>,
    address: &'s Address,
}

impl Job<'_> {
    /// What tells its keys from other servers'. A primary and its replicas share a replication id, under whatever names
    /// they are reached.
    fn holdings(&self) -> impl Iterator<Item = (String, Option<u32>)> {
        let ids = self.opened.iter().flat_map(|Opened { node, .. }| {
            [Some(node.shard.primary.to_string()), node.shard.id.clone(), node.info.identity().replication_id]
        });
        ids.flatten().map(|id| (id, self.address.db))
    }
}

/// For each address, what its shards hold. It fails if two addresses lead to the same keys.
fn holdings(jobs: &[Job<'_>]) -> Result<Vec<Source>> {
    let mut places: Vec<Source> = Vec::new();
    for jobs in jobs.chunk_by(|a, b| a.place == b.place) {
        let holdings = jobs.iter().flat_map(Job::holdings).collect();
        let place = Source { name: jobs[0].address.to_string(), holdings, ..Source::default() };
        place.refuse_copy_among(&places)?;
        places.push(place);
    }
    Ok(places)
}

impl Servers {
    pub fn new(options: &ServerOptions, addresses: Vec<Address>, interrupt: &Interrupt) -> Result<Self> {
        if options.snapshot && options.connect.rate.is_some() {
            bail!("--rate can't slow a snapshot: the server's fork lives until the dump has been read");
        }
        let dialers = options.connect.dialers(&addresses, interrupt)?;
        Ok(Self {
            options: options.clone(),
            places: addresses.into_iter().zip(dialers).collect(),
            interrupt: interrupt.clone(),
            samplers: None,
            fixed_topology: OnceLock::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn only(&self) -> Option<(&Address, &Dialer)> {
        if let [(address, dialer)] = &self.places[..] { Some((address, dialer)) } else { None }
    }

    pub fn default_to_db(&mut self, db: Option<u32>) {
        self.places.iter_mut().for_each(|(address, _)| address.db = address.db.or(db));
    }

    pub fn is_sampled(&self) -> bool {
        self.options.sample.is_some()
    }

    /// An address that can't be reached is an error. A shard that fails makes its source incomplete.
    pub fn read(
        &self,
        scope: Scope<'_>,
        request: &Request,
        shows_progress: bool,
        prepare: impl pipeline::Prepare,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<Source>> {
        let jobs = self.open(request)?;
        let holdings = holdings(&jobs)?;
        let databases = jobs.iter().flat_map(|job| &job.opened).flat_map(|opened| &opened.databases);
        let keys: u64 = databases.map(|database| database.keys).sum();
        let share = self.options.sample.map_or(1.0, |size| size.get() as f64 / keys as f64);
        let wanted = match &request.wanted {
            // Beyond a half, the exact answer costs little more.
            Wanted::All | Wanted::Matching(_) if share <= 0.5 => Wanted::Sample(share),
            other => other.clone(),
        };
        let progress = Progress::of_keys(
            shows_progress,
            match wanted {
                Wanted::All => Some(keys),
                Wanted::Sample(_) => self.options.sample.map(u64::from),
                _ => None,
            },
        );
        let plan = Plan { wanted, probes: request.probes, pace: self.options.connect.pace(), nodes: jobs.len() };
        let labels: Vec<_> = jobs.iter().map(|job| (job.place, job.label.clone())).collect();
        let read = |job: Job<'_>, sink: &mut Sink<Reading>| {
            sink.source = job.address.to_string().into();
            sink.sampler = self.samplers.as_ref().map(|make| make(plan.nodes));
            Ok(match job.opened {
                Err(error) => Reading::failed(error),
                Ok(opened) if self.options.snapshot => opened.snapshot(job.address.db, sink, &progress),
                Ok(opened) => opened.scan(&plan, scope, request.lengths == Lengths::All, sink, &progress),
            })
        };
        let mut readings =
            labels.into_iter().zip(pipeline::run_at_once(jobs, &self.interrupt, read, prepare, consume)?).peekable();
        let sources = self.places.iter().enumerate().map(|(place, (address, _))| {
            let own = std::iter::from_fn(|| readings.next_if(|((index, _), _)| *index == place));
            let source = shard::merge(address, own.map(|((_, label), reading)| (label, reading)).collect())?;
            let own = holdings.iter().filter(|place| place.name == source.name);
            Ok(Source { holdings: own.flat_map(|place| place.holdings.clone()).collect(), ..source })
        });
        sources.collect()
    }

    fn open(&self, request: &Request) -> Result<Vec<Job<'_>>> {
        let mut shards: Vec<(usize, Shard)> = Vec::new();
        let mut gaps = Vec::new();
        for (place, (address, dialer)) in self.places.iter().enumerate() {
            let fixed = self.fixed_topology.get().filter(|_| self.only().is_some()).cloned();
            let topology =
                fixed.map_or_else(|| Topology::discover(dialer, address), Ok).with_context(|| address.to_string())?;
            let lost = topology.gap().map(|gap| Err(Error::Changed(gap)));
            gaps.extend(lost.map(|opened| Job { place, label: String::new(), opened, address }));
            shards.extend(topology.shards.into_iter().map(|shard| (place, shard)));
        }
        if let Wanted::Named(name) = &request.wanted {
            shards.retain(|(_, shard)| shard.holds(name));
        }
        let mut jobs = at_once(&shards, |(place, shard)| {
            let (address, dialer) = &self.places[*place];
            let label = if shard.slots.is_some() { format!("shard {}: ", shard.primary) } else { String::new() };
            Job { place: *place, label, opened: self.open_shard(address, dialer, shard, request.probes), address }
        });
        jobs.extend(gaps);
        jobs.sort_by_key(|job| job.place);
        // No server forks unless all may.
        for job in jobs.iter().filter(|_| self.options.snapshot && !self.options.ignore_headroom) {
            let checked = job.opened.iter().try_for_each(|opened| keyward_client::check_headroom(&opened.node.info));
            checked.map_err(|error| anyhow::anyhow!("{}: {}{error}", job.address, job.label))?;
        }
        Ok(jobs)
    }

    fn open_shard(&self, address: &Address, dialer: &Dialer, shard: &Shard, probes: Probes) -> Result<Opened, Error> {
        let mut node = Node::open_to_scan(dialer, shard, self.options.replica, probes)?;
        let resharding = Resharding::watch(&mut node)?;
        let databases = node.databases(address.db)?;
        Ok(Opened { node, databases, resharding })
    }
}
