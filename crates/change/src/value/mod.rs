//! A value apart from any server's encoding, as a sequence of small elements.
//!
//! Elements are what two values are compared by, since two DUMPs of one value can differ. They are also how a value
//! travels when it is too large for one command, or when the server does not read its payload.

mod commands;
mod element;
mod source;
mod split;
mod summary;

pub use commands::as_commands;
pub use element::{ELEMENTS_MARK, Element, ElementBuffer, Kind, STRING_CHUNK, Visit};
pub use source::{Body, ElementFile, Value};
pub use split::{Splitter, has_elements};
pub use summary::Summary;
