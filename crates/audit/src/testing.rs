//! Made-up keys for the tests of this crate.

use std::path::Path;

use keyward_core::{Encoding, Health, Key, ValueType};
use keyward_schema::{Schema, Scope, load_text};

use crate::report::{Finding, Source};
use crate::{Audit, Auditor, Batch, Options, rules};

pub const NOW_MS: i64 = 1_800_000_000_000;

pub fn schema(text: &str) -> Schema {
    let loaded = load_text(Path::new("keyward.toml"), text, &rules::names());
    assert_eq!(loaded.errors().map(|error| &error.message).collect::<Vec<_>>(), [] as [&String; 0], "{text}");
    loaded.schema
}

#[derive(Clone)]
pub struct TestKey {
    pub name: Vec<u8>,
    pub facts: Key<'static>,
}

/// A short string with no TTL.
pub fn key(name: impl AsRef<[u8]>) -> TestKey {
    let facts = Key {
        db: 0,
        name: &[],
        value_type: ValueType::String,
        encoding: Encoding::Embstr,
        expire_at_ms: None,
        len: Some(5),
        memory: Some(72),
        idle_seconds: None,
        frequency: None,
        fields_with_ttl: false,
    };
    TestKey { name: name.as_ref().to_vec(), facts }
}

/// The name that Java's serialiser makes of this text.
pub fn java_name(text: &str) -> Vec<u8> {
    [keyward_names::java::HEADER, &(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

impl TestKey {
    pub fn with(mut self, change: impl FnOnce(&mut Key<'static>)) -> Self {
        change(&mut self.facts);
        self
    }

    pub fn ttl(self, seconds: i64) -> Self {
        self.with(|key| key.expire_at_ms = Some(NOW_MS + seconds * 1000))
    }

    pub fn of(self, value_type: ValueType) -> Self {
        self.with(|key| key.value_type = value_type)
    }
}

/// Empty text stands for no schema. The env named `here` is the one looked at.
pub fn audit(schema_text: &str, keys: impl IntoIterator<Item = TestKey>) -> Audit {
    audit_on(schema_text, keys, Vec::new())
}

/// The same, for keys on these running servers.
pub fn audit_on(schema_text: &str, keys: impl IntoIterator<Item = TestKey>, nodes: Vec<Health>) -> Audit {
    let schema = schema(schema_text);
    let scope = Scope { schema: &schema, is_declared: !schema_text.is_empty(), env: schema.env("here") };
    let mut auditor = Auditor::new(scope, Options::default());
    let mut batch = Batch::at(NOW_MS);
    for key in keys {
        batch.push(&Key { name: &key.name, ..key.facts });
        if batch.is_full() {
            auditor.add(&mut batch);
            batch.clear();
        }
    }
    auditor.add(&mut batch);
    auditor.finish(vec![Source { now_ms: NOW_MS, nodes, ..Source::default() }])
}

pub fn findings(rule: &rules::Rule, schema_text: &str, keys: impl IntoIterator<Item = TestKey>) -> Vec<Finding> {
    audit(schema_text, keys).report.findings.into_iter().filter(|finding| finding.rule == rule.name).collect()
}

/// The same, for keys on a running server.
pub fn findings_on(
    rule: &rules::Rule,
    schema_text: &str,
    keys: impl IntoIterator<Item = TestKey>,
    node: Health,
) -> Vec<Finding> {
    audit_on(schema_text, keys, vec![node])
        .report
        .findings
        .into_iter()
        .filter(|finding| finding.rule == rule.name)
        .collect()
}

/// The examples of every finding of one rule.
pub fn flagged(rule: &rules::Rule, schema_text: &str, keys: impl IntoIterator<Item = TestKey>) -> Vec<String> {
    let mut names: Vec<_> =
        findings(rule, schema_text, keys).into_iter().flat_map(|finding| finding.examples).collect();
    names.sort();
    names
}

/// Those of the patterns that `check` finds to break a rule.
pub fn flagged_patterns<'p>(rule: &rules::Rule, preamble: &str, patterns: &[&'p str]) -> Vec<&'p str> {
    let breaks = |pattern: &&str| {
        let schema = schema(&format!("{preamble}\nkeys.a.pattern = '{pattern}'"));
        rules::check_schema(&schema).iter().any(|diagnostic| diagnostic.rule == Some(rule.name))
    };
    patterns.iter().copied().filter(breaks).collect()
}
