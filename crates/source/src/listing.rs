//! Reads chosen keys: those of a selection, or those of one name.

use anyhow::{Result, bail};
use keyward_audit::report::Sample;
use keyward_audit::{Criteria, Match, Options, Selected, Selector};
use keyward_client::{Probes, Wanted};
use keyward_core::Key;
use keyward_names::Masker;

use crate::{Lengths, Request, Sources, gap_warnings, require_whole};

const SHOWN_NEAR_MISSES: usize = 5;

/// What the user should know about a list of keys.
#[derive(Default)]
pub struct Listing {
    /// One for each selected rule that could not be checked in full.
    pub warnings: Vec<String>,
    /// How many keys were not selected, though their names hold the wanted values.
    pub near_misses: u64,
    /// The first few of those names, masked.
    pub near_miss_examples: Vec<String>,
    /// Present if the keys are from a sample.
    pub sample: Option<Sample>,
}

impl Sources {
    /// Hands each selected key to `visit`. It audits first if the criteria need that, and fails
    /// unless every key was read.
    ///
    /// A server is asked only for what the selection needs, unless the caller `wants_all_facts`.
    pub fn list(
        &self,
        criteria: Criteria,
        wants_all_facts: bool,
        mut visit: impl FnMut(&Selected<'_>) -> Result<()>,
    ) -> Result<Listing> {
        let rules = criteria.rules.clone();
        let needs_audit = criteria.needs_audit(self.scope());
        if needs_audit && !self.can_be_read_twice() {
            bail!(
                "this selection is known only after an audit, and a pipe can't be read twice; save the dump to a file"
            );
        }
        let audit = needs_audit.then(|| self.audit(Options::default())).transpose()?;
        audit.iter().try_for_each(|audit| require_whole(&audit.report.sources, "the selection needs a whole audit"))?;
        let mut selector = Selector::new(self.scope(), criteria, audit.as_ref())?;
        let (probes, lengths) = match wants_all_facts {
            true => (Probes::ALL, Lengths::All),
            false => (Probes::for_facts(selector.needs()), Lengths::NearLimits),
        };
        let request = Request { wanted: selector.prefilter().map_or(Wanted::All, Wanted::Matching), probes, lengths };
        let (mut listing, mut masker) = (Listing::default(), Masker::new(self.scope().schema, false));
        let read = self.read(&request, |batch| {
            selector.select(batch, |found| match found {
                Match::Selected(selected) => visit(&selected),
                Match::NearMiss(key) => {
                    listing.near_misses += 1;
                    if listing.near_miss_examples.len() < SHOWN_NEAR_MISSES {
                        listing.near_miss_examples.push(masker.show(key.name));
                    }
                    Ok(())
                }
            })
        })?;
        require_whole(&read, "the list is incomplete")?;
        Ok(Listing { warnings: gap_warnings(&read, &rules), sample: Sample::of(&read), ..listing })
    }

    /// Hands the name and type of every key to `visit`, ahead of an audit of the same sources.
    pub fn observe(&self, mut visit: impl FnMut(&[u8], &str)) -> Result<()> {
        if !self.can_be_read_twice() {
            bail!("this takes two readings, and a pipe can't be read twice; save the dump to a file");
        }
        let read = self.read(&Request::AUDIT, |batch| {
            batch.keys().for_each(|key| visit(key.name, key.value_type.as_str()));
            Ok(())
        })?;
        require_whole(&read, "not every key could be read")
    }

    /// Each key of this name, with the time at which it was seen.
    pub fn look_up<'n>(&self, name: &'n [u8]) -> Result<Vec<(Key<'n>, i64)>> {
        let mut found = Vec::new();
        let request = Request { wanted: Wanted::Named(name.into()), probes: Probes::ALL, lengths: Lengths::All };
        let read = self.read(&request, |batch| {
            let is_wanted =
                |key: &Key<'_>| key.name == name && key.expire_at_ms.is_none_or(|deadline| deadline > batch.now_ms);
            found.extend(batch.keys().filter(is_wanted).map(|key| (Key { name, ..key }, batch.now_ms)));
            Ok(())
        })?;
        require_whole(&read, "the key could not be looked up")?;
        // Databases are asked together, and answer in any order.
        found.sort_by_key(|(key, _)| key.db);
        Ok(found)
    }
}
