//! `Local::Service`, with shell scripts for services.

use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::json;
use stepclock_test_support::gate::Process;

use crate::project::Project;

/// Runs for ever, and acts on a trapped signal at once.
const IDLE: &str = "touch up; while :; do sleep 600 & wait $!; done";

#[test]
fn a_service_that_exits_before_it_is_ready_fails_at_once_with_its_last_output() {
    let project = Project::service(json!({
        "command": "echo no such table >&2; exit 3", "ready": "file:never", "ready_timeout": 0,
    }));
    let failure = "ended before it was ready: exited with status 3: no such table";
    project.run("stepclock up").exits(1).says(failure);
}

#[test]
fn a_program_that_cannot_start_is_named_even_with_nothing_to_wait_for() {
    let project = Project::service(json!({"command": ["./no-such-server"]}));
    project
        .run("stepclock up")
        .exits(1)
        .says("cannot run \"./no-such-server\"");
}

#[test]
fn a_target_that_passes_before_the_start_is_an_error() {
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let ready = stranger.local_addr().unwrap().to_string();
    let project = Project::service(json!({"command": "touch started", "ready": ready}));
    project
        .run("stepclock up")
        .exits(1)
        .says("something else is answering");
    assert!(!project.path("started").exists());
}

#[test]
fn a_file_from_before_the_start_is_not_readiness_and_an_unready_service_is_stopped() {
    let project =
        Project::service(json!({"command": "sleep 600", "ready": "file:up", "ready_timeout": 1}));
    project
        .run("touch up; stepclock up")
        .exits(1)
        .says("not ready after 1s: file:up");
    project.assert_nothing_runs();

    let project = Project::service(json!({"script": IDLE, "ready": "file:up"}));
    project.run("touch up; stepclock up --once").exits(0);
}

#[test]
fn ready_commands_have_the_services_surroundings() {
    let project = Project::service(json!({
        "command": "echo $WORD >said; sleep 600", "env": {"WORD": "yes"}, "cwd": "sub",
        "ready": "cmd:grep \"${WORD:?}\" said",
    }));
    project.run("mkdir sub; stepclock up --once").exits(0);
    project.assert_nothing_runs();
}

#[test]
fn a_signal_is_readiness_and_a_failure_signal_fails_the_start() {
    let stack = |options: &str| {
        Project::new(&format!(
            "resources:
  handle: {{type: OS::Heat::WaitConditionHandle}}
  it:
    type: Local::Service
    properties:
      command: touch set-up; stepclock signal {options}; sleep 600
      signal: {{handle: {{get_resource: handle}}}}"
        ))
    };
    stack("").run("stepclock up -- test -e set-up").exits(0);
    let failing = stack("--fail --reason 'no disk'");
    failing
        .run("stepclock up")
        .exits(1)
        .says("it signalled a failure: no disk");
}

#[test]
fn signals_reach_the_program_of_a_shell_line_and_not_its_children() {
    let project = Project::new(
        "resources:
  conf: {type: Local::File, properties: {path: conf, template: '{{ file(\"source\") }}'}}
  it:
    type: Local::Service
    properties:
      command: WHO=parent sh server.sh >heard
      ready: file:up
      reload_on: [{get_resource: conf}]
      reload_signal: USR1
      stop_signal: USR2",
    );
    let traps = "trap 'echo $WHO reload' USR1; trap 'echo $WHO stop; exit' USR2";
    let child = "[ $WHO = child ] || { WHO=child sh server.sh & while :; do wait; done; }";
    project.write("server.sh", format!("{traps}\n{child}\n{IDLE}"));
    project
        .run("echo 1 >source; stepclock up -d && echo 2 >new && mv new source")
        .exits(0);
    project.until("grep reload heard");
    project.supervisor().end_with(Signal::TERM);
    assert_eq!(project.read("heard"), "parent reload\nparent stop\n");
    project.assert_nothing_runs();
}

#[test]
fn with_no_reload_signal_a_change_restarts_the_service() {
    let project = Project::new(
        "resources:
  conf: {type: Local::File, properties: {path: conf, template: '{{ file(\"source\") }}'}}
  it:
    type: Local::Service
    properties:
      command: cat conf >>seen; touch up; sleep 600
      ready: file:up
      reload_on: {get_resource: conf}",
    );
    project
        .run("echo 1 >source; stepclock up -d && echo 2 >new && mv new source")
        .exits(0);
    project.until("grep 2 seen");
    assert_eq!(project.read("seen"), "1\n2\n");
}

#[test]
fn what_ignores_the_stop_signal_is_killed_with_the_daemons_that_it_left() {
    let script = format!("trap '' TERM; (env -i setsid sleep 600 &); {IDLE}");
    let project =
        Project::service(json!({"script": script, "ready": "file:up", "stop_timeout": "100ms"}));
    project.run("stepclock up --once").exits(0);
    project.assert_nothing_runs();
}

#[test]
fn a_crash_takes_the_tree_with_it_and_restarts_are_used_up() {
    let script = "sleep 600 & echo $! >child; echo began; touch up; wait";
    let project =
        Project::service(json!({"script": script, "ready": "file:up", "max_restarts": 1}));
    project.run("stepclock up -d").exits(0);
    let (first, child) = (project.process("pid"), Process::new(&project.read("child")));
    first.end_with(Signal::KILL);
    project.until(&format!("[ $(stepclock output pid) != {} ]", first.id));
    assert!(!child.is_running());

    project.process("pid").end_with(Signal::KILL);
    project.until("stepclock status | grep 'gave up after restart 1: killed by SIGKILL'");
    project.run("stepclock resolve it --retry").exits(0);
    project.until("stepclock status | grep '^default is UPDATE_COMPLETE'");
    assert_eq!(project.get("stepclock logs it"), "began\nbegan\nbegan");
}

#[test]
fn a_service_whose_keeper_is_killed_is_replaced_and_not_doubled() {
    let script = format!("echo $PPID >keeper; {IDLE}");
    let project = Project::service(json!({"script": script, "ready": "file:up"}));
    project.run("stepclock up -d").exits(0);
    let first = project.process("pid");
    Process::new(&project.read("keeper")).end_with(Signal::KILL);
    project.until(&format!("[ $(stepclock output pid) != {} ]", first.id));
    assert!(!first.is_running());
}

#[test]
fn a_wrong_signal_or_target_is_refused_before_anything_runs() {
    let project = Project::service(json!({"command": "x", "stop_signal": "STAHP", "ready": "db"}));
    let refused = project.run("stepclock validate");
    refused
        .exits(2)
        .says("\"STAHP\" is not the name of a signal")
        .says("invalid target \"db\"");
}

#[test]
fn a_service_is_restarted_and_taken_down_while_its_reload_waits_for_a_long_splay() {
    let project = Project::new(
        "
resources:
  conf: {type: Local::File, properties: {path: conf, template: \"{{ file('input') }}\"}}
  it:
    type: Local::Service
    properties: {command: 'echo >>starts; exec sleep 600', splay: 10000h, reload_on: [{get_resource: conf}]}
outputs: {pid: {value: {get_attr: [it, pid]}}}",
    );
    project.write("input", "1");
    project.get("stepclock up -d");
    project.write("input", "2");
    project.until("grep -q 2 conf");
    project.process("pid").end_with(Signal::KILL);
    project.until("test $(wc -l <starts) = 2");
    project.get("stepclock down -t 60");
}
