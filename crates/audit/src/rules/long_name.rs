//! The rule `long-name`.

use keyward_core::{Level, units};
use keyward_schema::{Family, Naming};

use super::{Context, Draft, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    // A library's names are not the user's to shorten, and only an audit recognises a library that the schema lacks.
    spares_families: |_| true,
    ..Rule::new(
        "long-name",
        Level::Note,
        "A name is longer than `max_length`, 128 bytes unless the schema says otherwise",
        "Every key stores its whole name, and every command sends it. The often quoted limit of 44 bytes is about \
     `embstr` values, not names: a longer name only crosses the allocator's size classes, for 8 or 16 bytes a step. \
     So shorten names where there are millions of keys, and never at the cost of clarity.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &KeyInContext<'_>) -> bool {
    probe.key.name.len() as u64 > probe.policy.max_name_length
}

const REMEDY: &str = "Shorten the literal parts, or hash a long parameter";

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let (limit, cost) = (context.naming().max_length, units::size(context.estimate(group.tally.name_bytes)));
    let message = format!("names over {limit} bytes; the family's names take {cost}");
    (!group.is_preset()).then(|| Draft::new(group, hits, message, REMEDY))
}

/// For a pattern that no value can make short enough.
pub(super) fn check(family: &Family, naming: &Naming) -> (Option<String>, &'static str) {
    let values = family.pattern.params().filter_map(|param| param.kind.hir().properties().minimum_len());
    let shortest = family.pattern.literals().map(<[u8]>::len).chain(values).sum::<usize>() as u64;
    let message = || format!("its names have at least {shortest} bytes, over the limit of {}", naming.max_length);
    ((shortest > naming.max_length).then(message), REMEDY)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_past_the_limit() {
        let schema = "naming.max_length = 5\nkeys.a.pattern = 'a:{id}'";
        assert_eq!(flagged(&RULE, schema, ["a:123", "a:1234"].map(key)), ["a:1234"]);
        assert_eq!(flagged_patterns(&RULE, "naming.max_length = 9", &["a:{id}", "a:{id:uuid}"]), ["a:{id:uuid}"]);
    }
}
