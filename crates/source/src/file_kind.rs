//! What the name of a file in a folder of backups says that it holds.

use std::ffi::OsStr;
use std::path::Path;

/// Why a search found nothing.
pub const NO_DUMP: &str = "no name ends in .rdb or .aof, compressed or not, or in .aof.manifest";

/// The files in which a server keeps its keys.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    Dump,
    /// A whole AOF, as before Redis 7.
    Aof,
    /// The list of an AOF's files.
    Manifest,
    /// The dump that an AOF starts with.
    AofBase,
    /// Any other file that a manifest lists.
    AofPart,
}

impl FileKind {
    /// `None` for any other file, and for one that a server is still writing.
    pub fn of(file: &Path) -> Option<Self> {
        const ENDINGS: [(&str, FileKind); 6] = [
            (".base.rdb", FileKind::AofBase),
            (".base.aof", FileKind::AofPart),
            (".incr.aof", FileKind::AofPart),
            (".rdb", FileKind::Dump),
            (".aof", FileKind::Aof),
            (".manifest", FileKind::Manifest),
        ];
        let name = file.file_name()?.to_string_lossy().to_lowercase();
        let plain = [".gz", ".zst", ".zstd"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(&name);
        let kind = ENDINGS.into_iter().find(|(ending, _)| plain.ends_with(ending)).map(|(_, kind)| kind);
        // Backup tools write manifests of their own.
        let is_foreign = kind == Some(Self::Manifest) && !(name.contains("aof") || name.contains("append"));
        kind.filter(|_| !name.starts_with("temp-") && !is_foreign)
    }
}

/// Whether a search passes over a file or folder of this name.
pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
