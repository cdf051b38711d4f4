//! What the user asks to select, before it is held against a schema.

use keyward_core::nearest;
use keyward_schema::{PatternError, Schema, Scope};

use crate::rules::{self, Rule};

/// A key must meet every sort of criterion that is given, and any one of each sort.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    /// Names of families, as in the report.
    pub families: Vec<String>,
    /// Names of rules, for the keys behind their findings.
    pub rules: Vec<String>,
    /// Parameter names with a value. Different names must all hold.
    pub values: Vec<(String, Vec<u8>)>,
    /// The env's prefix stands before each.
    pub patterns: Vec<String>,
    /// As for SCAN MATCH, on the whole name.
    pub globs: Vec<Vec<u8>>,
    /// The exact names among the `globs`, so that a restore can tell which of them its backup lacks.
    pub names: Vec<Vec<u8>>,
    /// Families of locks, queues or data that a change may touch. Unlike `families`, they don't narrow the selection.
    pub allowed: Vec<String>,
}

impl Criteria {
    /// Whether every key is selected.
    pub fn is_empty(&self) -> bool {
        self.families.len() + self.rules.len() + self.values.len() + self.patterns.len() + self.globs.len() == 0
    }

    /// Whether the keys have to be audited first: some families and findings are known only then.
    pub fn needs_audit(&self, scope: Scope<'_>) -> bool {
        self.known_rules().any(|rule| rule.needs_audit(scope))
            || names_undeclared(&self.families, scope.schema)
            || (!scope.is_declared && self.patterns.is_empty() && !self.values.is_empty())
    }

    /// Whether `allowed` names a family that only an audit can know.
    pub fn allows_undeclared(&self, schema: &Schema) -> bool {
        names_undeclared(&self.allowed, schema)
    }

    /// The selected rules, without any misspelt one.
    pub fn known_rules(&self) -> impl Iterator<Item = &'static Rule> {
        self.rules.iter().filter_map(|name| rules::find(name)).map(|rule| &rules::ALL[rule])
    }
}

fn names_undeclared(families: &[String], schema: &Schema) -> bool {
    !families.is_empty() && {
        let entries = schema.groups().map(|group| group.name()).collect::<Vec<_>>();
        !families.iter().all(|name| entries.contains(name))
    }
}

/// Why some criteria can't be used.
#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    /// A name that is no family, rule or parameter.
    #[error("unknown {what} `{name}`: {help}")]
    Unknown {
        /// `family`, `rule` or `parameter`.
        what: &'static str,
        /// The name that was given.
        name: String,
        /// The nearest valid name, or the choices.
        help: String,
    },
    /// A pattern that does not parse.
    #[error("invalid pattern: {0}")]
    Pattern(#[from] PatternError),
    /// A rule that lacks what it takes to pick keys.
    #[error("--rule {rule} can't select keys here: {reason}")]
    Unchecked {
        /// The rule's name.
        rule: &'static str,
        /// What it lacks.
        reason: &'static str,
    },
    /// Parameters that no pattern has together.
    #[error("every parameter of --where must hold, and no key has {0} together; run it once for each")]
    Apart(String),
}

impl SelectError {
    /// Fails unless `name` is one of `known`, and then suggests the nearest.
    pub fn require<'n>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'n str> + Clone,
    ) -> Result<(), Self> {
        match known.clone().into_iter().any(|known| known == name) {
            true => Ok(()),
            false => Err(Self::Unknown { what, name: name.into(), help: nearest(name, known) }),
        }
    }
}
