//! A change takes the keys that the report and the plan showed.

use super::*;

fn size(server: &Server) -> u64 {
    server.query(&["DBSIZE"])
}

#[test]
fn a_finding_its_list_its_plan_and_its_purge_agree() {
    let schema = "version = 1
        envs.main = {}
        envs.test.prefix = 'test:'
        keys.item = { pattern = 'shop:item:{id:any}', ttl = '1h', type = 'string', was = 'item_{id}', max_value = 100 }";
    let fill = |server: &Server| {
        server.run(&["FLUSHALL"]);
        server.run(&["SET", "model", "value"]);
        let payload: Vec<u8> = server.query(&["DUMP", "model"]);
        server.load(|loader| {
            for id in 0..1200 {
                loader.send("SET", format!("shop:item:{{hot}}:{id}"), &["x", "EX", "3000"]);
            }
            for id in 0..20 {
                loader.send("SET", format!("shop:item:{id}"), &["x".repeat(id * 100)]);
                loader.send("SADD", format!("shop:item:set{id}"), &["x"]);
                loader.send("SET", format!("item_{id}"), &["x"]);
                loader.send("SET", format!("test:shop:item:{id}"), &["x"]);
                loader.send("RESTORE", format!("Cold:{id}"), &[&b"0"[..], &payload, b"IDLETIME", b"9000000"]);
            }
        });
    };
    let server = Server::start();
    let desk = Desk::new(server.url(), schema);
    fill(&server);
    let report = desk.run(&["audit", "--env", "main", "-f", "json"]).json();
    let rules = ["hot-slot", "expiry-storm", "idle-family", "foreign-key", "missing-ttl", "wrong-type", "big-key"];
    for rule in rules.into_iter().chain(["legacy-name", "unknown-key", "mixed-case"]) {
        fill(&server);
        let (count, before) = (common::count_of(&report, rule), size(&server));
        let purge = ["purge", "--env", "main", "--rule", rule];
        let listed = desk.run(&[&["keys"], &purge[1..]].concat()).ok().lines().count() as u64;
        let planned = desk.run(&[&purge[..], &["-f", "json"]].concat()).expect(0).changed();
        let purged = desk.apply(&purge, rule).expect(0).changed();
        assert!(
            count > 0 && [listed, planned, purged, before - size(&server)] == [count; 4],
            "{rule}: {count}, {listed}, {planned}, {purged}"
        );
    }
}

#[test]
fn an_undeclared_queue_or_lock_is_guarded_under_every_selector() {
    let server = Server::start();
    server.run(&["RPUSH", "bull:mail:wait", "1"]);
    server.run(&["HSET", "bull:mail:meta", "a", "1"]);
    server.run(&["SET", "bull:mail:stalled-check", "1"]);
    for schema in ["--no-schema", "--schema=keyward.toml"] {
        for selector in [["--match", "bull:mail:w*"], ["--pattern", "bull:{queue}:wait"], ["--name", "bull:mail:wait"]]
        {
            let (desk, words) = (Desk::new(server.url(), SCHEMA), [&["purge", schema], &selector[..]].concat());
            assert_eq!(desk.run(&[&words[..], &["-f", "json"]].concat()).expect(1).left("guarded-role"), 1);
            assert_eq!(desk.apply(&words, "j").expect(1).left("guarded-role"), 1);
        }
    }
    assert_eq!(size(&server), 3);
    server.run(&["FLUSHALL"]);
    server.run(&["MSET", "app:Lock:1", "1", "app:Lock:2", "1", "app:clock:1", "1"]);
    let desk = Desk::new(server.url(), SCHEMA);
    let held = desk.apply(&["purge", "--match", "app:*"], "held").expect(1);
    assert_eq!((held.changed(), held.left("guarded-role")), (1, 2));
    let family = held.json()["left"][0]["family"].as_str().unwrap().to_owned();
    assert_eq!(desk.apply(&["purge", "--match", "app:*", "--allow", &family], "allowed").expect(0).changed(), 2);
}

#[test]
fn an_erasure_exits_with_0_only_when_nothing_is_left() {
    let server = Server::start();
    server.run(&["MSET", "de:cart:4711", "1", "seen:4711", "1", "fr:cart:4711", "1", "de:cart:1", "1"]);
    let schema = "kinds.tenant = ['de']\nkeys.cart = {pattern = '{tenant:tenant}:cart:{uid:int}', role = 'data'}\nkeys.seen.pattern = 'seen:{uid:int}'";
    let (desk, erase) = (Desk::new(server.url(), schema), ["purge", "--where", "uid=4711", "--allow", "cart"]);
    assert!(desk.run(&erase[..3]).expect(1).stdout.contains("--allow cart"));
    assert!(desk.run(&[&["keys"], &erase[1..3]].concat()).expect(0).stderr.contains("fr:cart:4711"));
    let erased = desk.apply(&erase, "first").expect(1);
    assert_eq!((erased.changed(), erased.left("near-miss"), size(&server)), (2, 1, 2));
    desk.apply(&["purge", "--name", "fr:cart:4711"], "second").expect(0);
    desk.apply(&erase, "third").expect(0);
    desk.apply(&["purge", "--match", "*", "--allow", "crat"], "typo").assert_failed_with("did you mean `cart`");
}

#[test]
fn a_schema_with_no_families_selects_nothing() {
    let server = Server::start();
    server.run(&["SET", "shop:user:1", "1"]);
    Desk::new(server.url(), "")
        .apply(&["purge", "--rule", "unknown-key"], "j")
        .assert_failed_with("at least one family");
    assert_eq!(size(&server), 1);
}

#[test]
fn a_protected_env_that_may_share_the_server_keeps_its_keys() {
    let server = Server::start();
    server.run(&["SET", "prod:item:1", "1"]);
    let desk = Desk::new(
        server.url(),
        &format!("{SCHEMA}envs.prod = {{prefix = 'prod:', protected = true}}\nenvs.test.prefix = 'test:'"),
    );
    assert_eq!(
        desk.apply(&["purge", "--env", "test", "--rule", "foreign-key"], "j").expect(1).left("shared-server"),
        1
    );
    assert_eq!(size(&server), 1);
}

#[test]
fn a_plan_shows_databases_durations_and_what_the_journal_will_hold() {
    let server = Server::start();
    server.run(&["SET", "item:1", "1", "EX", "2505700"]);
    server.run(&["COPY", "item:1", "item:2", "DB", "13"]);
    let desk = Desk::new(server.url(), SCHEMA);
    let plan = |words: &[&str]| desk.run(words).ok().split_whitespace().collect::<Vec<_>>().join(" ");
    let purge = plan(&["purge", "--family", "item"]);
    assert!(purge.contains("db 0 (1 key), db 13 (1 key)") && purge.contains("values of 2 keys"), "{purge}");
    assert!(!plan(&["purge", "--family", "item", "--no-undo"]).contains("values of"));
    let fix = plan(&["fix-ttl"]);
    assert!(fix.contains("from 29d to 1") && fix.contains("policy is 1h + 10m"), "{fix}");
}

#[test]
fn names_are_taken_as_keys_prints_them() {
    let server = Server::start();
    let names: [&[u8]; 5] = [b"a b\n\xac", b"a[1]", b"a1", b"\"a1\"", b""];
    names.iter().for_each(|&name| server.run(&[b"SET", name, b"1"]));
    let desk = Desk::new(server.url(), SCHEMA);
    for (index, printed) in desk.run(&["keys"]).ok().lines().enumerate() {
        assert!(!desk.run(&["explain", printed]).ok().contains("no such key"), "{printed}");
        assert_eq!(desk.run(&["keys", "--name", printed]).ok(), format!("{printed}\n"));
        let selector = if printed.starts_with('"') { ["--match", "--pattern"][index % 2] } else { "--name" };
        assert_eq!(desk.apply(&["purge", selector, printed], &index.to_string()).expect(0).changed(), 1, "{printed}");
    }
    assert_eq!(size(&server), 0);
}

#[test]
fn an_undo_names_the_inferred_families_as_its_change_did() {
    let server = Server::start();
    server.load(|loader| (0..30).for_each(|id| loader.send("SET", format!("report:daily:{id}"), &["1"])));
    let desk = Desk::new(server.url(), SCHEMA);
    let family = |run: Run| run.expect(0).json()["changes"][0]["family"].as_str().map(str::to_owned);
    let purged = family(desk.apply(&["purge", "--rule", "unknown-key"], "j"));
    assert!(purged.is_some());
    assert_eq!(family(desk.undo("j")), purged);
}
