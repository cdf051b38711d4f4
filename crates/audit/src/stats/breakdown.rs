//! `--by`: totals for each owner, database or shard, or for each value of a parameter.

use std::ops::Range;

use foldhash::HashMap;
use keyward_core::{Key, name_text};
use keyward_names::{MASK, Masker, secrets};
use keyward_schema::{Schema, Verdict};

use super::group::Group;
use super::shards::Shard;
use super::sums::Sums;
use crate::Report;
use crate::report::Breakdown;

/// Values met after these limits are reached count as others.
const MAX_VALUES: usize = 100_000;
const MAX_VALUE_BYTES: usize = 16 << 20;
const MAX_ROWS: usize = 1000;

/// What the totals are broken down by.
#[derive(Clone, Debug)]
pub enum By {
    /// The owner of each key's family.
    Owner,
    /// The number of each key's database.
    Db,
    /// The node or dump that each key was read from.
    Shard,
    /// The shard that each key would be on, in a new Cluster of so many.
    Forecast(u16),
    /// The value of this parameter.
    Param(String),
}

impl By {
    /// The most shards that a forecast may have.
    pub const MAX_SHARDS: u16 = 1000;
}

/// A row for each database that has keys.
pub fn by_db(databases: HashMap<u32, Sums>) -> Breakdown {
    let rows = largest_first(databases).into_iter().map(|(db, sums)| sums.row(db.to_string())).collect();
    Breakdown { by: "db".into(), rows, exact: true }
}

/// A row for each shard, even an empty one.
pub fn by_shard(shards: &[Shard], groups: &[Group<'_>]) -> Breakdown {
    let total = |shard: &Shard| {
        let mut total = Sums::default();
        groups.iter().filter_map(|group| group.tally.by_shard.get(&shard.number)).for_each(|&sums| total.add(sums));
        total
    };
    let totals = shards.iter().map(|shard| ((shard.number, &shard.name), total(shard))).collect();
    let rows = largest_first(totals).into_iter().map(|((_, name), sums)| sums.row(name.clone())).collect();
    Breakdown { by: "shard".into(), rows, exact: true }
}

impl Report {
    /// The totals for each owner. It needs only the families, so it works on a saved report too.
    pub fn by_owner(&self) -> Breakdown {
        let mut owners: HashMap<&str, Sums> = HashMap::default();
        for family in self.families.iter().filter(|family| family.keys > 0) {
            let sums = Sums { keys: family.keys, memory: family.memory, no_ttl: family.no_ttl };
            owners.entry(family.owner.as_deref().unwrap_or("(none)")).or_default().add(sums);
        }
        let rows = largest_first(owners).into_iter().map(|(owner, sums)| sums.row(owner.into())).collect();
        Breakdown { by: "owner".into(), rows, exact: true }
    }
}

fn largest_first<V: Ord>(sums: HashMap<V, Sums>) -> Vec<(V, Sums)> {
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(a, ours), (b, theirs)| (theirs.memory, theirs.keys, a).cmp(&(ours.memory, ours.keys, b)));
    sums
}

pub struct ByParam<'s> {
    schema: &'s Schema,
    param: String,
    values: HashMap<Vec<u8>, Sums>,
    /// For each value, the first name that had it and where. Whether a value is hidden depends on the words around it.
    first_names: HashMap<Vec<u8>, (Vec<u8>, Range<usize>)>,
    value_bytes: usize,
    others: Sums,
    without: Sums,
    ranges: Vec<Range<usize>>,
}

impl<'s> ByParam<'s> {
    pub fn new(schema: &'s Schema, param: &str) -> Self {
        Self {
            schema,
            param: param.into(),
            values: HashMap::default(),
            first_names: HashMap::default(),
            value_bytes: 0,
            others: Sums::default(),
            without: Sums::default(),
            ranges: Vec::new(),
        }
    }

    pub fn add(&mut self, key: &Key<'_>, verdict: Verdict) {
        let one = Sums::of(key);
        let Verdict::Claimed { route, prefix_len } = verdict else { return self.without.add(one) };
        let (route, name) = (&self.schema.routes[route as usize], &key.name[usize::from(prefix_len)..]);
        let Some(value) = self.schema.value_of(route, &self.param, name, &mut self.ranges) else {
            return self.without.add(one);
        };
        if let Some(sums) = self.values.get_mut(value) {
            sums.add(one);
        } else if self.values.len() < MAX_VALUES && self.value_bytes < MAX_VALUE_BYTES {
            self.value_bytes += 2 * value.len() + key.name.len();
            // A value that an old name fixes is not in the name.
            if let Some(index) = self.schema.pattern_of(route).param_index(&self.param) {
                let (range, start) = (&self.ranges[index], usize::from(prefix_len));
                self.first_names.insert(value.to_vec(), (key.name.to_vec(), start + range.start..start + range.end));
            }
            self.values.insert(value.to_vec(), one);
        } else {
            self.others.add(one);
        }
    }

    pub fn finish(mut self, reveal: bool) -> Breakdown {
        let is_sensitive = self.schema.routes.iter().any(|route| {
            let (family, pattern) = (&self.schema.families[route.family], self.schema.pattern_of(route));
            let is_announced = pattern.literals().any(secrets::mentions_credential)
                && !secrets::find(&pattern.build(|_| b"x1y2z3")).is_empty();
            pattern.param(&self.param).is_some_and(|param| family.masks(param) || is_announced)
        });
        let exact = self.others.keys == 0;
        let mut rows = Vec::new();
        let mut masker = Masker::new(self.schema, reveal);
        let mut is_hidden = |value: &[u8]| self.first_names.get(value).is_some_and(|(name, at)| masker.hides(name, at));
        for (value, sums) in largest_first(self.values) {
            if rows.len() == MAX_ROWS {
                self.others.add(sums);
            } else if (is_sensitive && !reveal) || is_hidden(&value) {
                rows.push(sums.row(format!("{MASK} {}", rows.len() + 1)));
            } else {
                rows.push(sums.row(name_text(&value)));
            }
        }
        let rest = [(self.others, "(others)"), (self.without, "(none)")];
        rows.extend(rest.into_iter().filter(|(sums, _)| sums.keys > 0).map(|(sums, label)| sums.row(label.into())));
        Breakdown { by: self.param, rows, exact }
    }
}
