//! Runs that are killed or cut off, and then finished or undone.

use std::time::Duration;

use keyward_testkit::{Cluster, Proxy, slot};

use super::faults::while_stopped;
use super::relay::{is_publish, relay};
use super::*;

/// `KEYWARD_TEST_KILLS` sets how many moments there are in all.
fn moments() -> usize {
    std::env::var("KEYWARD_TEST_KILLS").map_or(24, |count| count.parse().unwrap())
}

/// Kills the run soon after its journal has grown to `size`, unless it ends first.
pub fn kill_at(desk: &Desk, mut child: Child, journal: &str, size: u64, random: &mut fastrand::Rng) {
    while desk.size(journal) < size && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_micros(100));
    }
    std::thread::sleep(Duration::from_micros(random.u64(..8000)));
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Kills a run at a moment when it has staging keys. A run that gets through unseen is undone, and another is tried.
fn kill_mid_move(desk: &Desk, target: &impl Target, command: &[&str], journal: &str) {
    let is_staging = |server: &&Server| !server.query::<Vec<Vec<u8>>>(&["KEYS", "keyward:*:held"]).is_empty();
    for _ in 0..20 {
        let mut child = desk.start(&[command, &["--rate", "300"]].concat(), journal);
        let mut is_caught = false;
        while !is_caught && child.try_wait().unwrap().is_none() {
            while_stopped(&child, || {
                // The second look is after the server has run the commands that were on their way.
                is_caught = (0..2).all(|_| servers(target).iter().any(is_staging));
                if is_caught {
                    let id = nix::unistd::Pid::from_raw(child.id() as i32);
                    nix::sys::signal::kill(id, nix::sys::signal::Signal::SIGKILL).unwrap();
                }
            });
            std::thread::sleep(Duration::from_micros(200));
        }
        child.wait().unwrap();
        if is_caught {
            return;
        }
        desk.undo(journal).expect(0);
        std::fs::remove_file(desk.path(journal)).unwrap();
    }
}

#[track_caller]
pub fn finish(desk: &Desk, command: &[&str], journal: &str) {
    let run = desk.apply(command, journal);
    assert!(run.code == 0 || run.stderr.contains("its run has finished"), "{}\n{}", run.stdout, run.stderr);
}

/// Gives how many kills left staging keys.
fn survive_kills(target: &impl Target, url: String, commands: &[&[&str]], seed: u64) -> usize {
    let (desk, mut random) = (Desk::new(url, SCHEMA), fastrand::Rng::with_seed(seed));
    fill(target, 300);
    let (before, mut half_moved) = (keys(target), 0);
    let sizes = commands.iter().enumerate().map(|(index, command)| {
        let journal = format!("whole-{index}");
        desk.apply(command, &journal).expect(0);
        let size = desk.size(&journal);
        desk.undo(&journal).expect(0);
        size
    });
    let sizes: Vec<_> = sizes.collect();
    for moment in 0..moments() / 2 {
        let (journal, index) = (moment.to_string(), moment % commands.len());
        let command = commands[index];
        if half_moved == 0 && command[0] == "rename" && servers(target).len() > 1 {
            kill_mid_move(&desk, target, command, &journal);
        } else {
            kill_at(&desk, desk.start(command, &journal), &journal, random.u64(1..sizes[index]), &mut random);
        }
        half_moved += usize::from(keys(target).keys().any(|name| name.starts_with(b"keyward:")));
        if random.bool() {
            finish(&desk, command, &journal);
            assert_done(command, &before, &keys(target));
        }
        if random.bool() {
            let size = desk.size(&journal) + 1;
            kill_at(&desk, desk.start(&["undo"], &journal), &journal, size, &mut random);
        }
        let undo = desk.undo(&journal);
        assert!(undo.code == 0 || (undo.code == 1 && undo.left("written-since") > 0), "{}{}", undo.stdout, undo.stderr);
        assert_same(&keys(target), &before);
    }
    half_moved
}

#[test]
fn kill_9_on_one_server() {
    let server = Server::start();
    assert_eq!(survive_kills(&server, server.url(), &COMMANDS, 1), 0, "a rename within a database takes one step");
}

#[test]
fn kill_9_on_a_cluster() {
    let cluster = Cluster::start(2);
    let [purge, rename, fix_ttl] = COMMANDS;
    let half_moved = survive_kills(&cluster, cluster.url(), &[rename, purge, rename, fix_ttl, rename], 2);
    assert!(half_moved > 0, "no kill fell in a move");
}

#[test]
fn the_connection_cut() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let desk = Desk::new(proxy.url(), SCHEMA);
    fill(&server, 200);
    let (before, mut stopped) = (keys(&server), 0);
    let moves: &[&str] = &["rename", "--to-db", "1"];
    for (index, command) in COMMANDS.into_iter().chain([moves]).enumerate() {
        let start = proxy.reply_bytes();
        desk.apply(command, &index.to_string()).expect(0);
        let bytes = proxy.reply_bytes() - start;
        desk.undo(&index.to_string()).expect(0);
        for twentieths in [13, 16, 18, 19] {
            let journal = format!("{index}-{twentieths}");
            proxy.cut_after(bytes * twentieths / 20);
            stopped += usize::from(desk.apply(command, &journal).code == 2);
            proxy.cut_after(u64::MAX / 2);
            finish(&desk, command, &journal);
            if command != moves {
                assert_done(command, &before, &keys(&server));
            }
            desk.undo(&journal).expect(0);
            assert_same(&keys(&server), &before);
            assert_eq!(server.info("db1"), None);
        }
    }
    assert!(stopped > 0);
}

/// A limit on the size of files fails a write part of the way through, as a full disk does.
#[test]
fn the_disk_full() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    fill(&server, 500);
    let before = keys(&server);
    let cramped = |words: &[&str], journal: &str, kibibytes: u64| {
        let script = format!("trap '' XFSZ; ulimit -f {kibibytes}; exec \"$@\"");
        let mut shell = assert_cmd::Command::new("bash");
        shell.args(["-c", &script, "-", env!("CARGO_BIN_EXE_keyward")]);
        common::run(shell.args(desk.words(words)).args(["--apply", "--journal", journal]).current_dir(desk.dir.path()))
    };
    for command in COMMANDS {
        desk.apply(command, "whole").expect(0);
        let size = desk.size("whole");
        desk.undo("whole").expect(0);
        let cramped = |words, journal| cramped(words, journal, size * 2 / 3 / 1024);
        assert!(cramped(command, "stopped").expect(2).stderr.contains("can't use the journal"));
        assert!(keys(&server) != before);
        cramped(&["undo"], "stopped").expect(0);
        assert_same(&keys(&server), &before);
        ["whole", "stopped"].iter().for_each(|journal| std::fs::remove_file(desk.path(journal)).unwrap());

        cramped(command, command[0]).expect(2);
        desk.apply(command, command[0]).expect(0);
        assert_done(command, &before, &keys(&server));
        desk.undo(command[0]).expect(0);
        assert_same(&keys(&server), &before);
    }
}

#[test]
fn a_run_whose_undo_was_stopped_says_to_finish_the_undo() {
    let (server, moves) = (Server::start(), ["rename", "--to-db", "1"]);
    let mut desk = Desk::new(server.url(), SCHEMA);
    fill(&server, 24);
    desk.apply(&moves, "j").expect(0);
    desk.url = relay(&server, |words| is_publish(words).then_some("ERR not now"));
    desk.undo("j").expect(2);
    desk.url = server.url();
    desk.apply(&moves, "j").assert_failed_with("run `keyward undo` again");
    desk.undo("j").expect(0);
    desk.apply(&moves, "j").assert_failed_with("has been undone");
}

#[test]
fn a_resumed_rename_does_not_swap_names_back() {
    let server = Server::start();
    let desk = Desk::new(server.url(), SCHEMA);
    server.load(|loader| (0..600).for_each(|id| loader.send("SET", format!("p:x{id}:y"), &["1"])));
    let swap = ["rename", "--from", "p:{a}:{b}", "--to", "p:{b}:{a}"];
    let mut child = desk.start_slowly(&swap, "j");
    child.kill().unwrap();
    child.wait().unwrap();
    finish(&desk, &swap, "j");
    assert_eq!(server.query::<Vec<String>>(&["KEYS", "p:y:*"]).len(), 600);
}

/// Each state that a crash can leave a move in, with the names that other clients have taken since. The staging keys
/// are named as the first release named them.
#[test]
fn every_half_done_move_is_settled() {
    let server = Server::start();
    let desk = Desk::new(server.url() + "/0", SCHEMA);
    let command = ["rename", "--from", "a", "--to", "b", "--to-db", "1"];
    server.run(&["SET", "a", "ours"]);
    desk.apply(&command, "whole").expect(0);
    let bytes = std::fs::read(desk.path("whole")).unwrap();
    let index = keyward_change::journal::Index::read(&bytes[..]).unwrap();
    let staging = |beside: &str, role: &str| {
        let tag = (0..).find(|tag: &u32| slot(tag.to_string()) == slot(beside)).unwrap();
        format!("keyward:staging:{{{tag}}}:{:08x}:{}:0:{role}", index.header.id, index.chunks[0].offset)
    };
    let places = [(0, "a".into()), (0, staging("a", "held")), (1, staging("b", "copy")), (1, "b".into())];
    let mut connection = server.connection();
    let mut ask = |db: u8, words: &[&str]| {
        let mut pipe = redis::pipe();
        pipe.cmd("SELECT").arg(db).ignore().cmd(words[0]).arg(&words[1..]);
        pipe.query::<(Option<String>,)>(&mut connection).unwrap().0.unwrap_or_default()
    };
    // The source, the held key, the copy and the target: after the crash, and after finishing.
    for (crashed, finished) in [
        (["ours", "", "ours", ""], ["", "", "", "ours"]),
        (["newer", "", "ours", ""], ["", "", "", "newer"]),
        (["", "ours", "ours", ""], ["", "", "", "ours"]),
        (["", "ours", "", "ours"], ["", "", "", "ours"]),
        (["", "ours", "", ""], ["", "", "", "ours"]),
        // The copy was evicted, and another client wrote the target.
        (["", "ours", "", "theirs"], ["ours", "", "", "theirs"]),
        (["", "ours", "ours", "theirs"], ["ours", "", "", "theirs"]),
        (["newer", "ours", "ours", ""], ["newer", "", "", "ours"]),
        (["newer", "ours", "ours", "theirs"], ["newer", "", "", "theirs"]),
    ] {
        server.run(&["FLUSHALL"]);
        for ((db, name), value) in places.iter().zip(crashed).filter(|(_, value)| !value.is_empty()) {
            ask(*db, &["SET", name, value]);
        }
        // Without the last two frames, which say how the move went and that the run ended.
        std::fs::write(desk.path("j"), &bytes[..bytes.len() - 17 - 26]).unwrap();
        let run = desk.apply(&command, "j").expect(i32::from(!finished[0].is_empty()));
        assert_eq!(places.each_ref().map(|(db, name)| ask(*db, &["GET", name])), finished, "{crashed:?}");
        assert_eq!(run.left("only-in-journal"), u64::from(!crashed.contains(&"")));
    }
    ask(0, &["GETDEL", "a"]);
    desk.undo("j").expect(0);
    assert_eq!([ask(0, &["GET", "a"]), ask(1, &["GET", "b"])], ["ours", "theirs"]);
}
