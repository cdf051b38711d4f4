//! The audit's families, each with its share of the sample.

use foldhash::HashMap;
use keyward_audit::{Audit, report};
use keyward_core::ValueType;
use keyward_schema::{Pattern, Role, Schema, Scope, Standing, TtlPolicy};

use crate::sample::{Drawn, Sample};
use crate::weights;

/// One family that has keys.
pub struct Family<'a> {
    /// What the audit counted, of every key.
    pub counted: &'a report::Family,
    pub pattern: Pattern,
    /// `None` if nothing says what its keys are for.
    pub role: Option<Role>,
    pub ttl: TtlPolicy,
    /// Their weights add up to the counts. A family that is a tiny share of the keys like it may have none.
    pub samples: Vec<Sample>,
    /// The sampled ranges of a hundred ids that hold its small strings, and how many keys they hold.
    pub id_ranges: (u64, u64),
}

impl Family<'_> {
    pub fn name(&self) -> &str {
        &self.counted.name
    }

    /// Whether its keys are still written under this name, so that changing how they are written makes sense.
    pub fn is_current(&self) -> bool {
        !matches!(self.counted.standing, Standing::Legacy | Standing::Retired | Standing::Foreign)
    }

    /// Whether the application, and not a library, chooses its names and types.
    pub fn is_own(&self) -> bool {
        self.is_current() && self.counted.preset.is_none()
    }

    pub fn is_cache(&self) -> bool {
        self.role == Some(Role::Cache)
    }

    pub fn has_only(&self, value_type: ValueType) -> bool {
        self.counted.types.keys().eq([value_type.as_str()])
    }

    /// The sum of `amount` over all its keys, going by the sample.
    pub fn sum(&self, amount: impl Fn(&Sample) -> f64) -> f64 {
        self.samples.iter().map(|sample| sample.weight * amount(sample)).sum()
    }
}

/// The families in the report's order, which is the most memory first.
pub fn families<'a>(audit: &'a Audit, scope: Scope<'a>, drawn: Drawn) -> Vec<Family<'a>> {
    let named = |schema: &'a Schema| schema.groups().map(|group| (group.name(), group));
    let groups: HashMap<_, _> = named(&audit.inferred).chain(named(scope.schema)).collect();
    let family = |counted: &'a report::Family| {
        let group = groups.get(&counted.name).filter(|_| counted.keys > 0)?;
        Some(Family {
            counted,
            pattern: group.pattern(),
            // Inference only guesses at a role, which is too little to delete keys by.
            role: group.family().and_then(|family| family.role).filter(|role| {
                let is_guessed = matches!(counted.standing, Standing::Inferred | Standing::Unknown);
                role.is_precious() || !is_guessed || counted.preset.is_some()
            }),
            ttl: group.family().map_or(TtlPolicy::Any, |family| family.ttl.clone()),
            samples: Vec::new(),
            id_ranges: (0, 0),
        })
    };
    let mut families: Vec<_> = audit.report.families.iter().filter_map(family).collect();
    let indexes: HashMap<_, _> =
        families.iter().enumerate().map(|(index, family)| (&family.counted.name, index)).collect();
    let mut family_of = audit.family_of(scope);
    let mut index_of = |name: &[u8], value_type| indexes.get(&family_of(name, value_type)?).copied();
    for (name, keys) in drawn.id_ranges.iter() {
        if let Some(index) = index_of(name, ValueType::String) {
            let (ranges, all_keys) = &mut families[index].id_ranges;
            (*ranges, *all_keys) = (*ranges + 1, *all_keys + keys);
        }
    }
    let weight = audit.report.sample.map_or(1.0, report::Sample::weight);
    for mut sample in drawn.samples {
        if let Some(index) = index_of(&sample.name, sample.key.value_type) {
            sample.weight *= weight;
            families[index].samples.push(sample);
        }
    }
    for Family { samples, counted, .. } in &mut families {
        // Shards end in any order, and sums of floats depend on the order.
        samples.sort_unstable_by(|a, b| (a.key.db, &a.name).cmp(&(b.key.db, &b.name)));
        weights::calibrate(samples, counted.keys, counted.memory.unwrap_or(0));
    }
    families
}
