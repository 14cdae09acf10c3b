//! What a keeper does only for a service: it explains an early end, and runs the stop command.

use std::sync::Arc;
use std::time::Duration;

use stepclock::Cx;

use super::Job;
use super::log::Log;
use crate::command::exit::Ending;
use crate::command::{Command, CommandError, Exit, Process};
use crate::log_file::Event;

/// A service that succeeds within this time has ended at once.
const AT_ONCE: Duration = Duration::from_secs(1);

/// One that succeeds within this time, and leaves processes, has put itself in the background.
const TIME_TO_DETACH: Duration = Duration::from_secs(5);

/// What a stop command gets once the service's own time to stop is over.
const STOP_COMMAND_STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// Gives a hint to the exit of a service that succeeded too soon.
pub(super) fn explain(exit: &mut Exit, job: &Job, process: &Process, lasted: Duration) {
    if !exit.success() || lasted >= TIME_TO_DETACH {
        return;
    }
    exit.has_detached = process.has_descendants();
    let hint = if exit.has_detached {
        "it put itself in the background; a service must stay in the foreground, so drop its `&` or its daemon option"
    } else if lasted >= AT_ONCE {
        return;
    } else if job.command.is_stdin_open {
        "it ended at once; a job that ends is a Local::Command"
    } else {
        "it ended at once; set `stdin_open: true` if it quits when its input closes, or make it a Local::Command"
    };
    exit.hint = Some(hint.into());
}

/// `exit` is none if the service was stopped.
pub(super) fn end_event(exit: Option<&Exit>) -> Event {
    match exit.map(|exit| exit.ending) {
        Some(Ending::Code(status)) => Event::Exited { status },
        Some(Ending::Signal(signal)) => Event::Killed { signal },
        None => Event::Stopped,
    }
}

pub(super) async fn stop(
    cx: &Cx,
    process: Process,
    stop_command: Option<&Command>,
    log: &Arc<Log>,
) -> Result<Exit, CommandError> {
    let Some(command) = stop_command else {
        return process.stop_from_the_top(cx).await;
    };
    let output = log.clone();
    let command = command
        .clone()
        .env("STEPCLOCK_PID", process.id().to_string())
        .stop_timeout(STOP_COMMAND_STOP_TIMEOUT)
        .on_output(move |_, piece| output.append(piece));
    let ask = async {
        let asked = run_to_end(cx, &command).await;
        let problem = match &asked {
            Ok(()) => return Ok(()),
            Err(CommandError::Failed(exit)) => exit.headline(),
            Err(CommandError::Interrupted(_)) => "did not end within stop_timeout".into(),
            Err(error) => error.to_string(),
        };
        log.append(format!("stepclock: stop_command: {problem}\n").as_bytes());
        asked
    };
    process.stop_by_asking(cx, ask).await
}

/// Unlike [`Command::run`], it leaves nothing in the background.
async fn run_to_end(cx: &Cx, command: &Command) -> Result<(), CommandError> {
    let mut process = command.spawn(cx).await?;
    let exit = process.wait(cx).await;
    process.stop(cx).await?;
    match exit? {
        exit if exit.success() => Ok(()),
        exit => Err(CommandError::Failed(exit)),
    }
}
