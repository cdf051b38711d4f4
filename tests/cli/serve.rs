//! `keyward serve`, with real servers and a real Prometheus.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use keyward_testkit::{Process, Server, Target, wait_until};

use crate::common::*;

fn get_as(host: &str, address: &str, path: &str) -> (u16, String) {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
}

fn get(address: &str, path: &str) -> (u16, String) {
    get_as(address, address, path)
}

fn serve(arguments: &[&str]) -> (Process, String) {
    serve_by(program(KEYWARD), arguments)
}

/// `command` runs keyward with the arguments that are added to it.
fn serve_by(mut command: Command, arguments: &[&str]) -> (Process, String) {
    command.args(["serve", "--listen", "0", "--interval", "50ms"]);
    command.args(arguments).stderr(Stdio::null());
    let (mut process, mut line) = (Process(command.spawn().unwrap()), String::new());
    BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    (process, line.split('/').nth(2).unwrap().into())
}

/// The first metrics that have this line.
fn metrics_with(address: &str, line: &str) -> String {
    let mut metrics = String::new();
    wait_until(line, || {
        metrics = get(address, "/metrics").1;
        metrics.lines().any(|given| given == line)
    });
    metrics
}

#[test]
fn prometheus_scrapes_it_and_schema_text_stays_text() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let [schema, config, log] = ["keyward.toml", "prometheus.yml", "log"].map(|name| folder.path().join(name));
    fs::write(&schema, "version = 1\n[keys.a]\npattern = 'a:{id}'\nttl = '1h'\nowner = \"x\\\"\\\\\\n}\"").unwrap();
    server.run(&["MSET", "a:1", "v", "a:2", "v"]);
    server.run(&["SETEX", "a:3", "3000", "v"]);
    let (_serve, address) = serve(&[&server.url(), "-s", schema.to_str().unwrap()]);
    let labels = r#"family="a",owner="x\"\\\n}",standing="declared""#;
    let metrics = metrics_with(&address, &format!("keyward_keys_without_ttl{{{labels}}} 2"));
    for end in [r#"within="10m"} 0"#, r#"within="1h"} 1"#, r#"keyward_findings{rule="missing-ttl"} 1"#] {
        assert!(metrics.contains(end), "{metrics}");
    }
    assert_cmd::Command::new("promtool").args(["check", "metrics"]).write_stdin(metrics).assert().success();

    let job = format!("{{job_name: keyward, scrape_interval: 1s, static_configs: [targets: ['{address}']]}}");
    fs::write(&config, format!("scrape_configs: [{job}]")).unwrap();
    // Not every release tells which port it was given.
    let api = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("prometheus");
    command.args(["--web.listen-address", &api, "--storage.tsdb.path=data", "--config.file"]).arg(config);
    let _prometheus = Process(command.current_dir(&folder).stderr(fs::File::create(&log).unwrap()).spawn().unwrap());
    wait_until("Prometheus is ready", || fs::read_to_string(&log).unwrap().contains("ready to receive"));
    wait_until("Prometheus has the keys", || get(&api, "/api/v1/query?query=keyward_keys").1.contains(",\"3\"]"));
}

#[test]
fn an_outage_keeps_the_last_figures_and_a_stuck_scan_holds_up_no_scrape() {
    let mut server = Server::start();
    server.run(&["SET", "a", "v"]);
    server.save();
    server.kill();
    let (_serve, address) = serve(&[&server.url(), "--no-schema", "--timeout", "5m"]);
    assert!(!metrics_with(&address, "keyward_audit_success 0").contains("keys"));
    assert_eq!(get(&address, "/report.json").0, 503);
    server.restart();
    metrics_with(&address, "keyward_audit_success 1");
    server.pause();
    assert!(metrics_with(&address, "keyward_audit_running 1").contains("keyward_keyspace_keys 1\n"));
    server.resume();
    server.run(&["CONFIG", "SET", "requirepass", "changed"]);
    assert!(metrics_with(&address, "keyward_audit_success 0").contains("keyward_keyspace_keys 1\n"));
    assert!(["/", "/status.json"].iter().all(|path| get(&address, path).1.contains(&format!("\"{}: ", server.url()))));
}

#[test]
fn labels_hold_no_key_and_reports_are_masked() {
    let server = Server::start();
    server.run(&["MSET", "lonely", "v", "mail:ann@example.com", "v"]);
    server.load(|loader| (0..200).for_each(|id| loader.send("SET", format!("user:{id}"), &["v"])));
    let (_serve, address) = serve(&[&server.url(), "--no-schema"]);
    let metrics = metrics_with(&address, r#"keyward_keys{family="(other)",owner="",standing="inferred"} 2"#);
    assert!(metrics.contains("family=\"user\"") && !metrics.contains("lonely"), "{metrics}");
    for (status, body) in ["/", "/report.json?x"].map(|path| get(&address, path)) {
        assert!(status == 200 && body.contains("lonely") && !body.contains("ann@"));
    }
}

#[test]
fn a_folder_is_read_anew_and_a_damaged_dump_is_a_failure() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    server.run(&["SET", "a", "v"]);
    let dump = fs::read(server.save()).unwrap();
    fs::write(folder.path().join("1.rdb"), &dump).unwrap();
    let (_serve, address) = serve(&[folder.path().to_str().unwrap(), "--no-schema"]);
    metrics_with(&address, "keyward_keyspace_keys 1");
    fs::write(folder.path().join("2.rdb"), &dump[..dump.len() - 12]).unwrap();
    assert!(metrics_with(&address, "keyward_audit_success 0").contains("keyward_keyspace_keys 1\n"));
    server.run(&["RENAME", "a", "b"]);
    fs::copy(server.save(), folder.path().join("2.rdb")).unwrap();
    metrics_with(&address, "keyward_keyspace_keys 2");
}

#[test]
fn refuses_other_host_names_and_what_it_cannot_serve() {
    let (_serve, address) = serve(&[MALL_DUMP, "--allow-host", "proxy.test"]);
    for (host, status) in [("localhost:1", 200), ("[::1]:1", 200), ("Proxy.test", 200), ("localhost.test:1", 403)] {
        assert_eq!(get_as(host, &address, "/metrics").0, status, "{host}");
    }
    assert_eq!(get(&address, "/nothing").0, 404);
    keyward(["serve", MALL_DUMP, "--listen", &address]).assert_failed_with("can't listen");
    keyward(["serve", "-", "--listen", "0"]).assert_failed_with("only once");
}

#[test]
fn more_idle_and_slow_clients_than_file_descriptors_stop_neither_scrapes_nor_audits() {
    let (server, mut shell) = (Server::start(), program("sh"));
    shell.args(["-c", r#"ulimit -n 100 && exec "$@""#, "sh", KEYWARD]);
    let (_serve, address) = serve_by(shell, &[&server.url(), "--no-schema"]);
    metrics_with(&address, "keyward_keyspace_keys 0");
    // They say nothing, stop halfway, or ask and never read.
    let requests = ["", "GET /metrics HTTP/1.1\r\nHo", "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let connect = |request: &&str| {
        let mut client = TcpStream::connect(&address).unwrap();
        client.write_all(request.as_bytes()).unwrap();
        client
    };
    let _clients: Vec<_> = requests.iter().cycle().take(210).map(connect).collect();
    server.run(&["SET", "a", "v"]);
    let metrics = metrics_with(&address, "keyward_keyspace_keys 1");
    assert!(metrics.contains("keyward_audits_total{result=\"failure\"} 0"), "{metrics}");
}

#[test]
fn a_secret_that_a_whole_family_shares_is_in_no_label_or_page() {
    let server = Server::start();
    for prefix in ["login:password:hunter2", "mail:ann@example.com"] {
        server.load(|loader| (0..200).for_each(|id| loader.send("SET", format!("{prefix}:{id}"), &["v"])));
    }
    let (_serve, address) = serve(&[&server.url(), "--no-schema"]);
    metrics_with(&address, "keyward_keyspace_keys 400");
    for (_, body) in ["/metrics", "/", "/report.json"].map(|path| get(&address, path)) {
        assert!(body.contains("login") && !body.contains("hunter2") && !body.contains("ann@"), "{body}");
    }
}

#[test]
fn a_dead_instance_costs_only_its_own_metrics_and_the_history_outlives_a_restart() {
    let (alive, mut dying, folder) = (Server::start(), Server::start(), tempfile::tempdir().unwrap());
    let names = [format!("a={}", alive.url()), format!("b={}", dying.url())];
    let arguments =
        [&names[0], &names[1], "--no-schema", "--timeout", "1s", "--history", folder.path().to_str().unwrap()];
    let (first, address) = serve(&arguments);
    let metrics = metrics_with(&address, r#"keyward_keyspace_keys{source="b"} 0"#);
    assert_cmd::Command::new("promtool").args(["check", "metrics"]).write_stdin(metrics).assert().success();
    dying.kill();
    metrics_with(&address, r#"keyward_source_up{source="b"} 0"#);
    alive.run(&["SET", "a", "v"]);
    let metrics = metrics_with(&address, r#"keyward_keyspace_keys{source="a"} 1"#);
    assert!(!metrics.contains(r#"keys{source="b"}"#) && metrics.contains("keyward_audit_success 0"), "{metrics}");
    drop(first);

    dying.restart();
    let (_second, address) = serve(&arguments);
    metrics_with(&address, "keyward_audit_success 1");
    let report: serde_json::Value = serde_json::from_str(&get(&address, "/report.json").1).unwrap();
    assert!(report["complete"] == true && list(&report["history"]["times_ms"]).count() > 2, "{report}");
}
