//! Certificates.

use stepclock_resources::http::{Client, ConfigError};
use stepclock_test_support::http::Server;
use stepclock_test_support::identity::Identity;

use crate::driving::{direct, not_ready, probe, ready};

pub(crate) fn trusting(file_content: impl AsRef<[u8]>) -> Result<Client, ConfigError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, file_content).unwrap();
    direct().ca_file(&file)
}

#[test]
fn a_certificate_is_refused_until_it_is_trusted_or_checking_is_off() {
    let stranger = Identity::issued("127.0.0.1").root;
    for make in [
        Identity::self_signed,
        Identity::self_signed_authority,
        Identity::issued,
    ] {
        let identity = make("127.0.0.1");
        let server = Server::https(&identity);
        let with = |client| probe(server.url("/")).client(client);
        let refusal = not_ready(&with(trusting(&stranger).unwrap()).gone());
        assert!(refusal.contains("certificate"), "{refusal}");
        assert!(server.requests().is_empty());
        assert_eq!(
            ready(&with(trusting(&identity.root).unwrap())),
            "HTTP 200 OK"
        );
        assert_eq!(ready(&with(direct().insecure())), "HTTP 200 OK");
    }
}

#[test]
fn a_trusted_certificate_must_still_have_the_name_and_be_in_date() {
    for (identity, fault) in [
        (Identity::issued("other.test"), "not valid for name"),
        (
            Identity::self_signed_authority("other.test"),
            "not valid for name",
        ),
        (Identity::expired("127.0.0.1", false), "expired"),
        (Identity::expired("127.0.0.1", true), "expired"),
    ] {
        let server = Server::https(&identity);
        let refusal = not_ready(&probe(server.url("/")).client(trusting(&identity.root).unwrap()));
        assert!(refusal.contains(fault), "{refusal}");
    }
}

#[test]
fn https_to_a_plain_server_suggests_http() {
    let server = Server::ok();
    let probe = probe(format!("https://{}", server.address)).client(direct().insecure());
    assert_eq!(
        not_ready(&probe),
        "the server does not speak TLS; is it http://?"
    );
}

#[test]
fn a_ca_file_works_however_it_was_saved() {
    let identity = Identity::issued("127.0.0.1");
    let (server, pem) = (Server::https(&identity), &identity.root);
    let windows = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    for content in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        format!(
            "subject=CN = é\n  {}",
            pem.trim_end().replace('\n', " \n  ")
        )
        .into_bytes(),
        format!("{}{pem}", Identity::self_signed("other.test").root).into_bytes(),
    ] {
        assert_eq!(
            ready(&probe(server.url("/")).client(trusting(content).unwrap())),
            "HTTP 200 OK"
        );
    }
}

#[test]
fn an_unusable_ca_file_is_refused_with_the_cause() {
    let pem = Identity::issued("a.test").root;
    for (result, cause) in [
        (
            direct().ca_file("/no/ca.pem"),
            r#""/no/ca.pem": no such file or directory"#,
        ),
        (direct().ca_file("/dev/zero"), "it is larger than 16 MiB"),
        (trusting("hello"), "it has no certificate"),
        (trusting(&pem[..200]), "damaged or cut short"),
        (
            trusting(pem.replacen("MII", "AAA", 1)),
            "certificate 1 in it is damaged",
        ),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.ends_with(cause), "{error}");
    }
}
