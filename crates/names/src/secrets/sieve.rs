//! Rules out most names with vector instructions, reading all the names of a batch as one text.
//!
//! Every secret leaves a clue that a few neighbouring bytes show: a rare byte such as `@`, the end of a word such as
//! `password` before a mark, or a long number. A test holds these clues against the expressions that find secrets.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};
use keyward_core::{KeyBuffer, set_bits};

use super::{MIN_UNMARKED_PHONE, Search};

/// The bytes that are judged together, and the bits in a word of [`Clues`].
const BLOCK: usize = 64;
/// How many bytes before a mark are looked at.
const LOOKBACK: usize = 4;

/// The last letters of the words that can start a secret, with the marks that may follow them. `?` is any byte.
///
/// The vectors have one bit for each row, and tell bytes apart only by their low four bits.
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

/// Each has a word for each block, and a bit for each byte.
struct Clues {
    /// The bytes at which a clue other than a number ends.
    words: Vec<u64>,
    /// The digits that make a number long. That is a clue only if the name ends there, or a mark follows.
    long_numbers: Vec<u64>,
    /// The marks that follow one.
    numbers: Vec<u64>,
}

/// The indexes of the keys whose names have a clue, each with the search that its clues call for.
pub fn keys_with_clues(keys: &KeyBuffer) -> Vec<(usize, Search)> {
    let Clues { words, long_numbers, numbers } = dispatch!(Level::new(), simd => read_blocks(simd, keys.names()));
    let (mut next_word, mut next_number, mut found) = (first_from(&words, 0), first_from(&numbers, 0), Vec::new());
    for (index, Range { end, .. }) in keys.name_spans().enumerate() {
        let last = end.saturating_sub(1);
        if next_word.min(next_number) < end || long_numbers[last / BLOCK] >> (last % BLOCK) & 1 == 1 {
            found.push((index, if next_word < end { Search::All } else { Search::Phones }));
            for (next, bits) in [(&mut next_word, &words), (&mut next_number, &numbers)] {
                if *next < end {
                    *next = first_from(bits, end);
                }
            }
        }
    }
    found
}

/// The place of the first set bit from `at` on, or one past every place.
fn first_from(bits: &[u64], at: usize) -> usize {
    let (mut number, mut wanted) = (at / BLOCK, u64::MAX << (at % BLOCK));
    while let Some(word) = bits.get(number) {
        if word & wanted != 0 {
            return number * BLOCK + (word & wanted).trailing_zeros() as usize;
        }
        (number, wanted) = (number + 1, u64::MAX);
    }
    usize::MAX
}

/// Whether the text ends in one of the [`ENDINGS`], in any case, and its mark.
fn has_ending(text: &[u8]) -> bool {
    let Some((mark, before)) = text.split_last() else { return false };
    // Near the start of the text, the vectors have the last word.
    let Some(letters) = before.last_chunk::<LOOKBACK>() else { return true };
    let letters = letters.map(|byte| byte.to_ascii_lowercase());
    let is_there = |word: &&[u8; LOOKBACK]| {
        word.iter().zip(letters).fold(true, |fits, (&wanted, byte)| fits & ((wanted == b'?') | (wanted == byte)))
    };
    ENDINGS.iter().any(|(words, marks)| words.iter().any(is_there) && marks.contains(mark))
}

/// Gives at least one block.
#[inline(always)]
fn read_blocks<S: Simd>(simd: S, text: &[u8]) -> Clues {
    let count = text.len() / BLOCK + 1;
    let [mut words, mut endings, mut digits, mut marks] = [(); 4].map(|()| vec![0; count]);
    let mut padded;
    for number in 0..count {
        let window = match text.get((number * BLOCK).wrapping_sub(LOOKBACK)..).and_then(<[u8]>::first_chunk) {
            Some(window) => window,
            None => {
                let byte = |at: usize| text.get((number * BLOCK + at).wrapping_sub(LOOKBACK)).copied();
                padded = std::array::from_fn(|at| byte(at).unwrap_or(b'a'));
                &padded
            }
        };
        [words[number], endings[number], digits[number], marks[number]] = read_block(simd, window);
    }
    for (number, &bits) in endings.iter().enumerate().filter(|(_, bits)| **bits != 0) {
        let confirmed = set_bits(bits).filter(|bit| has_ending(&text[..=number * BLOCK + bit]));
        confirmed.for_each(|bit| words[number] |= 1 << bit);
    }
    // These loops are apart so that they too become vector instructions.
    let mut long_numbers = vec![ends_of_runs(digits[0], 0); count];
    for number in 1..count {
        long_numbers[number] = ends_of_runs(digits[number], digits[number - 1]);
    }
    marks[0] &= long_numbers[0] << 1;
    for number in 1..count {
        marks[number] &= long_numbers[number] << 1 | long_numbers[number - 1] >> 63;
    }
    Clues { words, long_numbers, numbers: marks }
}

/// The bytes of a block that are a clue by themselves or with the one before; the marks that may follow one of the
/// [`ENDINGS`]; its digits; and all its marks, which are all other bytes but letters.
#[inline(always)]
fn read_block<S: Simd>(simd: S, window: &[u8; LOOKBACK + BLOCK]) -> [u64; 4] {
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
    let endings = marks & !rows.simd_eq(0);
    [(rare | capitals).to_bitmask(), endings.to_bitmask(), digits.to_bitmask(), marks.to_bitmask()]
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

    fn sieved(names: &[Vec<u8>]) -> Vec<(usize, Search)> {
        let mut keys = KeyBuffer::default();
        names.iter().for_each(|name| keys.push(&Key::named(name, ValueType::String)));
        keys_with_clues(&keys)
    }

    #[test]
    fn whatever_the_expressions_match_has_a_clue_wherever_it_stands() {
        let expressions = expressions().map(|text| syntax::parse_with(&text, &over_bytes()).unwrap());
        let mut random = Rng::with_seed(1);
        for _ in 0..4000 {
            let chosen = [(); 5].map(|()| random.usize(..expressions.len()));
            let names = chosen.map(|expression| {
                let mut name = vec![b'm'; random.usize(..70)];
                write_match(&expressions[expression], &mut random, &mut name);
                name.extend(&b":m"[..random.usize(..=2)]);
                name
            });
            let (found, shown) = (sieved(&names), names.each_ref().map(bstr::BStr::new));
            assert_eq!(found.len(), 5, "{shown:?}");
            for ((_, search), expression) in found.into_iter().zip(chosen) {
                assert!(search == Search::All || expression == expressions.len() - 1, "{shown:?}");
            }
        }
    }

    #[test]
    fn ordinary_names_have_none() {
        let names = ["", "user:1001:userId", "order-item_7.v2", "page:0123456789abcdef", "a:12345678", "pwd:", "074:"];
        assert_eq!(sieved(&names.map(Vec::from)), [(5, Search::All)]);
        assert_eq!(sieved(&[]), []);
    }
}
