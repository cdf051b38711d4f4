use foldhash::HashMap;
use keyward_schema::{Level, Part, units};

use super::{Context, Draft, Rule, Test};
use crate::group::Group;
use crate::{MemoryModel, ValueType};

pub const RULE: Rule = Rule::new(
    "split-entity",
    Level::Note,
    "Short strings share an id, and would be smaller as one hash",
    "Each key costs some 50 bytes before it holds anything. `user:name:1` and `user:age:1` pay that twice, while \
     the hash `user:1` pays it once, packs its fields, and is read and expired in one command. The saving is an \
     estimate, from the families' average sizes.",
    Test::Keyspace(check),
);

/// The default `hash-max-listpack-value`: a longer value unpacks the hash.
const MAX_VALUE: u64 = 64;

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    // Families whose names differ in one word, by what is left without it and by whether they expire.
    let mut siblings: HashMap<_, Vec<_>> = HashMap::default();
    for group in context.groups.iter().filter(|group| holds_short_strings(group)) {
        let parts = group.pattern.parts().iter().map(|part| match part {
            Part::Literal(bytes) => &bytes[..],
            Part::Param(_) => b"\0",
        });
        let outline = bstr::concat(parts);
        let words: Vec<&[u8]> = outline.split(|&byte| byte == context.naming().separator).collect();
        for (index, word) in words.iter().enumerate().skip(1).filter(|(_, word)| !word.contains(&0)) {
            let rest = bstr::join(":", words[..index].iter().chain([&&b"*"[..]]).chain(&words[index + 1..]));
            siblings.entry((rest, group.tally.no_ttl == 0)).or_default().push((group, word.len()));
        }
    }
    let model = context.sources.first().map(|source| source.model).unwrap_or_default();
    let mut sets: Vec<_> = siblings.into_iter().filter(|(_, set)| set.len() > 1).collect();
    sets.sort_by(|(a, _), (b, _)| a.cmp(b));
    sets.into_iter().filter_map(|(_, set)| describe(context, set, model)).collect()
}

fn holds_short_strings(group: &Group<'_>) -> bool {
    let tally = &group.tally;
    let is_own = !group.is_preset() && !group.is_old_name() && group.family.is_some();
    let is_short = match tally.max_len {
        // A live scan asks for few lengths.
        0 => tally.all.memory().is_some_and(|memory| memory <= tally.keys() * 3 * MAX_VALUE),
        longest => longest <= MAX_VALUE,
    };
    is_own && is_short && group.pattern.params().count() > 0 && matches!(tally.types[..], [(ValueType::String, _)])
}

/// Examples are the least names of a family, so families with the same ids have the same ones.
fn sample_ids<'a>(group: &'a Group<'_>) -> Vec<Vec<&'a [u8]>> {
    // An env's prefix may stand before the pattern.
    let ids = |name: &'a [u8]| (0..name.len().min(64)).find_map(|start| group.pattern.values(&name[start..]));
    group.tally.all.examples.names().filter_map(ids).collect()
}

fn describe<'a>(context: &Context<'a>, mut set: Vec<(&'a Group<'a>, usize)>, model: MemoryModel) -> Option<Draft<'a>> {
    set.sort_by_key(|(group, _)| (!group.tally.keys(), &group.name));
    let (first, first_word) = set[0];
    let ids = sample_ids(first);
    set.retain(|(group, _)| sample_ids(group).iter().filter(|id| ids.contains(id)).count() * 2 > ids.len());
    let (entities, expires) = (first.tally.keys(), first.tally.no_ttl == 0);
    let total = |figure: &dyn Fn(&Group<'_>, u64) -> u64| {
        set.iter().map(|(group, word)| figure(group, *word as u64)).sum::<u64>()
    };
    // A listpack has 7 bytes of its own, and about 2 around each field and value.
    let listpack = 7 + total(&|group, word| group.tally.len + group.tally.keys() * (word + 4)) / entities;
    let name = (first.tally.name_bytes / entities).saturating_sub(first_word as u64 + 1);
    let memory: u64 = set.iter().map(|(group, _)| group.tally.all.memory()).sum::<Option<u64>>()?;
    let saving = memory.checked_sub(entities * model.small_hash_key(name, listpack, expires))?;
    let saving = context.estimate(saving);
    let others: Vec<_> = set.iter().skip(1).map(|(group, _)| &*group.name).collect();
    let message =
        format!("share ids with {}; one hash for each id would save about {}", others.join(", "), units::size(saving));
    (!others.is_empty()).then(|| Draft {
        count: total(&|group, _| group.tally.keys()),
        memory: Some(memory),
        ..Draft::new(first, &first.tally.all, message, "Keep the fields of an id in one hash")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn needs_shared_ids() {
        let keys = (0..50)
            .flat_map(|id| [format!("user:name:{id}"), format!("user:age:{id}"), format!("user:ban:{}", id + 99)]);
        let found = findings(&RULE, "", keys.map(key));
        assert_eq!(found.iter().map(|finding| finding.count).collect::<Vec<_>>(), [100]);
    }
}
