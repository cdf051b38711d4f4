//! Any bytes as a small project, through the analysis, the lint and the draft of a schema.
//!
//! `--- NAME` starts each file, as in crates/code/tests/projects, whose files make a good first corpus.
#![no_main]

use std::fs;

use bstr::ByteSlice;
use keyward_code::lint::{Baseline, lint};
use keyward_code::{Draft, Families, Writers, analyse};
use keyward_schema::load_text;

const MAX_FILES: usize = 16;
/// The names for files whose own first line is no plain relative path.
const NAMES: [&str; 14] = [
    "App.java",
    "Keys.java",
    "app.py",
    "keys.py",
    "app.ts",
    "app.js",
    "app.go",
    "src/lib.rs",
    "script.lua",
    "application.yml",
    "application.properties",
    "config.json",
    "config.toml",
    ".env",
];

/// Whether a file of this name stays inside the project's folder.
fn is_plain(name: &&str) -> bool {
    let is_part = |part: &str| {
        part.contains(char::is_alphabetic) && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    name.len() < 100 && name.contains('.') && name.split('/').all(is_part)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::Builder::new().prefix("project").tempdir().unwrap();
    for file in bytes.split_str("--- ").filter(|file| !file.is_empty()).take(MAX_FILES) {
        let named =
            file.split_once_str("\n").and_then(|(name, text)| Some((name.to_str().ok().filter(is_plain)?, text)));
        let (name, text) = named.unwrap_or((NAMES[usize::from(file[0]) % NAMES.len()], &file[1..]));
        let path = folder.path().join(name);
        // One name may be both a file and a folder.
        _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text));
    }
    let analysis = analyse(&[folder.path().into()], &Families::new(&Default::default(), |_| Vec::new()));
    let draft = Draft::new(&analysis, None).text("");
    let loaded = load_text("keyward.toml".as_ref(), &draft, &[]);
    assert!(loaded.errors().next().is_none(), "the draft does not load:\n{draft}");
    Writers::new(&analysis, &loaded.schema).of_key(b"user:1");
    lint(analysis, &Families::new(&loaded.schema, |_| Vec::new()), Baseline::default());
});
