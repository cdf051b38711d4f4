//! Any names, a line each. The inferred schema must load and claim every one of them.
#![no_main]

use keyward_audit::{Auditor, Batch, Options};
use keyward_core::{Key, ValueType};
use keyward_schema::{Classifier, Schema, Scope, Verdict};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let names = || text.split(|&byte| byte == b'\n');
    let mut batch = Batch::default();
    for name in names() {
        let value_type = if name.len() % 5 == 0 { ValueType::Hash } else { ValueType::String };
        batch.push(&Key { value_type, ..keyward_fuzz::key(name) });
    }
    let schema = Schema::default();
    let mut auditor = Auditor::new(Scope { schema: &schema, is_declared: false, env: None }, Options::default());
    auditor.add(&mut batch);
    let loaded = keyward_schema::load_text("keyward.toml".as_ref(), &auditor.finish(Vec::new()).inferred_text, &[]);
    assert!(loaded.errors().next().is_none());
    let mut classifier = Classifier::new(&loaded.schema, None);
    assert!(names().all(|name| classifier.classify(name) != Verdict::Unknown));
});
