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
    },
    /// Gives them the TTLs that the schema asks for.
    FixTtl,
}

impl Job {
    /// The name of the command, such as `purge`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Purge { .. } => "purge",
            Self::Rename { .. } => "rename",
            Self::FixTtl => "fix-ttl",
        }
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
            Self::Rename { patterns: Some((from, to)), .. } => Rewrite::new(from, to, scope.schema).map(drop),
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
        matches!(self, Self::FixTtl | Self::Rename { patterns: None, to_db: None })
    }

    /// Whether, with no audit, it could change a key that the schema lacks.
    pub(super) fn may_take_undeclared(&self, criteria: &Criteria) -> bool {
        let has_patterns = !criteria.patterns.is_empty() || matches!(self, Self::Rename { patterns: Some(_), .. });
        !self.takes_only_declared() && criteria.families.is_empty() && (criteria.values.is_empty() || has_patterns)
    }
}
