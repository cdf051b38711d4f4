//! Finds and loads the schema, and picks the env.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use keyward_audit::{Scope, rules};
use keyward_schema::{Address, FILE_NAME, Loaded, Schema, nearest, units};

#[derive(clap::Args, Clone, Default)]
pub struct SchemaArgs {
    /// The schema [default: keyward.toml in this folder or above it]
    #[arg(short, long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
}

/// A schema if there is one, and the env that is being looked at.
#[derive(Default)]
pub struct Setting {
    schema: Schema,
    env: Option<String>,
}

impl SchemaArgs {
    pub fn path(&self) -> Option<PathBuf> {
        self.schema.clone().or_else(|| {
            let here = std::env::current_dir().ok()?;
            let found = keyward_schema::find(&here)?;
            let levels_up = here.ancestors().position(|folder| Some(folder) == found.parent())?;
            Some(std::iter::repeat_n("..", levels_up).chain([FILE_NAME]).collect())
        })
    }

    /// For commands that make no sense without one.
    pub fn required_path(&self) -> Result<PathBuf> {
        self.path().with_context(|| {
            format!("there is no {FILE_NAME} in this folder or above it; name one with --schema, or start one with `keyward infer`")
        })
    }

    pub fn load(&self) -> Result<Setting> {
        Ok(Setting { schema: self.path().map(|path| load_valid(&path)).transpose()?.unwrap_or_default(), env: None })
    }
}

/// Mistakes and all.
pub fn load(path: &Path) -> Result<Loaded> {
    let loaded = keyward_schema::load(path, &[rules::names(), vec![keyward_codegen::HAND_WRITTEN_KEY]].concat());
    if loaded.schema.files.is_empty() {
        bail!("{}", loaded.diagnostics[0].message);
    }
    loaded.schema.files.iter().for_each(|file| crate::output::protect(&file.path));
    Ok(loaded)
}

/// Shows the errors, if there are any, and then fails.
pub fn load_valid(path: &Path) -> Result<Schema> {
    let loaded = load(path)?;
    for error in loaded.errors() {
        writeln!(anstream::stderr(), "{}\n", error.render(&loaded.schema.files))?;
    }
    match loaded.errors().count() {
        0 => Ok(loaded.schema),
        errors => bail!("{} has {}", path.display(), units::counted(errors as u64, "error")),
    }
}

impl Setting {
    pub fn scope(&self) -> Scope<'_> {
        let env = self.env.as_deref().and_then(|name| self.schema.env(name));
        Scope { schema: &self.schema, is_declared: !self.schema.files.is_empty(), env }
    }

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
