//! The bytes that open a record other than a key.

pub(crate) const END: u8 = 255;
pub(crate) const SELECT_DB: u8 = 254;
pub(crate) const EXPIRY_SECONDS: u8 = 253;
pub(crate) const EXPIRY_MS: u8 = 252;
pub(crate) const SIZE_HINT: u8 = 251;
/// A named fact, such as the server's version.
pub(crate) const AUX: u8 = 250;
pub(crate) const FREQUENCY: u8 = 249;
pub(crate) const IDLE: u8 = 248;
pub(crate) const MODULE_AUX: u8 = 247;
pub(crate) const PREVIEW_FUNCTION: u8 = 246;
pub(crate) const FUNCTION: u8 = 245;
pub(crate) const SLOT_INFO: u8 = 244;
/// Metadata of the next key for Redis, a slot import for Valkey.
pub(crate) const METADATA_OR_IMPORT: u8 = 243;
/// A hash template for Redis, a command for Valkey.
pub(crate) const TEMPLATE_OR_COMMAND: u8 = 242;
/// Flags of the next key.
pub(crate) const DRAGONFLY_FLAGS: u8 = 220;
pub(crate) const ENTERPRISE_SLOT: u8 = 121;
pub(crate) const ENTERPRISE_RAM_LRU: u8 = 107;
/// A type byte, but of a value that can't be skipped.
pub(crate) const PREVIEW_MODULE: u8 = 6;

/// Whether `byte` is one of the opcodes that Dragonfly writes only to its own snapshots and replicas.
pub(crate) fn is_dragonfly_snapshot(byte: u8) -> bool {
    matches!(byte, 200..=203 | 210 | 211 | 222..=224)
}
