//! Logging in, TLS, and servers that allow little.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use keyward_testkit::{Binary, Tls};

use crate::*;

/// As in docs/servers.md.
const LEAST_ACL: &str = "%R~* -@all +ping +info +scan +select +type +pttl +memory|usage +time +client|no-touch";

/// Gives the address for that user.
fn add_user(server: &Server, rights: &str) -> String {
    let mut rights = rights.to_owned();
    if !server.binary().has_redis(7, 2) {
        rights = rights.replace("%R~", "~").replace(" +client|no-touch", "");
    }
    server.run(
        &["ACL", "SETUSER", "audit", "reset", "on", ">hunter2"]
            .into_iter()
            .chain(rights.split(' '))
            .collect::<Vec<_>>(),
    );
    format!("redis://audit:hunter2@{}", server.address())
}

#[test]
fn the_least_acl_is_enough_on_every_release() {
    assert!(include_str!("../../docs/servers.md").contains(LEAST_ACL));
    let desk = Desk::shop();
    for server in Server::every() {
        let truth = Shop::new(12_000).load(&server);
        let run = desk.audit(&[&add_user(&server, LEAST_ACL)]);
        assert!(is_unchecked(&run.matches(&truth), "idle-family"));
        assert!(!run.stdout.contains("hunter2") && run.stdout.contains("--user audit"));
    }
}

#[test]
fn the_least_acl_is_enough_on_a_cluster() {
    let cluster = keyward_testkit::Cluster::start(2);
    let truth = Shop::new(12_000).load(&cluster);
    let urls: Vec<_> = cluster.nodes().map(|node| add_user(node, &format!("{LEAST_ACL} +cluster|slots"))).collect();
    Desk::shop().audit(&[&urls[0]]).matches(&truth);
    Desk::shop().audit(&[&add_user(&cluster.primaries[0], LEAST_ACL)]).fails_in_one_line("CLUSTER SLOTS");
}

#[test]
fn what_is_not_allowed_is_unknown_and_said_to_be_unchecked() {
    let desk = Desk::shop();
    let hosted = ["CONFIG", "MEMORY", "OBJECT", "CLIENT", "INFO", "TIME"];
    let server = hosted
        .iter()
        .fold(Server::builder(), |server, name| server.config("rename-command", format!("{name} \"\"")))
        .start();
    let mut truth = Shop::new(6000).load(&server);
    truth.rules.remove("big-key");
    server.run(&["MOVE", "mall:switch:feature-40", "7"]);
    let report = desk.audit(&[&server.url()]).matches(&truth);
    assert!(report["totals"]["memory"].is_null());
    assert!(
        ["big-key", "idle-family", "eviction-risk", "dangerous-command"].iter().all(|rule| is_unchecked(&report, rule))
    );
    desk.audit(&[&server.url(), "--snapshot"]).fails_in_one_line("headroom is unknown");
}

#[test]
fn rights_that_the_counts_need_are_named() {
    let (desk, server) = (Desk::shop(), Server::start());
    fill(&server, "a:", 10);
    fill(&server, "b:", 5);
    desk.audit(&[&add_user(&server, "~* +@all -scan")]).fails_in_one_line("may not run SCAN");
    desk.audit(&[&add_user(&server, &LEAST_ACL.replace(" +pttl", ""))]).fails_in_one_line("may not run PTTL");
    desk.audit(&[&add_user(&server, "~a:* +@all")]).incomplete("hide 5 keys");
    desk.audit(&[&add_user(&server, LEAST_ACL), "--snapshot"]).fails_in_one_line("may not run REPLCONF");
    server.run(&["MOVE", "a:1", "2"]);
    desk.audit(&[&add_user(&server, "~* +@all -select")]).incomplete("SELECT 2");
    desk.run(&["explain", "b:1", &add_user(&server, "~a:* +@all")])
        .fails_in_one_line("hide 1 key (NOPERM): none of them allows reading this name");
}

#[test]
fn passwords_come_from_anywhere_and_show_nowhere() {
    let (desk, server) = (Desk::shop(), Server::builder().password("hunter2").start());
    fill(&server, "a:", 3);
    let url = server.url();
    desk.write("password", "\u{feff}hunter2\r\n");
    let from_variable = finish(desk.command(&["audit", &url]).env("REDISCLI_AUTH", "hunter2").spawn().unwrap());
    let from_address = desk.run(&["audit", &url.replace("//", "//:hunter2@")]);
    for run in [from_variable, from_address, desk.run(&["audit", &url, "--password-file", "password"])] {
        assert!(run.stdout.contains("3 keys") && !(run.stdout + &run.stderr).contains("hunter2"));
    }
    desk.audit(&[&url]).fails_in_one_line("needs a password");
    let wrong = desk.audit(&[&url.replace("//", "//:hunter3@")]);
    wrong.fails_in_one_line("wrong user name or password");
    assert!(!wrong.stderr.contains("hunter3"));
    let open = Server::start();
    assert_eq!(finish(desk.command(&["keys", &open.url()]).env("REDISCLI_AUTH", "x").spawn().unwrap()).code, 0);
}

#[test]
fn a_sentinel_without_a_password_leads_to_a_primary_with_one() {
    let sentinel = Server::builder().password("hunter2").start_sentinel(0);
    let truth = Shop::new(100).load(&sentinel);
    Desk::shop().audit(&[&sentinel.url().replace("//", "//:hunter2@")]).matches(&truth);
}

#[test]
fn tls_with_a_private_authority_and_a_client_certificate() {
    let (desk, tls) = (Desk::shop(), Tls::generate());
    let server = Server::builder().tls(&tls).start();
    let truth = Shop::new(12_000).load(&server);
    let [ca, cert, key] = [tls.ca_cert(), tls.client_cert(), tls.client_key()].map(|path| path.display().to_string());
    let words = [&*server.url(), "--cacert", &ca, "--cert", &cert, "--key", &key];
    desk.audit(&words).matches(&truth);
    desk.audit(&[&words[..], &["--snapshot"]].concat()).matches(&truth);
    desk.audit(&words[..1]).fails_in_one_line("--cacert");
    desk.audit(&words[..3]).fails_in_one_line("client certificate");
    desk.audit(&[&words[..], &["--sni", "other.test"]].concat()).fails_in_one_line("other.test");
    desk.audit(&[words[0], "--cacert", "keyward.toml"]).fails_in_one_line("no certificate");
    desk.audit(&[&format!("redis://{}", server.address())]).fails_in_one_line("rediss://");
}

/// Gives a port that forwards to the server, and holds replies back so that those which are sent apart arrive together.
fn bunching_relay(server: &Server) -> u16 {
    let (listener, address) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address());
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut server = TcpStream::connect(&address).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut bunch = vec![0; 1 << 16];
                while server.peek(&mut bunch)? > 0 {
                    std::thread::sleep(std::time::Duration::from_millis(300));
                    let length = server.read(&mut bunch)?;
                    client.write_all(&bunch[..length])?;
                }
                client.shutdown(std::net::Shutdown::Both)
            });
        }
    });
    port
}

#[test]
fn a_snapshot_over_tls_is_whole_when_the_servers_goodbye_comes_with_its_last_bytes() {
    let (desk, tls) = (Desk::shop(), Tls::generate());
    let server = Server::builder().binary(Binary::newest()).tls(&tls).start();
    server.run(&["MSET", "a:1", "x", "a:2", "x", "a:3", "x"]);
    let [ca, cert, key] = [tls.ca_cert(), tls.client_cert(), tls.client_key()].map(|path| path.display().to_string());
    let url = format!("rediss://127.0.0.1:{}", bunching_relay(&server));
    let run = desk.run(&["keys", &url, "--snapshot", "--cacert", &ca, "--cert", &cert, "--key", &key]);
    assert_eq!((run.code, run.stdout.lines().count()), (0, 3), "{}", run.stderr);
}

#[test]
fn tls_against_a_plain_port_and_a_refused_connection_name_their_cause() {
    let desk = Desk::shop();
    for binary in [Binary::all().first().unwrap(), Binary::newest()] {
        let mut server = Server::builder().binary(binary).start();
        desk.audit(&[&format!("rediss://{}", server.address())]).fails_in_one_line("does not speak TLS");
        server.kill();
        desk.audit(&[&server.url()]).fails_in_one_line("Connection refused");
    }
}

#[test]
fn the_databases_before_one_that_is_refused_are_read_whole() {
    let (desk, server) = (Desk::shop(), Server::start());
    let mut pipe = redis::pipe();
    (0..6).for_each(|db| _ = pipe.cmd("SELECT").arg(db).cmd("MSET").arg(&[("a:1", 1), ("a:2", 2)]));
    pipe.exec(&mut server.connection()).unwrap();
    let url = add_user(&server, "~* +@all -select +select|1 +select|2 +select|3");
    assert_eq!(desk.audit(&[&url]).incomplete("SELECT 4")["totals"]["keys"], 8);
}
