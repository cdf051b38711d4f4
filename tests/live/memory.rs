//! The account of `used_memory`.

use std::io::Write;
use std::net::TcpStream;

use crate::*;

/// The account, whose parts must add up.
#[track_caller]
fn account(report: &Value) -> &Value {
    let account = &report["server_memory"];
    let parts = account["parts"].as_object().unwrap().values().filter_map(Value::as_u64);
    assert_eq!(parts.sum::<u64>(), account["used"], "{account}");
    account
}

/// A client that asks for 24 MB and reads none of it. The values are small, so that no server shares them.
fn stick(server: &Server) -> TcpStream {
    server.load(|loader| loader.send("RPUSH", "backlog", &vec!["v".repeat(1000); 200]));
    let mut client = TcpStream::connect(server.address()).unwrap();
    let commands = "CLIENT SETNAME export:ann@example.com\r\n".to_owned() + &"LRANGE backlog 0 -1\r\n".repeat(120);
    client.write_all(commands.as_bytes()).unwrap();
    let buffers = || server.info("mem_clients_normal").unwrap().parse::<u64>().unwrap();
    wait_until("the server has counted the replies", || buffers() > 10 << 20);
    client
}

#[test]
fn the_shop_with_a_stuck_client_leaves_under_a_twentieth_unexplained() {
    for server in Server::every() {
        let desk = Desk::shop();
        Shop::new(20_000).load(&server);
        let _client = stick(&server);
        server.run(&["CONFIG", "SET", "maxmemory", "100mb"]);
        let run = desk.audit(&[&server.url()]);
        let report = run.complete();
        let (account, binary) = (account(&report), server.binary());
        let (used, parts) = (number(&account["used"]), &account["parts"]);
        // An account that overshoots would hide its error in the parts that it cuts.
        let claimed =
            number(&report["totals"]["memory"]) + number(&report["sources"][0]["nodes"][0]["overhead"]["clients"]);
        let cut = claimed - number(&parts["keys"]) - number(&parts["clients"]);
        println!("{binary}: {} unexplained and {cut} cut, of {used}", parts["other"]);
        assert!(number(&parts["other"]) + cut < used / 20, "{binary}: {account}");
        assert!(number(&parts["clients"]) > 10 << 20 && account["max"] == 100 << 20, "{binary}: {account}");
        assert_eq!(account["clients"][0]["name"], "export:***", "{binary}");
        let text = desk.run(&["audit", &server.url(), "--timeout", "100s"]).stdout;
        assert!(text.contains("client export:*** at 127.0.0.1:") && text.contains("of 100 MiB"), "{text}");
        assert!(!(text + &run.stdout).contains("ann@"));
    }
}

#[test]
fn the_tables_explain_what_small_keys_cost_beyond_their_own_size() {
    for server in Server::every() {
        let set = |id| format!("key:{id:08}");
        server.load(|loader| (0..60_000).for_each(|id| loader.send("SET", set(id), &["7777777", "EX", "9999"])));
        let report = Desk::shop().audit(&[&server.url()]).complete();
        let account = account(&report);
        let cut = number(&report["totals"]["memory"]) - number(&account["parts"]["keys"]);
        let error = number(&account["parts"]["other"]) + cut;
        assert!(error < number(&account["used"]) / 10, "{}: {account}", server.binary());
        assert!(number(&account["parts"]["tables"]) > 60_000 * 16, "{account}");
    }
}

#[test]
fn an_impossible_stream_is_noticed() {
    for server in Server::every() {
        server.load(|loader| (0..20_000).for_each(|_| loader.send("XADD", "events", &["*", "a", "b"])));
        server.run(&["XGROUP", "CREATE", "events", "workers", "0"]);
        server.run(&["EVAL", "redis.call('XREADGROUP', 'GROUP', 'workers', 'one', 'STREAMS', 'events', '>')", "0"]);
        let report = Desk::shop().audit(&[&server.url()]).complete();
        let notes = account(&report)["notes"].to_string();
        assert_eq!(
            notes.contains("pending entries"),
            !server.binary().has_valkey(8, 1) && !server.binary().has_redis(8, 4)
        );
    }
}

#[test]
fn a_sample_a_dump_and_a_limited_user_say_what_they_leave_unexplained() {
    let (desk, server) = (Desk::shop(), Server::start());
    fill(&server, "a:", 5000);
    server.run(&["EVAL", "redis.call('SELECT', 1) redis.call('SETRANGE', 'giant', 8000000, 'x')", "0"]);
    let text = desk.run(&["audit", &format!("{}/0", server.url()), "--sample", "100"]).stdout;
    assert!(text.contains("The sample leaves") && text.contains("unexplained"), "{text}");

    let report = desk.audit(&[&server.save().display().to_string()]).complete();
    let of_dump = account(&report);
    assert!(of_dump["max"].is_null() && of_dump["parts"]["clients"].is_null() && of_dump["parts"]["keys"].is_u64());

    let _client = stick(&server);
    server.run(&["ACL", "SETUSER", "limited", "on", "nopass", "~*", "+@all", "-client"]);
    let report = desk.audit(&[&server.url(), "--user", "limited"]).complete();
    assert!(report["sources"][0]["notes"].to_string().contains("CLIENT LIST is not allowed"));
}
