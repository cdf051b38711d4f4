//! Any bytes as LZF data, in each place where a dump has some: a name, a string and the packed collections.
#![no_main]

use std::ops::ControlFlow;

const STRING: u8 = 0;
const PACKED_TYPES: [u8; 8] = [9, 10, 11, 12, 13, 16, 17, 20];

libfuzzer_sys::fuzz_target!(|input: (u8, u32, &[u8])| {
    let (place, claimed_len, data) = input;
    let compressed =
        [&[0xc3, 0x80][..], &(data.len() as u32).to_be_bytes(), &[0x80], &claimed_len.to_be_bytes(), data].concat();
    let is_name = place == 0;
    let record = match PACKED_TYPES.get(usize::from(place % 10)).copied().unwrap_or(STRING) {
        _ if is_name => [&[STRING][..], &compressed, b"\x01v"].concat(),
        value_type => [&[value_type, 1, b'k'][..], &compressed].concat(),
    };
    let dump = [&b"REDIS0011"[..], &record, &[0xff], &[0; 8]].concat();
    _ = keyward_rdb::Reader::new(&dump[..]).unwrap().read_keys(|entry| {
        assert!(!is_name || entry.name.len() == claimed_len as usize);
        ControlFlow::Continue(())
    });
});
