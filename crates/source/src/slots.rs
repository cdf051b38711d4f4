//! The Cluster slots of dumps: which are a dump's own, and how many they cover together.

use std::collections::BTreeSet;

use keyward_core::units;
use keyward_rdb::DumpInfo;

const SLOTS: u64 = keyward_core::SLOTS as u64;

/// Whether a key of this name belongs to one of these slots.
#[inline]
pub fn is_within(name: &[u8], slots: &BTreeSet<u16>) -> bool {
    !slots.is_empty() && slots.contains(&keyward_core::slot(name))
}

/// The slots in which a dump holds keys, less those that it was still importing.
pub fn owned(dump: &DumpInfo) -> impl Iterator<Item = u16> {
    dump.slots.difference(&dump.importing_slots).copied()
}

/// Says what share of the slots these Cluster dumps cover, so that a missing shard shows.
pub fn coverage_note(dumps: &[&DumpInfo]) -> String {
    let covered = dumps.iter().flat_map(|dump| owned(dump)).collect::<BTreeSet<_>>().len() as u64;
    let subject = match dumps.len() {
        1 => "this Cluster dump holds".into(),
        count => format!("the {count} Cluster dumps together hold"),
    };
    let rest = if covered < SLOTS { "; the others are empty, or in shards whose dumps were not given" } else { "" };
    let (percent, covered, all) = (covered * 100 / SLOTS, units::count(covered), units::count(SLOTS));
    format!("{subject} keys in {covered} of the {all} slots ({percent}%){rest}")
}
