//! Presets: the keys, channels and commands of well-known libraries, as files built into the binary.
//!
//! A file starts with the settings of [`Preset`]. Its `[kinds]` and `[keys]` follow, as in a schema, with `<prefix>`
//! where the library's prefix goes. `docs/presets.md` shows how to add one.

use std::sync::{Arc, LazyLock, OnceLock};

use serde::Deserialize;

use crate::Kind;

macro_rules! files {
    ($($name:literal,)*) => { [$(($name, include_str!(concat!("../presets/", $name, ".toml")))),*] };
}

/// Every preset, in alphabetical order.
pub static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let files = files![
        "asynq",
        "bullmq",
        "celery",
        "django",
        "express-session",
        "horizon",
        "laravel",
        "laravel-cache",
        "redisson",
        "rq",
        "sa-token",
        "shiro",
        "sidekiq",
        "spring-cache",
        "spring-session",
    ];
    files.into_iter().map(|(name, file)| Preset::read(name, file)).collect()
});

/// What keyward knows of one library, apart from its families, which are read only when a schema uses it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// The name that `use` takes, which is the file's.
    #[serde(skip)]
    pub name: &'static str,
    /// The prefix that the library has when none is set.
    pub default_prefix: String,
    /// What the library puts between a prefix and the rest of a name.
    pub joiner: String,
    /// Sets of families by which inference recognises the library: every family of one set must have a key of the
    /// right type. A prefix other than the default is looked for with the first family of each set.
    pub signatures: Vec<Vec<String>>,
    /// More such sets, of names so plain that they count only under a prefix that ends with the default one.
    pub weak_signatures: Vec<Vec<String>>,
    /// Texts of which every signature holds one. Looking for them is far cheaper than loading the families.
    pub telltales: Vec<String>,
    /// The option that lists names which only the application knows, such as Celery's queues.
    pub list: Option<ListOption>,
    /// Globs of the channels that the library uses. `<prefix>` is the prefix, and `<db>` each default database's
    /// number. `<name>` and `<tagged>` are as in `object_keys`.
    pub channels: Vec<String>,
    /// Commands that the library always needs, beyond those that every owner has for its families' types.
    pub commands: Vec<String>,
    /// Whether it sends EVALSHA_RO. That can't be among `commands`, because Redis 6.2 refuses the name.
    pub read_only_scripts: bool,
    /// Rights that only some features need, and that show other teams' keys. The schema has to grant them itself.
    pub withheld: Vec<Withheld>,
    /// The parameter that holds the name of one of the application's own keys, as in Redisson's `{name}:config`.
    /// Families that have it would match every team's keys, so an ACL has `object_keys` in their place.
    pub object_parameter: Option<String>,
    /// Globs of the keys beside each of the owner's own keys. `<name>` is that key, and `<tagged>` is the same in
    /// braces, unless it holds one already.
    pub object_keys: Vec<String>,
    /// The file from its first table on.
    #[serde(skip)]
    tables: &'static str,
    /// Its `[kinds]`, which take long to compile and don't depend on the options.
    #[serde(skip)]
    pub(crate) kinds: OnceLock<Vec<Arc<Kind>>>,
}

/// An option of `use` that gives the values of one of the preset's kinds.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListOption {
    /// The option's name.
    pub option: String,
    /// The kind's name. With no values at all, the preset's own kind of that name stands in.
    pub kind: String,
    /// Values that the kind always has.
    #[serde(default)]
    pub defaults: Vec<String>,
    /// A family whose last parameter shows inference more values.
    pub learned_from: Option<String>,
}

/// Rights that a feature of a library needs, and that its owner does not get by default.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    /// Commands, as an ACL names them, of which the library needs one. Its current release needs the first.
    #[serde(default)]
    pub commands: Vec<String>,
    /// Globs of channels.
    #[serde(default)]
    pub channels: Vec<String>,
    /// The feature, in the library's own words.
    pub needed_for: String,
}

/// One item of a schema's `use`.
#[derive(Clone, Debug)]
pub struct PresetUse {
    /// The preset that it names.
    pub preset: &'static Preset,
    /// What stands before the names of its families: `bullmq`, and for a further use `bullmq.jobs`.
    pub name: String,
    /// What stands before its keys: the prefix and the preset's joiner, or nothing.
    pub key_prefix: String,
    /// The owner that it names.
    pub owner: Option<String>,
    /// The values of the preset's [`ListOption`], defaults included.
    pub listed: Vec<String>,
    /// Indexes into `Schema::families`. A family that an earlier use has too is shared with it, not declared again.
    pub families: Vec<usize>,
    /// Those of its families that hold jobs which will not run again.
    pub finished_jobs: Vec<FinishedJobs>,
}

/// A family that holds finished jobs, which the library keeps only so that they can be looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FinishedJobs {
    /// An index into `Schema::families`.
    pub family: usize,
    /// Where its keys hold only ids: the family of the jobs themselves, whose last parameter is the id. That family
    /// also holds jobs that have yet to run, so only the listed ones are finished.
    pub ids_of: Option<usize>,
    /// The library's own setting that limits how many are kept, or for how long.
    pub limited_by: String,
}

impl Preset {
    fn read(name: &'static str, file: &'static str) -> Self {
        let (settings, tables) = file.split_at(file.find("\n[").unwrap_or(file.len()));
        let settings = toml::from_str(settings).unwrap_or_else(|error| panic!("preset {name} is invalid: {error}"));
        Self { name, tables, ..settings }
    }

    /// What stands before the library's keys when its setting is `prefix`, which may already end with the joiner.
    pub(crate) fn key_prefix(&self, prefix: &str) -> String {
        match prefix.strip_suffix(&self.joiner).unwrap_or(prefix) {
            "" => String::new(),
            prefix => [prefix, &self.joiner].concat(),
        }
    }

    /// Its `[kinds]` and `[keys]`, with the prefix filled in.
    pub(crate) fn tables(&self, key_prefix: &str) -> String {
        // As hex, any prefix is safe inside both a TOML string and a pattern.
        let hex: String = key_prefix.bytes().map(|byte| format!("{byte:02x}")).collect();
        self.tables.replace("<prefix>", &format!("{{0x{hex}}}"))
    }
}
