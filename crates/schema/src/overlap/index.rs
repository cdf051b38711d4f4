//! Finds the few patterns that may share a key with a given one, without looking at all the others.
//!
//! Each segment of a pattern gives two clues: the literal that it starts with and the one that it ends with. Where two
//! patterns are known to be in the same segment of a key, one's clue must be a prefix of the other's.

use std::mem;

use foldhash::HashMap;

use crate::{Part, Pattern};

/// Finds the patterns that share keys with a given one, without comparing it with them all.
pub struct PatternIndex<'p> {
    patterns: Vec<&'p Pattern>,
    separator: u8,
    groups: HashMap<Shape, Group>,
}

/// What decides which clues of two patterns can be compared.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    /// For each clue, whether it is a whole segment.
    is_whole: Vec<bool>,
    /// How many clues come before the first parameter that may hold a separator, and after the last, if there is one.
    around_gap: Option<(usize, usize)>,
}

/// For each place of a clue: the clues that the patterns of one shape have there, sorted, with the patterns' indexes.
type Group = Vec<Vec<(Vec<u8>, usize)>>;

impl<'p> PatternIndex<'p> {
    /// Indexes patterns whose segments are parted by this separator.
    pub fn new(patterns: impl IntoIterator<Item = &'p Pattern>, separator: u8) -> Self {
        let patterns = Vec::from_iter(patterns);
        let mut groups: HashMap<Shape, Group> = HashMap::default();
        for (index, pattern) in patterns.iter().enumerate() {
            let (shape, clues) = clues_of(pattern, separator);
            let group = groups.entry(shape).or_insert_with(|| vec![Vec::new(); clues.len()]);
            group.iter_mut().zip(clues).for_each(|(column, clue)| column.push((clue, index)));
        }
        groups.values_mut().flatten().for_each(|column| column.sort_unstable());
        Self { patterns, separator, groups }
    }

    /// The pattern at this index, in the order in which they were given.
    pub fn pattern(&self, index: usize) -> &'p Pattern {
        self.patterns[index]
    }

    /// The indexes, in order, of all patterns that share a key with this one, and of a few others.
    pub fn near(&self, pattern: &Pattern) -> Vec<usize> {
        let (shape, clues) = clues_of(pattern, self.separator);
        let mut near = Vec::new();
        for (their_shape, group) in &self.groups {
            let Some(places) = shape.places_in_step_with(their_shape) else { continue };
            let count = |runs: &[&[_]]| runs.iter().map(|run| run.len()).sum::<usize>();
            let mut fewest = vec![&group[0][..]];
            for (ours, theirs) in places {
                if count(&fewest) > 1 {
                    let runs = agreeing(&group[theirs], &clues[ours], their_shape.is_whole[theirs]);
                    fewest = std::cmp::min_by_key(fewest, runs, |runs| count(runs));
                }
            }
            let indexes = fewest.into_iter().flatten().map(|&(_, index)| index);
            near.extend(indexes.filter(|&index| may_overlap(pattern, self.patterns[index])));
        }
        near.sort_unstable();
        near
    }

    /// The indexes, in order, of the patterns that share a key with this one.
    pub fn overlapping(&self, pattern: &Pattern) -> impl Iterator<Item = usize> {
        self.near(pattern).into_iter().filter(|&index| pattern.common_key(self.patterns[index]).is_some())
    }
}

impl Shape {
    /// Pairs of places, ours and theirs, that are about the same segment. `None` if no key fits both shapes.
    fn places_in_step_with(&self, other: &Self) -> Option<impl Iterator<Item = (usize, usize)>> {
        let (ours, theirs) = (self.is_whole.len(), other.is_whole.len());
        let (front, back) = match (self.around_gap, other.around_gap) {
            (None, _) | (_, None) if ours == theirs => (ours, 0),
            (None, Some(gap)) if ours > theirs => gap,
            (Some(gap), None) if ours < theirs => gap,
            (Some(a), Some(b)) => (a.0.min(b.0), a.1.min(b.1)),
            _ => return None,
        };
        Some((0..front).map(|at| (at, at)).chain((1..=back).map(move |at| (ours - at, theirs - at))))
    }
}

/// The runs of `column` that start with `clue`, or that it starts with. A whole segment starts no longer clue.
fn agreeing<'c>(column: &'c [(Vec<u8>, usize)], clue: &[u8], are_whole: bool) -> Vec<&'c [(Vec<u8>, usize)]> {
    let run = |start: &[u8], belongs: fn(&[u8], &[u8]) -> bool| {
        let rest = &column[column.partition_point(|(other, _)| **other < *start)..];
        &rest[..rest.partition_point(|(other, _)| belongs(other, start))]
    };
    let shorter = (1..if are_whole { 0 } else { clue.len() }).map(|length| run(&clue[..length], <[u8]>::eq));
    shorter.chain([run(clue, <[u8]>::starts_with)]).collect()
}

/// For each segment, its first literal and then its last one backwards. Those of a whole segment end in the separator.
/// All start with it, since comparing empty slices is slow where memcmp uses masked loads.
fn clues_of(pattern: &Pattern, separator: u8) -> (Shape, Vec<Vec<u8>>) {
    let (mut clues, mut is_whole, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
    // The open segment's text before its first parameter, if it has had one, and its text since.
    let (mut head, mut text): (Option<Vec<u8>>, _) = (None, Vec::new());
    let end = Part::Literal(vec![separator]);
    for part in pattern.parts().iter().chain([&end]) {
        let bytes = match part {
            Part::Literal(bytes) => bytes,
            Part::Param(param) => {
                head.get_or_insert(mem::take(&mut text));
                gaps.extend(param.kind.automaton().may_hold(separator).then_some(clues.len() + 1));
                continue;
            }
        };
        for &byte in bytes {
            if byte != separator {
                text.push(byte);
                continue;
            }
            let mark = head.is_none().then_some(separator);
            is_whole.extend([mark.is_some(); 2]);
            clues
                .push([separator].into_iter().chain(head.take().unwrap_or_else(|| text.clone())).chain(mark).collect());
            clues.push([separator].into_iter().chain(text.drain(..).rev()).chain(mark).collect());
        }
    }
    let around_gap = gaps.first().zip(gaps.last()).map(|(&first, &last)| (first, clues.len() - last));
    (Shape { is_whole, around_gap }, clues)
}

/// A quick test that is true of all patterns that share a key, and of few others.
fn may_overlap(a: &Pattern, b: &Pattern) -> bool {
    fn suffix(pattern: &Pattern) -> &[u8] {
        if let Some(Part::Literal(bytes)) = pattern.parts().last() { bytes } else { &[] }
    }
    suffix(a).iter().rev().zip(suffix(b).iter().rev()).all(|(a, b)| a == b)
        && heads_agree((&[], a.parts()), (&[], b.parts()))
}

/// What is left of a literal, and the parts after it.
type Rest<'p> = (&'p [u8], &'p [Part]);

/// For as long as two patterns are known to keep in step, their literals must agree.
fn heads_agree<'p>(mut a: Rest<'p>, mut b: Rest<'p>) -> bool {
    // The byte that ends the parameter at the start, if it can't hold that byte itself.
    let end_of = |parts: &[Part]| match parts {
        [Part::Param(param), Part::Literal(next), ..] if !param.kind.automaton().may_hold(next[0]) => Some(next[0]),
        _ => None,
    };
    loop {
        (a, b) = match (a, b) {
            (([], [Part::Literal(bytes), rest @ ..]), other) | (other, ([], [Part::Literal(bytes), rest @ ..])) => {
                ((&bytes[..], rest), other)
            }
            (([x, ..], _), ([y, ..], _)) if x != y => return false,
            (([_, x @ ..], a), ([_, y @ ..], b)) => ((x, a), (y, b)),
            (([], a), ([], b)) if end_of(a).is_some() && end_of(a) == end_of(b) => {
                ((&[][..], &a[1..]), (&[][..], &b[1..]))
            }
            (([], parts), (bytes, rest)) | ((bytes, rest), ([], parts)) => {
                let Some(end) = bytes.iter().position(|&byte| Some(byte) == end_of(parts)) else { return true };
                ((&[][..], &parts[1..]), (&bytes[end..], rest))
            }
        };
    }
}
