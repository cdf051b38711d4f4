//! A process of its own, since it looks at the peak memory of the whole.
#![cfg(target_os = "linux")]

use std::io::{self, Read};
use std::ops::ControlFlow;

use keyward_rdb::{Copied, Piece, Reader, ValueReader};

const HUGE: u32 = 32 << 20;

fn peak_kib() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse().unwrap()
}

fn length(len: u32) -> Vec<u8> {
    [&[0x80][..], &len.to_be_bytes()].concat()
}

/// A dump of one key, whose value is `head`, `filler` bytes of 0xe0, and `tail`.
fn dump(type_byte: u8, head: &[u8], filler: u32, tail: &[u8]) -> impl Read {
    let start = io::Cursor::new([b"REDIS0003", &[type_byte, 1, b'k'][..], head].concat());
    start.chain(io::repeat(0xe0).take(filler.into())).chain(tail).chain(&[255][..])
}

fn len_of(type_byte: u8, head: &[u8], filler: u32, tail: &[u8]) -> Option<u64> {
    let mut len = None;
    let finished = Reader::new(dump(type_byte, head, filler, tail)).unwrap().read_keys(|entry| {
        len = entry.len;
        ControlFlow::Continue(())
    });
    assert!(finished.unwrap());
    len
}

/// How many bytes of text the only key decodes to, after it proved too long to copy.
fn decoded_bytes(type_byte: u8, head: &[u8], filler: u32, tail: &[u8]) -> usize {
    let mut reader = ValueReader::new(dump(type_byte, head, filler, tail)).unwrap();
    let Copied::NeedsDecoding(record) = reader.next_record().unwrap().unwrap().copy(256 << 10).unwrap() else {
        panic!("it is over the limit");
    };
    let mut bytes = 0;
    let decoded = record.decode(|piece| {
        if let Piece::Text(text) = piece {
            bytes += text.bytes.len();
        }
        ControlFlow::Continue(())
    });
    assert!(decoded.is_ok() && reader.next_record().unwrap().is_none());
    bytes
}

#[test]
fn huge_values_are_never_held() {
    let before = peak_kib();
    assert_eq!(len_of(0, &length(HUGE), HUGE, &[]), Some(HUGE.into()));
    let gigabyte_in_lzf = [&[0xc3][..], &length(HUGE), &length(1 << 30)].concat();
    assert_eq!(len_of(0, &gigabyte_in_lzf, HUGE, &[]), Some(1 << 30));

    // A compressed listpack with an overflowed count. In LZF, 0xe0 thrice copies 233 bytes from 225 back.
    // In a listpack, 0xe0 twice opens an entry of 228 bytes.
    let copies = HUGE / 233 / 228 * 228;
    let runs = [&[18][..], &[0xe0; 19]].concat().repeat(12);
    let size = 6 + 228 + 233 * copies + 1;
    let opening = [&[5][..], &size.to_le_bytes(), &[255, 255], &runs].concat();
    let head = [&[0xc3][..], &length(opening.len() as u32 + 3 * copies + 2), &length(size), &opening].concat();
    assert_eq!(len_of(20, &head, 3 * copies, &[0, 255]), Some((size / 228).into()));

    assert_eq!(decoded_bytes(20, &head, 3 * copies, &[0, 255]), size as usize / 228 * 224);
    assert_eq!(decoded_bytes(0, &head, 3 * copies, &[0, 255]), size as usize);
    let one_field = [&[1, 1, b'f'][..], &length(HUGE)].concat();
    assert_eq!(decoded_bytes(4, &one_field, HUGE, &[]), 1 + HUGE as usize);

    assert!(peak_kib() - before < HUGE / 1024 / 4);
}
