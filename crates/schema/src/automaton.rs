//! A kind's language as a plain transition table, small enough to step through and to compare with another.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use regex_syntax::hir::Hir;

const MAX_STATES: usize = 16_000;
const MAX_BUILD_BYTES: usize = 16 << 20;
const DEAD: u16 = u16::MAX;

/// A deterministic automaton over bytes. State 0 is the start.
#[derive(Debug)]
pub struct Automaton {
    transitions: Vec<[u16; 256]>,
    accepting: Vec<bool>,
    /// For each state, the bytes that lead elsewhere than the byte below them does.
    turning_bytes: Vec<Vec<u8>>,
    alphabet: [bool; 256],
}

impl Automaton {
    /// `None` if the expression needs more states than a key parameter could reasonably use.
    pub(crate) fn new(hir: &Hir) -> Option<Self> {
        let nfa_config = thompson::Config::new()
            .utf8(false)
            .which_captures(thompson::WhichCaptures::None)
            .nfa_size_limit(Some(MAX_BUILD_BYTES));
        let nfa = thompson::Compiler::new().configure(nfa_config).build_from_hir(hir).ok()?;
        let dfa_config = dense::Config::new()
            .start_kind(StartKind::Anchored)
            .match_kind(MatchKind::All)
            .accelerate(false)
            .dfa_size_limit(Some(MAX_BUILD_BYTES))
            .determinize_size_limit(Some(MAX_BUILD_BYTES));
        let dfa = dense::Builder::new().configure(dfa_config).build_from_nfa(&nfa).ok()?;

        // The library reports a match one byte late, in a state that leads nowhere; those count as dead here.
        let accepts = |state| dfa.is_match_state(dfa.next_eoi_state(state));
        let is_dead = |state| {
            !accepts(state)
                && dfa
                    .byte_classes()
                    .representatives(..=255u8)
                    .all(|unit| unit.as_u8().is_none_or(|byte| dfa.is_dead_state(dfa.next_state(state, byte))))
        };
        let mut states = vec![dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).ok()?];
        let mut numbers = HashMap::new();
        numbers.insert(states[0], 0);
        let mut table =
            Self { transitions: Vec::new(), accepting: Vec::new(), turning_bytes: Vec::new(), alphabet: [false; 256] };
        while let Some(&state) = states.get(table.transitions.len()) {
            if states.len() > MAX_STATES {
                return None;
            }
            // Neighbouring bytes mostly lead to the same state.
            let mut previous = None;
            let row: [u16; 256] = std::array::from_fn(|byte| {
                let next = dfa.next_state(state, byte as u8);
                let number = match previous {
                    Some((same, number)) if same == next => number,
                    _ => *numbers.entry(next).or_insert_with(|| {
                        if is_dead(next) {
                            return DEAD;
                        }
                        states.push(next);
                        (states.len() - 1) as u16
                    }),
                };
                previous = Some((next, number));
                table.alphabet[byte] |= number != DEAD;
                number
            });
            table
                .turning_bytes
                .push((1..=255).filter(|&byte| row[usize::from(byte)] != row[usize::from(byte - 1)]).collect());
            table.transitions.push(row);
            table.accepting.push(accepts(state));
        }
        Some(table)
    }

    /// How many states it has.
    pub fn states(&self) -> usize {
        self.transitions.len()
    }

    /// The state after this byte. `None` if no value goes on so.
    #[inline]
    pub fn step(&self, state: u16, byte: u8) -> Option<u16> {
        let next = self.transitions[usize::from(state)][usize::from(byte)];
        (next != DEAD).then_some(next)
    }

    /// Whether a value may end in this state.
    #[inline]
    pub fn is_accepting(&self, state: u16) -> bool {
        self.accepting[usize::from(state)]
    }

    /// With byte 0, these stand for all bytes in this state, so a search need try no others.
    pub(crate) fn turning_bytes(&self, state: u16) -> &[u8] {
        &self.turning_bytes[usize::from(state)]
    }

    /// Whether this is one of its values.
    pub fn accepts(&self, value: &[u8]) -> bool {
        value.iter().try_fold(0, |state, &byte| self.step(state, byte)).is_some_and(|end| self.is_accepting(end))
    }

    /// Whether some value holds this byte.
    pub fn may_hold(&self, byte: u8) -> bool {
        self.alphabet[usize::from(byte)]
    }

    /// Whether every value of `other` is also one of ours.
    pub fn contains(&self, other: &Self) -> bool {
        let mut seen = HashSet::new();
        let mut pending = vec![(0, 0)];
        while let Some((ours, theirs)) = pending.pop() {
            if other.is_accepting(theirs) && !self.is_accepting(ours) {
                return false;
            }
            for &byte in [0].iter().chain(self.turning_bytes(ours)).chain(other.turning_bytes(theirs)) {
                match (self.step(ours, byte), other.step(theirs, byte)) {
                    (None, Some(_)) => return false,
                    (Some(a), Some(b)) if seen.insert((a, b)) => pending.push((a, b)),
                    _ => {}
                }
            }
        }
        true
    }
}
