//! A streaming reader of Redis and Valkey dumps, with a model of the memory that each key takes.
//!
//! Values are measured and skipped, never kept, so memory use does not depend on the dump.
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
mod entry;
mod error;
mod info;
mod input;
mod lzf;
mod memory;
mod packed;
mod reader;
mod string;
mod value;

pub use entry::{Encoding, Entry, ModuleName, ValueType};
pub use error::{Error, ErrorKind};
pub use info::DumpInfo;
pub use memory::MemoryModel;
pub use reader::{MAX_NAME_LEN, Reader};
