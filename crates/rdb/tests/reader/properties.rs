//! What must hold for any input.

use std::io::{self, Read};
use std::ops::ControlFlow;

use fastrand::Rng;
use keyward_rdb::{Copied, ErrorKind, ValueReader};

use crate::build::*;
use crate::read;
use crate::transcript::{self, decode_all};

fn every_key() -> Vec<u8> {
    let record =
        |(type_byte, value, name): (u8, Vec<u8>, &str)| bytes![[type_byte], compressed(name.as_bytes()), value];
    every_value().into_iter().flat_map(record).collect()
}

fn everything() -> Vec<u8> {
    dump("REDIS0014", &bytes![every_opcode(), every_key()])
}

/// Gives a few bytes at a time, and is sometimes interrupted.
struct Trickle<'a> {
    input: &'a [u8],
    most: usize,
    rng: Rng,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.rng.usize(..=self.most.min(buffer.len())) {
            0 => Err(io::ErrorKind::Interrupted.into()),
            len => self.input.read(&mut buffer[..len]),
        }
    }
}

/// Text with repeats of all lengths and distances.
fn repetitive(rng: &mut Rng, len: usize) -> Vec<u8> {
    let mut text = vec![rng.u8(..)];
    while text.len() < len {
        let (reach, longest) = (1 << rng.u32(..14), 1 << rng.u32(..10));
        let distance = rng.usize(1..=text.len().min(reach));
        let is_repeat = rng.bool();
        for _ in 0..rng.usize(..=longest) {
            text.push(if is_repeat { text[text.len() - distance] } else { rng.u8(..) });
        }
    }
    text
}

#[test]
fn every_truncation_is_an_error() {
    for input in [everything()].into_iter().chain(every_dump()) {
        for len in 1..input.len() {
            for error in [read(&input[..len]).unwrap_err(), decode_all(&input[..len]).unwrap_err()] {
                assert!(matches!(error.kind(), ErrorKind::Truncated) && error.offset() == len as u64, "{len}: {error}");
            }
        }
    }
}

#[test]
fn every_changed_byte_is_an_error() {
    let mut rng = Rng::with_seed(1);
    for mut input in [everything()].into_iter().chain(every_dump()) {
        for at in 0..input.len() {
            let flip = rng.u8(1..);
            input[at] ^= flip;
            assert!(read(&input[..]).is_err() && decode_all(&input[..]).is_err(), "byte {at} ^ {flip}");
            input[at] ^= flip;
        }
    }
}

#[test]
fn what_decodes_despite_damage_measures_the_same() {
    let (mut rng, mut decoded) = (Rng::with_seed(6), 0);
    let common = every_value().into_iter().map(|(type_byte, value, _)| (type_byte, value)).collect();
    let mut cases = Vec::new();
    for (header, start, values) in [("REDIS0014", Vec::new(), common)].into_iter().chain(every_dialect()) {
        cases.extend(values.into_iter().map(|(type_byte, value)| (header, start.clone(), type_byte, value)));
    }
    for _ in 0..20_000 {
        let (header, start, type_byte, mut value) = rng.choice(&cases).unwrap().clone();
        for _ in 0..rng.u32(1..3) {
            let at = rng.usize(..value.len());
            let extreme = length(usize::MAX >> rng.u32(..64));
            value.splice(at..=at, if rng.u8(..4) == 0 { extreme } else { vec![rng.u8(..) >> rng.u32(..8)] });
        }
        let input = dump(header, &bytes![start, key(type_byte, "k", &value)]);
        let measured = read(&input[..]);
        if let Ok(keys) = decode_all(&input[..]) {
            decoded += 1;
            // Measuring takes the first field of a packed hash to tell whether any expires.
            let facts = |(name, entry): &crate::OwnedKey| {
                (name.clone(), entry.value_type, entry.encoding, entry.len, entry.memory)
            };
            assert!(keys.iter().map(|(key, _)| facts(key)).eq(measured.unwrap().iter().map(facts)), "{input:?}");
        }
    }
    assert!((2_000..18_000).contains(&decoded), "{decoded}");
}

/// Values on both sides of the reader's buffer of 128 KiB, among keys of every type.
fn with_big_values(rng: &mut Rng) -> Vec<u8> {
    let mut records = every_key();
    for len in [300_000, 100, 131_000, 140_000, 70_000] {
        let text = repetitive(rng, len);
        records.extend(key(0, "plain", &string(&text)));
        records.extend(key(1, "list", &bytes![[3], string("first"), compressed(&text), string(&text[..len / 3])]));
        records.extend(every_key());
    }
    dump("REDIS0014", &records)
}

#[test]
fn no_choice_about_one_value_changes_another() {
    let mut rng = Rng::with_seed(7);
    let input = with_big_values(&mut rng);
    let expected = decode_all(&input[..]).unwrap();
    assert!(expected.iter().map(|(key, _)| key).eq(&read(&input[..]).unwrap()));
    for most in [50, 5000, 200_000, usize::MAX].repeat(4) {
        let mut reader = ValueReader::new(Trickle { input: &input, most, rng: rng.fork() }).unwrap();
        'keys: for ((name, entry), pieces) in &expected {
            let mut record = reader.next_record().unwrap().unwrap();
            for _ in 0..rng.u32(..3) {
                let limit = rng.choice([0, 30, 1000, 100_000, 135_000, 1 << 20]).unwrap();
                record = match record.copy(limit).unwrap() {
                    Copied::NeedsDecoding(record) => record,
                    Copied::Whole(copied, payload) => {
                        assert_eq!(crate::owned(&copied), (name.clone(), *entry));
                        assert!(payload.as_bytes().len() <= limit);
                        assert!(transcript::of_payload(payload.as_bytes()).unwrap() == *pieces);
                        continue 'keys;
                    }
                };
            }
            assert_eq!((record.header().name, record.header().value_type), (&name[..], entry.value_type));
            let mut wanted = rng.usize(1..5);
            let seen = match rng.u32(..4) {
                0 => continue,
                1 => crate::owned(&record.measure().unwrap()),
                2 => crate::owned(
                    &record
                        .decode(|_| {
                            wanted = wanted.checked_sub(1).expect("no piece follows a break");
                            if wanted == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                        })
                        .unwrap(),
                ),
                _ => transcript::of_record(record).inspect(|(_, got)| assert!(got == pieces)).unwrap().0,
            };
            assert_eq!(seen, (name.clone(), *entry));
        }
        // This verifies the checksum, which bytes that were read twice must have entered once.
        assert!(reader.next_record().unwrap().is_none());
        assert_eq!(reader.offset(), input.len() as u64);
    }
}

#[test]
fn long_strings_come_back_whole() {
    let mut rng = Rng::with_seed(8);
    for len in [0, 1, 21, 8192, 65_535, 65_536, 65_537, 131_072, 400_000] {
        let text = &repetitive(&mut rng, len)[..len];
        let size = len as u32 + 5;
        let back_length = vec![1; size.ilog2() as usize / 7 + 1];
        let packed = listpack(2, &bytes![[0xf0], (len as u32).to_le_bytes(), text, back_length, [7, 1]]);
        for form in [|text: &[u8]| string(text), compressed] {
            let input = dump("REDIS0012", &bytes![key(0, "s", &form(text)), key(16, "h", &form(&packed))]);
            let keys = decode_all(Trickle { input: &input, most: 3000, rng: rng.fork() }).unwrap();
            let text = text.escape_ascii();
            assert!(keys[0].1 == format!("String={text}") && keys[1].1 == format!("Field={text} Value=7"), "{len}");
        }
    }
}

#[test]
fn hostile_values_give_an_error_or_a_bounded_size() {
    let (values, mut rng) = (every_value(), Rng::with_seed(2));
    let servers = ["6.2.0", "7.0.0", "7.4.0", "8.8.0"].map(|version| aux("redis-ver", version));
    let servers = [servers, ["8.0.0", "8.1.0", "9.0.0", "9.1.0"].map(|version| aux("valkey-ver", version))].concat();
    for _ in 0..10_000 {
        let (type_byte, mut value, _) = rng.choice(&values).unwrap().clone();
        for _ in 0..rng.u32(1..4) {
            let at = rng.usize(..value.len());
            let extreme = length((usize::MAX >> rng.u32(..64)).saturating_sub(rng.usize(..2)));
            value.splice(at..=at, if rng.bool() { extreme } else { vec![rng.u8(..)] });
        }
        let records = bytes![rng.choice(&servers).unwrap(), key(type_byte, "k", &value)];
        let input = dump(if rng.u8(..8) == 0 { "VALKEY080" } else { "REDIS0014" }, &records);
        match read(&input[..]) {
            Ok(keys) => assert!(keys.iter().all(|(_, key)| key.memory.max(key.len) < Some(1 << 20)), "{input:?}"),
            Err(error) => assert!(error.offset() <= input.len() as u64),
        }
    }
}

#[test]
fn the_size_of_reads_changes_nothing() {
    let plain_name = key(0, "a name held in the buffer", &string([b'v'; 5000]));
    for (copies, most) in [(1, 1), (1, 7), (10, 300), (60, usize::MAX)] {
        let input = dump("REDIS0014", &bytes![every_key(), plain_name].repeat(copies));
        let whole = read(&input[..]).unwrap();
        assert_eq!(whole.len(), copies * (every_value().len() + 1));
        assert!(whole.chunks(whole.len() / copies).all(|copy| whole.starts_with(copy)));
        assert!(read(Trickle { input: &input, most, rng: Rng::with_seed(3) }).unwrap() == whole, "{most} at a time");
    }
}

#[test]
fn compressed_names_come_back_whole() {
    let mut rng = Rng::with_seed(4);
    for round in 0..100 {
        let name = repetitive(&mut rng, 1 << (round % 16));
        let input = dump("REDIS0012", &bytes![[0], compressed(&name), string("v")]);
        let keys = read(Trickle { input: &input, most: 200, rng: rng.fork() }).unwrap();
        assert!(keys[0].0 == name, "round {round}");
    }
}

#[test]
fn a_walk_keeps_all_that_lzf_can_refer_to() {
    let mut rng = Rng::with_seed(5);
    // Repeats 8192 bytes apart, the farthest possible, in which entries of all sizes must be found.
    let (mut period, mut entries) = (Vec::new(), 0);
    while period.len() < 8192 {
        let left = 8192 - period.len();
        let len = if left <= 64 { left - 2 } else { rng.usize(..60) };
        period.extend(bytes![[0x80 | len as u8], repetitive(&mut rng, len)[..len], [len as u8 + 1]]);
        entries += 1;
    }
    let input = dump("REDIS0012", &key(20, "k", &compressed(&listpack(OVERFLOWED, &period.repeat(30)))));
    assert_eq!(read(&input[..]).unwrap()[0].1.len, Some(30 * entries));
}
