//! Gives a key to the family that other code spells out, where the key alone would seem to be a family of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use crate::attribution::Candidate;
use crate::eval::text::Piece;
use crate::redis::Effect;
use crate::template::{HOLE, Template};

/// How many families one pattern of KEYS or SCAN may be said to delete. More than that is a tool that clears anything.
const MAX_SWEPT: usize = 8;
/// How many families are compared with one such pattern.
const MAX_COMPARED: usize = 2000;

/// Beside `LEVEL + id`, the keys `LEVEL + "1"` and `LEVEL + "2"` are two of its keys.
///
/// One word alone, as in `USER + "count"`, is more likely another family. So is a key of another type, and a named
/// entry of a cache.
pub fn fold_constants(candidates: &mut [Candidate<'_, '_>]) {
    let mut families = HashMap::default();
    for (index, candidate) in candidates.iter().enumerate() {
        let is_plain = matches!(&candidate.pattern.parameters[..], [only] if !only.is_wide);
        let start = candidate.pattern.shape.strip_suffix(HOLE).filter(|_| is_plain && !candidate.sighting.is_listed());
        if let Some(start) = start.zip(first_part(&candidate.sighting.key)) {
            families.entry((start, candidate.sighting.value_type)).or_insert(index);
            families.entry((start, "")).or_insert(index);
        }
    }
    let mut members = BTreeMap::<&str, (usize, BTreeSet<&str>, Vec<usize>)>::new();
    for (index, candidate) in candidates.iter().enumerate().filter(|(_, it)| it.pattern.parameters.is_empty()) {
        let (shape, Some(first)) = (&candidate.pattern.shape, first_part(&candidate.sighting.key)) else { continue };
        let (start, value) = shape.split_at(shape.rfind(':').or(shape.rfind('_')).map_or(0, |at| at + 1));
        let family = families.get(&((start, first), candidate.sighting.value_type)).filter(|_| !value.is_empty());
        if let Some(&family) = family.filter(|_| candidate.sighting.role.is_none() || value.parse::<u64>().is_ok()) {
            let (_, values, indexes) = members.entry(start).or_insert((family, BTreeSet::new(), Vec::new()));
            values.insert(value);
            indexes.push(index);
        }
    }
    let are_values = |values: &BTreeSet<&str>| values.len() > 1 || values.iter().all(|it| it.parse::<u64>().is_ok());
    let folded: Vec<_> = members
        .into_values()
        .filter(|(_, values, _)| are_values(values))
        .map(|(family, _, all)| (family, all))
        .collect();
    for (family, indexes) in folded {
        indexes.into_iter().for_each(|index| candidates[index].pattern = candidates[family].pattern.clone());
    }
}

/// Beside `user:{id}` with a parameter, the same with the text `{id}` is a template that was not seen being filled in.
pub fn fold_placeholders(candidates: &mut [Candidate<'_, '_>]) {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{[a-z]\w*\}").expect("the expression is valid"));
    let open: Vec<_> =
        (0..candidates.len()).filter(|&it| PLACEHOLDER.is_match(&candidates[it].pattern.shape)).collect();
    let shapes =
        candidates.iter().filter(|_| !open.is_empty()).map(|it| (it.pattern.shape.clone(), it.pattern.clone()));
    let families: HashMap<_, _> = shapes.collect();
    for index in open {
        let filled = PLACEHOLDER.replace_all(&candidates[index].pattern.shape, HOLE.to_string());
        if let Some(family) = families.get(&*filled).filter(|family| family.has_fixed_text()) {
            candidates[index].pattern = family.clone();
        }
    }
}

/// The text that a key starts with, if the key was put together in one place from that and more.
fn first_part<'k>(key: &'k [Piece<'_>]) -> Option<&'k str> {
    match key {
        [Piece::Argument(_, whole)] => first_part(whole),
        [Piece::Literal(first, _), rest @ ..] if !rest.is_empty() => {
            rest.iter().all(|piece| !matches!(piece, Piece::Argument(..))).then_some(first)
        }
        _ => None,
    }
}

/// Gives the keys that KEYS or SCAN listed to the families that the pattern matches, and leaves the others unsettled.
///
/// A pattern that matches several families counts only for deleting, since other commands fit only some types.
pub fn settle_listed<'r, 'p>(candidates: Vec<Candidate<'r, 'p>>) -> Vec<Candidate<'r, 'p>> {
    let (listed, mut all): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|it| it.sighting.is_listed());
    let built = all.iter().filter(|it| it.pattern.has_fixed_text() && !it.sighting.trail[0].file.is_test);
    let built: BTreeMap<&str, _> = built.filter(|_| !listed.is_empty()).map(|it| (&*it.pattern.shape, it)).collect();
    let mut settled = Vec::new();
    for candidate in listed {
        let (glob, value_type) = (&candidate.pattern, candidate.sighting.value_type);
        let start = glob.shape.split(HOLE).next().unwrap_or_default();
        let near = built.range(start..).take_while(|(shape, _)| shape.starts_with(start)).take(MAX_COMPARED);
        let matching: Vec<_> = match built.get(&*glob.shape) {
            Some(same) if candidate.sighting.effect != Effect::Delete => vec![same],
            _ => near.filter(|(shape, _)| glob.has_fixed_text() && covers(glob, shape)).map(|(_, it)| it).collect(),
        };
        let families: Vec<_> = match (&matching[..], candidate.sighting.effect) {
            (_, Effect::Delete) if matching.len() <= MAX_SWEPT => matching,
            ([only], _) if value_type.is_empty() || ["", value_type].contains(&only.sighting.value_type) => matching,
            _ => built.get(&*glob.shape).into_iter().collect(),
        };
        settled.extend(families.iter().map(|family| Candidate {
            pattern: family.pattern.clone(),
            prefix_length: family.prefix_length,
            ..candidate
        }));
        settled.extend(families.is_empty().then(|| Candidate { pattern: Template::default(), ..candidate }));
    }
    all.extend(settled);
    all
}

/// Whether `shape` has the fixed text of `glob`, in order, with anything where that has a parameter.
fn covers(glob: &Template, shape: &str) -> bool {
    let Some((before, last)) = glob.shape.rsplit_once(HOLE) else { return glob.shape == shape };
    let mut parts = before.split(HOLE);
    let middle = parts.next().and_then(|first| shape.strip_prefix(first)?.strip_suffix(last));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
