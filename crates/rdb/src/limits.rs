//! The limits on what a reader holds whole. Everything else is skipped or passed on in parts.

/// The longest key name that is read. A name is held whole, so this bounds the reader's memory.
pub const MAX_NAME_LEN: u64 = 4 << 20;

/// The most bytes in one [`Text`](crate::Text). A string that is no longer always arrives in one part.
pub const MAX_TEXT_LEN: usize = 64 << 10;

/// How much is held of field names that are stored once for many values: those of all hash templates, or those of
/// one stream node. Only decoding needs them.
pub(crate) const MAX_SHARED_NAMES_LEN: usize = 64 << 20;
