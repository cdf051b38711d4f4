//! Renames that stop while keys are under neither name.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};

use super::faults::assert_stopped_by;
use super::relay::{is_publish, relay};
use super::*;

const MOVE: &[&str] = &["rename", "--match", "old:*", "--to-db", "1"];
const KEYS: usize = 30;

fn names(server: &Server, db: u32, glob: &str) -> Vec<String> {
    let mut pipe = redis::pipe();
    pipe.cmd("SELECT").arg(db).ignore().cmd("KEYS").arg(glob);
    pipe.query::<(Vec<String>,)>(&mut server.connection()).unwrap().0
}

/// How many keys each of databases 0 and 1 has, staging keys included.
fn sizes(server: &Server) -> [usize; 2] {
    [0, 1].map(|db| names(server, db, "*").len())
}

fn filled() -> Server {
    let server = Server::start();
    server.load(|loader| (0..KEYS).for_each(|id| loader.send("SET", format!("old:{id}"), &["ours"])));
    server
}

/// A run that waits before step 3 until the guard is dropped. It is then refused that step if the gate holds `true`.
fn stalled<'g>(
    server: &Server,
    desk: &mut Desk,
    gate: &'g Arc<Mutex<bool>>,
    words: &[&str],
    journal: &str,
) -> (Child, MutexGuard<'g, bool>) {
    let (guard, gate) = (gate.lock().unwrap(), gate.clone());
    let url = relay(server, move |words| (is_publish(words) && *gate.lock().unwrap()).then_some("ERR too late"));
    let direct = std::mem::replace(&mut desk.url, url);
    let child = desk.start(words, journal);
    desk.url = direct;
    wait_until("every key is held", || (0..2).map(|db| names(server, db, "*:held").len()).sum::<usize>() == KEYS);
    (child, guard)
}

fn kill_mid_move(server: &Server, desk: &mut Desk, words: &[&str], journal: &str) {
    let gate = Arc::new(Mutex::new(true));
    let (mut child, _guard) = stalled(server, desk, &gate, words, journal);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn staging_keys_stop_every_new_change_until_they_are_settled() {
    let server = filled();
    let mut desk = Desk::new(server.url(), SCHEMA);
    kill_mid_move(&server, &mut desk, MOVE, "stopped.journal");
    let others: [&[&str]; 3] = [&["purge", "--family", "item"], &["purge", "--family", "item", "--match", "*:1"], MOVE];
    for command in COMMANDS.into_iter().chain(others) {
        let run = desk.apply(command, "new");
        run.assert_failed_with("--settle");
        assert!(run.stderr.contains("stopped.journal"), "{}", run.stderr);
        desk.run(command).assert_failed_with("staging keys");
    }
    let plan = desk.run(&["undo", "--journal", "stopped.journal", "-f", "json"]);
    assert_eq!(plan.expect(0).changed(), KEYS as u64);
    std::fs::remove_file(desk.path("stopped.journal")).unwrap();
    desk.apply(&[MOVE, &["--settle"]].concat(), "new").expect(0);
    assert_eq!((sizes(&server), names(&server, 1, "item:*").len()), ([0, KEYS], KEYS));
}

#[test]
fn with_no_journal_a_lone_copy_stays_until_it_is_asked_for() {
    let server = filled();
    let mut desk = Desk::new(server.url(), SCHEMA);
    kill_mid_move(&server, &mut desk, MOVE, "lost");
    server.run(&["DEL", &names(&server, 0, "*:held")[0]]);
    desk.apply(&[MOVE, &["--settle"]].concat(), "new").assert_failed_with("--revive");
    desk.apply(&[MOVE, &["--settle", "--revive"]].concat(), "new").expect(0);
    assert_eq!((sizes(&server), names(&server, 1, "item:*").len()), ([0, KEYS], KEYS));
}

#[test]
fn the_first_signal_lets_the_batch_finish_however_long_it_takes() {
    let (server, gate) = (filled(), Arc::new(Mutex::new(false)));
    let mut desk = Desk::new(server.url(), SCHEMA);
    let (child, guard) = stalled(&server, &mut desk, &gate, MOVE, "j");
    kill(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    // Longer than a command that only reads is given to stop.
    std::thread::sleep(Duration::from_secs(4));
    drop(guard);
    assert_stopped_by(child, &["interrupted"]);
    assert_eq!((sizes(&server), names(&server, 1, "item:*").len()), ([0, KEYS], KEYS));
}

#[test]
fn an_undo_on_a_clone_leaves_the_journal_as_it_is() {
    let server = filled();
    let (mut desk, before) = (Desk::new(server.url(), SCHEMA), keys(&server));
    kill_mid_move(&server, &mut desk, MOVE, "j");
    let (clone, journal) = (Server::builder().dump(server.save()).start(), std::fs::read(desk.path("j")).unwrap());
    let (there, path) = (Desk::new(clone.url(), SCHEMA), desk.path("j").display().to_string());
    there.undo(&path).assert_failed_with("another server");
    there.apply(&["undo", "--elsewhere"], &path).expect(0);
    assert!(std::fs::read(&path).unwrap() == journal);
    desk.undo("j").expect(0);
    for server in [&server, &clone] {
        assert_same(&keys(server), &before);
        assert_eq!(sizes(server), [KEYS, 0]);
    }
}

#[test]
fn a_stopped_undo_leaves_no_staging_key_when_it_is_run_again() {
    let server = filled();
    let mut desk = Desk::new(server.url(), SCHEMA);
    desk.apply(MOVE, "j").expect(0);
    kill_mid_move(&server, &mut desk, &["undo"], "j");
    desk.undo("j").expect(0);
    assert_eq!((sizes(&server), names(&server, 0, "old:*").len()), ([KEYS, 0], KEYS));
}

/// A key may be missing because the restart dropped its move, or because a client deleted it.
#[test]
fn moves_that_a_restart_may_have_dropped_come_back_only_when_asked_for() {
    for (words, expected) in [(MOVE, [0, KEYS]), (&["undo"], [KEYS, 0])] {
        let mut server = filled();
        let desk = Desk::new(server.url(), SCHEMA);
        desk.apply(MOVE, "j").expect(0);
        let bytes = std::fs::read(desk.path("j")).unwrap();
        // Without the frame that says that the run ended.
        std::fs::write(desk.path("j"), &bytes[..bytes.len() - 17]).unwrap();
        redis::pipe()
            .cmd("SELECT")
            .arg(1)
            .cmd("DEL")
            .arg("item:1")
            .arg("item:2")
            .exec(&mut server.connection())
            .unwrap();
        server.save();
        server.restart();
        desk.apply(words, "j").assert_failed_with("--same-server");
        let run = desk.apply(&[words, &["--same-server"]].concat(), "j").expect(if words == MOVE { 2 } else { 1 });
        assert_eq!((run.left("may-be-deleted"), sizes(&server).iter().sum()), (2, KEYS - 2));
        desk.apply(&[words, &["--same-server", "--revive"]].concat(), "j").expect(0);
        assert_eq!(sizes(&server), expected);
    }
}

/// The source's shard would keep the deletion of a held key, while a failover dropped the target.
#[test]
fn a_source_is_held_until_the_replicas_have_its_target() {
    let cluster = Server::builder().start_cluster(2, 1);
    let target = cluster.owner("b").port();
    let tag = (0..).map(|tag: u32| tag.to_string()).find(|tag| cluster.owner(tag).port() != target).unwrap();
    cluster.load(|loader| (0..KEYS).for_each(|id| loader.send("SET", format!("old:{{{tag}}}{id}"), &["ours"])));
    let is_heir = |node: &&Server| node.info("master_port") == Some(target.to_string());
    let (source, heir) = (cluster.owner(&tag), cluster.nodes().find(is_heir).unwrap());
    heir.catch_up_with(cluster.owner("b"));
    let (desk, from) = (Desk::new(source.url(), SCHEMA), format!("old:{{{{{tag}}}}}{{id}}"));
    let rename = ["rename", "--from", &from, "--to", "item:{{b}}{id}"];
    heir.pause();
    assert!(desk.apply(&rename, "j").expect(2).stderr.contains("did not confirm"));
    assert_eq!(names(source, 0, "*:held").len(), KEYS);
    // What the replica would lack.
    cluster.owner("b").run(&["FLUSHALL"]);
    heir.resume();
    desk.apply(&rename, "j").expect(0);
    assert_eq!((names(source, 0, "*").len(), names(cluster.owner("b"), 0, "*").len()), (0, KEYS));
}
