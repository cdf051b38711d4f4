//! Where to connect instead of the addresses that servers announce, for when they are behind a tunnel or NAT.

use std::fmt;
use std::str::FromStr;

use keyward_core::{Address, Endpoint};

/// One replacement: `HOST:PORT=HOST:PORT`, or `HOST=HOST` for every port of a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mapping {
    /// Maps one host and port to another.
    Endpoint {
        /// What the server gives out.
        announced: Endpoint,
        /// Where to connect instead.
        reachable: Endpoint,
    },
    /// Maps every port of one host to the same port of another.
    Host {
        /// What the server gives out.
        announced: String,
        /// Where to connect instead.
        reachable: String,
    },
}

/// The replacements for the addresses that a Cluster, a Sentinel or a primary gives. It never applies to an address
/// that the user gave.
#[derive(Clone, Debug, Default)]
pub struct AddressMap(pub Vec<Mapping>);

impl AddressMap {
    /// What replaces this address, if anything. A mapping with a port goes before one of the whole host.
    pub(crate) fn get(&self, endpoint: &Endpoint) -> Option<Endpoint> {
        let Endpoint::Tcp { host, port } = endpoint else { return None };
        let (host, port) = (host.to_ascii_lowercase(), *port);
        let endpoint = Endpoint::Tcp { host: host.clone(), port };
        let exact = self.0.iter().find_map(|mapping| match mapping {
            Mapping::Endpoint { announced, reachable } if *announced == endpoint => Some(reachable.clone()),
            _ => None,
        });
        exact.or_else(|| {
            self.0.iter().find_map(|mapping| match mapping {
                Mapping::Host { announced, reachable } if *announced == host => {
                    Some(Endpoint::Tcp { host: reachable.clone(), port })
                }
                _ => None,
            })
        })
    }

    /// Where to connect for this address.
    pub(crate) fn apply(&self, endpoint: Endpoint) -> Endpoint {
        self.get(&endpoint).unwrap_or(endpoint)
    }
}

impl FromStr for Mapping {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write ANNOUNCED=REACHABLE, as in 10.0.0.5:6379=localhost:7001 or 10.0.0.5=gateway";
        let (announced, reachable) = text.split_once('=').ok_or(FORM)?;
        match (host_and_port(announced).ok_or(FORM)?, host_and_port(reachable).ok_or(FORM)?) {
            ((announced, None), (reachable, None)) => Ok(Self::Host { announced, reachable }),
            ((from, Some(from_port)), (to, Some(to_port))) => Ok(Self::Endpoint {
                announced: Endpoint::Tcp { host: from, port: from_port },
                reachable: Endpoint::Tcp { host: to, port: to_port },
            }),
            _ => Err("give a port on both sides of the =, or on neither"),
        }
    }
}

/// Reads `HOST` or `HOST:PORT`, with an IPv6 host in brackets.
fn host_and_port(text: &str) -> Option<(String, Option<u16>)> {
    let is_bare_ipv6 = text.matches(':').count() > 1 && !text.starts_with('[');
    if is_bare_ipv6 || text.contains(['/', '@', '?', '=', ',']) {
        return None;
    }
    let has_port = text.contains(':') && !text.ends_with(']');
    match format!("redis://{text}").parse::<Address>().ok()?.endpoints.pop()? {
        Endpoint::Tcp { host, port } => Some((host, has_port.then_some(port))),
        Endpoint::Unix(_) => None,
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bracketed = |host: &str| if host.contains(':') { format!("[{host}]") } else { host.into() };
        match self {
            Self::Endpoint { announced, reachable } => write!(out, "{announced}={reachable}"),
            Self::Host { announced, reachable } => write!(out, "{}={}", bracketed(announced), bracketed(reachable)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_with_a_port_goes_before_one_of_the_host() {
        let texts = ["node=[::1]", "node:7000=tunnel:1"];
        let map = AddressMap(texts.iter().map(|text| text.parse().unwrap()).collect());
        let apply = |host: &str, port| map.apply(Endpoint::Tcp { host: host.into(), port }).to_string();
        assert_eq!(
            [apply("Node", 7000), apply("node", 7001), apply("other", 1)],
            ["tunnel:1", "[::1]:7001", "other:1"]
        );
        assert!(map.0.iter().map(Mapping::to_string).eq(texts));
        for text in ["", "a", "a=", "=b", "a:1=b", "a:x=b:1", "a=b=c", "::1=b", "redis://a:1=b:1"] {
            assert!(text.parse::<Mapping>().is_err(), "{text}");
        }
    }
}
