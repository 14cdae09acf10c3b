//! Signals to a stack, each of which is on the disk before it is acknowledged.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use stepclock_benches::send_signals;

use crate::project::Project;

/// Nanoseconds for each signal. It also checks that all were counted.
pub fn time(stepclock: &Path, count: usize, connections: usize) -> f64 {
    let handle = json!({"get_resource": "handle"});
    let template = json!({
        "resources": {
            "handle": {"type": "OS::Heat::WaitConditionHandle"},
            "announce": {"type": "Local::Command", "properties": {
                "command": "echo $STEPCLOCK_URL >url", "signal": {"handle": handle},
            }},
            "ready": {"type": "OS::Heat::WaitCondition", "properties": {
                "handle": handle, "count": count, "timeout": 600,
            }},
        },
        "outputs": {"signals": {"value": {"get_attr": ["ready", "signals"]}}},
    });
    let project = Project::new(stepclock, &template);
    let pipe = project.folder.path().join("url");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );

    let mut up = project.up().spawn().unwrap();
    let url = std::fs::read_to_string(pipe).unwrap();
    let elapsed = send_signals(url.trim().trim_start_matches("http://"), count, connections);
    assert!(up.wait().unwrap().success());
    let signals = project.read(&["output", "signals"]);
    assert_eq!(signals.as_object().unwrap().len(), count);
    elapsed.as_nanos() as f64 / count as f64
}
