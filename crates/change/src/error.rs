//! What can stop a change. No message holds a key or a value.

use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Server(#[from] keyward_live::Error),
    #[error(transparent)]
    Selection(#[from] keyward_audit::SelectError),
    #[error("can't use the journal: {0}")]
    Journal(io::Error),
    #[error("can't spool the plan to disk: {0}")]
    Spool(io::Error),
    /// It would be unsafe, or makes no sense.
    #[error("{0}")]
    Refused(String),
}

pub(crate) fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Refused(why.into()))
}
