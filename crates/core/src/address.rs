//! Server addresses, as envs and the command line give them.

use std::fmt;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

const SCHEMES: &str = "redis://, rediss://, valkey://, valkeys://, redis+sentinel:// or unix://";

/// Where one server listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// A host and a port.
    Tcp {
        /// A name or an IP address.
        host: String,
        /// The TCP port.
        port: u16,
    },
    /// The path of a Unix socket.
    Unix(PathBuf),
}

/// `Display` and `Debug` leave the credentials out.
#[derive(Clone)]
pub struct Address {
    /// One server, or one or more Sentinels.
    pub endpoints: Vec<Endpoint>,
    /// The name under which the Sentinels watch the primary.
    pub sentinel_service: Option<String>,
    /// Whether connections use TLS.
    pub tls: bool,
    /// The one database that it names. `None` stands for all of them.
    pub db: Option<u32>,
    /// The ACL user that it names.
    pub username: Option<String>,
    /// The password that it holds, which is never shown.
    pub password: Option<String>,
}

/// Never quotes the address, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("invalid address: {0}")]
pub struct AddressError(String);

fn invalid<T>(cause: &str) -> Result<T, AddressError> {
    Err(AddressError(cause.into()))
}

impl Address {
    /// Whether the text is meant as an address, valid or not, rather than as a path. That includes
    /// `user:password@host` with no scheme, since the error about a missing file would quote it.
    pub fn is_meant(text: &str) -> bool {
        text.contains("://") || (text.contains('@') && text.contains(':') && !Path::new(text).exists())
    }

    /// Whether both reach the same keys. An address that names no db covers every db.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.shares_server_with(other) && self.db.zip(other.db).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// Whether the two name a server in common, whatever their databases.
    pub fn shares_server_with(&self, other: &Self) -> bool {
        let same_host = |a: &str, b: &str| {
            let is_local = |host: &str| ["localhost", "127.0.0.1", "::1"].contains(&host);
            a == b || (is_local(a) && is_local(b))
        };
        let same = |a: &Endpoint, b: &Endpoint| match (a, b) {
            (Endpoint::Tcp { host: a, port: p }, Endpoint::Tcp { host: b, port: q }) => p == q && same_host(a, b),
            _ => a == b,
        };
        self.sentinel_service == other.sentinel_service
            && self.endpoints.iter().any(|ours| other.endpoints.iter().any(|theirs| same(ours, theirs)))
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase().replace("valkey", "redis");
        let (tls, is_sentinel, is_unix) = match &*scheme {
            "redis" | "rediss" => (scheme == "rediss", false, false),
            "redis+sentinel" | "rediss+sentinel" => (scheme.starts_with("rediss"), true, false),
            "unix" | "redis+unix" => (false, false, true),
            _ => return invalid(&format!("it must start with {SCHEMES}")),
        };
        let (credentials, rest) = split_credentials(rest, is_unix)?;
        // Like redis-cli, take a lone word before the `@` for a password.
        let (username, password) = credentials.split_once(':').unwrap_or(("", credentials));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if holds_option(rest) {
            return invalid("options go after a `?`");
        }
        let mut address = Self {
            endpoints: Vec::new(),
            sentinel_service: None,
            tls,
            db: None,
            username: decode(username)?,
            password: decode(password)?,
        };
        if is_unix {
            let Some(path) = decode(rest)? else { return invalid("the socket's path is missing") };
            address.endpoints.push(Endpoint::Unix(path.into()));
        } else {
            let mut pieces = rest.trim_end_matches('/').split('/');
            for host in pieces.next().unwrap_or_default().split(',') {
                address.endpoints.push(parse_endpoint(host, if is_sentinel { 26379 } else { 6379 })?);
            }
            if is_sentinel {
                let Some(service) = decode(pieces.next().unwrap_or_default())? else {
                    return invalid("name the primary, as in redis+sentinel://host:26379/mymaster");
                };
                address.sentinel_service = Some(service);
            } else if address.endpoints.len() > 1 {
                return invalid("give one host; the rest of a Cluster is found from it");
            }
            address.db = pieces.next().map(parse_db).transpose()?;
            if pieces.next().is_some() {
                return invalid("nothing may follow the database number");
            }
        }
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("db", db)) => address.db = Some(parse_db(db)?),
                Some(("user" | "username", name)) => address.username = decode(name)?,
                Some(("pass" | "password", password)) => address.password = decode(password)?,
                _ => return invalid("the options after `?` are db, user and password; in a value, write `&` as %26"),
            }
        }
        Ok(address)
    }
}

/// Splits what follows the scheme into the credentials and the rest.
///
/// The last `@` ends the credentials, so a password pasted in with `@`, `/`, `#` or `?` unescaped still works. Where
/// that `@` could also be inside a password, the text is refused: the wrong guess would take the password's end for a
/// host, print it, and log in there.
fn split_credentials(text: &str, is_unix: bool) -> Result<(&str, &str), AddressError> {
    const AMBIGUOUS: &str = "it is unclear which `@` ends the password; write `@` as %40 in an option or a path, and \
                             `=` as %3D and `/` as %2F in a password, or give the password in REDISCLI_AUTH";
    if is_unix && text.starts_with('/') {
        let path = text.split('?').next().unwrap_or_default();
        return if path.contains("@/") { invalid(AMBIGUOUS) } else { Ok(("", text)) };
    }
    let (credentials, rest) = text.rsplit_once('@').unwrap_or(("", text));
    if holds_option(credentials) || credentials.contains("://") || (is_unix && credentials.contains("@/")) {
        return invalid(AMBIGUOUS);
    }
    Ok((credentials, rest))
}

/// Whether the text holds something like `?name=`, with any of the separators that Redis clients put before options.
fn holds_option(text: &str) -> bool {
    text.match_indices('=').any(|(at, _)| {
        let before = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let name = text[before.len()..at].to_ascii_lowercase();
        // A password in base64 can end in `/name=`, so a slash counts only before the names of passwords.
        let names_password = ["pass", "password", "pwd", "auth"].contains(&&*name);
        !name.is_empty() && (before.ends_with(['?', '&', ';', ',', '#']) || (names_password && !before.is_empty()))
    })
}

/// Undoes percent-encoding. `None` for empty text.
fn decode(text: &str) -> Result<Option<String>, AddressError> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok((!text.is_empty()).then(|| text.into_owned())),
        Err(_) => invalid("a `%` and its two digits give bytes that are not UTF-8; write a `%` itself as %25"),
    }
}

fn parse_db(text: &str) -> Result<u32, AddressError> {
    text.parse().or_else(|_| invalid("the database must be a number"))
}

fn parse_endpoint(text: &str, default_port: u16) -> Result<Endpoint, AddressError> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().or_else(|_| invalid("the port must be a number up to 65535"))?),
        None => (text, default_port),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']').to_ascii_lowercase();
    // A host is printed and looked up, so it must not be a password whose `@` was left out or escaped.
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let is_ipv6 = |ip: &str| ip.parse::<Ipv6Addr>().is_ok();
    if !(is_name(&host)
        || is_ipv6(&host)
        || host.split_once('%').is_some_and(|(ip, zone)| is_ipv6(ip) && is_name(zone)))
    {
        return invalid("the host is missing, or is neither a name nor an IP address");
    }
    Ok(Endpoint::Tcp { host, port })
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(out, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(out, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(out),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoints = self.endpoints.iter().map(Endpoint::to_string).collect::<Vec<_>>().join(",");
        let scheme = if self.tls { "rediss" } else { "redis" };
        let is_unix = matches!(self.endpoints[..], [Endpoint::Unix(_)]);
        match &self.sentinel_service {
            Some(service) => write!(out, "{scheme}+sentinel://{endpoints}/{service}")?,
            None => write!(out, "{}://{endpoints}", if is_unix { "unix" } else { scheme })?,
        }
        self.db.map_or(Ok(()), |db| write!(out, "{}{db}", if is_unix { "?db=" } else { "/" }))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_without_credentials() {
        for (text, shown, password) in [
            ("valkeys://Cache.example.com", "rediss://cache.example.com:6379", None),
            ("redis://app:p@ss/w?d@[::1]:7000/3", "redis://[::1]:7000/3", Some("p@ss/w?d")),
            ("redis://:ab/c+d=@[fe80::1%eth0]", "redis://[fe80::1%eth0]:6379", Some("ab/c+d=")),
            ("redis://s%40cret@host/", "redis://host:6379", Some("s@cret")),
            ("redis+sentinel://a,b:5000/main/2", "redis+sentinel://a:26379,b:5000/main/2", None),
            ("unix:///run/a@b.sock?db=1&password=x", "unix:///run/a@b.sock?db=1", Some("x")),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!((&*address.to_string(), address.password.as_deref()), (shown, password));
        }
    }

    #[test]
    fn any_password_is_read_right_or_refused() {
        let pieces = ["@", "#", "/", "?", ":", "&", "=", ",", ";", "+", " ", "[", "7", "other", "://", "?password="];
        // Each password is three pieces between two letters.
        for number in 0..pieces.len().pow(3) {
            let middle = [0, 1, 2].map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).concat();
            let password = format!("x{middle}y");
            let encoded = percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC);
            for (form, shown) in [
                ("redis://app:PW@host", "redis://host:6379"),
                ("redis://:PW@host:1/2", "redis://host:1/2"),
                ("redis://host:1?password=PW", "redis://host:1"),
                ("redis://app:@host?db=2&pass=PW", "redis://host:6379/2"),
                ("redis+sentinel://a,b/main?password=PW", "redis+sentinel://a:26379,b:26379/main"),
                ("unix://:PW@/run/s", "unix:///run/s"),
                ("unix:///run/s?password=PW", "unix:///run/s"),
            ] {
                let read = |password: &str| form.replace("PW", password).parse::<Address>();
                let must_work = read(&encoded.to_string()).unwrap();
                for address in read(&password).into_iter().chain([must_work]) {
                    assert_eq!((&*address.to_string(), address.password.as_ref()), (shown, Some(&password)), "{form}");
                }
            }
        }
    }

    #[test]
    fn errors_never_quote_the_address() {
        for text in [
            "http://:hunter2@a",
            "redis://app:hunter2",
            "redis://:hunter2@a/x",
            "redis+sentinel://hunter2@a",
            "redis://app:hunter2%40host:6379",
            "redis://host:6379,password=x@hunter2",
            "redis://host/password=x@hunter2",
            "redis://host?auth=x@hunter2",
            "redis://:hunter2@a,redis://:x@b",
            "redis+sentinel://a/main&password=hunter2",
            "redis://:hunter2%ff@a",
        ] {
            assert!(!text.parse::<Address>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
