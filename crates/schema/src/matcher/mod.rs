//! Finds the first of many patterns that matches a key, in one pass over its bytes.

mod leap;
mod table;

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use keyward_core::set_bits;
use regex_automata::hybrid::dfa::{Config, DFA};
use regex_automata::nfa::thompson;
use regex_syntax::hir::{Hir, Look};

use crate::Pattern;
use leap::{Leap, REACH};
use table::{State, Table};

/// States are built as keys need them, so a large schema loads at once and costs only what it meets.
const CACHE_BYTES: usize = 12 << 20;
/// The keys that walk side by side. There is one bit of a word for each.
const LANES: usize = u64::BITS as usize;

/// Clone one for each thread: the clones share the compiled patterns.
#[derive(Clone, Debug)]
pub struct Matcher {
    table: Table,
    /// Those that rows of the table refer to.
    leaps: Vec<Leap>,
    /// How many times keys have walked side by side.
    walks: u64,
}

/// A key on its way through the DFA. Its places are in a text of many keys.
#[derive(Clone, Copy, Default)]
struct Walker {
    at: u32,
    end: u32,
    state: u32,
    start: u32,
}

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
        Self { table: Table::new(dfa.expect("patterns hold no word boundaries")), leaps: Vec::new(), walks: 0 }
    }

    /// The index of the first pattern that matches the whole of `key`.
    #[inline]
    pub fn find(&mut self, key: &[u8]) -> Option<usize> {
        self.table.find(key)
    }

    /// Takes keys as an index and a span of `text` each. Calls `found` with the index of each that matches and that of
    /// its pattern, in no particular order.
    #[inline]
    pub fn find_all(
        &mut self,
        text: &[u8],
        mut keys: impl Iterator<Item = (usize, Range<usize>)>,
        mut found: impl FnMut(usize, usize),
    ) {
        if !self.table.has_patterns() {
            return;
        }
        assert!(u32::try_from(text.len()).is_ok(), "a batch holds far less than 4 GiB of names");
        let (mut walkers, mut indexes) = ([Walker::default(); LANES], [0; LANES]);
        loop {
            let (state, mut count) = (self.table.start() as u32, 0);
            for ((walker, index), (number, span)) in walkers.iter_mut().zip(&mut indexes).zip(&mut keys) {
                let (start, end) = (span.start as u32, span.end as u32);
                (*walker, *index, count) = (Walker { at: start, end, state, start }, number, count + 1);
            }
            if count == 0 {
                return;
            }
            self.walk(text, &mut walkers, u64::MAX >> (LANES - count));
            // Learning may void the states of the other keys, so all are looked up first.
            let mut unlearned = 0;
            for lane in 0..count.min(LANES) {
                match self.table.outcome(walkers[lane].state as State) {
                    Some(pattern) => pattern.into_iter().for_each(|pattern| found(indexes[lane], pattern)),
                    None => unlearned |= 1 << lane,
                }
            }
            for lane in set_bits(unlearned) {
                let pattern = self.table.learn(&text[walkers[lane].start as usize..walkers[lane].end as usize]);
                pattern.into_iter().for_each(|pattern| found(indexes[lane], pattern));
            }
        }
    }

    /// Brings the keys in these `lanes` to the states that they end in, by the steps that are known.
    fn walk(&mut self, text: &[u8], walkers: &mut [Walker; LANES], lanes: u64) {
        self.walks += 1;
        // A leap knows only the steps that had been learned when it was made, and most are learned early.
        if self.walks.is_power_of_two() || !self.table.has_leaps() {
            self.table.forget_leaps();
            self.leaps.clear();
        }
        dispatch!(Level::new(), simd => self.walk_in_rounds(simd, text, walkers, lanes));
    }

    /// In each round, every key takes a leap and one more step. Each of those waits for the last, so taking them for
    /// many keys side by side is much faster than finishing one key after another.
    #[inline(always)]
    fn walk_in_rounds<S: Simd>(&mut self, simd: S, text: &[u8], walkers: &mut [Walker; LANES], mut unfinished: u64) {
        let Self { table, leaps, .. } = self;
        while unfinished != 0 {
            for lane in set_bits(unfinished) {
                let walker = &mut walkers[lane];
                let (at, end, state) = (walker.at as usize, walker.end as usize, walker.state as State);
                let Some(bytes) = text.get(at..at + REACH) else { continue };
                let leap = match leaps.get(table.leap_of(state)) {
                    Some(leap) => leap,
                    None => add_leap(table, leaps, state, &text[at..end]),
                };
                let length = leap.length(simd, bytes, walker.end - walker.at);
                (walker.at, walker.state) = ((at + length) as u32, leap.state_after(length) as u32);
            }
            unfinished = step_all(table, text, walkers, unfinished);
        }
    }
}

/// Takes the keys in these lanes one byte further. Gives the lanes that have further to go.
#[inline(never)]
fn step_all(table: &Table, text: &[u8], walkers: &mut [Walker; LANES], lanes: u64) -> u64 {
    let mut unfinished = 0;
    for lane in set_bits(lanes) {
        let Walker { at, end, state, .. } = &mut walkers[lane];
        let Some(&byte) = text.get(*at as usize) else { continue };
        *state = table.step_if(*at < *end, *state as State, byte) as u32;
        *at += 1;
        unfinished |= u64::from((*at < *end) & !table.is_settled(*state as State)) << lane;
    }
    unfinished
}

/// Gives a state the leap that this sample takes from it.
#[cold]
fn add_leap<'l>(table: &mut Table, leaps: &'l mut Vec<Leap>, state: State, sample: &[u8]) -> &'l Leap {
    table.set_leap(state, leaps.len());
    leaps.push(Leap::new(table, state, sample));
    &leaps[leaps.len() - 1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kinds;

    /// Matches the keys in batches, and holds each result against the patterns themselves.
    fn check(patterns: &[&str], keys: &[Vec<u8>], cache_bytes: usize) {
        let kinds = Kinds::new(b':');
        let patterns = Vec::from_iter(patterns.iter().map(|text| Pattern::parse(text, &kinds).unwrap()));
        let mut matcher = Matcher::with_cache(patterns.iter().map(Pattern::hir), cache_bytes);
        for batch in keys.chunks(100) {
            let spans = batch.iter().scan(0, |end, key| Some(std::mem::replace(end, *end + key.len())..*end));
            let mut found = vec![None; batch.len()];
            matcher.find_all(&batch.concat(), spans.enumerate(), |index, pattern| found[index] = Some(pattern));
            for (key, found) in batch.iter().zip(found) {
                let expected = patterns.iter().position(|pattern| pattern.matches(key));
                assert_eq!(found, expected, "{} with {cache_bytes} bytes", key.escape_ascii());
            }
        }
    }

    #[test]
    fn many_keys_match_as_each_would_even_while_the_cache_overflows() {
        let patterns = ["a:{id:int}", "a:{id:hex}:b", "{x}:1:{rest:any}", "b{rest:any}", "{head:any}:a", "{ip:ip}"];
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<Vec<u8>> = (0..3000)
            .map(|index| {
                let length = random.usize(..[6, 40, 700][index % 3]);
                (0..length).map(|_| b"ab1:"[random.usize(..4)]).collect()
            })
            .collect();
        [0, 8000, CACHE_BYTES].into_iter().for_each(|cache_bytes| check(&patterns, &keys, cache_bytes));
    }

    #[test]
    fn one_odd_byte_anywhere_in_a_leap_counts() {
        let patterns = [
            "a-fixed-text-that-is-longer-than-one-leap:{id:int}",
            "s:{token:uuid}:{digest:hex}",
            "d:{day:date}:{name}:end",
            "商品:{name}:{rest:any}",
        ];
        let usual = [
            "a-fixed-text-that-is-longer-than-one-leap:12345678901234567890123456789012345",
            "s:123e4567-e89b-12d3-a456-426614174000:0123456789abcdefABCDEF0123456789abcdef",
            "d:2027-01-02:茶壶 and a name that is longer than one leap:end",
            "商品:x:y",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let key = |_| {
            let mut key = Vec::from(random.choice(usual).unwrap());
            let at = random.usize(..key.len());
            match random.u8(..8) {
                0 => key.truncate(at),
                1 => key[at] = random.u8(..),
                2 => key.insert(at, key[at]),
                3 => key[at] ^= 1 << random.u8(..8),
                _ => {}
            }
            key
        };
        let keys = Vec::from_iter((0..30_000).map(key));
        [20_000, CACHE_BYTES].into_iter().for_each(|cache_bytes| check(&patterns, &keys, cache_bytes));
    }
}
