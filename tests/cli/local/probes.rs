//! `Local::Probe` and `Local::Port`.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::Project;

fn of_probe(properties: &Value) -> Project {
    let project = Project::new();
    project.set(&json!({"resources": {"it": {"type": "Local::Probe", "properties": properties}}}));
    project
}

#[test]
fn a_probe_waits_for_all_its_targets_in_the_stack_files_folder() {
    let project = of_probe(&json!({
        "target": ["file:flag", "cmd:. ./pause"], "contains": "ready", "timeout": 0,
    }));
    let up = project.start(r#"sh -c 'cd / && exec stepclock up -f "$0/stack.yaml"' "$PWD""#);
    project.gate.arrival();
    project.gate.open();
    assert_eq!(project.status("it"), "CREATE_IN_PROGRESS");
    project.write("flag", "all ready");
    up.finish().exits(0);
}

#[test]
fn a_timeout_names_the_target_that_was_not_ready() {
    let project = of_probe(&json!({"target": "file:absent", "timeout": "50ms"}));
    project
        .up()
        .exits(1)
        .says("timed out waiting for file:absent");
    assert_eq!(project.status("it"), "CREATE_FAILED");
}

#[test]
fn once_does_not_wait_and_gone_turns_the_question_round() {
    let project = of_probe(&json!({"target": "file:flag", "once": true, "gone": true}));
    project.write("flag", "");
    project.up().exits(1).says("not gone: file:flag");
    project.run("rm flag; stepclock up").exits(0);
}

#[test]
fn the_http_options_reach_the_request() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = of_probe(&json!({
        "target": format!("http://{}/", server.local_addr().unwrap()),
        "headers": {"X-Who": "me"}, "status": [200, "4xx"], "contains": "tea", "once": true,
    }));
    let up = project.start_up();
    let (mut stream, _) = server.accept().unwrap();
    let lines = BufReader::new(&stream).lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert!(
        head.iter()
            .any(|line| line.eq_ignore_ascii_case("x-who: me")),
        "{head:?}"
    );
    let answer = b"HTTP/1.1 418 Teapot\r\nContent-Length: 3\r\n\r\ntea";
    stream.write_all(answer).unwrap();
    up.finish().exits(0);
}

#[test]
fn a_certificate_is_verified_against_the_ca_file_unless_insecure() {
    let server = Project::new();
    server.make_certificate();
    let (_listener, url) = server.listen("--signals 1 --tls-cert cert.pem --tls-key key.pem");
    let (root, _) = url.split_once("/v1").unwrap();
    let check = |option: &str, value: Value| {
        let mut properties = json!({"target": root, "status": "4xx", "once": true});
        properties[option] = value;
        let project = of_probe(&properties);
        project.write("ca.pem", server.read("cert.pem"));
        project.up()
    };
    check("insecure", false.into()).exits(1).says("certificate");
    check("insecure", true.into()).exits(0);
    check("ca_file", "ca.pem".into()).exits(0);
}

#[test]
fn a_bad_target_or_an_option_that_nothing_checks_is_refused() {
    for (properties, fault) in [
        (json!({"target": "db"}), "invalid target"),
        (json!({"target": []}), "is empty"),
        (json!({"target": ":1", "contains": "a"}), "needs a URL"),
        (json!({"target": "file:a", "contains": ""}), "is empty"),
        (json!({"target": "file:a", "status": 200}), "needs an http"),
        (json!({"target": "http://localhost", "status": "ok"}), "ok"),
        (
            json!({"target": "http://localhost", "headers": {"a b": 1}}),
            "header",
        ),
        (json!({"target": ":1", "once": true, "interval": 1}), "once"),
    ] {
        let project = of_probe(&properties);
        project.run("stepclock validate").exits(2).says(fault);
    }
}

#[test]
fn ports_are_distinct_and_kept() {
    let project = Project::new();
    project.set(&json!({
        "resources": {"ports": {
            "type": "OS::Heat::ResourceGroup",
            "properties": {"count": 500, "resource_def": {"type": "Local::Port"}},
        }},
        "outputs": {"ports": {"value": {"get_attr": ["ports", "port"]}}},
    }));
    project.up().exits(0);
    let first = project.output("ports");
    let ports: HashSet<u16> = serde_json::from_str(&first).unwrap();
    assert_eq!(ports.len(), 500);

    // Other tests may have taken a few since, but not most.
    let is_free = |&&port: &&u16| TcpListener::bind(("127.0.0.1", port)).is_ok();
    assert!(ports.iter().take(10).filter(is_free).count() > 5);
    project.up().exits(0);
    assert_eq!(project.output("ports"), first);
}
