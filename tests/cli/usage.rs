//! Bad arguments, help, completions and the manual page.

use std::net::TcpListener;

use stepclock_test_support::sandbox::Sandbox;

#[test]
fn bad_arguments_exit_2_name_the_cause_and_run_nothing() {
    let sandbox = Sandbox::new();
    for (arguments, cause) in [
        ("wait", "nothing to wait for"),
        ("wait --run 'touch ran'", "nothing to wait for"),
        ("wait ''", "invalid target"),
        ("wait 8080", "write :8080"),
        ("wait -t -1 file:/", "write a duration"),
        ("wait -i 0 file:/", "more than zero"),
        ("wait --signals 0", "at least 1"),
        ("wait --signals 1000001", "at most 1000000"),
        ("wait --expect a,", "empty id"),
        ("wait --expect a,b --signals 3", "give only one"),
        ("wait --once --signals 1", "cannot be used with"),
        ("wait file:/ --listen :0", "--signals"),
        ("wait file:/ --status 200", "--status needs an http"),
        ("wait file:/ --contains ''", "--contains is empty"),
        ("wait cmd:true --contains x", "--contains needs"),
        ("wait --signals 1 --listen nonsense", "write HOST:PORT"),
        (
            "wait --signals 1 --advertise 10.0.0.5:7070",
            "must start with http://",
        ),
        (
            "wait --signals 1 --tls-cert a.pem --tls-key b.pem",
            "cannot read a.pem",
        ),
        (
            "wait --signals 1 --url-file no/such/url",
            "cannot write the URL to no/such/url",
        ),
        ("signal", "set STEPCLOCK_URL"),
        ("signal ftp://localhost", "invalid signal URL"),
        ("signal http://127.0.0.1:1 --id ''", "id is empty"),
        (
            "signal http://127.0.0.1:1 --data-json '{'",
            "--data-json is not JSON",
        ),
        ("signal http://127.0.0.1:1 --fail", "cannot be used with"),
    ] {
        sandbox
            .run(&format!("stepclock {arguments} -- touch ran"))
            .exits(2)
            .says(cause);
        assert!(!sandbox.path("ran").exists(), "{arguments}");
    }
}

#[test]
fn a_misplaced_argument_is_shown_without_its_secret() {
    let sandbox = Sandbox::new();
    sandbox
        .run("stepclock http://u:hunter2@localhost")
        .exits(2)
        .never_says("hunter2");
    let url = "http://127.0.0.1:1/v1/signal/0123456789abcdef0123456789abcdef";
    for arguments in [
        format!("signal web-1 {url}"),
        format!("wait --signals 1 --listen {url}"),
    ] {
        sandbox
            .run(&format!("stepclock {arguments}"))
            .exits(2)
            .never_says("0123456789abcdef");
    }
}

#[test]
fn a_port_that_is_taken_is_a_failure_that_names_it() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let ran = Sandbox::new().run(&format!("stepclock wait --signals 1 --listen {address}"));
    ran.exits(1).says(&format!(
        "cannot listen on {address}: Address already in use"
    ));
}

#[test]
fn the_help_has_examples_and_says_why_no_signals_may_come() {
    let help = Sandbox::new().run("stepclock wait --help").stdout;
    for text in [
        "Examples:",
        "must be able to reach the listener",
        "brings no signals",
    ] {
        assert!(help.contains(text), "{text}");
    }
}

#[test]
fn completions_and_the_manual_page_know_the_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox
            .run(&format!("stepclock completions {shell}"))
            .stdout;
        assert!(
            script.contains("stop-timeout") && script.contains("data-json"),
            "{shell}"
        );
    }
    let page = sandbox.run("stepclock man wait").stdout;
    assert!(
        page.contains(r"\-\-stop\-timeout") && page.contains(".SH \"EXIT STATUS\""),
        "{page}"
    );
}
