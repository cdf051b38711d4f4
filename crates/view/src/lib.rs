//! Every rendering of an audit, a plan or a watch. Whatever comes from a key name or a schema stays text in each of them.

pub mod diagnostics;
pub mod html;
pub mod junit;
pub mod key_list;
pub mod lint;
pub mod markdown;
pub mod parquet;
mod phrases;
pub mod server_memory;
pub mod spreadsheet;
pub mod text;
pub mod tree;
pub mod webhook;

use std::io::{self, Write};

/// Writes any result as indented JSON, with a line break at the end.
pub fn json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}
