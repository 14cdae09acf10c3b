//! A keeper for a short command that is not rejoined after a crash, such as a check or a probe.
//!
//! It has no folder. It passes on the command's output and status, and stops the command when the
//! process that started it dies.

use std::io;
use std::time::Duration;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use futures_lite::future::{or, pending};
use rustix::process::{getpid, getppid, kill_process};
use stepclock::{Cx, TaskRunner};

use super::{Job, Keeper, identity};
use crate::command::process::until_gone;
use crate::command::{Command, CommandError, Exit, Output, Subreaper, launch, streams};

/// What the keeper gets beyond its command's time to stop.
const STOP_MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Attachment {
    keeper: Keeper,
    /// Whether what the command leaves in the background is stopped when it exits.
    stops_background: bool,
}

#[cfg(feature = "local")]
impl Command {
    /// Has it started by a keeper that stops it if this process dies.
    pub(crate) fn attached(mut self, keeper: &Keeper, stops_background: bool) -> Self {
        self.attachment = Some(Attachment {
            keeper: keeper.clone(),
            stops_background,
        });
        self
    }
}

impl Attachment {
    /// The keeper that runs `command`.
    pub(in crate::command) fn wrap(&self, command: &Command) -> io::Result<Command> {
        let mut job = Job::new(command.clone());
        job.is_service = self.stops_background;
        job.attached_to = Some(std::process::id());
        let mut keeper = self.keeper.launcher.command();
        keeper.is_attached_keeper = true;
        keeper.on_output = command.on_output.clone();
        keeper.is_stdout_private = command.is_stdout_private;
        Ok(keeper
            .stdin(job.encode("".as_ref())?)
            .stop_timeout(command.stop_timeout.saturating_add(STOP_MARGIN)))
    }
}

/// Runs the job, and ends this process as the command ended.
pub(super) fn serve(job: &Job, parent: u32) -> io::Result<()> {
    let _subreaper = Subreaper::install()?;
    let signals = Signals::new([Signal::Term, Signal::Int, Signal::Hup, Signal::Quit])?;
    if let Some(user) = launch::other_user(&job.command) {
        streams::hand_over(io::stdout(), user);
        streams::hand_over(io::stderr(), user);
    }
    let runner = TaskRunner::new(async |cx| run(cx, job, parent, signals).await);
    let code = match runner.grace(Duration::MAX).run() {
        Ok(exit) => pass_on(&exit),
        Err(CommandError::Start(error)) => {
            eprintln!("{error}");
            error.shell_code()
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    std::process::exit(code.into())
}

async fn run(cx: &Cx, job: &Job, parent: u32, mut signals: Signals) -> Result<Exit, CommandError> {
    let parent_entry = identity::read(parent);
    let mut process = launch::spawn(job.command.clone().output(Output::Inherit))?;
    let orphaned = async {
        let is_parent = getppid().is_some_and(|it| it.as_raw_pid().unsigned_abs() == parent);
        match parent_entry {
            _ if !is_parent => {}
            Some(parent) => drop(until_gone(cx, &parent).await),
            None => pending().await,
        }
    };
    let stop = async {
        drop(
            cx.io(or(orphaned, async { drop(signals.next().await) }))
                .await,
        );
        None
    };
    match or(async { Some(process.wait(cx).await) }, stop).await {
        Some(exit) if !job.is_service => {
            process.spare();
            exit
        }
        _ => process.stop(cx).await,
    }
}

/// Dies of the signal that ended the command, unless it handles that. Gives the status to exit with.
fn pass_on(exit: &Exit) -> u8 {
    if let Some(hint) = &exit.hint {
        eprintln!("{hint}");
    }
    if let Some(signal) = exit
        .signal()
        .and_then(rustix::process::Signal::from_named_raw)
    {
        // If that fails, the status says as much.
        let _ = kill_process(getpid(), signal);
    }
    exit.shell_code()
}
