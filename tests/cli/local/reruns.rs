//! When a `Local::Command` runs again, and when it does not.

use serde_json::json;

use super::{Project, command};

#[test]
fn only_a_change_to_the_work_runs_it_again_and_never_its_on_delete() {
    let mut properties = json!({"command": "echo ran >>runs", "on_delete": "echo old >>runs"});
    let project = Project::of_command(&properties);
    project.run("stepclock up && stepclock up").exits(0);
    let mut runs = 1;
    for (name, value, is_work) in [
        ("on_delete", json!("echo undone >>runs"), false),
        ("timeout", json!("1h"), false),
        ("retry", json!(2), false),
        ("repeatable", json!(true), false),
        ("env", json!({"A": 1}), true),
        ("stdin", json!("text"), true),
        ("cwd", json!("."), true),
        ("command", json!("echo ran >> runs"), true),
    ] {
        properties[name] = value;
        project.set_command(&properties);
        project.up().exits(0);
        runs += usize::from(is_work);
        assert_eq!(project.runs(), vec!["ran"; runs].join(" "), "{name}");
    }
    project.run("stepclock down").exits(0);
    assert!(project.runs().ends_with("ran undone"));
}

#[test]
fn going_back_to_the_old_command_after_a_failed_update_runs_it_again() {
    let good = json!({"command": "echo good >>runs"});
    let project = Project::of_command(&good);
    project.up().exits(0);
    project.set_command(&json!({"command": "echo bad >>runs; false"}));
    project.up().exits(1);
    project.set_command(&good);
    project.up().exits(0);
    assert_eq!(project.runs(), "good bad good");
}

#[test]
fn an_input_reruns_it_when_its_contents_change_and_depends_on_reruns_nothing() {
    let project = Project::new();
    let mut after = command(&json!({"command": "echo after >>runs"}));
    after["depends_on"] = "it".into();
    let it = command(&json!({"command": "cat src/a >>runs", "inputs": ["src"]}));
    project.set(&json!({"resources": {"it": it, "after": after}}));
    project.run("mkdir src").exits(0);
    for content in ["1\n", "1\n", "2\n"] {
        project.write("src/a", content);
        project.run("stepclock plan && stepclock up").exits(0);
    }
    assert_eq!(project.runs(), "1 after 2");
}

#[test]
fn an_input_may_be_made_by_a_dependency() {
    let project = Project::new();
    let mut it = command(&json!({"command": "cat made >>runs", "inputs": "made"}));
    it["depends_on"] = "maker".into();
    for word in ["one", "one", "two"] {
        let maker = command(&json!({"command": format!("echo {word} >made")}));
        project.set(&json!({"resources": {"maker": maker, "it": it}}));
        project.run("stepclock plan && stepclock up").exits(0);
    }
    assert_eq!(project.runs(), "one two");
}

#[test]
fn creates_skips_the_command_and_only_one_that_began_is_undone() {
    let make = |line: &str| json!({"command": line, "creates": "made", "on_delete": "rm made"});
    let project = Project::of_command(&make("echo ran >>runs; touch made"));
    project.write("made", "");
    project.run("stepclock up && stepclock down").exits(0);
    assert_eq!(project.runs(), "");

    project.run("rm made && stepclock up").exits(0);
    project.set_command(&make("echo again >>runs"));
    project.run("stepclock up && stepclock down").exits(0);
    assert_eq!(project.runs(), "ran");
    assert!(!project.path("made").exists());
}

#[test]
fn a_command_that_failed_after_making_its_path_is_still_undone() {
    let project = Project::of_command(&json!({
        "command": "touch made; false", "creates": "made", "on_delete": "rm made",
    }));
    project.up().exits(1);
    project.run("stepclock up && stepclock down").exits(0);
    assert!(!project.path("made").exists());
}

#[test]
fn a_rerun_withdraws_its_signal_so_the_condition_waits_and_its_dependents_follow() {
    let project = Project::new();
    let handle = json!({"get_resource": "handle"});
    let set = |data: &str| {
        let line = format!("stepclock signal --data {data} &");
        let heard = json!({"DATA": {"get_attr": ["ready", "signals", "web"]}});
        project.set(&json!({"resources": {
            "handle": {"type": "OS::Heat::WaitConditionHandle"},
            "it": command(&json!({
                "command": line,
                "signal": {"handle": handle, "id": "web"},
            })),
            "ready": {
                "type": "OS::Heat::WaitCondition",
                "properties": {"handle": handle, "timeout": 120},
            },
            "after": command(&json!({"command": "echo $DATA >>runs", "env": heard})),
        }}));
    };
    for data in ["old", "new"] {
        set(data);
        project.up().exits(0);
    }
    project.up().exits(0);
    assert_eq!(project.runs(), "old new");
}

#[test]
fn a_plan_says_that_a_command_may_run_again_if_an_earlier_one_may_write_its_inputs() {
    let project = Project::new();
    let stack = "
parameters: {version: {type: string}}
resources:
  build: {type: Local::Command, properties: {command: echo $V >built, env: {V: {get_param: version}}}}
  check: {type: Local::Command, depends_on: build, properties: {command: echo ran >>runs, inputs: built}}
  apart: {type: Local::Command, properties: {command: 'true', inputs: pause}}";
    project.write("stack.yaml", stack);
    project.run("stepclock up -p version=1").exits(0);
    assert_eq!(project.run("stepclock plan").stdout, "3 unchanged\n");
    let plan = project.run("stepclock plan -p version=2").stdout;
    let end =
        "keep      check, unless an earlier step changes an input\n1 to update, 2 unchanged\n";
    assert!(plan.ends_with(end), "{plan}");
    project.run("stepclock up -p version=2").exits(0);
    assert_eq!(project.runs(), "ran ran");
}
