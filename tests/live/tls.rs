//! Which certificates are trusted, and what is said of the others.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use keyward_testkit::{SelfSigned, Tls};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection, version};

use crate::*;

/// Lists the keys, trusting `ca` and showing the client certificate of `tls`.
fn keys(url: &str, ca: &Path, tls: &Tls, more: &[&str]) -> Run {
    let [ca, cert, key] = [ca, &tls.client_cert(), &tls.client_key()].map(|path| path.display().to_string());
    common::keyward([&["keys", url, "--cacert", &ca, "--cert", &cert, "--key", &key], more].concat())
}

#[test]
fn a_servers_own_certificate_is_trusted_and_no_other_like_it() {
    for (kind, cause) in [
        (SelfSigned::Authority, "is self-signed"),
        (SelfSigned::Version1, "version 1"),
        (SelfSigned::OtherName, "unknown authority"),
    ] {
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            let tls = Tls::self_signed(kind);
            let server = Server::builder().tls(&tls).config("tls-protocols", protocol).start();
            server.run(&["SET", "a", "v"]);
            assert_eq!(keys(&server.url(), &tls.server_cert(), &tls, &[]).ok(), "a\n", "{kind:?} over {protocol}");
            keys(&server.url(), &Tls::self_signed(kind).server_cert(), &tls, &[]).fails_in_one_line(cause);
        }
    }
}

#[test]
fn a_servers_own_certificate_must_be_in_date_and_bear_a_name_that_is_asked_for() {
    let tls = Tls::self_signed(SelfSigned::Expired);
    let server = Server::builder().tls(&tls).start();
    keys(&server.url(), &tls.server_cert(), &tls, &[]).fails_in_one_line("expired at 2001-01-01");

    let tls = Tls::generate();
    let server = Server::builder().tls(&tls).start();
    keys(&server.url(), &tls.server_cert(), &tls, &[]).ok();
    for ca in [tls.server_cert(), tls.ca_cert()] {
        keys(&server.url(), &ca, &tls, &["--sni", "a.test"])
            .fails_in_one_line("is for localhost, 127.0.0.1, and not for a.test");
    }
    keys(&server.url(), &tls.ca_cert(), &Tls::self_signed(SelfSigned::Version1), &[])
        .fails_in_one_line("client certificate");
}

/// A real server refuses to start with a key that is not its certificate's.
#[test]
fn a_copy_of_the_certificate_without_its_key_is_refused() {
    let (tls, provider) = (Tls::self_signed(SelfSigned::Version1), keyward_client::cryptography());
    let other_key = PrivateKeyDer::from_pem_file(Tls::generate().client_key()).unwrap();
    let chain = vec![CertificateDer::from_pem_file(tls.server_cert()).unwrap()];
    let copy = CertifiedKey::new(chain, provider.key_provider.load_private_key(other_key).unwrap());
    for version in [&version::TLS12, &version::TLS13] {
        let config = ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(&[version]).unwrap();
        let config = config.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(copy.clone())));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("rediss://{}", listener.local_addr().unwrap());
        let mut session = ServerConnection::new(config.into()).unwrap();
        let server = thread::spawn(move || session.complete_io(&mut listener.accept().unwrap().0));
        keys(&url, &tls.server_cert(), &tls, &[]).fails_in_one_line("lacks its key");
        assert!(server.join().unwrap().is_err());
    }
}

#[test]
fn a_webhook_with_an_unknown_certificate_is_refused_in_words() {
    let server = Server::builder().tls(&Tls::generate()).start();
    let url = format!("https://{}/hook", server.address());
    let run = common::run(common::command(["audit", common::MALL_DUMP, "--notify", &url]).env("NO_PROXY", "*"));
    assert!(run.code == 2 && run.stderr.contains("is from an unknown authority"), "{}", run.stderr);
}
