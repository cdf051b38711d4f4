//! TLS: whom to trust, the client's certificate, and the handshake.

mod errors;
mod stream;
mod verifier;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use keyward_core::{Endpoint, Interrupt};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection};

use crate::socket::{Socket, Stream};
use crate::{Error, Result};
pub(crate) use errors::describe;
pub use errors::tls_failure;
use stream::TlsStream;
use verifier::{Certificate, Verifier};

/// A plain server waits in silence for the rest of what it takes for a command.
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(1);

/// PEM files.
#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// Authorities, or the servers' own certificates. They are trusted instead of the system's authorities.
    pub ca: Option<PathBuf>,
    /// The client's certificate, for servers that ask for one.
    pub cert: Option<PathBuf>,
    /// Left out, the key is in the certificate's file.
    pub key: Option<PathBuf>,
    /// The name that certificates must bear, instead of each node's host.
    pub server_name: Option<String>,
}

/// TLS settings that are ready for use. Clones share them.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    server_name: Option<String>,
}

/// The ciphers that all of keyward's TLS uses.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
pub fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

impl Tls {
    /// Reads the certificates and the key.
    pub fn load(files: &TlsFiles) -> Result<Self> {
        let verifier = match &files.ca {
            Some(path) => Verifier::of_file(certificates(path)?, files.server_name.is_some()),
            None => Verifier::of_system(),
        };
        let builder = ClientConfig::builder_with_provider(cryptography());
        let builder = builder.with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &files.cert {
            None => builder.with_no_client_auth(),
            Some(cert) => {
                let identity = client_identity(cert, files.key.as_ref().unwrap_or(cert))?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        Ok(Self { config: config.into(), server_name: files.server_name.clone() })
    }

    pub(crate) fn wrap(&self, mut socket: Socket, to: &Endpoint, interrupt: &Interrupt) -> Result<Box<dyn Stream>> {
        let Endpoint::Tcp { host, .. } = to else { return Ok(Box::new(socket)) };
        let name = self.server_name.as_ref().unwrap_or(host);
        let name = ServerName::try_from(name.clone()).map_err(|_| Error::Tls(format!("`{name}` is no host name")))?;
        let mut session = ClientConnection::new(self.config.clone(), name)?;
        let timeout = socket.timeout;
        socket.timeout = timeout.min(SUSPICIOUS_SILENCE);
        let mut shaken = session.complete_io(&mut socket).map_err(Error::from);
        socket.timeout = timeout;
        if matches!(shaken, Err(Error::Timeout(_) | Error::Lost(_))) && speaks_plainly(to, timeout, interrupt) {
            return Err(rustls::Error::from(rustls::InvalidMessage::InvalidContentType).into());
        }
        if matches!(shaken, Err(Error::Timeout(_))) {
            shaken = session.complete_io(&mut socket).map_err(Error::from);
        }
        shaken?;
        Ok(Box::new(TlsStream::new(session, socket)))
    }
}

/// Loads the client's certificate and key. rustls's own check that they match would refuse a version 1 certificate.
fn client_identity(cert_path: &Path, key_path: &Path) -> Result<CertifiedKey> {
    let key = PrivateKeyDer::from_pem_file(key_path).map_err(|error| unreadable("private key", key_path, &error))?;
    let key = cryptography().key_provider.load_private_key(key).map_err(|_| {
        Error::Tls(format!(
            "the key in {} is not RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519",
            key_path.display()
        ))
    })?;
    let chain = certificates(cert_path)?;
    if key.public_key().zip(Certificate::parse(&chain[0])).is_some_and(|(ours, cert)| ours != cert.public_key) {
        let (key, cert) = (key_path.display(), cert_path.display());
        return Err(Error::Tls(format!("the key in {key} does not belong to the certificate in {cert}")));
    }
    Ok(CertifiedKey::new(chain, key))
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
        _ => format!("{} holds no {what} in plain PEM form", path.display()),
    })
}
