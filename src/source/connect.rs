//! The options for reaching a server, which every command that takes an address shares.

use std::env;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use keyward_live::{AddressMap, Dialer, Login, Mapping, Pace, Tls, TlsFiles};
use keyward_schema::{Address, units};

const HEADING: &str = "Connecting (a password may also be in REDISCLI_AUTH)";

#[derive(clap::Args, Clone)]
pub struct ConnectArgs {
    /// The ACL user, if the address names none
    #[arg(help_heading = HEADING, long, value_name = "NAME")]
    user: Option<String>,
    /// Take the password from the first line of this file
    #[arg(help_heading = HEADING, long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Ask for the password
    #[arg(help_heading = HEADING, long, conflicts_with = "password_file")]
    askpass: bool,
    /// Trust this certificate authority instead of the system's
    #[arg(help_heading = HEADING, long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(help_heading = HEADING, long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client's private key, if it is not in the --cert file
    #[arg(help_heading = HEADING, long = "key", value_name = "FILE", requires = "cert")]
    private_key: Option<PathBuf>,
    /// The name that the servers' certificates must bear [default: each one's host]
    #[arg(help_heading = HEADING, long, value_name = "HOST")]
    sni: Option<String>,
    /// Connect to REACHABLE where a Cluster, Sentinel or primary gives ANNOUNCED, each as HOST:PORT or each as HOST.
    /// For a tunnel or NAT; it may be repeated
    #[arg(help_heading = HEADING, long, value_name = "ANNOUNCED=REACHABLE", value_delimiter = ',')]
    address_map: Vec<Mapping>,
    /// How long to wait for an answer, or for a server to come back
    #[arg(help_heading = HEADING, long, value_name = "DURATION", default_value = "10s", value_parser = units::parse_duration)]
    timeout: Duration,
    /// At most this many keys a second, over all shards
    #[arg(help_heading = HEADING, long, value_name = "KEYS")]
    rate: Option<NonZeroU64>,
}

impl ConnectArgs {
    pub fn pace(&self) -> Pace {
        Pace::at_most(self.rate)
    }

    pub fn has_rate(&self) -> bool {
        self.rate.is_some()
    }

    /// One for each address. The user is asked for a password once at most.
    pub fn dialers(&self, addresses: &[Address]) -> Result<Vec<Dialer>> {
        let files = TlsFiles {
            ca: self.cacert.clone(),
            cert: self.cert.clone(),
            key: self.private_key.clone(),
            server_name: self.sni.clone(),
        };
        let needs_tls = addresses.iter().any(|address| address.tls);
        if !addresses.is_empty() && !needs_tls && (files.ca.is_some() || files.cert.is_some()) {
            bail!("--cacert and --cert are for TLS, so the address must start with rediss://");
        }
        if self.timeout.is_zero() {
            bail!("--timeout must be more than 0");
        }
        let tls = needs_tls.then(|| Tls::load(&files)).transpose()?;
        let password = if addresses.iter().any(|address| address.password.is_none()) { self.password()? } else { None };
        let dialers = addresses.iter().map(|address| Dialer {
            login: Login {
                username: address.username.clone().or(self.user.clone()),
                password: address.password.clone().map(String::into_bytes).or(password.clone()),
            },
            sentinel_login: variable("KEYWARD_SENTINEL_AUTH")
                .map(|password| Login { username: None, password: Some(password) }),
            tls: tls.clone().filter(|_| address.tls),
            address_map: AddressMap(self.address_map.clone()),
            timeout: self.timeout,
            interrupt: crate::interrupt::flag().clone(),
        });
        Ok(dialers.collect())
    }

    fn password(&self) -> Result<Option<Vec<u8>>> {
        if let Some(path) = &self.password_file {
            // The path is not shown: people do pass the password itself by mistake.
            let text = std::fs::read(path).context("can't read the --password-file")?;
            let line = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).lines().next();
            return Ok(Some(line.filter(|line| !line.is_empty()).context("the --password-file is empty")?.into()));
        }
        if self.askpass {
            return Ok(Some(rpassword::prompt_password("Password: ").context("can't ask for the password")?.into()));
        }
        Ok(variable("REDISCLI_AUTH").or_else(|| variable("VALKEYCLI_AUTH")))
    }

    /// What a suggested command needs to log in the same way. Never a password.
    pub fn words(&self, addresses: &[Address]) -> Vec<String> {
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let options = [
            ("--user", addresses.first().and_then(|address| address.username.clone()).or(self.user.clone())),
            ("--password-file", shown(&self.password_file)),
            ("--cacert", shown(&self.cacert)),
            ("--cert", shown(&self.cert)),
            ("--key", shown(&self.private_key)),
            ("--sni", self.sni.clone()),
            ("--rate", self.rate.map(|rate| rate.to_string())),
        ];
        let mappings = self.address_map.iter().map(|mapping| ("--address-map", Some(mapping.to_string())));
        let options =
            options.into_iter().chain(mappings).filter_map(|(name, value)| Some([name.into(), value?])).flatten();
        options.chain(self.askpass.then(|| "--askpass".into())).filter(|_| !addresses.is_empty()).collect()
    }
}

fn variable(name: &str) -> Option<Vec<u8>> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.into_encoded_bytes())
}
