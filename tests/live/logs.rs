//! `logs` with several resources, `--tail`, `--since` and `--timestamps`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::project::Project;

/// `a` and `b` print in turn. Each waits until the other's line is in its log.
const TAKING_TURNS: &str = r#"
resources:
  a:
    type: Local::Command
    properties:
      script: |
        after() { stepclock wait -q "cmd:stepclock logs | grep -q $1"; }
        echo a1; after b1; date +%s.%N >middle; echo a2; after b2; printf a3
  b:
    type: Local::Command
    properties:
      script: |
        after() { stepclock wait -q "cmd:stepclock logs | grep -q $1"; }
        after a1; echo b1; after a2; echo b2
  c: {type: Local::Command, depends_on: [a, b], properties: {command: seq 100000}}
"#;

#[test]
fn several_logs_are_cut_by_lines_or_by_time_and_merged_by_time() {
    let project = Project::new(TAKING_TURNS);
    project.run("stepclock up").exits(0);
    let logs = |options: &str| project.get(&format!("stepclock logs {options}"));
    let timed = |options: &str| logs(&format!("--timestamps {options} | cut -c26- | xargs"));
    assert_eq!(logs("b a"), "a | a1\na | a2\na | a3\nb | b1\nb | b2");
    assert_eq!(logs("--tail 1"), "a | a3\nb | b2\nc | 100000");
    assert_eq!(logs("c -n 50000 | head -1"), "50001");
    assert_eq!(logs("a b --since $(cat middle)"), "a | a2\na | a3\nb | b2");
    assert_eq!(
        logs("b --since 1h --json"),
        r#"[{"resource":"b","text":"b1\nb2\n"}]"#
    );
    assert_eq!(logs("b c --tail 0 --json"), "[]");
    assert_eq!(timed("a b"), "a | a1 b | b1 a | a2 b | b2 a | a3");
    assert_eq!(timed("--tail 1"), "b | b2 a | a3 c | 100000");
    assert_eq!(logs("c -t | wc -l"), "100000");
    let lines = project.run("stepclock logs b -t --json").json();
    assert!(lines[0]["time"].as_str() < lines[1]["time"].as_str() && lines[1]["text"] == "b2");
    project
        .run("stepclock logs --since yesterday")
        .exits(2)
        .says("such as 5m");
    project
        .run("stepclock logs --tail all")
        .exits(2)
        .says("for all lines, leave --tail out");
}

#[test]
fn a_crash_and_a_restart_are_marked_only_where_times_are_shown() {
    let project = Project::service(json!({"script": "echo up; exec sleep 600", "ready": "log:up"}));
    project.run("stepclock up -d").exits(0);
    let mut follow = project.shell("exec stepclock logs it --follow --timestamps --tail 1");
    let mut follow = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut next = || lines.next().unwrap().unwrap()[25..].to_owned();
    assert_eq!([next(), next()], ["--- started ---", "up"]);
    project.process_of("it").end_with(Signal::KILL);
    assert_eq!(
        [next(), next(), next()],
        ["--- killed by SIGKILL ---", "--- started ---", "up"]
    );
    project.run("stepclock stop").exits(0);
    assert_eq!(next(), "--- stopped ---");
    follow.kill().unwrap();
    follow.wait().unwrap();
    assert_eq!(project.get("stepclock logs it"), "up\nup");
}

#[test]
fn a_log_with_no_times_still_reads() {
    let project =
        Project::new("resources: {old: {type: Local::Command, properties: {command: seq 3}}}");
    project
        .run("stepclock up && rm .stepclock/logs/default/old.log.times")
        .exits(0);
    assert_eq!(
        project.get("stepclock logs old --tail 2 --since 1h"),
        "2\n3"
    );
    assert_eq!(
        project.get("stepclock logs old --tail 1 --timestamps"),
        format!("{:24} 3", "-")
    );
}
