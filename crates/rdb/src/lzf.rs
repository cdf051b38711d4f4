//! LZF, the compression of single strings: runs of literal bytes, and copies of earlier output.

/// How far back a copy can reach.
pub(crate) const WINDOW: usize = 8 << 10;
/// At best, three bytes stand for 264.
pub(crate) const MAX_RATIO: u64 = 88;
const MAX_RUN: usize = 32;
/// No step takes more input than a control byte and the longest run.
pub(crate) const MAX_STEP: usize = 1 + MAX_RUN;

/// Appends to `out` until it holds `wanted` bytes, or the next step does not fit in `input[..limit]`.
///
/// Returns how much input was used, or `None` if a copy starts before the output does.
/// Short pieces are copied at a fixed size and cut back, which is much quicker than an exact copy.
#[inline]
pub(crate) fn inflate(input: &[u8], limit: usize, out: &mut Vec<u8>, wanted: usize) -> Option<usize> {
    let mut rest = &input[..limit];
    while out.len() < wanted {
        let (len, control, low, after) = match *rest {
            [control @ 0..32, ref after @ ..] => {
                let Some((run, next)) = after.split_at_checked(usize::from(control) + 1) else { break };
                let end = out.len() + run.len();
                match input[limit - after.len()..].first_chunk::<MAX_RUN>() {
                    Some(padded) => out.extend_from_slice(padded),
                    None => out.extend_from_slice(run),
                }
                out.truncate(end);
                rest = next;
                continue;
            }
            [control @ 0xe0..=0xff, extra, low, ref after @ ..] => (9 + usize::from(extra), control, low, after),
            [control @ 32..0xe0, low, ref after @ ..] => (2 + usize::from(control >> 5), control, low, after),
            _ => break,
        };
        repeat(out, usize::from(u16::from_be_bytes([control & 31, low])) + 1, len)?;
        rest = after;
    }
    Some(limit - rest.len())
}

#[inline(always)]
fn repeat(out: &mut Vec<u8>, distance: usize, len: usize) -> Option<()> {
    const PIECE: usize = 16;
    let start = out.len().checked_sub(distance)?;
    let end = out.len() + len;
    while out.len() < end {
        let from = out.len() - distance;
        if let Some(&piece) = out[from..].first_chunk::<PIECE>() {
            out.extend_from_slice(&piece);
        } else if len <= PIECE {
            out.push(out[from]);
        } else {
            // The copy may overlap what it writes, so the repeated stretch doubles in each round.
            out.extend_from_within(start..);
        }
    }
    out.truncate(end);
    Some(())
}
