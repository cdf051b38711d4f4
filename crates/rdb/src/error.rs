//! Why a dump could not be read, and where.

use std::io;

use crate::limits::{MAX_NAME_LEN, MAX_SHARED_NAMES_LEN};

pub(crate) type Result<T> = std::result::Result<T, Error>;

const GET_A_DUMP: &str = "get a dump with `redis-cli --rdb dump.rdb`";

/// Why reading failed, and at which byte, shown as one line. It is boxed, so that a result fits in registers.
#[derive(Debug, thiserror::Error)]
#[error("{} (at byte {})", .0.0, .0.1)]
pub struct Error(Box<(ErrorKind, u64)>);

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, offset: u64) -> Self {
        Self(Box::new((kind, offset)))
    }

    /// The cause, for a caller that treats some causes differently.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// Where reading failed, in bytes from the start of the input.
    pub fn offset(&self) -> u64 {
        self.0.1
    }
}

/// The cause of an [`Error`]. No message quotes the dump's contents, which may be private.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source of the bytes failed.
    #[error("reading failed: {0}")]
    Io(io::Error),
    /// There was not a single byte.
    #[error("the input is empty, so it is not a dump")]
    Empty,
    /// The input has no dump's header. The text says what it looks like instead.
    #[error("not a dump: {0}; {GET_A_DUMP}")]
    NotADump(&'static str),
    /// The header, given here, has a version that no server writes.
    #[error("unknown dump format {0}: no server writes that version")]
    UnknownVersion(String),
    /// The header, given here, is newer than any known, and there is no checksum to show that it was read rightly.
    #[error("the dump format {0} is newer than this release, and without a checksum it cannot be trusted")]
    UncheckedVersion(String),
    /// The dump has this many commands among its keys. All else was read, and the checksum holds.
    #[error("the dump holds commands from a forkless sync ({0} in all), whose changes are missing; {GET_A_DUMP}")]
    SkippedCommands(u64),
    /// The file is a part of a snapshot in Dragonfly's own format.
    #[error("this is a file of Dragonfly's own snapshot format, which cannot be read; write a dump with `SAVE RDB`")]
    DragonflySnapshot,
    /// A record opens with this byte. Records don't give their length, so an unknown one can't be skipped.
    #[error("unknown record type {0}: the dump is damaged, or comes from a newer server")]
    UnknownType(u8),
    /// A record is known, but its layout is not. The text names it.
    #[error("the dump holds {0}, which cannot be read")]
    Unsupported(&'static str),
    /// The input ends before the dump does.
    #[error("the dump ends too early: it is cut off or damaged")]
    Truncated,
    /// A record contradicts its own layout. The text says how.
    #[error("the dump is damaged: {0}")]
    Damaged(&'static str),
    /// The contents are not those that the server wrote.
    #[error("the dump is damaged: its checksum is {stored:016x}, but its contents give {computed:016x}")]
    Checksum {
        /// The checksum at the end of the input.
        stored: u64,
        /// The checksum of what was read.
        computed: u64,
    },
    /// A key's name claims this length, which is over [`MAX_NAME_LEN`].
    #[error("a key name of {0} bytes is over the limit of {limit} MiB, or the dump is damaged", limit = MAX_NAME_LEN >> 20)]
    NameTooLong(u64),
    /// A value can't be decoded, because the field names that it shares with others were too many to keep.
    #[error("the field names of hash templates or of a stream node are over the limit of {} MiB", MAX_SHARED_NAMES_LEN >> 20)]
    SharedNamesTooLong,
    /// The dump is the start of an AOF, and commands that change it follow.
    #[error("this is an AOF with commands after its base, so the base is not the current state; {GET_A_DUMP}")]
    AofTail,
    /// Something other than padding follows the dump. The text says what.
    #[error("{0} follows the end of the dump")]
    TrailingData(&'static str),
    /// A reader was used again after it had failed.
    #[error("reading stopped at an earlier error")]
    AlreadyFailed,
}
