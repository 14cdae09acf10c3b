//! `stepclock signal`.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use stepclock_test_support::sandbox::{Ran, Sandbox};

/// How the line ended, and the signal that the listener took from it.
fn sent_by(line: &str) -> (Ran, Value) {
    let sandbox = Sandbox::new();
    let (waiter, url) = sandbox.listen("--signals 1");
    let ran = sandbox.run(&format!(
        "export STEPCLOCK_URL={url} STEPCLOCK_ID=env; {line}"
    ));
    (ran, waiter.finish().json()["signals"][0].take())
}

#[test]
fn the_url_and_the_id_default_to_the_environment() {
    let (ran, signal) = sent_by(r#"stepclock signal --reason up --data-json '{"port": 80}'"#);
    assert_eq!(ran.exits(0).stderr, "");
    assert_eq!(
        signal,
        json!({"id": "env", "status": "SUCCESS", "reason": "up", "data": {"port": 80}})
    );
}

#[test]
fn an_acknowledged_failure_exits_0() {
    let (ran, signal) = sent_by("stepclock signal --id a --fail --data 007");
    ran.exits(0);
    assert_eq!(
        [&signal["id"], &signal["status"], &signal["data"]],
        ["a", "FAILURE", "007"]
    );
}

#[test]
fn a_failed_command_is_reported_with_its_last_output_and_its_status_is_kept() {
    let (ran, signal) = sent_by("stepclock signal -- sh -c 'echo no space; exit 7'");
    assert_eq!(ran.exits(7).stdout, "no space\n");
    assert_eq!(
        [&signal["status"], &signal["reason"]],
        ["FAILURE", "no space"]
    );
}

#[test]
fn a_command_that_cannot_start_is_reported_as_a_failure() {
    let (ran, signal) = sent_by("stepclock signal -- ./absent");
    ran.exits(127).says("./absent");
    assert_eq!(signal["status"], "FAILURE");
}

#[test]
fn a_refusal_is_an_error_that_hides_the_token() {
    let sandbox = Sandbox::new();
    let (_waiter, url) = sandbox.listen("--signals 1");
    let token = url.rsplit('/').next().unwrap();
    for (command, code) in [("", 1), ("-- true", 1), ("-- sh -c 'exit 9'", 9)] {
        let ran = sandbox.run(&format!("stepclock signal {url}0 {command}"));
        ran.exits(code).says("unknown token").never_says(token);
    }
}

#[test]
fn a_retry_repeats_the_made_up_id() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::new();
    let sender = sandbox.start(&format!(
        "stepclock signal http://{}/",
        server.local_addr().unwrap()
    ));
    let bodies = [503, 200].map(|status| {
        let (mut stream, _) = server.accept().unwrap();
        let (mut request, mut byte) = (String::new(), [0]);
        while !request.ends_with('}') {
            stream.read_exact(&mut byte).unwrap();
            request.push(byte[0].into());
        }
        write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").unwrap();
        serde_json::from_str::<Value>(request.split_once("\r\n\r\n").unwrap().1).unwrap()
    });
    sender.finish().exits(0).says("503");
    assert!(
        bodies[0]["id"].is_string() && bodies[0] == bodies[1],
        "{bodies:?}"
    );
}

#[test]
fn a_listener_that_never_answers_is_a_timeout() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let line = format!(
        "stepclock signal -t 100ms http://{}/",
        server.local_addr().unwrap()
    );
    Sandbox::new()
        .run(&line)
        .exits(124)
        .says("timeout  after 100ms: the signal was not acknowledged");
}

#[test]
fn a_certificate_is_verified_unless_trusted_or_waived() {
    let sandbox = Sandbox::new();
    sandbox.make_certificate();
    let (waiter, url) = sandbox.listen("--signals 2 --tls-cert cert.pem --tls-key key.pem");
    sandbox
        .run(&format!("stepclock signal {url}"))
        .exits(1)
        .says("certificate");
    sandbox
        .run(&format!("stepclock signal {url} --ca-file cert.pem"))
        .exits(0);
    sandbox.run(&format!("stepclock signal {url} -k")).exits(0);
    waiter.finish().exits(0).says("the TLS handshake failed");
}
