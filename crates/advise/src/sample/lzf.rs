//! How small LZF, the compression of list nodes, makes some bytes. Only the size is worked out.

/// How far back a copy can reach, and how long it can be.
const WINDOW: usize = 8192;
const MAX_COPY: usize = 264;
/// A copy of up to this many bytes is written in two bytes, and a longer one in three.
const MAX_SHORT_COPY: usize = 8;
/// One byte announces up to this many literals.
const MAX_LITERALS: usize = 32;
const TABLE_BITS: u32 = 14;

/// The size of `input` after a greedy search for the latest repeat of each three bytes.
pub fn compressed_len(input: &[u8]) -> usize {
    let mut latest = vec![0u32; 1 << TABLE_BITS];
    let mut swap_latest = |at: usize| {
        let three = u32::from_le_bytes([input[at], input[at + 1], input[at + 2], 0]);
        let slot = &mut latest[(three.wrapping_mul(0x9e37_79b1) >> (32 - TABLE_BITS)) as usize];
        std::mem::replace(slot, at as u32) as usize
    };
    let (mut size, mut literals, mut at) = (0, 0, 0);
    let with_heads = |literals: usize| literals + literals.div_ceil(MAX_LITERALS);
    while at + 3 <= input.len() {
        let earlier = swap_latest(at);
        let same = input[earlier..].iter().zip(&input[at..]).take(MAX_COPY).take_while(|(a, b)| a == b).count();
        if earlier == 0 || at - earlier > WINDOW || same < 3 {
            (literals, at) = (literals + 1, at + 1);
            continue;
        }
        size += with_heads(std::mem::take(&mut literals)) + 2 + usize::from(same > MAX_SHORT_COPY);
        at += same;
        // Of the bytes that were copied, only the last two can be found again.
        (at - 2..at).filter(|start| start + 3 <= input.len()).for_each(|start| _ = swap_latest(start));
    }
    size + with_heads(literals + input.len() - at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_shrink_and_noise_grows() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [0, 1, 2, 3, 100, 8192] {
            let noise: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
            assert!((len..=len + len / 32 + 1).contains(&compressed_len(&noise)), "{len}");
        }
        assert!(compressed_len(&b"abc".repeat(2000)) < 100);
    }
}
