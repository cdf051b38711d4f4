//! Breakdowns by database and shard, the balance of shards, and growth.

use keyward_testkit::Cluster;
use serde_json::json;

use crate::*;

const SCHEMA: &str = "keys.page.pattern = 'page:{id}'\nkeys.feed.pattern = 'feed:{{{tenant}}}:{id}'";

/// Pages that spread evenly, and the feeds of two tenants that crowd the same one of three shards.
fn load(target: &impl Target) {
    fill(target, "page:", 3000);
    let value = ["v".repeat(2000)];
    let tags = ["acme".to_owned()].into_iter().chain((0..).map(|id| format!("ann{id}@example.com")));
    let shard = |tag: &str| keyward_testkit::slot(tag) / 5462;
    for tag in tags.filter(|tag| shard(tag) == shard("acme")).take(2) {
        target.load(|loader| (0..500).for_each(|id| loader.send("SET", format!("feed:{{{tag}}}:{id}"), &value)));
    }
}

fn keys_of_rows(report: &Value) -> Vec<u64> {
    list(&report["breakdown"]["rows"]).map(|row| number(&row["keys"])).collect()
}

#[track_caller]
fn assert_blames_the_feeds(report: &Value) {
    let findings: Vec<_> = list(&report["findings"]).filter(|finding| finding["rule"] == "shard-imbalance").collect();
    assert!(findings.len() == 1 && findings[0]["family"] == "feed" && findings[0]["count"] == 1000, "{findings:?}");
    let text = findings[0].to_string();
    assert!(text.contains("{acme}") && text.contains("{***}") && !text.contains("example.com"), "{text}");
}

#[test]
fn a_full_shard_is_explained_and_a_forecast_foresees_it() {
    let (desk, cluster, server) = (Desk::with_schema(SCHEMA), Cluster::start(3), Server::start());
    fill(&cluster, "page:", 3000);
    assert_eq!(count(&desk.audit(&[&cluster.url()]).complete(), "shard-imbalance"), 0);
    load(&cluster);
    let live = desk.audit(&[&cluster.url(), "--by", "shard"]).complete();
    assert_blames_the_feeds(&live);
    for row in list(&live["breakdown"]["rows"]) {
        let node = cluster.primaries.iter().find(|node| row["value"] == node.address()).unwrap();
        assert_eq!(row["keys"], node.query::<u64>(&["DBSIZE"]));
    }
    let inferred = desk.audit(&[&cluster.url(), "--by", "shard", "--no-schema"]).complete();
    assert_eq!(keys_of_rows(&inferred), keys_of_rows(&live));

    let dumps: Vec<_> = cluster.save().iter().map(|dump| dump.display().to_string()).collect();
    let saved = desk.audit(&[&dumps[0], &dumps[1], &dumps[2], "--by", "shard"]).complete();
    assert_eq!(keys_of_rows(&saved), keys_of_rows(&live));

    load(&server);
    assert_eq!(count(&desk.audit(&[&server.url()]).complete(), "shard-imbalance"), 0);
    let forecast = desk.audit(&[&server.url(), "--shards", "3"]).complete();
    assert_blames_the_feeds(&forecast);
    // The test's Cluster may put a slot at a border on the other side.
    assert!(keys_of_rows(&forecast).iter().zip(keys_of_rows(&live)).all(|(ours, real)| ours.abs_diff(real) <= 2));
}

#[test]
fn a_dump_is_a_baseline_and_rows_are_sorted_by_their_growth() {
    let (desk, server) = (Desk::with_schema(SCHEMA), Server::start());
    let write = |db: u32, keys: u32| {
        let script =
            format!("redis.call('SELECT', {db}) for id = 1, {keys} do redis.call('SET', 'page:' .. id, 'x') end");
        server.run(&["EVAL", &script, "0"]);
    };
    [(0, 100), (1, 10), (2, 1)].into_iter().for_each(|(db, keys)| write(db, keys));
    let dump = server.save().display().to_string();
    server.run(&["EVAL", "redis.call('SELECT', 2) redis.call('DEL', 'page:1')", "0"]);
    [(1, 40), (3, 5)].into_iter().for_each(|(db, keys)| write(db, keys));
    let rows = |by: &str| {
        let report = desk.audit(&[&server.url(), "--by", by, "--baseline", &dump, "--sort", "growth"]).complete();
        assert_eq!(report["baseline"]["growth"][0]["keys"], 34);
        Value::from_iter(list(&report["breakdown"]["rows"]).map(|row| json!([row["value"], row["growth"]["keys"]])))
    };
    assert_eq!(rows("db"), json!([["1", 30], ["3", 5], ["0", 0], ["2", -1]]));
    assert_eq!(rows("owner"), json!([["(none)", 34]]));
    assert_eq!(rows("shard")[0][1], Value::Null, "a dump and a node can't be matched");
    // An address with a database is compared with that database of the dump.
    let [first, second] = [0, 1].map(|db| format!("{}/{db}", server.url()));
    let growth = |sources: &[&str]| {
        let report = desk.audit(&[sources, &["--baseline", &dump]].concat()).complete();
        json!([report["baseline"]["totals"]["keys"], report["baseline"]["growth"][0]["keys"]])
    };
    assert_eq!([growth(&[&second]), growth(&[&first, &second])], [json!([10, 30]), json!([110, 30])]);
    desk.audit(&[&first, &Server::start().url(), "--baseline", &dump]).fails_in_one_line("different databases");
    desk.audit(&[&server.url(), "--sort", "growth"]).fails_in_one_line("--baseline");
}
