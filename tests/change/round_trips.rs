//! Each command and its undo, on every server and topology.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use keyward_testkit::{Binary, Shop, slot};

use super::*;

fn there_and_back(target: &impl Target, url: String) {
    let desk = Desk::new(url, SCHEMA);
    let digests = || servers(target).iter().map(|server| server.query(&["DEBUG", "DIGEST"])).collect::<Vec<String>>();
    fill(target, 56);
    let before = (keys(target), digests());
    for (command, count) in COMMANDS.into_iter().zip([168, 56, 56 + 37]) {
        assert_eq!(desk.run(&[command, &["-f", "json"]].concat()).expect(0).changed(), count);
        assert_same(&keys(target), &before.0);
        assert_eq!(desk.apply(command, command[0]).expect(0).changed(), count);
        assert_done(command, &before.0, &keys(target));
        assert_eq!(desk.run(&["undo", "--journal", command[0], "-f", "json"]).expect(0).changed(), count);
        assert_eq!(desk.undo(command[0]).expect(0).changed(), count);
        assert_same(&keys(target), &before.0);
        assert_eq!(digests(), before.1);
    }
    flush(target);

    // A taken target, and two sources for one.
    let names = ["a:1", "b:1", "a:2", "x:3:p", "x:3:q"];
    target.load(|loader| names.iter().for_each(|name| loader.send("SET", name, &[name])));
    let run = desk.apply(&["rename", "--from", "a:{id}", "--to", "b:{id}"], "taken").expect(1);
    assert_eq!((run.changed(), run.left("target-exists")), (1, 1));
    assert!(run.stdout.contains("\"a:1\"") && run.stdout.contains("\"b:1\""));
    let after = keys(target);
    assert!(
        after.keys().eq([&b"a:1"[..], b"b:1", b"b:2", b"x:3:p", b"x:3:q"]) && after[&b"a:1"[..]] != after[&b"b:1"[..]]
    );
    let run = desk.apply(&["rename", "--from", "x:{id}:{more}", "--to", "y:{id}"], "shared").expect(1);
    assert_eq!(run.left("shared-target"), 2);
    assert_same(&keys(target), &after);
    flush(target);
    no_write_is_lost(target, &desk);
}

/// Every acknowledged increment must be under one of the two names, or come back from the journal.
fn no_write_is_lost(target: &impl Target, desk: &Desk) {
    let shards = target.shards();
    let shard_of = |name: &str| shards.iter().position(|(slots, _)| slots.contains(&slot(name).into())).unwrap();
    let total = || -> u64 {
        let count = |server: &Server, name: &str| server.query::<u64>(&["HGET", name, "n"]);
        let sums = shards
            .iter()
            .map(|(_, it)| it.query::<Vec<String>>(&["KEYS", "*"]).iter().map(|name| count(it, name)).sum::<u64>());
        sums.sum()
    };
    for command in &COMMANDS[..2] {
        target.load(|loader| (0..150).for_each(|id| loader.send("HSET", format!("old:{id}"), &["n", "0"])));
        let (written, is_over, journal) = (AtomicU64::new(0), AtomicBool::new(false), format!("{}-busy", command[0]));
        let mut connections: Vec<_> = shards.iter().map(|(_, server)| server.connection()).collect();
        let names: Vec<_> = (0..150).map(|id| format!("old:{id}")).map(|name| (shard_of(&name), name)).collect();
        let run = std::thread::scope(|scope| {
            scope.spawn(|| {
                for (shard, name) in names.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    redis::cmd("HINCRBY").arg(name).arg("n").arg(1).exec(&mut connections[*shard]).unwrap();
                    written.fetch_add(1, Ordering::Relaxed);
                }
            });
            wait_until("the writer is at work", || written.load(Ordering::Relaxed) > 150);
            let run = desk.apply(command, &journal);
            is_over.store(true, Ordering::Relaxed);
            run
        });
        assert!(run.code < 2, "{}", run.stderr);
        let mut found = total();
        if command[0] == "purge" {
            flush(target);
            assert_eq!(desk.undo(&journal).expect(0).changed(), run.changed());
            found += total();
        }
        assert_eq!(found, written.into_inner());
        flush(target);
    }
}

#[test]
fn standalone() {
    Server::every().for_each(|server| there_and_back(&server, server.url()));
}

/// These take seconds to start, so they start together.
fn for_every_binary(test: impl Fn(&Binary) + Sync) {
    std::thread::scope(|scope| {
        for binary in Binary::all() {
            std::thread::Builder::new().name(binary.to_string()).spawn_scoped(scope, || test(binary)).unwrap();
        }
    });
}

#[test]
fn cluster() {
    for_every_binary(|binary| {
        let cluster = Server::builder().binary(binary).start_cluster(3, 0);
        there_and_back(&cluster, cluster.url());
    });
}

#[test]
fn sentinel() {
    for_every_binary(|binary| {
        let sentinel = Server::builder().binary(binary).start_sentinel(0);
        there_and_back(&sentinel, sentinel.url());
    });
}

#[test]
fn into_db_0_and_back() {
    let server = Server::start();
    fill(&server, 24);
    let before = keys(&server);
    server.run(&["SWAPDB", "0", "3"]);
    let desk = Desk::new(server.url() + "/3", SCHEMA);
    assert_eq!(desk.apply(&["rename", "--to-db", "0"], "j").expect(0).changed(), 72);
    assert_done(&["rename"], &before, &keys(&server));
    desk.undo("j").expect(0);
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
    server.run(&["SWAPDB", "0", "3"]);
    assert_same(&keys(&server), &before);
}

#[test]
fn the_commands_that_an_audit_suggests_mend_the_shop() {
    let server = Server::start();
    Shop::new(30_000).load(&server);
    let desk = Desk::new(server.url(), Shop::SCHEMA);
    let suggested = || {
        let text = desk.run(&["audit", "--all"]).stdout;
        let lines = text.lines().filter_map(|line| line.trim().strip_prefix("$ keyward ").map(str::to_owned));
        Vec::from_iter(lines.filter(|line| line.starts_with("rename") || line.starts_with("fix-ttl")))
    };
    let lines = suggested();
    assert!(lines.len() >= 4, "{lines:?}");
    for line in lines {
        common::run(common::command(line.split(' ').chain(["--apply"])).current_dir(desk.dir.path())).expect(0);
    }
    assert_eq!(suggested(), NO_WORDS);
}

/// The fixture is a purge of `a` (a string) and `b` (a hash with a deadline), made on Redis 6.2.
#[test]
fn a_journal_of_format_1_still_opens() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    std::fs::write(desk.path("j"), include_bytes!("fixtures/format-1.journal")).unwrap();
    assert_eq!(desk.apply(&["undo", "--elsewhere"], "j").expect(0).changed(), 2);
    assert_eq!((server.query::<u8>(&["GET", "a"]), server.query::<u8>(&["HGET", "b", "field"])), (1, 2));
    assert_eq!(keys(&server)[&b"b"[..]].1, FAR_MS);
}
