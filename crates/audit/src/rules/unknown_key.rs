//! The rule `unknown-key`.

use keyward_core::Level;
use keyward_schema::Standing;

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    forbids_selection: |scope| {
        scope.schema.families.is_empty().then_some("it takes a schema that declares at least one family")
    },
    ..Rule::new(
        "unknown-key",
        Level::Error,
        "A key matches nothing in the schema",
        "Nobody owns such a key, and nobody can tell whether it may be deleted. If it is wanted, declare it: `keyward \
     infer` with the schema prints the families that are missing. If it is an old spelling of a family, add it to \
     that family's `was`. Otherwise purge it. The rule is off when there is no schema.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.policy.standing == Standing::Unknown
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let draft =
        Draft::new(group, hits, "not in the schema", "Declare them, list them under a family's `was`, or purge them");
    // Unlike the other commands, `infer` does not look for a schema by itself.
    let schema = ["--schema", &context.scope.schema.files.first()?.path];
    let is_given = context.commands.options.iter().any(|word| word == schema[0]);
    Some(draft.then_run(context.commands.read("infer", if is_given { &[] } else { &schema })))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_only_with_a_schema() {
        let keys = || ["a:1", "old_1", "badkey"].map(key);
        assert_eq!(flagged(&RULE, "keys.a = {pattern = 'a:{id}', was = 'old_{id}'}", keys()), ["badkey"]);
        assert!(flagged(&RULE, "", keys()).is_empty());
    }
}
