//! `env_file`, for services and commands.

use serde_json::json;

use crate::project::Project;

const ECHO: &str = "echo $A $B $C; exec sleep 600";

#[test]
fn files_are_read_at_each_start_and_up_restarts_a_service_whose_file_has_changed() {
    let files = json!([".env", {"path": ".env.local", "required": false}]);
    let project = Project::service(
        json!({"script": ECHO, "ready": "log: ", "env_file": files, "env": {"C": "env"}}),
    );
    project.write(
        ".env",
        "\u{feff}export A='one'\r\nB=base # first\r\nC=file\r\n",
    );
    project.run("stepclock up -d").exits(0);
    project.write(".env.local", "B=${A}+local");
    let plan = project.get("stepclock plan");
    assert!(
        plan.contains("its env_file has changed") && !plan.contains("+local"),
        "{plan}"
    );
    project
        .run("stepclock up && stepclock up")
        .exits(0)
        .says("1 updated")
        .says("1 unchanged");
    project.write(".env", "A=two");
    project
        .run("stepclock restart it && stepclock up")
        .exits(0)
        .says("1 unchanged");
    assert_eq!(
        project.get("stepclock logs it"),
        "one base env\none one+local env\ntwo two+local env"
    );
}

#[test]
fn a_missing_or_wrong_file_is_an_error_that_quotes_nothing_and_stops_nothing() {
    let project = Project::service(json!({"script": ECHO, "env_file": "conf/app.env"}));
    project.get("mkdir conf && touch conf/api.env");
    project
        .run("stepclock up -d")
        .exits(1)
        .says(r#"did you mean "conf/api.env"?"#);
    project
        .run("echo A=1 >conf/app.env && stepclock up -d")
        .exits(0);
    let running = project.process_of("it");
    project.write("conf/app.env", "A=1\nB=\"hunter2\n");
    for line in ["up", "exec it -- true", "restart it"] {
        let ran = project.run(&format!("stepclock {line}"));
        ran.exits(1)
            .says("line 2: its quote is never closed")
            .never_says("hunter2");
    }
    assert!(running.is_running());
    project.run("stepclock stop").exits(0);
    assert!(!running.is_running());
}

#[test]
fn only_the_long_values_of_a_secret_file_are_masked_wherever_they_are_shown() {
    let project = Project::new(
        "
resources:
  show:
    type: Local::Command
    properties:
      command: echo $TOKEN $DEBUG $PLAIN
      env_file: [{path: secret.env, secret: true}, plain.env]
  fail:
    type: Local::Command
    depends_on: show
    properties: {command: 'echo $TOKEN; exit 1', env_file: {path: secret.env, secret: true}}
outputs:
  said: {value: {get_attr: [show, stdout]}}
",
    );
    project.write("secret.env", "TOKEN=hunter2-one\nDEBUG=1\n");
    project.write("plain.env", "PLAIN=not-hidden\n");
    project
        .run("stepclock up")
        .exits(1)
        .says("status 1: ***")
        .never_says("hunter2");
    project.write("secret.env", "TOKEN=hunter2-two\nDEBUG=1\n");
    project.run("stepclock up").exits(1).never_says("hunter2");
    assert_eq!(project.get("stepclock logs show"), "*** 1 not-hidden");
    let shown = project
        .run("for c in status output plan history logs 'logs -t'; do stepclock $c --json; done");
    assert!(!shown.stdout.contains("hunter2"), "{}", shown.stdout);
    assert_eq!(
        project.get("stepclock output --reveal said"),
        "hunter2-one 1 not-hidden"
    );
}

#[test]
fn a_service_runs_on_while_its_env_file_cannot_be_read_and_its_log_says_why() {
    let script = "printf unfinished; exec sleep 600";
    let project = Project::service(
        json!({"script": script, "ready": "log:unfinished", "env_file": ".env", "watch": ".env"}),
    );
    project.run("echo A=1 >.env && stepclock up -d").exits(0);
    assert_eq!(project.get("stepclock logs -n 0"), "");
    let first = project.process_of("it");
    project.write(".env", "A='1");
    project.until("stepclock logs it | grep -q '^stepclock: it is not restarted: .*env'");
    assert!(first.is_running());
    assert!(
        project
            .get("stepclock logs it")
            .starts_with("unfinished\nstepclock: ")
    );
    project.write(".env", "A=2");
    project.until("stepclock logs it | grep -c ^unfinished | grep -q 2");
    assert!(!first.is_running());
}
