//! Where keys come from. Every command that reads keys takes every kind of source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use keyward_audit::{Audit, Auditor, Batch, Commands, Estimator, Options, report};
use keyward_client::{Dialer, Probes, Topology};
use keyward_core::{Address, Interrupt};
use keyward_s3::Location;
use keyward_schema::Scope;

use crate::dump::{Dump, DumpValues};
use crate::pipeline::{self, Prepare, Samplers, Sink};
use crate::server::Servers;
use crate::{Progress, Request, SchemaChoice, ServerOptions, bucket, copies, folder, slots};

/// How sources are opened and read.
#[derive(Clone, Default)]
pub struct SourceOptions {
    /// The env that the keys belong to. With no source, its `url` is read.
    pub env: Option<String>,
    /// What a suggested command needs to use the same schema, such as `--schema` and a path.
    pub schema_flags: Vec<String>,
    /// The options that apply only to running servers.
    pub servers: ServerOptions,
    /// Stops the reading. What was read until then is reported as incomplete.
    pub interrupt: Interrupt,
    /// Draw a progress bar on standard error, if that is a terminal.
    pub shows_progress: bool,
}

/// The sources, with the schema and env that apply to them.
pub struct Sources {
    schema: SchemaChoice,
    dumps: Vec<Dump>,
    servers: Servers,
    commands: Commands,
    options: SourceOptions,
    /// The dumps and folders that were named.
    paths: Vec<PathBuf>,
    files: Vec<PathBuf>,
    samplers: Option<Samplers>,
}

impl Sources {
    /// Finds the dumps and prepares the connections. Each name is a dump, a folder, `-` or an address.
    ///
    /// It succeeds with no source at all; reading then fails.
    pub fn open(names: &[OsString], mut schema: SchemaChoice, options: SourceOptions) -> Result<Self> {
        let mut commands = Commands { options: options.schema_flags.clone(), ..Commands::default() };
        let (mut paths, mut files) = (Vec::new(), Vec::new());
        if let Some(name) = &options.env {
            schema.choose_env(name)?;
            commands.options.extend(["--env".into(), name.clone()]);
        }
        let (mut dumps, mut addresses) = (Vec::new(), Vec::<Address>::new());
        for source in names {
            let text = source.to_string_lossy();
            if Address::is_meant(&text) && !Location::is_meant(&text) {
                addresses.push(text.parse()?);
                continue;
            }
            commands.sources.push(text.into());
            if source == "-" {
                dumps.push(Dump::default());
                continue;
            }
            let found = dumps_at(Path::new(source), &options.interrupt)?;
            paths.push(source.into());
            files.extend(found.iter().flat_map(Dump::files));
            dumps.extend(found);
        }
        let dumps = copies::newest_of_each_server(dumps);
        if dumps.iter().filter(|dump| dump.path.is_none()).count() > 1 {
            bail!("standard input can be read only once");
        }
        if names.is_empty() {
            addresses.extend(schema.scope().env.and_then(|env| env.url.clone()));
        } else if options.env.is_none() {
            schema.choose_env_at(&addresses)?;
        }
        let ServerOptions { sample, snapshot, replica, connect, .. } = &options.servers;
        if sample.is_some() && !dumps.is_empty() {
            bail!("--sample is for servers; a dump has to be read whole anyway");
        }
        commands.sources.extend(addresses.iter().map(Address::to_string));
        let flags = [(replica, "--replica"), (snapshot, "--snapshot")].into_iter().filter(|(is_set, _)| **is_set);
        commands.sources.extend(flags.map(|(_, flag)| flag.into()));
        commands.options.extend(connect.words(&addresses));
        if let ([address], []) = (&addresses[..], &dumps[..]) {
            commands.address = Some(address.to_string());
        }
        let servers = Servers::new(&options.servers, addresses, &options.interrupt)?;
        Ok(Self { schema, dumps, servers, commands, options, paths, files, samplers: None })
    }

    /// For a server that several envs share: its keys are judged as no one env's.
    pub(crate) fn with_no_env(mut self) -> Self {
        if let Some(flag) = self.commands.options.iter().position(|word| word == "--env") {
            self.commands.options.drain(flag..flag + 2);
        }
        Self { schema: self.schema.with_no_env(), ..self }
    }

    /// Looks through the folders again, for a later audit. The schema and the passwords stay as they were read.
    pub fn find_dumps_again(&mut self) -> Result<()> {
        let dumps =
            self.paths.iter().map(|path| dumps_at(path, &self.options.interrupt)).collect::<Result<Vec<_>>>()?;
        self.dumps = copies::newest_of_each_server(dumps.into_iter().flatten().collect());
        Ok(())
    }

    /// Every dump that was found on opening, even one that is left out as an older copy.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &SourceOptions {
        &self.options
    }

    /// The schema and env that keys are checked against.
    pub fn scope(&self) -> Scope<'_> {
        self.schema.scope()
    }

    /// Whether there is no dump and no server to read.
    pub fn is_empty(&self) -> bool {
        self.dumps.is_empty() && self.servers.is_empty()
    }

    /// `None` unless the one source is an address.
    pub fn only_server(&self) -> Option<(&Address, &Dialer)> {
        self.servers.only().filter(|_| self.dumps.is_empty())
    }

    /// From now on, the [only server](Self::only_server) is read at these shards. So a change scans the very servers
    /// that it will write to, and need not look for them again. The first call holds.
    pub fn keep_to_shards(&self, topology: &Topology) {
        self.servers.fixed_topology.get_or_init(|| topology.clone());
    }

    /// How the commands that a report suggests reach the same keys.
    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// An address that names no database covers them all, which is too much for an env that lives in one.
    pub fn keep_to_env_db(&mut self) {
        self.servers.default_to_db(self.schema.scope().env.and_then(|env| env.url.as_ref()?.db));
    }

    /// Counts only those databases of the dumps that `later` were read from, so that the two can be compared.
    pub fn keep_to_dbs_of(&mut self, later: &[report::Source]) -> Result<()> {
        let dbs = crate::databases::read_from(later)?;
        self.dumps.iter_mut().for_each(|dump| dump.only_dbs.clone_from(&dbs));
        Ok(())
    }

    /// Has a sampler see the keys of each dump or shard, and the values that it wants of a dump or snapshot. An audit
    /// then also asks servers for encodings and idle times. Each sampler is dropped before the reading returns.
    pub fn sample_with(&mut self, samplers: Samplers) {
        self.servers.samplers = Some(samplers.clone());
        self.samplers = Some(samplers);
    }

    /// Whether any source is an address.
    pub fn has_servers(&self) -> bool {
        !self.servers.is_empty()
    }

    /// Whether servers are to be sampled, and not read whole.
    pub fn is_sampled(&self) -> bool {
        self.servers.is_sampled()
    }

    /// False if any source is a pipe.
    pub fn can_be_read_twice(&self) -> bool {
        self.dumps.iter().all(|dump| dump.size().is_some())
    }

    /// Hands every key to `consume`, on this thread. A source that could be read only in part has a `failure`.
    pub fn read(
        &self,
        request: &Request,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<report::Source>> {
        let mut classifier = self.scope().classifier();
        self.read_with(request, move |batch: &mut Batch| batch.match_names(&mut classifier), consume)
    }

    /// Whether two dumps may hold the same key.
    pub fn has_several_dumps(&self) -> bool {
        self.dumps.len() > 1
    }

    /// Hands each dump to `visit` in turn, with whether there are others. Gives the notes on how they were chosen,
    /// and on how much of a Cluster they cover.
    pub fn read_values(&self, mut visit: impl FnMut(&mut DumpValues<'_>, bool) -> Result<()>) -> Result<Vec<String>> {
        self.dumps.iter().try_for_each(|dump| dump.prepare(&self.options.interrupt))?;
        let progress = Progress::of_bytes(self.options.shows_progress, self.dumps.iter().map(Dump::size).sum());
        let (mut notes, mut of_clusters) = (Vec::new(), Vec::new());
        for dump in &self.dumps {
            dump.read_values(&progress, |values| {
                visit(values, self.has_several_dumps())?;
                of_clusters.extend(Some(values.info()).filter(|info| info.cluster).cloned());
                Ok(())
            })?;
            notes.extend(dump.notes.iter().map(|note| format!("{}: {note}.", dump.name())));
        }
        if !of_clusters.is_empty() {
            notes.push(format!("Of the backup, {}.", slots::coverage_note(&Vec::from_iter(&of_clusters))));
        }
        Ok(notes)
    }

    fn read_with(
        &self,
        request: &Request,
        prepare: impl Prepare,
        mut consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<report::Source>> {
        if self.is_empty() {
            if let Some(env) = self.scope().env {
                bail!("env {} has no url; name a source", env.name);
            }
            bail!(
                "name a source: a dump, a folder of dumps, - for standard input, or an address such as redis://localhost"
            );
        }
        let mut sources = Vec::new();
        if !self.dumps.is_empty() {
            sources = self.read_dumps(prepare.clone(), &mut consume)?;
        }
        if !self.servers.is_empty() {
            let dumps = sources.len() as u32;
            let consume = |batch: &mut Batch| {
                batch.shard += dumps;
                consume(batch)
            };
            sources.extend(self.servers.read(self.scope(), request, self.options.shows_progress, prepare, consume)?);
        }
        Ok(sources)
    }

    fn read_dumps(
        &self,
        prepare: impl Prepare,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<report::Source>> {
        // One at a time, since each replay of an AOF holds a whole keyspace in memory.
        self.dumps.iter().try_for_each(|dump| dump.prepare(&self.options.interrupt))?;
        let progress = Progress::of_bytes(self.options.shows_progress, self.dumps.iter().map(Dump::size).sum());
        let read = |dump: &Dump, sink: &mut Sink<'_, _>| {
            sink.sampler = self.samplers.as_ref().map(|make| make(self.dumps.len()));
            dump.read(self.dumps.len() > 1, sink, &progress)
        };
        let spare_cores = pipeline::spare_cores(self.dumps.len());
        let mut dumps = pipeline::run(&self.dumps, spare_cores, &self.options.interrupt, read, prepare, consume)?;
        copies::check(&self.dumps, &mut dumps)?;
        if let Some(first) = dumps.iter().position(|dump| dump.source.slots.is_some()) {
            let of_clusters = dumps.iter().filter(|dump| dump.source.slots.is_some()).map(|dump| &dump.info);
            let note = slots::coverage_note(&Vec::from_iter(of_clusters));
            dumps[first].source.notes.push(note);
        }
        Ok(dumps.into_iter().map(|dump| dump.source).collect())
    }

    /// Reads every source and audits their keys together.
    pub fn audit(&self, options: Options) -> Result<Audit> {
        let mut auditor = Auditor::new(self.scope(), Options { commands: self.commands.clone(), ..options });
        let mut estimator = self.is_sampled().then(Estimator::default);
        let mut classifier = auditor.classifier();
        let classify = move |batch: &mut Batch| classifier.classify(batch);
        let probes = if self.samplers.is_some() { Probes::ALL } else { Probes::AUDIT };
        let sources = self.read_with(&Request { probes, ..Request::AUDIT }, classify, |batch| {
            estimator.iter_mut().for_each(|estimator| estimator.add(batch));
            auditor.add(batch);
            Ok(())
        })?;
        let mut audit = auditor.finish(sources);
        estimator.into_iter().for_each(|estimator| estimator.scale(&mut audit, self.scope()));
        Ok(audit)
    }
}

/// The dumps at a path or an `s3://` location.
pub(crate) fn dumps_at(path: &Path, interrupt: &Interrupt) -> Result<Vec<Dump>> {
    match path.to_str().filter(|text| Location::is_meant(text)) {
        Some(location) => bucket::dumps_at(location, interrupt),
        None => folder::dumps_at(path),
    }
}
