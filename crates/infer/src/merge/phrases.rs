//! Values that have punctuation in them, such as host names, file names, paths and free text.

use super::{Evidence, group_by};
use crate::shape::{Field, Shape, joined};
use crate::values::Class;

/// A shape with no more keys than this is no evidence of a structure that someone meant.
const SMALL: u64 = 3;
const NOISE: usize = 30;

pub fn open_values(shapes: &mut [Shape], depth: usize, separator: u8, evidence: Evidence) -> bool {
    // A namespace may hold many small families, so near the root it takes a far larger crowd.
    let (in_segment, in_rest) = match (evidence, depth) {
        (Evidence::Partial, _) => (2000, 4000),
        (Evidence::Whole, 0) => (200, 400),
        (Evidence::Whole, 1) => (16, 100),
        (Evidence::Whole, _) => (16, 24),
    };
    // Where most names have no form at all, the odd ones left over are more of the same.
    let is_formless = |shape: &&Shape| {
        shape.fields[depth..].iter().all(|field| field.as_slot().is_some_and(|values| values.built_in().is_none()))
    };
    let formless: u64 = shapes.iter().filter(is_formless).map(|shape| shape.keys).sum();
    let is_noise = formless >= 1000 && formless * 2 > shapes.iter().map(|shape| shape.keys).sum();
    let in_rest = if is_noise && evidence == Evidence::Whole { in_rest.min(NOISE) } else { in_rest };
    open_segments(shapes, depth, separator, evidence, in_segment) || fold_crowd(shapes, depth, SMALL, in_rest)
}

/// Merges what differs only up to the next separator.
fn open_segments(shapes: &mut [Shape], depth: usize, separator: u8, evidence: Evidence, crowd: usize) -> bool {
    let last_field = |shape: &Shape| {
        let ends_segment = |&at: &usize| shape.fields[at].end.is_none_or(|end| end == separator);
        (depth..).find(ends_segment).expect("the last field ends one")
    };
    let mut changed = false;
    for alike in group_by(0..shapes.len(), |&index| shapes[index].tail(last_field(&shapes[index]))) {
        let phrase = |index: usize| &shapes[index].fields[depth..=last_field(&shapes[index])];
        if alike.len() < 2 || alike.iter().all(|&index| phrase(index).len() == 1) {
            continue;
        }
        let is_formless = |index: usize| !phrase(index).iter().any(Field::has_text);
        let slots = || {
            alike
                .iter()
                .filter(|&&index| is_formless(index))
                .filter_map(|&index| Some((&shapes[index], phrase(index)[0].as_slot()?)))
        };
        let free_slot =
            slots().filter(|(_, values)| values.few.as_ref().is_none_or(|few| few.len() >= 8)).find(|(_, values)| {
                [Class::Word, Class::Mixed, Class::Rest, Class::Arguments]
                    .iter()
                    .any(|&class| values.classes.has(class))
            });
        let is_small = |index: usize| shapes[index].keys <= small_beside(free_slot.map(|(shape, _)| shape), depth);
        let first_words =
            group_by(alike.iter().filter(|&&index| is_small(index)), |&&index| phrase(index)[0].label()).len();
        let is_all_there_is = evidence == Evidence::Whole
            && depth > 0
            && alike.len() == shapes.len()
            && alike.iter().all(|&index| is_small(index) && phrase(index)[phrase(index).len() - 1].end.is_none());
        let chosen: Vec<usize> = if free_slot.is_some() || first_words >= crowd || (is_all_there_is && first_words >= 3)
        {
            alike.iter().copied().filter(|&index| is_small(index) || is_formless(index)).collect()
        } else {
            // Base64 has slashes: what is as long as the tokens beside it is one of them.
            let tokens = slots().filter(|(shape, values)| values.classes.has(Class::Token) && shape.keys > SMALL);
            let lengths: Vec<_> = tokens.map(|(_, values)| values.max_len).collect();
            let is_token = |index: usize| joined(phrase(index)).is_some_and(|whole| lengths.contains(&whole.max_len));
            alike
                .iter()
                .copied()
                .filter(|&index| !lengths.is_empty() && (is_small(index) || is_formless(index)) && is_token(index))
                .collect()
        };
        for &index in chosen.iter().filter(|_| chosen.len() >= 2) {
            changed |= shapes[index].open_up(depth..last_field(&shapes[index]) + 1);
        }
    }
    changed
}

/// Beside free text with many keys, even a few keys that look alike do so by chance.
fn small_beside(free_text: Option<&Shape>, depth: usize) -> u64 {
    free_text.filter(|_| depth > 0).map_or(SMALL, |shape| (shape.keys / 15).clamp(SMALL, 20))
}

/// Where at least `crowd` shapes of one type have no more than `max_keys` each, the rest of their names is one value.
pub fn fold_crowd(shapes: &mut [Shape], depth: usize, max_keys: u64, crowd: usize) -> bool {
    let mut changed = false;
    let is_folded = |shape: &Shape| matches!(&shape.fields[depth..], [last] if last.as_slot().is_some_and(|values| values.classes.has(Class::Rest)));
    for same_type in group_by(0..shapes.len(), |&index| shapes[index].storage()) {
        let catch_all = same_type
            .iter()
            .map(|&index| &shapes[index])
            .find(|shape| is_folded(shape) && shape.keys >= crowd.min(400) as u64);
        let (has_catch_all, max_keys) =
            (catch_all.is_some(), max_keys.max(catch_all.map_or(0, |_| small_beside(catch_all, depth))));
        let small: Vec<usize> = same_type.into_iter().filter(|&index| shapes[index].keys <= max_keys).collect();
        if small.len() >= crowd || has_catch_all {
            // Among random names, one that starts with a namespace is likely real, unless those are a crowd too.
            let is_namespaced = |shape: &Shape| depth == 0 && starts_with_namespace(shape);
            let spares_namespaced =
                small.iter().filter(|&&index| is_namespaced(&shapes[index])).count() < crowd.min(400);
            for index in small {
                let shape = &mut shapes[index];
                if !(spares_namespaced && is_namespaced(shape)) {
                    changed |= shape.open_up(depth..shape.fields.len());
                }
            }
        }
    }
    changed
}

fn starts_with_namespace(shape: &Shape) -> bool {
    let is_plain = |field: &Field| field.end.is_none_or(|mark| b":.@".contains(&mark));
    let first = &shape.fields[0];
    let is_namespace =
        |word: &[u8]| word.len() >= 3 && word.iter().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(byte));
    first.end == Some(b':') && first.as_word().is_some_and(is_namespace) && shape.fields.iter().all(is_plain)
}
