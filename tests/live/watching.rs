//! `watch`, on real files.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::project::Project;

const RUN_SOURCE: &str = "sh src/app.sh || exit 1; echo up; exec sleep 600";

fn watching(mut properties: Value) -> Project {
    let defaults =
        json!({"script": RUN_SOURCE, "ready": "log:up", "watch": "src", "max_restarts": 0});
    for (name, value) in defaults.as_object().unwrap() {
        properties
            .as_object_mut()
            .unwrap()
            .entry(name)
            .or_insert(value.clone());
    }
    let project = Project::service(properties);
    project.get("mkdir src && echo echo v1 >src/app.sh");
    project
}

#[track_caller]
fn until_logged(project: &Project, text: &str) {
    project.until(&format!("stepclock logs it | grep -qx '{text}'"));
}

#[test]
fn a_change_restarts_the_service_and_the_log_names_the_file() {
    let project = watching(json!({"watch": "src/**/*.sh"}));
    project.run("stepclock up -d").exits(0);
    project.get("echo echo v2 >src/app.sh");
    until_logged(&project, "v2");
    // A folder that is made later is watched too.
    project
        .get("mkdir -p src/a/b && echo echo v3 >src/a/b/x.sh && echo . src/a/b/x.sh >src/app.sh");
    until_logged(&project, "v3");
    project.get("echo echo v4 >src/a/b/x.sh");
    until_logged(&project, "v4");
    project.get("mv src old && cp -R old src && echo echo v5 >src/app.sh");
    until_logged(&project, "v5");
    project.until_state("it", "running");
    assert_eq!(project.ps("it")["restarts"], 0);
}

#[test]
fn with_a_reload_signal_a_change_is_a_reload() {
    let script = "trap 'sh src/app.sh' HUP; echo up; while :; do sleep 600 & wait $!; done";
    let project = watching(json!({"script": script, "reload_signal": "HUP"}));
    project.run("stepclock up -d").exits(0);
    let process = project.process_of("it");
    for version in ["v2", "v3"] {
        project.write("src/app.sh", format!("echo {version}"));
        until_logged(&project, version);
    }
    assert!(process.is_running());
}

#[test]
fn a_change_revives_a_service_that_never_started_gave_up_or_ended() {
    let project = watching(
        json!({"script": "sh src/app.sh || exit 1; echo up; test -e ends || exec sleep 600; sleep 0.3"}),
    );
    project.write("src/app.sh", "exit 1");
    project.run("stepclock up -d --keep-going").exits(1);
    project.write("src/app.sh", "echo v2");
    project.until_state("it", "running");

    project.write("src/app.sh", "exit 2");
    project.until_state("it", "failed");
    project.write("src/app.sh", "echo v3; touch ends");
    until_logged(&project, "v3");
    project.until_state("it", "stopped");
    project.write("src/app.sh", "echo v4; rm ends");
    project.until_state("it", "running");
}

#[test]
fn a_service_that_the_last_up_did_not_target_is_revived_too() {
    let project = watching(json!({}));
    project.write(
        "stack.yaml",
        project
            .read("stack.yaml")
            .replace("{it:", "{other: {type: OS::Heat::None}, it:"),
    );
    project
        .run("stepclock up -d && stepclock up other")
        .exits(0);
    project.write("src/app.sh", "exit 2");
    project.until_state("it", "failed");
    project.write("src/app.sh", "echo v2");
    project.until_state("it", "running");
}

#[test]
fn a_change_while_it_starts_or_while_nobody_supervises_is_not_lost() {
    let project = watching(json!({}));
    project.write("src/app.sh", "echo echo v2 >new && mv new src/app.sh");
    project.run("stepclock up -d").exits(0);
    until_logged(&project, "v2");
    project.until_state("it", "running");
    project.supervisor().end_with(Signal::KILL);
    project.write("src/app.sh", "echo v3");
    project.run("stepclock up -d").exits(0);
    until_logged(&project, "v3");
}

#[test]
fn a_missing_path_or_a_bad_glob_is_an_error_with_a_suggestion() {
    for (watch, code, advice) in [
        (
            "scr/**/*.sh",
            1,
            r#""scr" does not exist; did you mean "src"?"#,
        ),
        ("src/ap.sh", 1, r#"did you mean "src/app.sh"?"#),
        ("src/**.sh", 2, "as in src/**/*.py"),
        ("src/[a", 2, "is no glob: unclosed character class"),
        ("!src", 2, "add one to watch"),
    ] {
        watching(json!({"watch": watch}))
            .run("stepclock up -d")
            .exits(code)
            .says(advice);
    }
}
