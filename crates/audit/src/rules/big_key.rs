//! The rule `big-key`.

use keyward_core::{Key, Level, ValueType, units};
use keyward_schema::{Classifier, Limits, Scope, Standing, Verdict};

use super::{Context, Draft, Facts, Rule, Test};
use crate::classify::KeyInContext;
use crate::stats::group::Group;
use crate::stats::tally::Hits;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    needs: Facts::TYPE.and(Facts::MEMORY).and(Facts::LENGTH),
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
fn breaks(probe: &KeyInContext<'_>) -> bool {
    is_over(probe.key, &probe.policy.limits)
}

/// More than any server spends on a key besides its name and value.
const KEY_OVERHEAD: u64 = 256;

#[inline(always)]
fn is_over(key: &Key<'_>, limits: &Limits) -> bool {
    let (is_string, memory) = (matches!(key.value_type, ValueType::String), key.memory.unwrap_or(0));
    let max_len = if is_string { limits.max_value } else { limits.max_elements };
    // A string that grew by APPEND holds room for twice its length.
    let least_len = || if is_string { memory.saturating_sub(key.name.len() as u64 + KEY_OVERHEAD) / 2 } else { 0 };
    (key.len.unwrap_or_else(least_len) > max_len) | (memory > limits.max_memory)
}

/// Tells a scan which keys have enough memory to be over a limit on length. Clone one for each thread.
#[derive(Clone)]
pub struct Borderline<'s> {
    scope: Scope<'s>,
    classifier: Classifier,
    /// The lowest of all families', so that few names have to be matched.
    lowest: Limits,
}

impl<'s> Borderline<'s> {
    /// Takes the limits from this schema.
    pub fn new(scope: Scope<'s>) -> Self {
        let lowest = scope.schema.families.iter().fold(scope.schema.limits, |lowest, family| Limits {
            max_value: lowest.max_value.min(family.limits.max_value),
            max_elements: lowest.max_elements.min(family.limits.max_elements),
            ..lowest
        });
        Self { scope, classifier: scope.classifier(), lowest }
    }

    /// Whether the key's memory leaves room for a length over its limit, so that the length is worth asking for.
    #[inline]
    pub fn may_be_over(&mut self, key: &Key<'_>) -> bool {
        has_room(key, &self.lowest) && has_room(key, &self.limits(key))
    }

    /// Whether only its length, which is unknown, could tell.
    #[inline]
    pub fn is_undecided(&mut self, key: &Key<'_>) -> bool {
        key.len.is_none() && self.may_be_over(key) && !is_over(key, &self.limits(key))
    }

    fn limits(&mut self, key: &Key<'_>) -> Limits {
        let schema = self.scope.schema;
        match self.classifier.classify(key.name) {
            Verdict::Claimed { route, .. } => schema.families[schema.routes[route as usize].family].limits,
            _ => schema.limits,
        }
    }
}

/// No element takes less than two bytes. An integer is stored in less than its digits, but that is under any overhead.
#[inline]
fn has_room(key: &Key<'_>, limits: &Limits) -> bool {
    key.memory.is_some_and(|memory| match key.value_type {
        ValueType::String => memory > limits.max_value,
        _ => memory / 2 > limits.max_elements,
    })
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
    } else if tally.max_len == 0 {
        let (memory, limit) = (units::size(tally.max_memory), units::size(limits.max_value));
        format!("up to {memory} of memory, too much for values within the limit of {limit}")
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
    fn with_no_length_it_fires_only_where_memory_shows_it() {
        let sized = |name, memory| key(name).with(|key| (key.len, key.memory) = (None, Some(memory)));
        let keys = [sized("a:1", 12_000), sized("a:2", 28_000), sized("a:3", 28_000).of(ValueType::Set)];
        assert_eq!(flagged(&RULE, "", keys), ["a:2"]);
    }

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
