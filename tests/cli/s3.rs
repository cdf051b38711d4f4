//! `s3://` as a source and for `-o`, against SeaweedFS on a loopback port.

use std::fs;

use assert_cmd::Command;
use keyward_testkit::{ObjectStore, Proxy, Server, Target};

use crate::common::*;

/// keyward with the store's static keys, this loopback port as the endpoint, and no other setting.
fn at_port(port: u16, words: &[&str]) -> Command {
    let mut command = command(words);
    command.env_clear().env("HOME", "/nonexistent").envs(ObjectStore::variables(port));
    command
}

fn dump_of(ids: std::ops::Range<u32>) -> Vec<u8> {
    let server = Server::start();
    server.load(|loader| ids.for_each(|id| loader.send("SET", format!("app:{id}"), &["x"])));
    fs::read(server.save()).unwrap()
}

/// One test, since the store takes seconds to start.
#[test]
fn objects_are_read_and_written_whole_or_not_at_all() {
    let store = ObjectStore::start();
    store.put("mall/a b+键.rdb", &fs::read(MALL_DUMP).unwrap());
    a_prefix_is_a_folder(&store);
    a_dropped_download_resumes_or_fails(&store);
    results_are_uploaded(&store);
    reports_join_and_one_servers_dumps_do_not(&store);
    the_cronjobs_command_outlasts_a_missing_backup(&store);
    settings_come_from_a_profile_and_errors_hide_them(&store);
}

fn a_prefix_is_a_folder(store: &ObjectStore) {
    let audit = |source| run(&mut at_port(store.port(), &["audit", source, "-f", "json", "--fail-on", "never"]));
    store.put("one/0.rdb", &dump_of(0..1000));
    // These fill the first page of the list.
    (0..1000).for_each(|index| store.put(&format!("one/1/{index}.txt"), b"x"));
    store.put("one/2/1.rdb.zst", &zstd::encode_all(&dump_of(1000..1500)[..], 1).unwrap());
    store.put("one-more/0.rdb", &dump_of(0..7));
    for (source, keys) in [("s3://backups/one/", 1500), ("s3://backups/one", 1500), ("s3://backups/one/0.rdb", 1000)] {
        assert_eq!(audit(source).expect(0).json()["totals"]["keys"], keys, "{source}");
    }
    audit("s3://backups/").assert_failed_with("hold the same keys");
    audit("s3://backups/on").assert_failed_with("no object has that name");
    store.put("empty.rdb", b"");
    audit("s3://backups/empty.rdb").assert_failed_with("or it is empty");
    store.put("one/appendonly.aof", b"*1\r\n");
    audit("s3://backups/one/").assert_failed_with("AOF");
}

fn a_dropped_download_resumes_or_fails(store: &ObjectStore) {
    let expected = keyward(["keys", MALL_DUMP, "-f", "jsonl"]).ok();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..4 {
        let proxy = Proxy::to_port(store.port());
        proxy.cut_after(random.u64(2000..200_000));
        assert!(run(&mut at_port(proxy.port(), &["keys", "s3://backups/mall/", "-f", "jsonl"])).ok() == expected);
        assert!(proxy.connections() > 1);
    }
    // The object is replaced while its download hangs.
    store.put("changing/0.rdb", &dump_of(0..9000));
    let proxy = Proxy::to_port(store.port());
    proxy.silence_after(20_000);
    let mut command = process(["audit", "s3://backups/changing/"]);
    let child =
        command.env_clear().env("HOME", "/nonexistent").envs(ObjectStore::variables(proxy.port())).spawn().unwrap();
    keyward_testkit::wait_until("the download hangs", || proxy.reply_bytes() >= 20_000);
    store.put("changing/0.rdb", &dump_of(1..9001));
    proxy.cut();
    proxy.resume();
    finish(child).assert_failed_with("was replaced");
}

fn results_are_uploaded(store: &ObjectStore) {
    let keys = |source, output| run(&mut at_port(store.port(), &["keys", source, "-o", output]));
    keys("s3://backups/mall/", "s3://backups/out/keys.txt").ok();
    let expected = keyward(["keys", MALL_DUMP]).bytes;
    assert!(store.get("out/keys.txt") == expected);
    store.put("cut.rdb", &fs::read(MALL_DUMP).unwrap()[..100_000]);
    keys("s3://backups/cut.rdb", "s3://backups/out/keys.txt").assert_failed_with("ends too early");
    assert!(store.get("out/keys.txt") == expected);
    keys("s3://backups/mall/", "s3://backups/mall/a b+键.rdb").assert_failed_with("an input of this command");
    keys(MALL_DUMP, "s3://backups/out/").assert_failed_with("a prefix");
}

fn settings_come_from_a_profile_and_errors_hide_them(store: &ObjectStore) {
    let [(_, id), (_, secret), (_, endpoint)] = ObjectStore::variables(store.port());
    let with_secret = |secret: &str| {
        let credentials = format!("[ops]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
        let home = folder_with(&[(".aws/credentials", &credentials)]);
        let mut command = command(["keys", "s3://backups/mall/"]);
        run(command.env_clear().env("HOME", home.path()).env("AWS_PROFILE", "ops").env("AWS_ENDPOINT_URL", &endpoint))
    };
    assert!(!with_secret(&secret).ok().is_empty());
    let refused = with_secret("wrong");
    refused.assert_failed_with("SignatureDoesNotMatch");
    assert!(!refused.stderr.contains(&id) && !refused.stderr.contains("X-Amz"), "{}", refused.stderr);
    with_secret("").assert_failed_with("no keys for S3");
}

fn the_cronjobs_command_outlasts_a_missing_backup(store: &ObjectStore) {
    let manifest = include_str!("../../examples/fleet/cronjob.yaml").replace("/etc/keyward/keyward.toml", MALL_SCHEMA);
    let arguments = manifest.split_once("args:").unwrap().1.split_once("envFrom:").unwrap().0;
    let words: Vec<_> = arguments.lines().filter_map(|line| line.trim().strip_prefix("- ")).collect();
    store.put("cache-1/dump.rdb", &fs::read(MALL_DUMP).unwrap());
    run(&mut at_port(store.port(), &words)).expect(2);
    assert!(String::from_utf8(store.get("reports/fleet.html")).unwrap().contains("no object has that name"));
    store.put("cache-2/dump.rdb", &fs::read(MALL_DUMP).unwrap());
    run(&mut at_port(store.port(), &words)).ok();
}

fn reports_join_and_one_servers_dumps_do_not(store: &ObjectStore) {
    let audit = |words: &[&str]| {
        run(&mut at_port(store.port(), &[&["audit", "-f", "json", "--fail-on", "never"], words].concat()))
    };
    for (name, offset) in [("old", b'1'), ("new", b'2')] {
        let header = [&b"REDIS0009\xfa\x07repl-id\x02ab\xfa\x0brepl-offset\x01"[..], &[offset]].concat();
        store.put(&format!("nights/{name}.rdb"), &[&header[..], &[0, 1, offset, 1, b'x', 0xff], &[0; 8]].concat());
    }
    audit(&["s3://backups/nights/old.rdb", "s3://backups/nights/new.rdb", "-o", "s3://backups/a.json"]).ok();
    audit(&["s3://backups/mall/", "-o", "s3://backups/b.json"]).ok();
    assert_eq!(audit(&["s3://backups/a.json", "s3://backups/b.json"]).json()["totals"]["keys"], 1 + 2714);
    audit(&["s3://backups/mall/", "--baseline", "s3://backups/b.json"]).ok();
}
