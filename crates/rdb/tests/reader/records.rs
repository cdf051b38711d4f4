//! Each type and opcode, whole and damaged.

use std::ops::ControlFlow;

use keyward_core::{Encoding, Key, ValueType};
use keyward_rdb::{ErrorKind, MAX_NAME_LEN, MemoryModel, Reader};

use crate::build::*;
use crate::{assert_refused, read};

pub fn describe(entry: &Key) -> String {
    let len = entry.len.map(|len| format!(" {len}")).unwrap_or_default();
    format!("{} {}{len}{}", entry.value_type, entry.encoding, if entry.fields_with_ttl { " with TTLs" } else { "" })
}

fn only_key(header: &str, type_byte: u8, value: &[u8]) -> Key<'static> {
    let keys = read(&dump(header, &key(type_byte, "k", value))[..]).unwrap();
    assert_eq!(keys.len(), 1);
    keys[0].1
}

#[test]
fn reads_every_type() {
    for (type_byte, value, expected) in every_value() {
        let entry = only_key("REDIS0012", type_byte, &value);
        assert_eq!(describe(&entry), expected, "type {type_byte}");
        assert_eq!(ValueType::from_name(entry.value_type.as_str().as_bytes()), entry.value_type);
        assert_eq!(Encoding::from_name(entry.encoding.as_str().as_bytes()), Some(entry.encoding));
    }
    assert_eq!(ValueType::from_name(b"none"), ValueType::Unknown);
    assert_eq!(ValueType::from_name(b"not\x1bnine!"), ValueType::Unknown);
}

#[test]
fn reads_every_version() {
    for version in 1..=15 {
        let entry = only_key(&format!("REDIS{version:04}"), 13, &string(ziplist(2, &[0, 0xf2, 2, 0xf3])));
        assert_eq!(describe(&entry), if version < 10 { "hash ziplist 1" } else { "hash listpack 1" });
    }
}

#[test]
fn valkey_has_its_own_meanings() {
    let field = |expiry: i64| bytes![[1], string("f"), string("v"), expiry.to_le_bytes()];
    assert_eq!(describe(&only_key("VALKEY080", 22, &field(5))), "hash hashtable 1 with TTLs");
    assert_eq!(describe(&only_key("VALKEY080", 22, &field(-1))), "hash hashtable 1");

    let import = dump("VALKEY080", &bytes![key(243, "job", &[2, 0, 5, 7, 9]), key(0, "k", &string("v"))]);
    assert!(Reader::new(&import[..]).unwrap().info().cluster);
    assert_eq!(read(&import[..]).unwrap().len(), 1);
    assert_refused(&dump("VALKEY080", &key(23, "k", &string(sevens(3)))), "unknown record type 23");
}

#[test]
fn prefixes_apply_to_one_key() {
    let plain = |name| key(0, name, &string("v"));
    let records = bytes![every_opcode(), plain("second"), [254, 0, 252], 5i64.to_le_bytes(), plain("third")];
    let keys = read(&dump("REDIS0014", &records)[..]).unwrap();
    let seen: Vec<_> =
        keys.iter().map(|(_, key)| (key.db, key.expire_at_ms, key.idle_seconds, key.frequency)).collect();
    assert_eq!(seen, [(3, Some(1_000_000), Some(70), Some(200)), (3, None, None, None), (0, Some(5), None, None)]);
}

#[test]
fn info_is_known_before_the_first_key() {
    let fields = [("valkey-ver", "8.1.1"), ("used-mem", "5000000000"), ("aof-base", "1"), ("repl-id", "abc")];
    let records = bytes![
        fields.map(|(name, value)| aux(name, value)).concat(),
        key(250, "ctime", &bytes![[0xc2], 1_700_000_000i32.to_le_bytes()]),
        aux("lua", &"x".repeat(200_000)),
        aux("valkey-ver", "9\x1b[2J"),
        [254, 0],
        aux("slot-info", "1,1,0"),
    ];
    let input = dump("REDIS0011", &records);
    let info = Reader::new(&input[..]).unwrap().info().clone();
    assert_eq!((info.format.as_str(), info.server.as_deref()), ("REDIS0011", Some("Valkey 8.1.1")));
    assert_eq!((info.ctime, info.used_memory), (Some(1_700_000_000), Some(5_000_000_000)));
    assert_eq!((info.cluster, info.aof_base, info.repl_id.as_deref()), (true, true, Some("abc")));
    assert_eq!(info.model, MemoryModel::Valkey81);
}

#[test]
fn what_if_sizes_agree_with_real_entries() {
    for (valkey, version) in [(false, "6.2.6"), (false, "7.4.7"), (false, "8.8.0"), (true, "9.1.0")] {
        let server = aux(if valkey { "valkey-ver" } else { "redis-ver" }, version);
        let records = bytes![server, key(0, "name", &string("value")), key(16, "name", &string(sevens(4)))];
        let keys = read(&dump("REDIS0011", &records)[..]).unwrap();
        let model = MemoryModel::for_server(valkey, version);
        assert_eq!(keys[0].1.memory, Some(model.string_key(4, 5, false)));
        assert_eq!(keys[1].1.memory, Some(model.small_hash_key(4, 15, false)));
    }
}

#[test]
fn names_are_any_bytes_in_any_form() {
    let longest = vec![b'n'; MAX_NAME_LEN as usize];
    let forms = [string(b"\xff\0"), string(""), vec![0xc0, 0xfb], compressed(b"ab:ab:ab:ab"), string(&longest)];
    let records = forms.map(|name| bytes![[0], name, string("v")]).concat();
    let names: Vec<_> = read(&dump("REDIS0003", &records)[..]).unwrap().into_iter().map(|(name, _)| name).collect();
    assert!(names == [&b"\xff\0"[..], b"", b"-5", b"ab:ab:ab:ab", &longest]);
    assert_refused(&dump("REDIS0003", &bytes![[0], length(longest.len() + 1)]), "over the limit of 4 MiB");
}

#[test]
fn overflowed_counts_are_walked() {
    let text = |len: u32, back_length: &[u8]| bytes![[0xf0], len.to_le_bytes(), vec![255; len as usize], back_length];
    let in_listpack = bytes![
        [5, 1, 0x81, 255, 2, 0xc1, 255, 2, 0xe0, 1, 255, 3],
        [0xf1, 255, 255, 3, 0xf2, 255, 255, 255, 4, 0xf3, 255, 255, 255, 255, 5, 0xf4],
        bytes![[255; 8], [9]],
        // Servers differ on the back-length of an entry of exactly 16383 bytes.
        text(16378, &[0x7f, 0xff]),
        text(16378, &[0, 0xff, 0xff]),
        text(99_995, &[6, 0x8d, 0xa0]),
    ];
    let in_ziplist = bytes![
        [0, 1, 255, 3, 0x40, 1, 255, 0xfe, 4, 0, 0, 0, 0x80, 0, 0, 0, 1, 255, 1, 0xfd],
        [(0xfe, 1), (0xc0, 2), (0xf0, 3), (0xd0, 4), (0xe0, 8)]
            .map(|(form, len)| bytes![[1, form], vec![255; len]])
            .concat(),
    ];
    for (type_byte, blob, len) in
        [(20, listpack(OVERFLOWED, &in_listpack), 11), (10, ziplist(OVERFLOWED, &in_ziplist), 9)]
    {
        assert_eq!(only_key("REDIS0012", type_byte, &string(&blob)).len, Some(len));
        assert_eq!(only_key("REDIS0012", type_byte, &compressed(&blob)).len, Some(len));
    }
}

#[test]
fn damage_is_named() {
    let endless = length(usize::MAX);
    for (type_byte, value, message) in [
        (8, vec![], "unknown record type 8: the dump is damaged, or comes from a newer server (at byte 9)"),
        (29, vec![], "unknown record type 29"),
        (6, vec![], "Redis 4.0 previews"),
        (246, vec![], "Redis 7.0 previews"),
        (0, vec![0x82], "a length has an unknown form"),
        (0, vec![0xc4], "a string has an unknown form"),
        (0, endless.clone(), "cut off"),
        (0, bytes![[0xc3, 1], endless], "impossible size"),
        (2, endless.clone(), "damaged"),
        (3, bytes![[1], string("a"), string("x")], "not a number"),
        (7, vec![0, 6], "a module's item"),
        (11, string([3, 0, 0, 0, 0, 0, 0, 0]), "disagrees with its size"),
        (16, string(sevens(3)), "middle of an element"),
        (18, vec![1, 3], "a list node"),
        (20, string(listpack(9, &[])), "disagrees with its size"),
        (20, string(listpack(OVERFLOWED, &[0x85])), "run past its end"),
        (20, vec![0xc3, 2, 7, 0x20, 0], "before its start"),
        (21, bytes![[0], endless], "more entries than it can hold"),
    ] {
        assert_refused(&dump("REDIS0014", &key(type_byte, "k", &value)), message);
    }
    assert_refused(&dump("REDIS0014", &[0, 0xc3, 2, 2, 0, b'a', 0]), "the size it claims");
    assert_refused(&dump("REDIS0014", &bytes![[254], endless]), "database number");
}

#[test]
fn reading_can_pause_but_never_outlives_an_error() {
    let mut input = dump("REDIS0012", &key(0, "k", &string("v")).repeat(2));
    let mut reader = Reader::new(&input[..]).unwrap();
    let outcomes = [(); 4].map(|()| reader.read_keys(|_| ControlFlow::Break(())).unwrap());
    assert_eq!((outcomes, reader.offset()), ([false, false, true, true], input.len() as u64));

    input[11] = b'K';
    let mut reader = Reader::new(&input[..]).unwrap();
    let mut fail = || reader.read_keys(|_| ControlFlow::Continue(())).unwrap_err();
    assert!(matches!(fail().kind(), ErrorKind::Checksum { .. }));
    assert!(matches!(fail().kind(), ErrorKind::AlreadyFailed));
}
