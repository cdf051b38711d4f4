//! The rule `wrong-type`.

use keyward_core::{Level, ValueType};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "wrong-type",
    Level::Error,
    "A key's type is not one that its family allows",
    "Every command that the family's code sends to it fails with WRONGTYPE. Two writers disagree about the name, or \
     the format changed while the name did not. Find the writer, then purge the keys; give a new format a new \
     version in its name.",
    Test::Key { breaks, describe },
)
.needing(Facts::TYPE);

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    let (allowed, actual) = (&probe.policy.types, probe.key.value_type);
    allowed.first().is_some_and(|&first| first != actual) && is_none_of(allowed, actual)
}

#[inline(never)]
fn is_none_of(allowed: &[ValueType], actual: ValueType) -> bool {
    // People write a module's type in any case.
    let is_same =
        |allowed: &ValueType| allowed.as_str().eq_ignore_ascii_case(ValueType::name_in_redis(actual.as_str()));
    actual != ValueType::Unknown && !allowed.contains(&actual) && !allowed.iter().any(is_same)
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let family = group.family?;
    let found = group.tally.types_by_count().into_iter().map(|(value_type, _)| value_type.to_string());
    let found: Vec<_> = found.filter(|name| !family.allows_type(name)).collect();
    let message = format!("{}, not {}", found.join(" or "), family.types.join(" or "));
    Some(
        Draft::new(group, hits, message, "Find what writes them, then purge them")
            .then_run(context.list(group, RULE.name)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_types_outside_the_list() {
        let json = ValueType::from_name(b"ReJSON-RL");
        let keys = [key("a:1"), key("a:2").of(ValueType::Hash), key("a:3").of(json), key("a:4").of(ValueType::Unknown)];
        assert_eq!(flagged(&RULE, "keys.a = {pattern = 'a:{id}', type = ['hash', 'json']}", keys), ["a:1"]);
    }
}
