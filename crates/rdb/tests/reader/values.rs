//! Copying and decoding values, in the forms that no installed server writes, and with damage.

use std::ops::ControlFlow;

use keyward_core::ValueType;
use keyward_rdb::{Copied, ErrorKind, Payload, ValueReader};

use crate::build::*;
use crate::transcript::{self, decode_all};

fn pieces(type_byte: u8, value: &[u8]) -> Result<String, String> {
    let keys = decode_all(&dump("REDIS0014", &key(type_byte, "k", value))[..]);
    keys.map(|mut keys| keys.remove(0).1).map_err(|error| error.to_string())
}

#[test]
fn old_forms_decode() {
    let numbers = bytes![
        [0, 0xf1, 2, 0xfd, 2, 0xfe, 0x80, 3, 0xc0, 0, 0x80, 4, 0xf0, 0, 0, 0x80, 5, 0xd0, 0, 0, 0, 0x80],
        bytes![[6, 0xe0], i64::MAX.to_le_bytes(), [0xfe, 10, 0, 0, 0, 0x40, 1, b'a', 8, 0x80, 0, 0, 0, 0]],
    ];
    let items =
        "Item=0 Item=12 Item=-128 Item=-32768 Item=-8388608 Item=-2147483648 Item=9223372036854775807 Item=a Item=";
    for (type_byte, value, expected) in [
        (1, bytes![[2], string("a"), [0xc1, 0, 0x80]], "Item=a Item=-32768"),
        (3, bytes![[2], strings("a 0.1 b"), [255]], "Member=a Score(0.1) Member=b Score(-inf)"),
        (9, string(b"\xfe\x01f\x01\x02v..\x01g\xfe\x01\0\0\0\0w\xff"), "Field=f Value=v Field=g Value=w"),
        (10, compressed(&ziplist(9, &numbers)), items),
        (22, bytes![[2, 9], strings("f v"), [0], strings("g w")], "Field=f Value=v Expiry(9) Field=g Value=w"),
        (23, string(words("f v 9 g w 0")), "Field=f Value=v Expiry(9) Field=g Value=w"),
    ] {
        assert_eq!(pieces(type_byte, &value).unwrap(), expected);
    }
}

#[test]
fn a_module_value_is_named_before_it_is_read_and_can_be_copied() {
    let (_, value, _) = every_value().into_iter().find(|(type_byte, ..)| *type_byte == 7).unwrap();
    assert_eq!(pieces(7, &value).unwrap(), r#"Opaque(Module("ReJSON-RL"))"#);
    let input = dump("REDIS0012", &key(7, "k", &value));
    let mut reader = ValueReader::new(&input[..]).unwrap();
    let record = reader.next_record().unwrap().unwrap();
    assert_eq!(record.header().value_type, ValueType::from_name(b"ReJSON-RL"));
    let Copied::Whole(_, payload) = record.copy(1000).unwrap() else { panic!("it is short") };
    assert!(payload.as_bytes().starts_with(&bytes![[7], value, [12, 0]]));
}

#[test]
fn the_header_has_all_that_precedes_the_value() {
    let input = dump("REDIS0014", &bytes![every_opcode(), key(2, "second", &[0])]);
    let mut reader = ValueReader::new(&input[..]).unwrap();
    let mut next = || {
        let record = reader.next_record().unwrap()?;
        let key = record.header();
        Some((key.db, key.value_type, key.expire_at_ms, key.idle_seconds, key.frequency, key.has_metadata))
    };
    assert_eq!(next(), Some((3, ValueType::String, Some(1_000_000), Some(70), Some(200), true)));
    assert_eq!(next(), Some((3, ValueType::Set, None, None, None, false)));
    assert_eq!([next(), next()], [None, None]);
}

#[test]
fn the_limit_is_on_the_whole_payload() {
    for len in [10, 200_000] {
        let value = string(vec![b'x'; len]);
        let input = dump("REDIS0012", &key(0, "k", &value));
        for (limit, fits) in [(value.len() + 10, false), (value.len() + 11, true)] {
            let mut reader = ValueReader::new(&input[..]).unwrap();
            let copied = reader.next_record().unwrap().unwrap().copy(limit).unwrap();
            assert_eq!(matches!(copied, Copied::Whole(_, payload) if payload.as_bytes().len() == limit), fits);
            assert!(reader.next_record().unwrap().is_none());
        }
    }
}

#[test]
fn damage_inside_a_value_is_named() {
    let stream = |node: &str| bytes![[1], string([0; 16]), string(words(node)), [1, 0, 0, 0]];
    for (type_byte, value, message) in [
        (0, vec![0xc3, 2, 30, 0, b'a'], "run past its end"),
        (0, vec![0xc3, 3, 1, 1, b'a', b'b'], "the size it claims"),
        (5, bytes![[1], string("a"), f64::NAN.to_le_bytes()], "a score is not a number"),
        (17, string(words("a nan")), "a score is not a number"),
        (17, string(words("a")), "middle of an element"),
        (20, string(listpack(1, &[7, 1, 7, 1])), "disagrees with its size"),
        (20, string(listpack(1, &[7, 1, 255, 0])), "disagrees with its size"),
        (23, string(words("f v soon")), "expiry is not a number"),
        (15, stream("2 0 1 f 0 2 0 0 v 4"), "middle of an element"),
        (15, stream("0 0 1 f 0 2 0 0 v 4"), "more entries than it says"),
        (15, stream("one 0 1 f 0"), "text where a number belongs"),
    ] {
        let error = pieces(type_byte, &value).unwrap_err();
        assert!(error.contains(message), "{error:?} does not say {message:?}");
    }
}

#[test]
fn reading_values_never_outlives_an_error() {
    let input = dump("REDIS0012", &bytes![key(17, "k", &string(words("a b"))), key(0, "next", &string("v"))]);
    let mut reader = ValueReader::new(&input[..]).unwrap();
    assert!(reader.next_record().unwrap().unwrap().decode(|_| ControlFlow::Continue(())).is_err());
    assert!(matches!(reader.next_record().err().unwrap().kind(), ErrorKind::AlreadyFailed));

    let mut reader = ValueReader::new(&input[..15]).unwrap();
    let error = reader.next_record().unwrap().unwrap().copy(1000).err().unwrap();
    assert!(matches!(error.kind(), ErrorKind::Truncated));
}

#[test]
fn a_payload_is_checked_from_end_to_end() {
    let unchecked = |body: Vec<u8>| transcript::of_payload(&bytes![body, [9, 0], [0; 8]]).map_err(|e| e.to_string());
    let value = bytes![[0], string("v")];
    assert_eq!(unchecked(bytes![value, aux("mvcc-tstamp", "1")]).unwrap(), "String=v");
    assert_eq!(unchecked(bytes![[243, 1], [0; 4], module_items(), value]).unwrap(), "String=v");
    assert_eq!(unchecked(bytes![[30], string("{}")]).unwrap(), "Json={}");
    assert!(unchecked(bytes![value, [0]]).unwrap_err().contains("goes on after its value"));
    assert!(unchecked(vec![0, 5, b'v']).unwrap_err().contains("cut off"));
    assert!(unchecked(vec![99, 0]).unwrap_err().contains("unknown record type 99"));
    assert!((0..12).all(|len| Payload::new(&[0; 12][..len]).is_err()));
    let error = Payload::new(&bytes![value, [9, 0], [1; 8]]).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Checksum { .. }));
}
