//! The instances of a report. An instance is one server, or one Cluster with all its shards.

use std::borrow::Cow;
use std::path::Path;

use keyward_core::Health;
use serde::{Deserialize, Serialize};

use crate::report::{Breakdown, BreakdownRow, FORMAT, Report, Source, Totals};

/// The totals of one instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// Its address or path, unless the user named it.
    pub name: String,
    /// The env that its keys were judged as.
    pub env: Option<String>,
    /// Whether all its keys were read.
    pub complete: bool,
    /// When it was read, or its dump was saved.
    pub now_ms: i64,
    /// `None` if it could not be read at all.
    pub totals: Option<Totals>,
    /// The `used_memory` of its fullest shard, since that is the first to evict or refuse writes.
    pub used_memory: Option<u64>,
    /// That shard's `maxmemory`, or 0 for no limit. A dump does not say.
    pub max_memory: Option<u64>,
}

/// The part of a family that is on one instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// The name of an entry of [`Report::instances`].
    pub instance: String,
    /// The family's keys there.
    pub keys: u64,
    /// Their memory.
    pub memory: Option<u64>,
    /// How many of them never expire.
    pub no_ttl: u64,
}

impl Instance {
    /// The one instance of a report that was not joined.
    pub(crate) fn of(sources: &[Source], env: Option<String>, complete: bool, now_ms: i64, totals: Totals) -> Self {
        let was_read = complete || totals.keys > 0;
        let limit = |node: &Health| node.max_memory.filter(|&bytes| bytes > 0);
        let fill =
            |node: &Health| node.used_memory.zip(limit(node)).map_or(0.0, |(used, max)| used as f64 / max as f64);
        let nodes = sources.iter().flat_map(|source| &source.nodes);
        let fullest = nodes.max_by(|a, b| fill(a).total_cmp(&fill(b)).then(a.used_memory.cmp(&b.used_memory)));
        let of_dumps = || sources.iter().filter_map(|source| source.used_memory).max();
        Self {
            name: name_of(sources),
            env,
            complete,
            now_ms,
            totals: was_read.then_some(totals),
            used_memory: fullest.map_or_else(of_dumps, |node| node.used_memory),
            max_memory: fullest.and_then(|node| node.max_memory),
        }
    }
}

/// The name that was given, or else the one source's, the folder that all dumps are in, or all their names.
fn name_of(sources: &[Source]) -> String {
    if let Some(name) = sources.iter().find_map(|source| source.instance.clone()) {
        return name;
    }
    let is_file = |source: &Source| !source.name.contains("://");
    let folder = sources.first().filter(|first| sources.len() > 1 && is_file(first)).and_then(|first| {
        let holds_all = |folder: &&Path| sources.iter().all(|source| Path::new(&source.name).starts_with(folder));
        Path::new(&first.name).ancestors().skip(1).find(holds_all).filter(|folder| folder.file_name().is_some())
    });
    match folder {
        Some(folder) => folder.display().to_string(),
        None => sources.iter().map(|source| &*source.name).collect::<Vec<_>>().join(" + "),
    }
}

impl Report {
    /// The report of an instance that could not be read at all, to be joined with those that could.
    pub fn of_dead_instance(name: String, env: Option<String>, cause: String, now_ms: i64) -> Self {
        Self {
            format: FORMAT,
            now_ms,
            sources: vec![Source { name, now_ms, failure: Some(cause), ..Source::default() }],
            env,
            separator: ':',
            ..Self::default()
        }
    }

    /// [`Self::instances`], or the only instance of a report that was not joined.
    pub fn all_instances(&self) -> Cow<'_, [Instance]> {
        if !self.instances.is_empty() {
            return Cow::Borrowed(&self.instances);
        }
        Cow::Owned(vec![Instance::of(&self.sources, self.env.clone(), self.complete, self.now_ms, self.totals.clone())])
    }

    /// Names the instance of a report that was not joined.
    pub fn name_instance(&mut self, name: &str) {
        if name_of(&self.sources) != name {
            self.sources.iter_mut().for_each(|source| source.instance = Some(name.into()));
        }
    }

    /// `--by source`: a row for each instance that was read, the most memory first.
    pub fn by_source(&self) -> Breakdown {
        let instances = self.all_instances();
        let rows = instances.iter().filter_map(|instance| {
            let Totals { keys, memory, no_ttl, .. } = *instance.totals.as_ref()?;
            Some(BreakdownRow { value: instance.name.clone(), keys, memory, no_ttl, growth: None })
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.memory, row.keys)));
        Breakdown { by: "source".into(), rows, exact: true }
    }
}

/// Two addresses lead to one server, or to a primary and its replica.
#[derive(Debug, thiserror::Error)]
#[error("{0} and {1} hold the same keys, since both are one server's; name one of them")]
pub struct SameKeys(String, String);

impl Source {
    /// Fails if one of the `earlier` sources holds the same keys, which would then be counted twice.
    pub fn refuse_copy_among(&self, earlier: &[Self]) -> Result<(), SameKeys> {
        let is_held = |(id, db): &(String, Option<u32>)| {
            let shares_db = |ours: &Option<u32>| db.zip(*ours).is_none_or(|(theirs, ours)| theirs == ours);
            self.holdings.iter().any(|(our_id, our_db)| id == our_id && shares_db(our_db))
        };
        let label = |source: &Self| match &source.instance {
            Some(instance) => format!("{instance}={}", source.name),
            None => source.name.clone(),
        };
        match earlier.iter().find(|other| other.holdings.iter().any(is_held)) {
            Some(other) => Err(SameKeys(label(other), label(self))),
            None => Ok(()),
        }
    }
}
