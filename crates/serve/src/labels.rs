//! Which families may be named in a metric's labels.
//!
//! The schema bounds its own names. An inferred name is made of a pattern's words, so it would give away the key of a
//! family of one, and a keyspace that changes could make new ones for ever.

use std::collections::BTreeSet;

use keyward_audit::report::Family;
use keyward_schema::Standing;

/// Over the life of the process.
const MAX_INFERRED: usize = 50;
const MIN_KEYS: u64 = 100;
const OTHER: &str = "(other)";

#[derive(Default)]
pub struct FamilyLabels {
    admitted: BTreeSet<String>,
}

impl FamilyLabels {
    /// Names go to the first who ask, so ask for the biggest families first.
    pub fn of<'f>(&mut self, family: &'f Family) -> &'f str {
        if !matches!(family.standing, Standing::Unknown | Standing::Inferred) {
            return &family.name;
        }
        let has_parameter = family.pattern.replace("{{", "").contains('{');
        if has_parameter && family.keys >= MIN_KEYS && self.admitted.len() < MAX_INFERRED {
            self.admitted.insert(family.name.clone());
        }
        if has_parameter && self.admitted.contains(&family.name) { &family.name } else { OTHER }
    }
}
