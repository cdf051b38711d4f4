//! The steps that a lazy DFA has worked out, in a table that can be walked with no test between steps.

use std::sync::Arc;

use foldhash::HashMap;
use regex_automata::Anchored;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;

/// Where a state's row starts.
pub type State = usize;

/// Where every step leads until it is learned. It leads only to itself.
pub const UNLEARNED: State = 0;

/// A row starts with these four columns, and goes on with one for each class of bytes.
const OUTCOME: usize = 0;
const IS_SETTLED: usize = 1;
/// The number of the state's leap plus one, or 0.
const LEAP: usize = 2;
/// The state itself, so that taking no step needs no branch.
const STAY: usize = 3;
const FIRST_CLASS: usize = 4;

/// The outcome of a key that ends in a state is [`UNLEARNED`], this, or a pattern's index plus [`FIRST_PATTERN`].
const NO_PATTERN: usize = 1;
const FIRST_PATTERN: usize = 2;

/// The steps between two looks at whether the rest of a key can be skipped.
const STRETCH: usize = 48;

const NEVER_GIVES_UP: &str = "the cache is never given up on";

#[derive(Clone, Debug)]
pub struct Table {
    dfa: Arc<DFA>,
    cache: Cache,
    columns: Box<[u16; 256]>,
    cells: Vec<u32>,
    /// The DFA's state for each row, and the row for each of its states.
    ids: Vec<LazyStateID>,
    rows: HashMap<LazyStateID, State>,
    start: State,
    /// The states that have a leap.
    leaping: Vec<State>,
}

impl Table {
    pub fn new(dfa: DFA) -> Self {
        let mut table = Self {
            cache: dfa.create_cache(),
            columns: Box::new(std::array::from_fn(|byte| {
                u16::from(dfa.byte_classes().get(byte as u8)) + FIRST_CLASS as u16
            })),
            dfa: Arc::new(dfa),
            cells: Vec::new(),
            ids: Vec::new(),
            rows: HashMap::default(),
            start: UNLEARNED,
            leaping: Vec::new(),
        };
        table.forget();
        table
    }

    pub fn has_patterns(&self) -> bool {
        self.dfa.pattern_len() > 0
    }

    #[inline]
    pub fn find(&mut self, key: &[u8]) -> Option<usize> {
        self.outcome(self.walk(self.start, key)).unwrap_or_else(|| self.learn(key))
    }

    /// Where these bytes lead by the steps that are known.
    #[inline]
    pub fn walk(&self, mut state: State, bytes: &[u8]) -> State {
        for stretch in bytes.chunks(STRETCH) {
            state = stretch.iter().fold(state, |state, &byte| self.step(state, byte));
            if self.is_settled(state) {
                break;
            }
        }
        state
    }

    /// As [`Self::find`], learning the steps that are missing.
    #[cold]
    pub fn learn(&mut self, key: &[u8]) -> Option<usize> {
        if self.start == UNLEARNED {
            let id = self.dfa.start_state(&mut self.cache, &start::Config::new().anchored(Anchored::Yes));
            self.start = self.row_of(id.expect(NEVER_GIVES_UP));
        }
        let mut state = self.start;
        for &byte in key {
            state = match self.step(state, byte) {
                UNLEARNED => self.learn_step(state, byte),
                next => next,
            };
        }
        self.outcome(state).unwrap_or_else(|| self.learn_outcome(state))
    }

    #[inline(always)]
    pub fn start(&self) -> State {
        self.start
    }

    #[inline(always)]
    pub fn step(&self, state: State, byte: u8) -> State {
        self.cells[state + usize::from(self.columns[usize::from(byte)])] as State
    }

    /// A step, or none unless it `is_due`.
    #[inline(always)]
    pub fn step_if(&self, is_due: bool, state: State, byte: u8) -> State {
        let beyond_stay = usize::from(self.columns[usize::from(byte)]) - STAY;
        self.cells[state + STAY + beyond_stay * usize::from(is_due)] as State
    }

    /// Whether no other byte is known to lead where this one does.
    pub fn is_only_way(&self, state: State, byte: u8) -> bool {
        let (next, column) = (self.step(state, byte) as u32, self.columns[usize::from(byte)]);
        let steps = &self.cells[state + FIRST_CLASS..state + self.row_length()];
        steps.iter().filter(|&&other| other == next).count() == 1
            && self.columns.iter().filter(|&&other| other == column).count() == 1
    }

    /// Whether no further byte can change the state: nothing matches any more, or the rest is an `any`.
    #[inline(always)]
    pub fn is_settled(&self, state: State) -> bool {
        self.cells[state + IS_SETTLED] != 0
    }

    /// What [`find`](Self::find) gives for a key that ends in this state, if that has been learned.
    #[inline(always)]
    pub fn outcome(&self, state: State) -> Option<Option<usize>> {
        let outcome = self.cells[state + OUTCOME] as usize;
        (outcome != UNLEARNED).then(|| outcome.checked_sub(FIRST_PATTERN))
    }

    /// The number that [`Self::set_leap`] gave this state, or else one past every number.
    #[inline(always)]
    pub fn leap_of(&self, state: State) -> usize {
        (self.cells[state + LEAP] as usize).wrapping_sub(1)
    }

    pub fn set_leap(&mut self, state: State, number: usize) {
        self.cells[state + LEAP] = number as u32 + 1;
        self.leaping.push(state);
    }

    /// False once a full cache has voided the states.
    pub fn has_leaps(&self) -> bool {
        !self.leaping.is_empty()
    }

    pub fn forget_leaps(&mut self) {
        self.leaping.drain(..).for_each(|state| self.cells[state + LEAP] = 0);
    }

    fn row_length(&self) -> usize {
        usize::from(self.columns[255]) + 1
    }

    fn id_of(&self, state: State) -> LazyStateID {
        self.ids[state / self.row_length() - 1]
    }

    fn row_of(&mut self, id: LazyStateID) -> State {
        let length = self.row_length();
        *self.rows.entry(id).or_insert_with(|| {
            self.ids.push(id);
            let state = self.cells.len();
            self.cells.resize(state + length, UNLEARNED as u32);
            self.cells[state + STAY] = state as u32;
            state
        })
    }

    /// A full cache clears itself, which voids the ids of its states. That also bounds this table.
    fn forget(&mut self) {
        self.cells = vec![UNLEARNED as u32; self.row_length()];
        self.cells[IS_SETTLED] = 1;
        self.ids.clear();
        self.rows.clear();
        self.leaping.clear();
        self.start = UNLEARNED;
    }

    #[cold]
    fn learn_step(&mut self, state: State, byte: u8) -> State {
        let (from, clears) = (self.id_of(state), self.cache.clear_count());
        let to = self.dfa.next_state(&mut self.cache, from, byte).expect(NEVER_GIVES_UP);
        if self.cache.clear_count() != clears {
            self.forget();
            return self.row_of(to);
        }
        let next = self.row_of(to);
        self.cells[state + usize::from(self.columns[usize::from(byte)])] = next as u32;
        next
    }

    #[cold]
    fn learn_outcome(&mut self, state: State) -> Option<usize> {
        let (id, length) = (self.id_of(state), self.row_length());
        let (dfa, cache) = (&*self.dfa, &mut self.cache);
        let clears = cache.clear_count();
        let end = dfa.next_eoi_state(cache, id).expect(NEVER_GIVES_UP);
        let pattern = end.is_match().then(|| dfa.match_pattern(cache, end, 0).as_usize());
        let is_settled = (0..=255)
            .all(|byte| cache.clear_count() == clears && dfa.next_state(cache, id, byte).is_ok_and(|next| next == id));
        if cache.clear_count() == clears {
            let row = &mut self.cells[state..][..length];
            row[OUTCOME] = pattern.map_or(NO_PATTERN, |pattern| pattern + FIRST_PATTERN) as u32;
            if is_settled {
                row[IS_SETTLED] = 1;
                row[FIRST_CLASS..].fill(state as u32);
            }
        } else {
            self.forget();
        }
        pattern
    }
}
