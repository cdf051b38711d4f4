//! Finds a key that two patterns both match, or that one pattern splits in two ways, by walking both at once.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};

use super::cursor::Cursor;
use crate::{Part, Pattern};

impl Pattern {
    /// A shortest key that this pattern matches.
    pub fn example(&self) -> Vec<u8> {
        search(self, self, false).unwrap_or_default()
    }

    /// A shortest key that both patterns match.
    pub fn common_key(&self, other: &Pattern) -> Option<Vec<u8>> {
        search(self, other, false)
    }

    /// A shortest key whose parameters can be read in more than one way.
    pub fn ambiguous_key(&self) -> Option<Vec<u8>> {
        let open_ended = self.parts().windows(2).filter(|pair| match pair {
            [Part::Param(param), Part::Literal(next)] => param.kind.automaton().may_hold(next[0]),
            [Part::Param(_), Part::Param(_)] => true,
            _ => false,
        });
        if self.params().count() < 2 || open_ended.count() == 0 { None } else { search(self, self, true) }
    }

    /// Whether comparing it would take too long, as with `{x}aaa…`, where every `a` could be the parameter's.
    pub(crate) fn is_too_repetitive(&self) -> bool {
        // Above what inference can write, which is under 500 bytes of literals.
        const MAX_PLACES: usize = 300_000;
        // The places are pairs, so short literals can't make that many.
        self.literals().map(<[u8]>::len).sum::<usize>().pow(2) > MAX_PLACES
            && search_within(self, self, false, MAX_PLACES).is_err()
    }

    /// Whether every key of `other` matches this pattern too. False if that would take too long to prove.
    pub fn contains(&self, other: &Pattern) -> bool {
        const MAX_PLACES: usize = 2000;
        if !self.matches(&other.example()) {
            return false;
        }
        let mut seen = HashSet::new();
        // A place in `other`, with every place that the same bytes can reach here.
        let mut pending: Vec<(Cursor, Vec<Cursor>)> = vec![((0, 0), vec![(0, 0)])];
        while let Some((theirs, ours)) = pending.pop() {
            let is_missed = theirs.0 == other.parts().len() && !ours.contains(&(self.parts().len(), 0));
            if is_missed || ours.is_empty() || seen.len() > MAX_PLACES {
                return false;
            }
            let mut bytes = vec![0];
            other.add_turning_bytes(theirs, &mut bytes);
            ours.iter().for_each(|&at| self.add_turning_bytes(at, &mut bytes));
            for byte in bytes {
                for theirs in other.step(theirs, byte).into_iter().flatten() {
                    let mut ours: Vec<_> = ours.iter().flat_map(|&at| self.step(at, byte)).flatten().collect();
                    ours.sort_unstable();
                    ours.dedup();
                    if seen.insert((theirs, ours.clone())) {
                        pending.push((theirs, ours));
                    }
                }
            }
        }
        true
    }
}

fn search(a: &Pattern, b: &Pattern, must_diverge: bool) -> Option<Vec<u8>> {
    search_within(a, b, must_diverge, usize::MAX).unwrap_or_default()
}

struct TooManyPlaces;

fn search_within(
    a: &Pattern,
    b: &Pattern,
    must_diverge: bool,
    max_places: usize,
) -> Result<Option<Vec<u8>>, TooManyPlaces> {
    let mut bytes = Vec::new();
    let goal = ((a.parts().len(), 0), (b.parts().len(), 0), must_diverge);
    let mut seen = HashSet::new();
    let mut trail: Vec<(Option<usize>, u8)> = Vec::new();
    let mut pending = VecDeque::from([(((0, 0), (0, 0), false), None)]);
    while let Some((place @ (in_a, in_b, diverged), step)) = pending.pop_front() {
        if place == goal {
            let mut key: Vec<u8> = std::iter::successors(step, |&i: &usize| trail[i].0).map(|i| trail[i].1).collect();
            key.reverse();
            return Ok(Some(key));
        }
        if seen.len() > max_places {
            return Err(TooManyPlaces);
        }
        // People read the key that is found, so plain characters are tried first.
        bytes.clear();
        bytes.extend(b"1a");
        a.add_turning_bytes(in_a, &mut bytes);
        b.add_turning_bytes(in_b, &mut bytes);
        for &byte in bytes.iter().chain(&[0]) {
            let moves = (a.step(in_a, byte), b.step(in_b, byte));
            for next_a in moves.0.into_iter().flatten() {
                for next_b in moves.1.into_iter().flatten() {
                    let next = (next_a, next_b, must_diverge && (diverged || next_a != next_b));
                    if seen.insert(next) {
                        trail.push((step, byte));
                        pending.push_back((next, Some(trail.len() - 1)));
                    }
                }
            }
        }
    }
    Ok(None)
}
