//! Servers that are full, restart, fail over or reshard.

use std::time::Duration;

use keyward_testkit::{Cluster, Proxy, Sentinel, slot};

use super::*;

pub fn leave_room(server: &Server, policy: &str, room: i64) {
    let used: i64 = server.info("used_memory").unwrap().parse().unwrap();
    server.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
    server.run(&["CONFIG", "SET", "maxmemory", &(used + room).to_string()]);
}

#[test]
fn out_of_memory() {
    for server in Server::every() {
        let desk = Desk::new(server.url(), SCHEMA);
        fill(&server, 40);
        let before = keys(&server);
        let limit = |bytes| server.run(&["CONFIG", "SET", "maxmemory", bytes]);
        limit("1");
        let moves = ["rename", "--to-db", "1"];
        assert!(desk.apply(&moves, "move").expect(2).stderr.contains("out of memory"));
        desk.apply(COMMANDS[0], "purge").expect(0);
        assert!(desk.undo("purge").expect(2).stderr.contains("out of memory"));
        limit("0");
        desk.undo("purge").expect(0);
        assert_same(&keys(&server), &before);
        assert_eq!(desk.apply(&moves, "move").expect(0).changed(), 120);
        desk.undo("move").expect(0);
        assert_same(&keys(&server), &before);
        assert_eq!(server.info("db1"), None);
    }
}

#[test]
fn nothing_is_evicted_for_us() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    server.load(|loader| (0..60).for_each(|id| loader.send("SETRANGE", format!("item:{id}"), &["700000", "x"])));
    leave_room(&server, "volatile-lru", 1 << 20);
    desk.apply(&["fix-ttl"], "ttl").assert_failed_with("may be evicted");
    assert!(!desk.path("ttl").exists());
    leave_room(&server, "allkeys-lru", 1 << 20);
    assert_eq!(desk.apply(COMMANDS[0], "tight").expect(1).left("no-room"), 60);
    leave_room(&server, "allkeys-lru", 16 << 20);
    assert_eq!(desk.apply(&["purge", "--match", "item:1*"], "j").expect(0).changed(), 11);
    leave_room(&server, "allkeys-lru", 1 << 20);
    assert_eq!(desk.undo("j").expect(1).left("no-room"), 11);
    assert_eq!(server.info("evicted_keys").unwrap(), "0");
}

#[test]
fn a_restarted_server_is_the_same_only_if_the_user_says_so() {
    let (mut server, other) = (Server::start(), Server::start());
    let desk = Desk::new(server.url(), SCHEMA);
    fill(&server, 16);
    let before = keys(&server);
    desk.apply(COMMANDS[0], "j").expect(0);
    let journal = desk.path("j").display().to_string();
    let elsewhere = Desk::new(other.url(), SCHEMA);
    elsewhere.undo(&journal).assert_failed_with("another server");
    Desk::new(server.url() + "/2", SCHEMA).undo(&journal).assert_failed_with("another database");
    elsewhere.apply(&["undo", "--elsewhere"], &journal).expect(0);
    assert_same(&keys(&other), &before);
    server.save();
    server.restart();
    desk.undo("j").assert_failed_with("--same-server");
    desk.apply(&["undo", "--same-server"], "j").expect(0);
    assert_same(&keys(&server), &before);
}

#[track_caller]
pub fn assert_stopped_by(child: Child, causes: &[&str]) {
    let output = child.wait_with_output().unwrap();
    let told = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && causes.iter().any(|cause| told.contains(cause)), "{told}");
}

/// Holds the run still while something happens, so that it can't end first.
pub fn while_stopped(child: &Child, event: impl FnOnce()) {
    use nix::sys::signal::{Signal, kill};
    let id = nix::unistd::Pid::from_raw(child.id() as i32);
    kill(id, Signal::SIGSTOP).unwrap();
    event();
    kill(id, Signal::SIGCONT).unwrap();
}

#[test]
fn a_failover_stops_the_run() {
    let sentinel = Sentinel::start();
    let desk = Desk::new(sentinel.url(), SCHEMA);
    fill(&sentinel, 400);
    sentinel.nodes[1].catch_up_with(&sentinel.nodes[0]);
    let before = keys(&sentinel);
    let child = desk.start_slowly(COMMANDS[0], "j");
    while_stopped(&child, || sentinel.fail_over());
    assert_stopped_by(child, &["failed over", "failover", "connection was lost"]);
    wait_until("the Sentinel has ended the failover", || sentinel.primary().is_primary());
    desk.apply(COMMANDS[0], "j").expect(0);
    assert_done(COMMANDS[0], &before, &keys(&sentinel));
    desk.undo("j").expect(0);
    assert_same(&keys(&sentinel), &before);
}

#[test]
fn a_resharding_stops_the_run() {
    let cluster = Cluster::start(2);
    let desk = Desk::new(cluster.url(), SCHEMA);
    cluster.load(|loader| (0..800).for_each(|id| loader.send("SET", format!("old:{id}"), &["1"])));
    let before = keys(&cluster);
    let rename = ["rename", "--from", "old:{id}", "--to", "item:{{b}}{id}"];
    let child = desk.start_slowly(&rename, "j");
    let (owner, slot) = (cluster.owner("b"), slot("b").to_string());
    let other: String = cluster.nodes().find(|node| node.port() != owner.port()).unwrap().query(&["CLUSTER", "MYID"]);
    while_stopped(&child, || owner.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &other]));
    assert_stopped_by(child, &["resharding"]);
    owner.run(&["CLUSTER", "SETSLOT", &slot, "STABLE"]);
    desk.apply(&rename, "j").expect(0);
    assert_eq!(keys(&cluster).keys().filter(|name| name.starts_with(b"item:")).count(), 800);
    desk.undo("j").expect(0);
    assert_same(&keys(&cluster), &before);
}

/// Moves the slot of each key to the other of two shards, by a link on which its deadline drifts.
fn migrate_each(cluster: &Cluster, names: &[String]) {
    let links = Vec::from_iter(cluster.nodes().map(Proxy::to));
    links.iter().for_each(|link| link.delay(Duration::from_millis(5)));
    let id = |node: &Server| node.query::<String>(&["CLUSTER", "MYID"]);
    for (name, from) in Vec::from_iter(names.iter().map(|name| (name, cluster.owner(name)))) {
        let (to, link) = cluster.nodes().zip(&links).find(|(node, _)| node.port() != from.port()).unwrap();
        let slot = slot(name).to_string();
        to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(from)]);
        from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(to)]);
        from.run(&["MIGRATE", "127.0.0.1", &link.port().to_string(), name, "0", "5000"]);
        [to, from].iter().for_each(|node| node.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(to)]));
    }
}

#[test]
fn undo_knows_its_deadlines_after_the_keys_have_migrated() {
    let (source, cluster) = (Server::start(), Cluster::start(2));
    let desk = Desk::new(cluster.url(), SCHEMA);
    // These are all on the first shard, so that slots move one way only.
    let names = (0..).map(|id| format!("item:{id}")).filter(|name| slot(name) < 8000);
    let names = Vec::from_iter(names.take(8));
    names[..3].iter().for_each(|name| source.run(&["SET", name, "1", "EX", "600"]));
    names[3..].iter().for_each(|name| cluster.run(&["SET", name, "1"]));
    let before = keys(&cluster);
    std::fs::copy(source.save(), desk.path("backup.rdb")).unwrap();
    assert_eq!(desk.apply(&["fix-ttl"], "ttls").expect(0).changed(), 5);
    assert_eq!(desk.apply(&["restore", "backup.rdb"], "restored").expect(0).changed(), 3);
    migrate_each(&cluster, &names);
    cluster.run(&["EXPIRE", &names[7], "90"]);
    desk.undo("restored").expect(0);
    assert_eq!(desk.undo("ttls").expect(1).left("written-since"), 1);
    cluster.run(&["PERSIST", &names[7]]);
    assert_same(&keys(&cluster), &before);
}

#[test]
fn many_databases_take_few_connections() {
    let server = Server::builder().config("databases", 200).config("maxclients", 40).start();
    let desk = Desk::new(server.url(), SCHEMA);
    let mut pipe = redis::pipe();
    for db in 1..200 {
        pipe.cmd("SELECT")
            .arg(db)
            .cmd("MSET")
            .arg([format!("old:{db}"), format!("item:of-{db}")].map(|it| (it, db)).as_slice());
    }
    pipe.exec(&mut server.connection()).unwrap();
    let digest = || server.query::<String>(&["DEBUG", "DIGEST"]);
    let before = digest();
    let moves: &[&str] = &["rename", "--to-db", "0"];
    for (index, (command, count)) in COMMANDS.into_iter().chain([moves]).zip([398, 199, 199, 398]).enumerate() {
        assert_eq!(desk.run(&[command, &["-f", "json"]].concat()).expect(0).changed(), count);
        assert_eq!(desk.apply(command, &index.to_string()).expect(0).changed(), count);
        assert_eq!(desk.undo(&index.to_string()).expect(0).changed(), count);
        assert_eq!(digest(), before);
    }
}

/// The ninth shard waits for its turn for longer than the server lets a client idle.
#[test]
fn a_server_that_closes_idle_connections_does_not_stop_the_run() {
    let cluster = Cluster::start(9);
    let desk = Desk::new(cluster.url(), SCHEMA);
    cluster.load(|loader| (0..600).for_each(|id| loader.send("SET", format!("item:{id}"), &["1"])));
    cluster.primaries[8].run(&["CONFIG", "SET", "timeout", "1"]);
    assert_eq!(desk.apply(&["purge", "--match", "*", "--no-undo", "--rate", "200"], "j").expect(0).changed(), 600);
}

/// The change takes a key from each shard in turn, so each chunk of the undo is on another shard than the last.
#[test]
fn an_undo_keeps_to_its_rate_from_shard_to_shard() {
    let cluster = Cluster::start(3);
    let mut desk = Desk::new(cluster.url(), SCHEMA);
    cluster.load(|loader| {
        (0..60).for_each(|id| loader.send("SET", format!("item:{{{}}}:{id}", ["a", "b", "c"][id % 3]), &["1"]))
    });
    desk.apply(&["purge", "--match", "*", "--rate", "60"], "j").expect(0);
    desk.options.push("--rate=30".into());
    let start = std::time::Instant::now();
    assert_eq!(desk.undo("j").expect(0).changed(), 60);
    assert!(start.elapsed().as_millis() > 1800, "{:?}", start.elapsed());
}

/// Sizing a large collection takes the server as long as thirty small keys do.
#[test]
fn large_collections_are_sized_a_few_at_a_time() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    let members = Vec::from_iter((0..1500).map(|id| format!("member-{id:0>40}")));
    server.run(&[vec!["SADD".into(), "item:model".into()], members].concat());
    server.load(|loader| (0..500).for_each(|id| loader.send("COPY", "item:model", &[format!("item:{id}")])));
    server.run(&["CONFIG", "SET", "slowlog-max-len", "100000"]);
    server.run(&["CONFIG", "SET", "slowlog-log-slower-than", "0"]);
    desk.apply(&["purge", "--match", "*", "--max-size", "1kb"], "j").expect(1);
    let log: Vec<Vec<redis::Value>> = server.query(&["SLOWLOG", "GET", "-1"]);
    let words = log.into_iter().map(|mut entry| redis::from_redis_value::<Vec<Vec<u8>>>(entry.swap_remove(3)).unwrap());
    let is_sizing = Vec::from_iter(words.map(|words| words[0] == b"MEMORY"));
    let longest = is_sizing.split(|is_sizing| !is_sizing).map(<[bool]>::len).max().unwrap();
    assert!((1..50).contains(&longest), "{longest} in a row");
}
