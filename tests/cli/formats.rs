//! Dumps of newer and other servers, from their bytes to the report.

use std::io::Write;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use serde_json::Value;

use crate::common::*;

const KEY: &[u8] = b"\x00\x06user:1\x01v";

fn piped(arguments: &str, dump: &[u8]) -> Run {
    run(command(arguments.split(' ')).write_stdin(dump))
}

fn audit(dump: &[u8]) -> Run {
    piped("audit - --no-schema -f json --fail-on never", dump)
}

/// A dump with no checksum.
fn dump(header: &str, records: &[&[u8]]) -> Vec<u8> {
    [header.as_bytes(), &records.concat(), &[255], &[0; 8]].concat()
}

fn in_envelope(dump: &[u8], mode: BlockMode) -> Vec<u8> {
    let settings = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(mode).content_checksum(true);
    let mut frame = FrameEncoder::with_frame_info(settings, b"VCS\x01\x01\0\x01".to_vec());
    frame.write_all(dump).unwrap();
    frame.finish().unwrap()
}

#[test]
fn valkeys_envelope_gives_the_same_report() {
    let plain = std::fs::read(MALL_DUMP).unwrap();
    let expected = audit(&plain).ok();
    let zstd = [&b"VCS\x01\x02\0\x01"[..], &zstd::encode_all(&plain[..], 1).unwrap()].concat();
    for packed in [in_envelope(&plain, BlockMode::Linked), in_envelope(&plain, BlockMode::Independent), zstd] {
        assert_eq!(audit(&packed).ok(), expected);
    }
}

#[test]
fn a_damaged_envelope_is_refused_though_the_dump_in_it_has_no_checksum() {
    let packed = in_envelope(&dump("VALKEY081", &[KEY]), BlockMode::Linked);
    assert_eq!(audit(&packed).json()["totals"]["keys"], 1);
    let with = |at: usize, byte: u8| [&packed[..at], &[byte], &packed[at + 1..]].concat();
    let name = packed.windows(4).position(|text| text == b"user").unwrap();
    for (bytes, cause) in [
        (with(name, b'U'), "hecksum"),
        (with(3, 2), "unknown version"),
        (with(4, 9), "unknown codec 9"),
        (with(6, 2), "a replication stream"),
        (packed[..5].to_vec(), "cut off"),
        // All of the dump is there, but not the frame's end and its checksum.
        (packed[..packed.len() - 8].to_vec(), "cut off"),
        (packed.repeat(2), "other data follows"),
    ] {
        audit(&bytes).assert_failed_with(cause);
    }
}

#[test]
fn the_memory_of_dragonfly_and_keydb_is_null_everywhere() {
    fn sizes(json: &Value) -> Vec<&Value> {
        match json {
            Value::Object(fields) => fields.get("memory").into_iter().chain(fields.values().flat_map(sizes)).collect(),
            Value::Array(items) => items.iter().flat_map(sizes).collect(),
            _ => Vec::new(),
        }
    }
    for (server, start) in [
        ("Dragonfly 1.34.1", &b"\xfa\x06df-ver\x0adf-v1.34.1\x1e\x03doc\x02{}"[..]),
        ("KeyDB 6.3.4", b"\xfa\x09redis-ver\x056.3.4\x40\x03job\x00sixteen bytes...\x00\x00"),
    ] {
        let dump = dump("REDIS0009", &[start, KEY]);
        let report = audit(&dump).json();
        assert!(
            report["complete"] == true && report["totals"]["keys"] == 2 && report["sources"][0]["server"] == server
        );
        assert!(sizes(&report).len() > 1 && sizes(&report).iter().all(|size| size.is_null()), "{report}");
        assert!(list(&report["not_checked"]).any(|gap| gap["rule"] == "big-key"), "{report}");
        let keys = piped("keys - --no-schema -f jsonl", &dump).ok();
        assert_eq!(keys.matches(r#""memory":null"#).count(), 2, "{keys}");
    }
}

#[test]
fn a_newer_version_is_read_with_a_note() {
    let mut dump = [b"REDIS0016", KEY, &[255]].concat();
    dump.extend(0x6c0e_6f8f_1f6f_8925_u64.to_le_bytes());
    let report = audit(&dump).json();
    assert!(report["complete"] == true && report["totals"]["keys"] == 1);
    assert!(report["sources"][0]["notes"].to_string().contains("REDIS0016 is a newer format"));
}

#[test]
fn commands_among_the_keys_make_a_report_incomplete() {
    let dump = dump("VALKEY081", &[KEY, b"\xf2*2\r\n$3\r\nDEL\r\n$6\r\nuser:1\r\n"]);
    let report = audit(&dump).expect(2).json();
    assert!(report["complete"] == false && report["totals"]["keys"] == 1);
    assert!(report["sources"][0]["failure"].as_str().unwrap().contains("forkless sync"));
    piped("keys - --no-schema", &dump).expect(2);
}

#[test]
fn a_schema_inferred_from_path_hashes_loads() {
    let records = Vec::from_iter((10..99).map(|id| format!("\x17\x07tree:{id}\x01\x01p\x01\x01f\x01v")));
    let schema = piped("infer -", &dump("VALKEY081", &[records.concat().as_bytes()])).ok();
    assert!(schema.contains(r#"type = "pathhash""#), "{schema}");
    keyward_in(folder_with(&[("keyward.toml", &schema)]), ["check"]).ok();
}
