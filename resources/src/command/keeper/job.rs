//! What a keeper is asked to do, and the form in which it gets that.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::command::{Command, Program, UnixSignal, descriptor_limit};
use crate::log_file::LogFile;

/// A command for a keeper to run. Its output is always captured, and it has no terminal.
#[derive(Clone)]
#[must_use]
pub struct Job {
    pub(super) command: Command,
    pub(super) script: Option<String>,
    pub(super) timeout: Duration,
    pub(super) log: Option<LogFile>,
    pub(super) is_service: bool,
    /// The process with whose death the command is stopped, if it is [attached](super::attached).
    pub(super) attached_to: Option<u32>,
    /// The soft limit on open files that the command gets, if the keeper has inherited another.
    pub(super) descriptor_limit: Option<u64>,
    pub(super) stop_command: Option<Command>,
    pub(super) awaited_texts: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Wire {
    folder: OsString,
    #[serde(flatten)]
    command: WireCommand,
    script: Option<String>,
    timeout: Duration,
    log: Option<OsString>,
    is_service: bool,
    #[serde(default)]
    attached_to: Option<u32>,
    #[serde(default)]
    descriptor_limit: Option<u64>,
    #[serde(default)]
    stop_command: Option<WireCommand>,
    #[serde(default)]
    awaited_texts: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct WireCommand {
    program: OsString,
    is_shell_line: bool,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<OsString>,
    user: Option<String>,
    stdin: Option<Vec<u8>>,
    stop_signal: i32,
    stop_timeout: Duration,
    #[serde(default)]
    is_stdout_private: bool,
    #[serde(default)]
    is_stdin_open: bool,
}

impl From<Command> for WireCommand {
    fn from(command: Command) -> Self {
        let is_shell_line = matches!(command.program, Program::ShellLine(_));
        let (Program::Direct(program) | Program::ShellLine(program)) = command.program;
        Self {
            program,
            is_shell_line,
            args: command.args,
            env: command.env,
            cwd: command.cwd.map(Into::into),
            user: command.user,
            stdin: command.stdin.as_deref().map(Vec::from),
            stop_signal: command.stop_signal.0.as_raw(),
            stop_timeout: command.stop_timeout,
            is_stdout_private: command.is_stdout_private,
            is_stdin_open: command.is_stdin_open,
        }
    }
}

impl WireCommand {
    fn into_command(self) -> Command {
        let program = if self.is_shell_line {
            Program::ShellLine(self.program)
        } else {
            Program::Direct(self.program)
        };
        Command {
            args: self.args,
            env: self.env,
            cwd: self.cwd.map(Into::into),
            user: self.user,
            stdin: self.stdin.map(Into::into),
            stop_signal: UnixSignal(
                Signal::from_named_raw(self.stop_signal).unwrap_or(Signal::TERM),
            ),
            stop_timeout: self.stop_timeout,
            is_stdout_private: self.is_stdout_private,
            is_stdin_open: self.is_stdin_open,
            ..Command::of(program)
        }
    }
}

impl Job {
    /// Runs `command`, with no timeout and no log.
    pub fn new(command: Command) -> Self {
        Self {
            command,
            script: None,
            timeout: Duration::MAX,
            log: None,
            is_service: false,
            attached_to: None,
            descriptor_limit: None,
            stop_command: None,
            awaited_texts: Vec::new(),
        }
    }

    /// Puts `text` in a private file for as long as the command runs, and gives the command that
    /// file's path as its last argument.
    pub fn script(mut self, text: impl Into<String>) -> Self {
        self.script = Some(text.into());
        self
    }

    /// Stops the command after this long, whether or not anyone is waiting for it.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Adds both streams of output to `log`. What the command leaves in the background is logged
    /// too, until the folder that holds the run's folder is removed.
    pub fn log(mut self, log: LogFile) -> Self {
        self.log = Some(log);
        self
    }

    /// Treats the command as a service. The stop signal goes to its own process first, nothing that
    /// it started outlives that process, and its standard output is only logged.
    pub fn service(mut self) -> Self {
        self.is_service = true;
        self
    }

    /// Has a service stopped by this command, in place of the stop signal.
    #[cfg(feature = "local")]
    pub(crate) fn stop_command(mut self, command: Option<Command>) -> Self {
        self.stop_command = command;
        self
    }

    /// Has the keeper make the [flag](super::printed_flag) of each text, once it is in the output.
    #[cfg(feature = "local")]
    pub(crate) fn await_texts(mut self, texts: Vec<String>) -> Self {
        self.awaited_texts = texts;
        self
    }

    /// Gives one line.
    pub(super) fn encode(&self, folder: &Path) -> io::Result<Vec<u8>> {
        let mut line = serde_json::to_vec(&Wire {
            folder: folder.into(),
            command: self.command.clone().into(),
            script: self.script.clone(),
            timeout: self.timeout,
            log: self.log.as_ref().map(|log| log.path().into()),
            is_service: self.is_service,
            attached_to: self.attached_to,
            descriptor_limit: descriptor_limit::original(),
            stop_command: self.stop_command.clone().map(Into::into),
            awaited_texts: self.awaited_texts.clone(),
        })?;
        line.push(b'\n');
        Ok(line)
    }

    /// A job that was cut off by its sender's death does not parse, and so never runs.
    pub(super) fn decode(line: &[u8]) -> io::Result<(Self, PathBuf)> {
        let wire: Wire = serde_json::from_slice(line)
            .map_err(|error| io::Error::other(format!("there is no job on stdin: {error}")))?;
        let job = Self {
            command: wire.command.into_command(),
            script: wire.script,
            timeout: wire.timeout,
            log: wire.log.map(LogFile::new),
            is_service: wire.is_service,
            attached_to: wire.attached_to,
            descriptor_limit: wire.descriptor_limit,
            stop_command: wire.stop_command.map(WireCommand::into_command),
            awaited_texts: wire.awaited_texts,
        };
        Ok((job, wire.folder.into()))
    }
}

/// Leaves out the script, which may hold secrets.
impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Job").field(&self.command).finish()
    }
}
