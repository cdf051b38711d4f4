//! Makes families of the final shapes: patterns that are unambiguous and never tie, with names.

use foldhash::{HashMap, HashSet};
use keyward_schema::{BuiltIn, KindDef, Part, Pattern, Schema, rank};

use super::kinds::{KindMaker, MAX_SHORTEST, Piece, Style, pieces};
use super::merge::group_by;
use super::naming;
use super::shape::{Atom, Field, Shape};
use super::strays::NameClasses;
use super::values::{Class, Values};

pub struct Family {
    pub name: String,
    pub pattern: Pattern,
    pub sensitive: Vec<String>,
    /// Its keys, as in [`Shape`].
    pub waiting: Vec<usize>,
    pub counted: Vec<usize>,
}

/// `classes_of` gives the sorts of a shape's names.
pub fn from_shapes(
    mut shapes: Vec<Shape>,
    separator: u8,
    declared: Option<&Schema>,
    classes_of: impl Fn(&Shape) -> NameClasses,
) -> Vec<Family> {
    let shared_keys = share_words(&mut shapes);
    let mut kinds = KindMaker::new(separator, declared);
    let mut draft = |mut shape: Shape| {
        let (pattern, sensitive) = unambiguous_pattern(&mut shape, &shared_keys, &mut kinds);
        // Their length tells long names from those of real families better than their sort does.
        let is_long = shape.as_slot().is_some_and(|values| values.min_len >= MAX_SHORTEST);
        let sorts =
            kinds.is_stray(&shape).then(|| classes_of(&shape)).filter(|sorts| !(is_long && sorts.has_namespaced()));
        match sorts.and_then(|sorts| kinds.for_strays(sorts)) {
            Some(pattern) => (shape, pattern, Vec::new()),
            None => (shape, pattern, sensitive),
        }
    };
    let mut drafts: Vec<_> = shapes.into_iter().map(&mut draft).collect();
    loop {
        let ties = rank(&drafts.iter().map(|(_, pattern, _)| pattern).collect::<Vec<_>>(), separator).ties;
        if ties.is_empty() {
            break;
        }
        let mut left: Vec<_> = drafts.into_iter().map(Some).collect();
        let mut united = Vec::new();
        for tie in ties {
            if let Ok([first @ Some(_), second @ Some(_)]) = left.get_disjoint_mut([tie.first, tie.second]) {
                united.extend(first.take().zip(second.take()).map(|((a, ..), (b, ..))| draft(unite(a, b))));
            }
        }
        drafts = left.into_iter().flatten().chain(united).collect();
    }
    drafts.sort_by_cached_key(|(_, pattern, _)| pattern.to_string());
    let mut taken: HashSet<String> =
        declared.iter().flat_map(|schema| &schema.families).map(|family| family.name.clone()).collect();
    let list = drafts.into_iter().map(|(shape, pattern, sensitive)| {
        let name = naming::unique(&naming::family(&pattern), |name| taken.contains(name));
        taken.insert(name.clone());
        Family { name, pattern, sensitive, waiting: shape.waiting, counted: shape.counted }
    });
    list.collect()
}

/// Gives the word slots at one place of the tree the same values, so that they get the same kind. Otherwise a narrow
/// kind in one family could outrank a literal further on in its sibling. Returns the keys under each such place.
fn share_words(shapes: &mut [Shape]) -> HashMap<u64, u64> {
    let is_word = |field: &Field| field.as_slot().is_some_and(|values| values.classes.has(Class::Word));
    let places = shapes.iter().enumerate().flat_map(|(index, shape)| {
        let inner = (0..shape.fields.len()).filter(move |&at| is_word(&shape.fields[at]));
        inner.map(move |at| (shape.outline(0..at + 1), index, at))
    });
    let mut keys = HashMap::default();
    for same_place in group_by(places.collect::<Vec<_>>(), |&(outline, ..)| outline) {
        let mut slots = same_place.iter().filter_map(|&(_, index, at)| shapes[index].fields[at].as_slot());
        let Some(mut all) = slots.next().cloned() else { continue };
        slots.for_each(|values| all.merge(values));
        for &(outline, index, at) in &same_place {
            *keys.entry(outline).or_default() += shapes[index].keys;
            shapes[index].fields[at].atoms = vec![Atom::Slot(Box::new(all.clone()))];
        }
    }
    keys
}

fn unambiguous_pattern(
    shape: &mut Shape,
    shared_keys: &HashMap<u64, u64>,
    kinds: &mut KindMaker<'_>,
) -> (Pattern, Vec<String>) {
    let first_slot = shape.fields.iter().position(Field::has_slot).unwrap_or(0);
    let last_slot = shape.fields.iter().rposition(Field::has_slot).unwrap_or(0);
    let keys_at = |at: usize| shared_keys.get(&shape.outline(0..at + 1)).copied();
    let listed_keys = (first_slot + 1 < shape.fields.len()).then(|| keys_at(first_slot)).flatten();
    for style in [Style::Readable, Style::Tight, Style::Narrow] {
        let (pattern, sensitive) = pattern(shape, listed_keys, style, kinds);
        if (style == Style::Narrow || !is_too_wide(&pattern)) && pattern.ambiguous_key().is_none() {
            return (pattern, sensitive);
        }
    }
    // A pattern with one parameter is never ambiguous.
    shape.open_up(first_slot..last_slot + 1);
    let readable = pattern(shape, None, Style::Readable, kinds);
    if is_too_wide(&readable.0) { pattern(shape, None, Style::Narrow, kinds) } else { readable }
}

/// Whether it takes names of any length and has only punctuation to tell them by, as `{id}:{rest:any}` does.
pub fn is_too_wide(pattern: &Pattern) -> bool {
    let starts_open =
        matches!(pattern.parts().first(), Some(Part::Param(first)) if !matches!(first.kind.def(), KindDef::Values(_)));
    starts_open
        && pattern.literals().flatten().all(u8::is_ascii_punctuation)
        && pattern.params().any(|param| param.kind.is(BuiltIn::Any))
}

/// `listed_keys` is how many keys stand behind the first slot, if it could be a list of tenants.
fn pattern(
    shape: &Shape,
    mut listed_keys: Option<u64>,
    style: Style,
    kinds: &mut KindMaker<'_>,
) -> (Pattern, Vec<String>) {
    let mut parts = Vec::new();
    let mut slots: Vec<Values> = Vec::new();
    for piece in pieces(shape) {
        parts.push(match piece {
            Piece::Literal(text) => Part::Literal(text),
            Piece::Slot(values) => {
                let listed_keys = listed_keys.take();
                let list_name = listed_keys.map(|_| naming::list(&Pattern::from_parts(parts.clone())));
                let kind = kinds.choose(&values, listed_keys.unwrap_or(shape.keys), style, list_name.as_deref());
                slots.push(values);
                Part::unnamed(kind)
            }
        });
    }
    let (named, sensitive) = naming::name_params(Pattern::from_parts(parts), &slots);
    (Pattern::from_parts([kinds.header(shape), named.parts().to_vec()].concat()), sensitive)
}

/// One shape for the keys of both.
fn unite(mut a: Shape, mut b: Shape) -> Shape {
    if a.is_serialised != b.is_serialised {
        a.open_whole();
        b.open_whole();
    }
    let outline = |shape: &Shape| shape.outline(0..shape.fields.len());
    let same = |pair: &(&Field, &Field)| (pair.0.label(), pair.0.end) == (pair.1.label(), pair.1.end);
    let mut shared = a.fields.iter().zip(&b.fields).take_while(same).count();
    while outline(&a) != outline(&b) {
        for shape in [&mut a, &mut b] {
            shape.open_up(shared.min(shape.fields.len() - 1)..shape.fields.len());
        }
        // Where one of them has nothing left, no slot can stand for it; take in a field more.
        shared = shared.saturating_sub(1);
    }
    a.absorb(b);
    a
}
