//! What holds for any pattern, tried on random ones.

use std::path::Path;

use keyward_schema::{Kinds, Matcher, Part, Pattern, load_text, rank};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Few letters, so that random patterns and keys often meet.
fn pattern() -> impl Strategy<Value = Pattern> {
    let piece = prop::sample::select(vec!["a", "1", ":", "-", "{P}", "{P:int}", "{P:hex}", "{P:any}"]);
    prop::collection::vec(piece, 1..5).prop_filter_map("ambiguous", |pieces| {
        let text: String = pieces.iter().enumerate().map(|(i, piece)| piece.replace('P', &format!("p{i}"))).collect();
        Pattern::parse(&text, &Kinds::new(b':')).ok()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn matching_capturing_and_building_agree(pattern in pattern(), keys in prop::collection::vec("[az1:-]{0,6}", 50)) {
        let mut matcher = Matcher::new([&pattern]);
        prop_assert!(pattern.matches(&pattern.example()));
        for key in keys.iter().map(String::as_bytes) {
            let mut ranges = Vec::new();
            let matches = pattern.capture(key, &mut ranges);
            prop_assert_eq!(matcher.find(key).is_some(), matches);
            if matches {
                let mut ranges = ranges.into_iter();
                prop_assert_eq!(pattern.build(|_| &key[ranges.next().unwrap()]), key);
            }
        }
    }

    #[test]
    fn the_winner_does_not_depend_on_the_order(a in pattern(), b in pattern()) {
        let (forward, backward) = (rank(&[&a, &b], b':'), rank(&[&b, &a], b':'));
        prop_assert_eq!(forward.ties.len(), backward.ties.len());
        if let Some(key) = a.common_key(&b) {
            prop_assert!(a.matches(&key) && b.matches(&key));
            prop_assert!(!forward.ties.is_empty() || forward.order[0] != backward.order[0]);
        }
    }

    #[test]
    fn a_contained_pattern_has_no_key_of_its_own(a in pattern(), b in pattern(), keys in prop::collection::vec("[az1:-]{1,5}", 50)) {
        prop_assert!(a.contains(&a));
        let is_only_in_b = |key: &String| b.matches(key.as_bytes()) && !a.matches(key.as_bytes());
        prop_assert!(!(a.contains(&b) && keys.iter().any(is_only_in_b)));
    }

    #[test]
    fn any_bytes_survive_being_written_as_a_pattern(key in prop::collection::vec(any::<u8>(), 0..12)) {
        let text = Pattern::from_parts([Part::Literal(key.clone())]).to_string();
        prop_assert!(!text.contains(char::is_control));
        prop_assert!(Pattern::parse(&text, &Kinds::new(b':')).unwrap().matches(&key));
    }

    #[test]
    fn a_damaged_schema_never_panics(cut in 0..120usize, junk in "[\"'{}\\[\\]=,.\n键a]{0,3}") {
        let text = "kinds.c = ['键', 'de']\n[keys.a]\npattern = '键:{t:c}:{id:int}'\nwas = [{pattern = 'g{id}', t = 'de'}]\nttl = '1h'";
        let damaged: String = text.chars().take(cut).chain(junk.chars()).chain(text.chars().skip(cut + 1)).collect();
        let loaded = load_text(Path::new("keyward.toml"), &damaged, &[]);
        for diagnostic in &loaded.diagnostics {
            prop_assert!(diagnostic.render(&loaded.schema.files).contains("keyward.toml"));
        }
    }
}
