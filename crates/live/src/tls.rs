//! TLS: whom to trust, the client's certificate, and the handshake.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use keyward_schema::Endpoint;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::socket::{Socket, Stream};
use crate::{Error, Interrupt, Result};

/// A plain server waits in silence for the rest of what it takes for a command.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(1);

/// PEM files.
#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// Trusted instead of the system's authorities.
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    /// Left out, the key is in the certificate's file.
    pub key: Option<PathBuf>,
    /// The name that certificates must bear, instead of each node's host.
    pub server_name: Option<String>,
}

#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    server_name: Option<String>,
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
pub fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

impl Tls {
    pub fn load(files: &TlsFiles) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &files.ca {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let builder = ClientConfig::builder_with_provider(cryptography());
        let builder = builder.with_safe_default_protocol_versions().map_err(|error| explain(&error))?;
        let builder = builder.with_root_certificates(roots);
        let config = match &files.cert {
            None => builder.with_no_client_auth(),
            Some(cert) => {
                let path = files.key.as_ref().unwrap_or(cert);
                let key =
                    PrivateKeyDer::from_pem_file(path).map_err(|error| unreadable("private key", path, &error))?;
                builder.with_client_auth_cert(certificates(cert)?, key).map_err(|error| explain(&error))?
            }
        };
        Ok(Self { config: config.into(), server_name: files.server_name.clone() })
    }

    pub(crate) fn wrap(&self, mut socket: Socket, to: &Endpoint, interrupt: &Interrupt) -> Result<Box<dyn Stream>> {
        let Endpoint::Tcp { host, .. } = to else { return Ok(Box::new(socket)) };
        let name = self.server_name.as_ref().unwrap_or(host);
        let name = ServerName::try_from(name.clone()).map_err(|_| Error::Tls(format!("`{name}` is no host name")))?;
        let mut session = ClientConnection::new(self.config.clone(), name).map_err(|error| explain(&error))?;
        let timeout = socket.timeout;
        socket.timeout = timeout.min(SUSPICIOUS_SILENCE);
        let mut shaken = session.complete_io(&mut socket).map_err(Error::from);
        socket.timeout = timeout;
        if matches!(shaken, Err(Error::Timeout(_) | Error::Lost(_))) && speaks_plainly(to, timeout, interrupt) {
            return Err(explain(&rustls::InvalidMessage::InvalidContentType.into()));
        }
        if matches!(shaken, Err(Error::Timeout(_))) {
            shaken = session.complete_io(&mut socket).map_err(Error::from);
        }
        shaken?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }
}

/// Sends no credentials.
fn speaks_plainly(endpoint: &Endpoint, timeout: Duration, interrupt: &Interrupt) -> bool {
    let mut first = [0];
    Socket::connect(endpoint, timeout, interrupt).is_ok_and(|mut socket| {
        socket.write_all(b"PING\r\n").and_then(|()| socket.read_exact(&mut first)).is_ok()
            && matches!(&first, b"+" | b"-")
    })
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
    let found = found.and_then(|found| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) });
    found.map_err(|error| unreadable("certificate", path, &error))
}

fn unreadable(what: &str, path: &Path, error: &pem::Error) -> Error {
    Error::Tls(match error {
        pem::Error::Io(error) => format!("can't read {}: {error}", path.display()),
        _ => format!("{} holds no {what} in PEM form", path.display()),
    })
}

pub(crate) fn explain(error: &rustls::Error) -> Error {
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
    Error::Tls(match error {
        InvalidMessage(_) => "the port does not speak TLS; use redis:// instead of rediss://".into(),
        InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            "the server's certificate is from an unknown authority; name that with --cacert".into()
        }
        InvalidCertificate(cause @ CertificateError::NotValidForNameContext { .. }) => {
            format!("{cause}; --sni sets the name to expect")
        }
        AlertReceived(AlertDescription::CertificateRequired) => {
            "the server needs a client certificate; give --cert and --key".into()
        }
        AlertReceived(AlertDescription::UnknownCA | AlertDescription::BadCertificate) => {
            "the server does not accept the client certificate".into()
        }
        other => other.to_string(),
    })
}
