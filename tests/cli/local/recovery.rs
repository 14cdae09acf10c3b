//! What the next run finds after `kill -9`.

use std::fs;

use rustix::process::Signal;
use serde_json::json;
use stepclock_test_support::gate::Arrival;

use super::{Project, command};

const LINE: &str = "echo began >>runs; . ./pause; echo ended >>runs; echo result";

/// Runs `stepclock` until a command is at the gate, and kills it.
fn kill_at_the_gate(project: &Project, subcommand: &str) -> Arrival {
    let engine = project.start(&format!("stepclock {subcommand}"));
    let arrival = project.gate.arrival();
    engine.kill(Signal::KILL);
    assert_eq!(engine.finish().code, None);
    arrival
}

fn let_finish(project: &Project, arrival: &Arrival) {
    project.gate.open();
    arrival.keeper.await_end();
}

#[test]
fn a_command_found_running_is_awaited() {
    let project = Project::of_command(&json!({"command": LINE}));
    let arrival = kill_at_the_gate(&project, "up");
    let mut second = project.start_up();
    second.read_until("still running");
    assert!(arrival.command.is_running());
    project.gate.open();
    second.finish().exits(0);
    assert_eq!(project.runs(), "began ended");
    assert_eq!(project.output("stdout"), "result");
}

#[test]
fn a_command_found_finished_gives_its_result_and_its_log() {
    let project = Project::of_command(&json!({"command": LINE}));
    let_finish(&project, &kill_at_the_gate(&project, "up"));
    project.up().exits(0);
    assert_eq!(project.runs(), "began ended");
    assert_eq!(project.output("stdout"), "result");
    assert!(project.run("stepclock logs it").stdout.contains("result"));
}

#[test]
fn a_command_found_to_have_failed_is_retried() {
    let line = "echo ran >>runs; test -e tried || { touch tried; . ./pause; exit 3; }";
    let project = Project::of_command(&json!({"command": line}));
    let_finish(&project, &kill_at_the_gate(&project, "up"));
    project.up().exits(0);
    assert_eq!(project.runs(), "ran ran");
}

#[test]
fn a_command_that_fails_after_it_was_found_running_fails_that_run() {
    let project = Project::of_command(&json!({"command": "echo ran >>runs; . ./pause; exit 3"}));
    kill_at_the_gate(&project, "up");
    let mut second = project.start_up();
    second.read_until("still running");
    project.gate.open();
    second.finish().exits(1).says("exited with status 3");
    assert_eq!(project.runs(), "ran");
}

#[test]
fn a_command_that_was_edited_after_the_crash_runs_once_the_old_one_has_ended() {
    let project = Project::of_command(&json!({"command": LINE}));
    kill_at_the_gate(&project, "up");
    project.set_command(&json!({"command": "echo edited >>runs; echo new"}));
    let mut second = project.start_up();
    second.read_until("still running");
    project.gate.open();
    second.finish().exits(0);
    assert_eq!(project.runs(), "began ended edited");
    assert_eq!(project.output("stdout"), "new");
}

#[test]
fn a_command_found_never_begun_is_run_and_its_late_keeper_does_not_run_it_too() {
    let project = Project::new();
    let mut it = command(&json!({"command": "echo ran >>runs"}));
    it["depends_on"] = "first".into();
    let first = command(&json!({"command": ". ./pause"}));
    project.set(&json!({"resources": {"first": first, "it": it}}));

    // The engine starts its keepers from its own file, which becomes a slow one under it.
    let binaries = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let copy = binaries.path().join("stepclock");
    fs::hard_link(env!("CARGO_BIN_EXE_stepclock"), &copy).unwrap();
    let copy = format!("'{}'", copy.display());
    let engine = project.start(&format!("{copy} up"));
    project.gate.arrival();
    project.write(
        "slow",
        "#!/bin/sh\ncat >job; . ./pause; exec stepclock keeper <job 2>late\n",
    );
    let swap = format!("rm {copy} && cp slow {copy} && chmod +x {copy}");
    project.run(&swap).exits(0);
    project.gate.open();
    let late = project.gate.arrival().command;
    engine.kill(Signal::KILL);
    engine.finish();

    project.up().exits(0);
    project.gate.open();
    late.await_end();
    assert!(project.read("late").contains("cannot claim"));
    assert_eq!(project.runs(), "ran");
}

#[test]
fn with_its_keeper_killed_too_a_command_waits_to_be_resolved() {
    for (ruling, runs) in [("--done", "began"), ("--retry", "began began ended")] {
        let project = Project::of_command(&json!({"command": LINE, "on_delete": "touch undone"}));
        let arrival = kill_at_the_gate(&project, "up");
        arrival.keeper.end_with(Signal::KILL);
        arrival.command.end_with(Signal::KILL);
        for _ in 0..2 {
            project.up().exits(1).says("stepclock resolve it");
            assert_eq!(project.status("it"), "CREATE_UNKNOWN");
        }
        project.gate.open();
        project
            .run(&format!("stepclock resolve it {ruling}"))
            .exits(0);
        project.up().exits(0);
        assert_eq!(project.runs(), runs);
        assert_eq!(project.status("it"), "CREATE_COMPLETE");
        project.run("stepclock down && test -e undone").exits(0);
    }
}

#[test]
fn a_command_that_outlives_its_keeper_is_stopped_before_it_runs_again() {
    for is_repeatable in [true, false] {
        let project = Project::of_command(&json!({"command": LINE, "repeatable": is_repeatable}));
        let first = kill_at_the_gate(&project, "up");
        first.keeper.end_with(Signal::KILL);
        if !is_repeatable {
            let id = first.command.id;
            project
                .up()
                .exits(1)
                .says(&format!("process {id} is still running"));
            assert!(first.command.is_running());
            project.run("stepclock resolve it --retry").exits(0);
        }

        let again = project.start_up();
        project.gate.arrival();
        assert!(!first.command.is_running());
        project.gate.open();
        again.finish().exits(0);
        assert_eq!(project.runs(), "began began ended");
    }
}

#[test]
fn a_keeper_killed_under_a_live_engine_leaves_the_outcome_unknown() {
    let project = Project::of_command(&json!({"command": LINE}));
    let up = project.start_up();
    project.gate.arrival().keeper.end_with(Signal::KILL);
    up.finish().exits(1).says("left no record");
    assert_eq!(project.status("it"), "CREATE_UNKNOWN");
}

#[test]
fn down_after_a_crash_stops_the_command_and_then_undoes_it() {
    let line = "trap 'echo stopped >>runs; exit' TERM; . ./pause";
    let project = Project::of_command(&json!({"command": line, "on_delete": "echo undone >>runs"}));
    kill_at_the_gate(&project, "up");
    project.run("stepclock down").exits(0);
    assert_eq!(project.runs(), "stopped undone");
}

#[test]
fn an_on_delete_outlives_a_killed_down_and_runs_once() {
    let project = Project::of_command(&json!({"command": "true", "on_delete": LINE}));
    project.up().exits(0);
    let_finish(&project, &kill_at_the_gate(&project, "down"));
    project.run("stepclock down").exits(0);
    assert_eq!(project.runs(), "began ended");
}
