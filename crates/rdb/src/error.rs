//! Why a dump could not be read, and where.

use std::io;

use crate::MAX_NAME_LEN;

pub(crate) type Result<T> = std::result::Result<T, Error>;

const GET_A_DUMP: &str = "get a dump with `redis-cli --rdb dump.rdb`";

/// A cause and a byte offset, shown as one line. Boxed, so that results stay in registers.
#[derive(Debug, thiserror::Error)]
#[error("{} (at byte {})", .0.0, .0.1)]
pub struct Error(Box<(ErrorKind, u64)>);

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, offset: u64) -> Self {
        Self(Box::new((kind, offset)))
    }

    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// Bytes from the start of the input.
    pub fn offset(&self) -> u64 {
        self.0.1
    }
}

/// No message quotes the dump's contents, which may be private.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    #[error("reading failed: {0}")]
    Io(io::Error),
    #[error("the input is empty, so it is not a dump")]
    Empty,
    #[error("not a dump: {0}; {GET_A_DUMP}")]
    NotADump(&'static str),
    #[error("unknown dump format {0}: this release reads REDIS0001 to REDIS0014 and VALKEY080")]
    UnknownVersion(String),
    #[error("unknown record type {0}: the dump is damaged, or comes from a newer server")]
    UnknownType(u8),
    #[error("the dump holds {0}, which cannot be read")]
    Unsupported(&'static str),
    #[error("the dump ends too early: it is cut off or damaged")]
    Truncated,
    #[error("the dump is damaged: {0}")]
    Damaged(&'static str),
    #[error("the dump is damaged: its checksum is {stored:016x}, but its contents give {computed:016x}")]
    Checksum { stored: u64, computed: u64 },
    #[error("a key name of {0} bytes is over the limit of {limit} MiB, or the dump is damaged", limit = MAX_NAME_LEN >> 20)]
    NameTooLong(u64),
    #[error("this is an AOF with commands after its base, so the base is not the current state; {GET_A_DUMP}")]
    AofTail,
    #[error("{0} follows the end of the dump")]
    TrailingData(&'static str),
    #[error("reading stopped at an earlier error")]
    AlreadyFailed,
}
