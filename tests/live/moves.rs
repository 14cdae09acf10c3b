//! Services that are moved or replaced while they run.

use crate::project::Project;

fn stack(name: &str, keys: &str) -> String {
    format!(
        "resources:
  {name}: {{type: Local::Service, {keys} properties: {{command: 'echo started; exec sleep 600'}}}}
outputs: {{pid: {{value: {{get_attr: [{name}, pid]}}}}}}"
    )
}

#[test]
fn a_moved_service_keeps_its_process_its_log_and_its_supervision() {
    let project = Project::new(&stack("old", ""));
    project.run("stepclock up -d").exits(0);
    let process = project.process("pid");
    project.write("stack.yaml", stack("new", "moved_from: old,"));
    project
        .run("stepclock up -d")
        .exits(0)
        .says("moved  new: it was old");
    assert_eq!(project.process("pid").id, process.id);
    assert_eq!(project.get("stepclock logs new"), "started");

    process.end_with(rustix::process::Signal::KILL);
    project.until("[ $(stepclock logs new | grep -c ^started) = 2 ]");
    project.run("stepclock down").exits(0);
    project.assert_nothing_runs();
}

#[test]
fn a_replaced_service_gets_a_new_process() {
    let project = Project::new(&stack("it", ""));
    project.run("stepclock up -d").exits(0);
    let first = project.process("pid");
    project.run("stepclock up -d --replace it").exits(0);
    assert!(!first.is_running() && project.process("pid").is_running());
}
