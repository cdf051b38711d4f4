//! The rule `legacy-name`.

use keyward_core::Level;
use keyward_schema::{Role, Standing};

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    selects_old_names: true,
    ..Rule::new(
        "legacy-name",
        Level::Warning,
        "A key has a name listed under `was`",
        "The same data lives under two names, so readers of the new name miss it and writers leave the old one stale. \
     Once no code writes the old name, `keyward rename` moves the keys and keeps their deadlines. Purge a cache's \
     instead: renaming would revive entries that were invalidated under the new name. Such a key counts neither \
     in its family nor as unknown.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.policy.standing == Standing::Legacy
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let family = group.family?;
    let (advice, command) = match family.role {
        Some(Role::Cache) => (
            "Purge them, once no code reads the old name: renaming a cache revives invalidated entries",
            context.commands.change("purge", &["--family", &family.name, "--rule", RULE.name]),
        ),
        _ => (
            "Rename them, once no code writes the old name",
            context.commands.change("rename", &["--family", &family.name]),
        ),
    };
    Some(Draft::new(group, hits, format!("an old name of {}", family.pattern), advice).then_run(command))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn old_names_have_entries_of_their_own() {
        let report =
            audit("keys.a = {pattern = 'a:{id}', was = 'old_{id}'}", ["a:1", "old_1", "old_2"].map(key)).report;
        let entries: Vec<_> =
            report.families.iter().map(|family| (&*family.name, family.declared, family.keys)).collect();
        assert_eq!(entries, [("a.was1", false, 2), ("a", true, 1)]);
        assert_eq!((&*report.findings[0].rule, report.findings[0].count), (RULE.name, 2));
    }
}
