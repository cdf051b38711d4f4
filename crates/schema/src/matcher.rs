//! Finds the first of many patterns that matches a key, in one pass over its bytes.

use std::sync::Arc;

use regex_automata::Anchored;
use regex_automata::hybrid::dfa::{Cache, Config, DFA};
use regex_automata::hybrid::{CacheError, LazyStateID};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_syntax::hir::{Hir, Look};

use crate::Pattern;

/// States are built as keys need them, so a large schema loads at once and costs only what it meets.
const CACHE_BYTES: usize = 12 << 20;
const LANES: usize = 6;
const MAX_SIDE_BY_SIDE_LENGTH: usize = 256;

/// Clone one for each thread: the clones share the compiled patterns.
#[derive(Clone, Debug)]
pub struct Matcher {
    dfa: Arc<DFA>,
    cache: Cache,
    /// The start state, and how often the cache had been cleared when it was made: clearing voids it.
    start: Option<(LazyStateID, usize)>,
}

impl Matcher {
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p Pattern>) -> Self {
        Self::of_expressions(patterns.into_iter().map(Pattern::hir))
    }

    /// The expressions must hold no anchors or word boundaries.
    pub fn of_expressions(expressions: impl IntoIterator<Item = Hir>) -> Self {
        let whole = |expression| Hir::concat(vec![Hir::look(Look::Start), expression, Hir::look(Look::End)]);
        let hirs: Vec<Hir> = expressions.into_iter().map(whole).collect();
        let config = thompson::Config::new().utf8(false).which_captures(thompson::WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(config.nfa_size_limit(None)).build_many_from_hir(&hirs);
        let config = Config::new().cache_capacity(CACHE_BYTES).skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.expect("no size limit is set"));
        let dfa = dfa.expect("patterns hold no word boundaries");
        Self { cache: dfa.create_cache(), dfa: Arc::new(dfa), start: None }
    }

    /// The index of the first pattern that matches the whole of `key`.
    #[inline]
    pub fn find(&mut self, key: &[u8]) -> Option<usize> {
        self.walk(key).expect("the cache is never given up on")
    }

    /// Calls `found` with the index of each key that matches and that of its pattern, in no particular order.
    ///
    /// Each step of a walk waits for the last, so walking several keys of one length side by side is much faster.
    pub fn find_all(&mut self, keys: &[&[u8]], mut found: impl FnMut(usize, usize)) {
        if self.dfa.pattern_len() == 0 {
            return;
        }
        let mut waiting = [([0; LANES], 0); MAX_SIDE_BY_SIDE_LENGTH];
        for (index, key) in keys.iter().enumerate() {
            let Some((lanes, count)) = waiting.get_mut(key.len()) else {
                self.find(key).into_iter().for_each(|pattern| found(index, pattern));
                continue;
            };
            lanes[*count % LANES] = index as u32;
            *count += 1;
            if *count % LANES == 0 {
                let patterns = self.find_side_by_side(lanes.map(|index| keys[index as usize]));
                lanes
                    .iter()
                    .zip(patterns)
                    .for_each(|(&index, pattern)| pattern.into_iter().for_each(|at| found(index as usize, at)));
            }
        }
        for &index in waiting.iter().flat_map(|(lanes, count)| &lanes[..count % LANES]) {
            self.find(keys[index as usize]).into_iter().for_each(|pattern| found(index as usize, pattern));
        }
    }

    #[inline]
    fn find_side_by_side(&mut self, keys: [&[u8]; LANES]) -> [Option<usize>; LANES] {
        let mut states = [self.start(); LANES];
        let (dfa, cache) = (&*self.dfa, &mut self.cache);
        let length = keys[0].len();
        let keys = keys.map(|key| &key[..length]);
        let all_walked = !states[0].is_tagged()
            && (0..length).all(|at| {
                (0..LANES).all(|lane| {
                    states[lane] = dfa.next_state_untagged(cache, states[lane], keys[lane][at]);
                    !states[lane].is_tagged()
                })
            });
        if all_walked {
            let clears = cache.clear_count();
            let patterns =
                states.map(|state| if cache.clear_count() == clears { finish(dfa, cache, state).ok()? } else { None });
            if cache.clear_count() == clears {
                return patterns;
            }
        }
        // One of them matches nothing, or needs a state that is not built yet.
        keys.map(|key| self.find(key))
    }

    #[inline]
    fn start(&mut self) -> LazyStateID {
        match self.start {
            Some((state, clears)) if clears == self.cache.clear_count() => state,
            _ => self.make_start(),
        }
    }

    #[inline]
    fn walk(&mut self, key: &[u8]) -> Result<Option<usize>, CacheError> {
        let mut state = self.start();
        let (dfa, cache) = (&*self.dfa, &mut self.cache);
        let mut rest = key;
        while !state.is_dead() {
            // States that are already built, which is nearly all of the work.
            let known = rest.iter().position(|&byte| {
                let next = dfa.next_state_untagged(cache, state, byte);
                if !next.is_tagged() {
                    state = next;
                }
                next.is_tagged()
            });
            let Some(known) = known else { return finish(dfa, cache, state) };
            state = dfa.next_state(cache, state, rest[known])?;
            rest = &rest[known + 1..];
        }
        Ok(None)
    }

    #[cold]
    fn make_start(&mut self) -> LazyStateID {
        let state = self.dfa.start_state(&mut self.cache, &start::Config::new().anchored(Anchored::Yes));
        let state = state.expect("anchored searches are supported");
        self.start = Some((state, self.cache.clear_count()));
        state
    }
}

#[inline]
fn finish(dfa: &DFA, cache: &mut Cache, state: LazyStateID) -> Result<Option<usize>, CacheError> {
    let end = dfa.next_eoi_state(cache, state)?;
    Ok(end.is_match().then(|| dfa.match_pattern(cache, end, 0).as_usize()))
}
