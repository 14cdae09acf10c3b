//! `stepclock up -d`: the same command in a session of its own, which lets go of the terminal
//! once the stack is up.
//!
//! Until then it shares its parent's output. Its input is a socket, on which it sends the parent
//! its exit status.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use async_io::Async;
use async_signal::{Signal, Signals};
use futures_lite::future::{or, pending};
use futures_lite::{AsyncReadExt, StreamExt};
use rustix::process::{self, Pid};
use rustix::stdio;

use crate::arguments;
use crate::exit::{Exit, Fatal};

/// Starts the supervisor, and waits until the stack is up or that has ended.
pub(super) fn launch() -> Result<Exit, Fatal> {
    try_launch().map_err(|error| Fatal::failure(format!("cannot start a supervisor: {error}")))
}

fn try_launch() -> io::Result<Exit> {
    let mut signals = Signals::new([Signal::Int, Signal::Term, Signal::Quit])?;
    let (ours, theirs) = UnixStream::pair()?;
    let mut child = supervisor()?.stdin(OwnedFd::from(theirs)).spawn()?;
    let (mut ours, mut code) = (Async::new(ours)?, [0]);
    let pass_on = async {
        while let Some(Ok(signal)) = signals.next().await {
            let signal = process::Signal::from_named_raw(signal as i32);
            // The child is not reaped yet, so the id is still its own.
            let _ = signal.map(|signal| process::kill_process(Pid::from_child(&child), signal));
        }
        pending().await
    };
    if async_io::block_on(or(ours.read(&mut code), pass_on))? == 1 {
        return Ok(Exit::Passed(code[0]));
    }
    let status = child.wait()?;
    let code = status.code().and_then(|code| code.try_into().ok());
    Ok(code.map_or_else(
        || status.signal().map_or(Exit::Failure, Exit::Signal),
        Exit::Passed,
    ))
}

/// This command again. It takes its secrets off the process list as its first step.
fn supervisor() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    let mut words = arguments::real().into_iter().skip(1);
    command.args(words.next()).arg("--detached").args(words);
    Ok(command)
}

/// The process that started this one, and waits for it.
pub(super) struct Parent(());

impl Parent {
    pub(super) fn leave_session() -> Self {
        // It fails only for a group's leader, which a child of `launch` is not.
        let _ = process::setsid();
        Self(())
    }

    /// Lets it exit. Whoever reads its output waits for ours to be closed too.
    pub(super) fn release(self, exit: Exit) {
        let _ = io::stdout().flush();
        // A parent that has been killed needs no answer.
        let _ = rustix::io::write(stdio::stdin(), &[u8::from(exit != Exit::Success)]);
        if let Ok(nowhere) = File::options().read(true).write(true).open("/dev/null") {
            let _ = stdio::dup2_stdin(&nowhere);
            let _ = stdio::dup2_stdout(&nowhere);
            let _ = stdio::dup2_stderr(&nowhere);
        }
    }
}
