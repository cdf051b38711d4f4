//! Rules out most names with vector instructions, reading all the names of a batch as one text.
//!
//! Every secret leaves a clue that a few neighbouring bytes show: a rare byte such as `@`, the end of a word such as
//! `password` before a mark, or a long number. A test holds these clues against the expressions that find secrets.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};
use keyward_core::KeyBuffer;

use super::MIN_UNMARKED_PHONE;

/// The bytes that are judged together, and the bits in a word of [`Clues`].
const BLOCK: usize = 64;
/// How many bytes before a mark are looked at.
const LOOKBACK: usize = 4;

/// The last letters of the words that can start a secret, with the marks that may follow them. `?` is any byte.
///
/// There is one bit for each row. Letters are told apart only by their low four bits, so case makes no difference.
const ENDINGS: [(&[&[u8; LOOKBACK]], &[u8]); 8] = [
    (&[b"pass", b"word", b"sswd"], b":-_."),
    (&[b"rase", b"cret", b"arer"], b":-_."),
    (&[b"tial", b"ials"], b":-_."),
    (&[b"?pwd", b"?key"], b":-_."),
    (&[b"live", b"test"], b"_"),
    (&[b"?gh?"], b"_"),
    (&[b"??sk"], b"-"),
    (&[b"?pat", b"xox?"], b"-_"),
];

/// For each place in an ending and each value of a byte's low four bits, the rows of [`ENDINGS`] that allow it.
const ROWS: [[u8; 16]; LOOKBACK + 1] = {
    let (mut rows, mut row) = ([[0; 16]; LOOKBACK + 1], 0);
    while row < ENDINGS.len() {
        let (mut words, mut marks) = ENDINGS[row];
        while let [word, rest @ ..] = words {
            let mut cell = 0;
            while cell < 16 * LOOKBACK {
                let (place, bits) = (cell / 16, cell % 16);
                rows[place][bits] |= ((word[place] == b'?' || word[place] as usize % 16 == bits) as u8) << row;
                cell += 1;
            }
            words = rest;
        }
        while let [mark, rest @ ..] = marks {
            rows[LOOKBACK][*mark as usize % 16] |= 1 << row;
            marks = rest;
        }
        row += 1;
    }
    rows
};

/// One bit for each byte of a block.
#[derive(Clone, Copy)]
struct Clues {
    /// The bytes at which a clue ends.
    found: u64,
    /// The digits that make a number long. That is a clue only if the name ends there, or a mark follows.
    long_numbers: u64,
}

/// The indexes of the keys whose names have a clue.
pub fn keys_with_clues(keys: &KeyBuffer) -> Vec<usize> {
    let blocks = dispatch!(Level::new(), simd => read_blocks(simd, keys.names()));
    let first_from = |at: usize| {
        let rest = blocks.iter().enumerate().skip(at / BLOCK);
        let mut rest = rest.map(|(number, block)| match number == at / BLOCK {
            true => (number, block.found & u64::MAX << (at % BLOCK)),
            false => (number, block.found),
        });
        rest.find(|(_, found)| *found != 0)
            .map_or(usize::MAX, |(number, found)| number * BLOCK + found.trailing_zeros() as usize)
    };
    let (mut next_clue, mut indexes) = (first_from(0), Vec::new());
    for (index, end) in keys.name_ends().enumerate() {
        let last = end.saturating_sub(1);
        if next_clue < end || blocks[last / BLOCK].long_numbers >> (last % BLOCK) & 1 == 1 {
            indexes.push(index);
            if next_clue < end {
                next_clue = first_from(end);
            }
        }
    }
    indexes
}

/// Gives at least one block.
#[inline(always)]
fn read_blocks<S: Simd>(simd: S, text: &[u8]) -> Vec<Clues> {
    let mut blocks = vec![Clues { found: 0, long_numbers: 0 }; text.len() / BLOCK + 1];
    let (mut last_digits, mut last_long_numbers) = (0, 0);
    let mut padded;
    for (number, block) in blocks.iter_mut().enumerate() {
        let window = match text.get((number * BLOCK).wrapping_sub(LOOKBACK)..).and_then(<[u8]>::first_chunk) {
            Some(window) => window,
            None => {
                let byte = |at: usize| text.get((number * BLOCK + at).wrapping_sub(LOOKBACK)).copied();
                padded = std::array::from_fn(|at| byte(at).unwrap_or(b'a'));
                &padded
            }
        };
        let [found, digits, marks] = read_block(simd, window);
        let long_numbers = ends_of_runs(digits, last_digits);
        *block = Clues { found: found | marks & (long_numbers << 1 | last_long_numbers >> 63), long_numbers };
        (last_digits, last_long_numbers) = (digits, long_numbers);
    }
    blocks
}

/// The bytes of a block that end a clue other than a number; its digits; and its marks, which are all other bytes but
/// letters.
#[inline(always)]
fn read_block<S: Simd>(simd: S, window: &[u8; LOOKBACK + BLOCK]) -> [u64; 3] {
    let mut rows = u8x64::splat(simd, u8::MAX);
    for (place, allowed) in ROWS.iter().enumerate() {
        let low_bits = u8x64::from_slice(simd, &window[place..place + BLOCK]) & 15;
        rows &= u8x64::block_splat(u8x16::from_slice(simd, allowed)).swizzle_dyn_within_blocks(low_bits);
    }
    let before = u8x64::from_slice(simd, &window[LOOKBACK - 1..][..BLOCK]);
    let bytes = u8x64::from_slice(simd, &window[LOOKBACK..]);
    let digits = (bytes - b'0').simd_le(9);
    let marks = !(digits | ((bytes | 0x20) - b'a').simd_le(b'z' - b'a'));
    // Spaces, quotes, `%`, `+`, `|` and Chinese all lie outside this range.
    let rare = (bytes - b',').simd_gt(b'z' - b',') | bytes.simd_eq(b'=') | bytes.simd_eq(b'@');
    // As in `eyJ`, and in `AKIA`, `ASIA` and `AIza`.
    let capitals = (before.simd_eq(b'y') & bytes.simd_eq(b'J')) | (before.simd_le(b'Z') & bytes.simd_eq(b'I'));
    [(rare | capitals | (marks & !rows.simd_eq(0))).to_bitmask(), digits.to_bitmask(), marks.to_bitmask()]
}

/// The bits that end a run of [`MIN_UNMARKED_PHONE`] set bits. The run may start in the word `before`.
#[inline(always)]
fn ends_of_runs(bits: u64, before: u64) -> u64 {
    const { assert!(8 < MIN_UNMARKED_PHONE && MIN_UNMARKED_PHONE <= 16) };
    let within = |bits: u64| [1, 2, 4, MIN_UNMARKED_PHONE - 8].iter().fold(bits, |runs, shift| runs & runs << shift);
    within(bits) | within(bits << 16 | before >> 48) >> 16
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use keyward_core::{Key, ValueType};
    use regex_automata::util::syntax;
    use regex_syntax::hir::{Class, Hir, HirKind};

    use super::super::{expressions, over_bytes};
    use super::*;

    /// Appends a random text that the expression matches.
    fn write_match(expression: &Hir, random: &mut Rng, out: &mut Vec<u8>) {
        match expression.kind() {
            HirKind::Literal(literal) => out.extend(&literal.0),
            HirKind::Class(class) => {
                let class = match class {
                    Class::Bytes(class) => class.clone(),
                    Class::Unicode(class) => class.to_byte_class().unwrap(),
                };
                let range = random.choice(class.ranges()).unwrap();
                out.push(random.u8(range.start()..=range.end()));
            }
            HirKind::Repetition(repeated) => {
                let times = random.u32(repeated.min..=repeated.max.unwrap_or(repeated.min + 2));
                (0..times).for_each(|_| write_match(&repeated.sub, random, out));
            }
            HirKind::Concat(parts) => parts.iter().for_each(|part| write_match(part, random, out)),
            HirKind::Alternation(choices) => write_match(random.choice(choices).unwrap(), random, out),
            other => assert!(matches!(other, HirKind::Empty), "{other:?}"),
        }
    }

    fn sieved(names: &[Vec<u8>]) -> Vec<usize> {
        let mut keys = KeyBuffer::default();
        names.iter().for_each(|name| keys.push(&Key::named(name, ValueType::String)));
        keys_with_clues(&keys)
    }

    #[test]
    fn whatever_the_expressions_match_has_a_clue_wherever_it_stands() {
        let expressions = expressions().map(|text| syntax::parse_with(&text, &over_bytes()).unwrap());
        let mut random = Rng::with_seed(1);
        for _ in 0..4000 {
            let mut name = |_| {
                let mut name = vec![b'm'; random.usize(..70)];
                write_match(random.choice(&expressions).unwrap(), &mut random, &mut name);
                name.extend(&b":m"[..random.usize(..=2)]);
                name
            };
            let names: Vec<_> = (0..5).map(&mut name).collect();
            assert_eq!(sieved(&names), [0, 1, 2, 3, 4], "{:?}", names.iter().map(bstr::BStr::new).collect::<Vec<_>>());
        }
    }

    #[test]
    fn ordinary_names_have_none() {
        let names = ["", "user:1001:userId", "order-item_7.v2", "page:0123456789abcdef", "a:12345678", "pwd:", ""];
        assert_eq!(sieved(&names.map(Vec::from)), [5]);
        assert_eq!(sieved(&[]), [0; 0]);
    }
}
