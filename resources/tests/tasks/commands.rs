//! What a command is given, and what is learnt from it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stepclock::TaskRunner;
use stepclock_resources::command::{Command, CommandError, Exit, Stream};
use stepclock_test_support::process::Descendant;

use crate::driving::patient_clock;

pub(crate) fn run(command: &Command) -> Result<Exit, CommandError> {
    TaskRunner::with_clock(patient_clock(), async |cx| command.run(cx).await)
        .timeout(Duration::from_secs(1))
        .run()
}

fn stream_of(command: Command, wanted: Stream) -> Vec<u8> {
    let collected = Arc::new(Mutex::new(Vec::new()));
    let sink = collected.clone();
    let command = command.on_output(move |stream, bytes| {
        if stream == wanted {
            sink.lock().unwrap().extend(bytes);
        }
    });
    run(&command).unwrap();
    collected.lock().unwrap().clone()
}

fn printed(command: Command) -> String {
    run(&command).unwrap().last_output().to_owned()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arguments_pass_byte_for_byte(
        args in prop::collection::vec(prop::collection::vec(1..=255u8, 0..40), 1..5),
    ) {
        let expected: Vec<u8> = args.iter().flat_map(|arg| [arg, &[0][..]].concat()).collect();
        for command in [Command::new("printf").arg(r"%s\0"), Command::shell(r#"printf '%s\0' "$@""#)] {
            let command = command.args(args.iter().cloned().map(OsString::from_vec));
            prop_assert_eq!(&stream_of(command, Stream::Stdout), &expected);
        }
    }
}

#[test]
fn a_list_reaches_no_shell() {
    assert_eq!(
        printed(Command::new("echo").arg("$HOME; * `id`")),
        "$HOME; * `id`"
    );
}

#[test]
fn a_line_that_begins_with_a_dash_is_no_option_of_the_shell() {
    assert_eq!(
        printed(Command::shell("-x 2>/dev/null; echo after")),
        "after"
    );
}

#[test]
fn it_has_its_environment_and_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let command = Command::shell(r#"echo "$A"; pwd -P"#)
        .env("A", "1")
        .env("A", "x y");
    let folder_name = folder.path().canonicalize().unwrap();
    assert_eq!(
        printed(command.cwd(folder.path())),
        format!("x y\n{}", folder_name.display())
    );
}

#[test]
fn it_leads_a_process_group_of_its_own() {
    let ids = printed(Command::shell("cut -d' ' -f1,5 /proc/$$/stat"));
    let (process, group) = ids.split_once(' ').unwrap();
    assert_eq!(process, group);
}

#[test]
fn its_input_is_empty_unless_it_is_given() {
    assert_eq!(printed(Command::new("wc").arg("-c")), "0");
}

#[test]
fn input_larger_than_a_pipe_is_fed_while_the_output_is_read() {
    let input: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    assert!(stream_of(Command::new("cat").stdin(input.clone()), Stream::Stdout) == input);
}

#[test]
fn it_need_not_read_its_input() {
    assert_eq!(
        printed(Command::shell("exec <&-; echo done").stdin(vec![0; 1 << 20])),
        "done"
    );
}

#[test]
fn the_two_streams_are_told_apart() {
    let command = Command::shell("echo out; echo err >&2");
    assert_eq!(stream_of(command.clone(), Stream::Stdout), b"out\n");
    assert_eq!(stream_of(command, Stream::Stderr), b"err\n");
}

#[test]
fn all_of_a_large_output_is_streamed_and_only_its_end_is_kept() {
    let total = Arc::new(AtomicUsize::new(0));
    let counter = total.clone();
    let command = Command::shell("head -c 50000000 /dev/zero; echo; echo end")
        .on_output(move |_, bytes| _ = counter.fetch_add(bytes.len(), Relaxed));
    assert_eq!(printed(command), "end");
    assert_eq!(total.load(Relaxed), 50_000_005);
}

#[test]
fn a_failure_gives_the_status_and_the_last_twenty_lines() {
    let Err(CommandError::Failed(exit)) = run(&Command::shell("seq 100; exit 3")) else {
        panic!("it did not fail");
    };
    assert_eq!(
        (exit.code(), exit.signal(), exit.shell_code()),
        (Some(3), None, 3)
    );
    let lines: Vec<_> = (81..=100).map(|number| number.to_string()).collect();
    assert_eq!(
        exit.to_string(),
        format!("exited with status 3:\n  {}", lines.join("\n  "))
    );
}

#[test]
fn a_failure_names_the_signal() {
    let Err(CommandError::Failed(exit)) = run(&Command::shell("kill -KILL $$")) else {
        panic!("it did not fail");
    };
    assert_eq!(exit.to_string(), "killed by SIGKILL");
    assert_eq!(
        (exit.code(), exit.signal(), exit.shell_code()),
        (None, Some(9), 137)
    );
}

#[test]
fn output_in_an_error_is_escaped_and_masked() {
    let error = run(&Command::shell(r"printf '\033[2Jpg://u:pw@db'; false")).unwrap_err();
    assert_eq!(
        error.to_string(),
        r"exited with status 1: \u{1b}[2Jpg://u:***@db"
    );
}

#[test]
fn debugging_shows_no_environment_and_no_input() {
    let command = Command::new("psql")
        .arg("pg://u:pw@db")
        .env("A", "b")
        .stdin("c");
    assert_eq!(format!("{command:?}"), r#"Command("psql pg://u:***@db")"#);
}

#[test]
fn it_ends_though_a_background_child_holds_its_output() {
    let child = Descendant::new(&printed(Command::shell("sleep 600 & echo $!")));
    assert!(child.is_running());
}

#[test]
fn a_background_child_can_still_print_after_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let line = "mkfifo go; (read _ < go; seq 100000 && touch lived) & echo $!";
    let child = Descendant::new(&printed(Command::shell(line).cwd(folder.path())));
    std::fs::write(folder.path().join("go"), "\n").unwrap();
    assert!(child.exits());
    assert!(folder.path().join("lived").exists());
}

#[test]
fn an_empty_user_changes_nothing() {
    let command = Command::shell(r#"id; echo "$HOME""#);
    assert_eq!(printed(command.clone().user("")), printed(command));
}

#[test]
fn root_can_become_another_user_and_nobody_else_can() {
    let command = Command::shell(r#"id; echo "$USER:$HOME""#)
        .cwd("/")
        .user("daemon");
    if !rustix::process::geteuid().is_root() {
        let error = run(&command).unwrap_err().to_string();
        return assert!(error.contains("(that needs root)"), "{error}");
    }
    let ourselves = printed(Command::new("id"));
    let expected = Command::shell("id daemon; grep ^daemon: /etc/passwd | cut -d: -f1,6");
    assert_eq!(printed(command), printed(expected));
    assert_eq!(printed(Command::new("id")), ourselves);
}

#[test]
fn its_tasks_can_move_between_threads() {
    let command = Command::new("true");
    let mut runner = TaskRunner::new(async |cx| command.run(cx).await);
    let exit = std::thread::scope(|scope| scope.spawn(move || runner.run()).join());
    assert!(exit.unwrap().unwrap().success());
}
