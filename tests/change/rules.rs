//! What each command decides for a key, and what undo makes of later writes.

use super::*;

#[test]
fn undo_overwrites_nothing_and_tells_what_has_expired() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    ["kept", "rewritten"].iter().for_each(|name| server.run(&["SET", name, "old"]));
    // The deadline has to outlast the purge, however slow the machine is.
    let journal = (0..).find_map(|attempt: u32| {
        let (journal, life) = (attempt.to_string(), (500 << attempt).to_string());
        ["brief", "clock"].iter().for_each(|name| server.run(&["SET", name, "1", "PX", &life]));
        (desk.apply(&["purge", "--match", "brief"], &journal).changed() == 1).then_some(journal)
    });
    wait_until("the deadline has passed", || !server.query::<bool>(&["EXISTS", "clock"]));
    assert_eq!(desk.undo(&journal.unwrap()).expect(0).left("expired"), 1);

    desk.apply(&["purge", "--match", "*"], "j").expect(0);
    server.run(&["SET", "rewritten", "new"]);
    let run = desk.undo("j").expect(1);
    assert_eq!((run.changed(), run.left("written-since")), (1, 1));
    assert_eq!(server.query::<String>(&["GET", "rewritten"]), "new");
    server.run(&["FLUSHALL"]);
    desk.undo("j").expect(0);
    assert_eq!(server.query::<Vec<String>>(&["KEYS", "*"]), ["rewritten"]);
    assert_eq!(desk.apply(&["undo", "--again"], "j").expect(0).changed(), 1);
}

#[test]
fn undo_brings_back_what_our_ttl_may_have_removed_only_when_asked() {
    let server = Server::start();
    let desk = Desk::new(server.url(), &format!("{SCHEMA}keys.brief = {{pattern = 'brief', ttl = '2s'}}"));
    ["brief", "item:deleted", "item:rewritten", "fixed:1"].iter().for_each(|name| server.run(&["SET", name, "old"]));
    server.run(&["EXPIRE", "fixed:1", "5000"]);
    assert_eq!(desk.apply(&["fix-ttl"], "j").expect(0).changed(), 4);
    server.run(&["DEL", "item:deleted"]);
    server.run(&["SET", "item:rewritten", "new", "EX", "900"]);
    server.run(&["SET", "fixed:1", "new"]);
    wait_until("our TTL has removed the key", || !server.query::<bool>(&["EXISTS", "brief"]));
    let run = desk.undo("j").expect(1);
    assert_eq!(["gone", "written-since", "may-be-deleted"].map(|reason| run.left(reason)), [1, 2, 1]);
    assert!(!server.query::<bool>(&["EXISTS", "brief"]));
    assert!(desk.run(&["undo", "--journal", "j"]).expect(1).stdout.contains("--revive"));
    assert_eq!(desk.apply(&["undo", "--revive"], "j").expect(1).changed(), 1);
    assert_eq!(["brief", "fixed:1"].map(|name| server.query::<i64>(&["TTL", name])), [-1, -1]);
}

#[test]
fn fix_ttl_invents_nothing_and_makes_no_storm() {
    let server = Server::start();
    let schema = "version = 1\nkeys.a = {pattern = 'a:{id}', ttl = '1h', type = 'string'}\nkeys.b = {pattern = 'b', ttl = 'required'}";
    let desk = Desk::new(server.url(), schema);
    server.load(|loader| (0..3000).for_each(|id| loader.send("SET", format!("a:{id}"), &["1"])));
    ["a:list", "b"].iter().for_each(|name| server.run(&["RPUSH", name, "1"]));
    let run = desk.apply(&["fix-ttl"], "j").expect(1);
    assert_eq!((run.changed(), run.left("wrong-type"), run.left("no-duration")), (3000, 1, 1));
    let report = desk.run(&["audit", "-f", "json"]).json();
    assert_eq!(["missing-ttl", "expiry-storm", "ttl-too-long"].map(|rule| common::count_of(&report, rule)), [2, 0, 0]);
}

#[test]
fn targets_that_match_the_source_pattern() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    server.load(|loader| (0..5000).for_each(|id| loader.send("SET", format!("u:{id}"), &["1"])));
    let grow = ["rename", "--from", "u:{id:any}", "--to", "u:v2:{id}"];
    assert_eq!(desk.apply(&grow, "first").expect(0).changed(), 5000);
    assert_eq!(desk.apply(&grow, "second").expect(0).left("already-renamed"), 5000);
    server.run(&["SET", "u:v2:v2:7", "2"]);
    let run = desk.apply(&["rename", "--from", "u:v2:{id:any}", "--to", "u:{id}"], "back").expect(1);
    assert_eq!((run.changed(), run.left("shared-target")), (5000, 1));
}

#[test]
fn the_selection_is_checked_again_at_the_change() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    server.load(|loader| (0..1200).for_each(|id| loader.send("SET", format!("item:{id}"), &["1"])));
    let mut child = desk.start_slowly(&["purge", "--rule", "missing-ttl"], "j");
    let mend = "local n = 0 for _, key in ipairs(redis.call('KEYS', '*')) do n = n + redis.call('EXPIRE', key, 999) end return n";
    let mended: u64 = server.query(&["EVAL", mend, "0"]);
    assert!(child.wait().unwrap().success());
    assert_eq!(server.query::<u64>(&["DBSIZE"]), mended);
}

#[test]
fn a_hash_whose_fields_have_all_expired_does_not_stop_an_undo() {
    let binaries = keyward_testkit::Binary::all().iter().filter(|it| it.has_redis(7, 4) || it.has_valkey(9, 0));
    let binaries = Vec::from_iter(binaries);
    assert!(!binaries.is_empty(), "fields with TTLs take Redis 7.4 or Valkey 9");
    for server in binaries.into_iter().map(|binary| Server::builder().binary(binary).start()) {
        let desk = Desk::new(server.url(), SCHEMA);
        // The field has to outlast the purge, however slow the machine is.
        let journal = (0..8).find_map(|attempt: u32| {
            let (journal, life) = (attempt.to_string(), (500 << attempt).to_string());
            server.run(&["SET", "item:plain", "1"]);
            server.run(&["HSET", "item:hash", "a", "1"]);
            server.run(&["HPEXPIRE", "item:hash", &life, "FIELDS", "1", "a"]);
            server.run(&["SET", "clock", "1", "PX", &life]);
            (desk.apply(COMMANDS[0], &journal).changed() == 2).then_some(journal)
        });
        wait_until("the field has expired", || !server.query::<bool>(&["EXISTS", "clock"]));
        assert!(desk.undo(&journal.unwrap()).code < 2 && server.query::<bool>(&["EXISTS", "item:plain"]));
    }
}
