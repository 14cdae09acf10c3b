//! Signals, probes and the command that brings them about, under one deadline.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use stepclock::{Cx, Interrupt};

use super::{
    BoxInbox, Handle, Inbox, Listener, MemoryHandle, Shortfall, Signals, WaitCondition, WaitError,
};
use crate::command::{Command, CommandError, Exit};
use crate::probe::{ProbeError, Probes};

/// Waits for signals and for probes together, while a command starts whatever they wait for.
/// This is `stepclock wait` as a task.
///
/// - If the command fails, the wait ends at once.
/// - If the signals or the probes fail, the command may still finish, within the deadline: one bad
///   machine must not abort a half-done deployment.
/// - The signals, the probes and the command must all succeed. When the last of them is done, the
///   handle must hold no more failures than the condition tolerates. If a tolerated failure has
///   replaced a success that was needed, the wait goes on until another sender succeeds.
///
/// Stopping the command takes time, so give the runner a grace longer than its stop timeout.
///
/// ```
/// use stepclock::TaskRunner;
/// use stepclock_resources::command::Command;
/// use stepclock_resources::wait::{Barrier, BarrierError, MemoryHandle, WaitCondition};
///
/// let barrier = Barrier::new()
///     .signals(WaitCondition::new(MemoryHandle::new()))
///     .command(Command::shell("exit 3"));
/// let result = TaskRunner::new(async |cx| barrier.wait(cx).await).run();
/// assert!(matches!(result, Err(BarrierError::Command(_))));
/// ```
#[must_use = "a barrier does nothing until `wait` is awaited"]
pub struct Barrier<'a> {
    condition: Option<WaitCondition<MemoryHandle>>,
    listener: Option<(&'a Listener, BoxInbox<'a>)>,
    probes: Option<&'a Probes>,
    command: Option<Command>,
    timeout: Duration,
    on_event: Box<dyn Fn(BarrierEvent<'_>) + Send + Sync + 'a>,
}

/// News from a [`Barrier`] that is still waiting. Each comes at most once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum BarrierEvent<'a> {
    /// The signals and the probes have their verdict. The command may still be running.
    Verdict(Result<(), &'a BarrierError>),
    /// The command has ended, or has been stopped.
    CommandEnded(Result<&'a Exit, &'a CommandError>),
}

/// Why a [`Barrier`] was not passed: the first thing that went wrong.
#[derive(Debug)]
#[non_exhaustive]
pub enum BarrierError {
    /// More senders reported a failure than are tolerated.
    Failure(Signals),
    /// A probe can never succeed.
    Probe(ProbeError),
    /// The command failed.
    Command(CommandError),
    /// Time ran out. It holds the shortfall if signals were missing. The probes' states show which
    /// probes were not ready.
    Timeout(Option<Shortfall>),
    /// The wait was cancelled, or it stalled on a fake clock.
    Interrupted(Interrupt),
}

impl fmt::Display for BarrierError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure(signals) => WaitError::Failure(signals.clone()).fmt(f),
            Self::Probe(error) => error.fmt(f),
            Self::Command(error) => error.fmt(f),
            Self::Timeout(Some(shortfall)) => WaitError::Timeout(shortfall.clone()).fmt(f),
            Self::Timeout(None) => f.write_str("timed out"),
            Self::Interrupted(interrupt) => interrupt.fmt(f),
        }
    }
}

impl Error for BarrierError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failure(_) | Self::Timeout(None) => None,
            Self::Probe(error) => error.source(),
            Self::Command(error) => error.source(),
            Self::Timeout(Some(shortfall)) => Some(&shortfall.interrupt),
            Self::Interrupted(interrupt) => Some(interrupt),
        }
    }
}

impl From<Interrupt> for BarrierError {
    fn from(interrupt: Interrupt) -> Self {
        if interrupt.is_timeout() {
            Self::Timeout(None)
        } else {
            Self::Interrupted(interrupt)
        }
    }
}

impl From<ProbeError> for BarrierError {
    fn from(error: ProbeError) -> Self {
        match error.interrupt() {
            Some(interrupt) => interrupt.clone().into(),
            None => Self::Probe(error),
        }
    }
}

impl<'a> Barrier<'a> {
    /// A barrier with nothing to wait for yet, and no timeout.
    pub fn new() -> Self {
        Self {
            condition: None,
            listener: None,
            probes: None,
            command: None,
            timeout: Duration::MAX,
            on_event: Box::new(|_| {}),
        }
    }

    /// Waits for this condition.
    pub fn signals(mut self, condition: WaitCondition<MemoryHandle>) -> Self {
        self.condition = Some(condition);
        self
    }

    /// Serves this listener for as long as the wait lasts. `inbox` feeds the condition's handle.
    pub fn listener(mut self, listener: &'a Listener, inbox: impl Inbox + 'a) -> Self {
        self.listener = Some((listener, inbox.boxed()));
        self
    }

    /// Waits for these probes.
    pub fn probes(mut self, probes: &'a Probes) -> Self {
        self.probes = Some(probes);
        self
    }

    /// Starts this command when the wait starts, and waits for it to exit.
    pub fn command(mut self, command: Command) -> Self {
        self.command = Some(command);
        self
    }

    /// Gives up after this long, and stops the command. `Duration::MAX` means never.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Calls this as soon as there is news, which can be long before the wait ends.
    pub fn on_event(mut self, on_event: impl Fn(BarrierEvent<'_>) + Send + Sync + 'a) -> Self {
        self.on_event = Box::new(on_event);
        self
    }

    /// Waits until everything is ready and the command has exited.
    ///
    /// # Errors
    ///
    /// See [`BarrierError`].
    pub async fn wait(&self, cx: &Cx) -> Result<(), BarrierError> {
        match &self.listener {
            Some((listener, inbox)) => listener.serve_while(cx, inbox, self.pass(cx)).await?,
            None => self.pass(cx).await?,
        }
        // Only now can no more failures be acknowledged.
        self.check_for_failure()?;
        match self.signals_if_short() {
            Some(signals) => Err(BarrierError::Failure(signals)),
            None => Ok(()),
        }
    }

    async fn pass(&self, cx: &Cx) -> Result<(), BarrierError> {
        let mut verdict = Ok(());
        let judge = async {
            match self.judge(cx).await {
                Err(interrupted @ BarrierError::Interrupted(_)) => return Err(interrupted),
                judged => verdict = judged,
            }
            (self.on_event)(BarrierEvent::Verdict(verdict.as_ref().copied()));
            Ok(())
        };
        let deadline = cx.now() + self.timeout;
        let both = cx.try_join(judge, self.run_command(cx));
        let both = cx.timeout(self.timeout, both).await;
        verdict?;
        match both {
            Err(interrupted @ BarrierError::Interrupted(_)) => Err(interrupted),
            Err(error) => self.check_for_failure().and(Err(error)),
            Ok(_) => cx.timeout_at(deadline, self.regain_quorum(cx)).await,
        }
    }

    /// Waits again if a success that the condition counted has since turned into a failure.
    async fn regain_quorum(&self, cx: &Cx) -> Result<(), BarrierError> {
        self.check_for_failure()?;
        match self.signals_if_short() {
            Some(_) => self.wait_for_signals(cx).await,
            None => Ok(()),
        }
    }

    async fn wait_for_signals(&self, cx: &Cx) -> Result<(), BarrierError> {
        let Some(condition) = &self.condition else {
            return Ok(());
        };
        match condition.wait(cx).await {
            Ok(_) => Ok(()),
            Err(WaitError::Interrupted(interrupt)) => Err(interrupt.into()),
            Err(WaitError::Handle(_)) => unreachable!("a memory handle gives no errors"),
            Err(WaitError::Failure(signals)) => Err(BarrierError::Failure(signals)),
            Err(WaitError::Timeout(shortfall)) => Err(BarrierError::Timeout(Some(shortfall))),
        }
    }

    async fn judge(&self, cx: &Cx) -> Result<(), BarrierError> {
        // At the deadline both sides end, and the signals have more to say than the probes.
        let mut from_signals = None;
        let signals = async {
            let mut waited = self.wait_for_signals(cx).await;
            if let Err(BarrierError::Timeout(shortfall)) = &mut waited {
                from_signals = shortfall.take();
            }
            waited
        };
        let judged = cx.try_join(signals, self.probe(cx)).await;
        self.check_for_failure()?;
        match judged {
            Err(BarrierError::Timeout(_)) => Err(BarrierError::Timeout(from_signals)),
            Err(error) => Err(error),
            Ok(_) => self.regain_quorum(cx).await,
        }
    }

    async fn probe(&self, cx: &Cx) -> Result<(), BarrierError> {
        let Some(probes) = self.probes else {
            return Ok(());
        };
        let ready = async { Ok(probes.wait(cx).await?) };
        let Some(condition) = &self.condition else {
            return ready.await;
        };
        // The condition stops looking once it has enough, but a failure still counts.
        let failure = async {
            let handle = condition.handle();
            loop {
                let counts = handle.current_counts();
                if condition.goal().ends_in_failure(&handle.received()) {
                    self.check_for_failure()?;
                }
                handle.changed(cx, counts).await?;
            }
        };
        cx.race(ready, failure).await
    }

    async fn run_command(&self, cx: &Cx) -> Result<(), BarrierError> {
        let Some(command) = &self.command else {
            return Ok(());
        };
        let ended = command.run(cx).await;
        (self.on_event)(BarrierEvent::CommandEnded(ended.as_ref()));
        match (ended, cx.interrupt()) {
            (Ok(_), _) => Ok(()),
            (Err(CommandError::Interrupted(interrupt)), _) | (Err(_), Some(interrupt)) => {
                Err(interrupt.into())
            }
            (Err(error), None) => Err(BarrierError::Command(error)),
        }
    }

    /// The signals, if there are too few successes among them.
    fn signals_if_short(&self) -> Option<Signals> {
        let condition = self.condition.as_ref()?;
        let signals = condition.handle().received();
        let goal = condition.goal();
        (goal.received(&signals) < goal.needed()).then_some(signals)
    }

    fn check_for_failure(&self) -> Result<(), BarrierError> {
        let Some(condition) = &self.condition else {
            return Ok(());
        };
        let signals = condition.handle().received();
        if condition.goal().has_too_many_failures(signals.counts()) {
            return Err(BarrierError::Failure(signals));
        }
        Ok(())
    }
}

impl Default for Barrier<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Barrier<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Barrier")
            .field("condition", &self.condition)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
