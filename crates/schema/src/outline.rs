//! Enough of a pattern to tell that it shares no key with another, for most pairs, without a search.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::{Part, Pattern};

const HASHED_SEGMENTS: usize = 8;

pub struct Outline {
    /// Of the first and the last literal segments, or 0. Comparing these settles nearly every pair of a large schema.
    hashes: [u32; 2 * HASHED_SEGMENTS],
    forward: Segments,
    /// The same for the pattern read from its end.
    backward: Segments,
}

/// The segments up to the first parameter that may hold a separator.
struct Segments {
    known: Vec<Segment>,
    is_whole: bool,
}

/// The literals before its first parameter and after its last. With none, both are the whole segment.
#[derive(Default)]
struct Segment {
    head: Vec<u8>,
    tail: Vec<u8>,
    has_param: bool,
}

impl Outline {
    pub fn new(pattern: &Pattern, separator: u8) -> Self {
        let reversed = pattern.parts().iter().rev().map(|part| match part {
            Part::Literal(bytes) => Part::Literal(bytes.iter().rev().copied().collect()),
            param => param.clone(),
        });
        let [forward, backward] =
            [pattern.parts(), &Vec::from_iter(reversed)].map(|parts| Segments::new(parts, separator));
        let hashes = std::array::from_fn(|at| {
            let segment = [&forward, &backward][at / HASHED_SEGMENTS].known.get(at % HASHED_SEGMENTS);
            segment
                .filter(|segment| !segment.has_param)
                .map_or(0, |segment| FixedState::default().hash_one(&segment.head) as u32)
        });
        Self { hashes, forward, backward }
    }

    pub fn excludes(&self, other: &Self) -> bool {
        let hashes_differ = self
            .hashes
            .iter()
            .zip(&other.hashes)
            .fold(false, |differ, (&a, &b)| differ | ((a != b) & (a != 0) & (b != 0)));
        hashes_differ || self.forward.excludes(&other.forward) || self.backward.excludes(&other.backward)
    }
}

impl Segments {
    fn new(parts: &[Part], separator: u8) -> Self {
        let mut known = Vec::new();
        let mut current = Segment::default();
        for part in parts {
            match part {
                Part::Literal(bytes) => {
                    for (index, piece) in bytes.split(|&byte| byte == separator).enumerate() {
                        if index > 0 {
                            known.push(std::mem::take(&mut current));
                        }
                        current.tail = piece.to_vec();
                        if !current.has_param {
                            current.head = piece.to_vec();
                        }
                    }
                }
                Part::Param(param) => {
                    current = Segment { head: current.head, tail: Vec::new(), has_param: true };
                    if param.kind.automaton().may_hold(separator) {
                        known.push(current);
                        return Self { known, is_whole: false };
                    }
                }
            }
        }
        known.push(current);
        Self { known, is_whole: true }
    }

    fn excludes(&self, other: &Self) -> bool {
        let heads_differ = |a: &[u8], b: &[u8]| a.iter().zip(b).any(|(a, b)| a != b);
        let tails_differ = |a: &[u8], b: &[u8]| a.iter().rev().zip(b.iter().rev()).any(|(a, b)| a != b);
        let is_too_short = |a: &Self, b: &Self| a.is_whole && a.known.len() < b.known.len();
        is_too_short(self, other)
            || is_too_short(other, self)
            || self.known.iter().zip(&other.known).any(|(a, b)| match a.has_param || b.has_param {
                true => heads_differ(&a.head, &b.head) || tails_differ(&a.tail, &b.tail),
                false => a.head != b.head,
            })
    }
}
