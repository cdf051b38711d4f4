//! Cuts saved reports down to the figures that trends need, so that months of a fleet's reports fit in memory.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use serde::Deserialize;

use crate::report::{FORMAT, Instance, OpenError, Report, Source, Totals};

/// The fields of a saved report that are read. The parser skips the rest, which is most of the file.
#[derive(Deserialize)]
struct Saved<'j> {
    format: u32,
    complete: bool,
    now_ms: i64,
    sources: Vec<Source>,
    #[serde(default)]
    instances: Vec<Instance>,
    totals: Totals,
    #[serde(borrow)]
    families: Vec<SavedFamily<'j>>,
}

#[derive(Deserialize)]
struct SavedFamily<'j> {
    #[serde(borrow)]
    name: Cow<'j, str>,
    #[serde(borrow)]
    pattern: Cow<'j, str>,
    declared: bool,
    owner: Option<String>,
    keys: u64,
    memory: Option<u64>,
    #[serde(borrow, default)]
    instances: Vec<SavedShare<'j>>,
}

#[derive(Deserialize)]
struct SavedShare<'j> {
    #[serde(borrow)]
    instance: Cow<'j, str>,
    keys: u64,
    memory: Option<u64>,
}

/// Some keys and their memory. There is one for each family of each instance on each day, so it is kept small.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub keys: u64,
    /// `u64::MAX` if it is unknown, which a saturating sum then stays.
    bytes: u64,
}

impl Amount {
    pub fn new(keys: u64, memory: Option<u64>) -> Self {
        Self { keys, bytes: memory.unwrap_or(u64::MAX) }
    }

    pub fn memory(self) -> Option<u64> {
        (self.bytes != u64::MAX).then_some(self.bytes)
    }

    pub fn add(&mut self, more: Self) {
        *self = Self { keys: self.keys.saturating_add(more.keys), bytes: self.bytes.saturating_add(more.bytes) };
    }
}

/// One complete audit of one instance.
pub(super) struct Reading {
    pub at_ms: i64,
    pub total: Amount,
    pub used_memory: Option<u64>,
    /// Each family that had keys, as an index into [`Readings::families`].
    pub families: Vec<(usize, Amount)>,
}

/// What a family is called. One that has vanished keeps what the last report to have it said.
pub(super) struct Label {
    pub name: String,
    pub pattern: String,
    pub owner: Option<String>,
    /// The time of the report that this is from.
    seen_ms: i64,
}

/// The readings of a report's instances, from that report and earlier ones.
#[derive(Default)]
pub struct Readings {
    /// The report's families in its order, and then those that only earlier reports have.
    pub(super) families: Vec<Label>,
    /// For each of the report's instances.
    pub(super) instances: Vec<Vec<Reading>>,
    /// The names of instances that only earlier reports have.
    pub(super) strangers: BTreeSet<String>,
    by_pattern: HashMap<String, Vec<usize>>,
    declared_by_name: HashMap<String, usize>,
    /// Each instance's index, and the time after which its readings are not the past.
    places: HashMap<String, (usize, i64)>,
}

/// Collects [`Readings`]. Several threads may add reports at once.
pub struct Past(Mutex<Readings>);

impl Past {
    /// Starts with the figures of this report, which also says which instances and families to follow.
    pub fn of(report: &Report) -> Self {
        let mut readings = Readings::default();
        let instances = report.all_instances();
        for (index, instance) in instances.iter().enumerate() {
            readings.places.insert(instance.name.clone(), (index, instance.now_ms));
            readings.instances.push(Vec::new());
        }
        let mut families = Vec::new();
        for (index, family) in report.families.iter().enumerate() {
            let shares = family.instances.iter();
            let shares = shares.map(|share| SavedShare {
                instance: (&share.instance).into(),
                keys: share.keys,
                memory: share.memory,
            });
            let family = SavedFamily {
                name: (&family.name).into(),
                pattern: (&family.pattern).into(),
                declared: family.declared,
                owner: family.owner.clone(),
                keys: family.keys,
                memory: family.memory,
                instances: shares.collect(),
            };
            readings.follow(&family, i64::MAX);
            readings.declared_by_name.extend(family.declared.then(|| (family.name.to_string(), index)));
            families.push(family);
        }
        readings.add(&instances, &families, true);
        Self(Mutex::new(readings))
    }

    /// Adds a saved report. Instances that it read only in part are left out, since they would look like a fall.
    pub fn add(&self, json: &[u8]) -> Result<(), OpenError> {
        let saved: Saved<'_> = serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))?;
        if saved.format != FORMAT {
            return Err(OpenError::Newer(saved.format));
        }
        let mut instances = saved.instances;
        if instances.is_empty() {
            instances.push(Instance::of(&saved.sources, None, saved.complete, saved.now_ms, saved.totals));
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).add(&instances, &saved.families, false);
        Ok(())
    }

    /// The readings, each instance's in order of time.
    pub fn finish(self) -> Readings {
        let mut readings = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        for own in &mut readings.instances {
            own.sort_by_key(|reading| (reading.at_ms, reading.total.keys, reading.total.bytes));
            own.dedup_by_key(|reading| reading.at_ms);
        }
        readings
    }
}

impl Readings {
    fn follow(&mut self, family: &SavedFamily<'_>, seen_ms: i64) -> usize {
        self.by_pattern.entry(family.pattern.to_string()).or_default().push(self.families.len());
        self.families.push(Label::of(family, seen_ms));
        self.families.len() - 1
    }

    /// By pattern first, which survives the renaming of a family, and then by name, which survives a new pattern.
    fn place_of(&mut self, family: &SavedFamily<'_>, seen_ms: i64) -> usize {
        let alike = self.by_pattern.get(&*family.pattern).map_or(&[][..], Vec::as_slice);
        let of_name = || self.declared_by_name.get(&*family.name).filter(|_| family.declared);
        let same = alike.iter().find(|&&place| self.families[place].name == family.name);
        let Some(&place) = same.or(alike.first()).or_else(of_name) else { return self.follow(family, seen_ms) };
        if self.families[place].seen_ms < seen_ms {
            self.families[place] = Label::of(family, seen_ms);
        }
        place
    }

    fn add(&mut self, instances: &[Instance], families: &[SavedFamily<'_>], is_present: bool) {
        let mut readings: HashMap<&str, (usize, Reading)> = HashMap::default();
        for instance in instances.iter().filter(|instance| instance.complete) {
            match (self.places.get(&instance.name), &instance.totals) {
                (Some(&(index, now_ms)), Some(totals)) if is_present || instance.now_ms < now_ms => {
                    let total = Amount::new(totals.keys, totals.memory);
                    let reading = Reading {
                        at_ms: instance.now_ms,
                        total,
                        used_memory: instance.used_memory,
                        families: Vec::new(),
                    };
                    readings.insert(&instance.name, (index, reading));
                }
                (None, _) => _ = self.strangers.insert(instance.name.clone()),
                _ => {}
            }
        }
        let Some(seen_ms) = readings.values().map(|(_, reading)| reading.at_ms).max() else { return };
        for (index, family) in families.iter().enumerate().filter(|(_, family)| family.keys > 0) {
            let place = if is_present { index } else { self.place_of(family, seen_ms) };
            let shares = family.instances.iter().map(|share| (&*share.instance, Amount::new(share.keys, share.memory)));
            let whole =
                family.instances.is_empty().then(|| (&*instances[0].name, Amount::new(family.keys, family.memory)));
            for (instance, amount) in shares.chain(whole) {
                readings.get_mut(instance).into_iter().for_each(|(_, reading)| reading.families.push((place, amount)));
            }
        }
        for (index, mut reading) in readings.into_values() {
            reading.families.shrink_to_fit();
            self.instances[index].push(reading);
        }
    }
}

impl Label {
    fn of(family: &SavedFamily<'_>, seen_ms: i64) -> Self {
        Self {
            name: family.name.to_string(),
            pattern: family.pattern.to_string(),
            owner: family.owner.clone(),
            seen_ms,
        }
    }
}
