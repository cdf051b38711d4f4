//! The entries of a report, before they become text. Every key is in exactly one.

use keyward_schema::{Family, Pattern, Standing};

use super::tally::Tally;
use crate::report::Storm;

pub struct Group<'s> {
    pub name: String,
    pub standing: Standing,
    pub pattern: Pattern,
    /// The family that it is, or is an old name of. For undeclared keys, the one that was inferred.
    pub family: Option<&'s Family>,
    pub tally: Tally,
    /// The highest first.
    pub storms: Vec<Storm>,
}

impl<'s> Group<'s> {
    pub fn owner(&self) -> Option<&str> {
        self.family?.owner.as_deref()
    }

    pub fn is_preset(&self) -> bool {
        self.family.is_some_and(|family| family.preset.is_some())
    }

    pub fn is_old_name(&self) -> bool {
        matches!(self.standing, Standing::Legacy | Standing::Retired)
    }
}
