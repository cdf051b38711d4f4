//! Every rendering of a keyward report. Whatever comes from a key name or a schema stays text in each of them.

pub mod key_list;
pub mod text;
pub mod tree;

use std::io::{self, Write};

pub fn json(value: &impl serde::Serialize, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// A Unix time, as `2027-01-02 06:15:00 UTC`.
pub fn moment(unix_ms: i64) -> String {
    let time = jiff::Timestamp::from_millisecond(unix_ms);
    time.map_or_else(|_| format!("{unix_ms} ms"), |time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
}
