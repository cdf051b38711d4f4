//! Finds and loads the schema.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use keyward_audit::rules;
use keyward_core::units;
use keyward_schema::{FILE_NAME, Loaded, Schema, Scope};
use keyward_source::SchemaChoice;

#[derive(clap::Args, Clone, Default)]
pub struct SchemaArgs {
    /// The schema [default: keyward.toml in this folder or above it]
    #[arg(short, long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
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

    pub fn load(&self) -> Result<SchemaChoice> {
        Ok(SchemaChoice::new(self.path().map(|path| load_valid(&path)).transpose()?))
    }
}

/// The name and summary of each rule that `[rules]` may set.
pub fn rule_summaries() -> Vec<(&'static str, &'static str)> {
    let of_lint = keyward_code::lint::RULES.iter().filter(|rule| rules::find(rule.name).is_none());
    let of_lint = of_lint.map(|rule| (rule.name, rule.summary));
    rules::ALL.iter().map(|rule| (rule.name, rule.summary)).chain(of_lint).collect()
}

/// The names that `[rules]` may set.
pub fn rule_names() -> Vec<&'static str> {
    rule_summaries().into_iter().map(|(name, _)| name).collect()
}

/// Mistakes and all.
pub fn load(path: &Path) -> Result<Loaded> {
    let loaded = keyward_schema::load(path, &rule_names());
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

/// The schema in use, if there is one, with the families of `addition` beside its own.
pub fn with_addition(scope: Scope<'_>, addition: &str) -> Result<Schema> {
    let loaded = match scope.schema.files.first().filter(|_| scope.is_declared) {
        Some(root) => keyward_schema::load_with_addition(Path::new(&root.path), addition, &rule_names()),
        None => keyward_schema::load_text(Path::new(FILE_NAME), addition, &[]),
    };
    if let Some(error) = loaded.errors().next() {
        bail!("the families of the code can't stand beside those of the schema: {}", error.message);
    }
    Ok(loaded.schema)
}
