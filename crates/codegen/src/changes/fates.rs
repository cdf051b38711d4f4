//! Finds, exactly, where the keys of one pattern go under another schema, by walking all the patterns at once.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashSet;
use keyward_schema::{Part, Pattern};

const MAX_STATES: usize = 50_000;

/// A pattern's index, one of its parts, and an offset into that literal or a state of that kind.
type Cursor = (usize, usize, u16);

/// A quick test that is true of all patterns that share a key, and of few others.
pub fn may_overlap(a: &Pattern, b: &Pattern) -> bool {
    fn suffix(pattern: &Pattern) -> &[u8] {
        if let Some(Part::Literal(bytes)) = pattern.parts().last() { bytes } else { &[] }
    }
    suffix(a).iter().rev().zip(suffix(b).iter().rev()).all(|(a, b)| a == b)
        && heads_agree((&[], a.parts()), (&[], b.parts()))
}

/// What is left of a literal, and the parts after it.
type Rest<'p> = (&'p [u8], &'p [Part]);

/// For as long as two patterns are known to keep in step, their literals must agree.
fn heads_agree<'p>(mut a: Rest<'p>, mut b: Rest<'p>) -> bool {
    // The byte that ends the parameter at the start, if it can't hold that byte itself.
    let end_of = |parts: &[Part]| match parts {
        [Part::Param(param), Part::Literal(next), ..] if !param.kind.automaton().may_hold(next[0]) => Some(next[0]),
        _ => None,
    };
    loop {
        (a, b) = match (a, b) {
            (([], [Part::Literal(bytes), rest @ ..]), other) | (other, ([], [Part::Literal(bytes), rest @ ..])) => {
                ((&bytes[..], rest), other)
            }
            (([x, ..], _), ([y, ..], _)) if x != y => return false,
            (([_, x @ ..], a), ([_, y @ ..], b)) => ((x, a), (y, b)),
            (([], a), ([], b)) if end_of(a).is_some() && end_of(a) == end_of(b) => {
                ((&[][..], &a[1..]), (&[][..], &b[1..]))
            }
            (([], parts), (bytes, rest)) | ((bytes, rest), ([], parts)) => {
                let Some(end) = bytes.iter().position(|&byte| Some(byte) == end_of(parts)) else { return true };
                ((&[][..], &parts[1..]), (&bytes[end..], rest))
            }
        };
    }
}

/// Of the keys that `subject` matches and none of `above` does: for each of `heirs` that is the first to match one,
/// a shortest such key; and under `None`, one that no heir matches. `None` if the search grew too large.
pub fn fates(subject: &Pattern, above: &[&Pattern], heirs: &[&Pattern]) -> Option<BTreeMap<Option<usize>, Vec<u8>>> {
    let patterns = [&[subject], above, heirs].concat();
    let step = |&(index, part, state): &Cursor, byte: u8| {
        let (stay, leave) = match patterns[index].parts().get(part) {
            Some(Part::Literal(bytes)) if bytes[usize::from(state)] == byte => {
                let ends = usize::from(state) + 1 == bytes.len();
                ((!ends).then_some(state + 1), ends)
            }
            Some(Part::Param(param)) => {
                let next = param.kind.automaton().step(state, byte);
                (next, next.is_some_and(|next| param.kind.automaton().is_accepting(next)))
            }
            _ => (None, false),
        };
        stay.map(|state| (index, part, state)).into_iter().chain(leave.then_some((index, part + 1, 0)))
    };
    let bytes = telling_bytes(&patterns);
    let mut found = BTreeMap::new();
    let mut seen = HashSet::default();
    let mut pending =
        VecDeque::from([((0..patterns.len()).map(|index| (index, 0, 0)).collect::<Vec<_>>(), Vec::new())]);
    while let Some((cursors, key)) = pending.pop_front() {
        let mut matched = cursors.iter().filter(|&&(index, part, _)| part == patterns[index].parts().len());
        if matched.next().is_some_and(|&(index, ..)| index == 0) {
            let heir = matched.next().map(|&(index, ..)| index.checked_sub(1 + above.len()));
            if heir != Some(None) {
                found.entry(heir.flatten()).or_insert_with(|| key.clone());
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

#[cfg(test)]
mod tests {
    use keyward_schema::Kinds;

    use super::*;

    #[test]
    fn the_quick_test_and_the_search_agree_with_the_schema_s_own() {
        let kinds = Kinds::new(b':');
        let segments = ["a", "ab", "1", "{P}", "{P:int}", "{P:any}", "a{P}", "{P}b"];
        let texts =
            segments.iter().flat_map(|a| segments.map(|b| format!("{}:{}", a.replace('P', "x"), b.replace('P', "y"))));
        let patterns: Vec<_> = texts.filter_map(|text| Pattern::parse(&text, &kinds).ok()).collect();
        for (a, b) in patterns.iter().flat_map(|a| patterns.iter().map(move |b| (a, b))) {
            let found = fates(a, &[], &[b]).unwrap();
            assert_eq!(found.contains_key(&Some(0)), a.common_key(b).is_some(), "{a} {b}");
            assert!(may_overlap(a, b) || !found.contains_key(&Some(0)), "{a} {b}");
            assert!(found.iter().all(|(heir, key)| a.matches(key) && b.matches(key) == heir.is_some()), "{a} {b}");
        }
    }
}
