//! Catching daemons. A subreaper reaps every child of the process, so this binary has one test.

#![cfg(target_os = "linux")]

use stepclock::{Cx, TaskRunner};
use stepclock_resources::command::{Command, CommandError, Process, Subreaper};
use stepclock_test_support::process::Descendant;

/// Runs a line that starts a daemon by forking twice, under `wrapper`, and then exits.
async fn daemonize(cx: &Cx, wrapper: &str) -> Result<(Process, Descendant), CommandError> {
    let line = format!("echo $(setsid {wrapper} sh -c 'echo $$; exec sleep 600 >&-' &)");
    let mut process = Command::shell(line).spawn(cx).await?;
    let daemon = Descendant::new(process.wait(cx).await?.last_output());
    assert!(daemon.is_running());
    Ok((process, daemon))
}

#[test]
fn a_stop_takes_the_daemons_of_its_own_command_and_no_others() {
    TaskRunner::new(async |cx| {
        let (process, untraceable) = daemonize(cx, "").await?;
        process.stop(cx).await?;
        assert!(
            untraceable.is_running(),
            "it is no daemon, so the rest would prove nothing"
        );

        let _subreaper = Subreaper::install().unwrap();
        let (first, first_daemon) = daemonize(cx, "").await?;
        let (second, unmarked_daemon) = daemonize(cx, "env -i").await?;
        first.stop(cx).await?;
        assert!(!first_daemon.is_running() && unmarked_daemon.is_running());
        second.stop(cx).await?;
        assert!(!unmarked_daemon.is_running());

        let (released, released_daemon) = daemonize(cx, "env -i").await?;
        released.release(cx).await?;
        let (last, last_daemon) = daemonize(cx, "").await?;
        last.stop(cx).await?;
        assert!(!last_daemon.is_running() && released_daemon.is_running());
        assert!(untraceable.is_running());
        Ok::<(), CommandError>(())
    })
    .run()
    .unwrap();
}
