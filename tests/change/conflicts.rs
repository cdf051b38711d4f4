//! `rename --on-conflict`.

use keyward_testkit::Cluster;

use super::*;

fn settle_both_ways(target: &impl Target, url: String) {
    let desk = Desk::new(url, SCHEMA);
    target.load(|loader| {
        (0..8).for_each(|id| loader.send("SET", format!("old:{id}"), &["old", "PXAT", &FAR_MS.to_string()]));
        (0..5).for_each(|id| loader.send("HSET", format!("item:{id}"), &["a", "new"]));
    });
    let before = keys(target);
    assert_eq!(desk.run(&["rename", "-f", "json"]).expect(1).left("target-exists"), 5);
    for (which, changed) in [("keep-old", 13), ("keep-new", 8)] {
        let words = ["rename", "--on-conflict", which];
        let plan = desk.run(&[&words[..], &["-f", "json"]].concat()).expect(0);
        assert_eq!((plan.changed(), desk.apply(&words, which).expect(0).changed()), (changed, changed));
        let winner = |id| {
            let [old, new] = ["old", "item"].map(|prefix| format!("{prefix}:{id}").into_bytes());
            (new.clone(), before.get(&new).filter(|_| which == "keep-new").unwrap_or(&before[&old]).clone())
        };
        assert_same(&keys(target), &(0..8).map(winner).collect());
        desk.undo(which).expect(0);
        assert_same(&keys(target), &before);
    }
}

#[test]
fn the_named_side_wins_and_undo_brings_both_back() {
    let (server, cluster) = (Server::start(), Cluster::start(2));
    settle_both_ways(&server, server.url());
    settle_both_ways(&cluster, cluster.url());
}

#[test]
fn a_guarded_key_never_loses_and_another_database_can() {
    let server = Server::start();
    let desk = Desk::new(server.url(), "version = 1\nkeys.order = { pattern = 'order:{id}', role = 'data' }");
    server.run(&["MSET", "tmp:1", "old", "order:1", "new"]);
    let words = ["rename", "--from", "tmp:{id}", "--to", "order:{id}", "--on-conflict", "keep-old"];
    assert_eq!(desk.apply(&words, "held").expect(1).left("guarded-role"), 1);
    assert_eq!(server.query::<String>(&["GET", "order:1"]), "new");

    server.run(&["MOVE", "tmp:1", "3"]);
    server.run(&["SET", "tmp:1", "new"]);
    let desk = Desk { url: format!("{}/3", server.url()), ..desk };
    desk.apply(&["rename", "--to-db", "0", "--on-conflict", "keep-old"], "j").expect(0);
    assert_eq!(server.query::<String>(&["GET", "tmp:1"]), "old");
    assert_eq!(desk.undo("j").expect(0).changed(), 2);
    assert_eq!(server.query::<String>(&["GET", "tmp:1"]), "new");
}
