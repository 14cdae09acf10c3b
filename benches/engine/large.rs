//! Stacks of ten times the usual size, under the limits of an ordinary machine.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use stepclock_benches::Gauge;

use crate::project::Project;

/// The usual soft limit on open files, and 4 GB of address space.
const LIMITS: &str = r#"ulimit -Sn 1024 && ulimit -v 4000000 && exec "$0" "$@""#;

/// Measures a stack of the given size with the given program.
pub type Case<'a> = &'a dyn Fn(&Path, usize) -> Cost;

pub struct Cost {
    pub nanos: f64,
    pub peak_mib: f64,
}

fn group(count: usize, member: Value) -> Value {
    json!({"type": "OS::Heat::ResourceGroup", "properties": {"count": count, "resource_def": member}})
}

fn commands(count: usize, line: &str) -> Value {
    let member = json!({"type": "Local::Command", "properties": {"command": line}});
    json!({"resources": {"all": group(count, member)}})
}

fn measure(stepclock: &Path, project: &Project<'_>, args: &[&str]) -> Cost {
    let mut limited = Command::new("sh");
    limited.args(["-c", LIMITS]).arg(stepclock).args(args);
    let gauge = Gauge::default();
    let mut command = gauge.wrap(&limited);
    command.current_dir(&project.folder).stdout(Stdio::null());
    let started = Instant::now();
    assert!(command.status().unwrap().success());
    Cost {
        nanos: started.elapsed().as_nanos() as f64,
        peak_mib: gauge.peak_mib(),
    }
}

/// Each command ends only once all have begun: the last to begin opens a named pipe for the rest.
pub fn commands_at_once(stepclock: &Path, count: usize) -> Cost {
    let line = format!(
        "exec 3<>gate; printf . >>begun; [ $(wc -c <begun) -lt {count} ] || yes '' | head -{count} >&3; read _ <&3"
    );
    let project = Project::new(stepclock, &commands(count, &line));
    let made = Command::new("mkfifo")
        .arg("gate")
        .current_dir(&project.folder)
        .status();
    assert!(made.unwrap().success());
    measure(stepclock, &project, &["up", "-q", "-t", "5m"])
}

/// Each member of one group gets the values of all the members of another.
pub fn members_with_a_list(stepclock: &Path, count: usize) -> Cost {
    let source = json!({"type": "OS::Heat::Value", "properties": {"value": "v%index%"}});
    let member = json!({"type": "member.yaml", "properties": {"i": "%index%", "all": {"get_attr": ["a", "value"]}}});
    let project = Project::new(
        stepclock,
        &json!({"resources": {"a": group(count, source), "b": group(count, member)}}),
    );
    let template = "parameters: {i: {type: number}, all: {type: comma_delimited_list}}
resources: {v: {type: OS::Heat::Value, properties: {value: {get_param: [all, {get_param: i}]}}}}";
    std::fs::write(project.folder.path().join("member.yaml"), template).unwrap();
    measure(stepclock, &project, &["up", "-q"])
}

/// Measures `logs`, after each of so many commands has logged `bytes`.
pub fn logs(stepclock: &Path, count: usize, bytes: usize) -> Cost {
    let line =
        format!("yes an ordinary line of a log, of some fifty characters | head -c {bytes} >&2");
    let project = Project::new(stepclock, &commands(count, &line));
    project.time_up();
    measure(stepclock, &project, &["logs"])
}
