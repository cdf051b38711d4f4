//! Entries against what real servers say after loading their own dumps.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use keyward_core::{Encoding, ValueType};
use keyward_testkit::{Binary, Server};

use crate::read;

const EXPIRY: i64 = 4_000_000_000_000;

/// Sends commands whose words hold no spaces.
pub fn fill(server: &Server) {
    let mut pipe = redis::pipe();
    let mut send = |command: String| {
        pipe.add_command(redis::Cmd::new()).arg(Vec::from_iter(command.split(' ')));
    };
    for name_len in [1, 20, 40, 130] {
        for (index, value) in [0, 10, 30, 44, 45, 100, 5000].map(|len| "v".repeat(len)).iter().enumerate() {
            let name = format!("{}{index}", "n".repeat(name_len));
            send(format!("SET {name} {value}"));
            send(format!("SET {name}e {value} PXAT {EXPIRY}"));
        }
    }
    send("MSET 12 -34 long 123456789012345".into());

    let binary = server.binary();
    for (count, len) in [(3, 8), (100, 8), (40, 70), (1000, 8), (300, 200)] {
        let words = |word: &dyn Fn(usize) -> String| (0..count).map(word).collect::<Vec<_>>().join(" ");
        let name = format!("{count}x{len}");
        let members = words(&|n| format!("m{n:0len$}"));
        let fields = words(&|n| format!("f{n} m{n:0len$}"));
        send(format!("RPUSH list:{name} {members}"));
        send(format!("SADD set:{name} {members}"));
        send(format!("SADD numbers:{name} {}", words(&|n| (n * len).to_string())));
        send(format!("ZADD zset:{name} {}", words(&|n| format!("{n}.5 m{n:0len$}"))));
        send(format!("HSET hash:{name} {fields}"));
        if binary.has_redis(7, 4) || binary.has_valkey(9, 0) {
            send(format!("HSET expiring:{name} {fields}"));
            send(format!("HPEXPIREAT expiring:{name} {EXPIRY} FIELDS 2 f1 f2"));
        }
        // Redis keeps such a hash in the form for TTLs, earliest expiry and all.
        if binary.has_redis(7, 4) {
            send(format!("HSET persisted:{name} {fields}"));
            send(format!("HPEXPIREAT persisted:{name} {EXPIRY} FIELDS 1 f1"));
            send(format!("HPERSIST persisted:{name} FIELDS 1 f1"));
        }
        if binary.has_redis(8, 8) {
            send(format!("ARMSET array:{name} {}", words(&|n| format!("{} m{n:0len$}", n * len * len))));
        }
        (0..count).for_each(|n| send(format!("XADD stream:{name} {}-{} f v", 1 + n / 3 * len, n % 3)));
        send(format!("XGROUP CREATE stream:{name} g 0"));
        send(format!("XREADGROUP GROUP g c COUNT 50 STREAMS stream:{name} >"));
    }
    // These outgrow their packed form, and return to it on loading.
    let long = "x".repeat(100);
    for (add, remove) in [
        (format!("SADD shrunk:numbers 1 70000 {long}"), "SREM shrunk:numbers"),
        (format!("SADD shrunk:set a 1 {long}"), "SREM shrunk:set"),
        (format!("HSET shrunk:hash a 5000 {long} 1"), "HDEL shrunk:hash"),
        (format!("ZADD shrunk:zset 1 a 0.25 b 2 {long}"), "ZREM shrunk:zset"),
    ] {
        send(add);
        send(format!("{remove} {long}"));
    }
    pipe.exec(&mut server.connection()).unwrap();
}

fn compare_after_reload(mut server: Server) {
    fill(&server);
    let keys = read(File::open(server.save()).unwrap()).unwrap();
    server.restart();
    assert_eq!(keys.len(), server.query::<usize>(&["DBSIZE"]));

    // The model is for the servers' own jemalloc. Some distributions link one with coarser size classes.
    let own_allocator = server.query::<String>(&["MEMORY", "MALLOC-STATS"]).contains("Quantum size: 8");
    let (mut estimated, mut actual) = (0, 0);
    for (name, entry) in keys {
        let name = String::from_utf8(name).unwrap();
        let context = format!("{name} on {:?}", server.binary());
        assert_eq!(entry.value_type.as_str(), server.query::<String>(&["TYPE", &name]), "{context}");
        assert_eq!(entry.encoding.as_str(), server.query::<String>(&["OBJECT", "ENCODING", &name]), "{context}");
        assert_eq!(entry.fields_with_ttl, name.starts_with("expiring"), "{context}");
        assert_eq!(entry.len, server.query(&[length_command(entry.value_type), &name]), "{context}");

        let left: i64 = server.query(&["PTTL", &name]);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        assert_eq!(entry.expire_at_ms, (left >= 0).then_some(EXPIRY), "{context}");
        assert!(left < 0 || (now + left).abs_diff(EXPIRY) < 600_000, "{context}");

        let usage: u64 = server.query(&["MEMORY", "USAGE", &name, "SAMPLES", "0"]);
        let memory = entry.memory.unwrap();
        // Tables and skiplists come out differently on each load.
        let slack = match entry.encoding {
            _ if !own_allocator => 32 + usage / 4,
            Encoding::Hashtable | Encoding::Skiplist => usage / 6,
            Encoding::Stream | Encoding::SlicedArray => usage / 12,
            _ => 0,
        };
        assert!(memory.abs_diff(usage) <= slack, "{context}: estimated {memory}, actual {usage}");
        estimated += memory;
        actual += usage;
    }
    assert!(
        estimated.abs_diff(actual) < actual / if own_allocator { 40 } else { 10 },
        "estimated {estimated} in all, actual {actual}"
    );
}

fn length_command(value_type: ValueType) -> &'static str {
    match value_type {
        ValueType::String => "STRLEN",
        ValueType::List => "LLEN",
        ValueType::Set => "SCARD",
        ValueType::ZSet => "ZCARD",
        ValueType::Hash => "HLEN",
        ValueType::Stream => "XLEN",
        ValueType::Array => "ARCOUNT",
        other => panic!("no {other} was written"),
    }
}

#[test]
fn entries_match_the_server() {
    Server::every().for_each(compare_after_reload);
}

#[test]
fn entries_match_a_server_with_other_settings() {
    for binary in Binary::all() {
        let server = Server::builder()
            .binary(binary)
            .config("rdbcompression", "no")
            .config("rdbchecksum", "no")
            .config("maxmemory-policy", "allkeys-lfu")
            .config("hash-max-ziplist-entries", 5000)
            .config("hash-max-ziplist-value", 80)
            .config("zset-max-ziplist-entries", 5000)
            .config("set-max-intset-entries", 5000)
            .config("list-max-ziplist-size", 64)
            .start();
        compare_after_reload(server);
    }
}

#[test]
fn reads_a_replication_socket_that_stays_open() {
    for server in Server::every() {
        server.run(&["SET", "k", "v"]);
        server.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]);
        for diskless in ["yes", "no"] {
            server.run(&["CONFIG", "SET", "repl-diskless-sync", diskless]);
            let mut socket = TcpStream::connect(server.address()).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            socket.write_all(b"REPLCONF capa eof\r\n").unwrap();
            socket.read_exact(&mut [0; b"+OK\r\n".len()]).unwrap();
            socket.write_all(b"PSYNC ? -1\r\n").unwrap();
            assert_eq!(read(socket).unwrap()[0].0, b"k");
        }
    }
}
