use keyward_schema::Level;

use super::{Context, Draft, Rule, Test};

pub const RULE: Rule = Rule {
    warns_on_cluster: true,
    ..Rule::new(
        "hot-slot",
        Level::Note,
        "One hash tag holds a tenth of the keys, and at least 1,000",
        "Keys with the same text between `{` and `}` share a Cluster slot, and a slot can't be split across shards. The \
     tag is too coarse, or a placeholder was written out with its braces. Tag by the id that the keys really share.",
        Test::Keyspace(check),
    )
};

const MIN_KEYS: u64 = 1000;

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let total: u64 = context.groups.iter().map(|group| group.tally.keys()).sum();
    let crowds = context.slots.with_at_least(MIN_KEYS.max(total / 10));
    let drafts = crowds.into_iter().filter_map(|crowd| {
        let group = context.group_finder()(crowd.sample.examples.names().next()?)?;
        let message = format!("share slot {} by their hash tag: {}% of all keys", crowd.slot, crowd.keys * 100 / total);
        let draft = Draft::new(group, crowd.sample, message, "Put a finer id between the braces, or drop them");
        Some(Draft { count: crowd.keys, memory: crowd.sample.memory_of(crowd.keys), ..draft })
    });
    drafts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn fires_on_a_coarse_tag_only() {
        let keys = (0..1500).flat_map(|id| [key(format!("a:{{t1}}:{id}")), key(format!("b:{{{id}}}"))]);
        let found = findings(&RULE, "keys.a.pattern = 'a:{{t1}}:{id}'", keys);
        assert_eq!(
            found.iter().map(|finding| (finding.family.as_deref(), finding.count)).collect::<Vec<_>>(),
            [(Some("a"), 1500)]
        );
    }
}
