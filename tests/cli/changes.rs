//! Saved plans, the history and rollbacks on the command line, with real commands.

use stepclock_test_support::sandbox::Sandbox;

const STACK: &str = "
parameters:
  word: {type: string, default: one}
  password: {type: string, hidden: true, default: from-the-file}
resources:
  job:
    type: Local::Command
    properties:
      command: sh job.sh
      inputs: [job.sh]
      env: {WORD: {get_param: word}, PASSWORD: {get_param: password}}
      on_delete: echo undone >>runs
";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", STACK);
    sandbox.write("job.sh", "echo $WORD >>runs; test $WORD != bad");
    sandbox.run("stepclock up").exits(0);
    sandbox
}

#[test]
fn a_plan_that_cannot_be_used_is_a_clear_error_and_changes_nothing() {
    let sandbox = project();
    sandbox
        .run("stepclock plan -p word=two --out plan.json")
        .exits(0);
    let plan = sandbox.read("plan.json");
    let before = sandbox.get("stepclock status --json; stepclock history --json");
    for (text, code, expected) in [
        (plan[..plan.len() / 2].to_owned(), 2, "it is cut short"),
        (
            plan.replace("\"version\": 1", "\"version\": 2"),
            2,
            "upgrade stepclock",
        ),
        (
            STACK.to_owned(),
            2,
            "it is not a file that `plan --out` wrote",
        ),
        (
            sandbox.get("stepclock plan --json"),
            2,
            "it is not a file that `plan --out` wrote",
        ),
        (
            plan.replace("\"default\"", "\"other\""),
            1,
            "the plan is for the stack \"other\"",
        ),
    ] {
        sandbox.write("given.json", text);
        sandbox
            .run("stepclock up -p word=two --plan given.json")
            .exits(code)
            .says(expected)
            .never_says("from-the-file");
    }
    sandbox
        .run("stepclock up --plan missing.json")
        .exits(2)
        .says("missing.json");
    sandbox
        .run("stepclock history 7")
        .exits(1)
        .says("no request 7");
    sandbox
        .run("stepclock rollback 7")
        .exits(1)
        .says("no request 7");
    assert_eq!(
        sandbox.get("stepclock status --json; stepclock history --json"),
        before
    );

    sandbox.write(
        "given.json",
        format!("\u{feff}{}", plan.replace('\n', "\r\n")),
    );
    sandbox
        .run("stepclock up -p word=two --plan given.json")
        .exits(0);
    assert_eq!(sandbox.read("runs"), "one\ntwo\n");
}

#[test]
fn a_plan_of_one_state_is_refused_by_another() {
    let [ours, theirs] = [project(), project()];
    theirs
        .run("stepclock plan -p word=two --out plan.json")
        .exits(0);
    ours.write("plan.json", theirs.read("plan.json"));
    ours.run("stepclock up -p word=two --plan plan.json")
        .exits(1)
        .says("for another state");
}

#[test]
fn a_script_that_is_edited_after_the_plan_or_before_a_rollback_does_not_run() {
    let sandbox = project();
    sandbox
        .run("stepclock plan -p word=two --out plan.json")
        .exits(0);
    sandbox.write("job.sh", "echo edited >>runs; false");
    sandbox
        .run("stepclock up -p word=two --plan plan.json")
        .exits(1)
        .says("have changed since the plan");
    sandbox
        .run("stepclock up --rollback")
        .exits(1)
        .says("the rollback cannot begin: job: its inputs are no longer");
    sandbox
        .run("stepclock rollback")
        .exits(1)
        .says("put them back first");
    assert_eq!(sandbox.read("runs"), "one\nedited\n");
}

#[test]
fn a_replaced_command_runs_again_and_is_not_undone() {
    let sandbox = project();
    sandbox
        .run("stepclock up --replace job && stepclock up")
        .exits(0);
    assert_eq!(sandbox.read("runs"), "one\none\n");
}

#[test]
fn after_a_rollback_the_next_up_does_not_bring_the_bad_parameter_back() {
    let sandbox = project();
    sandbox.run("stepclock up -p word=two").exits(0);
    let failed = sandbox.run("stepclock up -p word=bad --rollback --json");
    assert_eq!(failed.exits(1).json()["rollback"]["outcome"], "success");
    sandbox.run("stepclock up").exits(0);
    assert!(
        sandbox
            .get("stepclock rollback 1 --dry-run")
            .ends_with("1 to update")
    );
    assert_eq!(sandbox.read("runs"), "one\ntwo\nbad\ntwo\n");
}

#[test]
fn a_down_can_be_planned_and_then_keeps_within_its_plan() {
    let sandbox = project();
    sandbox
        .run("stepclock plan --down --out plan.json --exit-code")
        .exits(3);
    sandbox
        .run("stepclock up --plan plan.json")
        .exits(1)
        .says("the plan is for `down`");
    sandbox
        .run("stepclock down --plan plan.json -m done")
        .exits(0);
    sandbox.run("stepclock plan --down --exit-code").exits(0);
}

#[test]
fn the_history_shows_a_message_as_text() {
    let sandbox = project();
    sandbox
        .run(r#"stepclock up -p word=two -m "$(printf 'a\033[2Jb\nsecond')""#)
        .exits(0);
    let shown = sandbox.get("stepclock history; stepclock history 2");
    assert!(
        !shown.contains('\x1b') && shown.contains("second") && !shown.contains("from-the-file"),
        "{shown}"
    );
}

#[test]
fn a_saved_plan_warns_of_inputs_that_it_cannot_fix() {
    let sandbox = project();
    let build =
        "    depends_on: build\n  build: {type: Local::Command, properties: {command: 'true'}}\n";
    sandbox.write("stack.yaml", format!("{STACK}{build}"));
    sandbox
        .run("stepclock plan --out plan.json")
        .exits(0)
        .says("does not fix the contents of what job reads");
}
