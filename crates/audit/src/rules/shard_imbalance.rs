//! The rule `shard-imbalance`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keyward_core::{Level, hash_tag, name_text, units};
use keyward_names::{MASK, Masker};

use super::{Context, Draft, Facts, Rule, Test};
use crate::stats::group::Group;
use crate::stats::shards::Shard;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule {
    needs: Facts::MEMORY,
    forbids_selection: |_| {
        Some("its keys are those of one shard; select them by --family, or by --match and their tag")
    },
    lacks: |context| {
        let has_cluster = context.shards.iter().any(|shard| shard.cluster.is_some());
        (has_cluster && (context.sample().is_some() || !context.is_complete())).then_some("it takes every key")
    },
    ..Rule::new(
        "shard-imbalance",
        Level::Warning,
        "A shard's keys take half as much memory again as the average of the others, and at least 1 MiB more",
        "Each shard has its own `maxmemory`, so the fullest one evicts or refuses writes while the others have room. \
         Each family that makes up a tenth of the difference has a finding, which names its heaviest hash tags there. \
         Use finer tags, split big keys, or move slots to other shards. With `--shards N` the rule judges the \
         forecast, and gives notes.",
        Test::Keyspace(check),
    )
};

const MIN_EXCESS: u64 = 1 << 20;
/// A family or a tag is named as a cause if it makes up one part in so many of the excess.
const CAUSE_PARTS: u64 = 10;
const NAMED_TAGS: usize = 3;

/// The memory of some keys on one shard, and on the average of the other shards of its Cluster.
#[derive(Clone, Copy)]
struct Balance {
    here: u64,
    elsewhere: u64,
}

impl Balance {
    fn new(here: u64, in_cluster: u64, shards: usize) -> Self {
        Self { here, elsewhere: (in_cluster - here) / (shards as u64 - 1) }
    }

    fn excess(self) -> u64 {
        self.here.saturating_sub(self.elsewhere)
    }
}

fn memory_on(group: &Group<'_>, shard: &Shard) -> u64 {
    group.tally.by_shard.get(&shard.number).and_then(|sums| sums.memory).unwrap_or(0)
}

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    let mut clusters: BTreeMap<usize, Vec<&Shard>> = BTreeMap::new();
    for shard in context.shards {
        shard.cluster.into_iter().for_each(|cluster| clusters.entry(cluster).or_default().push(shard));
    }
    let mut drafts = Vec::new();
    for shards in clusters.values().filter(|shards| shards.len() > 1) {
        let in_cluster = |group| (group, shards.iter().map(|shard| memory_on(group, shard)).sum());
        let groups: Vec<(&'a Group<'a>, u64)> = context.groups.iter().map(in_cluster).collect();
        let total = groups.iter().map(|(_, memory)| memory).sum();
        for shard in shards {
            let whole =
                Balance::new(groups.iter().map(|(group, _)| memory_on(group, shard)).sum(), total, shards.len());
            if whole.excess() < MIN_EXCESS.max(whole.elsewhere / 2) {
                continue;
            }
            let own = |&(group, memory)| (group, Balance::new(memory_on(group, shard), memory, shards.len()));
            let mut causes: Vec<_> = groups.iter().map(own).collect();
            causes.sort_by_key(|(_, balance)| Reverse(balance.excess()));
            // Where many families each add a little, the first of them stands for all.
            let named = causes.iter().filter(|(_, balance)| balance.excess() >= whole.excess() / CAUSE_PARTS).count();
            causes.truncate(named.max(1));
            drafts.extend(causes.into_iter().map(|(group, own)| describe(context, group, shard, whole, own)));
        }
    }
    drafts
}

fn describe<'a>(context: &Context<'a>, group: &'a Group<'a>, shard: &Shard, whole: Balance, own: Balance) -> Draft<'a> {
    let mut crowds = group.tally.slots.crowds_on(shard.number);
    crowds.retain(|(load, _)| load.memory >= own.excess() / CAUSE_PARTS);
    crowds.truncate(NAMED_TAGS);
    let mut masker = Masker::new(context.scope.schema, context.reveal);
    let tags =
        crowds.iter().map(|(load, name)| format!("{} {}", shown_tag(name, &mut masker), units::size(load.memory)));
    let tags = tags.collect::<Vec<_>>().join(", ");
    let [here, elsewhere, excess] = [whole.here, whole.elsewhere, own.excess()].map(units::size);
    let holds = if context.is_forecast { "would hold" } else { "holds" };
    let message = format!(
        "on the shard {}, which {holds} {here} against {elsewhere} on the others; they make {excess} of the difference{}",
        shard.name,
        if tags.is_empty() { tags } else { format!(", by the hash tags {tags}") }
    );
    Draft {
        count: group.tally.by_shard.get(&shard.number).map_or(0, |sums| sums.keys),
        memory: Some(own.here),
        examples: crowds.into_iter().map(|(_, name)| name).collect(),
        at_most: context.is_forecast.then_some(Level::Note),
        ..Draft::new(group, &group.tally.all, message, "Use finer hash tags, split big keys, or move slots away")
    }
}

/// The name's hash tag in its braces. It is hidden if any of it is hidden in the name.
fn shown_tag(name: &[u8], masker: &mut Masker<'_>) -> String {
    let tag = hash_tag(name).unwrap_or_default();
    let start = name.iter().position(|&byte| byte == b'{').map_or(0, |brace| brace + 1);
    let is_hidden = tag.len() > MAX_TAG_BYTES || masker.hides(name, &(start..start + tag.len()));
    format!("{{{}}}", if is_hidden { MASK.into() } else { name_text(tag) })
}

/// A longer tag would swamp the message.
const MAX_TAG_BYTES: usize = 100;
