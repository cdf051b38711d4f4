//! The forms of a report, saved reports, baselines and webhooks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::{fs, thread};

use keyward_testkit::Server;
use serde_json::Value;

use crate::common::*;

const FORMATS: [&str; 6] = ["text", "json", "html", "markdown", "csv", "junit"];
const SAVED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/report-format-1.json");

#[test]
fn a_saved_report_renders_as_the_audit_did() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("report.json");
    let saved = saved.to_str().unwrap();
    assert_eq!(keyward(["audit", MALL_DUMP, "-s", MALL_SCHEMA, "-o", saved]).code, 1);
    for format in FORMATS {
        let (again, first) =
            (keyward(["audit", saved, "-f", format]), keyward(["audit", MALL_DUMP, "-s", MALL_SCHEMA, "-f", format]));
        assert_eq!((again.code, again.stdout), (first.code, first.stdout), "{format}");
    }
    keyward(["audit", saved, "--by", "tenant"]).assert_failed_with("holds no keys");
    fs::write(saved, r#"{"format": 2}"#).unwrap();
    keyward(["audit", saved]).assert_failed_with("use a newer one");
}

/// The fixture was written by the first release, and must never be written again.
#[test]
fn a_report_of_format_1_opens_whole() {
    fn holds(new: &Value, old: &Value) -> bool {
        match (new, old) {
            (Value::Object(new), Value::Object(old)) => {
                old.iter().all(|(name, old)| new.get(name).is_some_and(|new| holds(new, old)))
            }
            (Value::Array(new), Value::Array(old)) => {
                new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
            }
            _ => new == old,
        }
    }
    let old: Value = serde_json::from_slice(&fs::read(SAVED).unwrap()).unwrap();
    assert!(holds(&keyward(["audit", SAVED, "-f", "json"]).json(), &old));
}

#[test]
fn only_new_or_grown_findings_fail_against_a_baseline() {
    let server = Server::start();
    let [schema, baseline] =
        ["keyward.toml", "baseline.json"].map(|name| server.dir().join(name).display().to_string());
    fs::write(&schema, "keys.code = {pattern = 'app:code:{id}', ttl = '5m'}").unwrap();
    let audit = |more: &[&str]| keyward([&["audit", server.save().to_str().unwrap(), "-s", &schema], more].concat());
    ["app:code:1", "app:code:2", "old:thing:1"].iter().for_each(|key| server.run(&["SET", key, "x"]));
    assert_eq!(audit(&["-o", &baseline]).code, 1);
    let gate = || audit(&["--baseline", &baseline, "-f", "json"]);
    let news = |run: Run| -> (i32, Vec<String>) {
        let report = run.json();
        let news = list(&report["findings"]).filter(|finding| finding["trend"]["status"] != "known");
        (
            run.code,
            news.map(|finding| format!("{} {}", finding["family"], finding["trend"]["status"]).replace('"', ""))
                .collect(),
        )
    };

    server.run(&["SET", "app:code:3", "x", "EX", "300"]);
    assert_eq!(news(gate()), (0, vec![]));
    assert_eq!(gate().json()["baseline"]["growth"][0]["keys"], 1);
    assert!(!audit(&["--baseline", &baseline, "-f", "junit"]).stdout.contains("<failure"));
    server.run(&["PERSIST", "app:code:3"]);
    assert_eq!(news(gate()), (1, vec!["code grown".into()]));
    // Mending an old fault makes no room for a new one.
    server.run(&["DEL", "app:code:3", "old:thing:1"]);
    server.run(&["SET", "new:thing:1", "x"]);
    assert_eq!(news(gate()), (1, vec!["new_thing new".into()]));
    assert!(audit(&["--baseline", &baseline]).stdout.contains("1 finding new or grown, 1 gone"));
}

#[test]
fn hostile_names_stay_text_in_every_format() {
    let server = Server::start();
    let names: [&[u8]; 7] = [
        // Text that two keys share is part of their pattern, which every format shows.
        b"</script><img src=x onerror=alert(1)>",
        b"</script><img src=x onerror=alert(2)>",
        b"=cmd()",
        b"\x1b]0;title\x07",
        b"bad:\xff\xfe",
        b"a|b`c\n# d",
        b"]]><!--;=1+1",
    ];
    names.iter().for_each(|name| server.run(&[b"SET", *name, b"x"]));
    let schema = server.dir().join("keyward.toml");
    fs::write(&schema, "[keys.\"@all <b>\"]\npattern = '=cmd()'\nowner = \"-2+3\\u001b[31m\"\nttl = 5").unwrap();
    let dump = server.save();
    for format in FORMATS {
        let run = keyward(["audit", dump.to_str().unwrap(), "-s", schema.to_str().unwrap(), "--all", "-f", format]);
        let text = String::from_utf8(run.bytes).unwrap();
        assert!(text.contains("onerror") && !text.contains(['\x1b', '\x07']), "{format}");
        match format {
            "html" | "markdown" | "junit" => {
                assert!(!text.contains("<img") && !text.contains("<b>") && !text.contains("<!--"), "{format}")
            }
            "csv" => {
                let mut cells = text.split([',', ';', '\n']).map(|cell| cell.trim_start_matches('"'));
                assert!(cells.all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{text}");
            }
            _ => {}
        }
    }
}

#[test]
fn no_output_replaces_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let [dump, schema] = [MALL_DUMP, MALL_SCHEMA].map(|file| {
        let copy = folder.path().join(file.rsplit('/').next().unwrap());
        fs::copy(file, &copy).unwrap();
        copy.display().to_string()
    });
    keyward(["audit", &dump, "-o", &dump]).assert_failed_with("is an input");
    keyward(["infer", &dump, "-s", &schema, "-o", &schema]).assert_failed_with("is an input");
    keyward(["check", &schema, "-o", &schema]).assert_failed_with("is an input");
    assert_eq!(fs::read(&schema).unwrap(), fs::read(MALL_SCHEMA).unwrap());
}

/// Runs an audit that notifies a server of our own, which gives `reply`. Returns what was posted.
fn notified(path: &str, status: u16, reply: &'static str) -> (Run, Value) {
    notified_of(&[MALL_DUMP, "-s", MALL_SCHEMA], path, status, reply)
}

/// The same, for an audit with these arguments.
fn notified_of(arguments: &[&str], path: &str, status: u16, reply: &'static str) -> (Run, Value) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut socket = BufReader::new(listener.accept().unwrap().0);
        let headers: Vec<String> =
            socket.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let length = headers.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap()];
        socket.read_exact(&mut body).unwrap();
        write!(socket.get_mut(), "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).unwrap();
        serde_json::from_slice(&body).unwrap()
    });
    let run = run(command(["audit", "--notify", &url]).args(arguments).env("NO_PROXY", "*"));
    (run, server.join().unwrap())
}

#[test]
fn each_service_gets_its_own_form() {
    for (path, pointer) in [
        ("/hook", "/findings/1/family"),
        ("/services/T1/B2/x", "/text"),
        ("/robot/send?access_token=x", "/text/content"),
        ("/open-apis/bot/v2/hook/x", "/content/text"),
        ("/cgi-bin/webhook/send?key=x", "/text/content"),
        ("/webhookb2/a@b/x", "/text"),
    ] {
        let (run, posted) = notified(path, 200, "ok");
        assert!(run.code == 1 && posted.pointer(pointer).unwrap().as_str().unwrap().contains("login_code"), "{posted}");
    }
}

#[test]
fn a_refused_message_fails_the_run_without_showing_the_url() {
    for (status, reply, cause) in [
        (200, r#"{"errcode":310000,"errmsg":"keywords not in content"}"#, "keywords"),
        (404, "", "404"),
        (302, "", "302"),
    ] {
        let (run, _) = notified("/robot/send?access_token=hunter2", status, reply);
        assert!(run.code == 2 && run.stderr.contains(cause) && !run.stderr.contains("hunter2"), "{}", run.stderr);
        assert!(run.stdout.contains("login_code"));
    }
}

#[test]
fn an_address_in_the_wrong_place_shows_no_password() {
    let address = "redis://:hunter2@127.0.0.1:1";
    for arguments in [
        &["audit", MALL_DUMP, "--baseline", address][..],
        &["audit", "-s", MALL_SCHEMA, "--env", address],
        &["check", MALL_SCHEMA, address],
        &[address],
    ] {
        let run = keyward(arguments);
        assert!(run.code == 2 && run.stderr.contains("127.0.0.1") && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn a_refusal_with_status_200_is_a_failure_and_an_acceptance_is_none() {
    for (path, reply, code) in [
        ("/cgi-bin/webhook/send?key=hunter2", r#"{"errcode":93000,"errmsg":"no bot hunter2"}"#, 2),
        ("/cgi-bin/webhook/send?key=hunter2", r#"{"errcode":0,"errmsg":"ok"}"#, 1),
        ("/cgi-bin/webhook/send?key=hunter2", "<html>Log in to go on</html>", 2),
        ("/open-apis/bot/v2/hook/hunter2", r#"{"code":19001,"msg":"token hunter2 is invalid"}"#, 2),
        ("/open-apis/bot/v2/hook/hunter2", r#"{"StatusCode":0,"code":0,"msg":"success"}"#, 1),
        ("/relay", r#"{"errcode":"40008"}"#, 2),
        ("/relay", r#"{"ok":false,"error":"channel_not_found"}"#, 2),
        ("/relay", r#"{"code":200,"msg":"queued"}"#, 1),
    ] {
        assert!(!notified(path, 200, reply).0.expect(code).stderr.contains("hunter2"), "{reply}");
    }
}

#[test]
fn a_long_summary_is_cut_to_what_wecom_takes() {
    let (server, name) = (Server::start(), "订单".repeat(30));
    let family = |n| format!("keys.'{name}{n}' = {{pattern = 'app:f{n}:{{id}}', ttl = '5m'}}\n");
    let schema = server.dir().join("keyward.toml");
    fs::write(&schema, (0..12).map(family).collect::<String>()).unwrap();
    (0..12).for_each(|n| server.run(&["SET", &format!("app:f{n}:1"), "x"]));
    let dump = server.save();
    let arguments = [dump.to_str().unwrap(), "-s", schema.to_str().unwrap()];
    let (run, posted) = notified_of(&[&arguments[..], &["--notify-format", "wecom"]].concat(), "/", 200, "{}");
    let text = posted["text"]["content"].as_str().unwrap();
    let listed = text.matches('•').count();
    assert!(run.code == 1 && text.len() <= 2048 && (1..10).contains(&listed), "{text}");
    let findings = list(&keyward([&["audit", "-f", "json"], &arguments[..]].concat()).json()["findings"]).count();
    assert!(text.ends_with(&format!("and {} more", findings - listed)), "{text}");
}

#[test]
fn the_end_of_a_password_is_never_taken_for_a_host() {
    let (server, other) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let tail = other.local_addr().unwrap().to_string();
    let address = format!("{}?password=p@{tail}", server.url());
    let folder = folder_with(&[("env.toml", &format!("envs.prod.url = '{address}'"))]);
    for (arguments, cause) in [
        (&["audit", &address][..], "%40"),
        (&["watch", &address], "%40"),
        (&["audit", "-s", "env.toml", "--env", "prod"], "%40"),
        (&["audit", MALL_DUMP, "--baseline", &address], "can't read"),
        (&["audit", &format!("app:{tail}@{}", server.address())], "must start with"),
        (&["audit", MALL_DUMP, "--notify", &format!("http://app:p@{tail}/x@{}/", server.address())], "%2F"),
        (
            &["audit", MALL_DUMP, "--notify-format", &format!("http://{}/hook/{tail}", server.address())],
            "invalid value",
        ),
    ] {
        let run = keyward_in(&folder, arguments);
        run.assert_failed_with(cause);
        assert!(!run.stderr.contains(&tail), "{}", run.stderr);
    }
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}
