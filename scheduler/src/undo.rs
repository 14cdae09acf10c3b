//! Undoing the steps that have taken effect, when a later one fails.

mod error;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, Location, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::FutureExt;

pub use self::error::UndoError;
use self::error::Undone;
use crate::scope::Shield;
use crate::sync::lock;
use crate::text::Text;
use crate::{Cx, Interrupt};

/// Runs `body`. If it fails, times out, is cancelled or panics, undoes its steps in reverse.
///
/// Each compensation is stopped after `budget`, counted from its own start, even in a shield.
/// One that fails or
/// runs out of time does not stop the others. The [error](UndoError) has the first cause, and lists
/// which steps were undone and which were not.
///
/// ```
/// use std::{io, sync::Mutex, time::Duration};
/// use stepclock::{FakeClock, TaskRunner, with_undo};
///
/// let log = Mutex::new(Vec::new());
/// let call = async |what| io::Result::Ok(log.lock().unwrap().push(what));
///
/// let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     with_undo(cx, Duration::from_secs(5), async |undo| {
///         undo.step("volume", call("create"), |()| call("delete")).await?;
///         undo.step("mount", call("mount"), |()| call("unmount")).await?;
///         Err::<(), _>(io::Error::other("the disk is full"))
///     })
///     .await
/// })
/// .run()
/// .unwrap_err();
///
/// assert_eq!(error.to_string(), "the disk is full; undone: mount, volume");
/// assert_eq!(*log.lock().unwrap(), ["create", "mount", "unmount", "delete"]);
/// ```
///
/// # Interrupts
///
/// An interrupt that arrives before this returns undoes everything, even if the last step still
/// succeeds. The step that was under way gets one `budget` to finish. All of that must fit in the
/// interrupted scope's [grace](crate::TaskRunner::grace), so make the grace at least
/// `budget * (steps + 1)`. Compensations that have not started when the grace ends are reported as
/// never run.
///
/// Nothing is undone if the task is dropped, or its process dies.
#[track_caller]
pub fn with_undo<'a, T, E, F>(
    cx: &'a Cx,
    budget: Duration,
    body: impl FnOnce(Undo<'a, E>) -> F,
) -> impl Future<Output = Result<T, UndoError<E>>>
where
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt>,
{
    let location = Location::caller();
    async move {
        let stack = OwnedStack(Arc::default());
        let undo = Undo {
            cx,
            budget,
            stack: stack.0.clone(),
        };
        // In a scope of its own, a body that ignores an interrupt is dropped, and this goes on.
        let scoped = cx.timeout(Duration::MAX, async { body(undo).await });
        let result = AssertUnwindSafe(scoped).catch_unwind().await;
        let interrupt = cx.interrupt();
        let cause = match (result, &interrupt) {
            (Ok(Ok(value)), None) => return Ok(value),
            (Ok(Ok(_)), Some(interrupt)) => Ok(cx.shared.deliver(interrupt, location).into()),
            (Ok(Err(error)), _) => Ok(error),
            (Err(panic), _) => Err(panic),
        };

        let mut rollback = Rollback::default();
        // Its error only tells an interrupt that the clean-up failed. The details are kept.
        let _ = Shield::new(&cx.shared, location, rollback.run(cx, &stack.0)).await;
        match (cause, rollback.panic) {
            (Err(panic), _) | (_, Some(panic)) => resume_unwind(panic),
            (Ok(cause), None) => {
                let unfinished = std::mem::take(&mut lock(&stack.0).unfinished);
                Err(UndoError::new(
                    cause,
                    interrupt,
                    unfinished,
                    rollback.undone,
                ))
            }
        }
    }
}

/// Registers compensations for [`with_undo`]. Clones share one list.
pub struct Undo<'a, E = Interrupt> {
    cx: &'a Cx,
    budget: Duration,
    stack: Arc<Mutex<Stack<'a, E>>>,
}

struct Stack<'a, E> {
    compensations: Vec<Compensation<'a, E>>,
    /// The steps whose action began, and gave an error.
    unfinished: Vec<Text>,
}

struct Compensation<'a, E> {
    name: Text,
    budget: Duration,
    future: Pin<Box<dyn Future<Output = Result<(), E>> + Send + 'a>>,
}

/// Empties the stack when it is dropped, since a compensation may itself hold an [`Undo`].
struct OwnedStack<'a, E>(Arc<Mutex<Stack<'a, E>>>);

impl<'a, E: From<Interrupt>> Undo<'a, E> {
    /// Runs `action` as a task called `name`. Once it succeeds, registers `compensation`, which will
    /// be given a clone of its value.
    ///
    /// The action is [shielded](Cx::shield), so that an interrupt cannot come between its effect
    /// and the registration. Do long waits between the steps, where an interrupt ends them at once.
    ///
    /// # Errors
    ///
    /// Returns the action's error. If the task is already interrupted, returns the interrupt
    /// without starting the action.
    #[track_caller]
    pub fn step<T, C>(
        &self,
        name: impl Into<Cow<'static, str>>,
        action: impl Future<Output = Result<T, E>>,
        compensation: impl FnOnce(T) -> C + Send + 'a,
    ) -> impl Future<Output = Result<T, E>>
    where
        T: Clone + Send + 'a,
        C: Future<Output = Result<(), E>> + Send + 'a,
    {
        let name = name.into();
        self.run_action(name.clone(), Location::caller(), async move {
            let value = action.await?;
            let for_undo = value.clone();
            self.push(name, async move { compensation(for_undo).await });
            Ok(value)
        })
    }

    /// Like [`step`](Self::step), but `compensation` is registered as the action begins.
    ///
    /// Use it for a call that may take effect even when it fails or times out. The compensation
    /// must be harmless when there is nothing to undo.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    #[track_caller]
    pub fn attempt<T>(
        &self,
        name: impl Into<Cow<'static, str>>,
        action: impl Future<Output = Result<T, E>>,
        compensation: impl Future<Output = Result<(), E>> + Send + 'a,
    ) -> impl Future<Output = Result<T, E>> {
        let name = name.into();
        self.run_action(name.clone(), Location::caller(), async move {
            self.push(name, compensation);
            action.await
        })
    }

    async fn run_action<T>(
        &self,
        name: Text,
        location: &'static Location<'static>,
        action: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let cx = self.cx;
        let mut began = false;
        let action = async {
            began = true;
            action.await
        };
        let guarded = async {
            // Asked in here, since the subtask may have had to yield before it started.
            if let Some(cause) = cx.interrupt() {
                return Err(cx.shared.deliver(&cause, location).into());
            }
            // The shield must not see the action's error, which is no failure of clean-up.
            Shield::new(&cx.shared, location, async { crate::ok(action.await) }).await?
        };
        let result = cx.subtask(name.clone(), guarded).grace(self.budget).await;
        if began && result.is_err() {
            lock(&self.stack).unfinished.push(name);
        }
        result
    }

    /// Registers `compensation` for something that has been done without a step.
    pub fn push(
        &self,
        name: impl Into<Cow<'static, str>>,
        compensation: impl Future<Output = Result<(), E>> + Send + 'a,
    ) {
        let compensation = Compensation {
            name: name.into(),
            budget: self.budget,
            future: Box::pin(compensation),
        };
        lock(&self.stack).compensations.push(compensation);
    }

    /// A clone whose steps and compensations have this budget.
    #[must_use]
    pub fn with_budget(&self, budget: Duration) -> Self {
        Self {
            budget,
            ..self.clone()
        }
    }
}

/// What has come of the compensations so far.
struct Rollback<E> {
    undone: Vec<(Text, Undone<E>)>,
    panic: Option<Box<dyn Any + Send>>,
}

impl<E: From<Interrupt>> Rollback<E> {
    /// Runs the compensations, newest first. Fails unless all of them succeed.
    async fn run(&mut self, cx: &Cx, stack: &Mutex<Stack<'_, E>>) -> Result<(), ()> {
        let mut result = Ok(());
        let pop = || lock(stack).compensations.pop();
        while let Some(Compensation {
            name,
            budget,
            future,
        }) = pop()
        {
            // In the caller's shield, there is an interrupt only once the grace is over.
            let undone = if cx.check_interrupt().is_err() {
                Undone::NeverRun
            } else {
                let task = cx
                    .subtask(format!("undo {name}"), future)
                    .timeout(budget)
                    .grace(Duration::ZERO);
                match AssertUnwindSafe(task).catch_unwind().await {
                    Ok(Ok(())) => Undone::Succeeded,
                    Ok(Err(error)) => Undone::Failed(error),
                    Err(panic) => {
                        self.panic.get_or_insert(panic);
                        continue;
                    }
                }
            };
            if !matches!(undone, Undone::Succeeded) {
                result = Err(());
            }
            self.undone.push((name, undone));
        }
        result
    }
}

impl<E> Default for Rollback<E> {
    fn default() -> Self {
        Self {
            undone: Vec::new(),
            panic: None,
        }
    }
}

impl<E> Default for Stack<'_, E> {
    fn default() -> Self {
        Self {
            compensations: Vec::new(),
            unfinished: Vec::new(),
        }
    }
}

impl<E> Drop for OwnedStack<'_, E> {
    fn drop(&mut self) {
        let stack = std::mem::take(&mut *lock(&self.0));
        drop(stack);
    }
}

impl<E> Clone for Undo<'_, E> {
    fn clone(&self) -> Self {
        Self {
            cx: self.cx,
            budget: self.budget,
            stack: self.stack.clone(),
        }
    }
}

impl<E> fmt::Debug for Undo<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Undo")
            .field("budget", &self.budget)
            .finish_non_exhaustive()
    }
}
