//! The real programs that send signals.

use serde_json::{Value, json};
use stepclock_test_support::sandbox::Sandbox;

/// The status, id and data of the one signal that a shell line sends to `$U`.
fn sent_by(line: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("body", r#"{"status": "FAILURE", "id": "a"}"#);
    sandbox.write(
        "big",
        json!({"id": "a", "reason": "x".repeat(500_000)}).to_string(),
    );
    let (waiter, url) = sandbox.listen("--signals 1");
    sandbox.run(&format!("U={url}; {line}")).exits(0);
    let signal = &waiter.finish().json()["signals"][0];
    json!([signal["status"], signal["id"], signal["data"]])
}

#[test]
#[ignore = "needs curl"]
fn curl_is_understood_in_each_form() {
    let heat = "-i -X POST -H 'X-Auth-Token: t' -H 'Content-Type: application/json' \
                -H 'Accept: application/json'";
    for (options, status, id) in [
        (heat, "SUCCESS", "1"),
        (&format!("{heat} --data-binary '{{}}'"), "SUCCESS", "1"),
        (&format!("{heat} --data-binary @body"), "FAILURE", "a"),
        (
            "-X PUT -H 'Content-Type;' --data-binary @body",
            "FAILURE",
            "a",
        ),
        (r#"-d '{"status":"FAILURE"}'"#, "FAILURE", "1"),
        ("-d status=failure -d id=a", "FAILURE", "a"),
        (
            "--data-urlencode 'id=a&b status=1'",
            "SUCCESS",
            "a&b status=1",
        ),
        ("-T body", "FAILURE", "a"),
        ("-T - <body", "FAILURE", "a"),
        ("-T big", "SUCCESS", "a"),
        ("-T - <big", "SUCCESS", "a"),
        ("--http1.0 -d id=a", "SUCCESS", "a"),
    ] {
        assert_eq!(
            sent_by(&format!("curl -fsS {options} $U")),
            json!([status, id, null]),
            "{options}"
        );
    }
}

// Without `--id`, cfn-signal would ask the cloud's metadata address for one.
#[test]
#[ignore = "needs heat-cfntools, curl and root"]
fn heats_cfn_signal_is_understood() {
    assert_eq!(
        sent_by("cfn-signal --id a -e 0 --data up $U"),
        json!(["SUCCESS", "a", "up"])
    );
    assert_eq!(
        sent_by("cfn-signal --id b -e 1 --data log $U"),
        json!(["FAILURE", "b", "log"])
    );
}

#[test]
#[ignore = "needs heat-cfntools, curl and root"]
fn three_different_senders_pass_one_barrier() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fleet",
        r#"curl -fsS -d id=a "$STEPCLOCK_URL" &
           cfn-signal --id b "$STEPCLOCK_URL" &
           stepclock signal --id c -- true &
           wait"#,
    );
    let ran = sandbox.run("stepclock wait -t 60 --expect a,b,c --run 'sh fleet' -- echo passed");
    assert_eq!(ran.exits(0).says("3 of 3 received").stdout, "passed\n");
}

#[test]
#[ignore = "needs curl"]
fn the_printed_curl_line_works_when_pasted() {
    for (proxy, options) in [
        ("", "--signals 1"),
        ("", r#"--expect "it's \$(a) & b""#),
        ("", "--expect a --listen [::1]:0"),
        ("", "--signals 1 --tls-cert cert.pem --tls-key key.pem"),
        ("http_proxy=http://127.0.0.1:1", "--signals 1"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.make_certificate();
        let mut waiter = sandbox.start(&format!("env {proxy} stepclock wait -t 60 {options}"));
        let line = waiter.read_until("curl");
        assert_eq!(
            sandbox.run(&format!("{proxy} {line}")).exits(0).stdout,
            "accepted\n"
        );
        waiter.finish().exits(0);
    }
}
