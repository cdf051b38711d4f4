//! What can go wrong, each as one line that names the cause. No message holds a password or a key.

use std::io;
use std::time::Duration;

use keyward_core::{Interrupted, units};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// What can go wrong in talking to a server.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No connection could be made.
    #[error("can't connect: {0}")]
    Connect(String),
    /// The connection broke.
    #[error("the connection was lost: {0}")]
    Lost(String),
    /// No answer came in this time.
    #[error("the server did not answer within {}", units::exact_duration(*.0))]
    Timeout(Duration),
    /// The TLS settings, the handshake or a certificate is at fault.
    #[error("TLS: {0}")]
    Tls(String),
    /// The server did not accept the login, or needs one.
    #[error("{0}")]
    Login(&'static str),
    /// A state that passes, such as LOADING or BUSY.
    #[error("{0}")]
    Unavailable(&'static str),
    /// The server lacks something that the job needs, or does not allow it.
    #[error("{0}")]
    Refused(String),
    /// A restart, a failover or a resharding.
    #[error("{0}")]
    Changed(String),
    /// The reply is not valid RESP, or not what the command gives.
    #[error("the answer is not that of a Redis or Valkey server")]
    Protocol,
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Whether a new connection may succeed where this one failed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Connect(_) | Self::Lost(_) | Self::Unavailable(_))
    }

    /// The error for a reply that is about the server's state, and not about the command.
    pub fn of_state(reply: &[u8]) -> Option<Self> {
        Some(match code(reply) {
            b"LOADING" => Self::Unavailable("the server is loading its data (LOADING)"),
            b"BUSY" => Self::Unavailable("the server is busy running a script (BUSY)"),
            b"CLUSTERDOWN" => Self::Unavailable("the Cluster is down (CLUSTERDOWN)"),
            b"MASTERDOWN" => Self::Unavailable("the replica has lost its primary (MASTERDOWN)"),
            b"DENIED" => Self::Login("the server is in protected mode, and takes only local connections"),
            b"NOAUTH" => Self::Login("the server needs a password: set REDISCLI_AUTH, or give --password-file"),
            _ if reply.starts_with(b"ERR max number of clients") => {
                Self::Unavailable("the server has too many clients")
            }
            _ => return None,
        })
    }

    /// Only the reply's first word is shown, since the rest may quote arguments.
    pub fn refusal(command: &str, reply: &[u8]) -> Self {
        Self::Refused(match code(reply) {
            b"NOPERM" => format!("this user may not run {command} (NOPERM)"),
            code => format!("the server refuses {command} ({})", code[..code.len().min(20)].escape_ascii()),
        })
    }
}

/// The first word of an error reply.
pub(crate) fn code(reply: &[u8]) -> &[u8] {
    reply.split(|&byte| byte == b' ').next().unwrap_or_default()
}

/// Whether an error reply is about this key alone: it is in another slot, or outside the user's key patterns.
pub(crate) fn is_about_the_key(reply: &[u8]) -> bool {
    match code(reply) {
        b"NOPERM" => memchr::memmem::find(reply, b"permissions to access").is_some(),
        code => matches!(code, b"MOVED" | b"ASK" | b"TRYAGAIN" | b"WRONGTYPE"),
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let inner = error.get_ref();
        if let Some(ours) = inner.and_then(|inner| inner.downcast_ref::<Self>()) {
            ours.clone()
        } else if let Some(tls) = inner.and_then(|inner| inner.downcast_ref()) {
            Self::Tls(crate::tls::describe(tls))
        } else if error.kind() == io::ErrorKind::UnexpectedEof {
            Self::Lost("the server closed it".into())
        } else {
            Self::Lost(error.kind().to_string())
        }
    }
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Self {
        Self::Tls(crate::tls::describe(&error))
    }
}

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}
