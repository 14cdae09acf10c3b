//! The variables that say how to reach Consul and Vault, and what ACLs leave out.

use serde_json::{Value, json};
use stepclock_test_support::consul::Agent;
use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::sandbox::Sandbox;

use crate::consul::register;
use crate::project::{Project, until};

/// A stand-in for Consul that marks each reply as cut. The tested version has no such mark.
fn cutting(body: &'static str) -> Server {
    let headers = "X-Consul-Index: 7\r\nX-Consul-Results-Filtered-By-ACLs: true\r\n";
    Server::new(move |_| Reply::with_headers(200, headers, body))
}

#[test]
fn a_listing_that_acls_have_emptied_is_not_written_and_one_that_they_have_cut_draws_a_warning() {
    let project = Project::without_consul();
    project.sandbox.write("out", "before");
    project.files(json!({"out": {"template": "{{ services() | length }}", "timeout": 1}}));
    let up = |server: &Server| {
        project.run(&format!(
            "CONSUL_HTTP_ADDR={} stepclock up --once",
            server.url("")
        ))
    };
    up(&cutting("{}"))
        .exits(1)
        .says("Consul's ACLs hide all of services(\"\")");
    assert_eq!(project.read("out"), "before");
    up(&cutting(r#"{"web": []}"#))
        .exits(0)
        .says("Consul's ACLs hide a part");
}

#[test]
fn a_variable_is_honoured_refused_or_warned_about() {
    let server = cutting(r#"{"web": []}"#);
    let project = Project::without_consul()
        .set("CONSUL_HTTP_ADDR", server.url(""))
        .set("VAULT_ADDR", server.url(""));
    project.files(json!({"out": {"template": "{{ services() | length }}"}}));
    project.sandbox.write("token", "from-a-file\n");
    let variables = "CONSUL_HTTP_TOKEN=other CONSUL_HTTP_TOKEN_FILE=token CONSUL_HTTP_AUTH=a:b CONSUL_NAMESPACE=n CONSUL_GRPC_ADDR=g";
    project
        .run(&format!("{variables} stepclock up --once"))
        .exits(0)
        .says("CONSUL_GRPC_ADDR is set, and has no effect");
    let request = server.requests()[0].to_lowercase();
    for header in [
        "x-consul-token: from-a-file",
        "authorization: basic ytpi",
        "x-consul-namespace: n",
    ] {
        assert!(request.contains(header), "{request}");
    }
    project.files(json!({"out": {"template": "{{ secret('a') }}"}}));
    project
        .run("VAULT_WRAP_TTL=1m stepclock up --once")
        .exits(1)
        .says("VAULT_WRAP_TTL is set, and is not supported");
}

#[test]
#[ignore = "needs Consul"]
fn consul_is_reached_with_a_private_authority_and_a_client_certificate() {
    let sandbox = Sandbox::new();
    sandbox.get(
        "consul tls ca create && consul tls cert create -server && consul tls cert create -cli",
    );
    let port = stepclock_test_support::postgres::free_port();
    let [authority, certificate, key] = [
        "consul-agent-ca",
        "dc1-server-consul-0",
        "dc1-server-consul-0-key",
    ]
    .map(|it| sandbox.path(&format!("{it}.pem")));
    let settings = format!(
        "ports{{https={port}}} verify_incoming_https=true ca_file={authority:?} cert_file={certificate:?} key_file={key:?}"
    );
    let agent = Agent::new(vec![&*settings.leak()].leak());
    agent.put("a", "1");
    let project =
        Project::with(&agent, sandbox).set("CONSUL_HTTP_ADDR", format!("https://127.0.0.1:{port}"));
    project.files(json!({"out": {"template": "{{ key('a') }}", "timeout": 2}}));
    let identity =
        "CONSUL_CLIENT_CERT=dc1-cli-consul-0.pem CONSUL_CLIENT_KEY=dc1-cli-consul-0-key.pem";
    let up = |variables: &str| {
        project.run(&format!(
            "stepclock down -q; {variables} stepclock up --once"
        ))
    };
    up(identity).exits(1).says("unknown authority");
    up("CONSUL_CACERT=consul-agent-ca.pem").exits(1);
    up(&format!(
        "{identity} CONSUL_CACERT=consul-agent-ca.pem CONSUL_TLS_SERVER_NAME=other.test"
    ))
    .exits(1)
    .says("invalid certificate");
    up(&format!(
        "{identity} CONSUL_CACERT=consul-agent-ca.pem CONSUL_TLS_SERVER_NAME=server.dc1.consul"
    ))
    .exits(0);
    up(&format!("{identity} CONSUL_HTTP_SSL_VERIFY=false")).exits(0);
}

#[test]
#[ignore = "needs Consul"]
fn a_token_that_may_not_list_keys_reads_any_number_of_them() {
    let agent = Agent::new(&[
        r#"acl{enabled=true default_policy="deny" enable_key_list_policy=true tokens{master="root"}}"#,
    ]);
    let project = Project::with(&agent, Sandbox::new());
    until(
        || project.run("consul kv put -token=root up 1").stdout,
        |said| said.contains("Success"),
    );
    let put = |key: usize, value: &str| agent.put(&format!("app/{key}?token=root"), value);
    for key in 0..120 {
        put(key, "a");
    }
    let policy = r#"consul acl policy create -token=root -name=r -rules='key_prefix "app/" {policy="read"}'"#;
    let token =
        "consul acl token create -token=root -policy-name=r | awk '/SecretID/{print $2}' >token";
    project.run(&format!("{policy} && {token}")).exits(0);
    project.files(json!({"out": {"template": "{% for it in range(120) %}{{ key('app/' ~ it) }}{% endfor %}"}}));
    project
        .run("CONSUL_HTTP_TOKEN_FILE=token stepclock up -d")
        .exits(0);
    put(119, "b");
    project.until_file("out", &("a".repeat(119) + "b"));
}

#[test]
#[ignore = "needs Consul"]
fn a_query_in_jinja_means_what_it_does_in_go_and_a_name_with_a_dot_is_still_found() {
    let agent = Agent::new(&[]);
    let project = Project::with(&agent, Sandbox::new());
    register(
        &agent,
        "a",
        json!({"ID": "x", "Service": "web", "Tags": ["blue"]}),
        "passing",
    );
    register(&agent, "a", json!({"ID": "y", "Service": "web"}), "warning");
    register(
        &agent,
        "a",
        json!({"ID": "z", "Service": "api.v2"}),
        "passing",
    );
    let template = "{{ [service('web|passing,warning') | map(attribute='status') | list, service('blue.web@dc1')[0].id,
        service('api.v2')[0].id, service('green.web', 'default'), services()[-1], nodes()[0].name] | tojson }}";
    project.files(json!({"out": {"template": template}}));
    project.run("stepclock up --once").exits(0);
    let expected = json!([["passing", "warning"], "x", "z", "default", {"name": "web", "tags": ["blue"]}, "a"]);
    assert_eq!(
        serde_json::from_str::<Value>(&project.read("out")).unwrap(),
        expected
    );
    project.files(json!({"out": {"template": "{{ service('web|healthy') }}"}}));
    project
        .run("stepclock up --once")
        .exits(1)
        .says("\"healthy\" is no status");
}

#[test]
#[ignore = "needs Consul"]
fn a_write_after_a_burst_and_a_quick_restart_is_not_hidden() {
    let mut agent = Agent::new(&[]);
    let project = Project::with(&agent, Sandbox::new());
    agent.put("a", "first");
    project.files(json!({"out": {"template": "{{ key('a') }}"}}));
    let supervisor = project.start("stepclock up");
    project.until_file("out", "first");
    for round in 0..5 {
        for number in 0..50 {
            agent.put("a", &number.to_string());
        }
        // So the restart is over before the next query, however slow this machine is.
        supervisor.kill(rustix::process::Signal::STOP);
        agent.stop();
        assert!(agent.start());
        agent.put("a", &format!("round {round}"));
        supervisor.kill(rustix::process::Signal::CONT);
        project.until_file("out", &format!("round {round}"));
    }
}
