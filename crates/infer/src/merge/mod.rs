//! Decides which words are really values, so that shapes merge into families.
//!
//! The shapes form a tree, by their leading fields. [`siblings`] looks at the words that can follow one start, and
//! [`phrases`] at values that span several fields. Each turns fields into slots, which makes some shapes equal.

mod leads;
mod lone;
mod phrases;
mod siblings;

use super::shape::{Shape, combine_equal, hash_of};

const MAX_FAMILIES: usize = 2500;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    /// More keys may come, and a merge can't be undone.
    Partial,
    Whole,
}

pub fn beyond_doubt(shapes: Vec<Shape>, separator: u8) -> Vec<Shape> {
    until_stable(shapes, separator, Evidence::Partial)
}

pub fn by_judgement(shapes: Vec<Shape>, separator: u8) -> Vec<Shape> {
    let shapes = until_stable(beyond_doubt(shapes, separator), separator, Evidence::Whole);
    by_force(lone::open_unknown_words(shapes, separator), |shapes| shapes.len() > MAX_FAMILIES)
}

/// Gives up ever more detail while `is_too_varied`, the smallest shapes first, down to a catch-all for each type.
pub fn by_force(mut shapes: Vec<Shape>, is_too_varied: impl Fn(&[Shape]) -> bool) -> Vec<Shape> {
    let deep = [(2, 100), (8, 50), (100, 50), (10_000, 20)].map(|(keys, crowd)| (keys, crowd, 1));
    let from_the_root = [(2, 100), (100, 100), (10_000, 100), (u64::MAX, 1)].map(|(keys, crowd)| (keys, crowd, 0));
    for (max_keys, crowd, min_depth) in
        [deep[0], deep[1], from_the_root[0], deep[2], deep[3]].into_iter().chain(from_the_root)
    {
        if !is_too_varied(&shapes) {
            break;
        }
        let fold = |node: &mut [Shape], depth| depth >= min_depth && phrases::fold_crowd(node, depth, max_keys, crowd);
        shapes = deepest_first(shapes, 0, &fold).0;
    }
    shapes
}

/// Gives up detail for shapes whose schema is past a limit: all but the first field, and after that everything. `None`
/// if there is none left to give up.
pub fn coarser(mut shapes: Vec<Shape>) -> Option<Vec<Shape>> {
    let mut changed = false;
    shapes.iter_mut().for_each(|shape| changed |= shape.open_up(1..shape.fields.len()));
    if !changed {
        let before = shapes.iter().map(|shape| shape.outline(0..shape.fields.len())).collect::<Vec<_>>();
        shapes.iter_mut().for_each(Shape::open_whole);
        changed = shapes.iter().map(|shape| shape.outline(0..shape.fields.len())).ne(before);
    }
    changed.then(|| combine_equal(shapes))
}

fn until_stable(mut shapes: Vec<Shape>, separator: u8, evidence: Evidence) -> Vec<Shape> {
    let phrases = |node: &mut [Shape], depth| phrases::open_values(node, depth, separator, evidence);
    loop {
        let mut changed;
        (shapes, changed) = deepest_first(shapes, 0, &leads::split_off);
        if !changed {
            let known = siblings::KnownValues::of(&shapes);
            let words = |node: &mut [Shape], depth| siblings::open_values(node, depth, separator, evidence, &known);
            (shapes, changed) = deepest_first(shapes, 0, &words);
        }
        if !changed {
            (shapes, changed) = deepest_first(shapes, 0, &phrases);
        }
        if !changed {
            return shapes;
        }
    }
}

/// Applies `rule` to each node of the tree. A node is the shapes that agree on their first `depth` fields.
fn deepest_first(shapes: Vec<Shape>, depth: usize, rule: &impl Fn(&mut [Shape], usize) -> bool) -> (Vec<Shape>, bool) {
    if shapes.len() < 2 {
        return (shapes, false);
    }
    let mut changed = false;
    let mut node = Vec::with_capacity(shapes.len());
    for child in group_by(shapes, |shape| hash_of((shape.fields[depth].label(), shape.fields[depth].end))) {
        let goes_on = child[0].fields[depth].end.is_some();
        let (child, child_changed) = if goes_on { deepest_first(child, depth + 1, rule) } else { (child, false) };
        node.extend(child);
        changed |= child_changed;
    }
    if rule(&mut node, depth) { (combine_equal(node), true) } else { (node, changed) }
}

/// In order of first appearance, so that results never depend on hashing.
pub fn group_by<T, K: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    let mut places = foldhash::HashMap::default();
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
