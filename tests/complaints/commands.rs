//! The command after `--`, command probes, and the `--run` line.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use stepclock_test_support::port::Port;
use stepclock_test_support::process::Descendant;

use crate::run::{AMPLE, Running, finish, run, wait};

const STEPCLOCK: &str = env!("CARGO_BIN_EXE_stepclock");

#[test]
fn the_command_is_not_run_after_a_timeout_a_failed_check_or_an_interrupt() {
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::closed());
    let with = |option| {
        let mut command = wait([option, &*port.address().to_string(), "--", "touch", "ran"]);
        command.current_dir(&folder);
        command
    };
    finish(&mut with("-t100ms")).with(124);
    finish(&mut with("--once")).with(1);
    let mut waiting = Running::start(&mut with(AMPLE));
    waiting.after("connection refused");
    waiting.terminate();
    assert_eq!(waiting.code(), Some(143));
    assert!(!folder.path().join("ran").exists());

    port.open();
    finish(&mut with(AMPLE)).with(0);
    assert!(folder.path().join("ran").exists());
}

#[test]
fn the_command_keeps_its_arguments() {
    let args: [&[u8]; 8] = [
        b"a  b", b"", b"*", b"$HOME", b"'\"\n", b"--", b"-t", b"\xff",
    ];
    let mut command = wait([AMPLE, "file:/", "--", "printf", r"%s\0"]);
    let output = command.args(args.map(OsStr::from_bytes)).output().unwrap();
    assert_eq!(output.stdout, [args.join(&0), vec![0]].concat());
}

#[test]
fn the_command_keeps_its_exit_status() {
    run([AMPLE, "file:/", "--", "sh", "-c", "exit 42"]).with(42);
    run([AMPLE, "file:/", "--", "no-such-tool"])
        .with(127)
        .saying("no such program in PATH");
    let killed = run([AMPLE, "file:/", "--", "sh", "-c", "kill -TERM $$; exit 0"]);
    assert_eq!(killed.code, None);
}

#[test]
fn a_hung_command_probe_is_not_left_running() {
    let folder = tempfile::tempdir().unwrap();
    let line = "cmd:trap '' TERM; sleep 600 & echo $$ $! > ids; wait";
    finish(wait(["-t2", line]).current_dir(&folder))
        .with(124)
        .saying("did not finish");
    let ids = fs::read_to_string(folder.path().join("ids")).unwrap();
    let processes: Vec<_> = ids.split(' ').map(Descendant::new).collect();
    assert_eq!(
        processes
            .iter()
            .map(Descendant::is_running)
            .collect::<Vec<_>>(),
        [false; 2]
    );
}

#[test]
fn a_definite_failure_ends_the_wait() {
    let port = Port::closed();
    let dead = port.address().to_string();
    // A wait that went on would exit 124, or say so.
    for (line, said) in [
        ("exit 3", "exited with status 3"),
        (
            r#""$STEPCLOCK" signal --id a --fail --reason 'disk full'"#,
            "a: disk full",
        ),
    ] {
        let mut command = wait([AMPLE, &dead, "--expect", "a,b", "--run", line]);
        let ended = finish(command.env("STEPCLOCK", STEPCLOCK))
            .with(1)
            .saying(said);
        assert!(!ended.stderr.contains("timeout"), "{}", ended.stderr);
    }
}

#[test]
fn no_grandchild_survives() {
    let report = "sh -c 'echo started $$ >&2; exec sleep 600'";
    for line in [
        format!("({report} & wait) & wait"),
        format!("(trap '' TERM; {report} & wait) & wait"),
        format!("setsid {report} & wait"),
        format!("(setsid {report} &); sleep 600"),
        format!("(setsid env -i {report} &); sleep 600"),
    ] {
        let args = [AMPLE, "--signals=1", "--stop-timeout=200ms", "--run", &line];
        let mut waiting = Running::start(&mut wait(args));
        let grandchild = Descendant::new(&waiting.after("started "));
        assert!(grandchild.is_running());
        waiting.terminate();
        assert_eq!(waiting.code(), Some(143));
        assert!(!grandchild.is_running(), "{line}");
    }
}

#[test]
fn a_timeout_stops_a_daemon_that_forked_twice() {
    let line = "(setsid sh -c 'echo started $$ >&2; exec sleep 600' &); sleep 600";
    let mut waiting = Running::start(&mut wait(["-t2", "--signals=1", "--run", line]));
    let daemon = Descendant::new(&waiting.after("started "));
    assert_eq!(waiting.code(), Some(124));
    assert!(!daemon.is_running());
}

#[test]
fn a_background_child_that_holds_the_output_does_not_hold_up_a_probe() {
    let ended = run([AMPLE, "--json", "cmd:sleep 600 & echo up"]).with(0);
    assert_eq!(ended.json()["targets"][0]["attempts"], 1);
}

#[test]
fn a_background_child_that_holds_the_output_does_not_hold_up_the_run_line_or_a_signal() {
    let start = "sleep 600 & echo started $!";
    for line in [
        r#"eval "$START"; "$STEPCLOCK" signal"#,
        r#""$STEPCLOCK" signal -- sh -c "$START""#,
    ] {
        let mut command = wait([AMPLE, "--signals=1", "--run", line]);
        let mut waiting =
            Running::start(command.envs([("STEPCLOCK", STEPCLOCK), ("START", start)]));
        let child = Descendant::new(&waiting.after("started "));
        assert_eq!(waiting.code(), Some(0));
        assert!(child.is_running(), "{line}");
    }
}

#[test]
fn ctrl_c_that_reaches_only_the_run_line_still_stops_its_background_children() {
    let line = "sleep 600 & echo started $!; kill -INT $$";
    let mut waiting = Running::start(&mut wait([AMPLE, "--signals=1", "--run", line]));
    let child = Descendant::new(&waiting.after("started "));
    assert_eq!(waiting.code(), Some(130));
    assert!(!child.is_running());
}

#[test]
fn a_command_under_signal_learns_that_its_reader_has_left() {
    let line = r#""$STEPCLOCK" signal --id a -- yes | head -1"#;
    let mut command = wait([AMPLE, "--expect=a", "--run", line]);
    finish(command.env("STEPCLOCK", STEPCLOCK))
        .with(1)
        .saying("failure  a: y");
}

#[test]
#[ignore = "needs root, and setpriv from util-linux"]
fn a_process_that_cannot_be_killed_is_named() {
    let line = "setpriv --reuid=65534 sh -c 'echo started $$; exec sleep 600' & wait";
    let mut without_the_right = Command::new("setpriv");
    without_the_right.args([
        "--bounding-set=-kill",
        "--inh-caps=-kill",
        STEPCLOCK,
        "wait",
        AMPLE,
    ]);
    without_the_right.args(["--signals=1", "--stop-timeout=100ms", "--run", line]);
    let mut waiting = Running::start(without_the_right.stderr(Stdio::piped()).process_group(0));
    let id = waiting.after("started ");
    let survivor = Descendant::new(&id);
    waiting.terminate();
    assert!(
        waiting
            .after("still running after SIGKILL: ")
            .ends_with(&format!("(pid {id})"))
    );
    assert_eq!(waiting.code(), Some(143));
    assert!(survivor.is_running());
}
