//! Finds, exactly, where the keys of one pattern go under another schema, by walking all the patterns at once.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashSet;

use super::cursor::Cursor;
use crate::Pattern;

const MAX_STATES: usize = 50_000;

/// Of the keys that `subject` matches and none of `above` does: for each of `candidates` that is the first to match one,
/// a shortest such key; and under `None`, one that no claimant matches. `None` if the search grew too large.
pub fn first_matches(
    subject: &Pattern,
    above: &[&Pattern],
    candidates: &[&Pattern],
) -> Option<BTreeMap<Option<usize>, Vec<u8>>> {
    let patterns = [&[subject], above, candidates].concat();
    // Each cursor goes with the index of its pattern.
    let step = |&(index, at): &(usize, Cursor), byte: u8| {
        patterns[index].step(at, byte).into_iter().flatten().map(move |next| (index, next))
    };
    let bytes = telling_bytes(&patterns);
    let mut found = BTreeMap::new();
    let mut seen = HashSet::default();
    let mut pending =
        VecDeque::from([((0..patterns.len()).map(|index| (index, (0, 0))).collect::<Vec<_>>(), Vec::new())]);
    while let Some((cursors, key)) = pending.pop_front() {
        let mut matched = cursors.iter().filter(|&&(index, (part, _))| part == patterns[index].parts().len());
        if matched.next().is_some_and(|&(index, ..)| index == 0) {
            let claimant = matched.next().map(|&(index, ..)| index.checked_sub(1 + above.len()));
            if claimant != Some(None) {
                found.entry(claimant.flatten()).or_insert_with(|| key.clone());
            }
        }
        let own = cursors.iter().take_while(|cursor| cursor.0 == 0);
        for &byte in bytes.iter().filter(|&&byte| own.clone().any(|cursor| step(cursor, byte).next().is_some())) {
            let mut next: Vec<_> = cursors.iter().flat_map(|cursor| step(cursor, byte)).collect();
            next.sort_unstable();
            next.dedup();
            if !seen.contains(&next) {
                seen.insert(next.clone());
                pending.push_back((next, [&key[..], &[byte]].concat()));
            }
        }
        if seen.len() > MAX_STATES {
            return None;
        }
    }
    Some(found)
}

/// One byte from each group that no pattern tells apart. People read the keys that are found, so plain ones come first.
fn telling_bytes(patterns: &[&Pattern]) -> Vec<u8> {
    let in_literals: HashSet<u8> = patterns.iter().flat_map(|pattern| pattern.literals()).flatten().copied().collect();
    let mut kinds: Vec<_> =
        patterns.iter().flat_map(|pattern| pattern.params()).map(|param| param.kind.automaton()).collect();
    kinds.sort_by_key(|&kind| std::ptr::from_ref(kind));
    kinds.dedup_by_key(|&mut kind| std::ptr::from_ref(kind));
    let moves = |byte| -> Vec<_> {
        kinds.iter().flat_map(|kind| (0..kind.states()).map(move |state| kind.step(state as u16, byte))).collect()
    };
    let mut seen = HashSet::default();
    let bytes = (b'1'..=b'9').chain(b'a'..=b'z').chain(b'!'..=255).chain(0..b'!');
    bytes.filter(|&byte| seen.insert((in_literals.get(&byte), moves(byte)))).collect()
}
