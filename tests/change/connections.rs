//! The connections that carry changes: where they lead, how long they last, and how much is in flight on them.

use std::os::unix::fs::symlink;
use std::sync::Barrier;
use std::time::Duration;

use keyward_testkit::Proxy;

use super::faults::{assert_stopped_by, leave_room, while_stopped};
use super::relay::{is_publish, relay};
use super::*;

fn fill_databases(server: &Server, databases: std::ops::Range<u32>, count: usize) {
    let mut pipe = redis::pipe();
    for db in databases {
        let pairs = Vec::from_iter((0..count).map(|id| (format!("item:{db}-{id}"), id)));
        pipe.cmd("SELECT").arg(db).cmd("MSET").arg(pairs);
    }
    pipe.exec(&mut server.connection()).unwrap();
}

fn digest(server: &Server) -> String {
    server.query(&["DEBUG", "DIGEST"])
}

/// As when a name or a proxy is pointed at another server, and the connections that are open stay so.
#[test]
fn a_new_connection_to_another_server_stops_the_run() {
    let (first, second) = (Server::start(), Server::start());
    let folder = TempDir::new().unwrap();
    let link = folder.path().join("socket");
    symlink(first.socket_path(), &link).unwrap();
    let desk = Desk::new(format!("unix://{}", link.display()), SCHEMA);
    for server in [&first, &second] {
        fill_databases(server, 0..1, 1000);
        fill_databases(server, 1..16, 1);
    }
    let before = digest(&second);
    let child = desk.start_slowly(COMMANDS[0], "j");
    while_stopped(&child, || {
        std::fs::remove_file(&link).unwrap();
        symlink(second.socket_path(), &link).unwrap();
    });
    assert_stopped_by(child, &["another server"]);
    assert_eq!(digest(&second), before);
}

/// A hosted service's token is good for minutes, but the connections that were made with it last.
#[test]
fn a_slow_run_does_not_log_in_again() {
    let server = Server::start();
    server.run(&["ACL", "SETUSER", "change", "on", ">first", "~*", "+@all"]);
    let desk = Desk::new(format!("redis://change:first@{}", server.address()), SCHEMA);
    fill_databases(&server, 0..1, 1000);
    let mut child = desk.start_slowly(COMMANDS[0], "j");
    while_stopped(&child, || {
        server.run(&["ACL", "SETUSER", "change", "resetpass", ">second"]);
        wait_until("its connections have lain idle", || {
            let clients: String = server.query(&["CLIENT", "LIST"]);
            let is_fresh = |line: &str| line.contains(" idle=0 ") || line.contains(" idle=1 ");
            !clients.lines().any(|line| line.contains("user=change") && is_fresh(line))
        });
    });
    assert!(child.wait().unwrap().success());
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
}

/// Every connection starts in database 0, so a user needs no right to select it.
#[test]
fn database_0_takes_no_select() {
    let server = Server::start();
    server.run(&["ACL", "SETUSER", "change", "on", ">secret", "~*", "+@all", "-select", "+select|1"]);
    let desk = Desk::new(format!("redis://change:secret@{}", server.address()), SCHEMA);
    fill_databases(&server, 0..2, 2);
    let before = digest(&server);
    desk.apply(&["purge", "--match", "*", "--rate", "20"], "j").expect(0);
    desk.undo("j").expect(0);
    assert_eq!(digest(&server), before);
}

/// Our buffers would take such a server over its limit, and it would refuse the writes of others.
#[test]
fn a_full_server_that_evicts_nothing_has_two_batches_in_flight() {
    const KEYS: u64 = 60_000;
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.delay(Duration::from_millis(10));
    let (desk, purge) = (Desk::new(proxy.url(), SCHEMA), ["purge", "--match", "*", "--no-undo"]);
    let fill = || {
        server.run(&["CONFIG", "SET", "maxmemory", "0"]);
        server.run(&["DEBUG", "POPULATE", &KEYS.to_string(), "item"]);
        leave_room(&server, "noeviction", 20 << 20);
        server.run(&["CONFIG", "RESETSTAT"]);
    };
    fill();
    desk.apply(&purge, "whole").expect(0);
    fill();
    // The reply to UNLINK has four bytes, so this is about half way through them.
    proxy.cut_after(proxy.reply_bytes() - KEYS * 2);
    let confirmed = desk.apply(&purge, "cut").changed();
    let unconfirmed = KEYS - server.query::<u64>(&["DBSIZE"]) - confirmed;
    assert!(unconfirmed <= 2000, "{unconfirmed}");
}

/// Keys are under neither name meanwhile, so no database may wait for the reply of another.
#[test]
fn the_moves_of_a_batch_reach_their_targets_together() {
    let server = Server::start();
    fill_databases(&server, 1..4, 1);
    let (desk, before) = (Desk::new(server.url(), SCHEMA), digest(&server));
    desk.apply(&["rename", "--to-db", "0"], "j").expect(0);
    let barrier = Barrier::new(3);
    let gate = relay(&server, move |words| {
        is_publish(words).then(|| barrier.wait());
        None
    });
    Desk::new(gate, SCHEMA).undo(&desk.path("j").display().to_string()).expect(0);
    assert_eq!(digest(&server), before);
}
