//! The provider under real OpenTofu and Terraform.

mod project;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;

use rustix::process::Signal;
use serde_json::json;

use crate::project::{PROVIDER, Project};

/// Makes a test of each function, for each tool.
macro_rules! with_both_tools {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[test]
            #[ignore = "needs OpenTofu"]
            fn tofu() {
                super::$name(&super::Project::new("tofu"));
            }

            #[test]
            #[ignore = "needs Terraform"]
            fn terraform() {
                super::$name(&super::Project::new("terraform"));
            }
        })*
    };
}

with_both_tools!(
    the_manuals_example_applies_and_plans_clean_and_is_destroyed,
    only_new_machines_are_waited_for_and_an_old_one_never_counts,
    a_failure_is_named_and_the_next_apply_keeps_the_successes,
    a_signal_during_the_plan_is_turned_away_until_the_apply,
    ctrl_c_ends_the_wait_and_kill_frees_the_port,
    bad_settings_are_refused_at_their_attribute,
    a_success_outlasts_an_apply_that_fails_before_its_wait,
    a_signal_arrives_over_https,
);

fn the_manuals_example_applies_and_plans_clean_and_is_destroyed(project: &Project) {
    let page = include_str!("../../../docs/terraform.md");
    let example = page
        .split("```hcl\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    project.configure(&example.replace("17070", &project.port.to_string()));
    project.run("apply -auto-approve").exits(0);
    assert_eq!(
        project.run("output -json addresses").json(),
        json!(["10.0.0.1", "10.0.0.2", "10.0.0.3"])
    );
    project.run("plan -detailed-exitcode").exits(0);
    project.run("destroy -auto-approve").exits(0);
    assert_eq!(project.run("state list").stdout, "");
}

fn only_new_machines_are_waited_for_and_an_old_one_never_counts(project: &Project) {
    project.machines(&["a", "b", "c"], "1m", "");
    project.run("plan -out saved").exits(0);
    let apply = project.start_waiting("apply saved");
    project.succeed(&["a", "b", "c"]);
    apply.finish().exits(0);

    project.machines(&["a", "b", "c", "d"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["d"]);
    apply.finish().exits(0);
    assert_eq!(
        project.data(),
        json!({"a": "of-a", "b": "of-b", "c": "of-c", "d": "of-d"})
    );

    project.machines(&["a", "b", "c", "e"], "5s", "");
    let apply = project.start_waiting("apply -auto-approve");
    assert_eq!(project.signal("d", "success"), 503);
    apply
        .finish()
        .exits(1)
        .says("Timed out after 5s")
        .says("missing: e")
        .says("not expected: d");
    project.run("plan -detailed-exitcode").exits(2);
}

fn a_failure_is_named_and_the_next_apply_keeps_the_successes(project: &Project) {
    project.machines(&["a", "b", "c"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["a", "b"]);
    assert_eq!(project.signal("c", "failure&reason=disk+full"), 200);
    let url = project.url();
    let token = url.rsplit('/').next().unwrap();
    apply
        .finish()
        .exits(1)
        .says("failed: c (disk full)")
        .says("-replace")
        .never_says(token)
        .never_says(".rs:");
    project.run("plan -detailed-exitcode").exits(2);

    project.machines(&["a", "b", "d"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["d"]);
    apply.finish().exits(0);
    assert_eq!(
        project.data(),
        json!({"a": "of-a", "b": "of-b", "d": "of-d"})
    );
    project.run("plan -detailed-exitcode").exits(0);
}

fn a_signal_during_the_plan_is_turned_away_until_the_apply(project: &Project) {
    project.machines(&["a"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["a"]);
    apply.finish().exits(0);

    // The plan stands still while it reads this state, between the handle and the wait.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let remote = format!(
        r#"data "terraform_remote_state" "slow" {{
          backend = "http"
          config = {{ address = "http://{address}" }}
          depends_on = [stepclock_handle.web]
        }}"#
    );
    project.machines(
        &["a", "b"],
        "1m",
        "depends_on = [data.terraform_remote_state.slow]",
    );
    project.sandbox.write("remote.tf", remote);
    let (asked, has_asked) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    thread::spawn(move || {
        for mut stream in server.incoming().map(Result::unwrap) {
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            let _ = asked.send(());
            let _ = released.recv();
            let state = json!({"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "a", "outputs": {}});
            write!(stream, "HTTP/1.0 200 OK\r\n\r\n{state}").unwrap();
        }
    });
    let mut apply = project.start("apply -auto-approve");
    has_asked.recv().unwrap();
    assert_eq!(project.signal("b", "success"), 503);
    drop(release);
    apply.read_until("reported success");
    project.succeed(&["b"]);
    apply.finish().exits(0);
}

#[allow(clippy::disallowed_methods, reason = "it waits for a real process")]
fn ctrl_c_ends_the_wait_and_kill_frees_the_port(project: &Project) {
    project.machines(&["a", "b"], "1h", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["a"]);
    apply.kill(Signal::INT);
    apply
        .finish()
        .exits(1)
        .says("was interrupted")
        .says("missing: b");

    let apply = project.start_waiting("apply -auto-approve");
    assert!(TcpListener::bind(("127.0.0.1", project.port)).is_err());
    apply.kill(Signal::KILL);
    let is_free = (0..6000).any(|_| {
        thread::sleep(std::time::Duration::from_millis(10));
        TcpListener::bind(("127.0.0.1", project.port)).is_ok()
    });
    assert!(is_free);
}

fn bad_settings_are_refused_at_their_attribute(project: &Project) {
    project.machines(&["a"], "1m", "");
    let good = project.sandbox.read("main.tf");
    let listen = format!("listen = \"127.0.0.1:{}\"", project.port);
    let expect = "expect = terraform_data.machine[*].output";
    for (old, new) in [
        (listen.as_str(), "listen = \"127.0.0.1:0\""),
        ("timeout = \"1m\"", "timeout = \"soon\""),
        ("timeout = \"1m\"", "tolerate = -1"),
        (expect, "expect = [\"a\", \"a\"]"),
        (expect, "signals = 0"),
        (
            "url = stepclock_handle.web.url",
            "url = \"http://127.0.0.1/\"",
        ),
    ] {
        project.sandbox.write("main.tf", good.replace(old, new));
        // The tool quotes the line of the attribute.
        project.run("plan").exits(1).says(new);
    }
}

#[test]
fn a_client_without_the_hosts_certificate_gets_nothing() {
    let sandbox = stepclock_test_support::sandbox::Sandbox::new();
    let certificate = || rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (host, other) = (certificate(), certificate());
    let mut provider = std::process::Command::new(PROVIDER)
        .current_dir(sandbox.path(""))
        .env("TMPDIR", sandbox.path(""))
        .env(
            "TF_PLUGIN_MAGIC_COOKIE",
            "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
        )
        .env("PLUGIN_PROTOCOL_VERSIONS", "5")
        .env("PLUGIN_CLIENT_CERT", host.cert.pem())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut handshake = String::new();
    BufReader::new(provider.stdout.take().unwrap())
        .read_line(&mut handshake)
        .unwrap();
    let fields = Vec::from_iter(handshake.trim().split('|'));

    // An HTTP/2 server speaks first, so a client that is let in reads something.
    let gets_answer = |identity: Option<&rcgen::CertifiedKey<rcgen::KeyPair>>| {
        use base64::Engine;
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add(
                base64::prelude::BASE64_STANDARD_NO_PAD
                    .decode(fields[5])
                    .unwrap()
                    .into(),
            )
            .unwrap();
        let algorithms = rustls::crypto::aws_lc_rs::default_provider();
        let builder = rustls::ClientConfig::builder_with_provider(algorithms.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let config = match identity {
            Some(it) => builder
                .with_client_auth_cert(
                    vec![it.cert.der().clone()],
                    it.signing_key.serialize_der().try_into().unwrap(),
                )
                .unwrap(),
            None => builder.with_no_client_auth(),
        };
        let connection =
            rustls::ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
        let mut stream =
            rustls::StreamOwned::new(connection, UnixStream::connect(fields[3]).unwrap());
        stream
            .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            .is_ok()
            && std::io::Read::read_exact(&mut stream, &mut [0]).is_ok()
    };
    let answers = [None, Some(&other), Some(&host)].map(gets_answer);
    let _ = provider.kill();
    provider.wait().unwrap();
    assert_eq!(answers, [false, false, true]);
}

fn a_success_outlasts_an_apply_that_fails_before_its_wait(project: &Project) {
    project.machines(&["a", "b"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["a"]);
    assert_eq!(project.signal("b", "failure"), 200);
    apply.finish().exits(1);

    project.machines(&["a", "c"], "1m", "");
    project.configure(
        &project
            .sandbox
            .read("main.tf")
            .replace(">url", ">url; false")
            .replace("create_before_destroy = true", ""),
    );
    project.run("apply -auto-approve").exits(1);
    assert!(!project.run("state list").stdout.contains("stepclock_wait"));

    project.machines(&["a", "d"], "1m", "");
    let apply = project.start_waiting("apply -auto-approve");
    project.succeed(&["d"]);
    apply.finish().exits(0);
    assert_eq!(project.data(), json!({"a": "of-a", "d": "of-d"}));
}

fn a_signal_arrives_over_https(project: &Project) {
    project.sandbox.make_certificate();
    project.machines(&["a"], "1m", "");
    let settings = "tls_cert = \"cert.pem\"\ntls_key = \"key.pem\"\nlisten =";
    let text = project
        .sandbox
        .read("main.tf")
        .replace("listen =", settings);
    project.configure(&text.replace(
        "\"echo ",
        "\"curl -fsS --cacert cert.pem -d id=a -d data=safe ",
    ));
    project.run("apply -auto-approve").exits(0);
    assert_eq!(project.data(), json!({"a": "safe"}));
}
