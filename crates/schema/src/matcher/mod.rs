//! Finds the first of many patterns that matches a key, in one pass over its bytes.

mod table;

use regex_automata::hybrid::dfa::{Config, DFA};
use regex_automata::nfa::thompson;
use regex_syntax::hir::{Hir, Look};

use crate::Pattern;
use table::{STRETCH, State, Table};

/// States are built as keys need them, so a large schema loads at once and costs only what it meets.
const CACHE_BYTES: usize = 12 << 20;
const LANES: usize = 8;
/// Keys walk together if they have the same length or, from this length on, nearly the same.
const EXACT_LENGTHS: usize = 64;
const LENGTH_CLASSES: usize = 128;
/// After so many bytes of a stretch, a walk looks whether it can stop.
const EARLY_LOOK: usize = 4;

/// Clone one for each thread: the clones share the compiled patterns.
#[derive(Clone, Debug)]
pub struct Matcher(Table);

impl Matcher {
    /// Compiles the patterns. Where several match a key, the first wins.
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p Pattern>) -> Self {
        Self::of_expressions(patterns.into_iter().map(Pattern::hir))
    }

    /// The expressions must hold no anchors or word boundaries.
    pub fn of_expressions(expressions: impl IntoIterator<Item = Hir>) -> Self {
        Self::with_cache(expressions, CACHE_BYTES)
    }

    fn with_cache(expressions: impl IntoIterator<Item = Hir>, cache_bytes: usize) -> Self {
        let whole = |expression| Hir::concat(vec![Hir::look(Look::Start), expression, Hir::look(Look::End)]);
        let hirs: Vec<Hir> = expressions.into_iter().map(whole).collect();
        let config = thompson::Config::new().utf8(false).which_captures(thompson::WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config.nfa_size_limit(None)).build_many_from_hir(&hirs);
        let config = Config::new().cache_capacity(cache_bytes).skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.expect("no size limit is set"));
        Self(Table::new(dfa.expect("patterns hold no word boundaries")))
    }

    /// The index of the first pattern that matches the whole of `key`.
    #[inline]
    pub fn find(&mut self, key: &[u8]) -> Option<usize> {
        self.0.find(key)
    }

    /// Takes keys with an index each. Calls `found` with the index of each that matches and that of its pattern, in no
    /// particular order.
    ///
    /// Each step of a walk waits for the last, so walking several keys of like length side by side is much faster.
    #[inline]
    pub fn find_all<'k>(&mut self, keys: impl Iterator<Item = (usize, &'k [u8])>, mut found: impl FnMut(usize, usize)) {
        let mut keys = keys.peekable();
        if !self.0.has_patterns() || keys.peek().is_none() {
            return;
        }
        let mut groups = [Group::EMPTY; LENGTH_CLASSES];
        let mut join = |group: &mut Group<'k>, index, key| {
            (group.indexes[group.len % LANES], group.keys[group.len % LANES]) = (index, key);
            group.len = (group.len + 1) % LANES;
            if group.len == 0 {
                self.find_group(group, &mut found);
            }
        };
        keys.for_each(|(index, key)| join(&mut groups[length_class(key.len())], index, key));
        let mut rest = Group::EMPTY;
        groups.iter().flat_map(Group::members).for_each(|(index, key)| join(&mut rest, index, key));
        for (index, key) in rest.members() {
            self.find(key).into_iter().for_each(|pattern| found(index, pattern));
        }
    }

    #[inline(never)]
    fn find_group(&mut self, group: &Group<'_>, found: &mut impl FnMut(usize, usize)) {
        let ends = walk_side_by_side(&self.0, &group.keys);
        // Learning may void the states of the other lanes, so all are looked up first.
        let outcomes: [_; LANES] = std::array::from_fn(|lane| self.0.outcome(ends[lane]));
        for (lane, outcome) in outcomes.into_iter().enumerate() {
            let pattern = outcome.unwrap_or_else(|| self.0.learn(group.keys[lane]));
            pattern.into_iter().for_each(|pattern| found(group.indexes[lane], pattern));
        }
    }
}

/// Keys that wait to walk side by side.
#[derive(Clone, Copy)]
struct Group<'k> {
    keys: [&'k [u8]; LANES],
    indexes: [usize; LANES],
    len: usize,
}

impl<'k> Group<'k> {
    const EMPTY: Self = Self { keys: [&[]; LANES], indexes: [0; LANES], len: 0 };

    fn members(&self) -> impl Iterator<Item = (usize, &'k [u8])> {
        self.indexes.iter().copied().zip(self.keys.iter().copied()).take(self.len)
    }
}

#[inline(always)]
fn length_class(length: usize) -> usize {
    length.min((length + 3 * EXACT_LENGTHS) / 4).min(LENGTH_CLASSES - 1)
}

/// The state in which each key ends.
#[inline(always)]
fn walk_side_by_side(table: &Table, keys: &[&[u8]; LANES]) -> [State; LANES] {
    let mut states = [table.start(); LANES];
    let shortest = keys.iter().fold(usize::MAX, |shortest, key| shortest.min(key.len()));
    let mut stretches = [[0; STRETCH]; LANES];
    let mut start = 0;
    while start < shortest {
        let length = STRETCH.min(shortest - start);
        match length {
            16.. => copy_stretches::<16>(&mut stretches, keys, start, length),
            6.. => copy_stretches::<6>(&mut stretches, keys, start, length),
            2.. => copy_stretches::<2>(&mut stretches, keys, start, length),
            _ => copy_stretches::<1>(&mut stretches, keys, start, length),
        }
        if walk_stretches(table, &mut states, &stretches, length) {
            return states;
        }
        start += length;
    }
    if keys.iter().map(|key| key.len()).sum::<usize>() > LANES * shortest {
        states.iter_mut().zip(keys).for_each(|(state, key)| *state = table.walk(*state, &key[shortest..]));
    }
    states
}

/// Copies from one to three times `PIECE` bytes of each key, in pieces that may overlap, which is much quicker than an
/// exact copy.
#[inline(always)]
fn copy_stretches<const PIECE: usize>(
    stretches: &mut [[u8; STRETCH]; LANES],
    keys: &[&[u8]; LANES],
    start: usize,
    length: usize,
) {
    let last = length - PIECE;
    for (stretch, key) in stretches.iter_mut().zip(keys) {
        let bytes = &key[start..][..length];
        for at in [0, last / 2, last] {
            stretch[at..at + PIECE].copy_from_slice(&bytes[at..at + PIECE]);
        }
    }
}

/// Says whether all lanes are settled. With the bytes in one place and nothing else to do, every lane's state can stay
/// in a register.
#[inline(never)]
fn walk_stretches(
    table: &Table,
    states: &mut [State; LANES],
    stretches: &[[u8; STRETCH]; LANES],
    length: usize,
) -> bool {
    let (mut lanes, mut is_settled) = (*states, false);
    let (mut at, length) = (0, length.min(STRETCH));
    // An early look catches keys that nothing matches.
    for end in [EARLY_LOOK.min(length), length] {
        while at < end && !is_settled {
            for (state, stretch) in lanes.iter_mut().zip(stretches) {
                *state = table.step(*state, stretch[at]);
            }
            at += 1;
        }
        is_settled = lanes.iter().all(|&state| table.is_settled(state));
    }
    *states = lanes;
    is_settled
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kinds;

    #[test]
    fn many_keys_match_as_each_would_even_while_the_cache_overflows() {
        let kinds = Kinds::new(b':');
        let patterns = ["a:{id:int}", "a:{id:hex}:b", "{x}:1:{rest:any}", "b{rest:any}", "{head:any}:a", "{ip:ip}"]
            .map(|text| Pattern::parse(text, &kinds).unwrap());
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<Vec<u8>> = (0..3000)
            .map(|index| {
                let length = random.usize(..[6, 40, 700][index % 3]);
                (0..length).map(|_| b"ab1:"[random.usize(..4)]).collect()
            })
            .collect();
        let keys: Vec<&[u8]> = keys.iter().map(Vec::as_slice).collect();
        let expected: Vec<_> =
            keys.iter().map(|key| patterns.iter().position(|pattern| pattern.matches(key))).collect();
        for cache_bytes in [0, 8000, CACHE_BYTES] {
            let mut matcher = Matcher::with_cache(patterns.iter().map(Pattern::hir), cache_bytes);
            let mut found = vec![None; keys.len()];
            matcher.find_all(keys.iter().copied().enumerate(), |index, pattern| found[index] = Some(pattern));
            assert_eq!(found, expected, "{cache_bytes}");
        }
    }
}
