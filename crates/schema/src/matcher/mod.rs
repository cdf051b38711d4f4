//! Finds the first of many patterns that matches a key, in one pass over its bytes.

mod table;

use regex_automata::hybrid::dfa::{Config, DFA};
use regex_automata::nfa::thompson;
use regex_syntax::hir::{Hir, Look};

use crate::{Buckets, Pattern};
use table::{STRETCH, State, Table};

/// States are built as keys need them, so a large schema loads at once and costs only what it meets.
const CACHE_BYTES: usize = 12 << 20;
const LANES: usize = 8;
/// Longer keys are not sorted by length.
const SORTED_LENGTHS: usize = 512;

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

    /// Calls `found` with the index of each key that matches and that of its pattern, in no particular order.
    ///
    /// Each step of a walk waits for the last, so walking several keys of like length side by side is much faster.
    pub fn find_all(&mut self, keys: &[&[u8]], mut found: impl FnMut(usize, usize)) {
        if !self.0.has_patterns() {
            return;
        }
        let lengths = Buckets::new(SORTED_LENGTHS, keys.iter().map(|key| key.len().min(SORTED_LENGTHS - 1)));
        let (mut group, mut lanes) = ([0; LANES], 0);
        for length in lengths.filled() {
            for index in lengths.indexes(length) {
                group[lanes] = index;
                lanes = (lanes + 1) % LANES;
                if lanes == 0 {
                    self.find_group(keys, &group, &mut found);
                }
            }
        }
        group[..lanes].iter().for_each(|&index| self.find_one(keys, index, &mut found));
    }

    #[inline]
    fn find_group(&mut self, keys: &[&[u8]], group: &[usize; LANES], found: &mut impl FnMut(usize, usize)) {
        let ends = walk_side_by_side(&self.0, std::array::from_fn(|lane| keys[group[lane]]));
        for (lane, end) in ends.into_iter().enumerate() {
            // Learning may void the states of the other lanes, so those are walked again too.
            let Some(pattern) = self.0.outcome(end) else {
                return group[lane..].iter().for_each(|&index| self.find_one(keys, index, found));
            };
            pattern.into_iter().for_each(|pattern| found(group[lane], pattern));
        }
    }

    #[inline(never)]
    fn find_one(&mut self, keys: &[&[u8]], index: usize, found: &mut impl FnMut(usize, usize)) {
        self.find(keys[index]).into_iter().for_each(|pattern| found(index, pattern));
    }
}

/// The state in which each key ends.
#[inline]
fn walk_side_by_side(table: &Table, keys: [&[u8]; LANES]) -> [State; LANES] {
    let mut states = [table.start(); LANES];
    let shortest = keys.iter().map(|key| key.len()).min().unwrap_or(0);
    let mut stretches = [[0; STRETCH]; LANES];
    for start in (0..shortest).step_by(STRETCH) {
        if start > 0 && states.iter().all(|&state| table.is_settled(state)) {
            return states;
        }
        let length = STRETCH.min(shortest - start);
        for (stretch, key) in stretches.iter_mut().zip(keys) {
            stretch[..length].copy_from_slice(&key[start..start + length]);
        }
        walk_stretches(table, &mut states, &stretches, length);
    }
    for (state, key) in states.iter_mut().zip(keys) {
        *state = table.walk(*state, &key[shortest..]);
    }
    states
}

/// With the bytes in one place and nothing else to do, every lane's state can stay in a register.
#[inline(never)]
fn walk_stretches(table: &Table, states: &mut [State; LANES], stretches: &[[u8; STRETCH]; LANES], length: usize) {
    let mut lanes = *states;
    for at in 0..length.min(STRETCH) {
        for (state, stretch) in lanes.iter_mut().zip(stretches) {
            *state = table.step(*state, stretch[at]);
        }
    }
    *states = lanes;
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
            matcher.find_all(&keys, |index, pattern| found[index] = Some(pattern));
            assert_eq!(found, expected, "{cache_bytes}");
        }
    }
}
