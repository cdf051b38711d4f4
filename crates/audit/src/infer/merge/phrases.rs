//! Values that have punctuation in them, such as host names, file names, paths and free text.

use super::{Evidence, group_by};
use crate::infer::shape::Shape;
use crate::infer::values::Class;

/// A shape with no more keys than this is no evidence of a structure that someone meant.
const SMALL: u64 = 3;

pub fn open_values(shapes: &mut [Shape], depth: usize, separator: u8, evidence: Evidence) -> bool {
    let crowd = match (evidence, depth) {
        (Evidence::Partial, 0) => 2000,
        (Evidence::Partial, _) => 400,
        (Evidence::Whole, 0) => 200,
        (Evidence::Whole, _) => 16,
    };
    open_segments(shapes, depth, separator, evidence, crowd) || fold_crowd(shapes, depth, SMALL, crowd)
}

/// Merges what differs only up to the next separator.
fn open_segments(shapes: &mut [Shape], depth: usize, separator: u8, evidence: Evidence, crowd: usize) -> bool {
    let last_field = |shape: &Shape| {
        let ends_segment = |&at: &usize| shape.fields[at].end.is_none_or(|end| end == separator);
        (depth..).find(ends_segment).expect("the last field ends one")
    };
    let mut changed = false;
    for alike in group_by(0..shapes.len(), |&index| shapes[index].tail(last_field(&shapes[index]))) {
        let has_free_slot = alike.iter().any(|&index| {
            let slot = shapes[index].fields[depth].as_slot();
            slot.is_some_and(|values| values.classes.has(Class::Word) || values.classes.has(Class::Rest))
                && shapes[index].fields[depth..=last_field(&shapes[index])].iter().all(|field| !field.has_text())
        });
        let is_small = |index: &usize| shapes[*index].keys <= SMALL;
        let is_formless = |index: &usize| {
            shapes[*index].fields[depth..=last_field(&shapes[*index])].iter().all(|field| !field.has_text())
        };
        let first_words =
            group_by(alike.iter().copied().filter(is_small), |&index| shapes[index].fields[depth].label()).len();
        let is_all_there_is =
            evidence == Evidence::Whole && depth > 0 && alike.len() == shapes.len() && alike.iter().all(is_small);
        let is_last = shapes[alike[0]].fields[last_field(&shapes[alike[0]])].end.is_none();
        let spans_fields = alike.iter().any(|&index| last_field(&shapes[index]) > depth);
        if alike.len() >= 2
            && spans_fields
            && (has_free_slot || first_words >= crowd || (is_all_there_is && is_last && first_words >= 3))
        {
            let chosen: Vec<usize> =
                alike.iter().copied().filter(|index| is_small(index) || is_formless(index)).collect();
            for &index in chosen.iter().filter(|_| chosen.len() >= 2) {
                changed |= shapes[index].open_up(depth..last_field(&shapes[index]) + 1);
            }
        }
    }
    changed
}

/// Where at least `crowd` shapes of one type have no more than `max_keys` each, the rest of their names is one value.
pub fn fold_crowd(shapes: &mut [Shape], depth: usize, max_keys: u64, crowd: usize) -> bool {
    let mut changed = false;
    let is_folded = |shape: &Shape| matches!(&shape.fields[depth..], [last] if last.as_slot().is_some_and(|values| values.classes.has(Class::Rest)));
    for same_type in group_by(0..shapes.len(), |&index| shapes[index].value_type) {
        let has_catch_all =
            same_type.iter().any(|&index| is_folded(&shapes[index]) && shapes[index].keys >= crowd as u64);
        let small: Vec<usize> = same_type.into_iter().filter(|&index| shapes[index].keys <= max_keys).collect();
        if small.len() >= crowd || has_catch_all {
            for index in small {
                let end = shapes[index].fields.len();
                changed |= shapes[index].open_up(depth..end);
            }
        }
    }
    changed
}
