//! Steps through a pattern a byte at a time, for searches that follow several at once.

use crate::{Part, Pattern};

/// A place in a pattern: a part, and an offset into its literal or a state of its kind.
pub type Cursor = (usize, u16);

impl Pattern {
    /// The places that a byte leads to: further in the same part, and the start of the next.
    pub(super) fn step(&self, (part, state): Cursor, byte: u8) -> [Option<Cursor>; 2] {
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

    /// Adds bytes that, with byte 0, stand for all that can come next.
    pub(super) fn add_turning_bytes(&self, (part, state): Cursor, bytes: &mut Vec<u8>) {
        match self.parts().get(part) {
            Some(Part::Literal(text)) => {
                bytes.extend([text[usize::from(state)], text[usize::from(state)].wrapping_add(1)])
            }
            Some(Part::Param(param)) => bytes.extend(param.kind.automaton().turning_bytes(state)),
            None => {}
        }
    }
}
