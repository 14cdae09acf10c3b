//! Asking a check until it answers that something is ready.

mod error;
mod progress;

use std::fmt;
use std::time::Duration;

pub use self::error::PollError;
use self::progress::{Progress, Step};
use crate::attempt::{Attempt, Full, attempt};
use crate::caller::Caller;
use crate::time::Span;
use crate::{Backoff, Cx};

/// What one check of a [`poll`] found. A check reports a fatal error by returning `Err`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check<T> {
    /// The wait is over, and this is its value.
    Ready(T),
    /// The wait goes on, and this is how things stand.
    NotYet(String),
    /// The check could not find out, because of this error. A later one may.
    Transient(String),
}

impl<T> Check<T> {
    /// Not ready, with an observation such as `2 of 3 nodes have joined`.
    pub fn not_yet(observation: impl fmt::Display) -> Self {
        Self::NotYet(observation.to_string())
    }

    /// Not known, because of an error that may pass, such as `connection refused`.
    pub fn transient(error: impl fmt::Display) -> Self {
        Self::Transient(Full(error).to_string())
    }
}

/// Asks `check` until it answers [`Check::Ready`], with a pause from `backoff` after each answer.
///
/// The first check is made at once, and checks never overlap. What the last one saw is the task's
/// note, so an observer hears only of changes, and a timeout says how things stood. The pauses are
/// sleeps, which stepping a runner by hand does not shorten.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Check, Cx, FakeClock, TaskRunner, poll};
///
/// async fn all_joined(cx: &Cx) -> stepclock::Result<Check<()>> {
///     Ok(match cx.io(async { 2 }).await? {
///         3 => Check::Ready(()),
///         joined => Check::not_yet(format!("{joined} of 3 nodes have joined")),
///     })
/// }
///
/// let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     poll(Duration::from_secs(5), || all_joined(cx))
///         .timeout(Duration::from_secs(600))
///         .run(cx)
///         .await
/// })
/// .run()
/// .unwrap_err();
/// assert!(error.is_timeout());
/// assert_eq!(error.last_seen(), Some("2 of 3 nodes have joined"));
/// ```
pub fn poll<F, Fut, T, E>(backoff: impl Into<Backoff>, check: F) -> Polling<F>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<Check<T>, E>>,
{
    Polling {
        check,
        settings: Settings {
            backoff: backoff.into(),
            in_a_row: 1,
            attempt_timeout: Duration::MAX,
            progress_timeout: Duration::MAX,
            timeout: Duration::MAX,
        },
    }
}

/// A check and the rules for asking it. Made by [`poll`].
#[must_use = "a poll does nothing until it is run"]
pub struct Polling<F> {
    check: F,
    settings: Settings,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    backoff: Backoff,
    in_a_row: u32,
    attempt_timeout: Duration,
    progress_timeout: Duration,
    timeout: Duration,
}

impl<F, Fut, T, E> Polling<F>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<Check<T>, E>>,
{
    /// Gives up after this long in all, in the middle of a check or a pause if need be.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Interrupts each check after this long, and counts that as a transient error.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.settings.attempt_timeout = timeout;
        self
    }

    /// Gives up when the observation has not changed for this long. A transient error does not
    /// count as a change.
    pub fn progress_timeout(mut self, timeout: Duration) -> Self {
        self.settings.progress_timeout = timeout;
        self
    }

    /// Requires this many ready answers in a row, and gives the value of the last.
    ///
    /// # Panics
    ///
    /// If `times` is zero.
    #[track_caller]
    pub fn in_a_row(mut self, times: u32) -> Self {
        assert!(times > 0, "a poll's `in_a_row` must be at least 1");
        self.settings.in_a_row = times;
        self
    }

    /// Makes the checks, and gives the value of the ready answer.
    ///
    /// A check's answer counts even if it comes in the step in which the deadline passes. It is
    /// ignored if a yield point in the check has returned an interrupt. A ready answer is also
    /// ignored once the caller is cancelled.
    ///
    /// # Errors
    ///
    /// If a check fails, time runs out, or the caller is interrupted.
    #[track_caller]
    pub fn run(self, cx: &Cx) -> impl Future<Output = Result<T, PollError<E>>> {
        let caller = Caller::new(cx);
        async move {
            let mut progress = Progress::new(self.settings.in_a_row);
            let value = cx
                .timeout(self.settings.timeout, self.repeat(caller, &mut progress))
                .await?;
            // Asked out here, since inside, a timeout that came first would hide a cancellation.
            if let Some(interrupt) = cx.interrupt().filter(|cause| !cause.is_timeout()) {
                return Err(progress.interrupted(interrupt, None));
            }
            progress.withdraw_note(cx);
            Ok(value)
        }
    }

    async fn repeat(
        mut self,
        caller: Caller<'_>,
        progress: &mut Progress,
    ) -> Result<T, PollError<E>> {
        let (cx, patience) = (caller.cx, self.settings.progress_timeout);
        loop {
            let spell = self.until_change(caller, progress);
            match cx.timeout(patience, spell).await {
                Ok(None) => {}
                Ok(Some(value)) => return Ok(value),
                Err(PollError::Interrupted {
                    interrupt,
                    last,
                    cut_short,
                }) if cx.interrupt().is_none() => {
                    return Err(PollError::Stuck {
                        interrupt,
                        unchanged_for: patience,
                        last,
                        cut_short,
                    });
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Checks until the wait is over, or the observation changes, which gives `None`.
    async fn until_change(
        &mut self,
        caller: Caller<'_>,
        progress: &mut Progress,
    ) -> Result<Option<T>, PollError<E>> {
        let (cx, settings) = (caller.cx, self.settings);
        loop {
            if let Some(earlier) = progress.checks().checked_sub(1) {
                let pause = caller.sleep(settings.backoff.delay(cx, earlier)).await;
                pause.map_err(|interrupt| progress.interrupted(interrupt, None))?;
            }
            let attempt = attempt(cx, settings.attempt_timeout, (self.check)()).await;
            let answer = match (attempt, cx.interrupt()) {
                (Attempt::Ended(Err(error)), _) => return Err(PollError::Fatal(error)),
                (Attempt::Ended(Ok(answer)), _) => answer,
                (Attempt::CutShort(_, Some(result)), Some(interrupt)) => {
                    return Err(progress.interrupted(interrupt, result.err()));
                }
                (Attempt::CutShort(dropped, None), Some(interrupt)) => {
                    let same_cause = dropped.kind() == interrupt.kind();
                    let interrupt = if same_cause { dropped } else { interrupt };
                    return Err(progress.interrupted(interrupt, None));
                }
                (Attempt::CutShort(..), None) => {
                    let limit = Span::from(settings.attempt_timeout);
                    Check::transient(format_args!("no answer within {limit}"))
                }
            };
            match progress.record(cx, answer) {
                Step::Done(value) => return Ok(Some(value)),
                Step::Changed => return Ok(None),
                Step::Unchanged => {}
            }
        }
    }
}

impl<F> fmt::Debug for Polling<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Polling").field(&self.settings).finish()
    }
}
