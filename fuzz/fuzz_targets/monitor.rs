//! Any bytes as MONITOR's feed.
#![no_main]

use std::sync::LazyLock;

use keyward_client::Value;
use keyward_schema::{Schema, Scope};
use keyward_traffic::Options;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let text = "version = 1\n[keys.a]\npattern = 'a:{id}'\nttl = '1m'\nsensitive = 'id'\nwas = 'b{id}'";
    keyward_schema::load_text("keyward.toml".as_ref(), text, &[]).schema
});

/// A command of each kind, as Redis 6.2 lists them.
fn command_table() -> Value {
    let rows = [
        ("get", 1, 1),
        ("set", 1, 1),
        ("hset", 1, 1),
        ("expire", 1, 1),
        ("mset", -1, 2),
        ("blpop", -2, 1),
        ("rename", 2, 1),
        ("restore", 1, 1),
        ("xread", 0, 0),
        ("zunionstore", 1, 1),
        ("sort", 1, 1),
        ("eval", 0, 0),
        ("keys", 0, 0),
        ("hello", 0, 0),
    ];
    let row = |(name, last, step): (&str, i64, i64)| {
        let flags = Value::Array(vec![Value::Text(if name == "get" { "readonly" } else { "write" }.into())]);
        let positions = [step.min(1), last, step].map(Value::Int);
        Value::Array([Value::Text(name.into()), Value::Int(-1), flags].into_iter().chain(positions).collect())
    };
    Value::Array(rows.map(row).into())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Few inputs would get past the start of a line, so each is also tried as the words of commands.
    let lines = bytes.split(|&byte| byte == b'\n').enumerate().map(|(second, line)| {
        let words = line.split(|&byte| byte == b' ').map(|word| format!(" \"{}\"", word.escape_ascii()));
        format!("+{second}.0 [0 host:1]{}\r\n", words.collect::<String>())
    });
    let (well_formed, scope) = (lines.collect::<String>(), Scope { schema: &SCHEMA, is_declared: true, env: None });
    let (is_suite, options) = (bytes.len().is_multiple_of(2), Options { top: 10, ..Options::default() });
    let replay = |feed| keyward_traffic::replay(scope, &command_table(), feed, is_suite, &options);
    let (raw, framed) = (replay(bytes), replay(well_formed.as_bytes()));
    assert!(framed.complete);
    for report in [raw, framed] {
        let by_family: u64 = report.families.iter().map(|family| family.load.counts.total()).sum();
        assert_eq!(by_family, report.totals.load.counts.total());
        keyward_view::text::traffic(&report, Some(80), true);
    }
});
