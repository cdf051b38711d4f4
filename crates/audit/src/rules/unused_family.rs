//! The rule `unused-family`.

use keyward_core::Level;

use super::{Context, Draft, Rule, Test};
use crate::stats::group::Group;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    lacks,
    ..Rule::new(
        "unused-family",
        Level::Note,
        "A family is declared but has no keys",
        "Its code may be gone, or its pattern may have a typo, in which case the real keys show as unknown. Keys that \
     live for seconds, such as locks, are often absent for good reason.",
        Test::Family(check),
    )
};

fn lacks(context: &Context<'_>) -> Option<&'static str> {
    (context.scope.is_declared && (!context.is_complete() || context.sample().is_some()))
        .then_some("not every key was read")
}

fn check<'a>(_: &Context<'a>, group: &'a Group<'a>) -> Option<Draft<'a>> {
    let remedy = "Check the pattern, or remove the family if its code is gone";
    (group.tally.keys() == 0).then(|| Draft::of_all(group, "declared, but it has no keys", remedy))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_families_with_no_keys() {
        let found = findings(&RULE, "keys.a.pattern = 'a:{id}'\nkeys.b.pattern = 'b:{id}'", [key("a:1")]);
        assert_eq!(found.into_iter().map(|finding| finding.family).collect::<Vec<_>>(), [Some("b".into())]);
    }
}
