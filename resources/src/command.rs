//! Child processes as tasks. Needs the `command` feature.
//!
//! A [`Command`] runs in a process group of its own. It ends when its process exits, and an
//! interrupt stops it together with everything that it started.
//!
//! Linux is the tested platform. On other Unixes a stop covers only the process group, and a
//! [user](Command::user) gets no supplementary groups.

mod account;
mod descriptor_limit;
mod diagnosis;
mod error;
mod exit;
pub mod keeper;
mod launch;
mod leader;
mod process;
mod shell_line;
pub(crate) mod shortage;
mod signal;
mod streams;
mod subreaper;
mod table;
mod tail;
mod terminal;
mod tree;

use std::ffi::OsString;
use std::fmt;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stepclock::Cx;

pub use self::descriptor_limit::raise_descriptor_limit;
pub use self::error::{CommandError, StartError, Survivors};
pub use self::exit::Exit;
pub use self::process::Process;
pub use self::shell_line::with_exec;
pub use self::signal::UnixSignal;
pub(crate) use self::signal::name_of;
pub use self::streams::{Output, Stream};
pub use self::subreaper::Subreaper;
use crate::text::{masked, printable};

const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// A program to run, and how to run and stop it.
///
/// ```
/// use stepclock::TaskRunner;
/// use stepclock_resources::command::Command;
///
/// let greet = Command::shell(r#"echo "hello, $NAME""#).env("NAME", "world");
/// let exit = TaskRunner::new(async |cx| greet.run(cx).await).run()?;
/// assert_eq!(exit.last_output(), "hello, world");
/// # Ok::<(), stepclock_resources::command::CommandError>(())
/// ```
#[derive(Clone)]
#[must_use = "a command does nothing until it is run"]
pub struct Command {
    program: Program,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    cwd: Option<PathBuf>,
    user: Option<String>,
    stdin: Option<Arc<[u8]>>,
    /// Whether its input stays open after those bytes.
    is_stdin_open: bool,
    /// Its input, in place of those bytes. Only a keeper has one.
    stdin_socket: Option<Arc<OwnedFd>>,
    output: Output,
    on_output: Option<streams::Callback>,
    /// Whether standard output is kept out of messages and logs.
    is_stdout_private: bool,
    foreground: bool,
    /// Only a keeper has none: it makes a session, which the leader of a group cannot.
    has_own_group: bool,
    /// A keeper that is to start it, and to stop it if this process dies.
    attachment: Option<keeper::Attachment>,
    /// Whether it is such a keeper, which passes a stop on by itself.
    is_attached_keeper: bool,
    stop_signal: UnixSignal,
    stop_timeout: Duration,
}

#[derive(Clone)]
enum Program {
    Direct(OsString),
    ShellLine(OsString),
}

impl Command {
    /// Runs `program` directly, with no shell. A name with no `/` is looked up in `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self::of(Program::Direct(program.into()))
    }

    /// Runs `line` under `sh -c`. Any [arguments](Self::arg) become `$1`, `$2` and so on.
    pub fn shell(line: impl Into<OsString>) -> Self {
        Self::of(Program::ShellLine(line.into()))
    }

    fn of(program: Program) -> Self {
        Self {
            program,
            args: Vec::new(),
            env: Vec::new(),
            cwd: None,
            user: None,
            stdin: None,
            is_stdin_open: false,
            stdin_socket: None,
            output: Output::Capture,
            on_output: None,
            foreground: false,
            has_own_group: true,
            attachment: None,
            is_attached_keeper: false,
            is_stdout_private: false,
            stop_signal: UnixSignal::TERM,
            stop_timeout: STOP_TIMEOUT,
        }
    }

    /// Adds an argument, which is passed byte for byte.
    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, on top of this process's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the folder to run in.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Runs as this user, given by name or number, with its groups, `HOME`, `USER` and `LOGNAME`.
    ///
    /// With `USER:GROUP`, that is its only group. Only root can become another user. An empty name leaves the user unchanged.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.user = Some(user.into()).filter(|user| !user.is_empty());
        self
    }

    /// Feeds these bytes to its standard input, which is otherwise empty.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into().into());
        self
    }

    /// Gives it an input that never ends.
    #[cfg(feature = "local")]
    pub(crate) fn stdin_open(mut self) -> Self {
        self.is_stdin_open = true;
        self.stdin([])
    }

    /// Sets where its output goes. The default is [`Output::Capture`].
    pub fn output(mut self, output: Output) -> Self {
        self.output = output;
        self
    }

    /// Calls `callback` with each piece of output, under [`Output::Capture`] and [`Output::Tee`].
    ///
    /// It is called inside a step, so it must not block.
    pub fn on_output(mut self, callback: impl Fn(Stream, &[u8]) + Send + Sync + 'static) -> Self {
        self.on_output = Some(Arc::new(callback));
        self
    }

    /// Keeps its standard output out of messages and logs.
    #[cfg(feature = "local")]
    pub(crate) fn private_stdout(mut self, is_private: bool) -> Self {
        self.is_stdout_private = is_private;
        self
    }

    /// Gives it this process's standard input, and lends it the terminal so that it can prompt.
    ///
    /// Until it exits, Ctrl-C reaches the command alone. If that kills it, [`run`](Self::run) stops
    /// what it left in the background. Ctrl-Z suspends this process with it.
    pub fn foreground(mut self) -> Self {
        self.foreground = true;
        self
    }

    /// Sets the signal that asks it to stop. The default is [`UnixSignal::TERM`].
    pub fn stop_signal(mut self, signal: UnixSignal) -> Self {
        self.stop_signal = signal;
        self
    }

    /// Sets how long it has between the stop signal and `KILL`. The default is 10 s.
    ///
    /// The grace of an interrupted task cuts this short, so give the runner a longer one.
    pub fn stop_timeout(mut self, timeout: Duration) -> Self {
        self.stop_timeout = timeout;
        self
    }

    /// Runs it until its process exits. What that leaves in the background is left alone.
    ///
    /// An interrupt [stops](Process::stop) it first. Dropping the future sends `KILL` to the same
    /// processes, and does not wait for them.
    ///
    /// # Errors
    ///
    /// Any end but exit status 0 is an error.
    pub async fn run(&self, cx: &Cx) -> Result<Exit, CommandError> {
        let mut process = self.spawn(cx).await?;
        let error = match process.wait(cx).await {
            Ok(exit) if self.foreground && exit.is_from_keyboard() => CommandError::Failed(exit),
            Ok(exit) => {
                process.release(cx).await?;
                return if exit.success() {
                    Ok(exit)
                } else {
                    Err(CommandError::Failed(exit))
                };
            }
            Err(error) => error,
        };
        match process.stop(cx).await {
            Err(survivors @ CommandError::Survivors(_)) => Err(survivors),
            _ => Err(error),
        }
    }

    /// Starts it, for a caller that signals it or decides itself when it stops.
    ///
    /// While the system is short of descriptors, processes or memory, it waits and says so.
    ///
    /// # Errors
    ///
    /// If it cannot be started, or the task is interrupted before it has been.
    pub async fn spawn(&self, cx: &Cx) -> Result<Process, CommandError> {
        let mut failures = 0;
        loop {
            if let Some(interrupt) = cx.interrupt() {
                return Err(interrupt.into());
            }
            let command = self.clone();
            // A launch that has begun is seen through, so that the process has an owner to stop it.
            let launch = cx.io(blocking::unblock(|| launch::spawn(command)));
            match cx.shield(launch).await? {
                Err(StartError {
                    shortage: Some(shortage),
                    ..
                }) => shortage.pause(cx, failures).await?,
                launched => return Ok(launched?),
            }
            failures = failures.saturating_add(1);
        }
    }

    /// Replaces this process with the command, which keeps its id, group and standard streams.
    ///
    /// It returns only on failure, and by then the folder and the user may have changed.
    pub fn exec(&self) -> StartError {
        launch::exec(self)
    }
}

/// Shows the line, or the program and its arguments, with passwords masked.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Program::Direct(first) | Program::ShellLine(first)) = &self.program;
        f.write_str(&printable(&masked(&first.to_string_lossy())))?;
        for arg in &self.args {
            write!(f, " {}", printable(&masked(&arg.to_string_lossy())))?;
        }
        Ok(())
    }
}

/// Leaves out the environment and the input, where secrets are usually passed.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Command").field(&self.to_string()).finish()
    }
}
