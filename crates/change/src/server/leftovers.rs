//! Finds the staging keys that are on the servers.

use std::ops::ControlFlow;

use keyward_client::{Pace, Plan, Probes, Visitor, Wanted, scan};
use keyward_core::{Key, at_once};
use keyward_schema::STAGING_PREFIX;

use super::Instance;
use crate::{DbKey, Result};

/// Collects the staging keys among those of a scan.
#[derive(Default)]
pub struct StagingKeys(pub Vec<DbKey>);

impl StagingKeys {
    /// Keeps the staging keys among these.
    pub fn add<'k>(&mut self, keys: impl Iterator<Item = Key<'k>>) {
        let staging = keys.filter(|key| key.name.starts_with(STAGING_PREFIX.as_bytes()));
        self.0.extend(staging.map(|key| DbKey { db: key.db, name: key.name.into() }));
    }
}

impl Visitor for StagingKeys {
    fn visit<'k>(&mut self, keys: impl Iterator<Item = Key<'k>>, _now_ms: i64) -> ControlFlow<()> {
        self.add(keys);
        ControlFlow::Continue(())
    }
}

/// A scan for the same keys and for staging keys too, which spares a second walk of the keyspace. For `tmp:*` it is
/// `[tk][me][py][:w]*`. `None` if it would find many other keys as well.
pub fn with_staging_keys(wanted: &Wanted) -> Option<Wanted> {
    let Wanted::Matching(glob) = wanted else { return (*wanted == Wanted::All).then_some(Wanted::All) };
    let start = glob.strip_suffix(b"*").filter(|start| start.len() <= STAGING_PREFIX.len())?;
    if start.iter().any(|byte| b"*?[]\\{".contains(byte)) {
        return None;
    }
    let classes =
        start.iter().zip(STAGING_PREFIX.bytes()).flat_map(|(&ours, theirs)| [b'[', b'\\', ours, theirs, b']']);
    Some(Wanted::Matching(classes.chain(*b"*").collect()))
}

impl Instance {
    /// Scans these databases of every shard. `None` stands for all that had keys when the instance was opened.
    pub fn staging_keys(&mut self, databases: &[Option<u32>]) -> Result<Vec<DbKey>> {
        let wanted = Wanted::Matching(format!("{STAGING_PREFIX}*").into());
        // `--rate` is for the keys that are changed. The pacer still yields to other clients.
        let plan = Plan { wanted, probes: Probes::NAMES, pace: Pace::default(), nodes: self.shards() };
        let found = at_once(&mut self.primaries, |primary| {
            let (mut found, mut listed) = (StagingKeys::default(), Vec::new());
            for &only in databases {
                listed.extend(primary.node.databases(only)?);
            }
            listed.sort_by_key(|database| database.number);
            listed.dedup_by_key(|database| database.number);
            if listed.is_empty() {
                return Ok(found.0);
            }
            scan(&mut primary.node, &listed, &plan, &mut found).failure.map_or(Ok(found.0), Err)
        });
        Ok(found.into_iter().collect::<keyward_client::Result<Vec<_>>>()?.concat())
    }
}
