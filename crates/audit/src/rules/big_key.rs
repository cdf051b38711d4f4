use keyward_schema::{Level, units};

use super::{Context, Draft, Rule, Test};
use crate::group::Group;
use crate::judge::Probe;
use crate::tally::Hits;
use crate::{Standing, ValueType};

pub const RULE: Rule = Rule {
    shows_biggest: true,
    ..Rule::new(
        "big-key",
        Level::Warning,
        "A key is over `max_value`, `max_elements` or `max_memory`",
        "The server does one thing at a time, so reading, deleting, expiring or migrating a big key holds up every \
     other client. Split it by range or hash, trim it, or compress the value. If the size is by design, raise the \
     family's limit.",
        Test::Key { breaks, describe },
    )
};

#[inline(always)]
fn breaks(probe: &Probe<'_>) -> bool {
    let (key, limits) = (probe.key, &probe.policy.limits);
    let max_len = if matches!(key.value_type, ValueType::String) { limits.max_value } else { limits.max_elements };
    (key.len.unwrap_or(0) > max_len) | (key.memory.unwrap_or(0) > limits.max_memory)
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, hits: &'a Hits) -> Option<Draft<'a>> {
    let tally = &group.tally;
    let declared = group.family.filter(|_| !matches!(group.standing, Standing::Unknown | Standing::Inferred));
    let limits = declared.map_or(context.scope.schema.limits, |family| family.limits);
    let strings = tally.types.iter().filter(|(value_type, _)| *value_type == ValueType::String).count();
    let message = if tally.max_memory > limits.max_memory {
        format!(
            "up to {} of memory, over the limit of {}",
            units::size(tally.max_memory),
            units::size(limits.max_memory)
        )
    } else if strings == 0 {
        format!(
            "up to {} elements, over the limit of {}",
            units::count(tally.max_len),
            units::count(limits.max_elements)
        )
    } else if tally.types.len() == 1 {
        format!("values of up to {}, over the limit of {}", units::size(tally.max_len), units::size(limits.max_value))
    } else {
        format!("over the limit of {} elements or {}", units::count(limits.max_elements), units::size(limits.max_value))
    };
    let remedy = "Split or trim them, or raise the family's limit";
    Some(Draft::new(group, hits, message, remedy).then_run(context.list(group, RULE.name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn each_limit_counts_and_the_biggest_key_is_shown_first() {
        let sized = |name, len, memory| key(name).with(|key| (key.len, key.memory) = (Some(len), Some(memory)));
        let keys = [
            sized("a:1", 100, 200),
            sized("a:2", 101, 200),
            sized("a:3", 5000, 9000).of(ValueType::Set),
            sized("a:4", 5001, 9000).of(ValueType::Set),
            sized("a:5", 1, 2 << 20).of(ValueType::Set),
        ];
        assert_eq!(
            findings(&RULE, "keys.a = {pattern = 'a:{id}', max_value = 100}", keys)[0].examples,
            ["a:5", "a:4", "a:2"]
        );
    }
}
