//! Matches undeclared keys against the shapes that have a tally, so that they need not be lexed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use keyward_schema::{Buckets, Kind, Matcher, Part, Pattern};

use super::kinds::KindMaker;
use super::merge;
use super::prefixes::Prefixes;
use super::shape::Shape;
use super::values::Class;
use crate::{Batch, ValueType, secrets};

/// Clone one for each thread. All clones learn of the shapes that one of them [`publish`](Self::publish)es.
#[derive(Clone)]
pub struct ShapeFinder {
    prefixes: Prefixes,
    own: Edition,
    latest: Arc<Mutex<Edition>>,
}

#[derive(Clone, Default)]
struct Edition {
    number: u64,
    by_type: Vec<OfType>,
    /// One for each shape.
    shortest_exposing: Vec<Option<usize>>,
}

#[derive(Clone)]
struct OfType {
    value_type: ValueType,
    matcher: Matcher,
    /// The shape of each pattern; `None` for keys that should wait although a catch-all would take them.
    shapes: Vec<Option<usize>>,
}

impl ShapeFinder {
    pub fn new(prefixes: Prefixes) -> Self {
        Self { prefixes, own: Edition::default(), latest: Arc::default() }
    }

    fn latest(&self) -> MutexGuard<'_, Edition> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces all shapes. Their slots grow to all that their patterns admit.
    pub fn publish<'a>(&self, shapes: impl Iterator<Item = &'a mut Shape>, separator: u8) {
        let mut kinds = KindMaker::new(separator, None);
        let mut shortest_exposing = Vec::new();
        let mut patterns_by_type: HashMap<ValueType, Vec<_>> = HashMap::default();
        for (index, shape) in shapes.enumerate() {
            let pattern = kinds.for_counting(shape);
            shortest_exposing.push(secrets::shortest_exposing(&pattern));
            let patterns = patterns_by_type.entry(shape.value_type).or_default();
            if spares_namespaced(shape) {
                let kind = Arc::new(Kind::regex("", merge::NAMESPACED).expect("the expression is valid"));
                patterns.push((None, Pattern::from_parts([Part::unnamed(kind)])));
            }
            patterns.push((Some(index), pattern));
        }
        let of_type = |(value_type, mut patterns): (_, Vec<(Option<usize>, Pattern)>)| {
            patterns
                .sort_by_key(|(shape, pattern)| (!pattern.literals().map(<[u8]>::len).sum::<usize>(), shape.is_some()));
            let matcher = Matcher::new(patterns.iter().map(|(_, pattern)| pattern));
            OfType { value_type, matcher, shapes: patterns.into_iter().map(|(shape, _)| shape).collect() }
        };
        let mut by_type: Vec<_> = patterns_by_type.into_iter().map(of_type).collect();
        by_type.sort_by_key(|of_type| of_type.value_type);
        let mut latest = self.latest();
        *latest = Edition { number: latest.number + 1, by_type, shortest_exposing };
    }

    /// Takes up the latest shapes, and gives a number that changes whenever they do.
    pub fn catch_up(&mut self) -> u64 {
        let newer = Some(self.latest()).filter(|latest| latest.number != self.own.number).map(|latest| latest.clone());
        if let Some(newer) = newer {
            self.own = newer;
        }
        self.own.number
    }

    pub fn len(&self) -> usize {
        self.own.shortest_exposing.len()
    }

    /// No shorter name of this shape can hold a secret. `None` if none can.
    pub fn shortest_exposing(&self, shape: usize) -> Option<usize> {
        self.own.shortest_exposing[shape]
    }

    /// Calls `found` with each of these indexes whose key has a shape, and with that shape.
    pub fn find_all(&mut self, batch: &Batch, indexes: &[usize], mut found: impl FnMut(usize, usize)) {
        let by_type = &mut self.own.by_type;
        let place_of_type = |&index: &usize| {
            let value_type = batch.key(index).value_type;
            by_type.iter().position(|of_type| of_type.value_type == value_type).unwrap_or(by_type.len())
        };
        let types = Buckets::new(by_type.len() + 1, indexes.iter().map(place_of_type));
        let (mut own, mut names) = (Vec::with_capacity(indexes.len()), Vec::with_capacity(indexes.len()));
        for (place, OfType { matcher, shapes, .. }) in by_type.iter_mut().enumerate() {
            own.clear();
            own.extend(types.indexes(place).map(|at| indexes[at]));
            names.clear();
            names.extend(own.iter().map(|&index| self.prefixes.strip(batch.key(index).name)));
            matcher.find_all(&names, |at, pattern| shapes[pattern].into_iter().for_each(|shape| found(own[at], shape)));
        }
    }
}

/// Whether it is a catch-all that has so far left names with a namespace alone.
fn spares_namespaced(shape: &Shape) -> bool {
    let [field] = &shape.fields[..] else { return false };
    field.as_slot().is_some_and(|values| {
        values.holds(b':') && values.classes.has(Class::Rest) && !values.classes.has(Class::Namespaced)
    })
}
