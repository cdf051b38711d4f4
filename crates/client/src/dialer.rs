//! Opens connections and logs in.

use std::time::{Duration, Instant};

use keyward_core::{Endpoint, Interrupt};

use crate::socket::Socket;
use crate::{AddressMap, Connection, Error, Result, Tls, Value, Wire};

const PING: &[&str] = &["PING"];
/// A command that does next to nothing. Unlike PING, it costs a full server no further histogram: see
/// [`Headroom`](crate::headroom::Headroom).
const NO_OP: &[&str] = &["INFO", "cluster"];

/// It has no `Debug`, so that it can't end up in a message.
#[derive(Clone, Default)]
pub struct Login {
    /// The ACL user. `None` for the default user.
    pub username: Option<String>,
    /// The password. With none, the connection does not log in.
    pub password: Option<Vec<u8>>,
}

/// Everything that it takes to open a connection to any node of one address.
#[derive(Clone)]
pub struct Dialer {
    /// The credentials for the servers.
    pub login: Login,
    /// For Sentinels that want a password. Left out, they get `login`.
    pub sentinel_login: Option<Login>,
    /// Present if connections use TLS.
    pub tls: Option<Tls>,
    /// Where to connect in place of the addresses that servers announce.
    pub address_map: AddressMap,
    /// For each wait on a server, and for a passing fault to pass.
    pub timeout: Duration,
    /// Ends any wait on its connections.
    pub interrupt: Interrupt,
}

impl Dialer {
    pub(crate) fn connect(&self, endpoint: &Endpoint) -> Result<Connection> {
        self.dial_as(endpoint, &self.login, NO_OP).map(Connection::new)
    }

    /// Connects and logs in. The result can send any command.
    pub fn dial(&self, endpoint: &Endpoint) -> Result<Wire> {
        self.dial_as(endpoint, &self.login, PING)
    }

    /// A Sentinel is shown a password only if it asks for one.
    pub(crate) fn connect_to_sentinel(&self, endpoint: &Endpoint) -> Result<Connection> {
        match self.dial_as(endpoint, &Login::default(), PING) {
            Err(Error::Login(_)) => self.dial_as(endpoint, self.sentinel_login.as_ref().unwrap_or(&self.login), PING),
            other => other,
        }
        .map(Connection::new)
    }

    /// With no password to send, the `greeting` shows whether the server wants one.
    fn dial_as(&self, endpoint: &Endpoint, login: &Login, greeting: &[&str]) -> Result<Wire> {
        let socket = Socket::connect(endpoint, self.timeout, &self.interrupt)?;
        let mut wire = Wire::new(match &self.tls {
            Some(tls) => tls.wrap(socket, endpoint, &self.interrupt)?,
            None => Box::new(socket),
        });
        let password = login.password.as_deref();
        match (&login.username, password) {
            (None, None) => wire.push(greeting, &[]),
            (None, Some(password)) => wire.push(&["AUTH"], &[password]),
            (Some(user), _) => wire.push(&["AUTH"], &[user.as_bytes(), password.unwrap_or_default()]),
        }
        match wire.value() {
            // REDISCLI_AUTH is often set for some other server, so one that needs no password may ignore it.
            Ok(Value::Error(reply)) if reply.starts_with(b"WRONGPASS") || reply.starts_with(b"ERR invalid") => {
                Err(Error::Login("wrong user name or password, or the user is disabled"))
            }
            Err(Error::Lost(_) | Error::Protocol) if matches!(endpoint, Endpoint::Tcp { .. }) => {
                Err(Error::Connect(String::from(match self.tls {
                    None => "the port hung up, or is no Redis or Valkey server; if it needs TLS, use rediss://",
                    Some(_) => "the server hung up; if it needs a client certificate, give --cert and --key",
                })))
            }
            reply => reply.map(|_| wire),
        }
    }

    /// Repeats `attempt` while it fails in a way that `may_pass`, up to the timeout counted from `since`.
    pub(crate) fn retry<T>(
        &self,
        since: Instant,
        may_pass: impl Fn(&Error) -> bool,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        loop {
            match attempt() {
                Err(error) if may_pass(&error) && since.elapsed() < self.timeout => self.back_off(since)?,
                outcome => return outcome,
            }
        }
    }

    /// Waits out LOADING and BUSY. A server that can't be reached at all fails at once.
    pub fn when_ready<T>(&self, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry(Instant::now(), |error| matches!(error, Error::Unavailable(_) | Error::Lost(_)), attempt)
    }

    pub(crate) fn back_off(&self, since: Instant) -> Result<()> {
        Ok(self.interrupt.sleep((since.elapsed() / 2).clamp(Duration::from_millis(10), Duration::from_millis(500)))?)
    }
}
