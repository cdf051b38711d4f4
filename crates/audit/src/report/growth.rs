//! How the rows of a breakdown have grown since a baseline, and the order in which a report lists families and rows.

use std::cmp::Reverse;

use foldhash::HashMap;
use keyward_names::MASK;

use crate::report::{Breakdown, BreakdownRow, Report, RowGrowth};

/// What families and the rows of a breakdown are sorted by, the most first.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// The bytes that they take.
    Memory,
    /// How many keys they have.
    Keys,
    /// The bytes that they have gained since the baseline, and then the keys.
    Growth,
}

impl Report {
    /// The breakdowns that any report can give without its keys: by `owner` and by `source`.
    pub fn broken_down_by(&self, by: &str) -> Option<Breakdown> {
        match by {
            "owner" => Some(self.by_owner()),
            "source" => Some(self.by_source()),
            _ => None,
        }
    }

    /// Sorts the families, and the rows of the breakdown.
    pub fn sort(&mut self, order: Order) {
        let rank = |keys: u64, memory: Option<u64>, growth: Option<RowGrowth>| {
            let (keys, memory) = (i128::from(keys), memory.map(i128::from));
            Reverse(match order {
                Order::Memory => (memory, Some(keys)),
                Order::Keys => (Some(keys), memory),
                Order::Growth => (growth.and_then(|it| it.memory).map(i128::from), growth.map(|it| it.keys.into())),
            })
        };
        let growth = self.baseline.iter().flat_map(|baseline| &baseline.growth);
        let growth: HashMap<_, _> =
            growth.map(|it| (&it.family, RowGrowth { keys: it.keys, memory: it.memory })).collect();
        self.families.sort_by_cached_key(|family| {
            let unchanged = RowGrowth { keys: 0, memory: family.memory.map(|_| 0) };
            rank(family.keys, family.memory, Some(growth.get(&family.name).copied().unwrap_or(unchanged)))
        });
        if let Some(breakdown) = &mut self.breakdown {
            breakdown.rows.sort_by_key(|row| rank(row.keys, row.memory, row.growth));
        }
    }
}

impl Breakdown {
    /// Gives each row its growth, and adds a row for each value that has vanished. A row that can't be matched has none.
    pub(super) fn compare_with(&mut self, old: &Report) {
        self.rows.iter_mut().for_each(|row| row.growth = None);
        let saved = old.breakdown.clone().filter(|saved| saved.by == self.by);
        let Some(old) = &saved.or_else(|| old.broken_down_by(&self.by)) else { return };
        let (ids, old_ids) = (self.row_ids(), old.row_ids());
        let mut before: HashMap<_, _> = old_ids.iter().zip(&old.rows).filter(|(id, _)| id.is_some()).collect();
        // A value that one side lacks may be among its others, or masked there. Shards may just have other names.
        let is_whole = |ids: &[Option<String>]| ids.iter().all(Option::is_some);
        let are_comparable = self.by != "shard" || ids.iter().any(|id| before.contains_key(id));
        let nothing = BreakdownRow { value: String::new(), keys: 0, memory: Some(0), no_ttl: 0, growth: None };
        for (row, id) in self.rows.iter_mut().zip(&ids).filter(|(_, id)| id.is_some()) {
            let old = before.remove(id).or((are_comparable && is_whole(&old_ids)).then_some(&nothing));
            row.growth = old.map(|old| growth(row, old));
        }
        let vanished = old_ids.iter().filter_map(|id| before.remove(id)).filter(|old| old.keys > 0);
        self.rows.extend(vanished.filter(|_| are_comparable && is_whole(&ids)).map(|old| BreakdownRow {
            value: old.value.clone(),
            growth: Some(growth(&nothing, old)),
            ..nothing.clone()
        }));
    }

    /// What each row is matched by. `None` for masked values and `(others)`, which stand for other values each time.
    fn row_ids(&self) -> Vec<Option<String>> {
        // Last night's dumps of the same shards lie in another folder.
        let first = self.rows.first().filter(|_| self.by == "shard").map_or("", |row| &row.value);
        let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
        let shared = folders.find(|folder| self.rows.iter().all(|row| row.value.starts_with(folder))).unwrap_or("");
        let id = |value: &str| (!value.starts_with(MASK) && value != "(others)").then(|| value[shared.len()..].into());
        self.rows.iter().map(|row| id(&row.value)).collect()
    }
}

fn growth(new: &BreakdownRow, old: &BreakdownRow) -> RowGrowth {
    let difference = |new: u64, old: u64| new.wrapping_sub(old) as i64;
    let memory = new.memory.zip(old.memory).map(|(new, old)| difference(new, old));
    RowGrowth { keys: difference(new.keys, old.keys), memory }
}
