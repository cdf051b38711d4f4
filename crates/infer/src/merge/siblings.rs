//! Tells values from names among the words at one place: `alice` and `bob` from `meta` and `wait`.
//!
//! Values are interchangeable, so the evidence is that several words go on in the same way, with the same types.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{Evidence, group_by};
use crate::shape::{Field, Shape, joined};
use crate::values::Class;
use crate::vocabulary::Vocabulary;

/// Comparing every pair of branches is quadratic, and so many alike would have been a crowd already.
const MAX_COMPARED_BRANCHES: usize = 300;

/// The short lists of words that turned out to be values, each with the first field of the names it was found in.
pub struct KnownValues(Vec<(u64, Vec<Vec<u8>>)>);

impl KnownValues {
    pub fn of(shapes: &[Shape]) -> Self {
        let lists = shapes.iter().flat_map(|shape| {
            let slots = shape.fields.iter().filter_map(Field::as_slot);
            let words = slots.filter(|values| values.classes.is_only(&[Class::Word]));
            words.filter_map(|values| Some((shape.fields[0].label(), values.few.clone().filter(|few| few.len() >= 2)?)))
        });
        Self(lists.collect::<BTreeSet<_>>().into_iter().collect())
    }
}

struct Node<'s> {
    shapes: &'s [Shape],
    depth: usize,
    separator: u8,
    evidence: Evidence,
    tails: Vec<u64>,
    /// The shapes whose field here has text, by that text.
    branches: Vec<Vec<usize>>,
    /// The same shapes, by tail.
    alike: Vec<Vec<usize>>,
}

pub fn open_values(shapes: &mut [Shape], depth: usize, separator: u8, evidence: Evidence, known: &KnownValues) -> bool {
    let worded = || (0..shapes.len()).filter(|&index| shapes[index].fields[depth].has_text());
    if worded().next().is_none() {
        return false;
    }
    let tails: Vec<u64> = shapes.iter().map(|shape| shape.tail(depth)).collect();
    let branches = group_by(worded(), |&index| shapes[index].fields[depth].label());
    let alike = group_by(worded(), |&index| tails[index]);
    let node = Node { shapes, depth, separator, evidence, tails, branches, alike };

    let mut is_value = vec![false; shapes.len()];
    let mut found: Vec<usize> = node.alike.iter().flat_map(|alike| node.crowd(alike)).collect();
    found.extend(node.like_the_slot());
    if evidence == Evidence::Whole {
        found.extend(node.alike.iter().flat_map(|alike| node.known_words(alike)));
        found.extend(node.alike.iter().flat_map(|alike| node.values_elsewhere(alike, known)));
        found.extend(node.parallel_branches());
    }
    found.into_iter().for_each(|index| is_value[index] = true);
    // A word that is mostly a value here is one throughout.
    for branch in &node.branches {
        if branch.iter().filter(|&&index| is_value[index]).count() * 2 >= branch.len() {
            branch.iter().for_each(|&index| is_value[index] = true);
        }
    }
    let opened = shapes.iter_mut().zip(is_value).filter(|(_, is_value)| *is_value);
    opened.fold(false, |changed, (shape, _)| shape.open_up(depth..depth + 1) | changed)
}

impl Node<'_> {
    fn field(&self, index: usize) -> &Field {
        &self.shapes[index].fields[self.depth]
    }

    fn after(&self, index: usize) -> &[Field] {
        &self.shapes[index].fields[self.depth + 1..]
    }

    fn follows_a_slot(&self) -> bool {
        self.shapes[0].fields[..self.depth].iter().rfind(|field| !field.atoms.is_empty()).is_some_and(Field::has_slot)
    }

    /// Of shapes with one tail, those that are too many for their words to be names that someone chose.
    fn crowd(&self, alike: &[usize]) -> Vec<usize> {
        if alike.len() < 3 {
            return Vec::new();
        }
        let mut sizes: Vec<u64> = alike.iter().map(|&index| self.shapes[index].keys).collect();
        sizes.sort_unstable();
        let median = sizes[sizes.len() / 2];
        // One that dwarfs the others is a family of its own, beside them.
        let is_typical = |index: &usize| {
            self.shapes[*index].keys <= (median * 30).max(if self.field(*index).has_slot() { 7 } else { 30 })
        };
        let typical: Vec<usize> = alike.iter().copied().filter(is_typical).collect();

        let after = self.after(alike[0]);
        let words_after = after.iter().filter(|field| field.has_text()).count();
        let next_is_id = after.iter().find(|field| !field.atoms.is_empty()).is_some_and(|field| !field.has_text());
        let is_glued = typical.iter().filter(|&&index| self.field(index).has_slot()).count() * 2 > typical.len();
        let is_small = median <= 2;
        let by_size = |if_small, if_large| if is_small { if_small } else { if_large };
        let by_expiry = |if_alike| if self.expire_alike(&typical) { if_alike } else { 8 };
        let needed = match self.evidence {
            Evidence::Partial if is_small && !next_is_id => 48,
            Evidence::Partial => 300,
            // Before an id stands the name of what it identifies, and after one, an attribute.
            _ if next_is_id || is_glued => by_size(10, 60),
            _ if after.is_empty() && self.follows_a_slot() => by_size(12, 30),
            _ if after.is_empty() && self.depth == 0 => 24,
            _ if after.is_empty() => {
                let last_words =
                    self.alike.iter().filter(|other| self.after(other[0]).is_empty()).map(Vec::len).sum::<usize>();
                if typical.len() * 5 >= last_words * 4 { by_expiry(3) } else { 8 }
            }
            _ if words_after >= 2 || self.field(alike[0]).end != Some(self.separator) => by_expiry(3),
            _ => by_expiry(5),
        };
        if typical.len() >= needed { typical } else { Vec::new() }
    }

    fn expire_alike(&self, indexes: &[usize]) -> bool {
        indexes.windows(2).all(|pair| self.shapes[pair[0]].mostly_expires() == self.shapes[pair[1]].mostly_expires())
    }

    /// Countries, locales and the like.
    fn known_words(&self, alike: &[usize]) -> Vec<usize> {
        let vocabulary = |index: &usize| self.field(*index).as_word().and_then(Vocabulary::of);
        let known = group_by(alike.iter().copied().filter(|index| vocabulary(index).is_some()), vocabulary);
        known
            .into_iter()
            .filter(|words| vocabulary(&words[0]).is_some_and(|known| words.len() >= known.enough()))
            .flatten()
            .collect()
    }

    /// Words with one tail that are values of one parameter elsewhere: two in the same namespace, or else four.
    fn values_elsewhere(&self, alike: &[usize], known: &KnownValues) -> Vec<usize> {
        let namespace = self.shapes[0].fields[0].label();
        let has_most = |(place, list): &(u64, Vec<Vec<u8>>)| {
            let is_listed = |index: &&usize| {
                self.field(**index).as_word().is_some_and(|word| list.iter().any(|value| value == word))
            };
            let listed = alike.iter().filter(is_listed).count();
            listed >= if self.depth > 0 && *place == namespace { 2 } else { 4 } && listed * 4 >= alike.len() * 3
        };
        if alike.len() >= 2 && known.0.iter().any(has_most) { alike.to_vec() } else { Vec::new() }
    }

    /// Words that go on as a slot beside them does, and that could be its values.
    fn like_the_slot(&self) -> Vec<usize> {
        let slots =
            (0..self.shapes.len()).filter_map(|index| Some((self.tails[index], (index, self.field(index).as_slot()?))));
        let slots: HashMap<_, _> = slots.collect();
        let known_values: HashSet<&[u8]> =
            slots.values().filter_map(|(_, values)| values.few.as_ref()).flatten().map(Vec::as_slice).collect();
        let is_like = |index: &usize| {
            let (shape, field) = (&self.shapes[*index], self.field(*index));
            if field.as_word().is_some_and(|word| known_values.contains(word)) {
                return true;
            }
            let Some(&(slot, values)) = slots.get(&self.tails[*index]) else { return false };
            let slot = &self.shapes[slot];
            let is_minor = shape.keys <= 2 || shape.keys * 8 <= slot.keys;
            let is_free_form = values.built_in().is_none() && !values.classes.is_only(&[Class::Token]);
            match field.has_slot() {
                // Where ids already come in several forms, one more is no surprise.
                true if is_free_form => {
                    shape.keys <= slot.keys && (is_minor || shape.mostly_expires() == slot.mostly_expires())
                }
                _ => is_minor && joined(std::slice::from_ref(field)).is_some_and(|word| values.could_include(&word)),
            }
        };
        self.branches.iter().flatten().copied().filter(is_like).collect()
    }

    /// Words with much the same things under each, such as tenants or queues.
    fn parallel_branches(&self) -> Vec<usize> {
        let slot_branch: Vec<usize> = (0..self.shapes.len())
            .filter(|&index| self.field(index).as_slot().is_some_and(|values| values.classes.has(Class::Word)))
            .collect();
        let branches = self.branches.iter().filter(|branch| branch.len() >= 2).take(MAX_COMPARED_BRANCHES);
        let branches: Vec<(&Vec<usize>, HashSet<u64>)> = branches
            .chain([&slot_branch])
            .map(|branch| (branch, branch.iter().map(|&index| self.tails[index]).collect()))
            .collect();
        // A bare id may follow any name, so it is weak evidence; a word in common is strong.
        let weight = |index: &usize| match self.after(*index) {
            [next, ..] if next.has_text() => 4,
            after if after.iter().any(Field::has_text) => 2,
            _ => 1,
        };
        let is_parallel = |&(branch, _): &&(&Vec<usize>, HashSet<u64>)| {
            let likeness = branches.iter().filter(|(other, _)| other != branch).filter_map(|(other, tails)| {
                let shared: Vec<_> = branch.iter().filter(|&&index| tails.contains(&self.tails[index])).collect();
                (shared.len() * 5 >= branch.len().min(other.len()) * 3 && shared.len() * 4 >= branch.len())
                    .then(|| shared.into_iter().map(weight).sum::<usize>())
            });
            let likeness: Vec<usize> = likeness.filter(|&weight| weight >= 6).collect();
            likeness.len() >= 2 || likeness.iter().any(|&weight| weight >= 10)
        };
        branches.iter().filter(is_parallel).flat_map(|(branch, _)| branch.iter().copied()).collect()
    }
}
