//! Which patterns share keys, and which of them claims those keys.

mod fates;
mod index;

use keyward_schema::{BuiltIn, Param, Part, Pattern, Schema};

pub use fates::fates;
pub use index::Index;

/// The patterns of `schema.routes`, by the same indexes.
pub fn of_routes(schema: &Schema) -> Index<'_> {
    Index::new(schema.routes.iter().map(|route| schema.pattern_of(route)), schema.naming.separator)
}

/// A parameter for a pattern that is only compared with others.
pub fn unnamed(schema: &Schema, kind: BuiltIn) -> Part {
    Part::Param(Param { name: String::new(), kind: schema.kinds.built_in(kind) })
}

/// A quick test that is true of all patterns that share a key, and of few others.
fn may_overlap(a: &Pattern, b: &Pattern) -> bool {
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

#[cfg(test)]
mod tests {
    use keyward_schema::Kinds;

    use super::*;

    fn parsed(texts: impl IntoIterator<Item = String>) -> Vec<Pattern> {
        let kinds = Kinds::new(b':');
        texts.into_iter().filter_map(|text| Pattern::parse(&text, &kinds).ok()).collect()
    }

    #[test]
    fn the_search_agrees_with_the_schema_s_own() {
        let segments = ["a", "ab", "1", "{P}", "{P:int}", "{P:any}", "a{P}", "{P}b"];
        let patterns = parsed(
            segments.iter().flat_map(|a| segments.map(|b| format!("{}:{}", a.replace('P', "x"), b.replace('P', "y")))),
        );
        for (a, b) in patterns.iter().flat_map(|a| patterns.iter().map(move |b| (a, b))) {
            let found = fates(a, &[], &[b]).unwrap();
            assert_eq!(found.contains_key(&Some(0)), a.common_key(b).is_some(), "{a} {b}");
            assert!(found.iter().all(|(heir, key)| a.matches(key) && b.matches(key) == heir.is_some()), "{a} {b}");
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
        let index = Index::new(&patterns, b':');
        for pattern in &patterns {
            let sharing = (0..patterns.len()).filter(|&other| pattern.common_key(&patterns[other]).is_some());
            assert_eq!(Vec::from_iter(index.overlapping(pattern)), Vec::from_iter(sharing), "{pattern}");
        }
    }
}
