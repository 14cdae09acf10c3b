//! Tasks that run beside another, and end when it does.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::{FutureExt, future};

use crate::attempt::{Attempt, Full, attempt};
use crate::scope::Shield;
use crate::sync::Monitor;
use crate::text::Escaped;
use crate::{Cx, GroupHandle, Interrupt, OnFailure, TaskGroup};

/// Runs `body`, which may start background tasks. When `body` ends, the tasks are cancelled and
/// awaited.
///
/// An interrupt reaches only the body, so the background tasks keep running while the body cleans
/// up, until the grace ends.
///
/// A background task that fails cancels the body, and its error is the result. The body's error is
/// the result instead if the body had been interrupted before that, or if its clean-up fails. If the
/// body or a task panics, the others clean up, and then the panic continues from this call.
///
/// Once a yield point in a background task has returned the cancellation, an error from that task
/// is ignored, unless a [shield](Cx::shield) or a member of a group in the task has failed. So do a
/// task's last work, such as a flush, in a shield. If the shield fails after the body has
/// succeeded, this call returns the task's error.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner, with_background};
///
/// let renewals = AtomicU32::new(0);
/// TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     with_background(cx, async |background| {
///         background.spawn("lease", async {
///             loop {
///                 cx.sleep(Duration::from_secs(10)).await?;
///                 renewals.fetch_add(1, Relaxed);
///             }
///         });
///         cx.sleep(Duration::from_secs(35)).await
///     })
///     .await
/// })
/// .run()?;
/// assert_eq!(renewals.into_inner(), 3);
/// # stepclock::ok(())
/// ```
#[track_caller]
pub fn with_background<'a, T, E, F>(
    cx: &'a Cx,
    body: impl FnOnce(Background<'a, E>) -> F,
) -> impl Future<Output = Result<T, E>>
where
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt> + fmt::Display + Send + 'a,
{
    let location = Location::caller();
    let state = Arc::new(Monitor::new(State {
        failure: None,
        clause: String::new(),
        has_late_failure: false,
        body_has_ended: false,
    }));
    let mut group = TaskGroup::new()
        .on_failure(OnFailure::Continue)
        .forget_submitted();
    let background = Background {
        cx,
        group: group.handle(),
        state: state.clone(),
    };
    let tasks = group.run(cx);
    async move {
        let run_body = async {
            let failed = state.until(|state| state.failure.is_some().then_some(()));
            let mut cause = None;
            let watched = async {
                let mut body = pin!(body(background));
                future::poll_fn(|context| {
                    cause = cx.interrupt();
                    body.as_mut().poll(context)
                })
                .await
            };
            let scoped = cx
                .cancel_on(failed, watched)
                .because(|| state.quietly(|state| state.clause.clone()));
            let result = AssertUnwindSafe(scoped).catch_unwind().await;
            let is_from_outside = cause
                .as_ref()
                .zip(cx.interrupt())
                .is_some_and(|(own, outer)| own.has_cause_of(&outer));
            let has_failed_clean_up = cause.as_ref().is_some_and(Interrupt::clean_up_failed);
            state.update(|state| {
                let mut value = None;
                match result {
                    Ok(Ok(success)) => value = Some(success),
                    Ok(Err(error))
                        if (is_from_outside || has_failed_clean_up)
                            && matches!(state.failure, Some(Failure::Error(_))) =>
                    {
                        state.failure = Some(Failure::Error(error));
                        state.has_late_failure = true;
                    }
                    Ok(Err(error)) => state.fail(Failure::Error(error)),
                    Err(panic) => state.fail(Failure::Panic(panic)),
                }
                state.body_has_ended = true;
                value
            })
        };
        let run_tasks = async {
            let ended = state.until(|state| state.body_has_ended.then_some(()));
            let scoped = cx.cancel_on(ended, async { crate::ok(tasks.await) });
            let mut scoped = pin!(scoped.because(|| "its owner has ended".to_owned()));
            // Whatever matters of the report is in the state.
            let _ = future::poll_fn(|context| {
                // That the tasks hear their own cancel must not look like clean-up being cut off.
                let deliveries = cx.shared.deliveries.get();
                let polled = scoped.as_mut().poll(context);
                cx.shared.deliveries.set(deliveries);
                polled
            })
            .await;
            if state.quietly(|state| state.has_late_failure) {
                // Through the shield, this tells an interrupt that the clean-up failed.
                return Err(Stopped);
            }
            Ok(())
        };
        let run_tasks = Shield::new(&cx.shared, location, run_tasks);
        let (value, _) = future::zip(run_body, run_tasks).await;
        match (state.quietly(|state| state.failure.take()), value) {
            (Some(Failure::Panic(panic)), _) => resume_unwind(panic),
            (Some(Failure::Error(error)), _) => Err(error),
            (None, Some(value)) => Ok(value),
            (None, None) => unreachable!("a body that gives no value leaves a failure"),
        }
    }
}

/// Starts tasks for [`with_background`]. A background task can start more tasks through a clone.
pub struct Background<'a, E = Interrupt> {
    cx: &'a Cx,
    group: GroupHandle<'a, (), Stopped>,
    state: Arc<Monitor<State<E>>>,
}

struct State<E> {
    /// The first error, unless there was a panic.
    failure: Option<Failure<E>>,
    /// Why the first task that failed cancels the body.
    clause: String,
    /// A task failed after the body had ended, or the body's error has taken the place of a task's.
    has_late_failure: bool,
    body_has_ended: bool,
}

enum Failure<E> {
    Error(E),
    Panic(Box<dyn Any + Send>),
}

/// What a task gives its group in place of its error, so that observers still see how it ended.
struct Stopped;

impl From<Interrupt> for Stopped {
    fn from(_: Interrupt) -> Self {
        Self
    }
}

impl<E> State<E> {
    fn fail(&mut self, failure: Failure<E>) {
        self.has_late_failure |= self.body_has_ended;
        let takes_over = matches!(
            (&self.failure, &failure),
            (None, _) | (Some(Failure::Error(_)), Failure::Panic(_))
        );
        if takes_over {
            self.failure = Some(failure);
        }
    }
}

impl<'a, E: From<Interrupt> + fmt::Display + Send + 'a> Background<'a, E> {
    /// Starts `task` under a name, as soon as the caller yields. The task may borrow values that
    /// were created before the call to [`with_background`].
    ///
    /// It never starts if the body ends first.
    pub fn spawn(
        &self,
        name: impl Into<Cow<'static, str>>,
        task: impl Future<Output = Result<(), E>> + Send + 'a,
    ) {
        let cx = self.cx;
        let state = self.state.clone();
        let name = name.into();
        let subject = format!("the background task {name:?}");
        let member = async move {
            let mut has_own_failure = false;
            let watched = async {
                let mut task = pin!(task);
                future::poll_fn(|context| {
                    let before = cx.shared.own_failures.get();
                    let polled = task.as_mut().poll(context);
                    // A scope inside the task may have been interrupted earlier, and dealt with.
                    has_own_failure |=
                        cx.shared.own_failures.get() != before && cx.interrupt().is_some();
                    polled
                })
                .await
            };
            let attempted = AssertUnwindSafe(attempt(cx, Duration::MAX, watched));
            let attempted = attempted.catch_unwind().await;
            let failure = match attempted {
                Ok(Attempt::Ended(Ok(())) | Attempt::CutShort(_, Some(Ok(())))) => return Ok(()),
                Ok(Attempt::Ended(Err(error))) => Failure::Error(error),
                Ok(Attempt::CutShort(interrupt, result)) if has_own_failure => {
                    let error = result.and_then(Result::err);
                    Failure::Error(error.unwrap_or_else(|| interrupt.into()))
                }
                // It was told to stop, and has.
                Ok(Attempt::CutShort(..)) => return Err(Stopped),
                Err(panic) => Failure::Panic(panic),
            };
            let clause = match &failure {
                Failure::Error(error) => format!("{subject} failed: {}", Escaped(Full(error))),
                Failure::Panic(_) => format!("{subject} panicked"),
            };
            state.update(|state| {
                if state.failure.is_none() {
                    state.clause = clause;
                }
                state.fail(failure);
            });
            Err(Stopped)
        };
        // A group that is closed is stopping its tasks, so this one is stopped before its start.
        let _ = self.group.submit(name, member);
    }
}

impl<E> Clone for Background<'_, E> {
    fn clone(&self) -> Self {
        Self {
            cx: self.cx,
            group: self.group.clone(),
            state: self.state.clone(),
        }
    }
}

impl<E> fmt::Debug for Background<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background").finish_non_exhaustive()
    }
}
