//! The schema and the env that apply to some sources.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use keyward_core::{Address, nearest};
use keyward_schema::{Schema, Scope};

/// A schema if there is one, and the env that is being looked at.
#[derive(Clone, Default)]
pub struct SchemaChoice {
    schema: Arc<Schema>,
    env: Option<String>,
}

impl SchemaChoice {
    /// This schema or none, with no env chosen yet.
    pub fn new(schema: Option<Schema>) -> Self {
        Self { schema: Arc::new(schema.unwrap_or_default()), env: None }
    }

    /// The schema and env that keys are checked against.
    pub fn scope(&self) -> Scope<'_> {
        let env = self.env.as_deref().and_then(|name| self.schema.env(name));
        Scope { schema: &self.schema, is_declared: !self.schema.files.is_empty(), env }
    }

    /// Chooses the env by its name, which the schema must declare.
    pub fn choose_env(&mut self, name: &str) -> Result<()> {
        if !self.scope().is_declared {
            bail!("--env needs a schema that declares the env");
        }
        if self.schema.env(name).is_none() {
            bail!("unknown env `{name}`: {}", nearest(name, self.schema.envs.iter().map(|env| &*env.name)));
        }
        self.env = Some(name.into());
        Ok(())
    }

    /// The same schema, with no env chosen.
    pub(crate) fn with_no_env(self) -> Self {
        Self { env: None, ..self }
    }

    /// An address equal to an env's `url` is that env. The keys of one report are judged as one env's.
    pub fn choose_env_at(&mut self, addresses: &[Address]) -> Result<()> {
        let envs = addresses.iter().flat_map(|address| self.schema.envs_at(address));
        let names: BTreeSet<&str> = envs.map(|env| &*env.name).collect();
        if names.len() > 1 {
            bail!("this could be env {}; choose one with --env", Vec::from_iter(names).join(" or "));
        }
        let is_all_there = addresses.iter().all(|address| self.schema.envs_at(address).next().is_some());
        self.env = names.first().filter(|_| is_all_there).map(|&name| name.into());
        Ok(())
    }
}
