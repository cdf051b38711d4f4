//! The output of `keys` as an Apache Parquet file.
//!
//! A file is `PAR1`, row groups, a footer that says where each column of each group is, and `PAR1` again. This writes
//! the small part of the format that a flat table needs, straight from borrowed keys.

mod column;
mod thrift;

use std::thread::{self, JoinHandle};

use base64::Engine;
use keyward_audit::Selected;
use keyward_core::{Encoding, ValueType};

use column::{Chunk, Column, Kind};
use thrift::Struct;

const MAGIC: &[u8] = b"PAR1";
/// A row group ends at so many rows, which lets an index into a dictionary fit two bytes.
const GROUP_ROWS: usize = 1 << 16;
/// It also ends at this many bytes of names, which bounds the memory.
const GROUP_NAME_BYTES: usize = 8 << 20;
/// In the order in which [`Parquet::push`] fills them.
const COLUMNS: [(&str, Kind); 13] = [
    ("db", Kind::Long),
    ("key", Kind::Text),
    ("key_b64", Kind::Text),
    ("type", Kind::Text),
    ("encoding", Kind::Text),
    ("expire_at_ms", Kind::Long),
    ("len", Kind::Long),
    ("memory", Kind::Long),
    ("family", Kind::Text),
    ("idle_seconds", Kind::Long),
    ("frequency", Kind::Long),
    ("source", Kind::Text),
    ("slot", Kind::Int),
];

/// A Parquet file in the making. Its bytes are appended to the buffers that it is given, which the caller may empty.
#[derive(Default)]
pub struct Parquet {
    columns: [Column; COLUMNS.len()],
    name_bytes: usize,
    /// The last row's source, after a number that changes whenever that does.
    source: (usize, String),
    /// The last row group, which another thread compresses while the next is filled.
    compressing: Option<JoinHandle<Vec<Chunk>>>,
    /// The footer's entry for each row group that has been written.
    groups: Vec<Struct>,
    written_rows: usize,
    written_bytes: usize,
}

impl Parquet {
    /// Adds the row of one key.
    pub fn push(&mut self, out: &mut Vec<u8>, Selected { key, group, group_number, source, .. }: &Selected<'_>) {
        let [db, name, name_b64, value_type, encoding, deadline, len, memory, family, idle, frequency, origin, slot] =
            &mut self.columns;
        let signed = |number: Option<u64>| number.and_then(|number| number.try_into().ok());
        let is_text = key.name.is_ascii() || str::from_utf8(key.name).is_ok();
        db.push_common_long(Some(key.db.into()));
        name.push_text(is_text.then_some(key.name));
        name_b64.push_text(
            (!is_text).then(|| base64::prelude::BASE64_STANDARD.encode(key.name)).as_deref().map(str::as_bytes),
        );
        value_type.push_common_text((key.value_type != ValueType::Unknown).then(|| key.value_type.number()), || {
            key.value_type.as_str()
        });
        encoding.push_common_text((key.encoding != Encoding::Unknown).then_some(key.encoding as usize), || {
            key.encoding.as_str()
        });
        deadline.push_number(key.expire_at_ms.map(i64::to_le_bytes));
        len.push_common_long(signed(key.len));
        memory.push_common_long(signed(key.memory));
        family.push_common_text(group.map(|_| *group_number), || group.unwrap_or_default());
        idle.push_number(key.idle_seconds.map(|seconds| i64::from(seconds).to_le_bytes()));
        frequency.push_common_long(key.frequency.map(i64::from));
        if self.source.1 != *source {
            self.source = (self.source.0 + 1, (*source).into());
        }
        origin.push_common_text(Some(self.source.0), || source);
        slot.push_number(Some(i32::from(keyward_core::slot(key.name)).to_le_bytes()));
        self.name_bytes += key.name.len();
        if db.rows() == GROUP_ROWS || self.name_bytes >= GROUP_NAME_BYTES {
            self.end_group(out);
        }
    }

    /// Writes the last rows and the footer. Until then no program can read the file, so a cut-off list can't pass as whole.
    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.end_group(out);
        self.write_compressed(out);
        const OPTIONAL: usize = 1;
        const UTF8: usize = 0;
        let root = Struct::default().text(4, "key").int(5, COLUMNS.len());
        let fields = COLUMNS.map(|(name, kind)| {
            let field = Struct::default().int(1, kind as usize).int(3, OPTIONAL).text(4, name);
            if kind == Kind::Text { field.int(6, UTF8) } else { field }
        });
        let footer = Struct::default()
            .int(1, 1)
            .structs(2, [root].into_iter().chain(fields).collect())
            .long(3, self.written_rows)
            .structs(4, self.groups)
            .text(6, concat!("keyward version ", env!("CARGO_PKG_VERSION")))
            .end();
        out.extend([&footer[..], &(footer.len() as u32).to_le_bytes(), MAGIC].concat());
    }

    fn end_group(&mut self, out: &mut Vec<u8>) {
        self.write_compressed(out);
        self.name_bytes = 0;
        if self.columns[0].rows() > 0 {
            let columns = self.columns.each_mut().map(Column::take);
            self.compressing = Some(thread::spawn(|| columns.into_iter().map(Column::into_chunk).collect()));
        }
    }

    fn write_compressed(&mut self, out: &mut Vec<u8>) {
        if self.written_bytes == 0 {
            out.extend(MAGIC);
            self.written_bytes = MAGIC.len();
        }
        let Some(compressing) = self.compressing.take() else { return };
        let chunks = compressing.join().expect("compressing does not panic");
        let mut entries = Vec::new();
        for (chunk, (name, kind)) in chunks.iter().zip(COLUMNS) {
            entries.push(chunk.entry(name, kind, self.written_bytes));
            out.extend(&chunk.pages);
            self.written_bytes += chunk.pages.len();
        }
        let (rows, plain_bytes) = (chunks[0].rows, chunks.iter().map(|chunk| chunk.plain_bytes).sum());
        self.groups.push(Struct::default().structs(1, entries).long(2, plain_bytes).long(3, rows));
        self.written_rows += rows;
    }
}
