//! What a rule is, and the findings that it drafts.

use keyward_core::{Facts, Level};
use keyward_schema::{Family, Naming, Pattern, Schema, Scope};

use super::{Context, Subset};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// A check that an audit makes. Each is the constant `RULE` in a file of its own.
pub struct Rule {
    /// What reports, `--rule` and the schema's `[rules]` call it.
    pub name: &'static str,
    /// How serious its findings are, unless the schema says otherwise.
    pub level: Level,
    /// Whether it is a warning on a Cluster, unless the schema says otherwise.
    pub warns_on_cluster: bool,
    /// What it fires on, in a line.
    pub summary: &'static str,
    /// Why that matters and how to mend it.
    pub help: &'static str,
    /// What must be known of a key to tell whether it is behind a finding.
    pub needs: Facts,
    /// Whether its keys have old names, so that `--family` stands for the family's old names.
    pub selects_old_names: bool,
    /// Whether asking for its keys is asking for those of other envs, which a change otherwise leaves alone.
    pub selects_other_envs: bool,
    /// For a [`Test::Key`]: whether its `describe` may let a whole family off, which only an audit shows.
    pub(crate) spares_families: fn(Scope<'_>) -> bool,
    /// Why it would be wrong to select keys by it, if so.
    pub(crate) forbids_selection: fn(Scope<'_>) -> Option<&'static str>,
    pub(crate) test: Test,
    /// Why it could not be checked, if so.
    pub(crate) lacks: fn(&Context<'_>) -> Option<&'static str>,
    /// Whether its examples are the keys with the most memory.
    pub(crate) shows_biggest: bool,
}

pub(crate) enum Test {
    /// Decided for each key as it passes. `describe` may still find that the family as a whole is fine.
    Key {
        breaks: fn(&KeyInContext<'_>) -> bool,
        describe: for<'a> fn(&Context<'a>, &'a Group<'a>, &'a Hits) -> Option<Draft<'a>>,
    },
    /// Decided from the literal parts of a pattern. It gives what is wrong.
    Name {
        check: fn(&Pattern, &Naming) -> Option<String>,
        remedy: &'static str,
    },
    /// Both: `check` judges the literals of a schema's pattern, and `breaks` each key. `describe` weighs the two.
    NameOrKey {
        check: fn(&Pattern, &Naming) -> Option<String>,
        remedy: &'static str,
        breaks: fn(&KeyInContext<'_>) -> bool,
        describe: for<'a> fn(&Context<'a>, &'a Group<'a>, Option<&'a Hits>) -> Option<Draft<'a>>,
    },
    /// Decided from the schema alone. It gives what is wrong.
    Schema {
        check: fn(&Schema, &Family) -> Option<String>,
        remedy: &'static str,
    },
    Family(for<'a> fn(&Context<'a>, &'a Group<'a>) -> Option<Draft<'a>>),
    Keyspace(for<'a> fn(&Context<'a>) -> Vec<Draft<'a>>),
}

impl Rule {
    pub(super) const fn new(
        name: &'static str,
        level: Level,
        summary: &'static str,
        help: &'static str,
        test: Test,
    ) -> Self {
        Self {
            name,
            level,
            warns_on_cluster: false,
            summary,
            help,
            needs: Facts::NONE,
            selects_old_names: false,
            selects_other_envs: false,
            spares_families: |_| false,
            forbids_selection: |_| None,
            test,
            lacks: |_| None,
            shows_biggest: false,
        }
    }

    /// The same rule, with the facts that it needs.
    pub(super) const fn needing(self, needs: Facts) -> Self {
        Self { needs, ..self }
    }

    /// Whether its keys are known only once all keys have been audited.
    pub fn needs_audit(&self, scope: Scope<'_>) -> bool {
        !matches!(self.test, Test::Key { .. }) || (self.spares_families)(scope)
    }

    pub(super) fn level_in(&self, schema: &Schema, is_cluster: bool) -> Level {
        let default = if is_cluster && self.warns_on_cluster { Level::Warning } else { self.level };
        schema.rule_levels.get(self.name).copied().unwrap_or(default)
    }
}

/// A finding whose examples are still bytes.
#[derive(Default)]
pub(crate) struct Draft<'a> {
    pub group: Option<&'a Group<'a>>,
    /// Which of the group's keys it counts.
    pub subset: Subset,
    pub count: u64,
    pub memory: Option<u64>,
    pub examples: Vec<&'a [u8]>,
    pub message: String,
    pub remedy: String,
    pub command: Option<String>,
    /// For a milder case of the rule.
    pub at_most: Option<Level>,
}

impl<'a> Draft<'a> {
    pub fn new(group: &'a Group<'a>, hits: &'a Hits, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            group: Some(group),
            count: hits.keys,
            memory: hits.memory(),
            examples: hits.examples.names().collect(),
            message: message.into(),
            remedy: remedy.into(),
            ..Self::default()
        }
    }

    /// A finding about every key of a group.
    pub fn of_all(group: &'a Group<'a>, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { subset: Subset::All, ..Self::new(group, &group.tally.all, message, remedy) }
    }

    /// The same finding for `count` of the keys. Which they are is known only now, so their names and sizes were not kept.
    pub fn narrowed(self, subset: Subset, count: u64) -> Self {
        let examples = if count == self.count { self.examples } else { Vec::new() };
        let memory = self.group.and_then(|group| group.tally.all.memory_of(count));
        Self { subset, count, memory, examples, ..self }
    }

    /// A finding about a server, and not about keys.
    pub fn of_server(count: u64, message: String, remedy: &str) -> Self {
        Self { count, message, remedy: remedy.into(), ..Self::default() }
    }

    pub fn then_run(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }
}
