//! What an audit must not do to a server.

use std::time::{Duration, Instant};

use crate::*;

const LONG_IDLE: u64 = 40 * 86_400;

/// Keys of every type, each big enough for its length to be wanted.
fn big_keys(server: &Server) -> [&'static str; 5] {
    let items: Vec<String> = (0..12_000).map(|item| item.to_string()).collect();
    server.load(|loader| {
        loader.send("SET", "string", &["x".repeat(11_000)]);
        for (command, key) in [("RPUSH", "list"), ("SADD", "set"), ("ZADD", "zset"), ("HSET", "hash")] {
            loader.send(command, key, &items);
        }
    });
    ["string", "list", "set", "zset", "hash"]
}

fn restore_with(server: &Server, key: &str, option: &str, value: u64) {
    let payload: Vec<u8> = server.query(&["DUMP", key]);
    let value = value.to_string();
    server.run(&[b"RESTORE", key.as_bytes(), b"0", &payload, b"REPLACE", option.as_bytes(), value.as_bytes()]);
}

#[test]
fn no_command_changes_an_idle_time_or_a_frequency() {
    let desk = Desk::with_schema("keys.all.pattern = '{name}'");
    for server in Server::every() {
        let (keys, url) = (big_keys(&server), server.url());
        fill(&server, "other:", 6000);
        let look = || {
            let report = desk.audit(&[&url]).complete();
            assert_eq!(desk.run(&["keys", &url, "-f", "jsonl"]).code + desk.run(&["explain", "hash", &url]).code, 0);
            report
        };
        keys.iter().for_each(|key| restore_with(&server, key, "IDLETIME", LONG_IDLE));
        let report = look();
        assert_eq!(count(&report, "idle-family"), 5);
        assert!(if server.binary().has_redis(7, 2) {
            count(&report, "big-key") == 5
        } else {
            is_unchecked(&report, "big-key")
        });
        assert!(keys.iter().all(|key| server.query::<u64>(&["OBJECT", "IDLETIME", key]) >= LONG_IDLE - 5));

        for (setting, value) in [("maxmemory-policy", "allkeys-lfu"), ("lfu-log-factor", "0"), ("lfu-decay-time", "0")]
        {
            server.run(&["CONFIG", "SET", setting, value]);
        }
        keys.iter().for_each(|key| restore_with(&server, key, "FREQ", 7));
        look();
        assert_eq!(keys.map(|key| server.query::<u64>(&["OBJECT", "FREQ", key])), [7; 5]);
    }
}

#[test]
fn an_audit_writes_nothing_and_asks_for_few_lengths() {
    let server = Server::start();
    let truth = Shop::new(12_000).load(&server);
    let changes = server.info("rdb_changes_since_last_save");
    Desk::shop().audit(&[&server.url()]).matches(&truth);
    assert_eq!(server.info("rdb_changes_since_last_save"), changes);
    assert_eq!(["keys", "hlen", "strlen"].map(|command| calls(&server, command)), [0, 0, truth.rules["big-key"]]);
}

#[test]
fn the_memory_of_a_skewed_hash_is_exact() {
    for server in Server::every() {
        let fields = (0..1000).flat_map(|id| [id.to_string(), "x".repeat(if id % 100 == 0 { 50_000 } else { 5 })]);
        server.load(|loader| loader.send("HSET", "skewed", &fields.collect::<Vec<_>>()));
        let exact: u64 = server.query(&["MEMORY", "USAGE", "skewed", "SAMPLES", "0"]);
        assert_eq!(Desk::shop().audit(&[&server.url()]).complete()["totals"]["memory"], exact);
    }
}

#[test]
fn the_rate_is_a_ceiling() {
    let server = Server::start();
    fill(&server, "a:", 3000);
    let start = Instant::now();
    assert_eq!(Desk::shop().audit(&[&server.url(), "--rate", "3000"]).complete()["totals"]["keys"], 3000);
    assert!(start.elapsed() > Duration::from_millis(800));
}

#[test]
fn a_snapshot_is_refused_without_headroom() {
    let (desk, server) = (Desk::shop(), Server::start());
    let truth = Shop::new(20_000).load(&server);
    let used: u64 = server.info("used_memory").unwrap().parse().unwrap();
    server.run(&["CONFIG", "SET", "maxmemory", &(used + used / 10).to_string()]);
    desk.audit(&[&server.url(), "--snapshot"]).fails_in_one_line("headroom is too small");
    assert_eq!(server.info("total_forks").as_deref(), Some("0"));
    desk.audit(&[&server.url(), "--snapshot", "--ignore-headroom"]).matches(&truth);
}

#[test]
fn an_audit_evicts_nothing_with_room_for_a_connection_and_three_histograms() {
    for server in Server::every() {
        server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
        fill(&server, "a:", 20_000);
        let figure = |field| server.info(field).unwrap().parse::<u64>().unwrap();
        // The figure includes the test's own connection. The rest is for the histograms of three new commands.
        wait_until("the loader has gone", || figure("connected_clients") == 1);
        // A connection to Valkey 9 costs more while it is in use, because that parses commands ahead.
        let room: u64 = if server.binary().has_valkey(9, 0) { 140 << 10 } else { 100 << 10 };
        server.run(&["CONFIG", "SET", "maxmemory", &(figure("used_memory") + room).to_string()]);
        let report = Desk::shop().audit(&[&server.url()]).complete();
        assert_eq!((figure("evicted_keys"), number(&report["totals"]["keys"])), (0, 20_000));
        assert!(report["totals"]["memory"].is_u64() && report["families"].to_string().contains("\"string\""));
    }
}

#[test]
fn a_glob_with_many_stars_is_not_left_to_the_server() {
    for server in Server::every() {
        // Older servers backtrack at every star.
        let names = ["a".repeat(200), "a".repeat(200) + "b"];
        names.iter().for_each(|name| server.run(&["SET", name, "x"]));
        fill(&server, "c:", 6000);
        let listed = Desk::shop().run(&["keys", &server.url(), "--match", &("*a".repeat(12) + "*b")]);
        assert_eq!(listed.ok().trim(), names[1]);
    }
}
