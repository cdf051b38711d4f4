//! Reading values from running servers does them no harm.

use keyward_advise::{Kind, Options};
use keyward_source::SourceOptions;
use keyward_testkit::{Binary, Cluster, Server, Target};

use crate::*;

/// Keys of every type, both small and too large for `DUMP`.
fn fill(server: &Server) {
    server.load(|loader| {
        pages(loader);
        events(loader, "big:stream", 8000);
        loader.send("SET", "big:string", &["ab".repeat(200_000)]);
        for n in 0..10_000 {
            let member = format!("member number {n:020}");
            ["RPUSH", "SADD"]
                .into_iter()
                .for_each(|command| loader.send(command, format!("big:{command}"), &[&member]));
            ["HSET", "ZADD"]
                .into_iter()
                .for_each(|command| loader.send(command, format!("big:{command}"), &[&n.to_string(), &member]));
        }
    });
    server.run(&["XGROUP", "CREATE", "big:stream", "mail", "$"]);
}

#[test]
fn no_key_is_touched_and_no_large_one_is_dumped() {
    for binary in Binary::all() {
        let builder = Server::builder().binary(binary).config("maxmemory-policy", "allkeys-lfu");
        // Each use now adds one to a key's counter, and time takes nothing away.
        let server = builder
            .config("lfu-log-factor", 0)
            .config("lfu-decay-time", 0)
            .config("slowlog-log-slower-than", 0)
            .config("slowlog-max-len", 100_000)
            .start();
        fill(&server);
        server.run(&["DEBUG", "RELOAD"]);
        let big = server.query::<Vec<String>>(&["KEYS", "big:*"]);
        // A counter stops at 255, so these start afresh.
        for name in &big {
            let payload: Vec<u8> = server.query(&["DUMP", name]);
            server.run(&[b"RESTORE", name.as_bytes(), b"0", &payload, b"REPLACE", b"FREQ", b"5"]);
        }
        server.run(&["SLOWLOG", "RESET"]);
        let names = big.iter().map(String::as_str).chain(["page:0", "page:1", "page:2"]);
        let counters = || Vec::from_iter(names.clone().map(|name| server.query::<u64>(&["OBJECT", "FREQ", name])));
        let before = counters();
        let report = advise(server.url(), "");
        assert_eq!(counters(), before, "{binary}");
        let log = format!("{:?}", server.query::<redis::Value>(&["SLOWLOG", "GET", "100000"]));
        assert!(!log.contains(r#""DUMP"'), bulk-string('"big:"#), "{binary}");
        if binary.has_redis(7, 2) {
            assert!(log.contains(r#""DUMP"'), bulk-string('"page:"#), "{}", &log[..1000]);
            assert_eq!(report.values.iter().map(|values| values.keys).sum::<u64>(), 606, "{binary}: {report:#?}");
        } else {
            assert!(report.values.is_empty() && report.left_out[0].contains("NO-TOUCH"), "{report:#?}");
        }
    }
}

#[test]
fn a_snapshot_has_the_values_on_any_server() {
    for server in Server::every() {
        server.load(pages);
        let mut how = SourceOptions::default();
        (how.servers.snapshot, how.servers.ignore_headroom) = (true, true);
        assert!(find(&advise_with(server.url(), "", how, &Options::default()), Kind::Compress).is_some());
    }
}

#[test]
fn a_user_who_may_read_no_value_gets_the_rest() {
    let server = Server::start();
    server.load(|loader| {
        pages(loader);
        (0..5000).for_each(|id| loader.send("SET", format!("owner:{id}"), &[(id * 1000).to_string()]));
    });
    let rights = "ACL SETUSER audit on >secret ~* +info +time +scan +select +type +pttl +memory +client +dbsize";
    server.run(&Vec::from_iter(rights.split(' ')));
    let (full, blind) = (advise(server.url(), ""), advise(server.url().replace("//", "//audit:secret@"), ""));
    assert!(blind.values.is_empty() && find(&blind, Kind::Compress).is_none(), "{blind:#?}");
    assert!(blind.left_out[0].starts_with("Values, and with them compress"), "{:?}", blind.left_out);
    let [full, blind] = [&full, &blind].map(|report| find(report, Kind::Bucket).unwrap().saves);
    assert!(full.abs_diff(blind) < full / 10, "{full} and {blind}");
}

#[test]
fn encodings_are_told_from_memory_where_object_is_forbidden() {
    let server = Server::start();
    let members = |count: u32| Vec::from_iter((0..count).flat_map(|n| [n.to_string(), format!("player{n}")]));
    server.load(|loader| (0..100).for_each(|id| loader.send("ZADD", format!("board:{id}"), &members(80 + id))));
    server.run(&Vec::from_iter("ACL SETUSER blind on >secret ~* +@all -object".split(' ')));
    let urls = [server.url(), server.url().replace("//", "//blind:secret@")];
    let [told, guessed] = urls.map(|url| find(&advise(url, ""), Kind::Listpack).unwrap().saves);
    assert!(told.abs_diff(guessed) < told / 20, "{told} and {guessed}");
}

#[test]
fn the_servers_own_settings_are_not_advised_again() {
    let server = Server::builder().config("list-compress-depth", 1).start();
    server.load(|loader| (0..5000).for_each(|n| loader.send("RPUSH", "log", &[format!("{n:0100}")])));
    assert_eq!(find(&advise(server.url(), ""), Kind::CompressList), None);
}

#[test]
fn a_full_cache_loses_few_keys() {
    let server = Server::builder().config("maxmemory-policy", "allkeys-lru").start();
    fill(&server);
    server.run(&["DEL", "big:stream", "big:HSET", "big:SADD", "big:ZADD", "big:RPUSH", "big:string"]);
    server.run(&["CONFIG", "SET", "maxmemory", &server.info("used_memory").unwrap()]);
    let sources = Sources::open(&[server.url().into()], SchemaChoice::default(), SourceOptions::default()).unwrap();
    let report = keyward_advise::advise(sources, &Options::default()).unwrap();
    assert!(find(&report, Kind::Compress).is_some(), "{report:#?}");
    // Its connection, and the server's statistics for each new command, take the room of some 80 keys.
    let evicted: u64 = server.info("evicted_keys").unwrap().parse().unwrap();
    assert!(evicted < 120, "{evicted}");
}

#[test]
fn a_cluster_and_its_dumps_give_the_saving_of_one_server() {
    let (single, cluster) = (Server::start(), Cluster::start(3));
    single.load(pages);
    cluster.load(pages);
    let saving = |report: AdviceReport| find(&report, Kind::Compress).unwrap().saves;
    let expected = saving(advise(single.save(), ""));
    let dumps: Vec<_> = cluster.save().into_iter().map(Into::into).collect();
    let sources = Sources::open(&dumps, SchemaChoice::default(), SourceOptions::default()).unwrap();
    for report in [advise(cluster.url(), ""), keyward_advise::advise(sources, &Options::default()).unwrap()] {
        assert!(saving(report).abs_diff(expected) < expected / 20);
    }
}
