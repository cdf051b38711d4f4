//! Hosted services, whose proxies refuse some of what a plain server allows.

use keyward_testkit::slot;

use super::relay::relay;
use super::*;

#[test]
fn the_shard_that_refuses_is_named() {
    let cluster = keyward_testkit::Cluster::start(2);
    fill(&cluster, 24);
    cluster.primaries[1].run(&["ACL", "SETUSER", "default", "-restore"]);
    let run = Desk::new(cluster.url(), SCHEMA).apply(COMMANDS[0], "j");
    run.assert_failed_with(&format!("{}: this user may not run RESTORE", cluster.primaries[1].address()));
}

#[test]
fn nothing_is_deleted_where_restore_is_refused_in_any_words() {
    let server = Server::start();
    fill(&server, 8);
    let before = keys(&server);
    for error in ["ERR this account may not run restore", "DISABLED", "ERR unknown command"] {
        let desk = Desk::new(relay(&server, move |words| (words[0] == b"RESTORE").then_some(error)), SCHEMA);
        for command in [COMMANDS[0], COMMANDS[2], &["rename", "--to-db", "1"]] {
            desk.apply(command, "j").assert_failed_with("could not be undone");
        }
    }
    assert_same(&keys(&server), &before);
}

#[test]
fn behind_a_proxy_that_hides_shards_each_command_keeps_to_one_slot() {
    let server = Server::start();
    let url = relay(&server, |words| {
        let keys = match &words[0][..] {
            b"EVALSHA" => &words[3..3 + str::from_utf8(&words[2]).unwrap().parse::<usize>().unwrap()],
            b"RENAMENX" | b"UNLINK" | b"MGET" | b"EXISTS" => &words[1..],
            _ => &[],
        };
        keys.iter()
            .any(|key| slot(key) != slot(&keys[0]))
            .then_some("CROSSSLOT Keys in request don't hash to the same slot")
    });
    let desk = Desk::new(url, SCHEMA);
    fill(&server, 24);
    apply_and_undo_each(&desk, &server);
}

#[test]
fn a_value_that_can_not_go_back_blocks_no_other() {
    let server = Server::start();
    let (desk, mut random) = (Desk::new(server.url(), SCHEMA), fastrand::Rng::with_seed(3));
    fill(&server, 8);
    let mut noise = || Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(10_000));
    server.load(|loader| (0..200).for_each(|_| loader.send("RPUSH", "item:list", &[noise()])));
    // The limit is lowered after one purge and before the other, and the user may not ask for it.
    server.run(&["ACL", "SETUSER", "hosted", "on", "nopass", "~*", "+@all", "-config"]);
    let (purge, undo) = (["purge", "--match", "*", "--user", "hosted"], ["undo", "--user", "hosted"]);
    let limit = |size| server.run(&["CONFIG", "SET", "proto-max-bulk-len", size]);
    desk.apply(&purge, "first").expect(0);
    limit("1mb");
    let run = desk.apply(&undo, "first").expect(1);
    assert_eq!((run.changed(), run.left("too-large-to-restore")), (24, 1));
    limit("512mb");
    assert_eq!(desk.apply(&undo, "first").expect(0).changed(), 1);
    limit("1mb");
    let run = desk.apply(&purge, "second").expect(1);
    assert_eq!((run.changed(), run.left("too-large-to-restore")), (24, 1));
    assert_eq!(server.query::<u64>(&["LLEN", "item:list"]), 200);
}
