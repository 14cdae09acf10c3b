//! HTTP servers.

use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::identity::Identity;

use crate::run::{AMPLE, finish, run, wait};

#[test]
fn a_server_that_never_answers_or_drips_headers_cannot_outlast_the_timeout() {
    let servers = [
        Server::new(|_| Reply::silence()),
        Server::new(|_| Reply::Drip),
    ];
    let urls = servers.each_ref().map(|server| server.url("/"));
    let mut ended = run(["-t2", &urls[0], &urls[1]]).with(124);
    for url in urls {
        ended = ended.saying(&format!("{url} (connected, but got no complete answer)"));
    }
}

#[test]
fn a_server_that_hangs_once_is_asked_again() {
    let server = Server::replying([Reply::silence()]);
    let ended = run([AMPLE, "--json", &server.url("/")]).with(0);
    assert_eq!(ended.json()["targets"][0]["attempts"], 2);
}

#[test]
fn a_server_that_gives_404_to_head_is_ready() {
    let server = Server::new(|request| {
        let is_plain_get = request.starts_with("GET ") && request.contains("\nAccept: */*\r");
        Reply::new(if is_plain_get { 200 } else { 404 }, "")
    });
    run([AMPLE, "--once", &server.url("/")]).with(0);
}

#[test]
fn a_redirect_loop_is_cut_and_named() {
    let server = Server::new(|_| Reply::redirect("/again"));
    let said = format!(
        "more than 10 redirects, the last to {}",
        server.url("/again")
    );
    run([AMPLE, "--once", &server.url("/")])
        .with(1)
        .saying(&said);
    assert_eq!(server.requests().len(), 11);
    run([AMPLE, "--once", "--no-redirect", &server.url("/")])
        .with(1)
        .saying("HTTP 302");
}

#[test]
fn a_self_signed_certificate_is_named_and_can_be_trusted() {
    let folder = tempfile::tempdir().unwrap();
    // A system store that is there on every machine, and has nothing to do with the server.
    let (store, ca_file) = (
        folder.path().join("store.pem"),
        folder.path().join("ca.pem"),
    );
    std::fs::write(&store, Identity::issued("other.test").root).unwrap();
    for make in [Identity::self_signed, Identity::self_signed_authority] {
        let identity = make("127.0.0.1");
        std::fs::write(&ca_file, &identity.root).unwrap();
        let server = Server::https(&identity);
        let check = |options: &[&str]| {
            finish(
                wait([AMPLE, "--once", &server.url("/")])
                    .args(options)
                    .env("SSL_CERT_FILE", &store),
            )
        };
        check(&[]).with(1).saying("the certificate is self-signed");
        check(&["--ca-file", ca_file.to_str().unwrap()]).with(0);
        check(&["-k"]).with(0);
    }
}

#[test]
fn a_proxy_variable_does_not_capture_loopback() {
    let (server, proxy) = (Server::ok(), Server::new(|_| Reply::new(502, "")));
    let variables = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
    let check = |url: &str| {
        finish(wait([AMPLE, "--once", url]).envs(variables.map(|name| (name, proxy.url("")))))
    };
    check(&server.url("/")).with(0);
    check(&format!("http://localhost:{}/", server.address.port())).with(0);
    assert!(proxy.requests().is_empty());
    check("http://app.test/").with(1).saying("HTTP 502");
}

#[test]
fn no_password_is_printed() {
    let server = Server::new(|request| {
        if request.starts_with("GET /login") {
            Reply::new(401, "")
        } else {
            Reply::redirect("/login?token=hunter2")
        }
    });
    let url = format!("http://me:hunter2@{}/", server.address);
    let line = "cmd:echo postgres://me:hunter2@db; PGPASSWORD=hunter2 false";
    for (args, code) in [
        (
            &["-v", "--json", "--once", "-H", "X-Key: hunter2", &url, line][..],
            1,
        ),
        (&["-v", "--json", "-t1", &url, line], 124),
        (&["mysql://me:hunter2@127.0.0.1:1/app"], 2),
        (&["--once", "postgres://me:hunter2@127.0.0.1:1/app"], 1),
        (&[&format!("{url}\r")], 2),
        (&["-H", "Authorization hunter2", &url], 2),
        (&["--timeout", &url], 2),
    ] {
        let ended = run(args).with(code);
        assert!(!format!("{ended:?}").contains("hunter2"), "{ended:#?}");
    }
    let request = &server.requests()[0];
    assert!(request.contains("X-Key: hunter2") && request.contains("Basic bWU6aHVudGVyMg=="));
}
