//! Ports and addresses.

use std::fs;
use std::process::{Command, Stdio};

use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::port::Port;

use crate::run::{AMPLE, Running, run, wait};

#[test]
#[ignore = "needs an IPv6 loopback"]
fn an_ipv6_literal_is_a_target() {
    let port = Port::closed_v6();
    let server = Server::on(&port, None, |_| Reply::new(200, ""));
    let address = server.address.to_string();
    run([
        AMPLE,
        &address,
        &format!("tcp://{address}"),
        &server.url("/"),
    ])
    .with(0);
    assert!(server.requests()[0].contains(&format!("Host: [::1]:{}", server.address.port())));
}

fn assert_localhost_is_found(port: &Port) {
    let server = Server::on(port, None, |_| Reply::new(200, ""));
    let forms = ["localhost:", ":", "http://localhost:"];
    let targets = forms.map(|form| format!("{form}{}", server.address.port()));
    run(targets.iter().map(String::as_str).chain([AMPLE])).with(0);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn localhost_is_found_when_it_listens_on_ipv4() {
    assert_localhost_is_found(&Port::closed());
}

#[test]
#[ignore = "needs an IPv6 loopback"]
fn localhost_is_found_when_it_listens_on_ipv6() {
    assert_localhost_is_found(&Port::closed_v6());
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn a_name_is_looked_up_afresh_and_each_of_its_addresses_is_tried() {
    let (folder, server) = (tempfile::tempdir().unwrap(), Server::ok());
    let hosts = folder.path().join("hosts");
    fs::write(&hosts, "").unwrap();
    fs::write(folder.path().join("nsswitch.conf"), "hosts: files\n").unwrap();
    // In a mount namespace of its own, where only our file is asked for names.
    let line =
        r#"for f in hosts nsswitch.conf; do mount --bind $f /etc/$f || exit; done; exec "$@""#;
    let mut command = Command::new("unshare");
    command.args([
        "--mount",
        "sh",
        "-c",
        line,
        "sh",
        env!("CARGO_BIN_EXE_stepclock"),
        "wait",
        AMPLE,
    ]);
    command.arg(format!("db.test:{}", server.address.port()));
    command
        .current_dir(&folder)
        .env("RESOLV_MULTI", "on")
        .stderr(Stdio::piped());

    let mut waiting = Running::start(&mut command);
    waiting.after("(no such host)");
    fs::write(&hosts, "::1 db.test\n127.0.0.2 db.test\n").unwrap();
    waiting.after("(connection refused)");
    fs::write(
        &hosts,
        "::1 db.test\n127.0.0.2 db.test\n127.0.0.1 db.test\n",
    )
    .unwrap();
    assert_eq!(waiting.code(), Some(0));
}

#[test]
fn three_dead_targets_take_one_timeout_and_are_all_named() {
    let ports = [(); 3].map(|()| Port::closed());
    let targets = ports.each_ref().map(|port| port.address().to_string());
    let ended = run(targets.iter().map(String::as_str).chain(["-t2"])).with(124);
    let [before, after] = ended.stderr.split("timeout  after 2s").collect::<Vec<_>>()[..] else {
        panic!("not one timeout in:\n{}", ended.stderr);
    };
    for target in targets {
        let line = format!("{target} (connection refused)");
        assert!(
            before.contains(&line) && after.contains(&line),
            "{}",
            ended.stderr
        );
    }
}

#[test]
fn a_dead_target_does_not_hold_up_the_next() {
    let [first, second] = [(); 2].map(|()| Port::closed());
    let targets = [&first, &second].map(|port| port.address().to_string());
    let mut waiting = Running::start(wait(&targets).arg(AMPLE));
    waiting.after(&format!("not yet  {}", targets[1]));
    second.open();
    waiting.after(&format!("ready  {}", targets[1]));
    first.open();
    assert_eq!(waiting.code(), Some(0));
}

#[test]
fn a_server_that_takes_one_client_at_a_time_is_left_free() {
    // It would keep each of these connections for as long as the client does.
    let server = Server::new(|_| Reply::Stall("HTTP/1.1 200 OK\r\n\r\n".into()));
    let (address, stepclock) = (server.address.to_string(), env!("CARGO_BIN_EXE_stepclock"));
    let (first, second, third) = (server.url("/1"), server.url("/2"), server.url("/3"));
    run([
        AMPLE, &address, &first, &second, "--", stepclock, "wait", AMPLE, "--once", &third,
    ])
    .with(0);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_target_that_ends_in_a_carriage_return_is_refused_and_the_cause_is_shown() {
    let server = Server::ok();
    for target in [
        server.address.to_string(),
        server.url("/"),
        "file:/".into(),
        "cmd:true".into(),
    ] {
        let ended = run([format!("{target}\r")])
            .with(2)
            .saying(&format!(r#""{target}\r""#));
        assert!(!ended.saying("CRLF").stderr.contains('\r'));
    }
}
