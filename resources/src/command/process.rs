//! A command that has been started.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_io::Async;
use blocking::unblock;
use rustix::process::{Signal, kill_process};
use stepclock::Cx;

use super::exit::Ending;
use super::leader::Leader;
use super::streams::Streams;
use super::table::{self, Entry};
use super::terminal::{Loan, Terminal};
use super::tree::Tree;
use super::{Command, CommandError, Exit, Survivors, UnixSignal, diagnosis, subreaper};

/// How long a process has to vanish after `KILL` before it is reported.
pub(super) const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// How often to look for a process's end where the kernel cannot announce it.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// A command that has been started, with everything that it starts in turn.
///
/// End it with [`stop`](Self::stop) or [`release`](Self::release). Dropping it sends `KILL` to all
/// that `stop` would reach, and does not wait.
///
/// ```
/// use stepclock::TaskRunner;
/// use stepclock_resources::command::{Command, CommandError};
///
/// let exit = TaskRunner::new(async |cx| {
///     let server = Command::new("sleep").arg("600").spawn(cx).await?;
///     server.stop(cx).await
/// })
/// .run()?;
/// assert_eq!(exit.to_string(), "killed by SIGTERM");
/// # Ok::<(), CommandError>(())
/// ```
#[must_use = "dropping a process kills it"]
pub struct Process {
    command: Command,
    // Before `tree`: the terminal is taken back while the group's id is still reserved.
    terminal: Option<Loan>,
    tree: Arc<Tree>,
    streams: Streams,
    kill_on_drop: bool,
}

impl Process {
    pub(super) fn new(command: Command, leader: Leader, streams: Streams) -> Self {
        let tree = Arc::new(Tree::new(leader));
        Self {
            command,
            terminal: None,
            tree,
            streams,
            kill_on_drop: true,
        }
    }

    pub(super) fn lend(&mut self, terminal: Terminal) -> io::Result<()> {
        self.terminal = Some(terminal.lend(self.tree.leader.pid())?);
        Ok(())
    }

    /// The id of the process and of its group. It is not reused while this value lives.
    pub fn id(&self) -> u32 {
        self.tree.leader.pid().as_raw_pid().unsigned_abs()
    }

    /// Sends a signal to this process alone. After its exit, that does nothing.
    ///
    /// # Errors
    ///
    /// If the process now belongs to another user.
    pub fn signal(&self, signal: UnixSignal) -> io::Result<()> {
        Ok(kill_process(self.tree.leader.pid(), signal.0)?)
    }

    /// Waits for the process to exit, with any status. Its pipes are read and written only during
    /// this method and [`stop`](Self::stop).
    ///
    /// # Errors
    ///
    /// If the task is interrupted. The process then runs on, and can be waited for again.
    pub async fn wait(&mut self, cx: &Cx) -> Result<Exit, CommandError> {
        let ending = cx
            .io(self.streams.during(self.tree.leader.ending()))
            .await?;
        let ending = ending.map_err(CommandError::Io)?;
        self.terminal = None;
        // The command has ended by itself, which an interrupt from here on must not hide.
        let hint = cx.shield(self.wind_up(cx, ending)).await?;
        Ok(Exit {
            ending,
            last_output: self.streams.last_output(),
            hint,
            has_detached: false,
        })
    }

    /// Dropping it no longer kills it.
    pub(super) fn spare(&mut self) {
        self.kill_on_drop = false;
    }

    /// Serves its pipes until everything that wrote to them has closed them. Gives the last output.
    pub(super) async fn until_silent(&mut self, cx: &Cx) -> stepclock::Result<String> {
        cx.io(self.streams.until_closed()).await?;
        Ok(self.streams.last_output())
    }

    async fn wind_up(&mut self, cx: &Cx, ending: Ending) -> stepclock::Result<Option<String>> {
        cx.io(self.streams.drain()).await?;
        if ending != Ending::Code(127) {
            return Ok(None);
        }
        let command = self.command.clone();
        cx.io(unblock(move || diagnosis::hint(&command))).await
    }

    /// Stops the process, its group and every descendant that can be traced, and reaps it.
    ///
    /// They get the [stop signal](Command::stop_signal), and `KILL` after the
    /// [stop timeout](Command::stop_timeout). This is shielded, so it works in an interrupted task.
    /// If the process has already exited, this stops the processes that it left behind. A daemon
    /// that forked twice and left the group can be traced only under a
    /// [`Subreaper`](super::Subreaper).
    ///
    /// # Errors
    ///
    /// If any are still there 5 s after `KILL`. If the task's grace ends first, they get `KILL` at
    /// once and the error is the interrupt.
    pub async fn stop(mut self, cx: &Cx) -> Result<Exit, CommandError> {
        if self.command.is_attached_keeper {
            let ask = async {
                self.ask_leader_to_stop(cx).await;
                stepclock::ok(())
            };
            cx.shield(ask).await?;
        }
        let stopped = cx.shield(self.stop_tree(cx)).await;
        match stopped {
            Err(CommandError::Survivors(survivors)) => Err(CommandError::Survivors(Survivors {
                interrupt: cx.interrupt(),
                ..survivors
            })),
            other => other,
        }
    }

    /// As [`stop`](Self::stop), but the stop signal goes to this process alone, which may have its
    /// own way with its children. What it leaves gets `TERM`, and the rest of the stop timeout.
    pub(super) async fn stop_from_the_top(mut self, cx: &Cx) -> Result<Exit, CommandError> {
        self.ask_leader_to_stop(cx).await;
        self.stop(cx).await
    }

    /// As [`stop_from_the_top`](Self::stop_from_the_top), but `ask` takes the place of the stop
    /// signal. That is sent only if `ask` fails.
    pub(super) async fn stop_by_asking(
        mut self,
        cx: &Cx,
        ask: impl Future<Output = Result<(), CommandError>>,
    ) -> Result<Exit, CommandError> {
        let began = cx.now();
        let patience = self.command.stop_timeout;
        let _ = self.signal(UnixSignal(Signal::CONT));
        let asked = cx.timeout(patience, self.streams.during(ask)).await;
        self.command.stop_timeout = patience.saturating_sub(cx.now() - began);
        match asked {
            Ok(()) => self.await_leader(cx).await,
            Err(_) => self.ask_leader_to_stop(cx).await,
        }
        self.stop(cx).await
    }

    /// Whether anything that it started is still running. It blocks.
    pub(super) fn has_descendants(&self) -> bool {
        !self.tree.running().is_empty()
    }

    async fn ask_leader_to_stop(&mut self, cx: &Cx) {
        for signal in [self.command.stop_signal, UnixSignal(Signal::CONT)] {
            // If it refuses, it is found again as a survivor.
            let _ = self.signal(signal);
        }
        self.await_leader(cx).await;
    }

    /// Waits for the process to exit, and takes that time from the stop timeout.
    async fn await_leader(&mut self, cx: &Cx) {
        let began = cx.now();
        let patience = self.command.stop_timeout;
        let _ = cx.timeout(patience, self.wait(cx)).await;
        self.command.stop_signal = UnixSignal::TERM;
        self.command.stop_timeout = patience.saturating_sub(cx.now() - began);
    }

    async fn stop_tree(&mut self, cx: &Cx) -> Result<Exit, CommandError> {
        let signal = self.command.stop_signal.0;
        let ask = empty(cx, &self.tree, move |tree| tree.signal(signal));
        let asked = cx
            .timeout(self.command.stop_timeout, self.streams.during(ask))
            .await;
        if asked.is_err() {
            let force = empty(cx, &self.tree, Tree::kill);
            if cx
                .timeout(KILL_TIMEOUT, self.streams.during(force))
                .await
                .is_err()
            {
                let tree = Arc::clone(&self.tree);
                let processes = cx.io(unblock(move || tree.kill())).await?;
                if !processes.is_empty() {
                    return Err(CommandError::Survivors(Survivors {
                        processes,
                        interrupt: None,
                    }));
                }
            }
        }
        // Without a process table only the leader was waited for, and its group may live on.
        self.tree.kill_group();
        self.kill_on_drop = false;
        self.wait(cx).await
    }

    /// Lets the process, and whatever it left in the background, run on without an owner.
    ///
    /// Captured output that they still write goes to a `cat` that is left for the purpose, so that
    /// they do not die of `SIGPIPE`. It is discarded, unless [`Output::Tee`](super::Output::Tee)
    /// leads to a file or a terminal.
    ///
    /// # Errors
    ///
    /// If the task's grace ends meanwhile.
    pub async fn release(mut self, cx: &Cx) -> stepclock::Result<()> {
        self.kill_on_drop = false;
        subreaper::release();
        if self.streams.are_closed() {
            return Ok(());
        }
        cx.shield(cx.io(unblock(self.streams.abandon()))).await
    }
}

/// Signals the tree's members and waits for them, and then any newcomers, until there are none.
async fn empty(
    cx: &Cx,
    tree: &Arc<Tree>,
    signal: impl Fn(&Tree) -> Vec<Entry> + Copy + Send + 'static,
) -> stepclock::Result<()> {
    loop {
        let shared = Arc::clone(tree);
        let members = cx.io(unblock(move || signal(&shared))).await?;
        if members.is_empty() {
            // The caller asks again for the ending, and reports a failure to get it.
            return cx.io(tree.leader.ending()).await.map(drop);
        }
        for member in &members {
            until_gone(cx, member).await?;
        }
    }
}

pub(super) async fn until_gone(cx: &Cx, member: &Entry) -> stepclock::Result<()> {
    let pidfd = table::pidfd(member.pid).and_then(|pidfd| Async::new(pidfd).ok());
    // Checked after opening, so the descriptor is not that of a successor to the id.
    if let Some(pidfd) = pidfd.filter(|_| member.is_running())
        && cx.io(pidfd.readable()).await?.is_ok()
    {
        return Ok(());
    }
    while member.is_running() {
        cx.sleep(LOOK_INTERVAL).await?;
    }
    Ok(())
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.kill_on_drop {
            // Not left to the pool: the program may be about to exit.
            self.tree.kill();
        }
    }
}

impl fmt::Debug for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Process")
            .field("id", &self.id())
            .field("command", &self.command)
            .finish()
    }
}
