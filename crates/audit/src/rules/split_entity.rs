//! The rule `split-entity`.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use keyward_core::{Level, ValueType, units};
use keyward_rdb::MemoryModel;
use keyward_schema::Part;

use super::{Context, Draft, Facts, Rule, Test};
use crate::stats::group::Group;

/// The rule's name, level, help and test.
pub const RULE: Rule = Rule::new(
    "split-entity",
    Level::Note,
    "Short strings share an id, and would be smaller as one hash",
    "Each key costs some 50 bytes before it holds anything. `user:name:1` and `user:age:1` pay that twice, while \
     the hash `user:1` pays it once, packs its fields, and is read and expired in one command. The saving is an \
     estimate, from the families' average sizes.",
    Test::Keyspace(check),
)
.needing(Facts::TYPE.and(Facts::MEMORY));

/// The default `hash-max-listpack-value`: a longer value unpacks the hash.
const MAX_VALUE: u64 = 64;
/// What the largest integer takes in a hash. As a string's value it takes nothing.
const INTEGER_BYTES: u64 = 8;

/// The lengths of a family's strings.
struct Lengths {
    total: u64,
    longest: u64,
}

/// A scan asks for few lengths. What the memory leaves room for then stands in, so that the saving errs low.
fn lengths(context: &Context<'_>, group: &Group<'_>) -> Option<Lengths> {
    let tally = &group.tally;
    if !is_scanned(context) {
        return Some(Lengths { total: tally.len, longest: tally.max_len });
    }
    let (name, expires) = (tally.name_bytes / tally.keys(), tally.no_ttl == 0);
    let overhead = (0..=MAX_VALUE).map(|len| model(context).string_key(name, len, expires) - len).min()?;
    Some(Lengths {
        total: tally.all.memory()?.saturating_sub(tally.keys() * overhead).max(tally.keys() * INTEGER_BYTES),
        longest: tally.max_memory.saturating_sub(overhead),
    })
}

fn is_scanned(context: &Context<'_>) -> bool {
    context.sources.iter().any(|source| source.live)
}

fn model(context: &Context<'_>) -> MemoryModel {
    context.sources.first().map(|source| source.model).unwrap_or_default()
}

/// One of the families that could be fields of the same hash.
struct Field<'a> {
    group: &'a Group<'a>,
    /// The length of the word that sets it apart, which would name the field.
    word: u64,
    value_bytes: u64,
}

/// A family whose strings could be one field of a hash.
#[derive(Clone, Debug)]
pub struct HashField {
    /// The family's name in the report.
    pub family: String,
    /// The length of the word that sets its names apart from its siblings', which would name the field.
    pub name_len: u64,
}

/// The families behind each finding, whether or not the rule is on.
pub(crate) fn entities(context: &Context<'_>) -> Vec<Vec<HashField>> {
    let field = |field: &Field<'_>| HashField { family: field.group.name.clone(), name_len: field.word };
    sibling_sets(context).iter().map(|set| set.iter().map(field).collect()).collect()
}

fn check<'a>(context: &Context<'a>) -> Vec<Draft<'a>> {
    sibling_sets(context).into_iter().filter_map(|set| describe(context, set)).collect()
}

/// The sets of families that share their ids, each with its largest family first.
fn sibling_sets<'a>(context: &Context<'a>) -> Vec<Vec<Field<'a>>> {
    // Families whose names differ in one word, by what is left without it and by whether they expire.
    let mut siblings: HashMap<_, Vec<_>> = HashMap::default();
    for group in context.groups.iter().filter(|group| holds_own_strings(group)) {
        let Some(lengths) = lengths(context, group).filter(|lengths| lengths.longest <= MAX_VALUE) else { continue };
        let parts = group.pattern.parts().iter().map(|part| match part {
            Part::Literal(bytes) => &bytes[..],
            Part::Param(_) => b"\0",
        });
        let outline = bstr::concat(parts);
        let words: Vec<&[u8]> = outline.split(|&byte| byte == context.naming().separator).collect();
        for (index, word) in words.iter().enumerate().skip(1).filter(|(_, word)| !word.contains(&0)) {
            let rest = bstr::join(":", words[..index].iter().chain([&&b"*"[..]]).chain(&words[index + 1..]));
            let field = Field { group, word: word.len() as u64, value_bytes: lengths.total };
            siblings.entry((rest, group.tally.no_ttl == 0)).or_default().push(field);
        }
    }
    let mut sets: Vec<_> = siblings.into_iter().filter(|(_, set)| set.len() > 1).collect();
    sets.sort_by(|(a, _), (b, _)| a.cmp(b));
    // A family may have siblings in two of its words, and its keys must not count twice.
    let mut reported = HashSet::default();
    let sets = sets.into_iter().map(|(_, set)| sharing_ids(set));
    sets.filter(|set| set.len() > 1 && reported.insert(&set[0].group.name)).collect()
}

fn holds_own_strings(group: &Group<'_>) -> bool {
    let is_own = !group.is_preset() && !group.is_old_name() && group.family.is_some();
    is_own && group.pattern.params().count() > 0 && matches!(group.tally.types[..], [(ValueType::String, _)])
}

/// Examples are the least names of a family, so families with the same ids have the same ones.
fn sample_ids<'a>(group: &'a Group<'_>) -> Vec<Vec<&'a [u8]>> {
    // An env's prefix may stand before the pattern.
    let ids = |name: &'a [u8]| (0..name.len().min(64)).find_map(|start| group.pattern.values(&name[start..]));
    group.tally.all.examples.names().filter_map(ids).collect()
}

fn sharing_ids(mut fields: Vec<Field<'_>>) -> Vec<Field<'_>> {
    fields.sort_by_key(|field| (Reverse(field.group.tally.keys()), &field.group.name));
    let ids = sample_ids(fields[0].group);
    fields.retain(|field| sample_ids(field.group).iter().filter(|id| ids.contains(id)).count() * 2 > ids.len());
    fields
}

fn describe<'a>(context: &Context<'a>, fields: Vec<Field<'a>>) -> Option<Draft<'a>> {
    let Field { group: first, word: first_word, .. } = fields[0];
    let (entities, expires) = (first.tally.keys(), first.tally.no_ttl == 0);
    // A listpack has 7 bytes of its own and a ziplist 11, with about 2 around each field and value.
    let head = if model(context) == MemoryModel::Redis6 { 11 } else { 7 };
    let packed = fields.iter().map(|field| field.value_bytes + field.group.tally.keys() * (field.word + 4));
    let listpack = head + packed.sum::<u64>() / entities;
    let name = (first.tally.name_bytes / entities).saturating_sub(first_word + 1);
    let memory = fields.iter().map(|field| field.group.tally.all.memory()).sum::<Option<u64>>()?;
    let as_hashes = entities * model(context).small_hash_key(name, listpack, expires);
    let saving = memory.checked_sub(as_hashes).filter(|&saving| saving > 0)?;
    let saving = units::size(context.estimate(saving));
    let others: Vec<_> = fields.iter().skip(1).map(|field| &*field.group.name).collect();
    let bound = if is_scanned(context) { " or more" } else { "" };
    let message =
        format!("share ids with {}; one hash for each id would save about {saving}{bound}", others.join(", "));
    Some(Draft::of_all(first, message, "Keep the fields of an id in one hash"))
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
        assert_eq!(found.iter().map(|finding| finding.count).collect::<Vec<_>>(), [50]);
    }
}
