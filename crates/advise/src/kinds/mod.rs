//! The kinds of advice, a file each. A kind says when a change is possible and harmless, and how to make it. It
//! leaves the saving to `price`.

mod bucket;
mod cold_keys;
mod compress;
mod compress_list;
mod finished_jobs;
mod listpack;
mod merge_strings;
mod purge_old;
mod shorten_name;
mod shorten_ttl;
mod streams;
mod upgrade;

use std::collections::BTreeMap;

use keyward_audit::{Audit, Commands};
use keyward_schema::Scope;

use crate::keyspace::Family;
use crate::price::{Change, Forecast};
use crate::report::{Kind, Setting};
use crate::server::Server;

/// A change to a family's code or to a limit must free one part in so many of that family.
const WORTHWHILE_PARTS: u64 = 10;

const KINDS: [fn(&Context<'_>) -> Vec<Proposal>; 13] = [
    purge_old::propose,
    compress::propose,
    listpack::propose,
    bucket::propose,
    merge_strings::propose,
    shorten_name::propose,
    streams::propose_trim,
    streams::propose_drop,
    finished_jobs::propose,
    cold_keys::propose,
    shorten_ttl::propose,
    compress_list::propose,
    upgrade::propose,
];

/// What a kind may look at.
pub struct Context<'a> {
    pub scope: Scope<'a>,
    pub audit: &'a Audit,
    pub families: &'a [Family<'a>],
    pub server: &'a Server,
    /// The keyspace as it is.
    pub forecast: Forecast<'a>,
    pub commands: &'a Commands,
    /// How long a key or a consumer group must have gone unused to count as abandoned.
    pub idle_seconds: u64,
    /// Whether key names are shown unmasked.
    pub reveal: bool,
}

impl Context<'_> {
    /// What `propose` makes of each family, which it is given with its index.
    fn each_family(&self, mut propose: impl FnMut(usize, &Family<'_>) -> Option<Proposal>) -> Vec<Proposal> {
        self.families.iter().enumerate().filter_map(|(index, family)| propose(index, family)).collect()
    }

    fn index_of(&self, family: &str) -> Option<usize> {
        self.families.iter().position(|each| each.name() == family)
    }

    /// Whether the change frees enough of this family to be worth its cost.
    fn is_worthwhile(&self, family: usize, change: &Change) -> bool {
        let saving = self.forecast.family_saving(family, change);
        saving > 0 && saving >= self.forecast.family_bytes(family) / WORTHWHILE_PARTS
    }
}

/// Advice that has yet to be priced. See [`Advice`](crate::Advice) for the fields.
pub struct Proposal {
    pub kind: Kind,
    pub family: Option<usize>,
    pub change: Change,
    pub settings: BTreeMap<String, Setting>,
    pub how: String,
    pub command: Option<String>,
    pub cost: String,
    /// Whether it deletes keys that are not known to be a cache, which keeps it out of the total.
    pub needs_consent: bool,
}

impl Proposal {
    fn new(kind: Kind, family: Option<usize>, change: Change, how: impl Into<String>, cost: impl Into<String>) -> Self {
        let (how, cost) = (how.into(), cost.into());
        Self { kind, family, change, settings: BTreeMap::new(), how, command: None, cost, needs_consent: false }
    }

    fn number(mut self, name: &str, value: u64) -> Self {
        self.settings.insert(name.into(), Setting::Number(value));
        self
    }

    fn text(mut self, name: &str, value: impl Into<String>) -> Self {
        self.settings.insert(name.into(), Setting::Text(value.into()));
        self
    }
}

/// The proposals of every kind.
pub fn propose(context: &Context<'_>) -> Vec<Proposal> {
    KINDS.iter().flat_map(|kind| kind(context)).collect()
}
