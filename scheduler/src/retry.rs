//! Running a task again after a transient error.

mod error;

use std::fmt;
use std::time::Duration;

use self::error::Failure;
pub use self::error::RetryError;
use crate::attempt::{Attempt, attempt};
use crate::caller::Caller;
use crate::{Backoff, Cx, Interrupt};

/// Runs `task` until it succeeds, with a pause from `backoff` after each failure.
///
/// By default every error is transient, and only an interrupt ends the attempts. An interrupt is
/// never retried. The pauses are sleeps, which stepping a runner by hand does not shorten. During a
/// pause, the task's note has the form `attempt 2 failed: <error>`.
///
/// ```
/// use std::{cell::Cell, io, time::Duration};
/// use stepclock::{Backoff, FakeClock, TaskRunner, retry};
///
/// let refusals = Cell::new(2);
/// let connect = || async {
///     match refusals.replace(refusals.get() - 1) {
///         0 => Ok("connected"),
///         _ => Err(io::Error::from(io::ErrorKind::ConnectionRefused)),
///     }
/// };
///
/// let (clock, second) = (FakeClock::new(), Duration::from_secs(1));
/// let result = TaskRunner::with_clock(clock.clone(), async |cx| {
///     retry(Backoff::exponential(second), connect)
///         .when(|error| error.kind() == io::ErrorKind::ConnectionRefused)
///         .attempts(5)
///         .run(cx)
///         .await
/// })
/// .run();
/// assert_eq!(result.unwrap(), "connected");
/// assert_eq!(clock.sleeps(), [second, second * 2]);
/// ```
pub fn retry<F, Fut, T, E>(backoff: impl Into<Backoff>, task: F) -> Retry<F, fn(&E) -> bool>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
{
    Retry {
        task,
        is_transient: |_| true,
        settings: Settings {
            backoff: backoff.into(),
            attempts: None,
            attempt_timeout: Duration::MAX,
            timeout: Duration::MAX,
        },
    }
}

/// A task and the rules for trying it again. Made by [`retry`].
#[must_use = "a retry does nothing until it is run"]
pub struct Retry<F, P> {
    task: F,
    is_transient: P,
    settings: Settings,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    backoff: Backoff,
    attempts: Option<u32>,
    attempt_timeout: Duration,
    timeout: Duration,
}

impl<F, Fut, P, T, E> Retry<F, P>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    P: FnMut(&E) -> bool,
    E: From<Interrupt> + fmt::Display,
{
    /// Tries again only after errors that `is_transient` accepts. Any other is fatal.
    pub fn when<Q: FnMut(&E) -> bool>(self, is_transient: Q) -> Retry<F, Q> {
        Retry {
            task: self.task,
            is_transient,
            settings: self.settings,
        }
    }

    /// Gives up after this many attempts, counting the first. The default is no limit.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn attempts(mut self, limit: u32) -> Self {
        assert!(limit > 0, "a retry's limit on attempts must be at least 1");
        self.settings.attempts = Some(limit);
        self
    }

    /// Interrupts each attempt after this long. An attempt that times out counts as a transient
    /// failure, whatever error it returns.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.settings.attempt_timeout = timeout;
        self
    }

    /// Gives up after this long in all, in the middle of an attempt or a pause if need be.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Makes the attempts, the first of them at once, and gives the first success.
    ///
    /// # Errors
    ///
    /// If an error is fatal, the last attempt allowed fails, or an interrupt comes.
    #[track_caller]
    pub fn run(self, cx: &Cx) -> impl Future<Output = Result<T, RetryError<E>>> {
        let caller = Caller::new(cx);
        async move { cx.timeout(self.settings.timeout, self.repeat(caller)).await }
    }

    async fn repeat(mut self, caller: Caller<'_>) -> Result<T, RetryError<E>> {
        let (cx, settings) = (caller.cx, self.settings);
        let (mut attempts, mut last) = (0_u32, None);
        loop {
            attempts = attempts.saturating_add(1);
            let error = match attempt(cx, settings.attempt_timeout, (self.task)()).await {
                Attempt::Ended(Ok(value)) | Attempt::CutShort(_, Some(Ok(value))) => {
                    if last.is_some() {
                        cx.note("");
                    }
                    return Ok(value);
                }
                Attempt::Ended(Err(error)) if (self.is_transient)(&error) => error,
                Attempt::Ended(Err(error)) => return Err(RetryError::Fatal { error, attempts }),
                Attempt::CutShort(cause, result) => {
                    let error = result.and_then(Result::err).unwrap_or_else(|| cause.into());
                    if let Some(interrupt) = cx.interrupt() {
                        return Err(RetryError::Interrupted {
                            interrupt,
                            attempts,
                            last,
                            cut_short: Some(error),
                        });
                    }
                    error
                }
            };
            if settings.attempts == Some(attempts) {
                return Err(RetryError::Exhausted {
                    last: error,
                    attempts,
                });
            }
            cx.note(Failure(attempts, &error).to_string());
            last = Some(error);
            if let Err(interrupt) = caller.sleep(settings.backoff.delay(cx, attempts - 1)).await {
                return Err(RetryError::Interrupted {
                    interrupt,
                    attempts,
                    last,
                    cut_short: None,
                });
            }
        }
    }
}

impl<F, P> fmt::Debug for Retry<F, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Retry").field(&self.settings).finish()
    }
}
