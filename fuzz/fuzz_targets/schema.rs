//! Any text as a schema.
#![no_main]

use keyward_audit::rules;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // An include would have it read the files of this machine.
    if text.to_lowercase().contains("include") || text.contains(r"\u") || text.contains(r"\U") || text.contains(r"\x") {
        return;
    }
    let loaded = keyward_schema::load_text("keyward.toml".as_ref(), text, &rules::names());
    for diagnostic in loaded.diagnostics.iter().chain(&rules::check_schema(&loaded.schema)) {
        diagnostic.render(&loaded.schema.files);
    }
});
