//! Kvrocks, which speaks Redis's protocol and differs in much else.

use std::collections::BTreeMap;

use keyward_testkit::Kvrocks;
use redis::FromRedisValue;

use crate::*;

const SAVED: [&str; 5] =
    ["SET a:string x EX 9000", "HSET a:hash f v", "RPUSH a:list 1 2", "SADD a:set m", "ZADD a:zset 1.5 m"];
const UNSAVED: [&str; 5] = [
    "SETBIT a:bitmap 99 1",
    "PFADD a:hyperloglog m",
    "SIADD a:sortedint 1",
    "JSON.SET a:ReJSON-RL $ {}",
    "XADD a:stream * f v",
];

fn ask<T: FromRedisValue>(server: &Kvrocks, line: &str) -> T {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    redis::cmd(name).arg(Vec::from_iter(arguments.split_whitespace())).query(&mut server.connection()).unwrap()
}

/// It holds one key of each type, named after it, and so many strings.
fn filled(strings: u32) -> Kvrocks {
    let server = Kvrocks::start();
    SAVED.iter().chain(&UNSAVED).for_each(|line| ask(&server, line));
    ask::<()>(&server, &(0..strings).fold("MSET".into(), |line: String, id| line + &format!(" b:{id} x")));
    server
}

#[test]
fn every_key_is_counted_once_under_the_servers_own_type_name() {
    let (server, desk) =
        (filled(6000), Desk::with_schema("[keys.a]\npattern = 'a:bitmap'\ntype = 'bitmap'\nttl = 'any'"));
    // Its own count is made on request, and then goes out of date.
    ask::<()>(&server, "DBSIZE SCAN");
    wait_until("it has counted", || ask::<u64>(&server, "DBSIZE") > 0);
    ask::<()>(&server, &(0..3000).fold("DEL".into(), |line: String, id| line + &format!(" b:{id}")));

    let report = desk.audit(&[&server.url()]).complete();
    assert_eq!((number(&report["totals"]["keys"]), count(&report, "wrong-type")), (3010, 0));
    assert!(report["sources"][0]["server"].as_str().unwrap().starts_with("Kvrocks"));
    let listed = desk.run(&["keys", &server.url(), "--match", "a:*", "-f", "jsonl"]).ok();
    assert_eq!(listed.lines().count(), 10);
    for row in listed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert_eq!(row["key"], format!("a:{}", row["type"].as_str().unwrap()));
    }
    desk.audit(&[&format!("{}/3", server.url())]).fails_in_one_line("no database 3");
    desk.write("keyward.toml", &desk.run(&["infer", &server.url(), "--no-schema"]).ok());
    assert_eq!(count(&desk.audit(&[&server.url()]).complete(), "wrong-type"), 0);
}

#[test]
fn a_purge_is_undone_and_leaves_what_could_not_come_back() {
    let (server, desk) = (filled(500), Desk::with_schema(""));
    let state = || -> BTreeMap<String, (Vec<u8>, i64)> {
        let names = ask::<Vec<String>>(&server, "KEYS *").into_iter();
        let saved = names.filter(|name| !UNSAVED.iter().any(|line| line.contains(&format!(" {name} "))));
        let facts = |name: &str| (ask(&server, &format!("DUMP {name}")), ask(&server, &format!("PEXPIRETIME {name}")));
        saved.map(|name| (name.clone(), facts(&name))).collect()
    };
    let (before, url) = (state(), server.url());
    let purge = ["purge", &url, "--match", "[ab]:*", "--apply", "--journal"];
    let run = desk.run(&[&purge[..], &["first"]].concat()).expect(1);
    assert!(run.stdout.contains("--no-undo"), "{}", run.stdout);
    assert_eq!(ask::<Vec<String>>(&server, "KEYS *").len(), UNSAVED.len());

    let other = Kvrocks::start();
    desk.run(&["undo", "--journal", "first", &other.url(), "--apply"]).assert_failed_with("--same-server");
    ask::<()>(&server, "SET b:0 newer");
    desk.run(&["undo", "--journal", "first", &url, "--apply"]).expect(1);
    assert_eq!(ask::<String>(&server, "GETSET b:0 x"), "newer");
    assert_eq!(state(), before);

    desk.run(&[&purge[..], &["second", "--no-undo"]].concat()).expect(0);
    assert_eq!(ask::<Vec<String>>(&server, "KEYS *"), [""; 0]);
}
