//! `audit` on dumps: its sources, its report and its exit codes.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use keyward_testkit::{Server, Shop, Target};
use serde_json::Value;
use tempfile::TempDir;

use crate::common::*;

fn mall(more: &[&str]) -> Run {
    keyward([&["audit", MALL_DUMP, "-s", MALL_SCHEMA], more].concat())
}

#[test]
fn the_mall_has_its_planted_faults_and_no_secret_shows() {
    let run = mall(&["--format", "json"]);
    let counts = ["legacy-name", "unknown-key", "missing-ttl", "big-key", "secret-in-name"]
        .map(|rule| count_of(&run.json(), rule));
    assert_eq!((run.code, counts), (1, [3, 2, 12, 1, 1]));
    assert!((1200..1220).contains(&count_of(&run.json(), "expiry-storm")));
    assert!(!run.stdout.contains("not-a-real-password") && !run.stdout.contains("login:1"));
    assert!(mall(&["--reveal"]).stdout.contains("not-a-real-password"));
    assert_eq!(mall(&["--fail-on", "never"]).code, 0);
}

#[test]
fn a_shop_matches_its_truth_with_a_schema_and_without() {
    let server = Server::start();
    let truth = Shop::new(40_000).seed(7).load(&server);
    let (dump, schema) = (server.save(), Shop::write_schema(server.dir()));
    let audit = |option: &str| keyward(["audit", dump.to_str().unwrap(), option, "-f", "json"]).json();

    let report = audit(&format!("--schema={}", schema.display()));
    let families = report["families"].as_array().unwrap();
    assert_eq!(families.iter().map(|family| number(&family["keys"])).sum::<u64>(), truth.keys);
    for (name, keys) in &truth.families {
        assert_eq!(families.iter().find(|family| family["name"] == *name).unwrap()["keys"], *keys, "{name}");
    }
    truth.rules.iter().for_each(|(rule, keys)| assert_eq!(count_of(&report, rule), *keys, "{rule}"));
    let stormy: Vec<_> =
        families.iter().filter(|family| family["storms"][0].is_object()).map(|family| &family["name"]).collect();
    assert_eq!(stormy, [Shop::STORM_FAMILY]);

    let inferred = audit("--no-schema");
    let sizes: Vec<&Value> = list(&inferred["families"]).map(|family| &family["keys"]).collect();
    truth.families.iter().for_each(|(name, keys)| assert!(sizes.contains(&&Value::from(*keys)), "{name}"));
}

#[test]
fn compressed_padded_piped_and_foldered_dumps_give_the_same_report() {
    let dump = fs::read(MALL_DUMP).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&dump).unwrap();
    let forms = [
        ("a.rdb", dump.clone()),
        ("b.rdb.gz", gzip.finish().unwrap()),
        ("c.rdb.zst", zstd::encode_all(&dump[..], 1).unwrap()),
    ];
    let expected = mall(&["-f", "json"]).json();
    for (name, bytes) in forms {
        let piped = run(command(["audit", "-", "-s", MALL_SCHEMA, "-f", "json"]).write_stdin(bytes.clone()));
        assert_eq!(piped.json()["families"], expected["families"], "{name}");
        let mut padded = bytes.clone();
        padded.resize(bytes.len() + 300_000, 0);
        let folder = folder_with(&[("nodes.conf", "not a dump")]);
        fs::create_dir(folder.path().join("below")).unwrap();
        fs::write(folder.path().join("below").join(name), &padded).unwrap();
        let report = keyward_in(&folder, ["audit", ".", "-s", MALL_SCHEMA, "-f", "json"]).json();
        assert_eq!(report["families"], expected["families"], "{name}");
        padded.extend(b"more than padding");
        assert_eq!(run(command(["audit", "-"]).write_stdin(padded)).code, 2, "{name}");
    }
}

/// Sets `app:ID` for each id, and saves a dump under this name.
fn save_with(server: &Server, ids: Range<u32>, path: PathBuf) {
    server.load(|loader| ids.for_each(|id| loader.send("SET", format!("app:{id}"), &["x"])));
    fs::copy(server.save(), path).unwrap();
}

fn audit_in(folder: &TempDir, sources: &[&str]) -> Run {
    keyward_in(folder, [&["audit", "-f", "json", "--fail-on", "never"], sources].concat())
}

#[test]
fn dumps_that_share_keys_are_copies_and_those_that_do_not_are_shards() {
    let (server, folder) = (Server::start(), folder_with(&[]));
    for shard in 0..6 {
        server.run(&["FLUSHALL"]);
        server.run(&["SET", "heartbeat", "1"]);
        save_with(&server, shard * 1000..(shard + 1) * 1000, folder.path().join(format!("{shard}.rdb")));
    }
    let shards = audit_in(&folder, &["."]);
    assert_eq!(shards.json()["totals"]["keys"], 6006);
    assert_eq!(shards.stdout, audit_in(&folder, &["."]).stdout);

    // A night later, nine in ten of the last shard's keys have been replaced.
    server.run(&["FLUSHALL"]);
    save_with(&server, 5900..6900, folder.path().join("later.rdb"));
    audit_in(&folder, &["."]).assert_failed_with("5.rdb and ./later.rdb hold the same keys");
    let named = audit_in(&folder, &["one=5.rdb", "one=later.rdb"]).json();
    assert_eq!(named["totals"]["keys"], 2001);
    assert_eq!(audit_in(&folder, &["5.rdb", "./5.rdb"]).json()["totals"]["keys"], 1001);
    assert!(named["sources"][1]["notes"].to_string().contains("counted twice"));
}

#[test]
fn of_one_servers_dumps_the_newest_is_read() {
    let (primary, folder) = (Server::start(), folder_with(&[]));
    let replica = primary.start_replica();
    save_with(&primary, 0..10, folder.path().join("c.rdb"));
    replica.catch_up_with(&primary);
    fs::copy(replica.save(), folder.path().join("a.rdb")).unwrap();
    save_with(&primary, 10..30, folder.path().join("b.rdb"));
    for sources in [&["."][..], &["a.rdb", "b.rdb", "c.rdb"], &["c.rdb", "."]] {
        let report = audit_in(&folder, sources).json();
        assert_eq!(report["totals"]["keys"], 30);
        assert!(report["sources"][0]["notes"].to_string().contains("newest"));
    }
    let piped = fs::read(folder.path().join("a.rdb")).unwrap();
    run(command(["audit", "b.rdb", "-"]).current_dir(&folder).write_stdin(piped)).assert_failed_with("one server's");
}

#[test]
fn cluster_dumps_say_what_they_cover_and_leave_out_slots_being_imported() {
    // The slots of `b`, `c` and `a` are 3300, 7365 and 15495. These are the records of a node that imports the first.
    let task = b"id:source:target:import:accumulate-buffer:0-9 3000-4000";
    let redis = [b"REDIS0013\xfa\x10cluster-asm-task", &[task.len() as u8][..], task].concat();
    let redis_slots = b"\xf4\x4c\xe4\x01\0\xf4\x5c\xc5\x01\0";
    let valkey = b"VALKEY080\xf3\x03job\x01\x4b\xb8\x4f\xa0";
    let valkey_slots = b"\xfa\x09slot-info\x083300,1,0\xfa\x09slot-info\x087365,1,0";
    let dump = |start: &[&[u8]], names: [u8; 2]| {
        [start.concat(), names.map(|name| [0, 1, name, 1, b'x']).concat(), vec![0xff], vec![0; 8]].concat()
    };
    for start in [[&redis[..], redis_slots], [valkey, valkey_slots]] {
        let folder = folder_with(&[]);
        fs::write(folder.path().join("1.rdb"), dump(&start, *b"bc")).unwrap();
        fs::write(folder.path().join("2.rdb"), dump(&[b"REDIS0012\xf4\x4c\xe4\x01\0\xf4\x7c\x87\x01\0"], *b"ba"))
            .unwrap();
        let report = audit_in(&folder, &["."]).json();
        assert_eq!([&report["totals"]["keys"], &report["sources"][0]["slots"]].map(number), [3, 1]);
        let notes = report["sources"][0]["notes"].to_string();
        assert!(notes.contains("left out 1 key") && notes.contains("3 of the 16,384 slots"), "{notes}");
        let alone = audit_in(&folder, &["1.rdb"]).json();
        assert_eq!(alone["totals"]["keys"], 2);
        assert!(alone["sources"][0]["notes"].to_string().contains("counted 1 key"));
    }
}

#[test]
fn a_bad_dump_gives_its_cause_and_no_report() {
    let dump = fs::read(MALL_DUMP).unwrap();
    let mut flipped = dump.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.txt");
    fs::write(&report, "yesterday's").unwrap();
    for (bytes, cause) in [
        (dump[..100_000].to_vec(), "at byte 100000"),
        (flipped, "checksum"),
        (b"hello, this is text".to_vec(), "not a dump"),
        (b"REDIS0000".to_vec(), "unknown dump format"),
        ([&dump[..], b"*1\r\n$5\r\nMULTI\r\n"].concat(), "redis-cli --rdb"),
    ] {
        run(command(["audit", &format!("one={MALL_DUMP}"), "one=-", "-o", report.to_str().unwrap()]).write_stdin(bytes))
            .assert_failed_with(cause);
    }
    assert_eq!(fs::read_to_string(&report).unwrap(), "yesterday's");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    keyward(["audit", "no-such.rdb"]).assert_failed_with("no-such.rdb");
}

#[test]
fn an_aof_with_later_commands_and_no_manifest_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("appendonly.aof.1.base.rdb"), b"REDIS0011\xfa\x08aof-base\x011\xff\0\0\0\0\0\0\0\0")
        .unwrap();
    let increments = folder.path().join("appendonly.aof.1.incr.aof");
    fs::write(&increments, "").unwrap();
    assert_eq!(keyward(["audit", folder.path().to_str().unwrap()]).code, 0);
    fs::write(&increments, "*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\nb\r\n").unwrap();
    keyward(["audit", folder.path().to_str().unwrap()]).assert_failed_with("manifest");
}

#[test]
fn breakdowns_add_up_and_mask_their_values() {
    for (by, first_value) in [("tenant", None), ("owner", Some("checkout")), ("phone", Some("*** 1"))] {
        let report = mall(&["--by", by, "-f", "json"]).json();
        let rows = report["breakdown"]["rows"].as_array().unwrap();
        assert_eq!(report["totals"]["keys"], rows.iter().map(|row| number(&row["keys"])).sum::<u64>());
        first_value.into_iter().for_each(|value| assert_eq!(rows[0]["value"], value));
    }
    mall(&["--by", "tennant"]).assert_failed_with("did you mean `tenant`?");
}

#[test]
fn text_fits_its_width_and_keeps_hostile_names_as_text() {
    let server = Server::start();
    server.run(&["SET", "\x1b[2Jevil\u{202e}:1", "x"]);
    server.run(&["SET", "购物车:用户:1", "x"]);
    let dump = server.save();
    for (command_name, width) in [("audit", 60), ("audit", 100), ("tree", 50)] {
        let mut command = command([command_name, dump.to_str().unwrap(), MALL_DUMP, "-s", MALL_SCHEMA]);
        let text = run(command.env("COLUMNS", width.to_string())).stdout;
        let columns = |line: &str| line.chars().map(|c| if c > '\u{2fff}' { 2 } else { 1 }).sum::<usize>();
        // A path can't be broken and still be pasted.
        assert!(
            text.lines().all(|line| columns(line) <= width || line.contains(".rdb") || line.contains(".toml")),
            "{text}"
        );
        assert!(text.contains("[2J") && !text.contains(['\x1b', '\u{202e}']), "{text}");
    }
}

#[test]
fn advice_from_a_pipe_is_that_from_the_file() {
    let advice = |source| {
        let mut advise = command(["advise", source, "-s", MALL_SCHEMA, "-f", "json"]);
        run(advise.pipe_stdin(MALL_DUMP).unwrap()).expect(0).json()["advice"].clone()
    };
    assert!(list(&advice("-")).count() > 2);
    assert_eq!(advice("-"), advice(MALL_DUMP));
}
