//! AOFs as sources, replayed by the server that wrote them.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use keyward_testkit::{Binary, Server, Target, wait_until};
use nix::sys::signal::Signal;
use walkdir::WalkDir;

use crate::common::*;

const SET: &str = "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\nb\r\n";

/// Runs keyward with only this server on its `PATH`, and checks that it leaves no temporary file.
fn with_server(binary: Option<&Binary>, words: &[&str], source: &Path) -> Run {
    let (programs, scratch) = (folder_with(&[]), folder_with(&[]));
    if let Some(Binary { path, .. }) = binary {
        std::os::unix::fs::symlink(path, programs.path().join(path.file_name().unwrap())).unwrap();
    }
    let run = run(command(words).arg(source).env("PATH", programs.path()).env("TMPDIR", scratch.path()));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    run
}

fn audit(binary: Option<&Binary>, source: &Path) -> Run {
    with_server(binary, &["audit", "-f", "json", "--fail-on", "never"], source)
}

fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.is_file()).map(|file| (file.clone(), fs::read(file).unwrap())).collect()
}

#[test]
fn a_data_folder_gives_the_keys_of_its_aof_unless_its_dump_is_newer() {
    for binary in Binary::all() {
        let mut server = Server::builder().binary(binary).config("appendonly", "yes").start();
        let set =
            |ids: Range<u32>| server.load(|loader| ids.for_each(|id| loader.send("SET", format!("a:{id}"), &["x"])));
        set(0..1000);
        server.save();
        server.run(&["BGREWRITEAOF"]);
        wait_until("the rewrite is over", || server.info("aof_rewrite_in_progress").as_deref() == Some("0"));
        set(1000..6000);
        server.run(&["EVAL", "redis.call('RENAME', 'a:0', 'b') redis.call('MOVE', 'b', 9)", "0"]);
        server.run(&["PEXPIREAT", "a:1", "4000000000000"]);
        server.kill();

        let before = contents(server.dir());
        let report = audit(Some(binary), server.dir()).expect(0).json();
        assert_eq!([&report["totals"]["keys"], &report["totals"]["no_ttl"]].map(number), [6000, 5999], "{binary}");
        let aof = Path::new(report["sources"][0]["name"].as_str().unwrap());
        let listed = with_server(Some(binary), &["keys", "-f", "jsonl", "--match", "b"], aof).ok();
        assert!(listed.starts_with(r#"{"db":9,"key":"b""#), "{listed}");
        audit(None, server.dir()).assert_failed_with("install redis-server or valkey-server");
        assert!(contents(server.dir()) == before);
        for (part, _) in before.iter().filter(|(file, _)| file.to_string_lossy().contains(".aof.2.")) {
            audit(Some(binary), part).assert_failed_with("manifest");
        }

        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        before.iter().for_each(|(file, _)| File::open(file).unwrap().set_modified(yesterday).unwrap());
        assert_eq!(audit(None, server.dir()).json()["totals"]["keys"], 1000);
    }
}

#[test]
fn an_aof_that_is_not_replayed_whole_is_never_complete() {
    let audit_of = |text: &str| audit(Some(Binary::newest()), &folder_with(&[("log", text)]).path().join("log"));
    assert_eq!(audit_of(SET).expect(0).json()["totals"]["keys"], 1);
    let past = "*3\r\n$9\r\nPEXPIREAT\r\n$1\r\na\r\n$4\r\n1000\r\n";
    assert_eq!(audit_of(&[SET, past].concat()).expect(0).json()["totals"]["keys"], 0);
    for (tail, cause) in [
        (&SET[..15], "cut off"),
        ("*1\r\n$5\r\nMULTI\r\n", "cut off"),
        ("*2\r\n$6\r\nSELECT\r\n$4\r\n9999\r\n", "commands failed"),
    ] {
        let report = audit_of(&[SET, tail].concat()).expect(2).json();
        assert!(report["sources"][0]["failure"].as_str().unwrap().contains(cause), "{report}");
    }
    let garbled = audit_of(&[SET, "nonsense\r\n", SET].concat());
    ["damaged", "try with valkey-server"].iter().for_each(|words| garbled.assert_failed_with(words));
    audit_of("*3\r\n$6\r\nCONFIG\r\n$3\r\nGET\r\n$3\r\ndir\r\n").assert_failed_with("no server logs");
    audit_of("file gone.aof seq 1 type i\n").assert_failed_with("gone.aof");
}

#[test]
fn the_replaying_server_ends_with_keyward() {
    let folder = folder_with(&[("endless.aof", "*3\r\n$4\r\nEVAL\r\n$17\r\nwhile true do end\r\n$1\r\n0\r\n")]);
    for ending in [Signal::SIGTERM, Signal::SIGKILL] {
        let scratch = folder_with(&[]);
        let mut audit = process(["audit", "endless.aof"]);
        audit.current_dir(&folder).env("PATH", Binary::newest().path.parent().unwrap()).env("TMPDIR", scratch.path());
        let mut child = audit.spawn().unwrap();
        let folders = || scratch.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let is_listening = || folders().any(|private| UnixStream::connect(private.join("socket")).is_ok());
        wait_until("the server listens", is_listening);
        signal(&child, ending);
        assert!(!child.wait().unwrap().success());
        wait_until("the server is gone", || !is_listening());
        assert!(ending == Signal::SIGKILL || folders().count() == 0);
    }
}
