//! The names of staging keys: `keyward:staging:{TAG}:RUN:OFFSET:INDEX:PLACES:ROLE`.
//!
//! The tag puts the key in a chosen slot. The run, offset and index lead to the move's record in its journal. The
//! places are the move's two names and databases in Base64, so that it can be settled if the journal is lost. The first
//! release left them out. A draft needs no record, so its name is `keyward:staging:{TAG}:RUN:RANDOM:draft`.

use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use keyward_core::slot;
use keyward_schema::STAGING_PREFIX;

use crate::task::Task;
use crate::{DbKey, Error, Record};

/// For each slot, the least number that is a hash tag for it.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    // Every change needs this table, so it is made with few checksums. A slot is a CRC that starts from zero, and so that
    // of a number is the XOR of those of its thousands, followed by three zero bytes, and of its last three digits.
    let of = |text: String| usize::from(slot(text.as_bytes()));
    let (mut tags, endings) = (vec![0; 16384], Vec::from_iter((0..1000).map(|ending| of(format!("{ending:03}")))));
    for thousands in (1..110).rev() {
        let start = of(format!("{thousands}\0\0\0"));
        (0..1000).rev().for_each(|ending| tags[start ^ endings[ending as usize]] = thousands * 1000 + ending);
    }
    (0..1000).rev().for_each(|tag: u32| tags[of(tag.to_string())] = tag);
    tags
});

fn beside(key: &DbKey, suffix: std::fmt::Arguments<'_>) -> DbKey {
    let tag = TAGS[usize::from(slot(&key.name))];
    DbKey { db: key.db, name: format!("{STAGING_PREFIX}{{{tag}}}:{suffix}").into() }
}

/// A name in the same slot that no key has.
pub fn trial(key: &DbKey) -> DbKey {
    beside(key, format_args!("trial"))
}

/// A new name in the same slot, under which this run builds the key's value.
pub fn draft(key: &DbKey, run: u32) -> DbKey {
    beside(key, format_args!("{run:08x}:{:016x}:draft", fastrand::u64(..)))
}

/// Whether a staging key is a draft.
pub fn is_draft(name: &[u8]) -> bool {
    name.ends_with(b":draft") && run_of(name).is_some()
}

/// The id of the run that made a staging key.
pub fn run_of(name: &[u8]) -> Option<u32> {
    let run = str::from_utf8(name).ok()?.strip_prefix(STAGING_PREFIX)?.split(':').nth(1)?;
    u32::from_str_radix(run, 16).ok()
}

/// The error for a user whose key patterns leave out staging keys.
pub fn forbidden() -> Error {
    Error::Refused(format!("this change needs the key pattern ~{STAGING_PREFIX}* (NOPERM)"))
}

/// The moves of one run.
#[derive(Clone, Copy)]
pub struct Moves {
    pub names: StagingNames,
    /// Whether a journal has their values. If not, a staging key may be the only place where a value is.
    pub are_journaled: bool,
}

/// Names the staging keys of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StagingNames {
    /// The id in the run's journal.
    pub run: u32,
    pub has_places: bool,
}

impl StagingNames {
    /// The source, while no client can reach it.
    pub fn held(self, task: &Task) -> DbKey {
        self.name(&task.record.key, task, "held")
    }

    /// The value in the target's slot, before it gets the target's name.
    pub fn copy(self, task: &Task) -> DbKey {
        self.name(task.target(), task, "copy")
    }

    /// An empty string that shows that the copy got the target's name.
    pub fn receipt(self, task: &Task) -> DbKey {
        self.name(task.target(), task, "receipt")
    }

    fn name(self, neighbour: &DbKey, task: &Task, role: &str) -> DbKey {
        let (run, (offset, index)) = (self.run, task.position);
        let mut places = String::new();
        if self.has_places {
            let mut bytes = Vec::new();
            task.record.without_facts().write(&mut bytes);
            places = BASE64.encode(bytes) + ":";
        }
        beside(neighbour, format_args!("{run:08x}:{offset}:{index}:{places}{role}"))
    }
}

/// The move that a staging key belongs to, as its name tells.
pub struct StagedMove {
    pub names: StagingNames,
    pub position: (u64, usize),
    /// Its source and target, if the name has them.
    pub record: Option<Record>,
}

impl StagedMove {
    /// `None` for a name that keyward did not make.
    pub fn of(name: &[u8]) -> Option<Self> {
        let parts: Vec<_> = str::from_utf8(name).ok()?.strip_prefix(STAGING_PREFIX)?.split(':').collect();
        let [_tag, run, offset, index, places @ .., "held" | "copy" | "receipt"] = &parts[..] else { return None };
        let record = match places {
            [] => None,
            [places] => Some(Record::read_all(&BASE64.decode(places).ok()?)?.pop().filter(|it| it.target().is_some())?),
            _ => return None,
        };
        let names = StagingNames { run: u32::from_str_radix(run, 16).ok()?, has_places: record.is_some() };
        Some(Self { names, position: (offset.parse().ok()?, index.parse().ok()?), record })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Action;

    #[test]
    fn every_slot_has_its_least_tag() {
        let slots = Vec::from_iter((0..110_000).map(|tag: u32| usize::from(slot(tag.to_string().as_bytes()))));
        assert!((0..16384).eq(TAGS.iter().map(|&tag| slots[tag as usize])));
        assert!(slots.iter().zip(0..).all(|(&slot, tag)| TAGS[slot] <= tag));
    }

    #[test]
    fn a_name_tells_its_move_and_stays_in_its_slot() {
        let (key, target) = (DbKey { db: 3, name: b"a:{b}\xff:".into() }, DbKey { db: 0, name: Vec::new() });
        let record = Record { key, action: Action::Rename(target), seen: None };
        let (task, names) = (Task::at(record, (77, 5)), StagingNames { run: 9, has_places: true });
        assert_eq!(slot(&names.held(&task).name), slot(&task.record.key.name));
        for place in [names.held(&task), names.copy(&task), names.receipt(&task)] {
            let found = StagedMove::of(&place.name).unwrap();
            assert_eq!((found.names, found.position, found.record.as_ref()), (names, (77, 5), Some(&task.record)));
        }
        assert!(StagedMove::of(&trial(&task.record.key).name).is_none());
    }
}
