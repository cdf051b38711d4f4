use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey};
use tempfile::TempDir;
use yasna::DERWriter;
use yasna::models::ObjectIdentifier;
use yasna::tags::TAG_UTCTIME;

/// The kinds of certificate that people make for a server with one `openssl` command.
#[derive(Clone, Copy, Debug)]
pub enum SelfSigned {
    /// Marked as an authority and with no host names, as from `openssl req -x509`.
    Authority,
    /// X.509 version 1, as from `openssl x509 -req -signkey`.
    Version1,
    /// For `other.test` alone.
    OtherName,
    /// A certificate whose validity has ended.
    Expired,
}

/// PEM files of a new private CA, a server certificate for `localhost` and 127.0.0.1, and a client certificate.
#[derive(Clone, Debug)]
pub struct Tls {
    dir: Arc<TempDir>,
}

impl Tls {
    /// Makes an authority, and has it sign a certificate for servers and one for clients.
    pub fn generate() -> Self {
        let tls = Self { dir: Arc::new(TempDir::with_prefix("keyward-tls-").expect("a temporary folder")) };
        tls.issue().expect("making certificates");
        tls
    }

    /// One certificate that is the authority's, the server's and the client's.
    pub fn self_signed(kind: SelfSigned) -> Self {
        let (tls, key) = (Self::generate(), KeyPair::generate().expect("making a key"));
        let names = matches!(kind, SelfSigned::OtherName).then(|| "other.test".to_owned());
        let mut params = CertificateParams::new(Vec::from_iter(names)).expect("the name is valid");
        match kind {
            SelfSigned::Authority => params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained),
            SelfSigned::Expired => params.not_after = rcgen::date_time_ymd(2001, 1, 1),
            SelfSigned::Version1 | SelfSigned::OtherName => {}
        }
        let pem = match kind {
            SelfSigned::Version1 => version_1(&key),
            _ => params.self_signed(&key).expect("signing a certificate").pem(),
        };
        for name in ["ca", "server", "client"] {
            fs::write(tls.file(&format!("{name}.crt")), &pem).expect("writing a certificate");
            fs::write(tls.file(&format!("{name}.key")), key.serialize_pem()).expect("writing a key");
        }
        tls
    }

    /// The file with the server's certificate.
    pub fn server_cert(&self) -> PathBuf {
        self.file("server.crt")
    }

    /// The file with the authority's certificate.
    pub fn ca_cert(&self) -> PathBuf {
        self.file("ca.crt")
    }

    /// The file with the client's certificate.
    pub fn client_cert(&self) -> PathBuf {
        self.file("client.crt")
    }

    /// The file with the client's private key.
    pub fn client_key(&self) -> PathBuf {
        self.file("client.key")
    }

    pub(crate) fn server_config(&self, port: u16) -> String {
        let (ca, cert, key) = (self.ca_cert(), self.server_cert(), self.file("server.key"));
        format!(
            "port 0\ntls-port {port}\ntls-ca-cert-file {ca:?}\ntls-cert-file {cert:?}\ntls-key-file {key:?}\n\
             tls-replication yes\ntls-cluster yes\n"
        )
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn issue(&self) -> Result<(), Box<dyn std::error::Error>> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "keyward test CA");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
        fs::write(self.ca_cert(), ca.pem())?;

        // A server is also the client of its primary and of other Cluster nodes.
        for (name, usages) in [("server", vec![ServerAuth, ClientAuth]), ("client", vec![ClientAuth])] {
            let mut leaf = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?;
            leaf.distinguished_name.push(DnType::CommonName, name);
            leaf.extended_key_usages = usages;
            let key = KeyPair::generate()?;
            fs::write(self.file(&format!("{name}.crt")), leaf.signed_by(&key, &ca)?.pem())?;
            fs::write(self.file(&format!("{name}.key")), key.serialize_pem())?;
        }
        Ok(())
    }
}

/// A self-signed version 1 certificate for a P-256 key, as PEM. rcgen writes only version 3.
fn version_1(key: &KeyPair) -> String {
    const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
    const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
    let oid = ObjectIdentifier::from_slice;
    let algorithm = |out: DERWriter<'_>| out.write_sequence(|out| out.next().write_oid(&oid(ECDSA_WITH_SHA256)));
    let attribute = |out: DERWriter<'_>| {
        out.write_sequence(|out| {
            out.next().write_oid(&oid(COMMON_NAME));
            out.next().write_utf8_string("redis");
        });
    };
    let name = |out: DERWriter<'_>| out.write_sequence(|out| out.next().write_set(|out| attribute(out.next())));
    let fields = yasna::construct_der(|out| {
        out.write_sequence(|out| {
            let serial_number = 1;
            out.next().write_u8(serial_number);
            algorithm(out.next());
            name(out.next());
            out.next().write_sequence(|out| {
                for time in [b"200101000000Z", b"491231000000Z"] {
                    out.next().write_tagged_implicit(TAG_UTCTIME, |out| out.write_bytes(time));
                }
            });
            name(out.next());
            out.next().write_der(&key.subject_public_key_info());
        });
    });
    let signature = key.sign(&fields).expect("signing a certificate");
    let der = yasna::construct_der(|out| {
        out.write_sequence(|out| {
            out.next().write_der(&fields);
            algorithm(out.next());
            out.next().write_bitvec_bytes(&signature, signature.len() * 8);
        });
    });
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
