//! Any names, a line each. The inferred schema must load and claim every one of them.
#![no_main]

use keyward_audit::{Auditor, Batch, Options};
use keyward_core::{Encoding, Key, ValueType};
use keyward_schema::{Classifier, Schema, Scope, Verdict};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let names = || text.split(|&byte| byte == b'\n');
    let mut batch = Batch::default();
    for name in names() {
        batch.push(&Key {
            db: 0,
            name,
            value_type: if name.len() % 5 == 0 { ValueType::Hash } else { ValueType::String },
            encoding: Encoding::Unknown,
            expire_at_ms: None,
            len: Some(1),
            memory: Some(64),
            idle_seconds: None,
            frequency: None,
            fields_with_ttl: false,
        });
    }
    let schema = Schema::default();
    let mut auditor = Auditor::new(Scope { schema: &schema, is_declared: false, env: None }, Options::default());
    auditor.add(&mut batch);
    let loaded = keyward_schema::load_text("keyward.toml".as_ref(), &auditor.finish(Vec::new()).inferred_text, &[]);
    assert!(loaded.errors().next().is_none());
    let mut classifier = Classifier::new(&loaded.schema, None);
    assert!(names().all(|name| classifier.classify(name) != Verdict::Unknown));
});
