//! Many steps of a DFA in one go.
//!
//! Names are mostly fixed text, followed by a run of one class of bytes, such as the digits of an id. Vector instructions
//! measure how far a name goes that way, and a list gives the state at that distance.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

use super::table::{State, Table, UNLEARNED};

/// The most bytes in a leap.
pub const REACH: usize = 32;

/// One bit for each value of a byte's high four bits. Control bytes share one, and so do all bytes beyond ASCII.
const GROUPS: [u8; 16] = [1, 1, 2, 4, 8, 16, 32, 64, 128, 128, 128, 128, 128, 128, 128, 128];

/// The way that names usually go on from one state: each place has a fixed byte, or any of one class, the run.
#[derive(Clone, Debug)]
pub struct Leap {
    fixed: [u8; REACH],
    /// For each value of a byte's low four bits, the [`GROUPS`] whose bytes belong to the run.
    run: [u8; 16],
    /// One bit for each place that takes a fixed byte, and for each that takes a byte of the run.
    fixed_places: u32,
    run_places: u32,
    /// The state after each number of bytes.
    states: [u32; REACH + 1],
}

impl Leap {
    /// The way that `sample` goes from this state, as far as the table knows it.
    #[cold]
    pub fn new(table: &Table, mut state: State, sample: &[u8]) -> Self {
        let states = [state as u32; REACH + 1];
        let mut leap = Self { fixed: [0; REACH], run: [0; 16], fixed_places: 0, run_places: 0, states };
        let (mut run, mut is_looping) = (Vec::new(), false);
        for place in 0..REACH {
            let byte = sample.get(place).copied().filter(|&byte| !is_looping && table.step(state, byte) != UNLEARNED);
            let fixed = byte.filter(|&byte| table.is_only_way(state, byte));
            if let Some(byte) = byte.filter(|_| fixed.is_none() && run.is_empty()) {
                run.extend((0..=u8::MAX).filter(|&other| table.step(state, other) == table.step(state, byte)));
            }
            let Some(&taken) = fixed.as_ref().or(run.first()) else { break };
            let next = table.step(state, taken);
            if fixed.is_some() {
                leap.fixed[place] = taken;
                leap.fixed_places |= 1 << place;
            } else if is_looping || next != UNLEARNED && run.iter().all(|&byte| table.step(state, byte) == next) {
                // Such a run may be of any length, so nothing after it has a fixed place.
                is_looping = next == state;
                leap.run_places |= 1 << place;
            } else {
                break;
            }
            state = next;
            leap.states[place + 1] = state as u32;
        }
        Self { run: groups_within(&run), ..leap }
    }

    /// How many of the first bytes go this way, up to `most`.
    #[inline(always)]
    pub fn length<S: Simd>(&self, simd: S, bytes: &[u8], most: u32) -> usize {
        let bytes = u8x32::from_slice(simd, &bytes[..REACH]);
        let runs = u8x32::block_splat(u8x16::from_slice(simd, &self.run)).swizzle_dyn_within_blocks(bytes & 15);
        let groups = u8x32::block_splat(u8x16::from_slice(simd, &GROUPS)).swizzle_dyn_within_blocks(bytes >> 4);
        let in_run = !(runs & groups).simd_eq(0).to_bitmask() as u32;
        let is_fixed = bytes.simd_eq(u8x32::from_slice(simd, &self.fixed)).to_bitmask() as u32;
        let fitting = is_fixed & self.fixed_places | in_run & self.run_places;
        (!fitting | u32::MAX.unbounded_shl(most)).trailing_zeros() as usize
    }

    /// The state after so many bytes that go this way.
    #[inline(always)]
    pub fn state_after(&self, length: usize) -> State {
        self.states[length] as State
    }
}

/// For each value of the low four bits, the [`GROUPS`] in which every such byte is one of these, which are in order.
fn groups_within(bytes: &[u8]) -> [u8; 16] {
    let (mut groups, mut bytes) = ([u8::MAX; 16], bytes.iter().copied().peekable());
    for other in (0..=u8::MAX).filter(|byte| bytes.next_if_eq(byte).is_none()) {
        groups[usize::from(other & 15)] &= !GROUPS[usize::from(other >> 4)];
    }
    groups
}
