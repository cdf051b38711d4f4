//! What holds across rules.

mod inference;
mod inference_properties;

use crate::testing::{NOW_MS, audit, key};

#[test]
fn a_value_fixed_by_an_old_name_counts_as_in_the_name() {
    let schema =
        "keys.a = {pattern = 'a:{land}:{id}', was = {pattern = 'o:{id}', land = 'us'}}\nenvs.here.only.land = 'de'";
    assert_eq!(audit(schema, [key("o:1")]).report.findings[0].rule, "foreign-key");
}

#[test]
fn a_spike_is_a_storm_even_in_a_busy_family() {
    let steady =
        (0..200_000).map(|id| key(format!("a:{id}")).with(|key| key.expire_at_ms = Some(NOW_MS + 1 + id * 9 / 5)));
    let preheated = (0..20_000).map(|id| key(format!("a:0{id}")).ttl(300));
    let report = audit("keys.a = {pattern = 'a:{id:int}', ttl = '5m', jitter = '1m'}", steady.chain(preheated)).report;
    assert_eq!(report.families[0].storms.iter().map(|storm| storm.start_ms - NOW_MS).collect::<Vec<_>>(), [300_000]);
}

#[test]
fn the_order_of_declared_keys_does_not_change_the_report() {
    let mut random = fastrand::Rng::with_seed(1);
    let schema =
        "keys.a = {pattern = 'a:{id:int}', ttl = '1h', max_value = 500}\nkeys.b = {pattern = 'b:{id}', ttl = 'none'}";
    let mut keys: Vec<_> = (0..10_000)
        .map(|id| {
            let key = key(format!("{}:{id}", ["a", "b"][id % 2]))
                .with(|key| (key.len, key.memory) = (Some(random.u64(..600)), Some(random.u64(..99))));
            if random.bool() { key.ttl(random.i64(-5..4000)) } else { key }
        })
        .collect();
    let first = audit(schema, keys.clone()).report;
    random.shuffle(&mut keys);
    assert_eq!(audit(schema, keys).report, first);
}
