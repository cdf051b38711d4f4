//! Words that only one key has. Nothing shows whether such a word was written by a programmer or filled in by a user.

use foldhash::HashMap;
use keyward_names::words;

use crate::shape::{Atom, Field, Shape, combine_equal};

/// A pattern may have 32 parameters, and a serialised name takes one for its length.
const MAX_SLOTS: usize = 30;

/// Makes a slot of each field after the namespace that one key alone has, unless its words are common. Otherwise
/// `export:okonkwo` would be its own family's pattern and name, which go into webhooks and metrics.
pub fn open_unknown_words(mut shapes: Vec<Shape>, separator: u8) -> Vec<Shape> {
    let place = |shape: &Shape, at: usize| (shape.outline(0..at), shape.fields[at].label());
    let mut keys: HashMap<_, u64> = HashMap::default();
    for shape in &shapes {
        (0..shape.fields.len()).for_each(|at| *keys.entry(place(shape, at)).or_default() += shape.keys);
    }
    for shape in shapes.iter_mut().filter(|shape| shape.keys == 1) {
        let namespace_end = shape.fields.iter().position(|field| field.end == Some(separator));
        let first = namespace_end.map_or(1, |at| at + 1);
        let is_lone = |at: &usize| keys[&place(shape, *at)] == 1 && has_unknown_word(&shape.fields[*at]);
        let lone: Vec<usize> = (first..shape.fields.len()).filter(is_lone).collect();
        let Some(&first_lone) = lone.first() else { continue };
        lone.into_iter().for_each(|at| _ = shape.open_up(at..at + 1));
        let atoms = shape.fields.iter().flat_map(|field| &field.atoms);
        if atoms.filter(|atom| matches!(atom, Atom::Slot(_))).count() > MAX_SLOTS {
            shape.open_up(first_lone..shape.fields.len());
        }
    }
    combine_equal(shapes)
}

fn has_unknown_word(field: &Field) -> bool {
    // One or two letters are an abbreviation, and name nobody.
    let is_unknown = |word: &[u8]| word.len() > 2 && !words::is_common(word);
    field.atoms.iter().any(|atom| match atom {
        Atom::Text(text) => words::spans(text).any(|span| is_unknown(&text[span])),
        Atom::Slot(_) => false,
    })
}
