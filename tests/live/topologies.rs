//! Right counts on every release and topology, by scan, snapshot and sample.

use std::time::Duration;

use keyward_testkit::{Binary, Cluster, Proxy, Sentinel};

use crate::*;

#[test]
fn every_release_gives_the_truth_by_scan_and_by_snapshot() {
    let desk = Desk::shop();
    for server in Server::every() {
        let truth = Shop::new(12_000).load(&server);
        let report = desk.audit(&[&server.url()]).matches(&truth);
        assert_eq!(is_unchecked(&report, "big-key"), !server.binary().has_redis(7, 2));
        desk.audit(&[&server.socket_url(), "--snapshot"]).matches(&truth);
        // Before 7.0, replication goes by the server's disk unless it is told otherwise.
        assert_eq!(server.dir().join("dump.rdb").exists(), !server.binary().has_redis(7, 0));
    }
}

#[test]
fn a_long_link_is_scanned_in_lanes_with_no_key_missed_or_doubled() {
    let desk = Desk::shop();
    for server in Server::every() {
        let truth = Shop::new(30_000).load(&server);
        let proxy = Proxy::to(&server);
        proxy.delay(Duration::from_millis(10));
        desk.audit(&[&proxy.url()]).matches(&truth);
        let listed = desk.run(&["keys", &proxy.url(), "--family", "cart"]);
        assert_eq!(listed.stdout.lines().count() as u64, truth.families["cart"]);
    }
}

#[test]
fn a_cluster_is_found_from_one_node_and_read_from_primaries_or_replicas() {
    let desk = Desk::shop();
    let cluster = Server::builder().start_cluster(3, 1);
    let truth = Shop::new(20_000).load(&cluster);
    cluster.replicas.iter().zip(&cluster.primaries).for_each(|(replica, primary)| replica.catch_up_with(primary));
    desk.audit(&[&cluster.url(), "--replica"]).matches(&truth);
    assert!(cluster.primaries.iter().all(|primary| calls(primary, "scan") == 0));
    let report = desk.audit(&[&cluster.replicas[1].url()]).matches(&truth);
    assert_eq!(list(&report["sources"][0]["nodes"]).count(), 3);
    desk.audit(&[&cluster.url(), "--snapshot"]).matches(&truth);
    desk.audit(&[&cluster.url(), &cluster.primaries[1].url()]).fails_in_one_line("the same keys");
    let explained = desk.run(&["explain", "mall:switch:feature-40", &cluster.url(), "-f", "json"]).json();
    assert_eq!(list(&explained["stored"]).map(|key| &key["type"]).collect::<Vec<_>>(), ["string"]);
}

#[test]
fn a_cluster_behind_long_links_is_scanned_in_lanes() {
    let desk = Desk::shop();
    for binary in [Binary::all().first().unwrap(), Binary::newest()] {
        let cluster = Server::builder().binary(binary).start_cluster(2, 0);
        let truth = Shop::new(30_000).load(&cluster);
        let proxies: Vec<_> = cluster.nodes().map(Proxy::to).collect();
        for (node, proxy) in cluster.nodes().zip(&proxies) {
            proxy.delay(Duration::from_millis(5));
            node.run(&["CONFIG", "SET", "cluster-announce-port", &proxy.port().to_string()]);
        }
        wait_until("every node announces its proxy", || {
            let known = |node: &Server| node.query::<String>(&["CLUSTER", "NODES"]);
            cluster.nodes().all(|node| proxies.iter().all(|proxy| known(node).contains(&proxy.address())))
        });
        desk.audit(&[&cluster.url()]).matches(&truth);
        assert!(proxies.iter().all(|proxy| proxy.reply_bytes() > 100_000));
    }
}

#[test]
fn a_sentinel_names_the_primary_and_its_replica() {
    let (desk, sentinel) = (Desk::shop(), Sentinel::start());
    let truth = Shop::new(3000).load(&sentinel);
    sentinel.nodes[1].catch_up_with(&sentinel.nodes[0]);
    desk.audit(&[&sentinel.url(), "--replica"]).matches(&truth);
    desk.audit(&[&sentinel.nodes[0].url(), "--replica"]).matches(&truth);
    assert_eq!(calls(&sentinel.nodes[0], "scan"), 0);
    desk.audit(&[&sentinel.url()]).matches(&truth);
    desk.audit(&[&sentinel.watcher.url()]).fails_in_one_line("redis+sentinel://");
    desk.audit(&[&sentinel.url().replace("mymaster", "other")]).fails_in_one_line("no primary named `other`");
}

#[test]
fn all_databases_are_read_unless_one_is_named() {
    let (desk, server) = (Desk::shop(), Server::start());
    assert_eq!(desk.audit(&[&server.url()]).complete()["totals"]["keys"], 0);
    fill(&server, "a:", 5);
    server.run(&["MOVE", "a:1", "3"]);
    server.run(&["COPY", "a:2", "a:2", "DB", "9"]);
    let keys = |path: &str, flags: &[&str]| {
        number(&desk.audit(&[&[&*(server.url() + path)], flags].concat()).complete()["totals"]["keys"])
    };
    assert_eq!(["", "/0", "/3", "/5"].map(|path| keys(path, &[])), [6, 4, 1, 0]);
    assert_eq!(keys("/3", &["--snapshot"]), 1);
    desk.audit(&[&(server.url() + "/99")]).fails_in_one_line("no database 99");
    desk.audit(&[&server.url(), "--replica"]).fails_in_one_line("no replica");
}

/// Twice the interval, so that chance can't fail the test.
#[track_caller]
fn assert_estimates(report: &Value, name: &str, truth: u64) {
    let family = list(&report["families"]).find(|family| family["name"] == name).unwrap();
    let [low, high] = ["low", "high"].map(|end| number(&family["intervals"]["keys"][end]));
    assert!(number(&family["keys"]).abs_diff(truth) < (high - low) * 3 / 2 && high - low < truth / 2, "{family}");
}

#[test]
fn a_sample_is_marked_and_scaled() {
    let (desk, server) = (Desk::shop(), Server::start());
    let truth = Shop::new(40_000).load(&server);
    let report = desk.audit(&[&server.url(), "--sample", "4000"]).complete();
    assert_eq!((&report["sample"]["of_keys"], &report["totals"]["keys"]), (&40_000.into(), &40_000.into()));
    assert_estimates(&report, "cart", truth.families["cart"]);
    assert!(calls(&server, "memory|usage") + calls(&server, "memory") < 4100 && is_unchecked(&report, "unused-family"));
    assert!(desk.run(&["audit", &server.url(), "--sample", "4000"]).stdout.contains("SAMPLE"));
    assert!(desk.audit(&[&server.url(), "--sample", "50000"]).matches(&truth)["sample"].is_null());
}

#[test]
fn a_sample_of_a_cluster_is_not_biased_by_hash_tags() {
    let desk = Desk::with_schema("keys.tagged.pattern = 'a:{{t}}:{id}'\nkeys.plain.pattern = 'b:{id}'");
    let cluster = Cluster::start(3);
    fill(&cluster, "a:{t}:", 10_000);
    fill(&cluster, "b:", 30_000);
    for rights in ["+randomkey", "-randomkey"] {
        cluster.nodes().for_each(|node| node.run(&["ACL", "SETUSER", "default", rights]));
        let report = desk.audit(&[&cluster.url(), "--sample", "3000"]).complete();
        assert_estimates(&report, "tagged", 10_000);
        assert_estimates(&report, "plain", 30_000);
    }
}

#[test]
fn a_primary_and_its_replica_are_not_counted_twice() {
    let primary = Server::start();
    let replica = primary.start_replica();
    Desk::shop().audit(&[&primary.url(), &replica.url()]).fails_in_one_line("the same keys");
}

#[test]
fn an_env_that_names_the_database_beats_one_that_names_the_server() {
    let server = Server::start();
    let url = server.url();
    let desk = Desk::with_schema(&format!("envs.prod.url = '{url}'\nenvs.staging.url = '{url}/1'"));
    assert_eq!(desk.audit(&[&format!("{url}/1")]).complete()["env"], "staging");
}

/// The same names in each database, with one more in each than in the last.
fn many_databases() -> (Server, u64) {
    let server = Server::builder().config("databases", 300).start();
    let mut pipe = redis::pipe();
    for db in 0..300 {
        pipe.cmd("SELECT").arg(db).cmd("MSET").arg(Vec::from_iter((0..=db).map(|id| (format!("a:{id}"), db))));
    }
    pipe.exec(&mut server.connection()).unwrap();
    (server, 300 * 301 / 2)
}

#[test]
fn many_small_databases_share_their_round_trips() {
    let (desk, (server, keys)) = (Desk::shop(), many_databases());
    let proxy = Proxy::to(&server);
    proxy.delay(Duration::from_millis(5));
    proxy.cut_after(400_000);
    let listed = desk.run(&["keys", &proxy.url(), "-f", "jsonl"]);
    let mut counts = [0; 300];
    for key in listed.stdout.lines().map(|line| line.parse::<Value>().unwrap()) {
        let db = number(&key["db"]);
        counts[db as usize] += 1;
        assert!(key["len"].is_null() || key["len"] == db.to_string().len(), "{key}");
    }
    assert!(counts.into_iter().eq(1..=300) && counts.iter().sum::<u64>() == keys, "{}", listed.stderr);
    let explained = desk.run(&["explain", "a:297", &proxy.url(), "-f", "json"]).json();
    assert_eq!(Vec::from_iter(list(&explained["stored"]).map(|key| number(&key["db"]))), [297, 298, 299]);
}

#[test]
fn without_info_no_database_is_missed() {
    let (server, keys) = many_databases();
    server.run(&["ACL", "SETUSER", "default", "-info"]);
    assert_eq!(Desk::shop().audit(&[&server.url()]).complete()["totals"]["keys"], keys);
}

#[test]
fn a_scan_does_not_know_how_many_keys_have_expired_and_a_dump_does() {
    let (desk, server) = (Desk::shop(), Server::start());
    server.run(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    fill(&server, "a:", 10);
    server.load(|loader| (0..900).for_each(|id| loader.send("SET", format!("old:{id}"), &["x", "PX", "1"])));
    // A dump's time is in whole seconds.
    let seconds = || server.query::<(u64, u64)>(&["TIME"]).0;
    let loaded = seconds();
    wait_until("the keys have expired", || seconds() > loaded + 1);
    assert_eq!(desk.audit(&[server.save().to_str().unwrap()]).complete()["totals"]["expired"], 900);
    let totals = &desk.audit(&[&server.url()]).complete()["totals"];
    assert!(totals["keys"] == 10 && totals["expired"].is_null(), "{totals}");
}

#[test]
fn a_snapshot_holds_hashes_with_field_ttls() {
    for server in Server::every() {
        server.run(&["HSET", "a:1", "f", "1"]);
        let has_field_ttls = server.binary().has_redis(7, 4) || server.binary().has_valkey(9, 0);
        assert_eq!(server.try_query::<Vec<u8>>(&["HEXPIRE", "a:1", "900", "FIELDS", "1", "f"]).is_ok(), has_field_ttls);
        assert_eq!(Desk::shop().audit(&[&server.url(), "--snapshot"]).complete()["totals"]["keys"], 1);
    }
}

#[test]
fn a_snapshot_leaves_no_replica_in_a_sentinel() {
    for binary in [Binary::all().first().unwrap(), Binary::newest()] {
        let sentinel = Server::builder().binary(binary).start_sentinel(0);
        let primary = &sentinel.nodes[0];
        wait_until("the Sentinel has subscribed", || primary.info("pubsub_channels").as_deref() == Some("1"));
        // The transfer waits, so that the Sentinel looks at the primary meanwhile.
        primary.run(&["CONFIG", "SET", "repl-diskless-sync", "yes"]);
        primary.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "100"]);
        let desk = Desk::shop();
        let audit = desk.start_audit(&[&sentinel.url(), "--snapshot"]);
        wait_until("the snapshot is asked for", || primary.info("connected_slaves").as_deref() == Some("1"));
        sentinel.watcher.run(&["SENTINEL", "RESET", Sentinel::SERVICE]);
        let state = || sentinel.watcher.query::<BTreeMap<String, String>>(&["SENTINEL", "MASTER", Sentinel::SERVICE]);
        wait_until("the Sentinel has read INFO", || !state()["runid"].is_empty());
        primary.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
        finish(audit).complete();
        assert_eq!(state()["num-slaves"], "0");
    }
}
