//! What can stop a change. No message holds a key or a value.

use std::collections::BTreeSet;
use std::io;

use keyward_core::Interrupted;
use keyward_core::units::counted;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What stopped a change or an undo.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server could not be reached, or refused.
    #[error(transparent)]
    Server(#[from] keyward_client::Error),
    /// The selection does not fit the schema.
    #[error(transparent)]
    Selection(#[from] keyward_audit::SelectError),
    /// A value in a backup, or a server's DUMP, is unsound.
    #[error("a value can't be decoded: {0}")]
    Value(#[from] keyward_rdb::Error),
    /// The journal could not be read or written.
    #[error("can't use the journal: {0}")]
    Journal(io::Error),
    /// The plan's temporary file could not be read or written.
    #[error("can't spool the plan to disk: {0}")]
    Spool(io::Error),
    /// Staging keys are on the server. `runs` are the ids in the journals that they belong to.
    #[error(
        "a rename, restore or undo is running, or was stopped and left {}, so some keys may be under neither name. Finish \
         it with its --journal, or undo it. If that journal is lost, run a change with --apply --settle",
        counted(*.keys, "staging key")
    )]
    Unsettled {
        /// How many staging keys there are.
        keys: u64,
        /// The ids of the journals that they belong to.
        runs: BTreeSet<u32>,
    },
    /// The address of a primary whose replicas did not confirm a batch of moves.
    #[error(
        "the replicas of {0} did not confirm the last moves, so a failover could lose them; go on once they are in step"
    )]
    Unreplicated(String),
    /// It would be unsafe, or makes no sense.
    #[error("{0}")]
    Refused(String),
}

pub(crate) fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Refused(why.into()))
}

impl From<Interrupted> for Error {
    fn from(stop: Interrupted) -> Self {
        Self::Server(stop.into())
    }
}
