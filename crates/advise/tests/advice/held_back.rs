//! Advice that a server could not follow, or that would hurt, is not given.

use keyward_advise::Kind;
use keyward_testkit::{Server, Target};

use crate::*;

/// The kinds and families of the advice on this server's dump, but for upgrades.
fn given(server: &Server, families: &str) -> Vec<String> {
    let advice = advise(server.save(), families).advice.into_iter().filter(|advice| advice.kind != Kind::Upgrade);
    advice.map(|advice| format!("{} {}", advice.kind.name(), advice.family.unwrap())).collect()
}

#[test]
fn noise_bitmaps_and_hyperloglogs_are_not_compressed() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(1));
    server.load(|loader| {
        for id in 0..50 {
            loader.send("SET", format!("image:{id}"), &[Vec::from_iter((0..3000).map(|_| random.u8(..)))]);
            (0..50)
                .for_each(|_| loader.send("SETBIT", format!("seen:{id}"), &[&random.u32(..80_000).to_string(), "1"]));
            loader.send("PFADD", format!("visitors:{id}"), &Vec::from_iter((0..2500).map(|n| n.to_string())));
        }
    });
    assert_eq!(given(&server, ""), [""; 0]);
}

#[test]
fn no_limit_is_raised_to_pack_a_large_key() {
    let server = Server::start();
    let fields = |count: u32, len: usize| Vec::from_iter((0..count).flat_map(|n| [n.to_string(), "x".repeat(len)]));
    server.load(|loader| (0..5).for_each(|id| loader.send("HSET", format!("cart:{id}"), &fields(5000, 1))));
    assert_eq!(given(&server, ""), [""; 0]);
    server.load(|loader| (0..500).for_each(|id| loader.send("HSET", format!("user:{id}"), &fields(10, 70))));
    let families = "user = { pattern = 'user:{id:int}' }";
    assert_eq!(given(&server, families), ["listpack user"]);
    // The same limit would now make a listpack of 70 KB in another family.
    server.load(|loader| loader.send("HSET", "catalog", &fields(510, 128)));
    assert_eq!(given(&server, families), [""; 0]);
}

#[test]
fn a_limit_is_advised_once_under_the_family_that_gains_most() {
    let server = Server::start();
    let fields = |len: usize| Vec::from_iter((0..10).flat_map(|n| [n.to_string(), "x".repeat(len)]));
    server.load(|loader| {
        for (family, keys, len) in [("cart", 3, 70), ("user", 500, 70), ("zone", 3, 200)] {
            (0..keys).for_each(|id| loader.send("HSET", format!("{family}:{id}"), &fields(len)));
        }
    });
    let families = ["cart", "user", "zone"].map(|name| format!("{name} = {{ pattern = '{name}:{{id:int}}' }}"));
    assert_eq!(given(&server, &families.join("\n")), ["listpack user"]);
}

#[test]
fn sparse_ids_and_locks_are_not_bucketed_nor_ttls_that_the_server_cannot_pack() {
    for server in Server::every() {
        server.load(|loader| {
            for id in 0..2000u64 {
                loader.send("SET", format!("order:{}", id * 1_000_003), &["1"]);
                loader.send("SET", format!("held:by:{id}"), &["1"]);
                loader.send("SET", format!("hits:{id}"), &["1", "EX", "9000"]);
            }
        });
        let families = "held = { pattern = 'held:by:{id:int}', role = 'lock' }\nhits = { pattern = 'hits:{id:int}' }";
        let expected = server.binary().has_redis(7, 4).then_some("bucket hits");
        assert_eq!(given(&server, families), Vec::from_iter(expected));
    }
}

#[test]
fn a_stream_is_left_alone_without_a_group_or_with_one_that_has_read_nothing() {
    let server = Server::start();
    server.load(|loader| ["log", "backlog"].into_iter().for_each(|name| events(loader, name, 3000)));
    server.run(&["XGROUP", "CREATE", "backlog", "done", "$"]);
    server.run(&["XGROUP", "CREATE", "backlog", "busy", "0"]);
    server.run(&["XREADGROUP", "GROUP", "busy", "worker", "STREAMS", "backlog", ">"]);
    assert_eq!(given(&server, ""), [""; 0]);
}

#[test]
fn idle_data_is_never_deleted_and_keys_of_no_known_role_stay_out_of_the_total() {
    let server = Server::builder().config("maxmemory-policy", "allkeys-lru").start();
    let payload = payload(&server);
    server.load(|loader| (0..200).for_each(|id| restore_idle(loader, format!("a:{id}"), &payload, 0, 5_000_000)));
    let cold = |role| {
        let report = advise(server.save(), &format!("a = {{ pattern = 'a:{{id:int}}'{role} }}"));
        find(&report, Kind::ColdKeys).map(|advice| advice.in_total)
    };
    assert_eq!([", role = 'data'", "", ", role = 'cache'"].map(cold), [None, Some(false), Some(true)]);
}

#[test]
fn a_ttl_stays_if_old_keys_are_still_read() {
    let server = Server::builder().config("maxmemory-policy", "allkeys-lru").start();
    let payload = payload(&server);
    server.load(|loader| (1..500).for_each(|id| restore_idle(loader, format!("a:{id}"), &payload, id * 170, 60)));
    let report = advise(server.save(), "a = { pattern = 'a:{id:int}', role = 'cache', ttl = '1d' }");
    assert_eq!(find(&report, Kind::ShortenTtl), None);
}

#[test]
fn no_value_and_no_secret_in_a_name_is_shown() {
    let (server, name) = (Server::start(), "inbox:alice@example.com");
    server.load(|loader| {
        pages(loader);
        events(loader, name, 3000);
    });
    server.run(&["XGROUP", "CREATE", name, "mail", "$"]);
    let report = advise(server.save(), "page = { pattern = 'page:{id:int}' }");
    assert!(find(&report, Kind::TrimStream).is_some());
    let json = serde_json::to_string(&report).unwrap();
    assert!(!["alice", "wireless", "title"].iter().any(|text| json.contains(text)), "{json}");
    let values = &report.values[0];
    assert_eq!((&*values.family, values.formats["JSON"]), ("page", 100));
    assert!((2300..3300).contains(&values.size.p50) && (4200..5300).contains(&values.size.p90), "{values:?}");
}
