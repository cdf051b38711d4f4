use std::collections::BTreeMap;
use std::convert::Infallible;

use keyward_core::{Health, ValueType};

use super::*;
use crate::testing::*;

const SCHEMA: &str = "
kinds.tenant = ['de', 'us']
envs.here = {only.tenant = ['de']}
envs.test.prefix = 'test:'
keys.cart = {pattern = 'shop:{tenant:tenant}:cart:{uid:int}', ttl = '1h', type = 'hash', was = {pattern = 'cart_{uid}', tenant = 'de'}}
keys.page = {pattern = 'shop:page:{id:any}', ttl = '12h', retired = 'shop:page0:{id}', together = 'cart'}
keys.lock = {pattern = 'shop:Lock:{name}', role = 'lock', ttl = 'none'}
keys.code = {pattern = 'c:{phone:phone}'}
keys.name = {pattern = 'user:name:{id:int}'}
keys.age = {pattern = 'user:age:{id:int}'}
keys.odd = {pattern = 'odd name:{id:int}'}
keys.bare = {pattern = 'bare{id:int}'}
";

/// The names that are selected, and the near misses.
fn select(
    schema_text: &str,
    keys: &[TestKey],
    criteria: Criteria,
    audit: &Audit,
) -> Result<[Vec<String>; 2], SelectError> {
    let schema = schema(schema_text);
    let scope = Scope { schema: &schema, is_declared: !schema_text.is_empty(), env: schema.env("here") };
    let audit = criteria.needs_audit(scope).then_some(audit);
    let mut selector = Selector::new(scope, criteria, audit)?;
    let (needs, prefilter) = (selector.needs(), selector.prefilter().map(|glob| Glob::new(&glob)));
    let mut batch = Batch::at(NOW_MS);
    // As from a server, which gives only the keys and the facts that were asked for.
    for TestKey { name, facts } in
        keys.iter().filter(|key| prefilter.as_ref().is_none_or(|glob| glob.matches(&key.name)))
    {
        batch.push(&Key {
            name,
            value_type: if needs.has(Facts::TYPE) { facts.value_type } else { ValueType::Unknown },
            expire_at_ms: facts.expire_at_ms.filter(|_| needs.has(Facts::DEADLINE)),
            memory: facts.memory.filter(|_| needs.has(Facts::MEMORY)),
            len: facts.len.filter(|_| needs.has(Facts::LENGTH)),
            idle_seconds: facts.idle_seconds.filter(|_| needs.has(Facts::IDLE_TIME)),
            ..*facts
        });
    }
    let mut names = [Vec::new(), Vec::new()];
    let Ok(()) = selector.select(&mut batch, |found| {
        match found {
            Match::Selected(selected) => names[0].push(keyward_core::name_text(selected.key.name)),
            Match::NearMiss(key) => names[1].push(keyward_core::name_text(key.name)),
        }
        Ok::<_, Infallible>(())
    });
    Ok(names)
}

/// Keys of many families, each with a random share of every fault.
fn faulty_keys(seed: u64) -> Vec<TestKey> {
    let mut random = fastrand::Rng::with_seed(seed);
    let long = "x".repeat(130);
    let stems = [
        "shop:de:cart:",
        "shop:us:cart:",
        "cart_",
        "shop:page0:",
        "shop:Lock:",
        "test:shop:page:",
        "c:1380013",
        "odd name:",
    ];
    let more = [
        "bare",
        "tmp:cache:",
        "app:password:",
        "keyward:staging:",
        &format!("shop:page:{long}"),
        &format!("celery-task-meta-{long}"),
    ];
    let mut keys = Vec::new();
    for stem in stems.into_iter().chain(more) {
        let (with_ttl, idle) = (random.f64(), random.f64());
        keys.extend((1000..1000 + random.u32(5..60)).map(|id| {
            key(format!("{stem}{id}")).with(|key| {
                key.expire_at_ms = (random.f64() < with_ttl).then(|| NOW_MS + random.i64(1000..9_000_000));
                key.idle_seconds = Some(if random.f64() < idle { 40 * 86_400 } else { 5 });
                key.value_type = if random.bool() { ValueType::Hash } else { ValueType::String };
                key.len = Some(if random.u8(..10) == 0 { 50_000 } else { 5 });
                key.db = u32::from(random.u8(..10) == 0);
            })
        }));
    }
    keys.extend((0..30).flat_map(|id| [key(format!("user:name:{id}")), key(format!("user:age:{id}"))]));
    keys.extend((0..2600).map(|id| key(format!("shop:page:{{{}}}{id}", id % 4 / 3 * id)).ttl(3600 * (1 + id % 2))));
    keys.extend((0..40).map(|id| key(format!("other:{{0}}:{id}"))));
    keys
}

#[test]
fn every_finding_and_family_selects_as_many_keys_as_it_counts() {
    let node = Health { max_memory: Some(1 << 30), eviction_policy: Some("volatile-lru".into()), ..Health::default() };
    let mut fired = std::collections::BTreeSet::new();
    for (seed, schema) in (0..4).zip([SCHEMA, ""].into_iter().cycle()) {
        let keys = faulty_keys(seed);
        let audit = audit_on(schema, keys.clone(), vec![node.clone()]);
        let mut counts: BTreeMap<(Vec<String>, Vec<String>), u64> = BTreeMap::new();
        for finding in audit.report.findings.iter().filter(|finding| finding.family.is_some()) {
            fired.insert(finding.rule.clone());
            for families in [Vec::from_iter(finding.family.clone()), Vec::new()] {
                *counts.entry((families, vec![finding.rule.clone()])).or_default() += finding.count;
            }
        }
        counts
            .extend(audit.report.families.iter().map(|family| ((vec![family.name.clone()], Vec::new()), family.keys)));
        for ((families, rules), count) in counts {
            let criteria = Criteria { families, rules, ..Criteria::default() };
            let [selected, _] = select(schema, &keys, criteria.clone(), &audit).unwrap();
            assert_eq!(selected.len() as u64, count, "seed {seed}: {criteria:?}");
        }
    }
    let keyless = ["dangerous-command", "expiry-backlog", "shard-imbalance", "ttl-too-short", "unused-family"];
    let untried: Vec<_> =
        rules::names().into_iter().filter(|rule| !fired.contains(*rule) && !keyless.contains(rule)).collect();
    assert!(untried.is_empty(), "no keys here break {untried:?}");
}

fn by_values(values: &[(&str, &str)], families: &[&str]) -> Result<[Vec<String>; 2], SelectError> {
    let names =
        ["shop:de:cart:4711", "shop:fr:cart:4711", "shop:de:cart:47110", "old:4711", "user:age:4711", "shop:Lock:Ann"];
    let criteria = Criteria {
        values: values.iter().map(|&(param, value)| (param.into(), value.into())).collect(),
        families: families.iter().map(|&name| name.into()).collect(),
        ..Criteria::default()
    };
    select(SCHEMA, &names.map(key), criteria, &audit("", []))
}

#[test]
fn keys_that_hold_a_value_outside_the_schema_are_near_misses() {
    assert_eq!(
        by_values(&[("uid", "4711")], &[]).unwrap(),
        [&["shop:de:cart:4711"][..], &["shop:fr:cart:4711", "old:4711"]]
    );
    assert_eq!(by_values(&[("uid", "4711")], &["cart"]).unwrap()[1], ["shop:fr:cart:4711"]);
    assert_eq!(by_values(&[("tenant", "fr")], &[]).unwrap(), [&[][..], &["shop:fr:cart:4711"]]);
    assert_eq!(by_values(&[("name", "ann")], &[]).unwrap(), [&[][..], &["shop:Lock:Ann"]]);
}

#[test]
fn parameters_that_no_key_has_together_are_refused() {
    assert_eq!(by_values(&[("uid", "4711"), ("tenant", "de")], &[]).unwrap()[0], ["shop:de:cart:4711"]);
    assert!(matches!(by_values(&[("uid", "4711"), ("id", "4711")], &[]), Err(SelectError::Apart(_))));
}

#[test]
fn a_rule_that_was_not_checked_is_refused_instead_of_selecting_nothing_or_everything() {
    for (schema, rule) in
        [("version = 1", "unknown-key"), ("", "idle-family"), ("envs.test.prefix = 't:'", "foreign-key")]
    {
        let (keys, criteria) = ([key("a:1")], Criteria { rules: vec![rule.into()], ..Criteria::default() });
        let selected = select(schema, &keys, criteria, &audit(schema, keys.clone()));
        assert!(matches!(selected, Err(SelectError::Unchecked { .. })), "{rule}");
    }
}
