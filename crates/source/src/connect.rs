//! The options for reaching a server, which every command that takes an address shares.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use keyward_client::{AddressMap, Dialer, Login, Mapping, Pace, Tls, TlsFiles};
use keyward_core::{Address, Interrupt};

/// How to reach servers and log in. A password may also be in the address, or in `REDISCLI_AUTH`.
#[derive(Clone)]
pub struct ConnectOptions {
    /// The ACL user, if the address names none.
    pub user: Option<String>,
    /// Take the password from the first line of this file.
    pub password_file: Option<PathBuf>,
    /// Asks the user for the password.
    pub ask_password: Option<fn() -> io::Result<String>>,
    /// The password once it has been read. Clones share it, so a whole fleet asks once.
    pub known_password: Arc<OnceLock<Option<Vec<u8>>>>,
    /// Trust this certificate authority instead of the system's.
    pub cacert: Option<PathBuf>,
    /// The client's certificate.
    pub cert: Option<PathBuf>,
    /// The client's private key, if it is not in the `cert` file.
    pub private_key: Option<PathBuf>,
    /// The name that the servers' certificates must bear, if it is not each one's host.
    pub sni: Option<String>,
    /// Where to connect in place of the addresses that a Cluster, Sentinel or primary announces.
    pub address_map: Vec<Mapping>,
    /// How long to wait for an answer, or for a server to come back.
    pub timeout: Duration,
    /// At most this many keys a second, over all shards.
    pub rate: Option<NonZeroU64>,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self {
            user: None,
            password_file: None,
            ask_password: None,
            known_password: Arc::default(),
            cacert: None,
            cert: None,
            private_key: None,
            sni: None,
            address_map: Vec::new(),
            timeout: Duration::from_secs(10),
            rate: None,
        }
    }
}

impl ConnectOptions {
    /// The limit on the speed of scans and changes.
    pub fn pace(&self) -> Pace {
        Pace::at_most(self.rate)
    }

    /// One for each address. The user is asked for a password once at most.
    pub fn dialers(&self, addresses: &[Address], interrupt: &Interrupt) -> Result<Vec<Dialer>> {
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
            interrupt: interrupt.clone(),
        });
        Ok(dialers.collect())
    }

    fn password(&self) -> Result<Option<Vec<u8>>> {
        if let Some(known) = self.known_password.get() {
            return Ok(known.clone());
        }
        let password = self.read_password()?;
        Ok(self.known_password.get_or_init(|| password).clone())
    }

    fn read_password(&self) -> Result<Option<Vec<u8>>> {
        if let Some(path) = &self.password_file {
            // The path is not shown: people do pass the password itself by mistake.
            let text = std::fs::read(path).context("can't read the --password-file")?;
            let line = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).lines().next();
            return Ok(Some(line.filter(|line| !line.is_empty()).context("the --password-file is empty")?.into()));
        }
        if let Some(ask) = self.ask_password {
            return Ok(Some(ask().context("can't ask for the password")?.into()));
        }
        Ok(variable("REDISCLI_AUTH").or_else(|| variable("VALKEYCLI_AUTH")))
    }

    /// What a suggested command needs to log in the same way. Never a password.
    pub(crate) fn words(&self, addresses: &[Address]) -> Vec<String> {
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
        options.chain(self.ask_password.map(|_| "--askpass".into())).filter(|_| !addresses.is_empty()).collect()
    }
}

fn variable(name: &str) -> Option<Vec<u8>> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.into_encoded_bytes())
}
