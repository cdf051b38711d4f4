//! `merge-strings`: put the strings that share an id into one hash. The audit's `split-entity` finds them.

use keyward_audit::HashField;
use keyward_rdb::listpack_entry;
use keyward_schema::Role;

use super::{Context, Proposal};
use crate::keyspace::Family;
use crate::price::{Change, Edit, Hashes, as_field_value};
use crate::report::Kind;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    context.audit.split_entities.iter().filter_map(|fields| merge(context, fields)).collect()
}

fn merge(context: &Context<'_>, fields: &[HashField]) -> Option<Proposal> {
    let indexes = fields.iter().map(|field| context.index_of(&field.family)).collect::<Option<Vec<_>>>()?;
    let families: Vec<_> = indexes.iter().map(|&index| &context.families[index]).collect();
    let first = families[0];
    if !families.iter().all(|family| family.role != Some(Role::Lock) && expire_alike(family, first)) {
        return None;
    }
    let model = context.server.settings.model;
    let names =
        fields.iter().zip(&families).map(|(field, family)| listpack_entry(field.name_len, None) * family.counted.keys);
    let others = families[1..].iter().map(|family| family.sum(|sample| as_field_value(sample, model) as f64));
    let hashes = Hashes {
        strings: 1.0,
        bytes_per_string: (names.sum::<u64>() as f64 + others.sum::<f64>()) / first.counted.keys as f64,
        bytes_per_hash: 0,
        name_cut: fields[0].name_len + 1,
        expires: first.counted.no_ttl == 0,
    };
    let mut change = Change::of(indexes[0], Edit::IntoHashes(hashes));
    change.edits.extend(indexes[1..].iter().map(|&index| (index, Edit::IntoOthers)));
    let names = Vec::from_iter(families.iter().map(|family| family.name())).join(", ");
    let how = format!("Keep {names} as the fields of one hash for each id, with HSET and HGET.");
    let cost = "Readers and writers change together, and the keys must be moved. An id's fields expire and are evicted \
                together.";
    Some(Proposal::new(Kind::MergeStrings, Some(indexes[0]), change, how, cost).text("families", names))
}

/// Whether one TTL would do for both: neither has any, or all their keys have and the longest are within a quarter.
fn expire_alike(ours: &Family<'_>, theirs: &Family<'_>) -> bool {
    let longest = |family: &Family<'_>| family.counted.time_left.as_ref().map(|left| left.max_ms);
    match (longest(ours), longest(theirs)) {
        (None, None) => true,
        (Some(a), Some(b)) => ours.counted.no_ttl + theirs.counted.no_ttl == 0 && a.abs_diff(b) <= a.max(b) / 4,
        _ => false,
    }
}
