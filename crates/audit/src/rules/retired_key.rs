//! The rule `retired-key`.

use keyward_core::Level;
use keyward_schema::Standing;

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    selects_old_names: true,
    ..Rule::new(
        "retired-key",
        Level::Warning,
        "A key has a name listed under `retired`",
        "It holds data in a format that nothing reads any more, so it only takes memory. Purge it; renaming would hand \
     the old format to the new readers. Such a key counts neither in its family nor as unknown.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.policy.standing == Standing::Retired
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let family = group.family?;
    let draft = Draft::new(group, hits, format!("a retired format of {}", family.name), "Purge them");
    Some(draft.then_run(context.commands.change("purge", &["--family", &family.name, "--rule", RULE.name])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_retired_names() {
        let schema = "keys.a = {pattern = 'a:v2:{id}', retired = 'a:v1:{id}'}";
        assert_eq!(flagged(&RULE, schema, ["a:v1:7", "a:v2:7"].map(key)), ["a:v1:7"]);
    }
}
