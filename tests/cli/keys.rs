//! `keys` and `explain`.

use keyward_testkit::Server;
use serde_json::Value;

use crate::common::*;

fn mall_keys(selection: &[&str]) -> Vec<String> {
    let run = keyward([&["keys", MALL_DUMP, "-s", MALL_SCHEMA], selection].concat());
    assert_eq!(run.code, 0, "{}", run.stderr);
    let mut names: Vec<_> = run.stdout.lines().map(str::to_owned).collect();
    names.sort();
    names
}

#[test]
fn every_finding_lists_as_many_keys_as_it_counts() {
    for schema in [&format!("--schema={MALL_SCHEMA}"), "--no-schema"] {
        let report = keyward(["audit", MALL_DUMP, schema, "-f", "json"]).json();
        for finding in report["findings"].as_array().unwrap() {
            let [family, rule] = ["family", "rule"].map(|field| finding[field].as_str().unwrap());
            let listed = keyward(["keys", MALL_DUMP, schema, "--family", family, "--rule", rule]).stdout;
            assert_eq!(finding["count"], listed.lines().count(), "{finding}");
        }
    }
}

#[test]
fn selectors_combine() {
    assert_eq!(mall_keys(&["--family", "product", "--rule", "legacy-name"]), ["goods_1", "p:detail:1", "product:1"]);
    assert_eq!(mall_keys(&["--pattern", "{word}:{id:int}", "--where", "id=1"]), ["product:1"]);
    assert_eq!(mall_keys(&["--match", "?oods_[0-5]", "--match", "bad*"]), ["badkey", "goods_1"]);
    let two = mall_keys(&["--where", "tenant=de", "--where", "tenant=us"]);
    assert_eq!(two, mall_keys(&["--match", "mall:[du][es]:*"]));
    assert!(!two.is_empty());
    keyward(["keys", MALL_DUMP, "-s", MALL_SCHEMA, "--family", "prodcut"])
        .assert_failed_with("did you mean `product`?");
    keyward(["keys", MALL_DUMP, "--rule", "big-keys"]).assert_failed_with("did you mean `big-key`?");
}

#[test]
fn globs_select_what_the_server_would() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |alphabet: &str, longest| -> String {
        (0..random.usize(1..=longest))
            .map(|_| char::from(alphabet.as_bytes()[random.usize(..alphabet.len())]))
            .collect()
    };
    let server = Server::start();
    (0..200).for_each(|_| server.run(&["SET", &text("ab*[]-^", 4), "x"]));
    let dump = server.save();
    for _ in 0..60 {
        let glob = text(r"ab**?[[]]-^\", 6);
        let mut expected: Vec<String> = server.query(&["KEYS", &glob]);
        let listed = keyward(["keys", dump.to_str().unwrap(), &format!("--match={glob}")]).stdout;
        let mut listed: Vec<_> = listed.lines().collect();
        expected.sort();
        listed.sort_unstable();
        assert_eq!(listed, expected, "{glob}");
    }
}

#[test]
fn odd_names_come_out_exactly_or_not_at_all() {
    let server = Server::start();
    for name in [&b"a b\nc"[..], b"b\xff", b"c\0d"] {
        server.run(&[b"SET", name, b"x"]);
    }
    let dump = server.save();
    let keys = |glob, format| keyward(["keys", dump.to_str().unwrap(), "--match", glob, "-f", format]);
    assert_eq!(keys("a*", "text").stdout, "\"a b\\nc\"\n");
    assert_eq!(keys("b*", "nul").bytes, b"b\xff\0");
    keys("c*", "nul").assert_failed_with("NUL");
    let row = keys("b*", "jsonl").json();
    assert_eq!(
        (&row["key_b64"], &row["key"], &row["family"], &row["len"]),
        (&"Yv8=".into(), &Value::Null, &Value::Null, &1.into())
    );
}

#[test]
fn explain_says_whose_a_key_is_and_what_is_stored() {
    let key = keyward(["explain", "mall:cart:user:666", MALL_DUMP, "-s", MALL_SCHEMA, "-f", "json"]).json();
    assert_eq!((&key["owner"], &key["deletable"]), (&"checkout".into(), &false.into()));
    assert_eq!((&key["stored"][0]["len"], &key["stored"][0]["breaks"][0]), (&6000.into(), &"big-key".into()));
    let code = keyward(["explain", "mall:captcha:login:13800138000", "-s", MALL_SCHEMA]).stdout;
    assert!(code.contains("login_code") && !code.contains("13800138000"));
    assert!(keyward(["explain", "nothing", MALL_DUMP]).stdout.contains("no such key"));
    assert!(keyward(["explain", "--rule", "long-name"]).stdout.contains("embstr"));
}
