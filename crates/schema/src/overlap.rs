//! Finds a key that two patterns both match, or that one pattern splits in two ways, by walking both at once.

use std::collections::VecDeque;

use foldhash::{HashSet, HashSetExt};

use crate::{Part, Pattern};

/// A place in a pattern: a part, and an offset into its literal or a state of its kind.
type Cursor = (usize, u16);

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

    fn step(&self, (part, state): Cursor, byte: u8) -> [Option<Cursor>; 2] {
        let (stay, leave) = match self.parts().get(part) {
            Some(Part::Literal(bytes)) if bytes[usize::from(state)] == byte => {
                let ends = usize::from(state) + 1 == bytes.len();
                ((!ends).then_some(state + 1), ends)
            }
            Some(Part::Param(param)) => {
                let automaton = param.kind.automaton();
                let next = automaton.step(state, byte);
                (next, next.is_some_and(|next| automaton.is_accepting(next)))
            }
            _ => (None, false),
        };
        [stay.map(|state| (part, state)), leave.then_some((part + 1, 0))]
    }

    fn required_byte(&self, (part, state): Cursor) -> Option<u8> {
        match self.parts().get(part)? {
            Part::Literal(bytes) => Some(bytes[usize::from(state)]),
            Part::Param(_) => None,
        }
    }
}

fn search(a: &Pattern, b: &Pattern, must_diverge: bool) -> Option<Vec<u8>> {
    // People read the key that is found, so plain characters are tried first.
    let bytes: Vec<u8> = (b'1'..=b'9').chain(b'a'..=b'z').chain(b'!'..=255).chain(0..b'!').collect();
    let goal = ((a.parts().len(), 0), (b.parts().len(), 0), must_diverge);
    let mut seen = HashSet::new();
    let mut trail: Vec<(Option<usize>, u8)> = Vec::new();
    let mut pending = VecDeque::from([(((0, 0), (0, 0), false), None)]);
    while let Some((place @ (in_a, in_b, diverged), step)) = pending.pop_front() {
        if place == goal {
            let mut key: Vec<u8> = std::iter::successors(step, |&i: &usize| trail[i].0).map(|i| trail[i].1).collect();
            key.reverse();
            return Some(key);
        }
        let required = a.required_byte(in_a).or(b.required_byte(in_b));
        let mut previous = ([None; 2], [None; 2]);
        for &byte in required.as_ref().map_or(&bytes[..], std::slice::from_ref) {
            let moves = (a.step(in_a, byte), b.step(in_b, byte));
            if std::mem::replace(&mut previous, moves) == moves {
                continue;
            }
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
    None
}
