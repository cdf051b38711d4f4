//! Which server and env a change is for, and whether the user means it.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use keyward_audit::Scope;
use keyward_change::{Instance, Limits};
use keyward_schema::{Address, Env};
use keyward_view::text::safe;

use super::CommonArgs;
use crate::source::Sources;

impl CommonArgs {
    pub fn open(&self) -> Result<Sources> {
        let servers = &self.source.servers;
        if servers.replica || servers.sample.is_some() || servers.snapshot {
            bail!("a change must see every key as its primary has it now: drop --replica, --sample and --snapshot");
        }
        if self.source.sources.iter().any(|source| !Address::is_meant(&source.to_string_lossy())) {
            bail!("a dump can't be changed; give the address of a running server, such as redis://localhost");
        }
        let mut sources = self.source.open()?;
        sources.keep_to_env_db();
        let (address, _) = sources.only_server().context("give one address, or --env with an env that has a url")?;
        check_env(sources.scope(), address)?;
        Ok(sources)
    }

    pub fn connect(&self, sources: &Sources, no_values: bool) -> Result<Instance> {
        let (address, dialer) = sources.only_server().expect("it was checked on opening");
        let pace = self.source.servers.connect.pace();
        let limits = Limits { max_size: self.max_size, allow_eviction: self.allow_eviction, no_values };
        let instance = Instance::open(address, dialer, pace, limits).with_context(|| address.to_string())?;
        // An env's url names one node, and any other node of its Cluster reaches the same keys.
        if let Some(env) = sources.scope().env {
            check_not_anothers(sources.scope(), env, &instance.all_endpoints())?;
        }
        Ok(instance)
    }

    /// `protected` is the name of the env, if it is so.
    pub fn confirm(&self, protected: Option<&str>) -> Result<()> {
        let Some(env) = protected.filter(|_| self.apply) else { return Ok(()) };
        let answer = match &self.confirm {
            Some(answer) => answer.clone(),
            None if io::stdin().is_terminal() => {
                write!(io::stderr(), "Env {} is protected. Type its name to change it: ", safe(env))?;
                io::stdin().lines().next().transpose()?.unwrap_or_default()
            }
            None => bail!("env {env} is protected; add --confirm {env}"),
        };
        if answer.trim() != env {
            bail!("the env is {env}, not `{}`; nothing was changed", answer.trim());
        }
        Ok(())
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
