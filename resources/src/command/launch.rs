//! The one place where processes are started. Everything here blocks.

use std::convert::Infallible;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::account::Account;
use super::diagnosis::{self, SHELL};
use super::leader::Leader;
use super::streams::Streams;
use super::terminal::Terminal;
use super::{Command, Output, Process, Program, StartError, descriptor_limit, subreaper};

pub(super) fn spawn(command: Command) -> Result<Process, StartError> {
    let spawned = match &command.attachment {
        Some(attachment) => attachment.wrap(&command).and_then(|it| try_spawn(&it)),
        None => try_spawn(&command),
    };
    spawned.map_err(|error| diagnosis::explain(&command, &error))
}

fn try_spawn(command: &Command) -> io::Result<Process> {
    let terminal = command.foreground.then(Terminal::open).flatten();
    // Whatever can fail comes first, so that an error means that nothing ran.
    let mut streams = Streams::new(command);
    let stdin = match (&command.stdin_socket, &command.stdin) {
        (Some(socket), _) => socket.try_clone()?.into(),
        (None, Some(bytes)) => streams.feed(bytes.clone())?,
        (None, None) if command.foreground => Stdio::inherit(),
        (None, None) => Stdio::null(),
    };
    let [stdout, stderr] = match command.output {
        Output::Capture => streams.capture(false)?,
        Output::Tee => streams.capture(true)?,
        Output::Inherit => [Stdio::inherit(), Stdio::inherit()],
        Output::Stderr => [
            io::stderr().as_fd().try_clone_to_owned()?.into(),
            Stdio::inherit(),
        ],
    };
    let child = start(command, |native| {
        if command.has_own_group {
            native.process_group(0);
        }
        subreaper::spawn(native.stdin(stdin).stdout(stdout).stderr(stderr))
    })?;
    let leader = Leader::new(child);
    descriptor_limit::restore_for(leader.pid());
    let mut process = Process::new(command.clone(), leader, streams);
    if let Some(terminal) = terminal {
        process.lend(terminal)?;
    }
    Ok(process)
}

/// Starts a command for a caller that talks to it itself. What it says of errors is dropped.
#[cfg(feature = "render")]
pub(super) fn piped(
    command: &Command,
) -> io::Result<(Leader, std::process::ChildStdin, std::process::ChildStdout)> {
    let mut child = start(command, |native| {
        native
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // Ctrl-C is for the caller to act on.
        subreaper::spawn(native.process_group(0))
    })?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((Leader::new(child), input, output))
}

/// The id of the user that it runs as, if that is another. The start reports one that is unknown.
pub(super) fn other_user(command: &Command) -> Option<u32> {
    Account::find(command.user.as_deref()?).ok()?.id_if_other()
}

pub(super) fn exec(command: &Command) -> StartError {
    let exec = || {
        let (mut native, account) = translate(command)?;
        if let Some(account) = account {
            account.assume(&mut native)?;
        }
        Err(native.exec())
    };
    let Err::<Infallible, _>(error) = exec();
    diagnosis::explain(command, &error)
}

/// Leaves a `cat` to read `pipe` for as long as anything writes to it.
///
/// A background process would otherwise die of `SIGPIPE` at its next line of output.
pub(super) fn keep_reading(pipe: OwnedFd, destination: Stdio) -> io::Result<()> {
    rustix::io::ioctl_fionbio(&pipe, false)?;
    let mut cat = std::process::Command::new("cat");
    cat.stdin(pipe)
        .stdout(destination)
        .stderr(Stdio::null())
        .current_dir("/")
        .process_group(0);
    drop(Leader::new(subreaper::spawn(&mut cat)?));
    Ok(())
}

/// Translates `command`, and hands it to `begin` under the right user.
fn start<T: Send>(
    command: &Command,
    begin: impl FnOnce(&mut std::process::Command) -> io::Result<T> + Send,
) -> io::Result<T> {
    match translate(command)? {
        (mut native, Some(account)) => account.start(&mut native, begin),
        (mut native, None) => begin(&mut native),
    }
}

fn translate(command: &Command) -> io::Result<(std::process::Command, Option<Account>)> {
    let mut native = match &command.program {
        Program::Direct(program) => std::process::Command::new(program),
        Program::ShellLine(line) => {
            let mut shell = std::process::Command::new(SHELL);
            // The word after the line is `$0`, which the shell's own messages begin with.
            shell.args(["-c", "--"]).arg(line).arg("sh");
            shell
        }
    };
    native.args(&command.args);
    if let Some(folder) = &command.cwd {
        native.current_dir(folder);
    }
    let account = command.user.as_deref().map(Account::find).transpose()?;
    if let Some(account) = &account {
        account.set_variables(&mut native);
    }
    for (name, value) in &command.env {
        if name.is_empty() || name.as_encoded_bytes().contains(&b'=') {
            let problem = "a variable's name is empty or has an \"=\" in it";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        native.env(name, value);
    }
    Ok((native, account))
}
