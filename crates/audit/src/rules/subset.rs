//! Which of a family's keys a finding is about. `keys --rule` and the changes select exactly these.

use std::ops::Range;

use keyward_core::{Key, tagged_slot};

use super::RuleId;

/// Some of the keys of one family.
#[derive(Clone, Debug, Default)]
pub(crate) enum Subset {
    /// Those that break the rule, which is decided for each key.
    #[default]
    Breaking,
    All,
    WithTtl,
    /// Those with a deadline in this span of Unix milliseconds.
    Expiring(Range<i64>),
    /// Those whose hash tag puts them in this slot.
    InSlot(u16),
}

impl Subset {
    /// `breaks` says whether the key breaks the rule by itself.
    pub fn contains(&self, key: &Key<'_>, breaks: bool) -> bool {
        match self {
            Self::Breaking => breaks,
            Self::All => true,
            Self::WithTtl => key.expire_at_ms.is_some(),
            Self::Expiring(span) => key.expire_at_ms.is_some_and(|deadline| span.contains(&deadline)),
            Self::InSlot(slot) => tagged_slot(key.name) == Some(*slot),
        }
    }
}

/// The keys behind one finding.
#[derive(Clone, Debug)]
pub(crate) struct FindingKeys {
    pub rule: RuleId,
    /// The family's name in the report.
    pub family: String,
    pub subset: Subset,
}
