//! Works out which tally each key of a batch belongs in, and what is wrong with it. Any thread can do that.

use fearless_simd::{Level, dispatch};
use keyward_core::Key;
use keyward_infer::ShapeFinder;
use keyward_names::java;
use keyward_names::secrets::{Prefilter, Search};
use keyward_schema::{Buckets, Classifier, Scope};

use super::batch::Batch;
use super::checker::PolicyChecker;
use super::grouped::{CheckedKey, GroupedKeys, TallyId};
use super::policy::{InName, NameChecks, Policy, is_bad_byte};
use crate::rules::Faults;

/// Tallies are numbered, so that keys can be put in buckets. The inferred shapes follow the schema's groups.
const EXPIRED: usize = 0;
const WAITING: usize = 1;
const FIRST_DECLARED: usize = 2;

/// Does the part of an [`Auditor`](crate::Auditor)'s work that needs no tally. Clone one for each thread.
#[derive(Clone)]
pub struct BatchClassifier<'s> {
    classifier: Classifier,
    pub(crate) checker: PolicyChecker<'s>,
    shapes: ShapeFinder,
    prefilter: Prefilter,
}

impl<'s> BatchClassifier<'s> {
    pub(crate) fn new(scope: Scope<'s>, shapes: ShapeFinder) -> Self {
        Self {
            classifier: scope.classifier(),
            checker: PolicyChecker::new(scope),
            shapes,
            prefilter: Prefilter::default(),
        }
    }

    /// Does nothing if that has been done, unless inference has learned new shapes since.
    pub fn classify(&mut self, batch: &mut Batch) {
        let generation = Some(self.shapes.catch_up());
        if batch.grouped.generation == generation && batch.grouped.keys.len() == batch.len() {
            return;
        }
        // First, since reading the names in order also fetches them from the other core's cache at full speed.
        let may_have_tags = batch.has_byte(b'{');
        let with_bad_byte = dispatch!(Level::new(), _simd => batch.keys_with(is_bad_byte));
        let has_serialised = with_bad_byte.iter().any(|&index| java::text(batch.key(index).name).is_some());
        batch.match_names(&mut self.classifier);
        self.checker.set_now(batch.now_ms);
        let mut grouped = std::mem::take(&mut batch.grouped);
        grouped.clear();
        let numbers = self.tally_numbers(batch);
        let tallies = Buckets::new(self.first_shape() + self.shapes.tally_count(), numbers.iter().copied());
        let suspects = self.suspects(batch, &numbers, &tallies);
        let mut in_names = self.read_names(batch, &numbers, &tallies, &suspects);
        let mut ranges = Vec::new();
        for index in with_bad_byte {
            let (policy, wanted) =
                (self.policy(self.tally(numbers[index])), NameChecks { secret: None, bad_byte: true });
            let in_name = policy.read_name(batch.key(index).name, batch.verdict(index), wanted, &mut ranges);
            in_names[index].get_or_insert_default().has_bad_byte = in_name.has_bad_byte;
        }
        for number in tallies.filled() {
            let (tally, start) = (self.tally(number), grouped.keys.len());
            check_all(batch, self.policy(tally), &in_names, tallies.indexes(number), &mut grouped.keys);
            grouped.tallies.push((tally, start..grouped.keys.len()));
        }
        batch.grouped = GroupedKeys { generation, may_have_tags, has_serialised, ..grouped };
    }

    fn tally(&self, number: usize) -> TallyId {
        match number {
            EXPIRED => TallyId::Expired,
            WAITING => TallyId::Waiting,
            _ if number < self.first_shape() => TallyId::Declared(number - FIRST_DECLARED),
            _ => TallyId::Shape(number - self.first_shape()),
        }
    }

    fn first_shape(&self) -> usize {
        FIRST_DECLARED + self.checker.group_count()
    }

    #[inline(never)]
    fn tally_numbers(&mut self, batch: &Batch) -> Vec<usize> {
        let number = |(key, verdict): (Key<'_>, _)| match key.has_expired(batch.now_ms) {
            true => EXPIRED,
            false => self.checker.group_of(&key, verdict).map_or(WAITING, |group| FIRST_DECLARED + group),
        };
        let mut numbers: Vec<usize> = batch.classified().map(number).collect();
        let mut undeclared = Vec::with_capacity(numbers.len());
        undeclared.extend((0..numbers.len()).filter(|&index| numbers[index] == WAITING));
        let first_shape = self.first_shape();
        self.shapes.find_all(batch, &undeclared, |index, shape| numbers[index] = first_shape + shape);
        numbers
    }

    fn policy(&self, tally: TallyId) -> &Policy<'s> {
        self.checker.policy(if let TallyId::Declared(group) = tally { Some(group) } else { None })
    }

    /// No shorter name of this tally needs a search for secrets. `usize::MAX` if none does.
    fn shortest_exposing(&self, tally: TallyId) -> usize {
        let shortest = match tally {
            TallyId::Declared(_) => self.policy(tally).may_hold_secret.then_some(0),
            TallyId::Shape(shape) => self.shapes.shortest_exposing(shape),
            TallyId::Waiting | TallyId::Expired => None,
        };
        shortest.unwrap_or(usize::MAX)
    }

    /// The keys whose names may hold a secret that their family doesn't allow.
    #[inline(never)]
    fn suspects(&mut self, batch: &Batch, numbers: &[usize], tallies: &Buckets) -> Vec<(usize, Search)> {
        let mut shortest = vec![usize::MAX; self.first_shape() + self.shapes.tally_count()];
        tallies.filled().for_each(|number| shortest[number] = self.shortest_exposing(self.tally(number)));
        if tallies.filled().all(|number| shortest[number] == usize::MAX) {
            return Vec::new();
        }
        self.prefilter.find_all(batch, |index, name| name.len() >= shortest[numbers[index]])
    }

    /// Few names need a close look: the `suspects`, and those whose values the env restricts.
    #[inline(never)]
    fn read_names(
        &self,
        batch: &Batch,
        numbers: &[usize],
        tallies: &Buckets,
        suspects: &[(usize, Search)],
    ) -> Vec<Option<InName>> {
        let restricted = tallies.filled().filter(|&number| self.policy(self.tally(number)).restricts_values());
        let restricted = restricted.flat_map(|number| tallies.indexes(number)).map(|index| (index, None));
        let (mut in_names, mut ranges) = (vec![None; batch.len()], Vec::new());
        // A suspect comes later, so that its reading stands.
        for (index, secret) in restricted.chain(suspects.iter().map(|&(index, search)| (index, Some(search)))) {
            let policy = self.policy(self.tally(numbers[index]));
            let wanted = NameChecks { secret, bad_byte: false };
            in_names[index] = Some(policy.read_name(batch.key(index).name, batch.verdict(index), wanted, &mut ranges));
        }
        in_names
    }
}

/// A function of its own, so that all that depends only on the policy is worked out once.
#[inline(never)]
fn check_all(
    batch: &Batch,
    policy: &Policy<'_>,
    in_names: &[Option<InName>],
    indexes: impl Iterator<Item = usize>,
    checked: &mut Vec<CheckedKey>,
) {
    // Copies, so that the compiler knows that the loop's writes leave them alone.
    let (now_ms, mut own) = (batch.now_ms, std::mem::take(checked));
    for index in indexes {
        let faults = match in_names[index] {
            None => policy.faults(&batch.key(index), now_ms, InName::default()),
            Some(in_name) => check_one(batch, policy, in_name, index),
        };
        own.push(CheckedKey { index: index as u32, faults });
    }
    *checked = own;
}

/// For the few keys whose names were read closely. It spares the loop above the rules on names.
#[cold]
fn check_one(batch: &Batch, policy: &Policy<'_>, in_name: InName, index: usize) -> Faults {
    policy.faults(&batch.key(index), batch.now_ms, in_name)
}

#[cfg(test)]
mod tests {
    use keyward_core::Key;

    use crate::report::Source;
    use crate::testing::{NOW_MS, key, schema};
    use crate::{Auditor, Batch, Options};
    use keyward_schema::Scope;

    #[test]
    fn sorting_ahead_changes_no_report_even_while_inference_learns() {
        let schema = schema("keys.a = {pattern = 'a:{id}', ttl = '1h'}");
        let report = |batches_ahead: usize| {
            let mut auditor = Auditor::new(Scope { schema: &schema, is_declared: true, env: None }, Options::default());
            let mut batches: Vec<Batch> = (0..24).map(|_| Batch::at(NOW_MS)).collect();
            for id in 0..48_000 {
                // New shapes keep coming.
                let stem = ["a", "zebra", "mango", "kiwi", "fig"][id % (2 + id / 12_000)];
                let key = key(format!("{stem}:{}", if id % 50 == 0 { 13_800_000_000 + id } else { id }));

                batches[id / 2000].push(&Key { name: &key.name, ..key.facts });
            }
            let mut classifier = auditor.classifier();
            for at in 0..batches.len() {
                batches.iter_mut().skip(at).take(batches_ahead).skip(1).for_each(|batch| classifier.classify(batch));
                auditor.add(&mut batches[at]);
            }
            auditor.finish(vec![Source { now_ms: NOW_MS, ..Source::default() }]).report
        };
        let unsorted = report(0);
        assert_eq!(unsorted.families.len(), 5);
        assert_eq!(report(3), unsorted);
    }
}
