//! The listener over TLS.

use std::io::Write;
use std::sync::Arc;

use rcgen::generate_simple_self_signed;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use stepclock_resources::wait::{Listener, TlsIdentity, Token};

use crate::server::{Server, answer, connect, post};

/// A certificate and its key as PEM, and a client that trusts it.
fn certificate() -> (String, String, ClientConnection) {
    let made = generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem(), client)
}

fn secure(chain: &str, key: &str) -> Listener {
    let identity = TlsIdentity::from_pem(chain.as_bytes(), key.as_bytes()).unwrap();
    Listener::loopback().unwrap().tls(identity)
}

#[test]
fn a_signal_arrives_over_tls_however_the_pem_was_saved() {
    let (chain, key, client) = certificate();
    let mangled = format!("\u{feff}{key}{chain}").replace('\n', "\r\n    ");
    let listener = secure(&mangled, &mangled);
    assert!(
        listener
            .url(&Token::random().unwrap())
            .starts_with("https://")
    );
    let server = Server::with(listener);
    let mut stream = StreamOwned::new(client, connect(server.address));
    stream
        .write_all(post(&server.path(), "id=a").as_bytes())
        .unwrap();
    assert_eq!(answer(&mut stream).0, 200);
    assert!(server.handle.received().has_succeeded("a"));
}

#[test]
fn the_wrong_scheme_is_reported_either_way() {
    let (chain, key, client) = certificate();
    let server = Server::with(secure(&chain, &key));
    assert_eq!(server.post("").0, 400);
    assert!(
        server
            .handle
            .received()
            .last_refusal()
            .unwrap()
            .starts_with("plain HTTP was sent")
    );

    let server = Server::start();
    assert!(
        StreamOwned::new(client, connect(server.address))
            .write_all(b"x")
            .is_err()
    );
    assert!(
        server
            .handle
            .received()
            .last_refusal()
            .unwrap()
            .starts_with("HTTPS was sent")
    );
}

#[test]
fn an_unusable_identity_names_its_fault() {
    let ((chain, key, _), (_, other_key, _)) = (certificate(), certificate());
    let encrypted = key.replace("PRIVATE", "ENCRYPTED PRIVATE");
    for (chain, key, fault) in [
        (&key, &key, "the certificate holds no PEM certificate"),
        (&chain, &chain, "the key holds no PEM private key"),
        (
            &chain,
            &other_key,
            "the key is not the key of the first entry in the certificate",
        ),
        (
            &chain,
            &encrypted,
            "the key is encrypted; decrypt it with `openssl pkey`",
        ),
    ] {
        let error = TlsIdentity::from_pem(chain.as_bytes(), key.as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), format!("cannot serve TLS: {fault}"));
    }
}
