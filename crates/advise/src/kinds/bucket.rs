//! `bucket`: put small strings with neighbouring ids into one packed hash.

use keyward_core::ValueType;
use keyward_schema::{BuiltIn, Part, Role};

use super::{Context, Proposal, WORTHWHILE_PARTS};
use crate::keyspace::Family;
use crate::price::{Change, Edit, Hashes, string_len};
use crate::report::Kind;
use crate::sample::IDS_PER_RANGE;
use crate::server::Limit;

/// With fewer keys than this to a hash, or fewer keys in all, the saving is not worth the indirection.
const MIN_FILL: f64 = 5.0;
const MIN_KEYS: u64 = 1000;
/// The field, a number below 100, and a field's TTL, in a listpack.
const FIELD_BYTES: f64 = 2.0;
const FIELD_TTL_BYTES: f64 = 10.0;
/// What a hash with field TTLs takes for its place in the server's index of them.
const TTL_INDEX_BYTES: u64 = 48;

pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    let (settings, release) = (context.server.settings, context.server.release);
    // Valkey has field TTLs too, but never packs a hash that has them.
    let packs_field_ttls = release.is_some_and(|release| !release.is_valkey && release.line >= (7, 4));
    context.each_family(|index, family| {
        let (counted, (ranges, keys)) = (family.counted, family.id_ranges);
        let (strings, expires) = (keys as f64 / ranges.max(1) as f64, counted.no_ttl < counted.keys || family.ttl.wants_ttl());
        let fits = |sample| string_len(sample, settings.model) <= settings.limits.get(Limit::HashValue);
        let is_possible = family.is_own()
            && family.has_only(ValueType::String)
            && family.role != Some(Role::Lock)
            && (packs_field_ttls || !expires)
            && settings.limits.get(Limit::HashEntries) >= IDS_PER_RANGE
            && family.samples.iter().all(|sample| fits(sample) && !sample.may_be_edited_in_place());
        let id = id_name(family).filter(|_| is_possible && context.audit.report.sample.is_none() && counted.keys >= MIN_KEYS && strings >= MIN_FILL)?;
        let hashes = Hashes {
            strings,
            bytes_per_string: FIELD_BYTES + if expires { FIELD_TTL_BYTES } else { 0.0 },
            bytes_per_hash: if expires { TTL_INDEX_BYTES } else { 0 },
            name_cut: IDS_PER_RANGE.ilog10().into(),
            expires: false,
        };
        let change = Change::of(index, Edit::IntoHashes(hashes));
        let how = format!(
            "Keep each string in the hash numbered {id} / {IDS_PER_RANGE}, under the field {id} % {IDS_PER_RANGE}, with \
             HSET, HGET and HINCRBY{}. Give the hashes a name of their own.",
            if expires { ", and set its TTL with HEXPIRE" } else { "" }
        );
        let cost = format!(
            "Readers and writers change together, and the keys must be moved. Eviction drops a whole hash, of about \
             {strings:.0} values."
        );
        let proposal = Proposal::new(Kind::Bucket, Some(index), change, how, cost).number("per_hash", IDS_PER_RANGE);
        // Much of this saving lies in the keyspace's tables, which a family's own bytes leave out.
        (context.forecast.saving(&proposal.change) >= counted.memory? / WORTHWHILE_PARTS).then_some(proposal)
    })
}

/// The name of the last parameter, if that is a number and no digit follows it.
fn id_name<'f>(family: &'f Family<'_>) -> Option<&'f str> {
    let has_no_digit = |part: &&Part| matches!(part, Part::Literal(text) if !text.iter().any(u8::is_ascii_digit));
    match family.pattern.parts().iter().rev().find(|part| !has_no_digit(part))? {
        Part::Param(param) if param.kind.is(BuiltIn::Int) => Some(&param.name),
        _ => None,
    }
}
