//! What is said about a command that cannot start.

use stepclock_resources::command::{Command, CommandError};
use stepclock_test_support::process::write_script;

use crate::commands::run;

fn refusal(command: &Command) -> (String, u8) {
    match run(command) {
        Err(CommandError::Start(error)) => (error.to_string(), error.shell_code()),
        other => panic!("it started: {other:?}"),
    }
}

/// The error from running a script with this text as `./job`.
fn error_of(command: Command, text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    write_script(&folder.path().join("job"), text);
    run(&command.cwd(folder.path())).unwrap_err().to_string()
}

#[test]
fn the_missing_thing_is_named() {
    for (command, message) in [
        (
            Command::new("no-such-tool"),
            r#"cannot run "no-such-tool": no such program in PATH"#,
        ),
        (
            Command::new("/no/tool"),
            r#"cannot run "/no/tool": no such file"#,
        ),
        (
            Command::new("./tool").cwd("/"),
            r#"cannot run "./tool": no such file in "/""#,
        ),
        (
            Command::new("true\r"),
            r#"cannot run "true\r": no such program in PATH"#,
        ),
        (
            Command::new("true").cwd("/no/folder"),
            r#"cannot run "true": there is no folder "/no/folder" to run it in"#,
        ),
    ] {
        assert_eq!(refusal(&command), (message.to_owned(), 127));
    }
}

#[test]
fn what_is_there_but_unusable_is_explained() {
    for (command, reason) in [
        (Command::new("/"), "it is a folder"),
        (
            Command::new("/etc/passwd"),
            "it is not executable; try chmod +x",
        ),
        (
            Command::new("true").user("no-such-user"),
            r#"there is no user "no-such-user""#,
        ),
        (
            Command::new("true").env("A=B", "c"),
            r#"is empty or has an "=" in it"#,
        ),
        (
            Command::new("echo").arg("a\0b"),
            "nul byte found in provided data",
        ),
    ] {
        let (message, code) = refusal(&command);
        assert!(message.ends_with(reason), "{message}");
        assert_eq!(code, 126);
    }
}

#[test]
fn a_broken_first_line_is_spotted_however_the_script_is_started() {
    for (text, fault) in [
        ("#!/bin/sh\r\ntrue\r\n", "its #! line ends in CRLF"),
        ("#!/usr/bin/env sh\r\ntrue\r\n", "its #! line ends in CRLF"),
        (
            "#! /no/python -u\n",
            r#"its interpreter "/no/python" is missing"#,
        ),
        (
            "#!/usr/bin/env no-python\n",
            r#"its interpreter "no-python" is missing"#,
        ),
    ] {
        for command in [Command::new("./job"), Command::shell("./job --now")] {
            let error = error_of(command, text);
            assert!(error.contains(fault), "{text:?}: {error}");
        }
    }
}

#[test]
fn a_byte_order_mark_before_the_first_line_is_spotted() {
    let error = error_of(Command::new("./job"), "\u{feff}#!/bin/sh\nno-such-tool\n");
    assert!(
        error.contains("a byte order mark hides its #! line"),
        "{error}"
    );
}

#[test]
fn a_sound_script_that_exits_127_is_not_blamed() {
    assert_eq!(
        error_of(Command::new("./job"), "#!/bin/sh\nexit 127\n"),
        "exited with status 127"
    );
}
