//! Where keys come from. Every command that reads keys takes every kind of source.

mod dump;
mod folder;
mod pipeline;
mod progress;

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use keyward_audit::{Auditor, Batch, Commands, Options, Outcome, Scope, report};
use keyward_schema::{Address, Classifier};

use crate::schema::{SchemaArgs, Setting};
use dump::Dump;
use progress::Progress;

#[derive(clap::Args, Clone)]
pub struct SourceArgs {
    /// A dump (plain, gzip or zstd; - for standard input) or a folder of dumps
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
}

/// The sources, with the schema and env that apply to them.
pub struct Sources {
    setting: Setting,
    dumps: Vec<Dump>,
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
        let mut dumps = Vec::new();
        for source in &self.sources {
            let text = source.to_string_lossy();
            if Address::is_meant(&text) {
                bail!("{} is a server; get a dump with `redis-cli --rdb dump.rdb`", text.parse::<Address>()?);
            }
            commands.sources.push(text.into());
            dumps.extend(if source == "-" { vec![Dump::StandardInput] } else { folder::dumps_at(Path::new(source))? });
        }
        if dumps.iter().filter(|dump| matches!(dump, Dump::StandardInput)).count() > 1 {
            bail!("standard input can be read only once");
        }
        Ok(Sources { setting, dumps, commands })
    }
}

impl Sources {
    pub fn scope(&self) -> Scope<'_> {
        self.setting.scope()
    }

    pub fn is_empty(&self) -> bool {
        self.dumps.is_empty()
    }

    pub fn can_be_read_twice(&self) -> bool {
        self.dumps.iter().all(|dump| dump.size().is_some())
    }

    /// Hands every key to `consume`, on this thread.
    pub fn read(
        &self,
        classifier: Classifier,
        consume: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<Vec<report::Source>> {
        if self.is_empty() {
            bail!("name a source: a dump, a folder of dumps, or - for standard input");
        }
        let progress = Progress::new(self.dumps.iter().map(Dump::size).sum());
        let read = pipeline::run(&self.dumps, |dump, sink| dump.read(sink, &progress), classifier, consume)?;
        Ok(dump::with_notes_on_copies(read))
    }

    pub fn audit(&self, options: Options) -> Result<Outcome> {
        let mut auditor = Auditor::new(self.scope(), Options { commands: self.commands.clone(), ..options });
        let sources = self.read(auditor.classifier().clone(), |batch| {
            auditor.add(batch);
            Ok(())
        })?;
        Ok(auditor.finish(sources))
    }
}
