//! Which server and env a change is for.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use keyward_client::Dialer;
use keyward_core::Address;
use keyward_schema::{Env, Scope};
use keyward_source::{SchemaChoice, SourceOptions, Sources};

use crate::{Instance, Limits};

/// The one server or Cluster that a change is for, checked against the schema's envs.
pub struct Target {
    pub(super) sources: Sources,
}

impl Target {
    /// Takes what [`Sources::open`] takes, and refuses whatever is not every key of one running server.
    pub fn open(names: &[OsString], schema: SchemaChoice, options: SourceOptions) -> Result<Self> {
        let servers = &options.servers;
        if servers.replica || servers.sample.is_some() || servers.snapshot {
            bail!("a change must see every key as its primary has it now: drop --replica, --sample and --snapshot");
        }
        if names.iter().any(|source| !Address::is_meant(&source.to_string_lossy())) {
            bail!("a dump can't be changed; give the address of a running server, such as redis://localhost");
        }
        let mut sources = Sources::open(names, schema, options)?;
        sources.keep_to_env_db();
        let (address, _) = sources.only_server().context("give one address, or --env with an env that has a url")?;
        check_env(sources.scope(), address)?;
        Ok(Self { sources })
    }

    /// Opens the backups of a restore, whose keys belong to this server's env. `schema` is the one that it was given.
    pub fn open_backups(&self, names: &[OsString], schema: SchemaChoice) -> Result<Sources> {
        let env = self.sources.scope().env.map(|env| env.name.clone());
        let backups = Sources::open(names, schema, SourceOptions { env, ..self.sources.options().clone() })?;
        if backups.is_empty() || backups.has_servers() {
            bail!("a backup is a dump, a folder of dumps, or - for standard input; the server follows --into");
        }
        Ok(backups)
    }

    fn server(&self) -> (&Address, &Dialer) {
        self.sources.only_server().expect("it was checked on opening")
    }

    pub(super) fn address(&self) -> &Address {
        self.server().0
    }

    /// The name of its env, if that is protected.
    pub(super) fn protected_env(&self) -> Option<&str> {
        self.sources.scope().env.filter(|env| env.protected).map(|env| &*env.name)
    }

    pub(super) fn connect(&self, limits: Limits) -> Result<Instance> {
        let (sources, (address, dialer)) = (&self.sources, self.server());
        let pace = sources.options().servers.connect.pace();
        let instance = Instance::open(address, dialer, pace, limits).with_context(|| address.to_string())?;
        // An env's url names one node, and any other node of its Cluster reaches the same keys.
        if let Some(env) = sources.scope().env {
            check_not_anothers(sources.scope(), env, &instance.all_endpoints())?;
        }
        sources.keep_to_shards(instance.topology());
        Ok(instance)
    }
}

fn check_env(scope: Scope<'_>, address: &Address) -> Result<()> {
    let envs = &scope.schema.envs;
    let Some(env) = scope.env else {
        if envs.iter().any(|env| env.protected || !env.prefix.is_empty()) {
            let names: Vec<_> = envs.iter().map(|env| &*env.name).collect();
            bail!("no env has this url, so say which it is with --env: {}", names.join(", "));
        }
        return Ok(());
    };
    check_not_anothers(scope, env, address)
}

/// `--env test` must not be a way around the protection of the env whose keys are at this address.
pub fn check_not_anothers(scope: Scope<'_>, env: &Env, address: &Address) -> Result<()> {
    let is_there = |env: &Env| env.url.as_ref().is_some_and(|url| url.is_same_place(address));
    let mut others = scope.schema.envs_at(address).filter(|other| other.name != env.name);
    match others.find(|other| other.prefix == env.prefix || (env.url.is_some() && !is_there(env))) {
        Some(other) => bail!("{address} holds the keys of env {}, and the change is for env {}", other.name, env.name),
        None => Ok(()),
    }
}
