//! A streaming reader of Redis and Valkey dumps, with a model of the memory that each key takes.
//!
//! | To | Use |
//! |---|---|
//! | Measure every key, as fast as possible | [`Reader`] |
//! | Measure every key, and decode a sample of the values | [`Reader::with_sampler`] |
//! | Choose keys, and copy or decode their values | [`ValueReader`] |
//! | Decode a server's reply to `DUMP` | [`Payload`] |
//!
//! Both readers go through their input once, and never hold a large value whole.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! let dump = b"REDIS0003\x00\x05hello\x05world\xff";
//! let mut names = Vec::new();
//! keyward_rdb::Reader::new(&dump[..])?.read_keys(|entry| {
//!     names.push(entry.name.to_vec());
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(names, [b"hello"]);
//! # Ok::<(), keyward_rdb::Error>(())
//! ```

mod container;

mod error;
mod format;
mod info;
mod input;
mod limits;
mod lzf;
mod memory;
mod opcode;
mod packed;
mod payload;
mod piece;
mod reader;
mod sampler;
mod sink;
mod string;
mod template;
mod value;
mod value_reader;

pub use error::{Error, ErrorKind};
pub use info::{DumpInfo, Fork};
pub use limits::{MAX_NAME_LEN, MAX_TEXT_LEN};
pub use memory::MemoryModel;
pub use memory::footprint::{CollectionSize, PendingSize, allocation, listpack_entry};
pub use payload::Payload;
pub use piece::{Piece, Role, StreamId, Text};
pub use reader::Reader;
pub use sampler::Sampler;
pub use value_reader::{Copied, KeyHeader, Record, ValueReader};
