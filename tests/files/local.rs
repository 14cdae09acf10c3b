//! Files with local inputs, and what is owed for a write.

use rustix::process::Signal;
use serde_json::json;

use crate::project::Project;

#[test]
fn once_renders_again_only_what_differs_and_plan_shows_how() {
    let project = Project::without_consul();
    project.files(json!({"out": {"template": "a\n{{ file('in') }}", "on_change": "echo >>runs"}}));
    project.sandbox.write("in", "1\n");
    project.run("stepclock up --once").exits(0);
    project.run("stepclock up --once").exits(0);
    assert_eq!(
        [project.read("out"), project.read("runs")],
        ["a\n1\n", "\n"]
    );

    project.sandbox.write("in", "2\n");
    let plan = project.run("stepclock plan").stdout;
    let lines = Vec::from_iter(plan.lines().map(str::trim));
    assert!(lines.windows(2).any(|it| it == ["-1", "+2"]), "{plan}");
    assert_eq!(project.read("out"), "a\n1\n");
    project.run("stepclock up --once").exits(0);
    project.run("rm out && stepclock up --once").exits(0);
    assert_eq!(
        [project.read("out"), project.read("runs")],
        ["a\n2\n", "\n\n\n"]
    );
    project.run("stepclock down && test ! -e out").exits(0);
}

#[test]
fn a_new_path_replaces_the_file_and_a_new_name_keeps_it() {
    let project = Project::without_consul();
    let stack = |name: &str, path: &str| {
        let file = json!({"type": "Local::File", "properties": {"path": path, "content": "1"}});
        let stack = json!({"resources": {name: file}});
        project.sandbox.write("stack.yaml", stack.to_string());
        project.run("stepclock up").exits(0);
        [project.read("old"), project.read("new")]
    };
    assert_eq!(stack("file", "old"), ["1", ""]);
    assert_eq!(stack("file", "new"), ["", "1"]);
    assert_eq!(stack("renamed", "new"), ["", "1"]);
    assert_eq!(stack("again", "./new"), ["", "1"]);
    project.run("stepclock down && test ! -e new").exits(0);
}

#[test]
fn the_delete_of_a_replaced_file_says_that_it_is_the_old_one() {
    let project = Project::without_consul();
    let up = |resources| {
        let stack = json!({"resources": resources});
        project.sandbox.write("stack.yaml", stack.to_string());
        project.run("stepclock up").stderr
    };
    let at = |path| json!({"type": "Local::File", "properties": {"path": path, "content": "1"}});
    up(json!({"moved": at("old"), "removed": at("other")}));
    let told = up(json!({"moved": at("new")}));
    let is_marked = |start| {
        let line = told.lines().find(|line| line.trim().starts_with(start));
        line.map(|line| line.ends_with(": left over from a replacement"))
    };
    assert_eq!(is_marked("deleted  moved"), Some(true), "{told}");
    assert_eq!(is_marked("deleted  removed"), Some(false), "{told}");
}

#[test]
fn a_rename_that_takes_two_runs_keeps_the_file_until_down() {
    for was_there in [false, true] {
        let project = Project::without_consul();
        let up = |name: &str, command: &str| {
            let file = json!({"path": "out", "content": "1"});
            let then = json!({"command": command});
            let stack = json!({"resources": {
                name: {"type": "Local::File", "properties": file},
                "then": {"type": "Local::Command", "depends_on": name, "properties": then},
            }});
            project.sandbox.write("stack.yaml", stack.to_string());
            project.run("stepclock up")
        };
        if was_there {
            project.sandbox.write("out", "theirs");
        }
        up("old", "true").exits(0);
        up("new", "false").exits(1);
        up("new", "true").exits(0);
        assert_eq!(project.read("out"), "1");
        project.run("stepclock down").exits(0);
        assert_eq!(project.sandbox.path("out").exists(), was_there);
    }
}

#[test]
fn a_plan_shows_nothing_that_was_made_from_a_secret() {
    let project = Project::without_consul();
    let stack = "
parameters: {word: {type: string, hidden: true, default: sesame-seed}}
resources:
  out:
    type: Local::File
    properties: {path: out, template: '{{ word | upper }}', vars: {word: {get_param: word}}}";
    project.sandbox.write("stack.yaml", stack);
    let plan = project.run("stepclock plan && stepclock plan --json");
    plan.exits(0);
    assert!(!plan.stdout.to_lowercase().contains("sesame"), "{plan:?}");
}

#[test]
fn commands_that_are_owed_together_run_in_file_order_and_identical_ones_once() {
    let project = Project::without_consul();
    let file = |word: &str| {
        let on_change = format!("echo {word} $(cat z y x) >>runs");
        json!({"template": "{{ file('in') }}", "on_change": on_change})
    };
    project.files(json!({"z": file("first"), "y": file("second"), "x": file("first")}));
    project.sandbox.write("in", "1");
    project.run("stepclock up -d").exits(0);
    project.until_file("runs", "first 111\nsecond 111\n");
    project.run("printf 2 >new; mv new in").exits(0);
    project.until_file("runs", "first 111\nsecond 111\nfirst 222\nsecond 222\n");
}

#[test]
fn a_failed_command_ends_a_single_run_and_is_still_owed_in_the_next() {
    let project = Project::without_consul();
    project.files(json!({"out": {"content": "1", "on_change": "cat mended >>runs"}}));
    let failed = project.run("stepclock up --once");
    failed.exits(1).says("on_change exited with status 1");
    project.sandbox.write("mended", "ran");
    project.run("stepclock up && stepclock up").exits(0);
    assert_eq!(project.read("runs"), "ran");
}

#[test]
fn a_failing_command_is_retried_across_a_crash_and_holds_up_no_write() {
    let project = Project::without_consul();
    let on_change = "test ! -e broken && cp out loaded";
    project.files(json!({"out": {"template": "{{ file('in') }}", "on_change": on_change}}));
    project.sandbox.write("in", "1");
    let up = project.start("stepclock up");
    project.until_file("loaded", "1");
    project.run("touch broken; printf 2 >in").exits(0);
    project.until_status(|status| status.contains("on_change exited with status 1"));
    project.sandbox.write("in", "3");
    project.until_file("out", "3");
    up.kill(Signal::KILL);
    drop(up);

    project.run("rm broken; stepclock up -d").exits(0);
    project.until_file("loaded", "3");
}

#[test]
fn a_change_during_a_command_gets_a_run_of_its_own() {
    let project = Project::without_consul();
    let on_change = "cp out loading; test ! -e gate || cat gate; mv loading loaded";
    project.files(json!({"out": {"template": "{{ file('in') }}", "on_change": on_change}}));
    project.run("printf 1 >in; stepclock up -d").exits(0);
    project.until_file("loaded", "1");
    project.run("mkfifo gate").exits(0);
    // Opening the pipe waits for the command, which then waits for it to be closed.
    let edit = "printf 2 >in; exec 3>gate; rm gate; printf 3 >in";
    let written = r#"until [ "$(cat out)" = 3 ]; do sleep 0.02; done"#;
    let line = format!("timeout 30 sh -c '{edit}; {written}'");
    project.run(&line).exits(0);
    project.until_file("loaded", "3");
}

#[test]
fn the_page_names_every_property() {
    let page = include_str!("../../docs/rendered-files.md");
    let types = stepclock_resources::types::file(Default::default());
    for property in types.schema("Local::File").unwrap().properties() {
        let name = property.name();
        assert!(page.contains(&format!("| `{name}`")), "{name}");
    }
}
