//! What no real server can be made to do on cue.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use crate::*;

/// Serves until the test's process ends. Commands that `answer` passes over are unknown.
fn serve(mut answer: impl FnMut(&[&str]) -> Option<String> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            client.set_nodelay(true).unwrap();
            let mut lines = BufReader::new(&client).lines().map_while(Result::ok);
            while let Some(header) = lines.next() {
                let words: Vec<_> = (0..header[1..].parse().unwrap()).filter_map(|_: u8| lines.nth(1)).collect();
                let reply = answer(&words.iter().map(String::as_str).collect::<Vec<_>>());
                _ = (&client).write_all(reply.unwrap_or("-ERR unknown command\r\n".into()).as_bytes());
            }
        }
    });
    url
}

fn page(cursor: &str, names: &[&str]) -> String {
    let bulk = |text: &&str| format!("${}\r\n{text}\r\n", text.len());
    format!("*2\r\n{}*{}\r\n{}", bulk(&cursor), names.len(), names.iter().map(bulk).collect::<String>())
}

#[test]
fn empty_pages_huge_cursors_repeats_and_keys_that_vanish() {
    let url = serve(|words| {
        Some(match words {
            ["SCAN", "0", ..] => page("18446744073709551615", &[]),
            ["SCAN", "18446744073709551615", ..] => page("9223372036854775808", &["a:1", "gone:1", "gone:2", "gone:3"]),
            ["SCAN", "9223372036854775808", ..] => page("7", &[]),
            ["SCAN", "7", ..] => page("0", &["a:1", "a:2"]),
            ["PTTL", "gone:1"] => ":-2\r\n".into(),
            ["TYPE", "gone:2"] => "+none\r\n".into(),
            ["MEMORY", _, "gone:3", ..] => "$-1\r\n".into(),
            ["PTTL", _] => ":-1\r\n".into(),
            ["TYPE", _] => "+string\r\n".into(),
            ["MEMORY", ..] => ":50\r\n".into(),
            _ => return None,
        })
    });
    let totals = &Desk::shop().audit(&[&url]).complete()["totals"];
    assert_eq!(["keys", "memory", "no_ttl"].map(|field| number(&totals[field])), [2, 100, 2]);
}

#[test]
fn deadlines_follow_the_servers_clock_even_when_the_link_stalls() {
    const DEADLINE_S: u64 = 1_000_000_600;
    let (mut now_s, mut stall_s) = (1_000_000_000, 30);
    let url = serve(move |words| {
        Some(match words {
            ["SCAN", ..] => page("0", &["a:1"]),
            ["TIME"] => format!("*2\r\n$10\r\n{now_s}\r\n$1\r\n0\r\n"),
            ["PTTL", _] => {
                now_s += std::mem::take(&mut stall_s);
                format!(":{}\r\n", (DEADLINE_S - now_s) * 1000)
            }
            _ => return None,
        })
    });
    let key = Desk::shop().run(&["keys", &url, "-f", "jsonl"]).json();
    assert!(key["expire_at_ms"] == DEADLINE_S * 1000 && key["memory"].is_null() && key["type"].is_null(), "{key}");
}

#[test]
fn another_kind_of_server_is_named_as_such() {
    let url = serve(|_| Some("HTTP/1.1 400 Bad Request\r\n\r\n".into()));
    Desk::shop().audit(&[&url]).fails_in_one_line("no Redis or Valkey server");
}

#[test]
fn a_proxy_that_takes_any_select_is_not_counted_over_and_over() {
    let url = serve(|words| {
        Some(match words {
            ["SELECT", _] => "+OK\r\n".into(),
            ["SCAN", ..] => page("0", &["a:1"]),
            ["PTTL", _] => ":-1\r\n".into(),
            _ => return None,
        })
    });
    Desk::shop().audit(&[&url]).fails_in_one_line("name one in the address");
    assert_eq!(Desk::shop().audit(&[&format!("{url}/0")]).complete()["totals"]["keys"], 1);
}

#[test]
fn a_proxy_that_scans_one_shard_and_counts_all_is_incomplete() {
    for (in_info, by_dbsize) in [(300, 2), (2, 300)] {
        let url = serve(move |words| {
            let info = format!("db0:keys={in_info},expires=0\r\n");
            Some(match words {
                ["INFO", ..] => format!("${}\r\n{info}\r\n", info.len()),
                ["DBSIZE"] => format!(":{by_dbsize}\r\n"),
                ["SCAN", ..] => page("0", &["a:1", "a:2"]),
                ["PTTL", _] => ":-1\r\n".into(),
                _ => return None,
            })
        });
        Desk::shop().audit(&[&url]).incomplete("SCAN listed 2 keys, but the server counts 300");
        assert_eq!(Desk::shop().run(&["keys", &url, "--match", "a:*"]).code, 2);
    }
}
