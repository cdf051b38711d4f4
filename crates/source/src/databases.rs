//! Which databases the sources of a report cover.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use keyward_audit::report::Source;
use keyward_core::Address;

/// The databases that the addresses name, or `None` if all were read. It fails unless they are the same for every server.
pub fn read_from(sources: &[Source]) -> Result<Option<Vec<u32>>> {
    let mut by_server = BTreeMap::<String, BTreeSet<Option<u32>>>::new();
    for source in sources {
        let (server, db) = match source.name.parse::<Address>() {
            Ok(address) => (Address { db: None, ..address.clone() }.to_string(), address.db),
            Err(_) => (source.name.clone(), None),
        };
        by_server.entry(server).or_default().insert(db);
    }
    let mut choices = BTreeSet::from_iter(by_server.into_values().map(Option::<Vec<u32>>::from_iter));
    ensure!(
        choices.len() < 2,
        "the sources name different databases, so it is unclear which to count in each dump; \
         compare one server at a time, or with a saved report"
    );
    Ok(choices.pop_first().flatten())
}
