//! Ctrl-C while a command runs.

use rustix::process::Signal;
use serde_json::json;

use super::Project;

const TIDY: &str = "echo began >>runs; trap 'echo tidied >>runs; exit 0' TERM; . ./pause";

#[test]
fn the_first_interrupt_lets_a_command_tidy_up_and_it_is_not_rerun_unasked() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let project = Project::of_command(&json!({"command": TIDY}));
        let up = project.start_up();
        let arrival = project.gate.arrival();
        up.kill(signal);
        up.finish().exits(code);
        assert!(!arrival.command.is_running());
        assert_eq!(project.status("it"), "CREATE_INTERRUPTED");

        project.up().exits(1).says("stepclock resolve it");
        assert_eq!(project.runs(), "began tidied");
        project.gate.open();
        project
            .run("stepclock resolve it --retry && stepclock up")
            .exits(0);
        assert_eq!(project.runs(), "began tidied began");
    }
}

#[test]
fn a_repeatable_command_is_rerun_after_an_interrupt() {
    let project = Project::of_command(&json!({"command": TIDY, "repeatable": true}));
    let up = project.start_up();
    project.gate.arrival();
    up.kill(Signal::INT);
    up.finish().exits(130);
    project.gate.open();
    project.up().exits(0);
    assert_eq!(project.runs(), "began tidied began");
}

#[test]
fn the_second_ctrl_c_kills_a_command_that_is_slow_to_tidy_up() {
    let line = "trap '. ./pause; echo tidied >>runs' TERM; . ./pause";
    let project = Project::of_command(&json!({"command": line, "on_delete": "echo undone >>runs"}));
    let up = project.start_up();
    let arrival = project.gate.arrival();
    up.kill(Signal::INT);
    project.gate.arrival();
    up.kill(Signal::INT);
    up.finish().exits(130);
    arrival.command.await_end();

    project.up().exits(1).says("stepclock resolve it");
    project.run("stepclock down").exits(0);
    assert_eq!(project.runs(), "undone");
}

#[test]
fn an_interrupt_reaches_a_command_that_an_earlier_run_began() {
    let project = Project::of_command(&json!({"command": TIDY}));
    let first = project.start_up();
    project.gate.arrival();
    first.kill(Signal::KILL);
    first.finish();

    let mut second = project.start_up();
    second.read_until("still running");
    second.kill(Signal::INT);
    second.finish().exits(130);
    assert_eq!(project.runs(), "began tidied");
}
