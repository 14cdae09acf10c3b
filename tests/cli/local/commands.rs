//! What a `Local::Command` runs, and what it gives.

use serde_json::{Value, json};

use super::{Project, command};

#[track_caller]
fn stdout_of(properties: &Value) -> String {
    let project = Project::of_command(properties);
    project.up().exits(0);
    project.output("stdout")
}

#[test]
fn a_line_runs_under_a_shell_and_a_list_does_not() {
    let env = json!({"WORD": "a 'b' $c; d"});
    let line = json!({"command": r#"echo "$WORD""#, "env": env});
    assert_eq!(stdout_of(&line), "a 'b' $c; d");
    let list = json!({"command": ["echo", "$WORD", "*", 7], "env": env});
    assert_eq!(stdout_of(&list), "$WORD * 7");
}

#[test]
fn a_script_runs_under_its_interpreter_however_it_was_saved() {
    for script in [
        "echo one\n",
        "#!/bin/sh -e\necho one\n",
        "#!/usr/bin/env sh\necho one",
        "\u{feff}#!/bin/sh\r\nif true; then\r\n  echo one\r\nfi\r\n",
        "#!/usr/bin/env -S sed -n s/^say.//p\nsay one\n",
    ] {
        assert_eq!(stdout_of(&json!({"script": script})), "one", "{script:?}");
    }
}

#[test]
fn standard_input_is_the_given_text_or_empty() {
    let script = json!({"script": "tr a-z A-Z", "stdin": "text"});
    assert_eq!(stdout_of(&script), "TEXT");
    assert_eq!(stdout_of(&json!({"command": "wc -c"})), "0");
}

#[test]
fn paths_are_relative_to_the_stack_file_wherever_up_is_run() {
    let project = Project::of_command(&json!({
        "command": "cat here", "cwd": "sub", "inputs": "sub/here", "creates": "here",
    }));
    project.run("mkdir sub; echo found >sub/here").exits(0);
    project
        .run("cd sub; stepclock up -f ../stack.yaml")
        .exits(0);
    assert_eq!(project.output("stdout"), "found");
}

#[test]
fn json_is_the_parsed_stdout_and_the_log_has_stderr_too() {
    let project = Project::of_command(&json!({"command": r#"echo '{"a": [1]}'; echo aside >&2"#}));
    project.up().exits(0);
    assert_eq!(
        project.run("stepclock output json").json(),
        json!({"a": [1]})
    );
    let log = project.run("stepclock logs it").stdout;
    assert!(
        log.contains(r#"{"a": [1]}"#) && log.contains("aside"),
        "{log}"
    );
}

#[test]
fn output_that_cannot_be_a_value_is_null_and_leaves_the_state_readable() {
    let nested = format!("echo '{}{}'", "[".repeat(127), "]".repeat(127));
    for (line, null) in [
        ("echo words", "json"),
        (r"printf '\377\000'", "json"),
        (&nested, "json"),
        ("head -c 1048577 /dev/zero", "stdout"),
    ] {
        let project = Project::of_command(&json!({"command": line}));
        project.up().exits(0);
        project.up().exits(0);
        assert_eq!(project.output(null), "null", "{line}");
    }
}

#[test]
fn a_failure_gives_the_status_and_the_last_output_and_the_next_up_tries_again() {
    let line = "echo ran >>runs; test -e mended || { echo no disk >&2; exit 3; }";
    let project = Project::of_command(&json!({"command": line}));
    project.up().exits(1).says("exited with status 3: no disk");
    assert_eq!(project.status("it"), "CREATE_FAILED");
    project.write("mended", "");
    project.up().exits(0);
    assert_eq!(project.runs(), "ran ran");
}

#[test]
fn what_keeps_a_command_from_starting_is_named_and_nothing_is_undone() {
    for (mut properties, cause) in [
        (json!({"command": ["./absent"]}), "no such file"),
        (json!({"command": "true", "cwd": "absent"}), "no folder"),
        (json!({"script": "#!/no/python\n"}), "/no/python"),
        (json!({"script": "true", "user": "no-one"}), "no user"),
        (json!({"command": "true", "inputs": "typo"}), "\"typo\""),
    ] {
        properties["on_delete"] = "echo undone >>runs".into();
        let project = Project::of_command(&properties);
        project.up().exits(1).says(cause);
        project.run("stepclock down").exits(0);
        assert_eq!(project.runs(), "", "{properties}");
    }
}

#[test]
fn bad_properties_are_refused_before_anything_runs() {
    for (properties, fault) in [
        (json!({}), r#""command" or "script""#),
        (json!({"command": "a", "script": "b"}), "only one of"),
        (json!({"command": []}), "is empty"),
        (json!({"command": " "}), "is empty"),
        (json!({"command": "a", "on_delete": ""}), "is empty"),
        (json!({"command": "a", "creates": ""}), "is empty"),
        (json!({"command": "a", "env": {"A=B": 1}}), "a variable"),
        (json!({"command": "a", "retry": -1}), "from 0 to"),
        (json!({"command": "a", "retry": {"delay": 1}}), "times"),
        (json!({"command": "a", "timeout": "soon"}), "a duration"),
    ] {
        let project = Project::of_command(&properties);
        project.run("stepclock validate").exits(2).says(fault);
    }
}

#[test]
fn retry_makes_so_many_more_attempts_and_no_more_after_a_success() {
    let retry = json!({"times": 2, "delay": "1ms"});
    let line = "echo ran >>runs; test $(wc -l <runs) = 5";
    let project = Project::of_command(&json!({"command": line, "retry": retry}));
    project.up().exits(1).says("gave up after 3 attempts");
    project.up().exits(0);
    assert_eq!(project.runs(), "ran ran ran ran ran");
}

#[test]
fn a_timeout_is_retried_only_if_the_command_is_repeatable() {
    let mut properties = json!({
        "command": ". ./pause", "timeout": "1ms", "retry": {"times": 1, "delay": 0},
    });
    let project = Project::of_command(&properties);
    let first = project.up();
    first
        .exits(1)
        .says("timed out after 1ms")
        .never_says("attempts");
    project.up().exits(1).says("stepclock resolve it");

    properties["repeatable"] = true.into();
    let project = Project::of_command(&properties);
    let ran = project.up();
    ran.exits(1)
        .says("2 attempts: timed out")
        .never_says("resolve");
}

#[test]
fn a_command_that_something_else_killed_is_not_rerun_unasked() {
    let project = Project::of_command(&json!({"command": "echo ran >>runs; kill -9 $$"}));
    project.up().exits(1).says("killed by SIGKILL");
    project.up().exits(1).says("stepclock resolve it");
    assert_eq!(project.runs(), "ran");
}

#[test]
fn on_delete_runs_once_in_the_commands_surroundings_and_needs_no_stack_file() {
    for line in ["true", "false"] {
        let project = Project::of_command(&json!({
            "command": line, "env": {"WHO": "it"}, "cwd": "sub",
            "on_delete": "echo undo-$WHO >>../runs",
        }));
        project
            .run("mkdir sub; stepclock up; rm stack.yaml")
            .exits(0);
        assert_eq!(project.runs(), "");
        project.run("stepclock down && stepclock down").exits(0);
        assert_eq!(project.runs(), "undo-it");
    }
}

#[test]
fn a_failed_on_delete_keeps_the_resource_for_the_next_down() {
    let project = Project::of_command(&json!({"command": "true", "on_delete": "rm thing"}));
    project.up().exits(0);
    project.run("stepclock down").exits(1).says("thing");
    assert_eq!(project.status("it"), "DELETE_FAILED");
    project.run("touch thing; stepclock down").exits(0);
    assert!(!project.path("thing").exists());
}

#[test]
fn up_mends_a_failed_on_delete_only_if_nothing_else_has_changed() {
    let project = Project::new();
    let set = |word: &str, on_delete: &str| {
        let line = "echo made-$WORD >>runs";
        let it = json!({"command": line, "env": {"WORD": word}, "on_delete": on_delete});
        project.set(&json!({"resources": {"it": command(&it)}}));
    };
    set("a", "ehco");
    project.up().exits(0);
    project.run("stepclock down").exits(1).says("ehco");
    set("b", "echo undone-$WORD >>runs");
    project.up().exits(1).says("ehco");
    set("a", "echo undone-$WORD >>runs");
    project.up().exits(0);
    assert_eq!(project.runs(), "made-a undone-a made-a");
}

#[test]
fn a_secret_input_makes_the_output_secret_and_is_masked_in_errors_and_logs() {
    let project = Project::new();
    let env = json!({"KEY": {"get_param": "key"}});
    project.set(&json!({
        "parameters": {"key": {"type": "string", "hidden": true}},
        "resources": {
            "it": command(&json!({"command": "echo key $KEY", "env": env})),
            "bad": command(&json!({"command": ["ls", {"get_attr": ["it", "stdout"]}]})),
        },
        "outputs": {"stdout": {"value": {"get_attr": ["it", "stdout"]}}},
    }));
    let line =
        "stepclock up -p key=hunter2; for c in status logs output plan; do stepclock $c; done";
    let ran = project.run(line);
    ran.says("exited with status").never_says("hunter2");
    assert!(
        ran.stdout.contains("| ***") && !ran.stdout.contains("hunter2"),
        "{ran:?}"
    );
    assert_eq!(project.output("stdout --reveal"), "key hunter2");
}

#[test]
#[ignore = "needs root"]
fn a_script_and_its_on_delete_run_as_the_user_though_the_state_is_private() {
    let project = Project::of_command(&json!({
        "script": "#!/bin/sh\nid -un; echo $USER", "user": "nobody",
        "on_delete": "id -un >>runs",
    }));
    project.run("chmod 755 .; chmod 666 runs").exits(0);
    project.up().exits(0);
    assert_eq!(project.output("stdout"), "nobody\nnobody");
    project.run("stepclock down").exits(0);
    assert_eq!(project.runs(), "nobody");
}
