//! The shop workload holds what it says that it does.

use keyward_testkit::{Server, Shop, Target};

#[test]
fn the_truth_is_what_the_server_holds() {
    let server = Server::start();
    let truth = Shop::new(30_000).load(&server);
    let count = |glob: &str, condition: &str| {
        let script = format!(
            "local n = 0 for _, k in ipairs(redis.call('KEYS', ARGV[1])) do \
             local ttl, kind = redis.call('TTL', k), redis.call('TYPE', k).ok if {condition} then n = n + 1 end end return n"
        );
        server.query::<u64>(&["EVAL", &script, "0", glob])
    };
    let products = "mall:cache:product:*[0-9]";
    assert_eq!((count("*", "true"), count("*", "ttl < 0")), (30_000, truth.no_ttl));
    assert_eq!(count(products, "true"), truth.families["product"]);
    assert_eq!(count("mall:cart:*", "true"), truth.families["cart"]);
    assert!(truth.families[Shop::STORM_FAMILY] >= 1000);
    assert!(truth.families.keys().all(|name| Shop::SCHEMA.contains(&format!("[keys.{name}]"))));

    let found = [
        ("big-key", count("*", "kind == 'string' and redis.call('STRLEN', k) > 10240")),
        ("legacy-name", count("goods_*", "true") + count("p:detail:*", "true")),
        ("missing-ttl", count(products, "ttl < 0")),
        ("ttl-too-long", count(products, "ttl > 30 * 3600")),
        ("unexpected-ttl", count("mall:switch:*", "ttl > 0")),
        ("unknown-key", count("temp_data_*", "true") + count("user*", "true")),
        ("wrong-type", count("mall:cart:*", "kind ~= 'hash'")),
    ];
    assert_eq!(truth.rules, found.into());
}

#[test]
fn the_seed_decides_the_keyspace() {
    let digest = |seed| {
        let server = Server::start();
        Shop::new(300).seed(seed).load(&server);
        server.query::<String>(&["DEBUG", "DIGEST"])
    };
    assert_eq!(digest(5), digest(5));
    assert_ne!(digest(5), digest(6));
}

#[test]
#[should_panic(expected = "WRONGTYPE")]
fn a_refused_command_fails_the_load() {
    Server::start().load(|loader| {
        loader.send("SET", "a", &["1"]);
        loader.send("RPUSH", "a", &["1"]);
    });
}
