//! Works out which tally each key of a batch belongs in, and what is wrong with it. Any thread can do that.

use std::ops::Range;

use keyward_schema::{Buckets, Classifier};

use crate::batch::has_expired;
use crate::infer::ShapeFinder;
use crate::judge::{Faults, InName, Judge, Policy, Wanted, is_bad_byte};
use crate::secrets::Sieve;
use crate::{Batch, Scope, java};

/// Homes are numbered, so that keys can be put in buckets. The shapes follow the entries.
const EXPIRED: usize = 0;
const WAITING: usize = 1;
const FIRST_ENTRY: usize = 2;

/// Where keys are counted.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    /// One of the judge's entries.
    Entry(usize),
    /// Undeclared, and of a shape that has a tally.
    Shape(usize),
    /// Undeclared, and of no shape yet.
    Waiting,
    Expired,
}

#[derive(Clone, Copy)]
pub(crate) struct Judged {
    /// In the batch.
    pub index: u32,
    pub faults: Faults,
}

/// The keys of a batch, home by home.
#[derive(Default)]
pub(crate) struct Sorted {
    /// Of the shapes that it was sorted by. `None` until it is.
    edition: Option<u64>,
    /// False if no name has a hash tag.
    pub may_have_tags: bool,
    /// Whether any name is Java-serialised.
    pub has_serialised: bool,
    homes: Vec<(Home, Range<usize>)>,
    keys: Vec<Judged>,
}

impl Sorted {
    pub fn homes(&self) -> impl Iterator<Item = (Home, &[Judged])> {
        self.homes.iter().map(|(home, range)| (*home, &self.keys[range.clone()]))
    }

    pub fn clear(&mut self) {
        self.edition = None;
        self.homes.clear();
        self.keys.clear();
    }
}

/// Does the part of an [`Auditor`](crate::Auditor)'s work that needs no tally. Clone one for each thread.
#[derive(Clone)]
pub struct Sorter<'s> {
    classifier: Classifier,
    pub(crate) judge: Judge<'s>,
    shapes: ShapeFinder,
    sieve: Sieve,
}

impl<'s> Sorter<'s> {
    pub(crate) fn new(scope: Scope<'s>, shapes: ShapeFinder) -> Self {
        Self { classifier: scope.classifier(), judge: Judge::new(scope), shapes, sieve: Sieve::default() }
    }

    /// Does nothing if that has been done, unless inference has learned new shapes since.
    pub fn sort(&mut self, batch: &mut Batch) {
        let edition = Some(self.shapes.catch_up());
        if batch.sorted.edition == edition && batch.sorted.keys.len() == batch.len() {
            return;
        }
        // First, since reading the names in order also fetches them from the other core's cache at full speed.
        let may_have_tags = batch.has_byte(b'{');
        let with_bad_byte = batch.keys_with(is_bad_byte);
        let has_serialised = with_bad_byte.iter().any(|&index| java::text(batch.key(index).name).is_some());
        batch.classify(&mut self.classifier);
        self.judge.set_now(batch.now_ms);
        let mut sorted = std::mem::take(&mut batch.sorted);
        sorted.clear();
        let numbers = self.home_numbers(batch);
        let homes = Buckets::new(self.first_shape() + self.shapes.len(), numbers.iter().copied());
        let mut in_names = self.read_names(batch, &homes);
        let mut ranges = Vec::new();
        for index in with_bad_byte {
            let (policy, wanted) = (self.policy(self.home(numbers[index])), Wanted { secret: false, bad_byte: true });
            let in_name = policy.read_name(batch.key(index).name, batch.verdict(index), wanted, &mut ranges);
            in_names[index].has_bad_byte = in_name.has_bad_byte;
        }
        for number in homes.filled() {
            let (home, start) = (self.home(number), sorted.keys.len());
            judge_all(batch, self.policy(home), homes.indexes(number), &in_names, &mut sorted.keys);
            sorted.homes.push((home, start..sorted.keys.len()));
        }
        batch.sorted = Sorted { edition, may_have_tags, has_serialised, ..sorted };
    }

    fn home(&self, number: usize) -> Home {
        match number {
            EXPIRED => Home::Expired,
            WAITING => Home::Waiting,
            _ if number < self.first_shape() => Home::Entry(number - FIRST_ENTRY),
            _ => Home::Shape(number - self.first_shape()),
        }
    }

    fn first_shape(&self) -> usize {
        FIRST_ENTRY + self.judge.entries()
    }

    #[inline(never)]
    fn home_numbers(&mut self, batch: &Batch) -> Vec<usize> {
        let number = |(key, verdict)| match has_expired(&key, batch.now_ms) {
            true => EXPIRED,
            false => self.judge.entry(&key, verdict).map_or(WAITING, |entry| FIRST_ENTRY + entry),
        };
        let mut numbers: Vec<usize> = batch.classified().map(number).collect();
        let undeclared: Vec<usize> = (0..numbers.len()).filter(|&index| numbers[index] == WAITING).collect();
        let first_shape = self.first_shape();
        self.shapes.find_all(batch, &undeclared, |index, shape| numbers[index] = first_shape + shape);
        numbers
    }

    fn policy(&self, home: Home) -> &Policy<'s> {
        self.judge.policy(if let Home::Entry(entry) = home { Some(entry) } else { None })
    }

    /// Few names need a close look: those that the sieve passes, and those whose values the env restricts.
    #[inline(never)]
    fn read_names(&mut self, batch: &Batch, homes: &Buckets) -> Vec<InName> {
        let (mut sifted, mut names) = (Vec::with_capacity(batch.len()), Vec::with_capacity(batch.len()));
        let mut wanted = Vec::new();
        for number in homes.filled() {
            let home = self.home(number);
            let shortest_exposing = match home {
                Home::Entry(_) => self.policy(home).may_hold_secret.then_some(0),
                Home::Shape(shape) => self.shapes.shortest_exposing(shape),
                Home::Waiting | Home::Expired => None,
            };
            if let Some(shortest) = shortest_exposing {
                for index in homes.indexes(number).filter(|&index| batch.key(index).name.len() >= shortest) {
                    sifted.push((index, number));
                    names.push(batch.key(index).name);
                }
            }
            if self.policy(home).restricts_values() {
                wanted.extend(homes.indexes(number).map(|index| ((index, number), false)));
            }
        }
        // A suspect comes later, so that its reading stands.
        self.sieve.find_all(&names, |at| wanted.push((sifted[at], true)));
        let (mut in_names, mut ranges) = (vec![InName::default(); batch.len()], Vec::new());
        for ((index, number), is_suspect) in wanted {
            let policy = self.policy(self.home(number));
            let wanted = Wanted { secret: is_suspect, bad_byte: false };
            in_names[index] = policy.read_name(batch.key(index).name, batch.verdict(index), wanted, &mut ranges);
        }
        in_names
    }
}

/// A function of its own, so that all that depends only on the policy is worked out once.
#[inline(never)]
fn judge_all(
    batch: &Batch,
    policy: &Policy<'_>,
    indexes: impl Iterator<Item = usize>,
    in_names: &[InName],
    out: &mut Vec<Judged>,
) {
    for index in indexes {
        out.push(Judged {
            index: index as u32,
            faults: policy.faults(&batch.key(index), batch.now_ms, in_names[index]),
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::report::Source;
    use crate::testing::{NOW_MS, key, schema};
    use crate::{Auditor, Batch, Key, Options, Scope};

    #[test]
    fn sorting_ahead_changes_no_report_even_while_inference_learns() {
        let schema = schema("keys.a = {pattern = 'a:{id}', ttl = '1h'}");
        let report = |batches_ahead: usize| {
            let mut auditor = Auditor::new(Scope { schema: &schema, is_declared: true, env: None }, Options::default());
            let mut batches: Vec<Batch> = (0..24).map(|_| Batch::default()).collect();
            for id in 0..48_000 {
                // New shapes keep coming.
                let stem = ["a", "zebra", "mango", "kiwi", "fig"][id % (2 + id / 12_000)];
                let key = key(format!("{stem}:{}", if id % 50 == 0 { 13_800_000_000 + id } else { id }));
                batches[id / 2000].now_ms = NOW_MS;
                batches[id / 2000].push(&Key { name: &key.name, ..key.facts });
            }
            let mut sorter = auditor.sorter();
            for at in 0..batches.len() {
                batches.iter_mut().skip(at).take(batches_ahead).skip(1).for_each(|batch| sorter.sort(batch));
                auditor.add(&mut batches[at]);
            }
            auditor.finish(vec![Source { now_ms: NOW_MS, ..Source::default() }]).report
        };
        let unsorted = report(0);
        assert_eq!(unsorted.families.len(), 5);
        assert_eq!(report(3), unsorted);
    }
}
