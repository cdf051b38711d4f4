//! Words that lead many different values, such as the `chat_` of `chat_lobby`. They stay in the pattern.

use bstr::ByteSlice;
use foldhash::HashSet;

use super::group_by;
use crate::shape::{Atom, Field, Shape};

const CROWD: usize = 12;

/// The first word of a field and the joiner after it, if more follows.
fn lead(field: &Field) -> Option<&[u8]> {
    let Some(Atom::Text(text)) = field.atoms.first() else { return None };
    let length = text.find_byteset(b"-_").filter(|&at| at > 0)? + 1;
    (length < text.len() || field.atoms.len() > 1).then(|| &text[..length])
}

/// Makes a field of each such word, so that what follows it is judged apart.
pub fn split_off(shapes: &mut [Shape], depth: usize) -> bool {
    let small = || shapes.iter().filter(|shape| shape.keys <= 3).map(|shape| &shape.fields[depth]);
    let fields: Vec<&Field> = group_by(small(), |field| field.label()).into_iter().map(|same| same[0]).collect();
    let total = fields.len();
    // Among user names, many start with `john_`; but then most don't.
    let crowds = group_by(fields, |field| lead(field))
        .into_iter()
        .filter(|same| same.len() >= CROWD && (depth == 0 || same.len() * 3 >= total));
    let mut leads: HashSet<Vec<u8>> = crowds.filter_map(|same| Some(lead(same[0])?.to_vec())).collect();
    leads.extend(shapes.iter().filter_map(|shape| match &shape.fields[depth] {
        field @ Field { end: Some(joiner @ (b'-' | b'_')), .. } => Some([field.as_word()?, &[*joiner]].concat()),
        _ => None,
    }));
    let mut changed = false;
    for shape in shapes {
        let Some(lead) = lead(&shape.fields[depth]).and_then(|lead| leads.get(lead)) else { continue };
        let Some((&joiner, word)) = lead.split_last() else { continue };
        let rest = &mut shape.fields[depth].atoms;
        if let Atom::Text(text) = &mut rest[0] {
            text.drain(..lead.len());
        }
        rest.retain(|atom| !matches!(atom, Atom::Text(text) if text.is_empty()));
        shape.fields.insert(depth, Field { atoms: vec![Atom::Text(word.to_vec())], end: Some(joiner) });
        changed = true;
    }
    changed
}
