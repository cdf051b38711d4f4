//! The rule `hot-slot`.

use std::collections::BTreeMap;

use keyward_core::Level;

use super::{Context, Draft, Facts, Rule, Subset, Test};
use crate::stats::group::Group;
use crate::stats::slots::Load;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    warns_on_cluster: true,
    needs: Facts::EVERY_KEY,
    ..Rule::new(
        "hot-slot",
        Level::Note,
        "One hash tag holds a tenth of the keys, and at least 1,000; or a tenth of the memory, and at least 1 MiB",
        "Keys with the same text between `{` and `}` share a Cluster slot, and a slot can't be split across shards. The \
     tag is too coarse, or a placeholder was written out with its braces. Tag by the id that the keys really share. \
     Each family that crowds the slot has a finding of its own.",
        Test::Keyspace(check),
    )
};

const MIN_KEYS: u64 = 1000;
const MIN_MEMORY: u64 = 1 << 20;

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let mut total = Load::default();
    let mut slots: BTreeMap<u16, Load> = BTreeMap::new();
    for tally in context.groups.iter().map(|group| &group.tally) {
        total += Load { keys: tally.keys(), memory: tally.all.memory().unwrap_or(0) };
        tally.slots.loads().for_each(|(slot, load)| *slots.entry(slot).or_default() += load);
    }
    let hot = slots.into_iter().filter_map(|(slot, load)| Some((slot, share_if_hot(load, total)?)));
    hot.flat_map(|(slot, share)| context.groups.iter().filter_map(move |group| describe(group, slot, &share))).collect()
}

/// A single key is left to `big-key`, since no other tag would spread it.
fn share_if_hot(slot: Load, total: Load) -> Option<String> {
    if slot.keys >= MIN_KEYS.max(total.keys / 10) {
        return Some(format!("{}% of all keys", slot.keys * 100 / total.keys));
    }
    let is_heavy = slot.keys > 1 && slot.memory >= MIN_MEMORY.max(total.memory / 10) && slot.memory <= total.memory;
    is_heavy.then(|| format!("{}% of all memory", slot.memory * 100 / total.memory))
}

fn describe<'a>(group: &'a Group<'a>, slot: u16, share: &str) -> Option<Draft<'a>> {
    let (load, examples) = group.tally.slots.crowd_in(slot)?;
    let message = format!("share slot {slot} by their hash tag, and it holds {share}");
    let draft = Draft::new(group, &group.tally.all, message, "Put a finer id between the braces, or drop them");
    let memory = draft.memory.map(|_| load.memory);
    Some(Draft { count: load.keys, memory, examples, subset: Subset::InSlot(slot), ..draft })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn counts(schema: &str, keys: impl Iterator<Item = TestKey>) -> Vec<(String, u64)> {
        findings(&RULE, schema, keys).into_iter().map(|finding| (finding.family.unwrap(), finding.count)).collect()
    }

    #[test]
    fn fires_on_a_coarse_tag_only_and_for_each_family_that_has_it() {
        let keys = (0..1500).flat_map(|id| [format!("a:{{t1}}:{id}"), format!("b:{{{id}}}"), format!("c:{{t1}}{id}")]);
        let schema = "keys.a.pattern = 'a:{{t1}}:{id}'\nkeys.c.pattern = 'c:{id}'";
        assert_eq!(counts(schema, keys.map(key)), [("a".into(), 1500), ("c".into(), 1500)]);
    }

    #[test]
    fn weighs_memory_but_not_that_of_a_single_key() {
        let heavy = |name: String, bytes| key(name).with(|key| key.memory = Some(bytes));
        let keys = (0..5000).map(|id| key(format!("a:{{{id}}}"))).chain([heavy("a:{lone}".into(), 4 << 20)]);
        let keys = keys.chain((0..40).map(|id| heavy(format!("a:{{acme}}{id}"), 100_000)));
        assert_eq!(counts("keys.a.pattern = 'a:{id}'", keys), [("a".into(), 40)]);
    }
}
