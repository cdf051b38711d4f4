//! Starting, pausing and stopping test servers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use keyward_testkit::Server;

#[test]
fn every_server_saves_restarts_and_starts_from_a_dump() {
    for mut server in Server::every() {
        server.run(&[&b"SET"[..], b"saved \xff", b"1"]);
        let copy = Server::builder().binary(server.binary()).dump(server.save()).start();
        assert_eq!(copy.query::<String>(&["DEBUG", "DIGEST"]), server.query::<String>(&["DEBUG", "DIGEST"]));

        server.run(&["SET", "unsaved", "1"]);
        let (url, run_id) = (server.url(), server.info("run_id"));
        server.restart();
        assert_ne!(server.info("run_id"), run_id);
        let mut client = redis::Client::open(url).unwrap().get_connection().unwrap();
        assert_eq!(redis::cmd("DBSIZE").query(&mut client), Ok(1));
    }
}

#[test]
fn a_password_is_needed_by_others_only() {
    let server = Server::builder().password("two words").start();
    assert_eq!(server.query::<u64>(&["DBSIZE"]), 0);
    let mut client = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    assert_eq!(redis::cmd("DBSIZE").exec(&mut client).unwrap_err().code(), Some("NOAUTH"));
}

#[test]
fn a_paused_server_answers_once_resumed() {
    let server = Server::start();
    server.pause();
    let mut client = TcpStream::connect(server.address()).unwrap();
    client.write_all(b"PING\r\n").unwrap();
    client.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    let mut reply = [0; 5];
    assert!(client.read(&mut reply).is_err());
    server.resume();
    client.set_read_timeout(None).unwrap();
    client.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"+PONG");
}

#[test]
fn dropping_ends_the_process_and_deletes_its_files() {
    let server = Server::start();
    let (dir, mut client) = (server.dir().to_owned(), server.connection());
    drop(server);
    assert!(!dir.exists());
    assert!(redis::cmd("PING").exec(&mut client).is_err());
}

#[test]
#[should_panic(expected = "no-such-setting")]
fn a_failed_start_shows_the_log() {
    Server::builder().config("no-such-setting", 1).start();
}
