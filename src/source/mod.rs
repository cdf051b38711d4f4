//! Where keys come from. Every command that reads keys takes every kind of source.

mod connect;
mod copies;
mod dump;
mod folder;
mod name_sample;
mod pipeline;
mod progress;
mod server;
mod shard;
mod slots;
mod unpack;
pub mod watching;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use keyward_audit::{Auditor, Batch, Commands, Estimator, Options, Outcome, Scope, report};
use keyward_live::{Dialer, Probes, Wanted};
use keyward_schema::Address;

use crate::schema::{SchemaArgs, Setting};
use dump::Dump;
use pipeline::{Prepare, Sink};
pub use progress::Progress;
use server::{ServerArgs, Servers};

#[derive(clap::Args, Clone)]
pub struct SourceArgs {
    /// A dump (plain, gzip or zstd; - for standard input), a folder of dumps, or an address: redis://, rediss://,
    /// valkey://, valkeys://, redis+sentinel:// or unix://
    #[arg(value_name = "SOURCE")]
    pub sources: Vec<OsString>,
    #[command(flatten)]
    pub schema: SchemaArgs,
    /// Use no schema, even if there is a keyward.toml
    #[arg(long, conflicts_with_all = ["schema", "env"])]
    pub no_schema: bool,
    /// The env that the keys belong to. With no SOURCE, read its url
    #[arg(long, value_name = "NAME")]
    pub env: Option<String>,
    #[command(flatten)]
    pub servers: ServerArgs,
}

/// What a command needs of a server. A dump gives every key and all that it knows of each, whatever is asked.
pub struct Request {
    pub wanted: Wanted,
    pub probes: Probes,
    pub lengths: Lengths,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lengths {
    NearLimits,
    All,
}

impl Request {
    pub const AUDIT: Self = Self { wanted: Wanted::All, probes: Probes::AUDIT, lengths: Lengths::NearLimits };
}

/// The sources, with the schema and env that apply to them.
pub struct Sources {
    setting: Setting,
    dumps: Vec<Dump>,
    servers: Servers,
    commands: Commands,
}

impl SourceArgs {
    /// Succeeds with no source at all; reading then fails.
    pub fn open(&self) -> Result<Sources> {
        let mut setting = if self.no_schema { Setting::default() } else { self.schema.load()? };
        let mut commands = Commands::default();
        commands.options.extend(self.no_schema.then(|| "--no-schema".into()));
        commands
            .options
            .extend(self.schema.schema.iter().flat_map(|path| ["--schema".into(), path.display().to_string()]));
        if let Some(name) = &self.env {
            setting.choose_env(name)?;
            commands.options.extend(["--env".into(), name.clone()]);
        }
        let (mut dumps, mut addresses) = (Vec::new(), Vec::<Address>::new());
        for source in &self.sources {
            let text = source.to_string_lossy();
            if Address::is_meant(&text) {
                addresses.push(text.parse()?);
                continue;
            }
            commands.sources.push(text.into());
            if source == "-" {
                dumps.push(Dump::default());
                continue;
            }
            let found = Dump::all_at(Path::new(source))?;
            found.iter().filter_map(|dump| dump.path.as_deref()).for_each(crate::output::protect);
            dumps.extend(copies::newest_of_each_server(found));
        }
        if dumps.iter().filter(|dump| dump.path.is_none()).count() > 1 {
            bail!("standard input can be read only once");
        }
        if self.sources.is_empty() {
            addresses.extend(setting.scope().env.and_then(|env| env.url.clone()));
        } else if self.env.is_none() {
            setting.choose_env_at(&addresses)?;
        }
        let ServerArgs { sample, snapshot, replica, connect, .. } = &self.servers;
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
        Ok(Sources { setting, dumps, servers: Servers::new(&self.servers, addresses)?, commands })
    }
}

impl Sources {
    pub fn scope(&self) -> Scope<'_> {
        self.setting.scope()
    }

    pub fn is_empty(&self) -> bool {
        self.dumps.is_empty() && self.servers.is_empty()
    }

    /// `None` unless the one source is an address.
    pub fn only_server(&self) -> Option<(&Address, &Dialer)> {
        self.servers.only().filter(|_| self.dumps.is_empty())
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// An address that names no database covers them all, which is too much for an env that lives in one.
    pub fn keep_to_env_db(&mut self) {
        self.servers.default_to_db(self.setting.scope().env.and_then(|env| env.url.as_ref()?.db));
    }

    pub fn is_sampled(&self) -> bool {
        self.servers.is_sampled()
    }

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
        self.read_with(request, move |batch: &mut Batch| batch.classify(&mut classifier), consume)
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
            sources.extend(self.servers.read(self.scope(), request, prepare, consume)?);
        }
        Ok(sources)
    }

    fn read_dumps(
        &self,
        prepare: impl Prepare,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<report::Source>> {
        let progress = Progress::new(self.dumps.iter().map(Dump::size).sum());
        let read = |dump: &Dump, sink: &mut Sink<'_, _>| dump.read(self.dumps.len() > 1, sink, &progress);
        let mut dumps = pipeline::run(&self.dumps, read, prepare, consume)?;
        copies::check(&self.dumps, &mut dumps)?;
        if let Some(first) = dumps.iter().position(|dump| dump.source.slots.is_some()) {
            let of_clusters = dumps.iter().filter(|dump| dump.source.slots.is_some()).map(|dump| &dump.info);
            let note = slots::coverage_note(&Vec::from_iter(of_clusters));
            dumps[first].source.notes.push(note);
        }
        Ok(dumps.into_iter().map(|dump| dump.source).collect())
    }

    pub fn audit(&self, options: Options) -> Result<Outcome> {
        let mut auditor = Auditor::new(self.scope(), Options { commands: self.commands.clone(), ..options });
        let mut estimator = self.is_sampled().then(Estimator::default);
        let mut sorter = auditor.sorter();
        let sort = move |batch: &mut Batch| sorter.sort(batch);
        let sources = self.read_with(&Request::AUDIT, sort, |batch| {
            estimator.iter_mut().for_each(|estimator| estimator.add(batch));
            auditor.add(batch);
            Ok(())
        })?;
        let mut outcome = auditor.finish(sources);
        estimator.into_iter().for_each(|estimator| estimator.scale(&mut outcome, self.scope()));
        Ok(outcome)
    }
}

/// Tells which of these rules may have missed keys, because a source lacked some of their facts.
pub fn warn_of_gaps(sources: &[report::Source], rules: &[String]) {
    for gap in sources.iter().flat_map(|source| &source.not_checked).filter(|gap| rules.contains(&gap.rule)) {
        crate::tell(keyward_schema::Level::Warning, &format!("not checked: {} ({})", gap.rule, gap.reason));
    }
}

/// For results that have no way to say that they are partial.
pub fn require_whole(sources: &[report::Source], consequence: &str) -> Result<()> {
    match sources.iter().find_map(|source| Some((&source.name, source.failure.as_ref()?))) {
        Some((name, cause)) => bail!("{consequence}: {name}: {cause}"),
        None => Ok(()),
    }
}
