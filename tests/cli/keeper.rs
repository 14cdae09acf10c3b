//! The keeper, through its library interface.

use std::time::Duration;
use std::{fs, io};

use rustix::process::{Signal, getsid};
use stepclock::{Cx, TaskRunner};
use stepclock_resources::command::Command;
use stepclock_resources::command::keeper::{Job, Keeper, Outcome, Run};
use stepclock_resources::resource::LogFile;
use stepclock_test_support::gate::{Gate, PAUSE, Process};
use stepclock_test_support::sandbox::Sandbox;

pub(crate) fn keeper() -> Keeper {
    Keeper::new(Command::new(env!("CARGO_BIN_EXE_stepclock")).arg("keeper"))
}

fn finish<T>(task: impl AsyncFnOnce(&Cx) -> io::Result<T>) -> T {
    TaskRunner::new(task).run().unwrap()
}

fn log(sandbox: &Sandbox) -> LogFile {
    LogFile::new(sandbox.path("log"))
}

fn job(sandbox: &Sandbox, line: &str) -> Job {
    Job::new(Command::shell(line).cwd(sandbox.path(""))).log(log(sandbox))
}

fn start(sandbox: &Sandbox, job: &Job) -> Run {
    fs::create_dir(sandbox.path("run")).unwrap();
    finish(async |cx| keeper().start(cx, sandbox.path("run"), job).await)
}

fn find(sandbox: &Sandbox) -> Option<Run> {
    finish(async |cx| Run::find(cx, sandbox.path("run")).await)
}

fn wait(mut run: Run) -> Outcome {
    finish(async |cx| run.wait(cx).await)
}

fn stop(run: Run) -> Outcome {
    finish(async |cx| run.stop(cx).await)
}

#[track_caller]
fn ended(outcome: Outcome) -> (String, Option<String>) {
    match outcome {
        Outcome::Ended { exit, stdout, .. } => (exit.to_string(), stdout),
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_outcome_can_be_read_by_whoever_comes_later() {
    let sandbox = Sandbox::new();
    let first = ended(wait(start(&sandbox, &job(&sandbox, "echo out; exit 3"))));
    assert_eq!(first.0, "exited with status 3: out");
    assert_eq!(first.1.as_deref(), Some("out\n"));

    let mut left = fs::read_dir(sandbox.path("run")).unwrap();
    assert!(left.all(|entry| entry.unwrap().file_type().unwrap().is_file()));
    let found = find(&sandbox).unwrap();
    assert!(!found.is_running());
    assert_eq!(ended(stop(found)), first);
}

#[test]
fn a_run_is_found_and_awaited_while_it_runs_in_a_session_of_its_own() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let _first = start(&sandbox, &job(&sandbox, &format!("{PAUSE}; echo done")));
    let keeper = gate.arrival().keeper;
    assert_eq!(getsid(Some(keeper.id)).unwrap(), keeper.id);

    let found = find(&sandbox).unwrap();
    assert!(found.is_running());
    gate.open();
    assert_eq!(ended(wait(found)).1.as_deref(), Some("done\n"));
}

#[test]
fn a_keeper_that_comes_after_its_run_was_found_unbegun_runs_nothing() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("run")).unwrap();
    assert!(find(&sandbox).is_none());

    let late = job(&sandbox, "touch ran");
    let started = finish(async |cx| Ok(keeper().start(cx, sandbox.path("run"), &late).await));
    let error = started.unwrap_err().to_string();
    assert!(error.starts_with("the keeper did not start"), "{error}");
    assert!(error.contains("cannot claim"), "{error}");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_job_that_was_cut_off_is_refused() {
    let ran = Sandbox::new().run(r#"printf '{"folder":' | stepclock keeper"#);
    ran.exits(1).says("there is no job on stdin");
}

#[test]
fn arguments_variables_and_input_pass_byte_for_byte() {
    use std::os::unix::ffi::OsStrExt;

    let sandbox = Sandbox::new();
    let odd = std::ffi::OsStr::from_bytes(b"\xff '\"\n$x");
    let input: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let command = Command::shell(r#"printf %s "$1" "$ODD"; cat"#).arg(odd);
    let job = Job::new(command.env("ODD", odd).stdin(input.clone())).log(log(&sandbox));
    wait(start(&sandbox, &job));
    let expected = [odd.as_bytes(), odd.as_bytes(), &input].concat();
    assert!(log(&sandbox).read().unwrap() == expected);
}

#[test]
fn a_stop_takes_a_daemon_that_forked_twice_and_hid_its_origin() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let line = format!("(env -i setsid sleep 600 & echo $! >daemon); {PAUSE}");
    let run = start(&sandbox, &job(&sandbox, &line));
    let command = gate.arrival().command;
    let daemon = Process::new(&sandbox.read("daemon"));

    assert!(matches!(stop(run), Outcome::Stopped));
    assert!(!command.is_running() && !daemon.is_running());
}

#[test]
fn a_command_that_exits_0_when_told_to_stop_has_not_succeeded() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let line = format!("trap 'echo tidied; exit 0' TERM; {PAUSE}");
    let run = start(&sandbox, &job(&sandbox, &line));
    gate.arrival();
    assert!(matches!(stop(run), Outcome::Stopped));
    assert_eq!(sandbox.read("log"), "tidied\n");
}

#[test]
fn dropping_a_run_kills_a_command_that_ignores_term() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let stubborn = Command::shell(format!("trap '' TERM; {PAUSE}")).stop_timeout(Duration::MAX);
    let run = start(&sandbox, &Job::new(stubborn.cwd(sandbox.path(""))));
    let arrival = gate.arrival();
    drop(run);
    arrival.command.await_end();
    assert!(matches!(wait(find(&sandbox).unwrap()), Outcome::Stopped));
}

#[test]
fn a_keeper_that_gets_term_stops_its_command_and_records_that() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let run = start(&sandbox, &job(&sandbox, PAUSE));
    let arrival = gate.arrival();
    arrival.keeper.end_with(Signal::TERM);
    assert!(!arrival.command.is_running());
    assert!(matches!(wait(run), Outcome::Stopped));
}

#[test]
fn the_keeper_enforces_the_timeout() {
    let sandbox = Sandbox::new();
    let _gate = Gate::new(&sandbox);
    let hasty = job(&sandbox, PAUSE).timeout(Duration::from_millis(1));
    assert!(matches!(
        wait(start(&sandbox, &hasty)),
        Outcome::TimedOut { .. }
    ));
}

#[test]
fn what_a_killed_keeper_leaves_running_is_named_and_can_be_stopped() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let line = format!(
        "(setsid sleep 600 & echo $! >marked); env -i setsid sleep 600 & echo $! >child; {PAUSE}"
    );
    let run = start(&sandbox, &job(&sandbox, &line));
    let arrival = gate.arrival();
    let [marked, child] = ["marked", "child"].map(|name| Process::new(&sandbox.read(name)));
    arrival.keeper.end_with(Signal::KILL);

    let Outcome::Lost { running, .. } = wait(run) else {
        panic!("there is a record");
    };
    let command_id = arrival.command.id.as_raw_pid().unsigned_abs();
    assert!(running.contains(&command_id), "{running:?}");

    assert!(matches!(
        stop(find(&sandbox).unwrap()),
        Outcome::Lost { .. }
    ));
    assert!(
        ![arrival.command, marked, child]
            .iter()
            .any(Process::is_running)
    );
}

#[test]
fn a_background_child_neither_delays_the_end_nor_loses_its_log() {
    let sandbox = Sandbox::new();
    let gate = Gate::new(&sandbox);
    let line = format!(
        "sh -c '{}; echo late' $PPID & echo early",
        PAUSE.replace("$PPID", "$0")
    );
    let run = start(&sandbox, &job(&sandbox, &line));
    let background = gate.arrival();
    assert_eq!(ended(wait(run)).1.as_deref(), Some("early\n"));

    ended(stop(find(&sandbox).unwrap()));
    assert!(background.command.is_running());
    gate.open();
    background.keeper.await_end();
    assert_eq!(sandbox.read("log"), "early\nlate\n");
}

#[test]
fn a_flood_of_output_is_rotated_in_the_log_and_not_kept_as_stdout() {
    let sandbox = Sandbox::new();
    let flood = format!("head -c {} /dev/zero; echo end", 3 * LogFile::MAX_BYTES);
    assert_eq!(ended(wait(start(&sandbox, &job(&sandbox, &flood)))).1, None);
    let kept = log(&sandbox).read().unwrap();
    assert!(kept.ends_with(b"end\n"));
    let bound = LogFile::MAX_BYTES..LogFile::MAX_BYTES * 21 / 10;
    assert!(bound.contains(&(kept.len() as u64)), "{}", kept.len());
}

#[test]
fn a_script_is_private_while_it_runs_and_gone_afterwards() {
    let sandbox = Sandbox::new();
    let job = Job::new(Command::new("sh")).script(r#"stat -c %a "$0"; echo "$0""#);
    let stdout = ended(wait(start(&sandbox, &job))).1.unwrap();
    let (mode, path) = stdout.trim().split_once('\n').unwrap();
    assert_eq!(mode, "600");
    assert!(!fs::exists(path).unwrap());
}

#[test]
fn help_and_completions_leave_the_keeper_out() {
    let ran = Sandbox::new().run("stepclock --help; stepclock completions bash");
    assert!(ran.stdout.contains("signal"));
    assert!(!ran.stdout.contains("stepclock__keeper") && !ran.stdout.contains("  keeper"));
}

#[test]
fn a_start_that_is_dropped_at_any_step_leaves_no_command_running() {
    for steps in 1.. {
        let sandbox = Sandbox::new();
        let (job, folder) = (job(&sandbox, "exec sleep 600"), sandbox.path("run"));
        fs::create_dir(&folder).unwrap();
        let mut runner = TaskRunner::new(async |cx| keeper().start(cx, folder, &job).await);
        let mut left = steps;
        let is_over = async_io::block_on(std::future::poll_fn(|context| {
            left -= 1;
            match std::pin::Pin::new(&mut runner).poll(context) {
                std::task::Poll::Pending if left > 0 => std::task::Poll::Pending,
                polled => std::task::Poll::Ready(polled.is_ready()),
            }
        }));
        drop(runner);
        if let Some(mut run) = find(&sandbox) {
            let ended = finish(async |cx| cx.timeout(Duration::from_secs(60), run.wait(cx)).await);
            assert!(matches!(ended, Outcome::Stopped), "{steps}: {ended:?}");
        }
        if is_over {
            break;
        }
    }
}
