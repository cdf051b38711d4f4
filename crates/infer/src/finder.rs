//! Matches undeclared keys against the patterns of the tallies, so that they need not be lexed.
//!
//! A key is counted by the first pattern of its type that it matches, and patterns are only ever added at the end. So
//! the last list still says where each earlier key was counted, which is how [`FamilyFinder`] agrees with the report.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use keyward_core::{KeyBuffer, ValueType};
use keyward_names::secrets;
use keyward_schema::{Buckets, Classifier, Matcher, Pattern, Schema, Verdict};

use super::prefixes::Prefixes;

/// A pattern by which keys of one type are counted into a tally.
pub struct Counter {
    pub pattern: Pattern,
    pub value_type: ValueType,
    /// An index into the inference's tallies, which changes as they merge.
    pub tally: usize,
}

/// Clone one for each thread. All clones learn of the patterns that one of them publishes.
#[derive(Clone)]
pub struct ShapeFinder {
    prefixes: Prefixes,
    own: Generation,
    latest: Arc<Mutex<Generation>>,
}

#[derive(Clone, Default)]
struct Generation {
    number: u64,
    by_type: Vec<OfType>,
    /// One for each tally.
    shortest_exposing: Vec<Option<usize>>,
}

#[derive(Clone)]
struct OfType {
    value_type: ValueType,
    matcher: Matcher,
    /// The tally of each pattern.
    tallies: Vec<usize>,
}

impl ShapeFinder {
    pub(crate) fn new(prefixes: Prefixes) -> Self {
        Self { prefixes, own: Generation::default(), latest: Arc::default() }
    }

    fn latest(&self) -> MutexGuard<'_, Generation> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces the list of patterns, for this many tallies.
    pub(crate) fn publish(&mut self, counters: &[Counter], tallies: usize) {
        let mut shortest_exposing = vec![None; tallies];
        for counter in counters {
            let shortest: &mut Option<usize> = &mut shortest_exposing[counter.tally];
            *shortest = shortest.iter().copied().chain(secrets::shortest_exposing(&counter.pattern)).min();
        }
        let of_type = |counters: Vec<&Counter>| OfType {
            value_type: counters[0].value_type,
            matcher: Matcher::new(counters.iter().map(|counter| &counter.pattern)),
            tallies: counters.iter().map(|counter| counter.tally).collect(),
        };
        let by_type = super::merge::group_by(counters, |counter| counter.value_type).into_iter().map(of_type).collect();
        self.own = Generation { number: self.own.number + 1, by_type, shortest_exposing };
        *self.latest() = self.own.clone();
    }

    /// Takes up the latest patterns, and gives a number that changes whenever they do.
    pub fn catch_up(&mut self) -> u64 {
        let newer = Some(self.latest()).filter(|latest| latest.number != self.own.number).map(|latest| latest.clone());
        if let Some(newer) = newer {
            self.own = newer;
        }
        self.own.number
    }

    /// How many tallies there are.
    pub fn tally_count(&self) -> usize {
        self.own.shortest_exposing.len()
    }

    /// No shorter name of this tally can hold a secret. `None` if none can.
    pub fn shortest_exposing(&self, tally: usize) -> Option<usize> {
        self.own.shortest_exposing[tally]
    }

    /// The tally that counts this key, if there is one.
    pub fn find(&mut self, name: &[u8], value_type: ValueType) -> Option<usize> {
        let of_type = self.own.by_type.iter_mut().find(|of_type| of_type.value_type == value_type)?;
        of_type.matcher.find(self.prefixes.strip(name)).map(|pattern| of_type.tallies[pattern])
    }

    /// Calls `found` with each of these indexes whose key has a tally, and with that tally.
    pub fn find_all(&mut self, batch: &KeyBuffer, indexes: &[usize], mut found: impl FnMut(usize, usize)) {
        let (by_type, type_of) = (&mut self.own.by_type, |index: usize| batch.key(index).value_type.number());
        let (text, named) = (batch.names(), |index| (index, self.prefixes.strip_span(batch, index)));
        // Many keyspaces hold only strings, and sorting keys by type costs nearly as much as matching them.
        if let [OfType { value_type, matcher, tallies }] = &mut by_type[..] {
            let own = indexes.iter().copied().filter(|&index| type_of(index) == value_type.number());
            return matcher.find_all(text, own.map(named), |index, pattern| found(index, tallies[pattern]));
        }
        let others = by_type.iter().map(|of_type| of_type.value_type.number() + 1).max().unwrap_or(0);
        let types = Buckets::new(others + 1, indexes.iter().map(|&index| type_of(index).min(others)));
        for OfType { value_type, matcher, tallies } in by_type {
            let own = types.indexes(value_type.number()).map(|at| indexes[at]);
            matcher.find_all(text, own.map(named), |index, pattern| found(index, tallies[pattern]));
        }
    }
}

/// Says which inferred family an audit counted an undeclared key in.
///
/// The inferred patterns alone can't: where two overlap, a key may have been counted before the narrower was known.
#[derive(Clone)]
pub struct FamilyFinder {
    shapes: ShapeFinder,
    /// For each tally, its family's index in the inferred schema's routes.
    routes: Vec<u32>,
    classifier: Classifier,
}

impl FamilyFinder {
    /// `families` has the index in `inferred` of each tally's family.
    pub(super) fn new(shapes: ShapeFinder, families: &[usize], inferred: &Schema) -> Self {
        let mut route_of = vec![0; inferred.families.len()];
        // A family's own pattern comes before its old names.
        inferred.routes.iter().enumerate().rev().for_each(|(index, route)| route_of[route.family] = index as u32);
        let routes = families.iter().map(|&family| route_of[family]).collect();
        Self { shapes, routes, classifier: Classifier::new(inferred, None) }
    }

    /// Whether any keys were counted on the way, by patterns that go by type.
    pub fn has_tallies(&self) -> bool {
        !self.routes.is_empty()
    }

    /// The key's route in the inferred schema. It is unknown only for a key that the audit did not see.
    pub fn classify(&mut self, name: &[u8], value_type: ValueType) -> Verdict {
        match self.shapes.find(name, value_type) {
            Some(tally) => {
                let prefix_len = (name.len() - self.shapes.prefixes.strip(name).len()) as u16;
                Verdict::Claimed { route: self.routes[tally], prefix_len }
            }
            None if value_type == ValueType::Unknown => self.classifier.classify(name),
            None => self.classifier.classify_typed(name, value_type.as_str()),
        }
    }
}
