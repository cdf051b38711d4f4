//! Orders patterns so that, of those that match a key, the most specific comes first.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use crate::{BuiltIn, Kind, Part, Pattern, PatternIndex};

/// Reporting more ties than this helps nobody, and finding them all is quadratic.
const MAX_TIES: usize = 200;

/// Two patterns, by index, that both claim `key` with neither the more specific.
#[derive(Debug)]
pub struct Tie {
    /// The index of one of the patterns.
    pub first: usize,
    /// The index of the other.
    pub second: usize,
    /// A key that both match.
    pub key: Vec<u8>,
}

/// Some patterns in order of precedence.
#[derive(Debug)]
pub struct Ranking {
    /// Every index once. Tied patterns keep their given order where they can.
    pub order: Vec<usize>,
    /// The pairs that share keys, and of which neither comes first.
    pub ties: Vec<Tie>,
}

/// Orders patterns so that, of those that match a key, the most specific comes first.
pub fn rank(patterns: &[&Pattern], separator: u8) -> Ranking {
    let index = PatternIndex::new(patterns.iter().copied(), separator);
    let mut ties = Vec::new();
    let mut beats: Vec<Vec<usize>> = vec![Vec::new(); patterns.len()];
    'pairs: for a in 0..patterns.len() {
        for b in index.near(patterns[a]).into_iter().filter(|&b| b > a) {
            if ties.len() == MAX_TIES {
                break 'pairs;
            }
            let Some(key) = patterns[a].common_key(patterns[b]) else { continue };
            let by_containment = || patterns[a].contains(patterns[b]).cmp(&patterns[b].contains(patterns[a]));
            match compare(patterns[a], patterns[b], separator).then_with(by_containment) {
                Ordering::Less => beats[a].push(b),
                Ordering::Greater => beats[b].push(a),
                Ordering::Equal => ties.push(Tie { first: a, second: b, key }),
            }
        }
    }

    let mut beaten_by = vec![0usize; patterns.len()];
    beats.iter().flatten().for_each(|&loser| beaten_by[loser] += 1);
    let mut ready: BinaryHeap<_> = (0..patterns.len()).filter(|&i| beaten_by[i] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(patterns.len());
    while let Some(Reverse(winner)) = ready.pop() {
        order.push(winner);
        for &loser in &beats[winner] {
            beaten_by[loser] -= 1;
            if beaten_by[loser] == 0 {
                ready.push(Reverse(loser));
            }
        }
    }
    // What is left stands in or behind a circle, where each beats the next. That is a tie too.
    let stuck: Vec<usize> = (0..patterns.len()).filter(|&i| beaten_by[i] > 0).collect();
    if let Some((a, b)) = stuck.iter().find_map(|&a| beats[a].first().map(|&b| (a, b))) {
        let key = patterns[a].common_key(patterns[b]).unwrap_or_default();
        ties.push(Tie { first: a.min(b), second: a.max(b), key });
    }
    order.extend(stuck);
    Ranking { order, ties }
}

#[derive(Clone, Copy)]
enum Token<'p> {
    Byte(u8),
    Kind(&'p Kind),
}

fn tokens(pattern: &Pattern) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    for part in pattern.parts() {
        match part {
            Part::Literal(bytes) => tokens.extend(bytes.iter().copied().map(Token::Byte)),
            Part::Param(param) => tokens.push(Token::Kind(&param.kind)),
        }
    }
    tokens
}

/// `Less` if `a` is the more specific of two overlapping patterns.
fn compare(a: &Pattern, b: &Pattern, separator: u8) -> Ordering {
    let (a, b) = (tokens(a), tokens(b));
    for pair in a.iter().copied().zip(b.iter().copied()) {
        let order = match pair {
            (Token::Byte(a), Token::Byte(b)) if a == b => Ordering::Equal,
            // The one that says more about the current segment wins; otherwise they are out of step.
            (Token::Byte(a), Token::Byte(b)) => return (a == separator).cmp(&(b == separator)),
            (Token::Byte(_), Token::Kind(_)) => Ordering::Less,
            (Token::Kind(_), Token::Byte(_)) => Ordering::Greater,
            (Token::Kind(a), Token::Kind(b)) => match (a.contains(b), b.contains(a)) {
                (false, false) => a.is(BuiltIn::Segment).cmp(&b.is(BuiltIn::Segment)),
                (a_is_wider, b_is_wider) => a_is_wider.cmp(&b_is_wider),
            },
        };
        if order.is_ne() {
            return order;
        }
    }
    b.len().cmp(&a.len())
}
