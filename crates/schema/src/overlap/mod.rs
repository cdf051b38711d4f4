//! Which patterns share keys, and which of them claims those keys.

mod cursor;
mod first_matches;
mod index;
mod pairs;

pub use first_matches::first_matches;
pub use index::PatternIndex;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kinds, Pattern};

    fn parsed(texts: impl IntoIterator<Item = String>) -> Vec<Pattern> {
        let kinds = Kinds::new(b':');
        texts.into_iter().filter_map(|text| Pattern::parse(&text, &kinds).ok()).collect()
    }

    #[test]
    fn the_search_of_many_agrees_with_that_of_a_pair() {
        let segments = ["a", "ab", "1", "{P}", "{P:int}", "{P:any}", "a{P}", "{P}b"];
        let patterns = parsed(
            segments.iter().flat_map(|a| segments.map(|b| format!("{}:{}", a.replace('P', "x"), b.replace('P', "y")))),
        );
        for (a, b) in patterns.iter().flat_map(|a| patterns.iter().map(move |b| (a, b))) {
            let found = first_matches(a, &[], &[b]).unwrap();
            assert_eq!(found.contains_key(&Some(0)), a.common_key(b).is_some(), "{a} {b}");
            assert!(
                found.iter().all(|(claimant, key)| a.matches(key) && b.matches(key) == claimant.is_some()),
                "{a} {b}"
            );
        }
    }

    #[test]
    fn the_index_misses_no_pattern_that_shares_a_key() {
        let pieces = ["a", "b", "1", ":", ":", "{P}", "{P:int}", "{P:any}"];
        let mut random = fastrand::Rng::with_seed(1);
        let patterns = parsed((0..400).map(|_| {
            let length = random.usize(1..7);
            (0..length).map(|at| random.choice(pieces).unwrap().replace('P', &format!("p{at}"))).collect()
        }));
        assert!(patterns.len() > 200);
        let index = PatternIndex::new(&patterns, b':');
        for pattern in &patterns {
            let sharing = (0..patterns.len()).filter(|&other| pattern.common_key(&patterns[other]).is_some());
            assert_eq!(Vec::from_iter(index.overlapping(pattern)), Vec::from_iter(sharing), "{pattern}");
        }
    }
}
