//! A keeper that is reused keeps its commands apart.

use rustix::process::Signal;
use stepclock_test_support::gate::{Gate, PAUSE};

use crate::project::Project;

const NOTE_KEEPER: &str = "echo $PPID >>keepers";

/// A command that notes its keeper first. `more` are other properties.
fn command(line: &str, more: &str) -> String {
    format!("type: Local::Command, properties: {{command: '{NOTE_KEEPER}; {line}', {more}}}")
}

/// Resources named `c0`, `c1` and so on, that come one after another.
fn chain(resources: &[String]) -> Project {
    let mut text = String::new();
    for (number, resource) in resources.iter().enumerate() {
        let needs = number.checked_sub(1).map(|it| format!("c{it}"));
        let needs = needs.unwrap_or_default();
        text += &format!("c{number}: {{{resource}, depends_on: [{needs}]}},");
    }
    Project::new(&text)
}

/// Repeats a test until its last two commands have shared a keeper. On a busy machine, a keeper may
/// not yet be idle when the next command comes.
fn until_reused(test: impl Fn() -> Project) {
    let is_reused = (0..50).any(|_| test().get("tail -2 keepers | uniq | wc -l") == "1");
    assert!(is_reused, "no keeper was reused");
}

#[test]
fn short_commands_share_a_keeper_and_nothing_else() {
    until_reused(|| {
        let project = chain(&[
            command("echo first", "env: {ONLY_FIRST: x}"),
            command("echo second$ONLY_FIRST", ""),
        ]);
        project.run("stepclock up -q").exits(0);
        assert_eq!(project.get("stepclock logs c0"), "first");
        assert_eq!(project.get("stepclock logs c1"), "second");
        project
    });
}

#[test]
fn a_timeout_stops_its_own_daemon_and_not_that_of_an_earlier_command() {
    // With no environment and a session of its own, only its keeper knows whose it is.
    let daemon = "(setsid env -i sleep 600 >/dev/null 2>&1 & echo $! >$1)";
    until_reused(|| {
        let project = chain(&[
            command("sh daemon earlier", ""),
            command("true", ""),
            command("sh daemon own; sleep 600", "timeout: 2s"),
        ]);
        project.write("daemon", daemon);
        project.run("stepclock up -q").exits(1).says("timed out");
        let is_running = |file| project.run(&format!("kill $(cat {file})")).code == Some(0);
        assert_eq!([is_running("earlier"), is_running("own")], [true, false]);
        project
    });
}

#[test]
fn a_command_outlives_a_crash_of_up_under_a_reused_keeper() {
    until_reused(|| {
        let project = chain(&[
            command("true", ""),
            command("echo ran >>runs; . ./pause", ""),
        ]);
        project.write("pause", PAUSE);
        let gate = Gate::new(&project);
        let up = project.start("stepclock up");
        gate.arrival();
        up.kill(Signal::KILL);
        up.finish();
        gate.open();
        project.run("stepclock up -q").exits(0);
        assert_eq!(project.read("runs"), "ran\n");
        project
    });
}

#[test]
fn a_job_larger_than_a_socket_holds_reaches_a_new_keeper_and_a_reused_one() {
    let large = command("wc -c >>runs", &format!("stdin: {}", "x".repeat(300_000)));
    until_reused(|| {
        let project = chain(&[large.clone(), large.clone()]);
        project.run("stepclock up -q").exits(0);
        assert_eq!(project.read("runs"), "300000\n300000\n");
        project
    });
}

fn probe(line: &str) -> String {
    format!("type: Local::Probe, properties: {{target: 'cmd:{line}'}}")
}

#[test]
fn a_keeper_that_has_exited_while_idle_is_passed_over() {
    let project = chain(&[
        command("true", ""),
        probe("! kill -0 $(cat keepers)"),
        command("echo ran >>runs", ""),
    ]);
    project.run("stepclock up -q").exits(0);
    assert_eq!(project.read("runs"), "ran\n");
}

#[test]
fn a_keeper_that_was_suspended_while_idle_does_not_hold_up_the_next_command() {
    until_reused(|| {
        let project = chain(&[
            command("true", ""),
            probe("kill -STOP $(cat keepers); true"),
            command("kill -CONT $(head -1 keepers); echo ran >>runs", ""),
        ]);
        project.run("stepclock up -q").exits(0);
        assert_eq!(project.read("runs"), "ran\n");
        project
    });
}

#[test]
fn keepers_that_stay_busy_do_not_prevent_reuse() {
    // The keeper of a background process stays to write its log.
    let mut commands = vec![command("sleep 600 & echo $! >>sleepers", ""); 17];
    commands.extend([command("true", ""), command("true", "")]);
    until_reused(|| {
        let project = chain(&commands);
        project.run("stepclock up -q").exits(0);
        project.run("kill $(cat sleepers)").exits(0);
        project
    });
}
