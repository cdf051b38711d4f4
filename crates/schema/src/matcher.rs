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
        let whole = |pattern: &Pattern| Hir::concat(vec![Hir::look(Look::Start), pattern.hir(), Hir::look(Look::End)]);
        let hirs: Vec<Hir> = patterns.into_iter().map(whole).collect();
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

    #[inline]
    fn walk(&mut self, key: &[u8]) -> Result<Option<usize>, CacheError> {
        let mut state = match self.start {
            Some((state, clears)) if clears == self.cache.clear_count() => state,
            _ => self.make_start(),
        };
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
            let Some(known) = known else {
                let end = dfa.next_eoi_state(cache, state)?;
                return Ok(end.is_match().then(|| dfa.match_pattern(cache, end, 0).as_usize()));
            };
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
