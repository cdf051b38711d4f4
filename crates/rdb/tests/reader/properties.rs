//! What must hold for any input.

use std::io::{self, Read};

use fastrand::Rng;
use keyward_rdb::ErrorKind;

use crate::build::*;
use crate::read;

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
    let input = everything();
    for len in 1..input.len() {
        let error = read(&input[..len]).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Truncated) && error.offset() == len as u64, "{len}: {error}");
    }
}

#[test]
fn every_changed_byte_is_an_error() {
    let (mut input, mut rng) = (everything(), Rng::with_seed(1));
    for at in 0..input.len() {
        let flip = rng.u8(1..);
        input[at] ^= flip;
        assert!(read(&input[..]).is_err(), "byte {at} ^ {flip}");
        input[at] ^= flip;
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
