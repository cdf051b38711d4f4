//! What is made from a schema, and the source lint. The folders hold programs and sources in each language.

mod acl;
mod builders;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod lint;
mod options;
mod renaming;

const AWKWARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/codegen/awkward.toml");
