//! The proxy that tests put between keyward and a server.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use keyward_testkit::{Proxy, Server};

fn ping(proxy: &Proxy) -> TcpStream {
    let mut client = TcpStream::connect(proxy.address()).unwrap();
    client.write_all(b"PING\r\n").unwrap();
    client
}

fn read(client: &TcpStream, at_most: u64) -> String {
    let mut text = String::new();
    client.take(at_most).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn a_delay_holds_replies_back() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.delay(Duration::from_millis(80));
    let start = Instant::now();
    assert_eq!(read(&ping(&proxy), 7), "+PONG\r\n");
    assert!(start.elapsed() >= Duration::from_millis(80));
}

#[test]
fn a_cut_ends_open_connections_only() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.cut_after(3);
    assert_eq!(read(&ping(&proxy), 99), "+PO");
    let client = ping(&proxy);
    assert_eq!(read(&client, 7), "+PONG\r\n");
    proxy.cut();
    assert_eq!(read(&client, 99), "");
    assert_eq!((proxy.connections(), proxy.reply_bytes()), (2, 10));
}

#[test]
fn silence_loses_nothing() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    proxy.silence_after(2);
    let mut client = ping(&proxy);
    assert_eq!(read(&client, 2), "+P");
    client.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    assert!(client.read(&mut [0]).is_err());
    proxy.resume();
    client.set_read_timeout(None).unwrap();
    assert_eq!(read(&client, 5), "ONG\r\n");
}
