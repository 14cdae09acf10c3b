//! Waiting for ports, URLs, sockets, files and commands. Needs the `probe` feature.
//!
//! A [`Probe`] checks one [`Target`] until it is ready, and [`Probes`] does so for several at once.
//! Neither has a deadline of its own: that is the runner's, or [`Cx::timeout`]'s.

mod attempt;
mod database;
mod error;
mod set;
mod state;
mod target;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use stepclock::Cx;

pub use self::error::ProbeError;
pub use self::set::Probes;
pub use self::state::TargetState;
use self::target::Kind;
pub use self::target::{Target, TargetError};
use self::watch::Watcher;
use crate::command::Command;
use crate::http::{Client, Header, Statuses};

/// A check holds nothing worth a long clean-up, and the deadline should not wait for one.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// A target, and what it takes to be ready. Settings that do not apply to it are ignored.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
/// use stepclock_resources::probe::Probe;
///
/// let probe = Probe::new("file:/no/such/flag".parse()?);
/// let error = TaskRunner::with_clock(FakeClock::new(), async |cx| probe.wait(cx).await)
///     .timeout(Duration::from_secs(2))
///     .run()
///     .unwrap_err();
/// assert_eq!(error.to_string(), "timed out waiting for file:/no/such/flag (no such file)");
/// # Ok::<(), stepclock_resources::probe::TargetError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a probe does nothing until it is waited for"]
pub struct Probe {
    target: Target,
    gone: bool,
    interval: Option<Duration>,
    attempt_timeout: Option<Duration>,
    contains: Option<String>,
    newer_than: Option<SystemTime>,
    statuses: Statuses,
    headers: Vec<Header>,
    follows_redirects: bool,
    client: Client,
    /// Run only for a `cmd:` target.
    command: Command,
    folder: PathBuf,
}

impl Probe {
    /// Waits for `target` to be ready.
    pub fn new(target: Target) -> Self {
        let line = if let Kind::Command(line) = &target.kind {
            line.as_str()
        } else {
            ""
        };
        let command = Command::shell(line).stop_timeout(STOP_TIMEOUT);
        Self {
            client: Client::new(),
            target,
            gone: false,
            interval: None,
            attempt_timeout: None,
            contains: None,
            newer_than: None,
            statuses: Statuses::default(),
            headers: Vec::new(),
            follows_redirects: true,
            command,
            folder: PathBuf::new(),
        }
    }

    /// Waits for the target to go away instead.
    ///
    /// That takes evidence, such as a refused connection, another status or a missing file. A server
    /// that hangs, a bad certificate, a broken proxy or a command that cannot run is not gone.
    pub fn gone(mut self) -> Self {
        self.gone = true;
        self
    }

    /// Fixes the pause between attempts.
    ///
    /// By default it starts at 10 ms and doubles: up to 50 ms for loopback ports, Unix sockets and
    /// files, and up to 500 ms for the rest.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = Some(interval);
        self
    }

    /// Fixes how long an attempt may take before it is given up.
    ///
    /// By default that is 5 s, or 10 s for a command, and doubles whenever it is reached, so that
    /// a slow target passes in the end. [`check`](Self::check) has no default.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.attempt_timeout = Some(timeout);
        self
    }

    /// Requires this text in the body or the file, which may be UTF-8, or UTF-16 with a BOM.
    pub fn contains(mut self, text: impl Into<String>) -> Self {
        self.contains = Some(text.into()).filter(|text| !text.is_empty());
        self
    }

    /// Requires a file to have been modified after `time`.
    pub fn newer_than(mut self, time: SystemTime) -> Self {
        self.newer_than = Some(time);
        self
    }

    /// Sets the HTTP statuses that count as ready. A redirect that is among them is not followed.
    pub fn status(mut self, statuses: Statuses) -> Self {
        self.statuses = statuses;
        self
    }

    /// Adds a request header. It is not sent on when a redirect leads to another origin.
    pub fn header(mut self, header: Header) -> Self {
        self.headers.push(header);
        self
    }

    /// Does not follow a redirect, but treats it as the answer. By default up to 10 are followed.
    pub fn no_redirect(mut self) -> Self {
        self.follows_redirects = false;
        self
    }

    /// Sets the HTTP client, for its certificates and proxies.
    pub fn client(mut self, client: Client) -> Self {
        self.client = client;
        self
    }

    /// Sets a variable for a `cmd:` target.
    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.map_command(|command| command.env(name, value))
    }

    /// Sets the folder in which a `cmd:` target runs, and in which a relative `file:` is found.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        self.folder = folder.clone();
        self.map_command(|command| command.cwd(folder))
    }

    /// Sets the [user](Command::user) of a `cmd:` target.
    pub fn user(self, user: impl Into<String>) -> Self {
        self.map_command(|command| command.user(user))
    }

    /// Has a `cmd:` target run under a keeper, which stops it if this process dies.
    #[cfg(feature = "local")]
    pub(crate) fn attached(self, keeper: &crate::command::keeper::Keeper) -> Self {
        self.map_command(|command| command.attached(keeper, true))
    }

    fn map_command(mut self, change: impl FnOnce(Command) -> Command) -> Self {
        self.command = change(self.command);
        self
    }

    /// Checks at once and then at intervals, until the target is ready.
    ///
    /// What it saw last is the task's note. No socket or process outlives an attempt.
    ///
    /// # Errors
    ///
    /// If the task is interrupted, or no later attempt could succeed.
    pub async fn wait(&self, cx: &Cx) -> Result<TargetState, ProbeError> {
        Watcher::new(self, &|_| ()).wait(cx).await
    }

    /// Checks once. The state says whether the target was ready.
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait).
    pub async fn check(&self, cx: &Cx) -> Result<TargetState, ProbeError> {
        Watcher::new(self, &|_| ()).check(cx).await
    }
}
