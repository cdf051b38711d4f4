//! `keyward watch ADDRESS -- COMMAND`, with a shell script for a test suite.

use keyward_testkit::{Cluster, Server};
use serde_json::{Value, json};

use crate::common::*;

const SCHEMA: &str = "version = 1
keys.page = { pattern = 'page:{id}', type = 'string', ttl = '10m', was = 'p_{id}' }
keys.cart = { pattern = 'cart:{id}', type = 'hash', ttl = '1d' }
keys.rank = { pattern = 'rank:{id}', type = 'zset', ttl = '1h' }
keys.user = { pattern = 'user:{id}', type = 'hash', ttl = 'none' }
keys.idle = { pattern = 'idle:{id}' }";

/// Watches a suite that sends these commands, parted by semicolons, and then runs `last`.
fn suite(server: &Server, commands: &str, last: &str) -> Run {
    let folder = folder_with(&[("keyward.toml", SCHEMA), ("commands", &(commands.replace(';', "\n") + "\n"))]);
    let cli = server.binary().path.to_str().unwrap().rsplit_once("-server").unwrap().0.to_owned() + "-cli";
    let script = format!("'{cli}' -c -p {} < commands; {last}", server.port());
    keyward_in(&folder, ["watch", &server.url(), "-f", "json", "--timeout", "2m", "--", "sh", "-c", &script])
}

fn findings(report: &Value) -> Value {
    let mut found: Vec<_> =
        list(&report["findings"]).map(|it| json!([it["rule"], it["family"], it["count"]])).collect();
    found.sort_by_key(Value::to_string);
    found.into()
}

#[test]
fn catches_every_planted_fault_though_the_suite_flushes() {
    let commands = "SET page:1 v;HSET cart:1 a 1;ZADD rank:1 1 a;RPUSH page:2 v;EXPIRE page:2 600;SET page:3 v EX 600000;\
        SET page:4 v PX 600;HSET user:1 a 1;EXPIRE user:1 60;SET junk v;SET p_1 v;\
        EXPIRE cart:2 60;HSET cart:2 a 1;DEL cart:2;FLUSHDB;FLUSHALL";
    let expected = json!([
        ["legacy-name", "page.was1", 1],
        ["missing-ttl", "cart", 2],
        ["missing-ttl", "page", 1],
        ["missing-ttl", "rank", 1],
        ["ttl-too-long", "page", 1],
        ["ttl-too-short", "page", 1],
        ["unexpected-ttl", "user", 1],
        ["unknown-key", null, 1],
        ["wrong-type", "page", 1],
    ]);
    for server in Server::every() {
        let report = suite(&server, commands, "true").expect(1).json();
        let found = findings(&report);
        assert_eq!((found, &report["untouched"]), (expected.clone(), &json!(["idle"])));
    }
}

#[test]
fn a_correct_suite_is_clean_whatever_way_it_sets_its_ttls() {
    let commands = "HSET cart:old b 2;SET page:1 v EX 600;SET page:1 v NX;SET page:1 v KEEPTTL;SET page:2 v;PEXPIRE page:2 50000;\
        SET page:3 v XX;MULTI;HSET cart:1 a 1;EXPIRE cart:1 86400;EXEC;HINCRBY cart:1 a 1;HDEL cart:9 a;HSET user:1 a 1;\
        ZADD rank:new 1 a;RENAME rank:new rank:1;EXPIRE rank:1 3600;ZADD rank:1 2 b;EXPIRE page:1 0;\
        EVAL \"redis.call('zadd', KEYS[1], 1, 'a') redis.call('expire', KEYS[1], 60)\" 1 rank:2;GET idle:1;FLUSHALL";
    for server in Server::every() {
        server.run(&["HSET", "cart:old", "a", "1"]);
        server.run(&["EXPIRE", "cart:old", "9999"]);
        let report = suite(&server, commands, "true").expect(0).json();
        assert_eq!((findings(&report), &report["untouched"]), (json!([]), &json!([])));
    }
}

#[test]
fn the_failure_of_the_command_comes_before_findings() {
    let server = Server::start();
    assert_eq!(count_of(&suite(&server, "SET page:1 v", "exit 7").expect(7).json(), "missing-ttl"), 1);
    suite(&server, "PING", "kill -9 $$").expect(137);
    keyward(["watch", &server.url(), "--", "no-such-program"]).assert_failed_with("can't run no-such-program");
    server.run(&["ACL", "SETUSER", "default", "-monitor"]);
    let run = suite(&server, "SET ran 1", "true");
    assert!(run.code == 2 && server.query::<u64>(&["EXISTS", "ran"]) == 0, "{}", run.stderr);
}

#[test]
fn every_shard_is_watched_before_the_suite_starts() {
    let cluster = Cluster::start(2);
    let commands: String = (0..20).map(|id| format!("HSET cart:{id} a 1;")).collect();
    assert_eq!(count_of(&suite(&cluster.primaries[0], &commands, "true").expect(1).json(), "missing-ttl"), 20);
}
