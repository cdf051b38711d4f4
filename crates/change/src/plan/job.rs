//! What a command is to do. A journal's header holds it, so its JSON is part of the format.

use keyward_audit::Criteria;
use keyward_schema::Scope;
use serde::{Deserialize, Serialize};

use super::naming::Rewrite;
use super::ttl;
use crate::Result;
use crate::error::refuse;

/// What a change does to the selected keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case")]
pub enum Job {
    /// Deletes them.
    Purge {
        /// Don't save their values.
        no_undo: bool,
    },
    /// Gives them new names, moves them to another database, or both.
    Rename {
        /// From and to. Without them, `was` names become their family's.
        patterns: Option<(String, String)>,
        /// The database to move them into.
        to_db: Option<u32>,
        /// Which key stays where both names exist. Without it, both do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        winner: Option<Winner>,
    },
    /// Gives them the TTLs that the schema asks for.
    FixTtl,
    /// Writes keys from backups to the server.
    Restore {
        /// The backups as they were named, so that a run is finished from the same ones.
        backups: Vec<String>,
        /// From and to. Without them, keys keep their names.
        patterns: Option<(String, String)>,
        /// The database that every key goes to, in place of its own.
        to_db: Option<u32>,
        /// Replace the keys that exist.
        overwrite: bool,
    },
}

/// The key that stays when both names of a rename exist.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Winner {
    /// The one under the old name, which then gets the new name.
    Old,
    /// The one under the new name.
    New,
}

impl Job {
    /// The name of the command, such as `purge`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Purge { .. } => "purge",
            Self::Rename { .. } => "rename",
            Self::FixTtl => "fix-ttl",
            Self::Restore { .. } => "restore",
        }
    }

    /// `--from` and `--to`.
    pub(crate) fn patterns(&self) -> Option<&(String, String)> {
        if let Self::Rename { patterns, .. } | Self::Restore { patterns, .. } = self { patterns.as_ref() } else { None }
    }

    pub(crate) fn to_db(&self) -> Option<u32> {
        if let Self::Rename { to_db, .. } | Self::Restore { to_db, .. } = self { *to_db } else { None }
    }

    /// Whether it is told to give keys other names or another database.
    pub(crate) fn moves_names(&self) -> bool {
        self.patterns().is_some() || self.to_db().is_some()
    }

    pub(crate) fn winner(&self) -> Option<Winner> {
        if let Self::Rename { winner, .. } = self { *winner } else { None }
    }

    pub(crate) fn is_restore(&self) -> bool {
        matches!(self, Self::Restore { .. })
    }

    pub(crate) fn overwrites(&self) -> bool {
        matches!(self, Self::Restore { overwrite: true, .. })
    }

    /// Whether its journal holds enough to take it back.
    pub fn can_be_undone(&self) -> bool {
        *self != Self::Purge { no_undo: true }
    }

    /// Refuses what can be seen to make no sense without asking a server.
    pub fn check(&self, scope: Scope<'_>, criteria: &Criteria) -> Result<()> {
        match self {
            Self::Purge { .. } if criteria.is_empty() => {
                refuse("purge needs a selection: --family, --rule, --where, --pattern or --match")
            }
            Self::FixTtl if !scope.is_declared => refuse("fix-ttl takes TTLs from a schema; name one with --schema"),
            Self::Rename { patterns: Some((from, to)), .. } | Self::Restore { patterns: Some((from, to)), .. } => {
                Rewrite::new(from, to, scope.schema).map(drop)
            }
            Self::Rename { to_db: None, .. } if scope.schema.families.iter().all(|family| family.was.is_empty()) => {
                refuse("no family has a `was` name; declare one in the schema, or give --from and --to")
            }
            _ => Ok(()),
        }
    }

    /// Storms and inferred families are known only from an audit. So are the queues and locks of a library that the
    /// schema does not mention, which a rule such as `unknown-key` would take along.
    pub fn needs_audit(&self, scope: Scope<'_>, criteria: &Criteria) -> bool {
        criteria.needs_audit(scope)
            || criteria.allows_undeclared(scope.schema)
            || match self {
                Self::FixTtl => ttl::spreads_storms(scope.schema, criteria),
                _ => criteria.families.is_empty() && !criteria.rules.is_empty(),
            }
    }

    /// Whether the job has nothing to do with a key that the schema lacks.
    pub(super) fn takes_only_declared(&self) -> bool {
        matches!(self, Self::FixTtl | Self::Rename { patterns: None, to_db: None, .. })
    }

    /// Whether, with no audit, it could change a key that the schema lacks.
    pub(super) fn may_take_undeclared(&self, criteria: &Criteria) -> bool {
        let has_patterns = !criteria.patterns.is_empty() || self.patterns().is_some();
        !self.takes_only_declared() && criteria.families.is_empty() && (criteria.values.is_empty() || has_patterns)
    }
}
