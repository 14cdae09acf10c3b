//! `stepclock wait` with targets.

use std::fs;

use rustix::process::Signal;
use stepclock_test_support::sandbox::{Sandbox, steady};

#[test]
fn without_a_terminal_each_change_is_one_plain_line() {
    let sandbox = Sandbox::new();
    let mut waiter = sandbox.start("stepclock wait file:flag -- echo ran");
    waiter.read_until("not yet");
    sandbox.write("flag", "");
    let ran = waiter.finish();
    let expected = [
        " waiting  for file:flag, up to 1m",
        " not yet  file:flag (no such file)",
        "   ready  file:flag (exists) after TIME",
    ];
    assert_eq!(
        steady(&ran.exits(0).stderr).lines().collect::<Vec<_>>(),
        expected
    );
    assert_eq!(ran.stdout, "ran\n");
}

#[test]
fn gone_waits_for_a_target_to_go_away() {
    let sandbox = Sandbox::new();
    sandbox.write("lock", "");
    let mut waiter = sandbox.start("stepclock wait -t 0 --gone file:lock");
    waiter.read_until("still there");
    fs::remove_file(sandbox.path("lock")).unwrap();
    waiter
        .finish()
        .exits(0)
        .says("to go away, with no timeout")
        .says("gone  file:lock");
}

#[test]
fn once_exits_1_and_reports_every_target() {
    let ran = Sandbox::new().run("stepclock wait --once --json file:/ 'cmd:exit 3' -- echo ran");
    let report = ran
        .exits(1)
        .says("not yet  cmd:exit 3 (exited with status 3)")
        .json();
    assert_eq!(report["status"], "failure");
    assert_eq!(
        [
            &report["targets"][0]["ready"],
            &report["targets"][1]["ready"]
        ],
        [true, false]
    );
    assert_eq!(report["targets"][1]["attempts"], 1);
}

#[test]
fn once_keeps_to_its_deadline() {
    let ran = Sandbox::new().run("stepclock wait --once -t 100ms 'cmd:sleep 600'");
    ran.exits(124)
        .says("timeout  after 100ms")
        .says("not yet  cmd:sleep 600");
}

#[test]
fn quiet_prints_only_what_goes_wrong() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("stepclock wait -q file:/").exits(0).stderr, "");
    let ran = sandbox.run("stepclock wait -q -t 500ms file:/ file:never");
    assert_eq!(
        ran.exits(124).stderr,
        " timeout  after 500ms\n not yet  file:never (no such file)\n"
    );
}

#[test]
fn the_command_takes_over_the_process_with_its_input_and_its_signals() {
    let sandbox = Sandbox::new();
    assert_eq!(
        sandbox
            .run("echo in | stepclock wait cmd:cat -- cat")
            .exits(0)
            .stdout,
        "in\n"
    );
    let mut waiter =
        sandbox.start("stepclock wait file:/ -- sh -c 'echo running >&2; exec sleep 600'");
    waiter.read_until("running");
    waiter.kill(Signal::TERM);
    assert_eq!(waiter.finish().code, None);
}

#[test]
fn a_command_that_cannot_start_exits_as_in_a_shell() {
    Sandbox::new()
        .run("stepclock wait file:/ -- ./absent")
        .exits(127)
        .says("./absent");
}

#[test]
fn a_hangup_that_was_ignored_at_the_start_stays_ignored() {
    let sandbox = Sandbox::new();
    let mut waiter = sandbox.start(r#"sh -c 'trap "" HUP; exec stepclock wait file:flag'"#);
    waiter.read_until("not yet");
    waiter.kill(Signal::HUP);
    sandbox.write("flag", "");
    waiter.finish().exits(0);
}
