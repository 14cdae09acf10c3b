//! `stepclock wait` with `--tolerate` and `--all-verdicts`.

use serde_json::json;
use stepclock_test_support::sandbox::{Ran, Sandbox};

/// Waits with these options, while each word of `senders` signals. A leading `!` is a failure.
fn wait(options: &str, senders: &str) -> Ran {
    let signal = |word: &str| match word.strip_prefix('!') {
        Some(id) => format!("stepclock signal --id {id} --fail --reason {id}-broke"),
        None => format!("stepclock signal --id {word}"),
    };
    let line = Vec::from_iter(senders.split(' ').map(signal)).join("; ");
    Sandbox::new().run(&format!("stepclock wait --json {options} --run '{line}'"))
}

#[test]
fn a_tolerated_failure_is_listed_even_when_quiet() {
    let ran = wait("-q --expect a,b,c --tolerate 1", "a !b c");
    ran.exits(0)
        .says("failure  b: b-broke")
        .says("warning  tolerated the failure of b");
    assert_eq!(ran.json()["tolerated"], json!(["b"]));
}

#[test]
fn a_quorum_does_not_wait_for_the_rest() {
    let ran = wait("--expect a,b,c --tolerate 1", "a c");
    ran.exits(0)
        .says("signals from a, b, c (tolerating 1 failure)")
        .says("2 of 2 received");
    assert_eq!(ran.json()["tolerated"], json!([]));
    assert_eq!(ran.json()["missing"], json!(["b"]));
}

#[test]
fn a_count_still_needs_that_many_successes() {
    wait("--signals 2 --tolerate 1", "!a b c").exits(0);
    let sandbox = Sandbox::new();
    let (mut waiter, url) = sandbox.listen("--signals 2 --tolerate 1");
    for options in ["--id a --fail", "--id b", "--id c --fail"] {
        let line = format!("stepclock signal {url} {options}");
        sandbox.run(&line).exits(0);
    }
    waiter.read_until("WaitConditionFailure");
    waiter.finish().exits(1);
}

#[test]
fn one_failure_too_many_fails_the_wait_without_the_rest() {
    let ran = wait("--expect a,b,c,d --tolerate 1", "!a !b");
    ran.exits(1).says("WaitConditionFailure: a-broke;b-broke");
    assert_eq!(ran.json().get("tolerated"), None);
}

#[test]
fn a_success_that_turns_into_a_failure_counts_no_more() {
    let ran = wait("--expect a,b,c --tolerate 1", "a !a b c");
    ran.exits(0)
        .says("success  b (1 of 2)")
        .says("success  c (2 of 2)");
    assert_eq!(ran.json()["missing"], json!(["a"]));
}

#[test]
fn all_verdicts_goes_on_listening_after_a_failure() {
    let sandbox = Sandbox::new();
    let (waiter, url) = sandbox.listen("--expect a,b,c --all-verdicts");
    for options in [
        "--id a --fail --reason x",
        "--id b",
        "--id c --fail --reason y",
    ] {
        let line = format!("stepclock signal {url} {options}");
        sandbox.run(&line).exits(0);
    }
    let ran = waiter.finish();
    ran.exits(1).says("WaitConditionFailure: x;y");
    assert_eq!(ran.json()["signals"].as_array().unwrap().len(), 3);
}

#[test]
fn all_verdicts_holds_while_a_target_is_not_ready() {
    let sandbox = Sandbox::new();
    let (waiter, url) = sandbox.listen("file:never --expect a,b --all-verdicts");
    for options in ["--id a --fail --reason x", "--id b --fail --reason y"] {
        let line = format!("stepclock signal {url} {options}");
        sandbox.run(&line).exits(0);
    }
    waiter.finish().exits(1).says("WaitConditionFailure: x;y");
}

#[test]
fn a_tolerance_that_makes_no_sense_is_a_usage_error() {
    for (options, complaint) in [
        ("--expect a,b --tolerate 2", "no success would be needed"),
        (
            "--expect a,b --signals 2 --tolerate 1",
            "of which 1 may fail",
        ),
        ("--signals 1 --tolerate 1000000", "at most 1000000 signals"),
        ("--signals 1 --tolerate -1", "invalid value '-1'"),
        ("file:x --tolerate 1", "--signals"),
        ("file:x --all-verdicts", "--signals"),
    ] {
        let ran = Sandbox::new().run(&format!("stepclock wait {options}"));
        ran.exits(2).says(complaint);
    }
}

#[test]
fn a_quorum_that_is_lost_while_the_command_runs_is_waited_for_again() {
    let sandbox = Sandbox::new();
    let run = "stepclock wait -q --timeout 1m file:go";
    let (mut waiter, url) = sandbox.listen(&format!("-v --signals 1 --tolerate 1 --run '{run}'"));
    sandbox
        .run(&format!("stepclock signal {url} --id a"))
        .exits(0);
    waiter.read_until("1 of 1 received");
    sandbox
        .run(&format!("stepclock signal {url} --id a --fail"))
        .exits(0);
    sandbox.run("touch go").exits(0);
    waiter.read_until("done");
    sandbox
        .run(&format!("stepclock signal {url} --id b"))
        .exits(0);
    waiter.finish().exits(0).says("success  b (1 of 1)");
}
