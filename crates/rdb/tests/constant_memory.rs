//! A process of its own, since it looks at the peak memory of the whole.
#![cfg(target_os = "linux")]

use std::io::{self, Read};
use std::ops::ControlFlow;

use keyward_rdb::Reader;

const HUGE: u32 = 32 << 20;

fn peak_kib() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse().unwrap()
}

fn length(len: u32) -> Vec<u8> {
    [&[0x80][..], &len.to_be_bytes()].concat()
}

/// The length of the only key, whose value is `head`, `filler` bytes of 0xe0, and `tail`.
fn len_of(type_byte: u8, head: &[u8], filler: u32, tail: &[u8]) -> Option<u64> {
    let start = [b"REDIS0003", &[type_byte, 1, b'k'][..], head].concat();
    let input = start.chain(io::repeat(0xe0).take(filler.into())).chain(tail).chain(&[255][..]);
    let mut len = None;
    let finished = Reader::new(input).unwrap().read_keys(|entry| {
        len = entry.len;
        ControlFlow::Continue(())
    });
    assert!(finished.unwrap());
    len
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

    assert!(peak_kib() - before < HUGE / 1024 / 4);
}
