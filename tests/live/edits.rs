//! Edited stacks, handed to a supervisor.

use std::net::TcpListener;

use crate::project::Project;

const SERVICE: &str = "resources:
  it: {type: Local::Service, properties: {command: sleep 600}}";

const HANDLE: &str = "
  handle: {type: OS::Heat::WaitConditionHandle}
outputs: {url: {value: {get_attr: [handle, endpoint]}}}";

const SIGNAL: &str = "STEPCLOCK_URL=$(stepclock output --reveal url) stepclock signal -t 60";

fn supervised(stack: &str) -> Project {
    let project = Project::new(stack);
    project.run("stepclock up -d").exits(0);
    project
}

#[test]
fn a_renamed_service_gets_the_same_port() {
    let stack = "resources:
  port: {type: Local::Port}
  first:
    type: Local::Service
    properties:
      command: stepclock wait -t 600 --signals 1 --listen $PORT
      env: {PORT: &port {get_attr: [port, port]}}
      ready: {list_join: [':', [127.0.0.1, *port]]}";
    let project = supervised(stack);
    project.write("stack.yaml", stack.replace("first", "second"));
    project
        .run("stepclock up")
        .exits(0)
        .says("1 created, 1 deleted");
    assert_eq!(project.status("second"), "CREATE_COMPLETE");
}

#[test]
fn a_listener_that_cannot_be_bound_fails_the_request_and_not_the_supervisor() {
    let (project, stranger) = (
        supervised(SERVICE),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let (supervisor, taken) = (project.supervisor(), stranger.local_addr().unwrap());
    project.write("stack.yaml", format!("{SERVICE}{HANDLE}"));
    let refused = project.run(&format!("stepclock up --listen {taken}"));
    refused.exits(1).says("choose another with --listen");
    project.run("stepclock up --listen 127.0.0.1:0").exits(0);
    project.run(SIGNAL).exits(0);
    assert!(supervisor.is_running());
}

#[test]
fn a_handle_that_a_failure_held_back_takes_signals_after_the_next_up() {
    let project = supervised(SERVICE);
    let bad = "
  zany: {type: Local::Service, properties: {command: sleep 600, reload_on: nothing}}
outputs:";
    let mended = format!("{SERVICE}{HANDLE}");
    project.write("stack.yaml", mended.replace("\noutputs:", bad));
    project.run("stepclock up").exits(1);
    project.write("stack.yaml", mended);
    project.run("stepclock up").exits(0);
    project.run(SIGNAL).exits(0);
}
