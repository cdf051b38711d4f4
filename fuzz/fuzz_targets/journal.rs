//! Any bytes as a journal, and as the records in one of its frames, which checksums would otherwise shield.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = keyward_change::journal::Index::read(bytes);
    _ = keyward_change::Record::read_all(bytes);
});
