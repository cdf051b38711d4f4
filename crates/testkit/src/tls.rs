use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// PEM files of a new private CA, a server certificate for `localhost` and 127.0.0.1, and a client certificate.
#[derive(Clone, Debug)]
pub struct Tls {
    dir: Arc<TempDir>,
}

impl Tls {
    pub fn generate() -> Self {
        let tls = Self { dir: Arc::new(TempDir::with_prefix("keyward-tls-").expect("a temporary folder")) };
        tls.issue().expect("making certificates");
        tls
    }

    pub fn ca_cert(&self) -> PathBuf {
        self.file("ca.crt")
    }

    pub fn client_cert(&self) -> PathBuf {
        self.file("client.crt")
    }

    pub fn client_key(&self) -> PathBuf {
        self.file("client.key")
    }

    pub(crate) fn server_config(&self, port: u16) -> String {
        let (ca, cert, key) = (self.ca_cert(), self.file("server.crt"), self.file("server.key"));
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
