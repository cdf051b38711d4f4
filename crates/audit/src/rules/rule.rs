//! What a rule is, and how all of them are applied.

use keyward_schema::{Diagnostic, Family, Level, Naming, Pattern, Schema};

use super::{ALL, Context, Facts, FindingKeys, Subset};
use crate::group::Group;
use crate::judge::Probe;
use crate::report::NotChecked;
use crate::tally::Hits;
use crate::{Scope, Standing};

/// An index into [`ALL`].
pub type RuleId = usize;

pub struct Rule {
    pub name: &'static str,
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
        breaks: fn(&Probe<'_>) -> bool,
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
        breaks: fn(&Probe<'_>) -> bool,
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
    pub(crate) fn needs_audit(&self, scope: Scope<'_>) -> bool {
        !matches!(self.test, Test::Key { .. }) || (self.spares_families)(scope)
    }

    fn level_in(&self, schema: &Schema, is_cluster: bool) -> Level {
        let default = if is_cluster && self.warns_on_cluster { Level::Warning } else { self.level };
        schema.rule_levels.get(self.name).copied().unwrap_or(default)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RuleSet(u32);

impl RuleSet {
    #[inline(always)]
    pub fn from_flags<const N: usize>(flags: [bool; N]) -> Self {
        const { assert!(N <= 32) };
        Self(flags.into_iter().enumerate().fold(0, |bits, (rule, flag)| bits | u32::from(flag) << rule))
    }

    pub fn contains(self, rule: RuleId) -> bool {
        self.0 >> rule & 1 == 1
    }
}

impl Iterator for RuleSet {
    type Item = RuleId;

    #[inline]
    fn next(&mut self) -> Option<RuleId> {
        let rule = (self.0 != 0).then(|| self.0.trailing_zeros() as RuleId);
        self.0 &= self.0.wrapping_sub(1);
        rule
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

/// What came of applying every rule.
#[derive(Default)]
pub(crate) struct Applied<'a> {
    pub findings: Vec<(RuleId, Level, Draft<'a>)>,
    pub not_checked: Vec<NotChecked>,
    /// Also for the rules that are off, which `--rule` may still ask for.
    pub keys: Vec<FindingKeys>,
    /// The rules that could not be checked at all, with the reason.
    pub lacking: Vec<(RuleId, &'static str)>,
}

pub(crate) fn apply<'a>(context: &Context<'a>) -> Applied<'a> {
    let schema = context.scope.schema;
    let mut applied = Applied::default();
    for (id, rule) in ALL.iter().enumerate() {
        let level = rule.level_in(schema, context.sources.iter().any(|source| source.cluster));
        let is_on = level != Level::Off;
        if let Some(reason) = (rule.lacks)(context) {
            applied.lacking.push((id, reason));
            applied.not_checked.extend(is_on.then(|| NotChecked { rule: rule.name.into(), reason: reason.into() }));
            continue;
        }
        for gap in context.sources.iter().flat_map(|source| &source.not_checked).filter(|gap| gap.rule == rule.name) {
            if is_on && !applied.not_checked.contains(gap) {
                applied.not_checked.push(gap.clone());
            }
        }
        let groups = context.groups.iter();
        let drafts: Vec<Draft<'a>> = match rule.test {
            Test::Key { describe, .. } => {
                groups.filter_map(|group| describe(context, group, group.tally.breaking(id)?)).collect()
            }
            Test::Name { check, remedy } => (groups.filter(has_own_name))
                .filter_map(|group| Some(Draft::of_all(group, check(&group.pattern, context.naming())?, remedy)))
                .collect(),
            Test::NameOrKey { describe, .. } => groups
                .filter(has_own_name)
                .filter_map(|group| describe(context, group, group.tally.breaking(id)))
                .collect(),
            Test::Schema { check, remedy } => groups
                .filter(|group| group.standing == Standing::Declared)
                .filter_map(|group| Some(Draft::of_all(group, check(schema, group.family?)?, remedy)))
                .collect(),
            Test::Family(check) => groups.filter_map(|group| check(context, group)).collect(),
            Test::Keyspace(check) => check(context),
        };
        for draft in drafts {
            let keys =
                |group: &Group<'_>| FindingKeys { rule: id, family: group.name.clone(), subset: draft.subset.clone() };
            applied.keys.extend(draft.group.map(keys));
            applied.findings.extend(is_on.then(|| (id, level.min(draft.at_most.unwrap_or(level)), draft)));
        }
    }
    applied
}

/// Whether the group has keys whose names the schema's owner chose, and still uses.
fn has_own_name(group: &&Group<'_>) -> bool {
    group.tally.keys() > 0 && !group.is_preset() && !group.is_old_name() && group.standing != Standing::Foreign
}

/// What the rules can say of a schema before any key is read.
pub fn check_schema(schema: &Schema) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for family in schema.families.iter().filter(|family| family.preset.is_none()) {
        for rule in ALL.iter().filter(|rule| rule.level_in(schema, false) != Level::Off) {
            let (message, remedy) = match rule.test {
                Test::Name { check, remedy } | Test::NameOrKey { check, remedy, .. } => {
                    (check(&family.pattern, &schema.naming), remedy)
                }
                Test::Schema { check, remedy } => (check(schema, family), remedy),
                _ if rule.name == super::long_name::RULE.name => super::long_name::check(family, &schema.naming),
                _ => continue,
            };
            diagnostics.extend(message.map(|message| Diagnostic {
                rule: Some(rule.name),
                help: Some(remedy.into()),
                ..Diagnostic::new(rule.level_in(schema, false), Some(family.span.clone()), message)
            }));
        }
    }
    diagnostics
}
