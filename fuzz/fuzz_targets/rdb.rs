//! Any bytes as a dump.
#![no_main]

use std::ops::ControlFlow;

libfuzzer_sys::fuzz_target!(|dump: &[u8]| {
    _ = keyward_rdb::Reader::new(dump).and_then(|mut reader| reader.read_keys(|_| ControlFlow::Continue(())));
});
