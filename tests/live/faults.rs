//! Each fault ends in right counts, or in a report marked incomplete with exit 2.

use std::io::Write;

use keyward_testkit::{Cluster, Proxy, Sentinel, slot};
use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGSTOP};

use crate::*;

/// An audit that is frozen early in its scan while `fault` happens.
fn audit_across(words: &[&str], scanned: &Server, fault: impl FnOnce()) -> Child {
    let desk = Desk::shop();
    let child = desk.start_audit(&[words, &["--rate", "4000"]].concat());
    wait_for_scan(scanned);
    signal(&child, SIGSTOP);
    fault();
    signal(&child, SIGCONT);
    child
}

fn shop_server() -> (Server, Truth) {
    let server = Server::start();
    let truth = Shop::new(8000).load(&server);
    (server, truth)
}

#[test]
fn keys_vanish_and_the_table_shrinks_mid_scan() {
    let desk = Desk::with_schema("keys.kept.pattern = 'kept:{id}'\nkeys.doomed.pattern = 'doomed:{id}'");
    for server in Server::every() {
        fill(&server, "kept:", 1500);
        fill(&server, "doomed:", 60_000);
        let proxy = Proxy::to(&server);
        proxy.silence_after(200_000);
        let child = desk.start_audit(&[&proxy.url()]);
        wait_until("the scan has stalled", || proxy.reply_bytes() == 200_000);
        server.load(|loader| (0..60_000).for_each(|id| loader.send("DEL", format!("doomed:{id}"), &[""; 0])));
        wait_until("the table has shrunk", || {
            let overhead: String = server.query(&["DEBUG", "HTSTATS", "0"]);
            let sizes =
                overhead.lines().filter_map(|line| line.trim().strip_prefix("table size: ")?.parse::<u64>().ok());
            sizes.max().is_some_and(|size| size < 16_384)
        });
        proxy.resume();
        let report = finish(child).complete();
        assert_eq!(list(&report["families"]).find(|family| family["name"] == "kept").unwrap()["keys"], 1500);
    }
}

#[test]
fn a_connection_that_drops_anywhere_is_made_again() {
    let (desk, (server, truth)) = (Desk::shop(), shop_server());
    let proxy = Proxy::to(&server);
    desk.audit(&[&proxy.url()]).matches(&truth);
    let whole = proxy.reply_bytes();
    for part in 1..12 {
        let connections = proxy.connections();
        proxy.cut_after(whole * part / 14);
        desk.audit(&[&proxy.url()]).matches(&truth);
        assert_eq!(proxy.connections() - connections, 3);
    }
    proxy.cut_after(500_000);
    desk.audit(&[&proxy.url(), "--snapshot"]).incomplete("broke off");
}

#[test]
fn a_restart_ends_the_scan() {
    let (mut server, _) = shop_server();
    server.save();
    let (desk, proxy) = (Desk::shop(), Proxy::to(&server));
    for command in [&["audit", "-f", "json"][..], &["infer"], &["keys", "-o", "list"]] {
        let stalled_at = proxy.reply_bytes() + 100_000;
        proxy.silence_after(100_000);
        let child = desk.command(&[command, &[&proxy.url(), "--timeout", "100s"]].concat()).spawn().unwrap();
        wait_until("the scan has stalled", || proxy.reply_bytes() == stalled_at);
        server.restart();
        proxy.cut();
        proxy.resume();
        match command[0] {
            "audit" => drop(finish(child).incomplete("restarted")),
            _ => finish(child).fails_in_one_line("restarted"),
        }
    }
    assert_eq!(desk.files(), ["keyward.toml"]);
}

#[test]
fn a_failover_ends_the_scan() {
    let sentinel = Sentinel::start();
    Shop::new(8000).load(&sentinel);
    let [old, new] = &sentinel.nodes[..] else { unreachable!() };
    let child = audit_across(&[&sentinel.url()], old, || {
        sentinel.fail_over();
        old.run(&["REPLICAOF", "127.0.0.1", &new.port().to_string()]);
    });
    finish(child).incomplete("failed over");
}

#[test]
fn loading_is_waited_for_up_to_the_timeout() {
    let settings =
        Server::builder().config("key-load-delay", 100_000).config("loading-process-events-interval-bytes", 1024);
    let (desk, mut server) = (Desk::shop(), settings.start());
    server.load(|loader| {
        (0..2000).for_each(|id| loader.send("SET", format!("a:{id}"), &[format!("{id:0>19}").repeat(2)]))
    });
    server.run(&["CONFIG", "SET", "rdbcompression", "no"]);
    server.save();
    server.begin_restart();
    desk.audit(&[&server.url(), "--timeout", "8s"]).fails_in_one_line("LOADING");
}

#[test]
fn a_busy_script_is_waited_for() {
    let (server, truth) = shop_server();
    server.run(&["CONFIG", "SET", "lua-time-limit", "1"]);
    let mut script = server.connection();
    let child = audit_across(&[&server.url()], &server, || {
        script.send_packed_command(&redis::cmd("EVAL").arg("while true do end").arg(0).get_packed_command()).unwrap();
        wait_until("the server is busy", || server.try_query::<()>(&["PING"]).is_err());
    });
    Desk::shop().audit(&[&server.url(), "--timeout", "2s"]).fails_in_one_line("BUSY");
    server.run(&["SCRIPT", "KILL"]);
    finish(child).matches(&truth);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let (desk, (server, _)) = (Desk::shop(), shop_server());
    let proxy = Proxy::to(&server);
    proxy.silence_after(100_000);
    desk.audit(&[&proxy.url(), "--timeout", "3s"]).incomplete("did not answer");
    server.pause();
    desk.audit(&[&server.url(), "--timeout", "300ms"]).fails_in_one_line("did not answer");
}

#[test]
fn a_slot_that_moves_makes_the_report_incomplete() {
    let cluster = Cluster::start(2);
    fill(&cluster, "a:", 8000);
    fill(&cluster, "{tag}:", 2);
    let from = cluster.owner("{tag}");
    let to = cluster.nodes().find(|node| node.port() != from.port()).unwrap();
    let [from_id, to_id] = [from, to].map(|node| node.query::<String>(&["CLUSTER", "MYID"]));
    let set_slot =
        |node: &Server, state, id: &str| node.run(&["CLUSTER", "SETSLOT", &slot("tag").to_string(), state, id]);
    let migrate = |key| from.run(&["MIGRATE", "127.0.0.1", &to.port().to_string(), key, "0", "60000"]);
    let half_moved = audit_across(&[&cluster.url()], from, || {
        set_slot(to, "IMPORTING", &from_id);
        set_slot(from, "MIGRATING", &to_id);
        migrate("{tag}:0");
    });
    finish(half_moved).incomplete("moving");
    Desk::shop().audit(&[&cluster.url()]).incomplete("moving");

    migrate("{tag}:1");
    from.run(&["CONFIG", "RESETSTAT"]);
    let handed_over = audit_across(&[&cluster.url()], from, || {
        [to, from].into_iter().for_each(|node| set_slot(node, "NODE", &to_id))
    });
    finish(handed_over).incomplete("slots");
    assert_eq!(Desk::shop().audit(&[&cluster.url()]).complete()["totals"]["keys"], 8002);
}

#[test]
fn a_shard_that_is_down_is_named_and_the_others_are_read() {
    let mut cluster = Server::builder().config("cluster-require-full-coverage", "no").start_cluster(3, 0);
    fill(&cluster, "a:", 3000);
    let lost: u64 = cluster.primaries[2].query(&["DBSIZE"]);
    cluster.primaries[2].kill();
    let report = Desk::shop().audit(&[&cluster.url()]).incomplete(&cluster.primaries[2].address());
    assert_eq!(report["totals"]["keys"], 3000 - lost);
}

#[test]
fn ctrl_c_ends_a_scan_with_what_it_has() {
    let (desk, (server, _)) = (Desk::shop(), shop_server());
    let child = desk.start_audit(&[&server.url(), "--rate", "200"]);
    wait_for_scan(&server);
    signal(&child, SIGINT);
    assert!(number(&finish(child).incomplete("interrupted")["totals"]["keys"]) > 0);
}

#[test]
fn ctrl_c_on_a_dump_leaves_no_temporary_file() {
    let (desk, (server, _)) = (Desk::shop(), shop_server());
    let dump = std::fs::read(server.save()).unwrap();
    for is_pipe_stuck in [true, false] {
        let mut child = desk.command(&["keys", "-", "-o", "list"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        pipe.write_all(&dump[..100]).unwrap();
        wait_until("the output has been opened", || desk.files().len() == 2);
        signal(&child, SIGINT);
        if !is_pipe_stuck {
            // The last byte is held back, so the dump can't end first.
            _ = pipe.write_all(&dump[100..dump.len() - 1]);
        }
        finish(child).fails_in_one_line("interrupted");
        assert_eq!(desk.files(), ["keyward.toml"]);
    }
}

#[test]
fn swapping_databases_mid_scan_is_noticed() {
    let (server, _) = shop_server();
    finish(audit_across(&[&server.url()], &server, || server.run(&["SWAPDB", "0", "5"]))).incomplete("SWAPDB");
}

#[test]
fn slots_with_no_shard_make_the_report_incomplete() {
    let cluster = Server::builder().config("cluster-require-full-coverage", "no").start_cluster(1, 0);
    fill(&cluster, "kept:", 100);
    cluster.primaries[0].run(&["CLUSTER", "DELSLOTS", &slot("lost").to_string()]);
    Desk::shop().audit(&[&cluster.url()]).incomplete("1 of the Cluster's slots");
    Desk::shop().run(&["purge", &cluster.url(), "--match", "kept:*", "--apply"]).fails_in_one_line("mend the Cluster");
}
