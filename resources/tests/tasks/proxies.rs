//! Going through a proxy. The `.test` names are never looked up: only the proxy sees them.

use stepclock_resources::http::Client;
use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::identity::Identity;
use stepclock_test_support::port::Port;

use crate::driving::{direct, not_ready, probe, ready};
use crate::https::trusting;

fn through(client: Client, proxy: std::net::SocketAddr) -> Client {
    client.proxy_variables(|name| (name == "ALL_PROXY").then(|| format!("http://me:pw@{proxy}")))
}

#[test]
fn http_is_handed_to_the_proxy_whole() {
    let proxy = Server::ok();
    ready(&probe("http://app.test/health").client(through(direct(), proxy.address)));
    let request = &proxy.requests()[0];
    assert!(request.starts_with("GET http://app.test/health HTTP/1.1\r\nHost: app.test\r\n"));
    assert!(request.contains("Proxy-Authorization: Basic bWU6cHc=\r\n"));
}

#[test]
fn https_is_tunnelled_and_neither_end_gets_the_credentials_of_the_other() {
    let identity = Identity::issued("app.test");
    let server = Server::https(&identity);
    let proxy = Server::replying([Reply::Tunnel(server.address)]);
    let client = through(trusting(&identity.root).unwrap(), proxy.address);
    ready(&probe("https://you:secret@app.test/").client(client));
    assert_eq!(
        proxy.requests(),
        ["CONNECT app.test:443 HTTP/1.1\r\nHost: app.test:443\r\n\
          Proxy-Authorization: Basic bWU6cHc=\r\n\r\n"],
    );
    let request = &server.requests()[0];
    assert!(
        request.contains("\nAuthorization") && !request.contains("Proxy"),
        "{request}"
    );
}

#[test]
fn a_proxy_that_fails_is_blamed_and_does_not_make_the_target_gone() {
    let (closed, refusing) = (Port::closed(), Server::new(|_| Reply::new(407, "")));
    for (url, proxy, fault) in [
        ("http://app.test/", closed.address(), "connection refused"),
        (
            "https://app.test/",
            refusing.address,
            "it refused the tunnel with HTTP 407",
        ),
        (
            "http://app.test/",
            refusing.address,
            "it refused the request with HTTP 407",
        ),
    ] {
        let probe = probe(url).client(through(direct(), proxy)).gone();
        assert_eq!(not_ready(&probe), format!("proxy {proxy}: {fault}"));
    }
}
