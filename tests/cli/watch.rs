//! `keyward watch` on real servers.

use std::process::Child;

use keyward_testkit::{Cluster, Proxy, Server, Target, wait_until};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::common::*;

const SCHEMA: &str = "version = 1
keys.page = { pattern = 'page:{id}', ttl = '10m', owner = 'web', was = 'p_{id}' }
keys.code = { pattern = 'code:{phone:phone}' }";

struct Watch(Option<Child>, #[expect(dead_code, reason = "the file lives as long as this")] NamedTempFile);

impl Watch {
    fn start<'s>(url: &str, servers: impl IntoIterator<Item = &'s Server>, options: &str) -> Self {
        let schema = NamedTempFile::new().unwrap();
        std::fs::write(&schema, SCHEMA).unwrap();
        let mut command = process(["watch", url, "-d", "5m", "--timeout", "2m"]);
        command.args(options.split(' '));
        if !options.contains("--no-schema") {
            command.arg("-s").arg(schema.path());
        }
        let watch = Self(Some(command.spawn().unwrap()), schema);
        servers.into_iter().for_each(|server| wait_until("the watch starts", || is_watched(server)));
        watch
    }

    fn signal(&self, which: Signal) {
        signal(self.0.as_ref().unwrap(), which);
    }

    fn end(mut self) -> Run {
        finish(self.0.take().unwrap())
    }

    fn report(self) -> Value {
        self.signal(Signal::SIGTSTP);
        let report = self.end().json();
        assert_eq!(report["complete"], true, "{report}");
        report
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

const JSON: &str = "--max-lag 2m -f json";

/// CLIENT LIST does not show in the feed.
fn is_watched(server: &Server) -> bool {
    server.query::<String>(&["CLIENT", "LIST"]).contains("flags=O")
}

/// As one pipeline, from a client with this name.
fn send(server: &Server, name: &str, commands: &str) {
    let mut pipeline = redis::pipe();
    for command in format!("HELLO 2 SETNAME {name};{commands}").split(';') {
        pipeline.add_command(redis::Cmd::new()).arg(Vec::from_iter(command.split_whitespace()));
    }
    pipeline.exec(&mut redis::Client::open(server.url()).unwrap().get_connection().unwrap()).unwrap();
}

fn rows(report: &Value, table: &str, fields: &[&str]) -> Value {
    let rows = list(&report[table]);
    let mut rows: Vec<Value> = rows.map(|row| fields.iter().map(|&field| row[field].clone()).collect()).collect();
    rows.sort_by_key(Value::to_string);
    rows.into()
}

#[test]
fn finds_the_keys_of_each_command_and_counts_a_script_once() {
    for server in Server::every() {
        let watch = Watch::start(&server.url(), [&server], JSON);
        let commands = "MSET page:1 hunter2 page:2 hunter2;MGET page:1 page:2 page:3;OBJECT ENCODING page:1;\
            MEMORY USAGE page:1;XREAD COUNT 1 STREAMS page:4 page:5 0 0;ZUNIONSTORE page:6 2 page:7 page:8 WEIGHTS 1 2;\
            SORT page:9 STORE page:10;BITOP AND page:11 page:1;PUBLISH page:1 hunter2;WATCH page:1;\
            EVAL redis.call('get',KEYS[1]) 1 page:1;GET code:5550100123";
        send(&server, "app", commands);
        let report = watch.report();
        assert_eq!(rows(&report, "families", &["name", "reads", "writes"]), json!([["code", 1, 0], ["page", 12, 5]]));
        assert_eq!(rows(&report, "clients", &["client_name", "commands"])[0], json!(["app", 13]));
        assert_eq!(report["totals"]["script_commands"], 1);
        assert_eq!(report["hot_keys"][0]["key"], "page:1");
        let text = report.to_string();
        assert!(text.contains("code:***") && !text.contains("hunter2") && !text.contains("5550100123"), "{text}");
    }
}

#[test]
fn names_the_clients_at_fault_and_no_others() {
    for server in Server::every() {
        server.run(&["SET", "page:old", "1", "EX", "600"]);
        let watch = Watch::start(&server.url(), [&server], JSON);
        send(&server, "good", "SET page:1 v EX 600;SET page:2 v;EXPIRE page:2 600;INCR page:old;DEL junk;GET junk");
        send(&server, "bad", "SET page:3 ex;HSET page:4 f v;SET p_1 v;KEYS *;EVAL redis.call('set','junk',1) 0");
        let expected = [("dangerous-command", 1), ("legacy-name", 1), ("missing-ttl", 2), ("unknown-key", 1)];
        let findings = rows(&watch.report(), "findings", &["rule", "count", "client_name"]);
        assert_eq!(findings, json!(expected.map(|(rule, count)| json!([rule, count, "bad"]))));
    }
}

#[test]
fn infers_families_over_all_shards_with_exact_counts() {
    let cluster = Cluster::start(2);
    let watch = Watch::start(&cluster.url(), &cluster.primaries, &format!("{JSON} --no-schema"));
    cluster.load(|loader| {
        for id in 0..40_000 {
            loader.send("SETEX", format!("user:{id}"), &["600", "v"]);
            loader.send("EXISTS", if id % 2 == 0 { "config".into() } else { format!("user:{id}") }, &[""; 0]);
        }
    });
    let report = watch.report();
    let families = json!([["config", 20_000, 0], ["user", 20_000, 40_000]]);
    assert_eq!(rows(&report, "families", &["name", "reads", "writes"]), families);
    assert_eq!(rows(&report, "hot_keys", &["key", "reads"])[0], json!(["config", 20_000]));
}

#[test]
fn names_stay_text_and_one_database_can_be_picked() {
    let server = Server::start();
    let watch = Watch::start(&format!("{}/0", server.url()), [&server], "--max-lag 2m");
    server.run(&[&b"SET"[..], b"\x1b[2J\xff", b"v"]);
    send(&server, "app", "SELECT 1;SET elsewhere v");
    watch.signal(Signal::SIGTSTP);
    let Run { code, stdout: text, .. } = watch.end();
    assert!(text.contains("shares are estimates"), "{text}");
    assert!(
        code == 1 && text.contains(r"\x1b[2J\xff") && !text.contains(['\x1b']) && !text.contains("elsewhere"),
        "{text}"
    );
}

#[test]
fn the_server_hangs_up_on_a_frozen_watch_before_it_evicts() {
    for server in Server::every() {
        server.run(&["CONFIG", "SET", "maxmemory", "60mb"]);
        server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
        let watch = Watch::start(&server.url(), [&server], JSON);
        wait_until("it has subscribed", || server.info("pubsub_channels").unwrap() == "1");
        watch.signal(Signal::SIGSTOP);
        // Each of these bytes takes four in the feed.
        (0..300).for_each(|_| server.run(&[&b"SET"[..], b"page:1", &[0; 100_000]]));
        assert!(!is_watched(&server) && server.info("evicted_keys").unwrap() == "0");
        watch.signal(Signal::SIGCONT);
        let Run { code, stdout: report, .. } = watch.end();
        assert!(code == 2 && report.contains("\"complete\": false"), "{report}");
    }
}

#[test]
fn leaves_when_large_values_cost_the_server_much_unless_told_to_stay() {
    for server in Server::every() {
        let write = || server.run(&[&b"SET"[..], b"page:1", &vec![b'v'; 17 << 20]]);
        let watch = Watch::start(&server.url(), [&server], JSON);
        write();
        wait_until("the watch has left", || !is_watched(&server));
        let report = watch.end().expect(2).json();
        assert_eq!((&report["complete"], &report["totals"]["writes"]), (&json!(false), &json!(1)));
        assert!(report["nodes"][0]["failure"].as_str().unwrap().contains("large values"), "{report}");

        let watch = Watch::start(&server.url(), [&server], &format!("{JSON} --ignore-cost"));
        write();
        assert_eq!(watch.report()["totals"]["writes"], 1);
    }
}

#[test]
fn its_own_questions_about_the_load_are_not_traffic() {
    let server = Server::start();
    let report = keyward(["watch", &server.url(), "-d", "600ms", "--max-lag", "2m", "-f", "json"]).expect(0).json();
    assert_eq!(report["totals"]["commands"], 0);
}

#[test]
fn a_lost_link_is_not_reported_as_quiet() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let watch = Watch::start(&proxy.url(), [&server], JSON);
    proxy.cut();
    assert_eq!(watch.end().code, 2);
}

#[test]
fn ends_by_itself_and_refuses_what_is_unsafe() {
    let server = Server::start();
    let watch =
        |options: &[&str]| keyward([&["watch", &server.url(), "-d", "100ms", "--max-lag", "2m"], options].concat());
    assert!(watch(&[]).stdout.starts_with("0 commands"));
    server.run(&["ACL", "SETUSER", "plain", "on", "nopass", "+@all", "-monitor", "&*"]);
    watch(&["--user", "plain"]).assert_failed_with("may not run MONITOR");
    server.run(&["CONFIG", "SET", "maxmemory", "10mb"]);
    watch(&[]).assert_failed_with("headroom is too small");
    assert_eq!(watch(&["--ignore-headroom"]).code, 0);
    server.run(&["ACL", "SETUSER", "plain", "+monitor", "-subscribe"]);
    watch(&["--user", "plain"]).assert_failed_with("nothing limits");
    keyward(["watch", MALL_DUMP]).assert_failed_with("name a running server");
}

#[test]
fn no_key_family_or_client_shows_a_secret() {
    for options in ["-f json", "--no-schema -f json", "--no-schema --all"] {
        let server = Server::start();
        let watch = Watch::start(&server.url(), [&server], &format!("--max-lag 2m {options}"));
        let writes = (0..200).map(|id| format!("SET login:password:hunter2:{id} v;SET mail:ann@example.com:{id} v;"));
        let commands = writes.collect::<String>() + "SET user:password:hunter2 v;KEYS mail:ann@example.com:*";
        send(&server, "worker:ann@example.com", &commands);
        send(&server, &format!("{}:ann@example.com", "w".repeat(95)), "FLUSHDB");
        watch.signal(Signal::SIGTSTP);
        let text = watch.end().stdout;
        assert!(text.contains("worker:***") && !text.contains("hunter2") && !text.contains("ann@"), "{text}");
    }
}

/// A connection of this ACL user, with the same name.
fn log_in(server: &Server, user: &str) -> redis::Connection {
    server.run(&["ACL", "SETUSER", user, "on", "nopass", "~*", "+@all"]);
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    redis::cmd("HELLO").arg(&["2", "AUTH", user, "any", "SETNAME", user]).exec(&mut connection).unwrap();
    connection
}

#[test]
fn one_slow_client_among_fast_ones_is_first() {
    // The slow client sends the same command as the fast ones. Its calls are all in the slow log, or none is.
    for (server, threshold) in ["1000", "-1"].into_iter().flat_map(|at| Server::every().map(move |server| (server, at)))
    {
        server.run(&["CONFIG", "SET", "slowlog-log-slower-than", threshold]);
        server.load(|loader| {
            loader.send("SADD", "report:1", &Vec::from_iter((0..20_000).map(|member| format!("m{member}"))));
            loader.send("SADD", "page:1", &["m"]);
        });
        let (mut fast, mut slow) = (["web", "api"].map(|user| log_in(&server, user)), log_in(&server, "batch"));
        let watch = Watch::start(&server.url(), [&server], &format!("{JSON} --ignore-cost"));
        for _ in 0..10 {
            let mut pipeline = redis::pipe();
            (0..100).for_each(|_| _ = pipeline.cmd("SDIFF").arg(&["page:1", "page:1"]));
            fast.iter_mut().for_each(|connection| pipeline.exec(connection).unwrap());
            redis::cmd("SUNION").arg(&["page:2", "page:2"]).exec(&mut fast[0]).unwrap();
            redis::cmd("SDIFF").arg(&["report:1", "page:1"]).exec(&mut slow).unwrap();
        }
        let report = watch.report();
        let (first, total) = (&report["clients"][0], number(&report["totals"]["server_time_us"]));
        assert!(first["client_name"] == "batch" && first["user"] == "batch" && first["commands"] == 10, "{report}");
        assert!(number(&first["server_time_us"]) > total / 2, "{report}");
        assert_eq!(first["request_bytes"], 10 * "SDIFFreport:1page:1".len());
        assert_eq!(report["families"][0]["name"], "report", "{report}");
        let logged = &report["slow_commands"][0];
        assert!(threshold == "-1" || (logged["command"] == "SDIFF" && logged["family"] == "report"), "{report}");
    }
}

#[test]
fn a_script_and_a_command_that_the_feed_hides_have_their_time_once() {
    for server in Server::every() {
        let (mut sleeper, mut scripter) = (log_in(&server, "sleeper"), log_in(&server, "scripter"));
        let watch = Watch::start(&server.url(), [&server], &format!("{JSON} --ignore-cost"));
        redis::cmd("DEBUG").arg(&["SLEEP", "0.1"]).exec(&mut sleeper).unwrap();
        let script = "redis.call('SETRANGE', 'page:1', 30000000, 'x')";
        redis::cmd("EVAL").arg(&[script, "0"]).exec(&mut scripter).unwrap();
        let report = watch.report();
        let time =
            |name: &str| number(&list(&report["clients"]).find(|it| it["user"] == name).unwrap()["server_time_us"]);
        let measured: u64 = server.info("cmdstat_eval").unwrap().split(['=', ',']).nth(3).unwrap().parse().unwrap();
        assert!(time("sleeper") >= 100_000 && time("scripter").abs_diff(measured) <= 1, "{measured} {report}");
        assert_eq!(report["families"][0]["server_time_us"], time("scripter"));
    }
}

#[test]
fn selectors_narrow_everything() {
    let server = Server::start();
    for selector in ["--match page:1", "--family page --where id=1", "--pattern page:{id} --name page:1"] {
        let watch = Watch::start(&server.url(), [&server], &format!("{JSON} {selector}"));
        send(&server, "app", "SET page:1 v;SET page:2 v;MGET page:2 page:1;SET junk v;KEYS *");
        let report = watch.report();
        assert_eq!(rows(&report, "families", &["name", "reads", "writes", "commands"]), json!([["page", 1, 1, 2]]));
        assert_eq!(rows(&report, "findings", &["rule", "count"]), json!([["missing-ttl", 1]]));
        assert_eq!(report["totals"]["commands"], 2);
    }
    keyward(["watch", &server.url(), "--rule", "big-key"]).assert_failed_with("by their names alone");
}

#[test]
fn hot_keys_are_named_without_monitor() {
    for server in Server::every() {
        let arguments = ["watch", &server.url(), "--no-monitor", "-d", "5m", "--timeout", "2m", "-f", "json"];
        let load = || {
            send(
                &server,
                "app",
                &("SET cold v;".to_owned() + &["SETRANGE mail:ann@example.com 99999 v"; 500].join(";")),
            )
        };
        let report = if server.binary().has_redis(8, 6) && !server.binary().has_valkey(0, 0) {
            let watch = process(arguments).spawn().unwrap();
            wait_until("tracking has started", || server.info("cmdstat_hotkeys|start").is_some());
            keyward(arguments).assert_failed_with("another HOTKEYS session");
            load();
            signal(&watch, Signal::SIGTSTP);
            let report = finish(watch).expect(0).json();
            assert_eq!(server.query::<redis::Value>(&["HOTKEYS", "GET"]), redis::Value::Nil);
            report
        } else {
            keyward(arguments).assert_failed_with("ends in lfu");
            server.run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lfu"]);
            load();
            keyward(arguments).expect(0).json()
        };
        assert_eq!((&report["hot_keys"][0]["key"], server.info("cmdstat_monitor")), (&json!("mail:***"), None));
    }
}

#[test]
fn few_large_replies_outweigh_many_small_ones() {
    let server =
        Server::builder().binary(keyward_testkit::Binary::newest()).config("slowlog-log-slower-than", -1).start();
    server.load(|loader| (0..2000).for_each(|id| loader.send("ZADD", "page:1", &[id.to_string(), format!("m{id}")])));
    let (mut web, mut export) = (log_in(&server, "web"), log_in(&server, "export"));
    let watch = Watch::start(&server.url(), [&server], &format!("{JSON} --ignore-cost"));
    for _ in 0..40 {
        (0..10).for_each(|_| redis::cmd("ZRANGE").arg(&["page:1", "0", "0"]).exec(&mut web).unwrap());
        redis::cmd("ZRANGE").arg(&["page:1", "0", "-1", "WITHSCORES"]).exec(&mut export).unwrap();
    }
    let report = watch.report();
    let first = &report["clients"][0];
    // Older servers don't tell the bytes of replies, and this is over too soon for the periods to tell.
    assert_eq!(first["reply_bytes"].is_u64(), server.binary().has_redis(8, 0) || server.binary().has_valkey(8, 0));
    assert!(first["reply_bytes"].is_null() || first["client_name"] == "export", "{report}");
}

#[test]
fn the_time_goes_to_the_client_in_whose_periods_it_was_spent() {
    for server in Server::every() {
        server.run(&["CONFIG", "SET", "slowlog-log-slower-than", "-1"]);
        server.load(|loader| {
            (0..20_000).for_each(|id| loader.send("ZADD", "page:1", &[id.to_string(), format!("m{id}")]));
        });
        let watch = Watch::start(&server.url(), [&server], &format!("{JSON} --ignore-cost"));
        // They close before the watch ends, so no server tells the size of their replies.
        let (mut web, mut export) = (log_in(&server, "web"), log_in(&server, "export"));
        let beats = || server.info("cmdstat_ping").unwrap_or_default();
        for round in 0..90 {
            let before = beats();
            for _ in 0..10 {
                // The pause leaves room in the feed for a call as slow as the export's share.
                std::thread::sleep(std::time::Duration::from_millis(1));
                redis::cmd("ZRANGE").arg(&["page:1", "0", "0"]).exec(&mut web).unwrap();
            }
            if round % 3 == 0 {
                redis::cmd("ZRANGE").arg(&["page:1", "0", "-1", "WITHSCORES"]).exec(&mut export).unwrap();
            }
            wait_until("a period has ended", || beats() != before);
        }
        drop((web, export));
        let report = watch.report();
        let place = |name: &str| list(&report["clients"]).position(|client| client["client_name"] == name).unwrap();
        assert!(place("export") < place("web"), "{report}");
    }
}
