//! `restore`, and its undo.

use keyward_testkit::{Binary, Cluster};

use super::crashes::{finish, kill_at};
use super::faults::leave_room;
use super::relay::relay;
use super::*;

const RESTORE: &[&str] = &["restore", "backup.rdb"];
const OVERWRITE: &[&str] = &["restore", "backup.rdb", "--overwrite"];

/// A desk for `url`, with a backup of `source`.
fn desk_with_backup(source: &Server, url: String, schema: &str) -> Desk {
    let desk = Desk::new(url, schema);
    std::fs::copy(source.save(), desk.path("backup.rdb")).unwrap();
    desk
}

fn run_all(server: &Server, commands: &[&str]) {
    commands.iter().for_each(|command| server.run(&Vec::from_iter(command.split(' '))));
}

/// One key of each type that is too large for one RESTORE, and for one DUMP.
fn fill_large(server: &Server) {
    let mut random = fastrand::Rng::with_seed(1);
    server.load(|loader| {
        for id in 0..45 {
            let noise = Vec::from_iter((0..100_000 / 8).flat_map(|_| random.u64(..).to_le_bytes()));
            let (id, noise) = ((id + 1).to_string().into_bytes(), &noise);
            loader.send("APPEND", "item:string", &[noise]);
            loader.send("RPUSH", "item:list", &[noise]);
            loader.send("SADD", "item:set", &[noise]);
            loader.send("HSET", "item:hash", &[&id, noise]);
            loader.send("ZADD", "item:zset", &[&id, noise]);
            loader.send("XADD", "item:stream", &[&id, &id, noise]);
        }
    });
    run_all(server, &["ZADD item:zset -0 zero inf last", "PEXPIREAT item:hash 4000000000000"]);
    give_groups(server, "item:stream");
}

/// For a stream with the entries 1 to 5. Some of its pending entries are then trimmed or deleted.
fn give_groups(server: &Server, key: &str) {
    let commands = [
        "XGROUP CREATE KEY g 0",
        "XREADGROUP GROUP g ann COUNT 3 STREAMS KEY >",
        "XREADGROUP GROUP g bob COUNT 2 STREAMS KEY >",
        "XREADGROUP GROUP g ann COUNT 1 STREAMS KEY 0",
        "XGROUP CREATECONSUMER KEY g idle",
        "XTRIM KEY MINID 2",
        "XDEL KEY 3 5",
    ];
    commands.iter().for_each(|command| run_all(server, &[&command.replace("KEY", key)]));
}

/// The id, consumer and deliveries of each pending entry, and how many consumers there are.
fn pending(server: &Server, key: &str) -> (Vec<(String, String, u64)>, usize) {
    let entries: Vec<(String, String, u64, u64)> = server.query(&["XPENDING", key, "g", "-", "+", "100"]);
    let consumers: Vec<redis::Value> = server.query(&["XINFO", "CONSUMERS", key, "g"]);
    (entries.into_iter().map(|(id, consumer, _, count)| (id, consumer, count)).collect(), consumers.len())
}

#[test]
fn values_are_exact_on_every_server_with_restore_and_without() {
    let source = Server::builder().binary(Binary::newest()).start();
    fill(&source, 24);
    source.load(|loader| (1..=5).for_each(|id| loader.send("XADD", "item:stream", &[&id.to_string(), "f", "v"])));
    give_groups(&source, "item:stream");
    run_all(&source, &["XGROUP CREATE item:empty g $ MKSTREAM"]);
    let all = keys(&source);
    for server in Server::every() {
        let has_field_ttls = server.binary().has_redis(7, 4) || server.binary().has_valkey(9, 0);
        let expected = Keys::from_iter(all.clone().into_iter().filter(|(_, key)| has_field_ttls || key.2 == -1));
        let lacking = (all.len() - expected.len()) as u64;
        let desk = desk_with_backup(&source, server.url(), SCHEMA);
        for right in ["+restore", "-restore"] {
            server.run(&["ACL", "SETUSER", "default", right]);
            let plan = desk.run(&[RESTORE, &["-f", "json"]].concat());
            assert_same(&keys(&server), &Keys::new());
            for run in [plan, desk.apply(RESTORE, &right[..1].replace('-', "no"))] {
                let run = run.expect(i32::from(lacking > 0));
                assert_eq!((run.changed(), run.left("cannot-hold")), (expected.len() as u64, lacking));
            }
            assert_same(&keys(&server), &expected);
            assert_eq!(pending(&server, "item:stream"), pending(&source, "item:stream"));
            desk.undo(&right[..1].replace('-', "no")).expect(0);
            assert_same(&keys(&server), &Keys::new());
        }
    }
}

#[test]
fn only_what_is_selected_alive_unguarded_and_missing_comes_back() {
    let schema = "version = 1
        keys.cart.pattern = 'cart:{tenant}:{id}'
        keys.lock = { pattern = 'lock:{tenant}', role = 'lock' }";
    let server = Server::start();
    run_all(&server, &["MSET cart:de:1 a cart:de:2 b cart:fr:1 c lock:de d", "DEBUG SET-ACTIVE-EXPIRE 0"]);
    run_all(&server, &["SET cart:de:3 soon PX 1500"]);
    let desk = desk_with_backup(&server, server.url(), schema);
    wait_until("the key has expired", || server.query::<i64>(&["PTTL", "cart:de:3"]) == -2);
    run_all(&server, &["FLUSHALL", "SET cart:de:2 newer"]);
    let run = desk.apply(&[RESTORE, &["--where", "tenant=de"]].concat(), "j").expect(1);
    let left = ["expired", "target-exists", "guarded-role"].map(|reason| run.left(reason));
    assert_eq!((run.changed(), left), (1, [1, 1, 1]));
    let beside = ["--from", "cart:de:{id}", "--to", "was:{id}"];
    assert_eq!(desk.apply(&[RESTORE, &beside].concat(), "beside").expect(0).changed(), 2);
    let values: Vec<String> = server.query(&["MGET", "cart:de:1", "cart:de:2", "was:1", "was:2"]);
    assert_eq!((values.join(" "), keys(&server).len()), ("a newer a b".into(), 4));
    let clashing = ["--from", "cart:{tenant}:{id}", "--to", "one:{id}", "-f", "json"];
    assert_eq!(desk.run(&[RESTORE, &clashing].concat()).expect(1).left("shared-target"), 2);
}

#[test]
fn undo_brings_back_what_was_overwritten_and_keeps_later_writes() {
    let server = Server::start();
    fill(&server, 16);
    run_all(&server, &["MSET item:1 old item:2 old item:3 old", "HSET item:4 f old"]);
    let (desk, saved) = (desk_with_backup(&server, server.url(), SCHEMA), keys(&server));
    run_all(&server, &["SET item:1 live EX 9999", "DEL item:2 item:3", "RPUSH item:2 live", "HSET item:4 g live"]);
    let live = keys(&server);
    let run = desk.apply(OVERWRITE, "j").expect(0);
    assert_eq!((run.changed(), run.left("already-restored")), (4, 48));
    assert_same(&keys(&server), &saved);
    assert_eq!(desk.undo("j").expect(0).changed(), 4);
    assert_same(&keys(&server), &live);

    desk.apply(OVERWRITE, "again").expect(0);
    run_all(&server, &["DEL item:1", "EXPIRE item:2 9999", "APPEND item:3 x", "HSET item:4 f new"]);
    let written = keys(&server);
    let undo = desk.undo("again").expect(1);
    assert_eq!((undo.left("written-since"), undo.left("may-be-deleted")), (3, 1));
    assert_same(&keys(&server), &written);
}

#[test]
fn large_values_go_and_come_in_pieces() {
    let (source, server) = (Server::start(), Server::start());
    fill_large(&source);
    let (desk, saved) = (desk_with_backup(&source, server.url(), SCHEMA), keys(&source));
    assert_eq!(desk.apply(RESTORE, "j").expect(0).changed(), 6);
    assert_same(&keys(&server), &saved);
    assert_eq!(pending(&server, "item:stream"), pending(&source, "item:stream"));

    run_all(&server, &["HSET item:hash 7 live", "LSET item:list 30 live", "XACK item:stream g 2"]);
    let live = keys(&server);
    let run = desk.apply(OVERWRITE, "over").expect(1);
    assert_eq!((run.changed(), run.left("already-restored"), run.left("too-large")), (2, 3, 1));
    assert_same(&keys(&server), &saved);
    desk.undo("over").expect(0);
    assert_same(&keys(&server), &live);
    let undo = desk.undo("j").expect(1);
    assert_eq!((undo.changed(), undo.left("written-since"), keys(&server).len()), (3, 3, 3));
    let dumps = server.info("cmdstat_dump").unwrap();
    assert!(dumps.split(['=', ',']).nth(1).unwrap().parse::<u32>().unwrap() <= 3, "only rehearsals dump: {dumps}");
}

#[test]
fn a_cluster_takes_the_keys_and_names_the_databases_that_it_lacks() {
    let (source, cluster) = (Server::start(), Cluster::start(2));
    fill(&source, 16);
    let saved = keys(&source);
    run_all(&source, &["SET item:other 1", "MOVE item:other 3"]);
    let desk = desk_with_backup(&source, cluster.url(), SCHEMA);
    cluster.run(&["RPUSH", "item:a0", "live"]);
    let live = keys(&cluster);
    assert_eq!(desk.apply(OVERWRITE, "j").expect(1).left("no-database"), 1);
    assert_same(&keys(&cluster), &saved);
    desk.undo("j").expect(0);
    assert_same(&keys(&cluster), &live);
    assert_eq!(desk.apply(&[RESTORE, &["--name", "item:other", "--to-db", "0"]].concat(), "db").expect(0).changed(), 1);
    let elsewhere = Desk { url: format!("{}/5", source.url()), ..desk };
    elsewhere.run(RESTORE).assert_failed_with("--to-db 5");
}

/// A relay makes the second shard answer as Redis 6.2 does, whichever releases are installed.
#[test]
fn each_shard_gets_the_stream_commands_of_its_own_release() {
    let (source, cluster) = (Server::start(), Cluster::start(2));
    let names = Vec::from_iter((0..20).map(|id| format!("item:{id}")));
    for name in &names {
        (1..=5).for_each(|id| source.run(&["XADD", name, &id.to_string(), "f", "v"]));
        give_groups(&source, name);
    }
    cluster.nodes().for_each(|node| node.run(&["ACL", "SETUSER", "default", "-restore"]));
    let old = relay(&cluster.primaries[1], |words| match &words[0][..] {
        b"PEXPIRETIME" => Some("ERR unknown command"),
        _ => words.iter().any(|word| word.starts_with(b"ENTRIES")).then_some("ERR syntax error"),
    });
    let mut desk = desk_with_backup(&source, cluster.url(), SCHEMA);
    desk.options.push(format!("--address-map={}={}", cluster.primaries[1].address(), &old["redis://".len()..]));
    assert_eq!(desk.apply(RESTORE, "j").expect(0).changed(), 20);
    let added = |server: &Server, name: &str| {
        server.query::<BTreeMap<String, redis::Value>>(&["XINFO", "STREAM", name]).remove("entries-added")
    };
    for name in &names {
        let shard = cluster.owner(name);
        assert_eq!(pending(shard, name), pending(&source, name));
        assert!(shard.port() == cluster.primaries[1].port() || added(shard, name) == added(&source, name));
    }
}

#[test]
fn a_backup_of_one_shard_says_how_few_slots_it_covers() {
    let cluster = Cluster::start(2);
    cluster.run(&["SET", "item:1", "x"]);
    let desk = desk_with_backup(cluster.owner("item:1"), cluster.url(), SCHEMA);
    cluster.run(&["DEL", "item:1"]);
    let names_slots = Binary::newest().has_redis(7, 4) || Binary::newest().has_valkey(8, 0);
    for run in [desk.run(RESTORE), desk.run(&[RESTORE, &["--apply", "--journal", "j"]].concat())] {
        let shown = Vec::from_iter(run.expect(0).stdout.split_whitespace()).join(" ");
        assert_eq!(shown.contains("keys in 1 of the 16,384 slots"), names_slots, "{shown}");
    }
}

#[test]
fn a_damaged_backup_is_refused_before_the_first_write() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(2));
    fill(&server, 1000);
    let desk = desk_with_backup(&server, server.url(), SCHEMA);
    let whole = std::fs::read(desk.path("backup.rdb")).unwrap();
    flush(&server);
    for round in 0..8 {
        let (mut bytes, at) = (whole.clone(), if round < 2 { whole.len() - 1 } else { random.usize(9..whole.len()) });
        if round % 2 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x10
        }
        std::fs::write(desk.path("backup.rdb"), bytes).unwrap();
        desk.apply(RESTORE, "j").assert_failed_with("nothing was changed");
        assert!(server.query::<u64>(&["DBSIZE"]) == 0 && !desk.path("j").exists());
    }
}

#[test]
fn a_killed_restore_is_finished_or_undone() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(3));
    fill(&server, 200);
    let members = Vec::from_iter((0..11_000).map(|id| format!("m{id}")));
    server.load(|loader| loader.send("SADD", "item:large", &members));
    let (desk, saved) = (desk_with_backup(&server, server.url(), SCHEMA), keys(&server));
    // A third of the keys are as in the backup, and undo must never take those for its own.
    for (index, name) in saved.keys().enumerate().filter(|(index, _)| index % 3 > 0) {
        server.run(&[&[if index % 3 == 1 { &b"DEL"[..] } else { b"SET" }, name, b"live"][..index % 3 + 1]].concat());
    }
    server.run(&["DEL", "item:large"]);
    let live = keys(&server);
    desk.apply(OVERWRITE, "whole").expect(0);
    let size = desk.size("whole");
    desk.undo("whole").expect(0);
    for moment in 0..6 {
        let journal = &moment.to_string();
        kill_at(&desk, desk.start(OVERWRITE, journal), journal, random.u64(1..size), &mut random);
        if moment % 2 == 0 {
            finish(&desk, OVERWRITE, journal);
            assert_same(&keys(&server), &saved);
        }
        if moment % 3 == 0 {
            kill_at(&desk, desk.start(&["undo"], journal), journal, desk.size(journal) + 1, &mut random);
        }
        desk.undo(journal).expect(0);
        assert_same(&keys(&server), &live);
    }
}

#[test]
fn a_half_built_value_has_no_name_and_is_cleared_away() {
    let server = Server::start();
    let members = Vec::from_iter((0..11_000).map(|id| format!("m{id}")));
    server.load(|loader| loader.send("SADD", "item:large", &members));
    let (commands, (reached, has_reached)) = (std::sync::atomic::AtomicU32::new(0), std::sync::mpsc::channel());
    let url = relay::relay(&server, move |words| {
        let is_building = words[0] == b"SADD" && words.len() > 3;
        if is_building && commands.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 5 {
            reached.send(()).unwrap();
            loop {
                std::thread::park();
            }
        }
        None
    });
    let (desk, saved) = (desk_with_backup(&server, url, SCHEMA), keys(&server));
    flush(&server);
    let mut child = desk.start(RESTORE, "j");
    has_reached.recv().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("the draft exists", || !keys(&server).is_empty());
    assert!(keys(&server).keys().all(|name| name.ends_with(b":draft")));
    desk.apply(RESTORE, "other").assert_failed_with("staging key");
    desk.apply(RESTORE, "j").expect(0);
    assert_same(&keys(&server), &saved);
}

#[test]
fn a_write_just_before_ours_is_never_lost() {
    for (words, trigger) in [(RESTORE, &b"old"[..]), (OVERWRITE, b"old"), (OVERWRITE, b"replace")] {
        let server = Server::start();
        server.run(&["SET", "item:1", "old"]);
        let writer = std::sync::Mutex::new(Some(server.connection()));
        let url = relay::relay(&server, move |words| {
            let is_ours = |word: &Vec<u8>| word.windows(trigger.len()).any(|part| part == trigger);
            let is_due = words[0] != b"SCRIPT" && words.iter().any(is_ours);
            let mut connection = writer.lock().unwrap().take_if(|_| is_due)?;
            redis::cmd("SET").arg("item:1").arg("theirs").exec(&mut connection).unwrap();
            None
        });
        let desk = desk_with_backup(&server, url, SCHEMA);
        run_all(&server, &[if trigger == b"replace" { "SET item:1 live" } else { "FLUSHALL" }]);
        desk.apply(words, "j").expect(i32::from(words == RESTORE));
        assert_eq!(server.query::<String>(&["GET", "item:1"]), if words == RESTORE { "theirs" } else { "old" });
        desk.undo("j").expect(0);
        assert_eq!((server.query::<String>(&["GET", "item:1"]), keys(&server).len()), ("theirs".into(), 1));
    }
}

#[test]
fn a_full_server_evicts_nothing_and_the_restore_can_be_finished() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(4));
    let mut noise = || Vec::from_iter((0..2500).flat_map(|_| random.u64(..).to_le_bytes()));
    server.load(|loader| (0..300).for_each(|id| loader.send("SET", format!("item:{id}"), &[noise()])));
    let (desk, saved) = (desk_with_backup(&server, server.url(), SCHEMA), keys(&server));
    flush(&server);
    leave_room(&server, "allkeys-lru", 3 << 20);
    let run = desk.apply(RESTORE, "evicting").expect(1);
    assert!(run.changed() > 0 && run.changed() + run.left("no-room") == 300);
    desk.undo("evicting").expect(0);
    assert_eq!((server.info("evicted_keys").unwrap(), keys(&server).len()), ("0".into(), 0));

    leave_room(&server, "noeviction", 3 << 20);
    assert!(desk.apply(RESTORE, "j").expect(2).stderr.contains("out of memory"));
    server.run(&["CONFIG", "SET", "maxmemory", "0"]);
    desk.apply(RESTORE, "j").expect(0);
    assert_same(&keys(&server), &saved);
    assert_eq!(desk.undo("j").expect(0).changed(), 300);
}

#[test]
fn a_name_that_is_not_restored_is_told_with_the_cause() {
    let server = Server::start();
    run_all(&server, &["MSET cart:1 a lock:1 b"]);
    let desk =
        desk_with_backup(&server, server.url(), "version = 1\nkeys.lock = { pattern = 'lock:{id}', role = 'lock' }");
    run_all(&server, &["FLUSHALL"]);
    let plan = |name| desk.run(&[RESTORE, &["--name", name]].concat()).expect(1).stdout;
    let (typo, guarded) = (plan("crat:ann@example.com"), plan("lock:1"));
    assert!(typo.contains("has no key") && typo.contains("crat:") && !typo.contains("ann@"), "{typo}");
    assert!(guarded.contains("only with --allow FAMILY") && !guarded.contains("has no key"), "{guarded}");
    let run = desk.apply(&[RESTORE, &["--name", "cart:1", "--name", "crat:1"]].concat(), "j").expect(1);
    assert_eq!((run.changed(), run.left("not-in-backup"), keys(&server).len()), (1, 1, 1));
}

#[test]
fn a_length_that_releases_encode_differently_crashes_no_server() {
    let value = "x".repeat(16_378);
    for source in Server::every() {
        source.run(&["XADD", "item:stream", "1", "f", &value]);
        source.run(&["XADD", "item:stream", "2", "f", "v"]);
        source.run(&["RPUSH", "item:list", "a", &value, "b"]);
        let server = Server::builder().binary(Binary::newest()).start();
        let desk = desk_with_backup(&source, server.url(), SCHEMA);
        let saved = keys(&source);
        assert_eq!(desk.apply(RESTORE, "j").expect(0).changed(), 2);
        assert_same(&keys(&server), &saved);

        flush(&server);
        let there = Desk { url: source.url(), ..desk };
        there.apply(COMMANDS[0], "purge").expect(0);
        let desk = Desk { url: server.url(), ..there };
        // A server reads no payload of the other product's newer releases.
        let undo = desk.apply(&["undo", "--elsewhere"], "purge");
        let is_readable = source.binary().has_valkey(9, 0) == server.binary().has_valkey(9, 0);
        let expected = if is_readable { saved } else { Keys::new() };
        assert_eq!(undo.left("value-refused"), 2 - expected.len() as u64);
        assert_same(&keys(&server), &expected);
    }
}

/// Most names are passed over unread for lack of the value.
#[test]
fn where_takes_from_a_backup_what_keys_lists() {
    let schema = "version = 1
        kinds.tenant = ['de', 'fr', 'us']
        keys.cart = { pattern = 'cart:{tenant:tenant}:{id:int}', was = [{ pattern = 'basket_{id}', tenant = 'fr' }] }";
    let server = Server::start();
    run_all(&server, &["MSET cart:de:1 a cart:DE:2 b cart:fr:3 c cart:us:4 d basket_5 e order:6 f"]);
    let desk = desk_with_backup(&server, server.url(), schema);
    flush(&server);
    for (values, changed, missed) in [
        (&["tenant=de"][..], 1, 1),
        (&["tenant=fr"], 2, 0),
        (&["tenant=us", "tenant=de"], 2, 1),
        (&["id=5", "tenant=fr"], 1, 0),
    ] {
        let selector = Vec::from_iter(values.iter().flat_map(|value| ["--where", value]));
        let plan = desk.run(&[RESTORE, &selector, &["-f", "json"]].concat());
        assert_eq!((plan.changed(), plan.left("near-miss")), (changed, missed), "{values:?}");
    }
}
