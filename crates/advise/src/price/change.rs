//! A change, in the terms that its price depends on.

use crate::sample::{GroupSize, Sample};
use crate::server::{Limit, Limits, Settings};
use keyward_rdb::MemoryModel;

/// New settings for the server, and edits to families, by their indexes.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub model: Option<MemoryModel>,
    /// No limit is lowered.
    pub limits: Option<Limits>,
    pub compresses_lists: bool,
    pub edits: Vec<(usize, Edit)>,
}

impl Change {
    pub fn of(family: usize, edit: Edit) -> Self {
        Self { edits: vec![(family, edit)], ..Self::default() }
    }

    /// The settings after it.
    pub fn applied_to(&self, settings: Settings) -> Settings {
        let raise = |limits: Limits, limit| limits.raised(limit, self.limits.map_or(0, |wanted| wanted.get(limit)));
        Settings {
            model: self.model.unwrap_or(settings.model),
            limits: Limit::ALL.into_iter().fold(settings.limits, raise),
            compresses_lists: settings.compresses_lists || self.compresses_lists,
        }
    }
}

/// What is done to the keys of one family.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Strings are stored with zstd.
    Compress,
    /// Names lose so many bytes.
    Shorten(u64),
    /// Strings become the fields of hashes.
    IntoHashes(Hashes),
    /// Strings become fields of hashes that another family pays for.
    IntoOthers,
    /// Streams lose what all their groups are done with.
    Trim,
    /// Streams lose the groups that have not read for so many seconds.
    DropGroups(u64),
    /// This share of the keys is deleted, whatever their size.
    RemoveShare(f64),
    /// Some keys are deleted.
    Remove(Removal),
}

impl Edit {
    /// Whether it changes how values are stored. A family can take only one such edit.
    pub fn is_restructuring(self) -> bool {
        matches!(self, Self::Compress | Self::IntoHashes(_) | Self::IntoOthers)
    }
}

/// The hashes that take in a family's strings.
#[derive(Clone, Copy, Debug)]
pub struct Hashes {
    /// How many of the strings each holds, on average.
    pub strings: f64,
    /// What each string brings into the listpack besides its value.
    pub bytes_per_string: f64,
    /// What each hash takes besides its key and its listpack.
    pub bytes_per_hash: u64,
    /// How much shorter its name is than a string's.
    pub name_cut: u64,
    /// Whether the hash takes over the strings' TTL.
    pub expires: bool,
}

/// Which keys are deleted.
#[derive(Clone, Copy, Debug)]
pub enum Removal {
    /// Those with no TTL that have been idle for so many seconds.
    Idle(u64),
    /// Those whose LFU counter has decayed to nothing.
    Unused,
    /// Those with less than so many milliseconds left, which a TTL that much shorter would have ended.
    ExpiringWithin(u64),
}

impl Removal {
    pub fn takes(self, sample: &Sample) -> bool {
        match self {
            Self::Idle(seconds) => sample.key.expire_at_ms.is_none() && idle_seconds(sample) >= Some(seconds),
            Self::Unused => sample.key.frequency == Some(0) && !may_share_its_object(sample),
            Self::ExpiringWithin(ms) => time_left_ms(sample).is_some_and(|left| left < ms),
        }
    }
}

/// Keys that hold the same small number may share one object, and so one idle time and counter.
fn may_share_its_object(sample: &Sample) -> bool {
    sample.key.encoding == keyward_core::Encoding::Int && sample.key.len.is_some_and(|digits| digits <= 4)
}

/// How long the key has gone unused, if that is known.
pub fn idle_seconds(sample: &Sample) -> Option<u64> {
    sample.key.idle_seconds.filter(|_| !may_share_its_object(sample)).map(u64::from)
}

/// `None` for a key with no TTL.
pub fn time_left_ms(sample: &Sample) -> Option<u64> {
    Some(sample.key.expire_at_ms?.saturating_sub(sample.now_ms?).max(0).cast_unsigned())
}

/// Whether a group has work waiting, and yet none of its consumers has tried to read for so many seconds.
pub fn is_dead(group: &GroupSize, sample: &Sample, seconds: u64) -> bool {
    let silence_ms = sample.now_ms.zip(group.seen_at_ms).map(|(now, seen)| now.saturating_sub(seen));
    (group.is_behind || group.pending > 0) && silence_ms.is_some_and(|ms| ms > 0 && ms as u64 / 1000 >= seconds)
}
