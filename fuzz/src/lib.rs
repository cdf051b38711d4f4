//! What several fuzz targets share.

use std::sync::LazyLock;

use keyward_client::Value;
use keyward_core::{Encoding, Key, ValueType};
use keyward_schema::{Schema, Scope};
use keyward_source::{SchemaChoice, SourceOptions, Sources};
use tempfile::TempDir;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let text = "version = 1\n[keys.a]\npattern = 'a:{id}'\nttl = '1m'\nsensitive = 'id'\nwas = 'b{id}'";
    keyward_schema::load_text("keyward.toml".as_ref(), text, &[]).schema
});

/// A schema of one family, `a:{id}`, whose id is masked.
pub fn scope() -> Scope<'static> {
    Scope { schema: &SCHEMA, is_declared: true, env: None }
}

/// A small string of this name, with no TTL.
pub fn key(name: &[u8]) -> Key<'_> {
    Key {
        db: 0,
        name,
        value_type: ValueType::String,
        encoding: Encoding::Unknown,
        expire_at_ms: None,
        len: Some(1),
        memory: Some(64),
        idle_seconds: None,
        frequency: None,
        fields_with_ttl: false,
    }
}

/// Opens these bytes as the only file of a new folder, which lasts as long as the first result.
pub fn open_file(name: &str, bytes: &[u8]) -> (TempDir, Option<Sources>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    (folder, Sources::open(&[path.into()], SchemaChoice::default(), SourceOptions::default()).ok())
}

/// A command of each kind, as Redis 6.2 lists them.
pub fn command_table() -> Value {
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
