//! Redis 8.10, Valkey 9.2, later versions, Dragonfly and KeyDB. None of these servers is installed, so the dumps are built
//! from the layouts in their sources.

use std::ops::ControlFlow;

use keyward_core::Encoding;
use keyward_rdb::{Copied, DumpInfo, ErrorKind, Fork, Reader, ValueReader};

use crate::build::*;
use crate::records::describe;
use crate::transcript::decode_all;
use crate::{assert_refused, read};

fn info(input: &[u8]) -> DumpInfo {
    let mut reader = Reader::new(input).unwrap();
    assert!(reader.read_keys(|_| ControlFlow::Continue(())).unwrap());
    reader.info().clone()
}

/// Whether each key can be had as a payload.
fn copyable(input: &[u8]) -> Vec<bool> {
    let (mut reader, mut answers) = (ValueReader::new(input).unwrap(), Vec::new());
    while let Some(record) = reader.next_record().unwrap() {
        answers.push(matches!(record.copy(usize::MAX).unwrap(), Copied::Whole(..)));
    }
    answers
}

#[test]
fn every_type_is_measured_and_decoded() {
    let mut lines = Vec::new();
    for input in &every_dump()[1..] {
        let keys = decode_all(&input[..]).unwrap();
        assert!(keys.iter().map(|(key, _)| key).eq(&read(&input[..]).unwrap()));
        for (((_, entry), pieces), is_copyable) in keys.iter().zip(copyable(input)) {
            assert_eq!(entry.memory.is_none(), info(input).fork.is_some());
            assert_eq!(Encoding::from_name(entry.encoding.as_str().as_bytes()).is_some(), entry.memory.is_some());
            lines.push(format!("{}{}: {pieces}", describe(entry), if is_copyable { "" } else { ", no payload" }));
        }
    }
    let expected = [
        "hash template-listpack 2: Field=7 Value=x Field=a Value=1",
        "hash template-listpack 1: Field=a Value=x",
        "hash template-listpack 3, no payload: Field=7 Value=x Field=id Value=1 Field=name Value=ann",
        "hash template-array 2: Field=a Value=x Field=b Value=y",
        "hash template-array 1: Field=a Value=x",
        "hash template-array 3, no payload: Field=7 Value=x Field=id Value=1 Field=name Value=bob",
        "hash template-array 1, no payload: Field=x Value=y",
        "pathhash pathhash 2: Path=/a Field=f Value=v Field=g Value=w Path=/b Field=f Value=x",
        r#"ReJSON-RL unknown: Json={\"a\":1}"#,
        "hash unknown 2 with TTLs, no payload: Field=f Value=v Field=g Value=w Expiry(5675209600000)",
        "set unknown 2 with TTLs, no payload: Member=m Expiry(1675209700000) Member=n",
        r#"MBbloom-- unknown: Opaque(Module("MBbloom--"))"#,
        r#"MBbloom-- unknown: Opaque(Module("MBbloom--"))"#,
        r#"CMSk-TYPE unknown: Opaque(Module("CMSk-TYPE"))"#,
        r#"TopK-TYPE unknown: Opaque(Module("TopK-TYPE"))"#,
        r#"MBbloomCF unknown: Opaque(Module("MBbloomCF"))"#,
        "unknown unknown: Opaque(Unknown)",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn a_template_is_charged_once_and_holds_in_every_database() {
    let values = words("1 x y");
    let hash = key(30, "k", &string(&values));
    let plain = key(20, "k", &string(&values));
    let input = dump("REDIS0015", &bytes![[242, 1, 2], strings("id name"), hash, [254, 1], hash, plain]);
    let memory = Vec::from_iter(read(&input[..]).unwrap().iter().map(|(_, key)| key.memory.unwrap()));
    assert_eq!(memory, [memory[2] + 80 + (8 + 4) + (8 + 6), memory[2], memory[2]]);
}

#[test]
fn damaged_templates_are_named() {
    let template = bytes![[242, 1, 2], strings("id name")];
    for (records, message) in [
        (template.clone(), "the same id"),
        (vec![242, 2, 0], "has no fields"),
        (key(30, "k", &string(words("2 x y"))), "not defined"),
        (key(32, "k", &[2]), "not defined"),
        (key(30, "k", &string(words("1 x"))), "one value for each field"),
        (key(30, "k", &string(listpack(OVERFLOWED, &[1, 1].repeat(4)))), "one value for each field"),
        (key(31, "k", &[2]), "unknown form"),
    ] {
        let input = dump("REDIS0015", &bytes![template, records]);
        assert_refused(&input, message);
        assert!(decode_all(&input[..]).is_err());
    }
}

#[test]
fn a_number_means_only_what_its_own_server_says() {
    let dragonfly = aux("df-ver", "df-v1.34.1");
    for (header, start, bytes) in [
        ("REDIS0009", &[][..], &[30, 33, 201, 220, 242][..]),
        ("REDIS0009", &dragonfly, &[22, 29, 38, 64, 242]),
        ("REDIS0014", &[], &[29, 32, 64, 242]),
        ("REDIS0015", &[], &[33, 241]),
        ("VALKEY080", &[], &[23, 242]),
        ("VALKEY081", &[], &[24, 30]),
    ] {
        for &byte in bytes {
            let input = dump(header, &bytes![start, key(byte, "k", &string("v"))]);
            assert_refused(&input, &format!("unknown record type {byte}:"));
        }
    }
}

#[test]
fn a_newer_version_needs_known_records_and_a_checksum() {
    let record = key(0, "k", &string("v"));
    for (known, newer) in [("REDIS0015", "REDIS0016"), ("REDIS0015", "REDIS0099"), ("VALKEY081", "VALKEY082")] {
        let without_checksum = |header| bytes![header, record, [255], [0; 8]];
        assert!(info(&without_checksum(known)).notes().is_empty());
        assert!(info(&dump(newer, &record)).notes()[0].starts_with(&format!("{newer} is a newer format")));
        assert_refused(&without_checksum(newer), "without a checksum it cannot be trusted");
        assert_refused(&dump(newer, &bytes![record, key(40, "k", &string("v"))]), "unknown record type 40");
    }
}

#[test]
fn commands_among_the_keys_are_an_error_after_all_keys_were_read() {
    let record = key(0, "k", &string("v"));
    let input = dump("VALKEY081", &bytes![record, [242], "*2\r\n$3\r\nDEL\r\n$2\r\n\r\n\r\n", record]);
    let mut keys = 0;
    let outcome = Reader::new(&input[..]).unwrap().read_keys(|_| {
        keys += 1;
        ControlFlow::Continue(())
    });
    assert!(keys == 2 && matches!(outcome.unwrap_err().kind(), ErrorKind::SkippedCommands(1)));
    assert!(decode_all(&input[..]).is_err());
    for command in ["DEL k\r\n", "*1\r\n+OK\r\n", "*99999999999999999999\r\n"] {
        assert_refused(&dump("VALKEY081", &bytes![[242], command]), "a command has an unknown form");
    }
}

#[test]
fn forks_are_recognised_and_their_memory_is_unknown() {
    let (_, job) = &every_dialect()[3].2[0];
    for (version, sign, fork, server) in [
        ("6.2.11", aux("df-ver", "df-v1.34.1"), Some(Fork::Dragonfly), "Dragonfly 1.34.1"),
        ("6.3.4", vec![], Some(Fork::KeyDb), "KeyDB 6.3.4"),
        ("6.0.16", bytes![[252], [1; 8], aux("mvcc-tstamp", "7")], Some(Fork::KeyDb), "KeyDB 6.0.16"),
        ("6.2.2", key(64, "job", job), Some(Fork::KeyDb), "KeyDB 6.2.2"),
        ("6.2.2", vec![], None, "Redis 6.2.2"),
    ] {
        let input = dump("REDIS0009", &bytes![aux("redis-ver", version), sign, key(0, "k", &string("v"))]);
        let info = info(&input);
        assert_eq!((info.fork, info.server.as_deref(), info.notes().len()), (fork, Some(server), fork.iter().len()));
        assert!(read(&input[..]).unwrap().iter().all(|(_, key)| key.memory.is_none() == fork.is_some()));
    }
}

#[test]
fn dragonfly_flags_are_passed_over_and_its_own_snapshots_are_named() {
    let by_dragonfly = |records: Vec<u8>| dump("REDIS0009", &bytes![aux("df-ver", "df-v1.34.1"), records]);
    let record = key(0, "k", &string("v"));
    let input =
        by_dragonfly(bytes![[252], 5i64.to_le_bytes(), [220, 3, 0, 0, 0], [9; 4], record, [220, 1, 0, 0, 0], record]);
    let expiries = Vec::from_iter(read(&input[..]).unwrap().iter().map(|(_, key)| key.expire_at_ms));
    assert_eq!(expiries, [Some(5), None]);
    assert!(ValueReader::new(&input[..]).unwrap().next_record().unwrap().unwrap().header().has_metadata);
    assert_refused(&by_dragonfly(bytes![[220, 4, 0, 0, 0], record]), "a newer Dragonfly");
    for sign in [aux("shard-count", "4"), aux("shard-id", "0"), vec![201], vec![202], vec![224]] {
        assert_refused(&by_dragonfly(sign), "`SAVE RDB`");
    }
}

#[test]
fn keydb_member_ttls_stay_with_their_value() {
    let set = key(2, "k", &bytes![[2], strings("a b")]);
    let ttl = |member| bytes![aux("keydb-subexpire-key", member), aux("keydb-subexpire-when", "4000000000000")];
    let input = dump("REDIS0009", &bytes![set, ttl("b"), ttl("a"), set, aux("lua", "return 1")]);
    let pieces = Vec::from_iter(decode_all(&input[..]).unwrap().into_iter().map(|(_, pieces)| pieces));
    let ttls = "ExpiringMember=b Expiry(4000000000000) ExpiringMember=a Expiry(4000000000000)";
    assert_eq!(pieces, [format!("Member=a Member=b {ttls}"), "Member=a Member=b".into()]);
    assert_eq!(copyable(&input), [false, true]);
}
