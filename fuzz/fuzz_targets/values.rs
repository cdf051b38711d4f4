//! Any bytes as a dump whose values are split into elements, as for a restore, or sampled and priced, as for advice.
//! The first byte chooses which. Advice also takes compressed dumps and Valkey's envelope.
#![no_main]

use keyward_change::value::{Body, Element, Splitter, Summary, Value, as_commands, has_elements};
use keyward_rdb::{Copied, Error, ValueReader};

const NOW_MS: i64 = 1_700_000_000_000;
/// Whatever else a file starts with could make it an AOF, for which a server would be started.
const DUMP_STARTS: [&[u8]; 3] = [b"VCS", b"\x1f\x8b", b"\x28\xb5\x2f\xfd"];

/// The digest of each value that has elements, from its payload if that is within `limit`, and otherwise from the dump.
fn digests(dump: &[u8], limit: usize) -> Result<Vec<Option<u64>>, Error> {
    let (mut reader, mut digests) = (ValueReader::new(dump)?, Vec::new());
    while let Some(record) = reader.next_record()? {
        let (value_type, mut list) = (record.header().value_type, Vec::new());
        if !has_elements(value_type) {
            continue;
        }
        let body = match record.copy(limit)? {
            Copied::Whole(_, payload) => Some(Body::Payload(payload.as_bytes())),
            Copied::NeedsDecoding(record) => {
                let keep = &mut |element: Element<'_>| {
                    element.append_to(&mut list);
                    Ok(())
                };
                let mut splitter = Splitter::new(value_type, NOW_MS, u64::MAX, keep);
                record.decode(|piece| splitter.add(piece))?;
                splitter.finish().unwrap().then_some(Body::Elements(&list))
            }
        };
        digests.push(body.and_then(|body| use_value(&Value { value_type, deadline: None, body })));
    }
    Ok(digests)
}

fn use_value(value: &Value<'_>) -> Option<u64> {
    _ = as_commands(value, NOW_MS, true, &mut |_, _| Ok(()));
    value.summary(NOW_MS).ok().map(|Summary { digest, .. }| digest)
}

fn advise(dump: &[u8]) {
    // An empty line may come before a dump.
    let padding = if DUMP_STARTS.iter().any(|start| dump.starts_with(start)) { "" } else { "\n" };
    let (_folder, sources) = keyward_fuzz::open_file("dump.rdb", &[padding.as_bytes(), dump].concat());
    if let Some(Ok(report)) = sources.map(|sources| keyward_advise::advise(sources, &Default::default())) {
        keyward_view::text::advice(&report, Some(80), true);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input {
        [] => {}
        [b'a', dump @ ..] => advise(dump),
        // A journal holds elements too.
        [b'e', kind, list @ ..] => {
            use keyward_core::ValueType::{Hash, Stream, ZSet};
            let value_type = [Hash, Stream, ZSet][usize::from(*kind) % 3];
            use_value(&Value { value_type, deadline: None, body: Body::Elements(list) });
        }
        [_, dump @ ..] => {
            if let (Ok(decoded), copied) = (digests(dump, 0), digests(dump, 1 << 20)) {
                assert_eq!(decoded, copied.unwrap());
            }
        }
    }
});
