//! What inference promises of any keyspace, tried on seeded random ones.

use std::collections::BTreeMap;
use std::convert::Infallible;

use fastrand::Rng;
use keyward_core::{Key, Level, ValueType};
use keyward_names::Masker;
use keyward_schema::{Classifier, Scope, Standing, Verdict};

use crate::testing::{NOW_MS, TestKey, audit, java_name, key, schema};
use crate::{Audit, Batch, Criteria, Match, Report, Selector};

const TYPES: [ValueType; 3] = [ValueType::String, ValueType::Hash, ValueType::Set];

/// What awkward names are made of, between spaces.
const PIECES: &str = "a user cache lock session password password= pwd: token otp card cn de v2 1 42 482913 20241103 \
    2024-11-03 13800138000 4111111111111111 10.0.0.1 x@y.com deadbeef01 k3Jx9aQzLm0PwTt7Yb AKIAIOSFODNN7EXAMPLE \
    0b1c2d3e-0000-4000-8000-00000000000a http:// redis://u:p@h alice okonkwo İ ß ǅ ½ ٣ 键 密码 \u{301} \u{feff} \u{a0} \
    : : : : : :: - _ . / | # { } [ ] , = ' \" \\ * \n \0 retry celery-task-meta- spring:session:sessions:";

fn awkward_keys(random: &mut Rng, count: usize, most_pieces: usize) -> Vec<TestKey> {
    let mut pieces: Vec<&[u8]> = PIECES.split(' ').map(str::as_bytes).collect();
    pieces.extend([&b" "[..], b"\xff", b"SimpleKey [", b"\xac\xed\x00\x05t"]);
    let keys = (0..count).map(|_| {
        let name = (0..random.usize(..=most_pieces)).flat_map(|_| pieces[random.usize(..pieces.len())]);
        let name: Vec<u8> = name.copied().collect();
        let name = str::from_utf8(&name).ok().filter(|_| random.u8(..8) == 0).map_or(name.clone(), java_name);
        let key = key(name).of(TYPES[random.usize(..2)]);
        if random.bool() { key.ttl(60) } else { key }
    });
    keys.collect()
}

/// Keys of many overlapping families of several types, in random order.
fn overlapping_keys(random: &mut Rng, families: usize) -> Vec<TestKey> {
    let word = |random: &mut Rng| (0..random.usize(3..8)).map(|_| random.lowercase()).collect::<String>();
    let words: Vec<String> = (0..60).map(|_| word(random)).collect();
    let mut keys = Vec::new();
    for _ in 0..families {
        // An index into the words, or past them for a number or a changing word.
        let form: Vec<usize> =
            (0..random.usize(2..5)).map(|at| random.usize(..if at == 0 { 12 } else { 90 })).collect();
        let value_type = TYPES[random.usize(..TYPES.len())];
        for _ in 0..[1, 2, 5, 80][random.usize(..4)] {
            let parts = form.iter().map(|&part| match part {
                0..60 => words[part].clone(),
                60..80 => random.u32(..100_000).to_string(),
                _ => words[random.usize(..words.len())].clone(),
            });
            keys.push(key(parts.collect::<Vec<_>>().join(":")).of(value_type));
        }
    }
    random.shuffle(&mut keys);
    keys
}

/// How many keys `--family` selects of each family, given only what the selector asks a server for.
fn selected(outcome: &Audit, keys: &[TestKey]) -> BTreeMap<String, u64> {
    let no_schema = schema("");
    let families = outcome.report.families.iter().map(|family| family.name.clone()).collect();
    let scope = Scope { schema: &no_schema, is_declared: false, env: None };
    let mut selector = Selector::new(scope, Criteria { families, ..Criteria::default() }, Some(outcome)).unwrap();
    let mut batch = Batch::at(NOW_MS);
    for TestKey { name, facts } in keys {
        let has_type = selector.needs().has(keyward_core::Facts::TYPE);
        batch.push(&Key { name, value_type: if has_type { facts.value_type } else { ValueType::Unknown }, ..*facts });
    }
    let mut counts = BTreeMap::new();
    let Ok(()) = selector.select(&mut batch, |found| {
        if let Match::Selected(selected) = found {
            let family = selected.group.unwrap();
            // A scan for one family asks the server only for names of its pattern.
            let pattern = &outcome.inferred.family(family).unwrap().pattern;
            assert!(pattern.matches(selected.key.name), "{pattern} {}", selected.key.name.escape_ascii());
            *counts.entry(family.to_owned()).or_default() += 1;
        }
        Ok::<_, Infallible>(())
    });
    counts
}

/// The keys of a rule's findings that are errors.
fn errors(report: &Report, rule: &str) -> u64 {
    let found = report.findings.iter().filter(|finding| finding.rule == rule && finding.severity == Level::Error);
    found.map(|finding| finding.count).sum()
}

fn check_promises(keys: &[TestKey], seed: u64) {
    let outcome = audit("", keys.iter().cloned());
    let (before, text) = (&outcome.report, &outcome.inferred_text);
    let reported: BTreeMap<_, _> = before.families.iter().map(|family| (family.name.clone(), family.keys)).collect();
    assert!(selected(&outcome, keys) == reported, "seed {seed}: other counts\n{text}");

    let after = audit(text, keys.iter().cloned()).report;
    let unknown = after.families.iter().find(|family| family.standing == Standing::Unknown);
    assert!(unknown.is_none(), "seed {seed}: {unknown:?}\n{text}");
    assert!(errors(&after, "missing-ttl") >= errors(before, "missing-ttl"), "seed {seed}: TTLs\n{text}");

    let (no_schema, adopted) = (schema(""), schema(text));
    let mut checkers = [&no_schema, &adopted].map(|schema| {
        let scope = Scope { schema, is_declared: true, env: None };
        (scope.classifier(), crate::classify::PolicyChecker::new(scope), Masker::new(schema, false))
    });
    for TestKey { name, facts } in keys.iter().take(500) {
        let key = Key { name, ..*facts };
        let [without, with] = checkers.each_mut().map(|(classifier, checker, masker)| {
            let verdict = classifier.classify_typed(name, key.value_type.as_str());
            let declared = checker.declared(&key, verdict, crate::classify::NameChecks::ALL).map(|(_, faults)| faults);
            (
                declared
                    .unwrap_or_else(|| checker.undeclared(&key, NOW_MS, crate::classify::NameChecks::ALL))
                    .has_credential,
                masker.hidden_spans(name),
            )
        });
        let shown = name.escape_ascii();
        assert!(with.0 || !without.0, "seed {seed}: the credential in {shown} is silenced\n{text}");
        let is_hidden = |at: usize| with.1.iter().any(|span| span.contains(&at));
        assert!(without.1.into_iter().flatten().all(is_hidden), "seed {seed}: {shown} is unmasked\n{text}");
    }

    let strangers: [&[u8]; 3] = [b"newapp:thing:1", b"NewApp", b"\x01\xfe"];
    for family in &adopted.families {
        assert!(!strangers.iter().all(|name| family.pattern.matches(name)), "seed {seed}: {}", family.pattern);
    }
}

#[test]
fn hold_for_a_few_awkward_names() {
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let count = random.usize(1..[3, 12, 40][seed as usize / 3 % 3]);
        check_promises(&awkward_keys(&mut random, count, [3, 7, 50][seed as usize % 3]), seed);
    }
}

#[test]
fn hold_for_more_awkward_names_than_the_buffer_takes() {
    check_promises(&awkward_keys(&mut Rng::with_seed(1), 9000, 5), 1);
}

#[test]
fn hold_for_overlapping_families_that_are_tallied_on_the_way() {
    for seed in 0..2 {
        check_promises(&overlapping_keys(&mut Rng::with_seed(seed), 900), seed);
    }
}

#[test]
fn one_odd_name_leaves_ordinary_names_unknown() {
    let long = "x".repeat(500) + ":y";
    let odd: [&[u8]; 7] = [
        b"\xff\x00:\x01",
        b"\x00\x01\xfe",
        b"https://example.com/a:b",
        b"/a/b",
        b"k3Jx9aQzLm0PwTt7Yb:http://a",
        b"\xac\xed\x00\x05sr\x00\x0ejava.lang.Long:\x00\x07",
        long.as_bytes(),
    ];
    for name in odd {
        let outcome = audit("", [key(name)]);
        for ordinary in ["user:1", "shop:cart:item:7", "jobs"] {
            let verdict = Classifier::new(&outcome.inferred, None).classify(ordinary.as_bytes());
            assert_eq!(verdict, Verdict::Unknown, "{}", outcome.inferred_text);
        }
    }
}
