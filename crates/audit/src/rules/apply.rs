//! Runs every rule, on a finished audit or on a schema alone.

use keyward_core::Level;
use keyward_schema::{Diagnostic, Schema, Standing};

use super::{ALL, Context, Draft, FindingKeys, RuleId, Test};
use crate::report::NotChecked;
use crate::stats::group::Group;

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
