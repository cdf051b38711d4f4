//! Decides whether a server's certificate is trusted.
//!
//! A certificate that is itself in the `--cacert` file is pinned. The user has named that very certificate, so it needs
//! no issuer, version 3 or host name, which those made with one `openssl` command often lack. It must still be in date,
//! and the server must still prove that it has the key. Every other certificate gets all of rustls's usual checks.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};

/// The parts of a certificate, of any X.509 version, that pinning needs.
#[derive(Debug)]
pub struct Certificate {
    der: CertificateDer<'static>,
    pub public_key: SubjectPublicKeyInfoDer<'static>,
    not_before: UnixTime,
    not_after: UnixTime,
}

impl Certificate {
    /// `None` if it is malformed.
    pub fn parse(der: &CertificateDer<'static>) -> Option<Self> {
        let parsed = x509_cert::Certificate::from_der(der).ok()?;
        let (fields, validity) = (parsed.tbs_certificate(), parsed.tbs_certificate().validity());
        Some(Self {
            der: der.clone(),
            public_key: fields.subject_public_key_info().to_der().ok()?.into(),
            not_before: UnixTime::since_unix_epoch(validity.not_before.to_unix_duration()),
            not_after: UnixTime::since_unix_epoch(validity.not_after.to_unix_duration()),
        })
    }

    /// Refuses a certificate that has expired, or is not valid yet.
    fn check_dates(&self, time: UnixTime) -> Result<(), CertificateError> {
        let Self { not_before, not_after, .. } = *self;
        if time < not_before {
            Err(CertificateError::NotValidYetContext { time, not_before })
        } else if time > not_after {
            Err(CertificateError::ExpiredContext { time, not_after })
        } else {
            Ok(())
        }
    }
}

/// The authorities and pinned certificates that a handshake is checked against.
#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    pinned: Vec<Certificate>,
    /// Whether the user gave a name with `--sni`, which even a pinned certificate must bear if it lists any.
    is_name_required: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts the system's authorities, and pins nothing.
    pub fn of_system() -> Self {
        Self::new(rustls_native_certs::load_native_certs().certs, Vec::new(), false)
    }

    /// Trusts each of these certificates, both as an authority and as a server's own.
    pub fn of_file(certificates: Vec<CertificateDer<'static>>, is_name_required: bool) -> Self {
        let pinned = certificates.iter().filter_map(Certificate::parse).collect();
        Self::new(certificates, pinned, is_name_required)
    }

    fn new(authorities: Vec<CertificateDer<'static>>, pinned: Vec<Certificate>, is_name_required: bool) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities);
        Self { roots, pinned, is_name_required, algorithms: super::cryptography().signature_verification_algorithms }
    }

    /// The pinned certificate that has exactly these bytes.
    fn pin(&self, presented: &CertificateDer<'_>) -> Option<&Certificate> {
        self.pinned.iter().find(|pinned| pinned.der == *presented)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented);
        if let Some(pinned) = self.pin(presented) {
            pinned.check_dates(now)?;
            if self.is_name_required
                && let Ok(Err(Error::InvalidCertificate(cause))) = parsed.map(|cert| verify_server_name(&cert, name))
                && matches!(&cause, CertificateError::NotValidForNameContext { presented, .. } if !presented.is_empty())
            {
                return Err(cause.into());
            }
        } else {
            let parsed = parsed?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, self.algorithms.all)?;
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(pinned) = self.pin(presented) else {
            return crypto::verify_tls12_signature(message, presented, signed, &self.algorithms);
        };
        // rustls has no such check for a bare key. In TLS 1.2 one scheme can stand for several curves.
        let key = webpki::RawPublicKeyEntity::try_from(&pinned.public_key).or(Err(CertificateError::BadEncoding))?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|&algorithm| key.verify_signature(algorithm, message, signed.signature()).is_ok()) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.pin(presented) {
            Some(pinned) => {
                crypto::verify_tls13_signature_with_raw_key(message, &pinned.public_key, signed, &self.algorithms)
            }
            None => crypto::verify_tls13_signature(message, presented, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
