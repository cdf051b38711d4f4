//! Several instances in one report: read together, or joined from saved reports.

use std::fs;

use keyward_testkit::{Cluster, Server, Target};
use serde_json::{Value, json};

use crate::common::*;

const SCHEMA: &str = "version = 1\n[keys.cart]\npattern = 'cart:{id:int}'\nttl = '1h'\nowner = 'checkout'\n";

fn server_with(carts: u32) -> Server {
    let server = Server::start();
    server.load(|loader| (0..carts).for_each(|id| loader.send("SET", format!("cart:{id}"), &["v"])));
    server
}

/// Each entry's `name` field, with its `figure`.
fn pairs(entries: &Value, name: &str, figure: &str) -> Value {
    list(entries).map(|entry| json!([entry[name], entry[figure]])).collect()
}

#[test]
fn saved_reports_join_as_their_sources_do() {
    let (servers, folder) = ([server_with(3), server_with(5)], folder_with(&[("keyward.toml", SCHEMA)]));
    let [small, large] = [0, 1].map(|index| format!("{}.rdb", ["small", "large"][index]));
    for (server, name) in servers.iter().zip([&small, &large]) {
        fs::copy(server.save(), folder.path().join(name)).unwrap();
        keyward_in(&folder, ["audit", name, "-o", &name.replace("rdb", "json")]).expect(1);
    }
    let audit = |sources: &[&str]| keyward_in(&folder, [&["audit", "--by", "source", "-f", "json"], sources].concat());
    let joined = audit(&["small.json", "large.json"]).expect(1).json();
    assert_eq!(joined, audit(&[&small, &large]).json());
    assert_eq!(joined, audit(&["small.json", &large]).json());
    let expected = json!([[large, 5], [small, 3]]);
    assert_eq!(pairs(&joined["breakdown"]["rows"], "value", "keys"), expected);
    assert_eq!(pairs(&joined["families"][0]["instances"], "instance", "keys"), expected);
    assert_eq!(pairs(&joined["findings"], "instance", "count"), expected);
    assert_eq!(pairs(&audit(&["."]).json()["breakdown"]["rows"], "value", "keys")[0], json!(["./large.rdb", 5]));
    for format in ["text", "markdown", "csv", "junit", "html"] {
        let shown = keyward_in(&folder, ["audit", "small.json", "large.json", "-f", format]).expect(1).stdout;
        assert!(shown.contains(&small) && shown.contains(&large), "{shown}");
    }

    // The fleet's sum is the same, but one instance has more keys at fault than it had.
    fs::write(folder.path().join("base.json"), audit(&["eu=small.json", "us=large.json"]).stdout).unwrap();
    let swapped = audit(&["eu=large.json", "us=small.json", "--baseline", "base.json"]).expect(1).json();
    assert_eq!(
        list(&swapped["findings"]).map(|finding| &finding["trend"]["status"]).collect::<Vec<_>>(),
        ["grown", "known"]
    );

    audit(&["small.json", "small.json"]).assert_failed_with("counted twice");
    assert_eq!(audit(&["eu=small.json", "us=small.json"]).json()["instances"][1]["name"], "us");
    fs::write(folder.path().join("torn.json"), "{\"format\": 1, \"comp").unwrap();
    let with_torn = audit(&["small.json", "torn.json"]).expect(2).json();
    assert_eq!(pairs(&with_torn["instances"], "name", "complete"), json!([[small, true], ["torn.json", false]]));
}

#[test]
fn a_report_of_the_first_release_joins() {
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/report-format-1.json");
    let old: Value = serde_json::from_slice(&fs::read(saved).unwrap()).unwrap();
    let joined = keyward(["audit", saved, &server_with(4).url(), "--no-schema", "-f", "json"]).json();
    assert_eq!(number(&joined["totals"]["keys"]), number(&old["totals"]["keys"]) + 4);
    assert_eq!(list(&joined["instances"]).count(), 2);
}

#[test]
fn every_env_is_read_and_a_dead_one_costs_only_its_own_figures() {
    let (alive, mut dead) = (server_with(3), server_with(5));
    let envs = format!("[envs.eu]\nurl = '{}'\n[envs.us]\nurl = '{}'\n[envs.local]\n", alive.url(), dead.url());
    let folder = folder_with(&[("keyward.toml", &format!("{SCHEMA}{envs}"))]);
    let audit = || keyward_in(&folder, ["audit", "--all-envs", "--timeout", "1s", "-f", "json"]);
    assert_eq!(audit().expect(1).json()["totals"]["keys"], 8);
    dead.kill();
    let report = audit().expect(2).json();
    assert_eq!([&report["complete"], &report["totals"]["keys"]], [&json!(false), &json!(3)]);
    let lost = list(&report["instances"]).find(|instance| instance["complete"] == false).unwrap();
    assert_eq!([&lost["name"], &lost["env"], &lost["totals"]], [&json!(dead.url()), &json!("us"), &Value::Null]);
    drop(alive);
    audit().assert_failed_with("no instance could be read");
}

#[test]
fn envs_that_share_a_server_count_it_once() {
    let server = server_with(3);
    let envs = format!("[envs.a]\nurl = '{0}'\nprefix = 'a:'\n[envs.b]\nurl = '{0}'\nprefix = 'b:'\n", server.url());
    let folder = folder_with(&[("keyward.toml", &format!("{SCHEMA}{envs}"))]);
    let report = keyward_in(&folder, ["audit", "--all-envs", "-f", "json"]).json();
    assert_eq!([&report["totals"]["keys"], &report["env"]], [&json!(3), &Value::Null]);
}

#[test]
fn a_cluster_is_one_instance() {
    let (cluster, server) = (Cluster::start(2), server_with(1));
    ["a", "b"].iter().for_each(|name| cluster.run(&["SET", name, "v"]));
    let report =
        keyward(["audit", &cluster.url(), &server.url(), "--no-schema", "--by", "source", "-f", "json"]).json();
    assert_eq!(pairs(&report["breakdown"]["rows"], "value", "keys"), json!([[cluster.url(), 2], [server.url(), 1]]));
}

#[test]
fn a_history_shows_trends_survives_a_torn_file_and_thins_only_its_own_files() {
    const DAY_MS: u64 = 86_400_000;
    let (server, folder) = (server_with(10), folder_with(&[("keyward.toml", SCHEMA), ("h/torn.json", "{\"form")]));
    server.run(&["CONFIG", "SET", "maxmemory", "100mb"]);
    server.run(&["SET", "gone", "v"]);
    let mut old = keyward_in(&folder, ["audit", &server.url(), "-f", "json"]).json();
    let now_ms = number(&old["now_ms"]);
    // Thirty audits within one hour, over a week ago, when no memory was in use.
    let week_ago = (now_ms - 8 * DAY_MS) / 3_600_000 * 3_600_000;
    old["sources"][0]["nodes"][0]["used_memory"] = 0.into();
    for second in 0..30 {
        old["now_ms"] = (week_ago + second * 1000).into();
        fs::write(folder.path().join("old.json"), old.to_string()).unwrap();
        keyward_in(&folder, ["audit", "old.json", "--history", "h"]).expect(1);
    }
    fs::copy(folder.path().join("old.json"), folder.path().join("h/mine.json")).unwrap();
    server.run(&["RENAME", "gone", "fresh:1"]);
    server.run(&["SET", "cart:99", "v"]);
    let report = keyward_in(&folder, ["audit", &server.url(), "--history", "h", "-f", "json"]).expect(1).json();
    let history = &report["history"];
    assert_eq!(pairs(&history["owners"], "name", "keys_growth")[0], json!(["checkout", 1]));
    assert_eq!([&history["vanished"][0]["pattern"], &history["new"][0]["keys"]], [&json!("gone"), &json!(1)]);
    assert!(number(&history["instances"][0]["full_at_ms"]) > now_ms + 100 * DAY_MS);
    assert!(history["notes"][0].as_str().unwrap().contains("torn.json"));
    assert_eq!(fs::read_dir(folder.path().join("h")).unwrap().count(), 24 + 2);
    let text = keyward_in(&folder, ["audit", &server.url(), "--history", "h"]).stdout;
    assert!(text.contains("Vanished: gone") && text.contains("of 100 MiB"), "{text}");
    keyward_in(&folder, ["audit", "old.json", "--history", "old.json"]).assert_failed_with("can't keep a history");
}

#[test]
fn saved_reports_of_one_server_are_not_added_up() {
    let (server, folder) = (server_with(3), folder_with(&[]));
    let (url, audit) =
        (server.url(), |words: &[&str]| keyward_in(&folder, [&["audit", "--fail-on=never"], words].concat()));
    let [named, db0, db1] = [format!("b={url}"), format!("{url}/0"), format!("{url}/1")];
    for (source, file) in [(&named, "b.json"), (&url, "u.json"), (&db0, "0.json"), (&db1, "1.json")] {
        audit(&[source, "-o", file]).expect(0);
    }
    let mut old = audit(&["u.json", "-f", "json"]).json();
    old["sources"][0].as_object_mut().unwrap().remove("holdings").unwrap();
    fs::write(folder.path().join("old.json"), old.to_string()).unwrap();
    for pair in [["b.json", "u.json"], ["x=b.json", "y=u.json"], ["b.json", &url], ["b.json", "old.json"]] {
        audit(&pair).assert_failed_with("hold the same keys");
    }
    assert_eq!(audit(&["0.json", "1.json", "-f", "json"]).json()["totals"]["keys"], 3);
    assert_eq!(audit(&["eu=old.json", "us=old.json", "-f", "json"]).json()["totals"]["keys"], 6);
}

#[test]
fn a_limit_on_only_some_instances_and_a_dead_one_are_told() {
    let (limited, mut other, folder) = (server_with(1), server_with(1), folder_with(&[]));
    limited.run(&["CONFIG", "SET", "maxmemory", "100mb"]);
    let words = ["audit", &limited.url(), &other.url(), "--timeout", "1s"];
    let text = keyward_in(&folder, words).stdout;
    assert!(text.contains("with no maxmemory on some servers"), "{text}");
    other.kill();
    let told = keyward_in(&folder, [&words[..], &["-o", "fleet.json"]].concat()).expect(2).stderr;
    assert!(told.contains(words[2]) && !told.contains(words[1]), "{told}");
}

#[test]
fn advice_for_another_source_is_refused() {
    let (server, folder) = (server_with(3), folder_with(&[]));
    fs::copy(server.save(), folder.path().join("eu.rdb")).unwrap();
    keyward_in(&folder, ["advise", "eu.rdb", "-f", "json", "-o", "advice.json"]).expect(0);
    let page = |source: &str| keyward_in(&folder, ["audit", source, "--advice", "advice.json", "-o", "page.html"]);
    page(&server.url()).assert_failed_with(&format!("is for eu.rdb, and this audit is of {}", server.url()));
    assert!(!folder.path().join("page.html").exists());
    page("./eu.rdb").expect(0);
}
