//! Each command on a server, envs, and the rules that only a server can break.

use crate::*;

fn sorted(run: Run) -> Vec<String> {
    assert_eq!(run.code, 0, "{}", run.stderr);
    let mut lines: Vec<_> = run.stdout.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn a_server_and_its_dump_give_the_same_keys_and_schema() {
    let (desk, server) = (Desk::shop(), Server::start());
    Shop::new(6000).load(&server);
    for name in [&b""[..], b"a[x]b:1", b"axb:1", b"a\\b", b"line\r\nbreak", b"\xff\x00"] {
        server.run(&[b"SET", name, b"1"]);
    }
    let (url, dump) = (server.url(), server.save().display().to_string());
    for selection in [
        &[][..],
        &["--family", "cart"],
        &["--family", "product", "--family", "promo"],
        &["--family", "product", "--rule", "legacy-name"],
        &["--family", "temp_data"],
        &["--rule", "missing-ttl", "--rule", "wrong-type"],
        &["--where", "tenant=de"],
        &["--pattern", "a[x]b:{id}"],
        &["--match", "a[x]b*"],
    ] {
        let [live, saved] = [&url, &dump].map(|source| sorted(desk.run(&[&["keys", source], selection].concat())));
        assert!(live == saved && !live.is_empty(), "{selection:?}");
    }
    let [live, saved] = [&url, &dump].map(|source| {
        let keys =
            sorted(desk.run(&["keys", source, "-f", "jsonl"])).into_iter().map(|line| line.parse::<Value>().unwrap());
        keys.map(|key| ["key", "type", "expire_at_ms", "len", "family"].map(|field| key[field].clone()))
            .collect::<Vec<_>>()
    });
    assert!(live == saved);
    let [live, saved] = [&url, &dump].map(|source| {
        sorted(desk.run(&["infer", source])).into_iter().filter(|line| !line.starts_with('#')).collect::<Vec<_>>()
    });
    assert_eq!(live, saved);
    assert_eq!(desk.run(&["tree", &url, &dump, "-f", "json"]).complete()["keys"], 2 * 6006);
}

#[test]
fn a_selection_probes_only_what_its_glob_lets_through() {
    let (desk, server) = (Desk::shop(), Server::start());
    let truth = Shop::new(3000).load(&server);
    assert_eq!(sorted(desk.run(&["keys", &server.url()])).len(), 3000);
    assert!(calls(&server, "type") < 5);
    sorted(desk.run(&["keys", &server.url(), "--family", "orders", "-f", "jsonl"]));
    assert!(calls(&server, "type") < truth.families["orders"] + 5);
}

#[test]
fn explain_looks_one_key_up_without_a_scan() {
    let (desk, server) = (Desk::shop(), Server::start());
    server.run(&["HSET", "mall:cart:user:7", "sku", "1"]);
    let stored = |key| desk.run(&["explain", key, &server.url(), "-f", "json"]).json()["stored"].clone();
    let found = &stored("mall:cart:user:7")[0];
    assert!(found["type"] == "hash" && found["breaks"][0] == "missing-ttl", "{found}");
    assert!(found["encoding"].is_string() && found["memory"].is_u64() && found["idle_seconds"].is_u64(), "{found}");
    assert_eq!((list(&stored("absent")).count(), calls(&server, "scan")), (0, 0));
}

#[test]
fn an_address_is_its_env_and_an_env_is_its_address() {
    let server = Server::start();
    let env = |name: &str, url: &str| format!("envs.{name} = {{ url = '{url}', prefix = '{name}:' }}\n");
    let schema = format!("keys.a.pattern = 'a:{{id}}'\n{}", env("prod", &server.url()));
    let desk = Desk::with_schema(&(schema.clone() + "envs.test.prefix = 'test:'"));
    fill(&server, "prod:a:", 3);
    fill(&server, "test:a:", 2);
    for words in [&[&*server.url()][..], &["--env", "prod"]] {
        let report = desk.audit(words).complete();
        assert_eq!((&report["env"], count(&report, "foreign-key")), (&"prod".into(), 2));
        assert_eq!(sorted(desk.run(&[&["keys", "--family", "a"], words].concat())).len(), 3);
    }
    assert_eq!(sorted(desk.run(&["keys", &server.socket_url(), "--family", "a"])).len(), 5);
    desk.audit(&["--env", "test"]).fails_in_one_line("has no url");
    desk.write("keyward.toml", &(schema + &env("test", &server.url())));
    desk.audit(&[&server.url()]).fails_in_one_line("--env");
}

#[test]
fn the_live_only_rules_read_the_server() {
    let desk = Desk::with_schema("keys.jobs = { pattern = 'q:{id}', role = 'queue' }");
    let rules = ["dangerous-command", "eviction-risk", "expiry-backlog"];
    for server in Server::every() {
        fill(&server, "q:", 4);
        let report = desk.audit(&[&server.url()]).complete();
        assert!(rules.iter().all(|rule| count(&report, rule) == 0 && !is_unchecked(&report, rule)));
        server.run(&["KEYS", "*"]);
        server.run(&["CONFIG", "SET", "maxmemory", "1gb"]);
        server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
        let report = desk.audit(&[&server.url()]).complete();
        assert_eq!(rules.map(|rule| count(&report, rule)), [1, 4, 0]);
    }
}

#[test]
fn a_mass_expiry_is_a_backlog() {
    // A cycle may take a quarter of a tick, which at this rate is half a millisecond.
    let server = Server::builder().config("hz", 500).start();
    server.run(&["DEBUG", "SET-ACTIVE-EXPIRE", "0"]);
    server.load(|loader| (0..50_000).for_each(|id| loader.send("SET", format!("a:{id}"), &["x", "PX", "1"])));
    server.run(&["DEBUG", "SET-ACTIVE-EXPIRE", "1"]);
    wait_until("the cycle has hit its cap", || server.info("expired_time_cap_reached_count").as_deref() != Some("0"));
    assert_eq!(count(&Desk::shop().audit(&[&server.url()]).complete(), "expiry-backlog"), 1);
}

#[test]
fn a_shared_integer_has_no_idle_time_of_its_own() {
    for server in Server::every() {
        server.run(&["SET", "flag", "77"]);
        let is_shared = server.query::<u64>(&["OBJECT", "REFCOUNT", "flag"]) > 1;
        let explained = Desk::shop().run(&["explain", "flag", &server.url(), "-f", "json"]).json();
        assert_eq!(explained["stored"][0]["idle_seconds"].is_null(), is_shared);
    }
}

#[test]
fn split_entity_promises_no_more_than_hashes_save() {
    let desk = Desk::with_schema(
        &["name", "city", "mail"].map(|it| format!("keys.{it}.pattern = 'user:{it}:{{id}}'\n")).concat(),
    );
    for server in Server::every() {
        for value in ["7".into(), "x".repeat(5), "x".repeat(25), "x".repeat(40), "x".repeat(70)] {
            let audit = |names: &[&str], command, arguments: &[&str]| {
                server.run(&["FLUSHALL"]);
                let names = names.iter().flat_map(|name| (1000..1100).map(move |id| format!("{name}:{id}")));
                server.load(|loader| names.clone().for_each(|name| loader.send(command, name, arguments)));
                desk.audit(&[&server.url()]).complete()
            };
            let split = audit(&["user:name", "user:city", "user:mail"], "SET", &[&value]);
            let joined = audit(&["user"], "HSET", &["name", &value, "city", &value, "mail", &value]);
            let saved = number(&split["totals"]["memory"]).saturating_sub(number(&joined["totals"]["memory"]));
            let promised = list(&split["findings"]).find(|finding| finding["rule"] == "split-entity").map(|finding| {
                let (_, size) = finding["message"].as_str().unwrap().split_once("about ").unwrap();
                keyward_core::units::parse_size(size.trim_end_matches(" or more")).unwrap()
            });
            // The figure is rounded.
            assert!(promised.is_none_or(|promised| promised <= saved + 100), "{promised:?} of {saved} for {value}");
            assert!(promised.is_some() || value.len() > 5, "{value}");
            assert!(promised.is_none() || value.len() <= 64, "{value}");
        }
    }
}
