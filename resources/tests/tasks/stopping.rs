//! Stopping a command, with all that it started.

use std::time::Duration;

use async_channel::Receiver;
use futures_lite::future::block_on;
use stepclock::{BoxRunner, FakeClock, TaskRunner};
use stepclock_resources::command::{Command, CommandError, Exit, Stream, UnixSignal};
use stepclock_test_support::process::Descendant;

use crate::driving::run_until;

/// A running command, on a clock that only the test moves.
struct Job {
    clock: FakeClock,
    runner: BoxRunner<'static, Exit, CommandError>,
    lines: Receiver<String>,
}

impl Job {
    fn start(command: Command) -> Self {
        let (sender, lines) = async_channel::unbounded();
        let command = command.on_output(move |stream, bytes| {
            let text = String::from_utf8_lossy(bytes);
            for line in text.lines().filter(|_| stream == Stream::Stdout) {
                sender.try_send(line.to_owned()).unwrap();
            }
        });
        let clock = FakeClock::new();
        let runner = TaskRunner::with_clock(clock.clone(), async move |cx| command.run(cx).await);
        let runner = runner.timeout(Duration::from_secs(3600)).boxed();
        Self {
            clock,
            runner,
            lines,
        }
    }

    fn line(&mut self) -> String {
        run_until(&mut self.runner, self.lines.recv()).unwrap()
    }

    fn descendant(&mut self) -> Descendant {
        Descendant::new(&self.line())
    }

    fn cancel_and_finish(&mut self) {
        self.runner.cancel();
        self.finish_cancelled();
    }

    fn finish_cancelled(&mut self) {
        let error = block_on(&mut self.runner).unwrap_err();
        assert!(
            error.interrupt().is_some_and(|it| it.is_cancelled()),
            "{error}"
        );
    }
}

/// Says that it got TERM, and carries on.
const STUBBORN: &str = "trap 'echo no' TERM; echo $$; while :; do sleep 0.05; done";

#[test]
fn a_timeout_stops_it_and_reaps_it() {
    let mut job = Job::start(Command::shell("echo $$; exec sleep 600"));
    let id = job.line();
    job.clock.advance(Duration::from_secs(3600));
    let error = block_on(&mut job.runner).unwrap_err();
    assert!(error.interrupt().unwrap().is_timeout());
    assert!(!std::fs::exists(format!("/proc/{id}")).unwrap());
}

#[test]
fn a_clean_exit_on_the_stop_signal_is_not_success() {
    let line = "trap 'echo cleaned; exit 0' TERM; echo up; while :; do sleep 0.05; done";
    let mut job = Job::start(Command::shell(line));
    job.line();
    job.cancel_and_finish();
    assert_eq!(job.lines.try_recv().unwrap(), "cleaned");
}

#[test]
fn the_stop_signal_can_be_chosen() {
    let line = "trap 'echo hup; exit' HUP; echo up; while :; do sleep 0.05; done";
    let mut job = Job::start(Command::shell(line).stop_signal(UnixSignal::HUP));
    job.line();
    job.cancel_and_finish();
    assert_eq!(job.lines.try_recv().unwrap(), "hup");
}

#[test]
fn kill_comes_only_when_the_stop_timeout_has_passed() {
    let mut job = Job::start(Command::shell(STUBBORN).stop_timeout(Duration::from_secs(20)));
    let shell = job.descendant();
    job.runner.cancel();
    assert_eq!(job.line(), "no");
    job.clock.advance(Duration::from_millis(19_999));
    assert!(job.runner.step().is_pending() && shell.is_running());
    job.clock.advance(Duration::from_millis(1));
    job.finish_cancelled();
    assert!(!shell.is_running());
    assert!(job.lines.is_empty(), "it was asked twice");
}

#[test]
fn the_end_of_the_grace_kills_it_before_the_stop_timeout() {
    let mut job = Job::start(Command::shell(STUBBORN).stop_timeout(Duration::MAX));
    let shell = job.descendant();
    job.runner.cancel();
    assert_eq!(job.line(), "no");
    job.clock.advance(Duration::from_secs(30));
    job.finish_cancelled();
    assert!(shell.exits());
}

#[test]
fn a_descendant_goes_too_in_the_group_or_out_of_it() {
    for line in [
        "sh -c 'sleep 600 & echo $!; wait' & wait",
        "(sleep 600 & echo $!); exec sleep 600",
        "setsid sh -c 'echo $$; exec sleep 600' & wait",
        "setsid sh -c 'sleep 600 & echo $!; wait' & wait",
    ] {
        let mut job = Job::start(Command::shell(line));
        let descendant = job.descendant();
        job.cancel_and_finish();
        assert!(!descendant.is_running(), "{line}");
    }
}

#[test]
fn a_descendant_is_remembered_after_the_stop_signal_has_ended_its_parent() {
    let mut job = Job::start(Command::shell(r#"setsid sh -c "$1" & wait"#).arg(STUBBORN));
    let descendant = job.descendant();
    job.runner.cancel();
    assert_eq!(job.line(), "no");
    job.clock.advance(Duration::from_secs(10));
    job.finish_cancelled();
    assert!(!descendant.is_running());
}

#[test]
fn a_suspended_command_is_woken_to_stop() {
    let line = "(kill -STOP $$; echo $$) & exec sleep 600";
    let mut job = Job::start(Command::shell(line));
    let shell = job.descendant();
    job.cancel_and_finish();
    assert!(!shell.is_running());
}

#[test]
fn dropping_the_task_kills_everything() {
    let mut job = Job::start(Command::shell(r#"setsid sh -c "$1" & eval "$1""#).arg(STUBBORN));
    let processes = [job.descendant(), job.descendant()];
    drop(job);
    assert!(processes.iter().all(Descendant::exits));
}

#[test]
fn another_command_is_left_alone() {
    let [mut stopped, mut other] =
        [(); 2].map(|()| Job::start(Command::shell("sleep 600 & echo $!; wait")));
    let (gone, spared) = (stopped.descendant(), other.descendant());
    stopped.cancel_and_finish();
    assert!(!gone.is_running() && spared.is_running());
}

#[test]
fn an_interrupted_task_starts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let command = Command::shell("touch ran").cwd(folder.path());
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        cx.sleep(Duration::MAX).await.unwrap_err();
        command.spawn(cx).await?.wait(cx).await
    })
    .timeout(Duration::from_secs(1))
    .run();
    assert!(error.unwrap_err().interrupt().unwrap().is_timeout());
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn a_process_can_be_signalled_and_waited_for() {
    let exit = TaskRunner::new(async |cx| {
        let mut process = Command::new("sleep").arg("600").spawn(cx).await?;
        process
            .signal(UnixSignal::from_name("usr1").unwrap())
            .unwrap();
        process.wait(cx).await
    })
    .run();
    assert_eq!(exit.unwrap().to_string(), "killed by SIGUSR1");
}
