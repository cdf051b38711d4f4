//! Two patterns and a key, a line each. Printing, matching, capturing and ranking must agree.
#![no_main]

use keyward_schema::{Kinds, Matcher, Pattern, PatternIndex, rank};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let kinds = Kinds::new(b':');
    let mut lines = text.splitn(3, '\n');
    let patterns: Vec<_> = lines.by_ref().take(2).filter_map(|line| Pattern::parse(line, &kinds).ok()).collect();
    let key = lines.next().unwrap_or_default().as_bytes();
    for pattern in &patterns {
        assert!(pattern.matches(&pattern.example()));
        assert_eq!(Matcher::new([pattern]).find(key).is_some(), pattern.matches(key));
        // The second time, the matcher knows the steps and takes leaps, for which it reads on past a key's end.
        let (mut matcher, text) = (Matcher::new([pattern]), [key, key, &[b'0'; 64]].concat());
        let heads = || (0..20).map(|cut| 0..key.len().saturating_sub(cut));
        for _ in 0..2 {
            let mut is_found = [false; 20];
            matcher.find_all(&text, heads().enumerate(), |index, _| is_found[index] = true);
            assert!(heads().zip(is_found).all(|(head, is_found)| pattern.matches(&key[head]) == is_found));
        }
        // Spelled out as hex, a long pattern can pass the limit.
        let printed = pattern.to_string();
        assert!(printed.len() > 4096 || Pattern::parse(&printed, &kinds).unwrap().to_string() == printed);
    }
    if let [a, b] = &patterns[..] {
        assert!(a.common_key(b).is_some() || !(a.matches(key) && b.matches(key)));
        assert_eq!(PatternIndex::new([a], b':').overlapping(b).count(), a.common_key(b).iter().count());
        assert_eq!(rank(&[a, b], b':').ties.len(), rank(&[b, a], b':').ties.len());
    }
});
