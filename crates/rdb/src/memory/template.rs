//! Hashes that share their field names, and Valkey's path hashes.
//!
//! These sizes are added up from the servers' structures. They were not checked against a running server.

use super::MemoryModel;
use super::alloc::class;

impl MemoryModel {
    /// One name in a template, or one value in a hash that is not packed: a pointer and a string.
    pub(crate) fn template_slot(self, len: u64) -> u64 {
        8 + self.text(len)
    }

    /// A template whose names take `slots` bytes.
    pub(crate) fn template(slots: u64) -> u64 {
        80 + slots
    }

    /// A hash of so many `fields` that is not packed, and whose values take `slots` bytes.
    pub(crate) fn template_array(fields: u64, slots: u64) -> u64 {
        class(24 + 8 * fields) + slots - 8 * fields
    }

    /// A path hash whose paths take `paths` bytes: its own header and that of its radix tree.
    pub(crate) fn path_hash(paths: u64) -> u64 {
        48 + paths
    }

    /// A path with its node in the tree, and the object for its fields, which take `fields` bytes.
    pub(crate) fn path(path_len: u64, fields: u64) -> u64 {
        class(20 + path_len) + 16 + fields
    }
}
