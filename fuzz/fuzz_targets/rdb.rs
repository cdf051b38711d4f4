//! Any bytes as a dump, and as a DUMP payload. The first bytes choose what is done with each value.
#![no_main]

use std::ops::ControlFlow;

use keyward_rdb::{Copied, Error, MAX_TEXT_LEN, Payload, Piece, Reader, ValueReader};

fn check(piece: Piece<'_>) -> ControlFlow<()> {
    if let Piece::Text(text) = piece {
        assert!(text.bytes.len() <= MAX_TEXT_LEN && text.offset + text.bytes.len() as u64 <= text.len);
    }
    ControlFlow::Continue(())
}

/// Returns the number of keys.
fn read_values(dump: &[u8], limits: [u8; 4]) -> Result<usize, Error> {
    let (mut reader, mut keys) = (ValueReader::new(dump)?, 0);
    while let Some(record) = reader.next_record()? {
        let limit = limits[keys % limits.len()];
        keys += 1;
        match record.copy(limit.into())? {
            Copied::Whole(_, payload) => _ = Payload::new(payload.as_bytes()).unwrap().decode(check),
            Copied::NeedsDecoding(record) if limit.is_multiple_of(2) => _ = record.decode(check)?,
            Copied::NeedsDecoding(record) => _ = record.decode(|_| ControlFlow::Break(()))?,
        }
    }
    Ok(keys)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&limits, dump)) = input.split_first_chunk() else { return };
    let mut keys = 0;
    let measured = Reader::new(dump).and_then(|mut reader| {
        reader.read_keys(|_| {
            keys += 1;
            ControlFlow::Continue(())
        })
    });
    // Decoding finds more damage than measuring does, but never less.
    if let Ok(decoded) = read_values(dump, limits) {
        assert!(measured.is_ok() && decoded == keys);
    }
    // A checksum of zero is not verified.
    _ = Payload::new(&[dump, &[limits[0], 0], &[0; 8]].concat()).and_then(|payload| payload.decode(check));
});
