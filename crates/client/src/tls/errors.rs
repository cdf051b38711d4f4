//! TLS failures in words. rustls's own messages are mostly the names of its enums.

use std::io;

use keyward_core::units;
use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError};

/// What went wrong, and the options that get past it on a Redis or Valkey server, if there are any.
type Words = (String, Option<&'static str>);

/// The way on for a certificate that no authority can vouch for.
const PIN_IT: Option<&str> = Some("to trust it, give that very certificate with --cacert");

/// The error for a failure on a connection to a server.
pub(crate) fn describe(error: &rustls::Error) -> String {
    match words(error) {
        (cause, Some(advice)) => format!("{cause}; {advice}"),
        (cause, None) => cause,
    }
}

/// The cause alone, for a failure on another kind of connection, such as a webhook's. `None` if it is not about TLS.
pub fn tls_failure(error: &io::Error) -> Option<String> {
    Some(words(error.get_ref()?.downcast_ref()?).0)
}

fn words(error: &rustls::Error) -> Words {
    use rustls::Error::*;
    let (cause, advice) = match error {
        InvalidCertificate(cause) => {
            let (fault, advice) = certificate_fault(cause);
            return (format!("the server's certificate {fault}"), advice);
        }
        AlertReceived(alert) => return server_refusal(*alert),
        InvalidMessage(_) => ("the port does not speak TLS", Some("use redis:// instead of rediss://")),
        NoCertificatesPresented => ("the server showed no certificate", None),
        PeerIncompatible(_) => ("the server offers no version or cipher of TLS 1.2 or 1.3 that keyward has", None),
        DecryptError => ("data from the server was damaged on the way", None),
        PeerMisbehaved(_) | InappropriateMessage { .. } | InappropriateHandshakeMessage { .. } => {
            ("the server broke the rules of the TLS protocol", None)
        }
        other => return (other.to_string(), None),
    };
    (cause.into(), advice)
}

/// Why we refused the server's certificate, as the end of a sentence about it.
fn certificate_fault(cause: &CertificateError) -> Words {
    use CertificateError::*;
    let moment = |time: &UnixTime| units::moment(time.as_secs().cast_signed().saturating_mul(1000));
    let (fault, advice) = match cause {
        ExpiredContext { not_after, .. } => return (format!("expired at {}", moment(not_after)), None),
        NotValidYetContext { not_before, .. } => return (format!("is not valid until {}", moment(not_before)), None),
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            ("lists no host names (it has no subjectAltName)", PIN_IT)
        }
        NotValidForNameContext { expected, presented } => {
            // Each comes as `DnsName("a")` or `IpAddress(1.2.3.4)`.
            let names = presented.iter().map(|name| name.split(['(', ')']).nth(1).unwrap_or(name).trim_matches('"'));
            let fault = format!("is for {}, and not for {}", Vec::from_iter(names).join(", "), expected.to_str());
            return (fault, Some("--sni sets the name to expect"));
        }
        UnknownIssuer => ("is from an unknown authority", Some("name that with --cacert")),
        BadSignature => (
            "is from an unknown authority, or the server lacks its key",
            Some("name the right authority with --cacert"),
        ),
        Expired => ("is out of date", None),
        Revoked => ("has been revoked", None),
        BadEncoding => ("is malformed", None),
        InvalidPurpose | InvalidPurposeContext { .. } => ("is not meant for a server", PIN_IT),
        UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            ("is signed with an algorithm that is too old or unknown, such as SHA-1", PIN_IT)
        }
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => ("is self-signed, or an authority's", PIN_IT),
            Some(webpki::Error::UnsupportedCertVersion) => ("is of X.509 version 1, which lists no host names", PIN_IT),
            _ => ("or its chain breaks the rules for certificates", PIN_IT),
        },
        _ => ("can't be verified", PIN_IT),
    };
    (fault.into(), advice)
}

/// Why the server refused us.
fn server_refusal(alert: AlertDescription) -> Words {
    use AlertDescription::*;
    let (cause, advice) = match alert {
        CertificateRequired => ("the server needs a client certificate", Some("give --cert and --key")),
        CertificateExpired => ("the server says that the client certificate has expired", None),
        UnknownCA
        | BadCertificate
        | UnsupportedCertificate
        | CertificateRevoked
        | CertificateUnknown
        | DecryptError => ("the server does not accept the client certificate", None),
        HandshakeFailure | InsufficientSecurity => (
            "the server shares no cipher with keyward, or needs a client certificate",
            Some("give one with --cert and --key"),
        ),
        ProtocolVersion => ("the server takes neither TLS 1.2 nor TLS 1.3", None),
        UnrecognisedName => ("the server does not know this host name", Some("--sni sets another")),
        other => return (format!("the server ended the session with alert {}", u8::from(other)), None),
    };
    (cause.into(), advice)
}
