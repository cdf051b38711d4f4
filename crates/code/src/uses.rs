//! What the analysis finds: each place where a key reaches Redis.

use std::path::Path;
use std::sync::Arc;

use keyward_schema::{Access, Role};

pub use crate::redis::Effect;
use crate::template::Template;

/// All that was found in a project.
#[derive(Debug, Default)]
pub struct Analysis {
    /// In order of path and line.
    pub uses: Vec<Use>,
    /// The Redis calls whose key has no known fixed text.
    pub unresolved: Vec<Unresolved>,
    /// The calls of KEYS, FLUSHDB, FLUSHALL and SELECT. Their patterns are empty.
    pub keyless: Vec<Use>,
    /// How many source files were read.
    pub files: u64,
    /// How many were left out because a tool wrote them.
    pub generated: u64,
    /// The files of which a syntax error or very deep nesting hid a part.
    pub partly_read: Vec<String>,
    /// What could not be read at all.
    pub failures: Vec<String>,
    /// Whether only single files were given, so that what is missing from them may be elsewhere.
    pub is_excerpt: bool,
    /// The paths that were asked for, where the rest of their project was read too. Empty otherwise.
    pub(crate) asked_for: Vec<String>,
}

impl Analysis {
    /// Whether a file is among those that were asked for.
    pub(crate) fn is_asked_for(&self, path: &str) -> bool {
        self.asked_for.is_empty() || self.asked_for.iter().any(|asked| Path::new(path).starts_with(asked))
    }

    /// How many calls outside tests may write keys whose names could not be worked out.
    pub fn unresolved_writes(&self) -> u64 {
        self.unresolved.iter().filter(|call| call.effect.may_create() && !call.is_test).count() as u64
    }

    /// The same, less what is outside the paths that were asked for.
    pub fn narrowed(mut self) -> Self {
        let (mut uses, mut unresolved) = (std::mem::take(&mut self.uses), std::mem::take(&mut self.unresolved));
        uses.retain(|usage| self.is_asked_for(&usage.place.path));
        unresolved.retain(|call| self.is_asked_for(&call.place.path));
        Self { uses, unresolved, ..self }
    }
}

/// One place where a key reaches Redis.
#[derive(Clone, Debug)]
pub struct Use {
    /// The whole key as Redis sees it.
    pub pattern: Template,
    /// How many bytes at the start of the pattern's shape the client adds.
    pub prefix_length: usize,
    /// What TYPE would answer.
    pub value_type: Option<String>,
    /// What the command does to the key.
    pub effect: Effect,
    /// The TTL that this very command gives.
    pub ttl: Ttl,
    /// The role that the library or annotation implies.
    pub role: Option<Role>,
    /// The method of the Redis client, as it is written.
    pub command: String,
    /// The application's own call, which may be of a wrapper.
    pub place: Place,
    /// The argument there that holds the key.
    pub key: Region,
    /// The constant that holds the key's text.
    pub constant: Option<Constant>,
    /// Whether the key comes from a builder that keyward generated.
    pub is_built: bool,
    /// Whether an annotation or a script makes the key, where no builder can be called.
    pub is_declarative: bool,
    /// Whether it is in a test.
    pub is_test: bool,
    /// The language, as `keyward generate` calls it.
    pub language: &'static str,
    /// Uses with the same number are made by one function.
    pub function: usize,
    /// The lines around it that hold a `keyward:` comment.
    pub directives: Vec<String>,
}

impl Use {
    /// Its effect in the four words of a report.
    pub fn access(&self) -> Access {
        match self.effect {
            Effect::Change | Effect::Create | Effect::Set | Effect::Unknown => Access::Write,
            Effect::Delete | Effect::FlushDb | Effect::FlushAll => Access::Delete,
            Effect::Expire => Access::Expire,
            Effect::Read | Effect::List | Effect::Select => Access::Read,
        }
    }
}

/// The TTL that a command gives.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Ttl {
    /// It gives none.
    None,
    /// One that is worked out at run time.
    Computed,
    /// A constant, or a setting's default.
    Seconds {
        /// The least that it may be.
        seconds: f64,
        /// How much may be added at random.
        jitter: f64,
    },
}

/// A named constant in the code.
#[derive(Clone, Debug)]
pub struct Constant {
    /// As it is written.
    pub name: String,
    /// The first line of its comment.
    pub comment: Option<String>,
}

/// A Redis call whose key could not be worked out.
#[derive(Clone, Debug)]
pub struct Unresolved {
    /// The outermost call to which the key was followed.
    pub place: Place,
    /// Where the key comes from, in a sentence.
    pub why: String,
    /// What it does to the key.
    pub effect: Effect,
    /// Whether it is in a test.
    pub is_test: bool,
}

/// A stretch of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// With `/` between folders.
    pub path: Arc<str>,
    /// Where in that file.
    pub region: Region,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.path, self.region.line)
    }
}

/// Lines and columns count from 1, and columns count characters. The end is just past the last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Region {
    /// The line of the start.
    pub line: usize,
    /// The column of the start.
    pub column: usize,
    /// The line of the end.
    pub end_line: usize,
    /// The column of the end.
    pub end_column: usize,
}

/// A TTL in seconds, as a schema writes it.
pub(crate) fn duration(seconds: f64) -> String {
    keyward_core::units::exact_duration(std::time::Duration::from_millis((seconds * 1000.0).round().max(1.0) as u64))
}
